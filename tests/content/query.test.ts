import assert from "node:assert/strict";
import { startShop } from "../support/content.ts";

Deno.test("filters compare like with like", async () => {
  await using shop = await startShop();
  await shop.item("/a", { v: 1, tags: ["red", 2], size: { cm: 9 }, name: "Own", "q\"'$[0]": 1 });
  await shop.item("/b", { v: "1", tags: "Dark RED 100%" });
  await shop.item("/c", { v: true });
  await shop.item("/d", { v: 10 });
  await shop.item("/e", { big: 1234567890123456800 });
  for (
    const [where, names] of [
      [{ v: 1 }, "a"],
      [{ v: "1" }, "b"],
      [{ v: true }, "c"],
      [{ v: null }, "e"],
      [{ v: { ne: 1 } }, "bcde"],
      [{ v: { gt: 0, lte: 10 } }, "ad"],
      [{ v: { gte: 2 } }, "d"],
      [{ v: { lt: "2" } }, "b"],
      [{ v: { in: [10, "1", null] } }, "bde"],
      [{ v: { in: [] } }, ""],
      [{ tags: { contains: "red" } }, "ab"],
      [{ tags: { contains: 2 } }, "a"],
      [{ tags: { contains: "%" } }, "b"],
      [{ "size.cm": 9, v: 1 }, "a"],
      [{ name: "b" }, "b"],
      [{ "properties.name": "Own" }, "a"],
      [{ "q\"'$[0]": 1 }, "a"],
      [{ big: 1234567890123456800 }, "e"],
    ]
  ) {
    assert.deepEqual(
      await shop.paths({ where }),
      [...names].map((n) => `/${n}`),
      JSON.stringify(where),
    );
  }
});

Deno.test("a filter that makes no sense is refused with the cause", async () => {
  await using shop = await startShop();
  for (const [test, cause] of [[{ less: 1 }, /less/], [[1], /"in"/], [{}, /no operator/]]) {
    assert.match((await shop.tool("query_nodes", { where: { price: test } })).error, cause);
  }
});

Deno.test("sorted pages cover ties, huge values and missing ones exactly once", async () => {
  await using shop = await startShop();
  const values = {
    a: 10,
    b: undefined,
    c: 9,
    d: 10,
    e: 1e18,
    f: "x".repeat(50_000),
    g: "y",
    h: null,
  };
  for (const [name, v] of Object.entries(values)) await shop.item(`/${name}`, { v });
  const order = async (order_by) =>
    (await shop.paths({ order_by, limit: 1 })).join("").replaceAll("/", "");
  assert.equal(await order("v"), "cadefgbh");
  assert.equal(await order("-v"), "gfeadcbh");
  assert.equal(await order("-name"), "hgfedcba");
});

Deno.test("a cursor outlives its node, and is refused when damaged or from another listing", async () => {
  await using shop = await startShop();
  for (const name of "cab") await shop.item(`/${name}`);
  const { next_cursor: cursor } = await shop.tool("list_children", { limit: 1 });
  await shop.rest("DELETE", "/c");
  const { children } = await shop.tool("list_children", { cursor });
  assert.deepEqual(children.map(({ name }) => name), ["a", "b"]);
  for (
    const bad of [{ cursor: "nonsense" }, { cursor: cursor.slice(1) }, {
      cursor,
      parent_path: "/a",
    }]
  ) {
    assert.match((await shop.tool("list_children", bad)).error, /cursor is not valid/);
  }
});

Deno.test("limits have defaults and are clamped, and fields picks properties", async () => {
  await using shop = await startShop();
  await Promise.all(Array.from({ length: 501 }, (_, n) => shop.item(`/n${n}`, { n, text: "mug" })));
  assert.equal((await shop.tool("query_nodes", {})).nodes.length, 50);
  assert.equal((await shop.tool("list_children", {})).children.length, 100);
  assert.equal((await shop.tool("search_nodes", { query: "mug" })).hits.length, 20);
  assert.equal((await shop.tool("list_children", { limit: 1e6 })).children.length, 500);
  const { nodes } = await shop.tool("query_nodes", { fields: ["n"], order_by: "-n", limit: 1 });
  assert.deepEqual(nodes[0].properties, { n: 500 });
});
