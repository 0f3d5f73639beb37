import assert from "node:assert/strict";
import { startShop } from "../support/content.ts";

Deno.test("a match in the title outranks one in a short body, and that a long one", async () => {
  await using shop = await startShop();
  await shop.item("/a", { title: "Tray", text: `${"and so on ".repeat(40)}fits a teapot` });
  await shop.item("/b", { title: "Cosy", text: "For a teapot" });
  await shop.item("/c", { title: "Teapot", text: "Made of clay" });
  const restricted = await shop.userWith("ann", [{
    operations: ["read"],
    except_fields: ["cost"],
  }]);
  for (const token of [undefined, restricted]) {
    assert.deepEqual(await shop.found("teapots", token), ["/c", "/b", "/a"]);
  }
  const { hits } = await shop.tool("search_nodes", { query: "fits teapot" });
  assert.equal(hits.length, 1);
  assert.match(hits[0].snippet, /^….*fits a teapot$/);
});

Deno.test("search folds accents, case and width, and finds Chinese and Japanese", async () => {
  await using shop = await startShop();
  await shop.item("/fr", { text: "Crème brûlée, Straße" });
  await shop.item("/zh", { nested: [{ text: "景德镇陶瓷茶杯" }] });
  await shop.item("/ja", { text: "東京のコーヒーカップです" });
  const queries = {
    "/fr": ["CREME brulee", "cre\u0300me", "strasse", "ｃｒｅｍｅ"],
    "/zh": ["陶瓷", "杯", "陶瓷茶杯"],
    "/ja": ["東京", "コーヒー", "ｶｯﾌﾟ"],
  };
  for (const [path, list] of Object.entries(queries)) {
    for (const query of list) assert.deepEqual(await shop.found(query), [path], query);
  }
  assert.deepEqual(await shop.found("京都"), []);
});

Deno.test("query syntax is only words", async () => {
  await using shop = await startShop();
  await shop.item("/x", { text: "salt or pepper" });
  await shop.item("/y", { text: "salt" });
  for (const query of ["salt OR pepper", '"pepper', "salt -pepper", "(pepper*)", "^pepper:"]) {
    assert.deepEqual(await shop.found(query), ["/x"], query);
  }
  for (const query of ["", '"', "*", "pep*", "body:salt", "salt NOT pepper"]) {
    assert.deepEqual(await shop.found(query), [], query);
  }
});

Deno.test("search follows every write at once, within its workspace and type", async () => {
  await using shop = await startShop();
  await shop.workspace("other");
  await shop.add("other", "/elsewhere", "T", { text: "blue green" });
  await shop.item("/box/mug", { text: "blue" });
  assert.deepEqual(await shop.found("blue"), ["/box/mug"]);
  assert.deepEqual(await shop.tool("search_nodes", { query: "blue", node_type: "T" }), {
    hits: [],
  });
  await shop.patch("products", "/box/mug", { text: "green" });
  assert.deepEqual(await shop.found("blue"), []);
  await shop.rest("POST", "/box/raisin:cmd/move", { targetPath: "/crate" });
  assert.deepEqual(await shop.found("green"), ["/crate/mug"]);
  assert.deepEqual([await shop.found("box"), await shop.found("crate")], [[], ["/crate"]]);
  await shop.rest("DELETE", "/crate");
  await shop.item("/new/node");
  assert.deepEqual(await shop.found("green"), []);
});
