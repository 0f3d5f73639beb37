import assert from "node:assert/strict";
import { SYSTEM_PRINCIPAL } from "../../src/access/principal.ts";
import { ALL_OPERATIONS, REPO, startCurrant } from "../support/currant.ts";

const data = { workspaces: ["products"], operations: ALL_OPERATIONS };

Deno.test("a server needs a name and a slug, and advertises the version that it gives", async () => {
  await using shop = await startCurrant();
  for (const [missing, properties] of [["slug", { name: "B" }], ["name", { slug: "name" }]]) {
    await shop.add("mcp", `/${missing}`, "raisin:McpServer", properties);
    const { message } = (await shop.rpc(missing, "tools/list")).body.error;
    assert.match(message, new RegExp(`failed to load: ${missing}: Required`));
  }
  await shop.server("a", { version: "2.1.0" });
  const { result } = (await shop.rpc("a", "initialize", { protocolVersion: "2025-11-25" })).body;
  assert.deepEqual(result.serverInfo, { name: "a", version: "2.1.0" });
});

Deno.test("nodes are resources only on a server that says so", async () => {
  await using shop = await startCurrant();
  await shop.add("products", "/mug", "shop:Item");
  await shop.server("s", { data });
  const answer = async (method, params) => (await shop.rpc("s", method, params)).body;
  assert.deepEqual((await answer("resources/list")).result.resources, []);
  assert.deepEqual((await answer("resources/templates/list")).result.resourceTemplates, []);
  assert.equal(
    (await answer("resources/read", { uri: "raisin://products/mug" })).error.code,
    -32002,
  );
});

Deno.test("query_nodes gives at most 500 nodes, and search_nodes at most 200 hits", async () => {
  await using shop = await startCurrant();
  await shop.server("s", { data });
  const place = { repo: REPO, branch: "main", workspace: "products" };
  await shop.currant.content.edit(SYSTEM_PRINCIPAL, place, async (editor) => {
    for (let n = 0; n < 501; n++) {
      await editor.create("/", { name: `n${n}`, node_type: "t", properties: { title: "Mug" } });
    }
  });
  assert.equal((await shop.call("s", "query_nodes", { limit: 9999 })).nodes.length, 500);
  const { hits } = await shop.call("s", "search_nodes", { query: "mug", limit: 9999 });
  assert.equal(hits.length, 200);
  for (const key of ["node_id", "path", "node_type", "score"]) assert.ok(key in hits[0], key);
});

Deno.test("query_nodes filters by exact type and by direct parent", async () => {
  await using shop = await startCurrant();
  await shop.server("s", { data });
  const types = { "/a/mug": "shop:Item", "/a/b/pan": "shop:Item", "/a/kit": "shop:ItemSet" };
  for (const [path, type] of Object.entries(types)) await shop.add("products", path, type);
  const names = async (args) =>
    (await shop.call("s", "query_nodes", args)).nodes.map(({ name }) => name).sort();
  assert.deepEqual(await names({ node_type: "shop:Item" }), ["mug", "pan"]);
  assert.deepEqual(await names({ parent_path: "/a" }), ["b", "kit", "mug"]);
});

Deno.test("a function's block overrides its description and schemas, and can bind a widget", async () => {
  await using shop = await startCurrant();
  await shop.upload("products", "/card.html", "<p>Card</p>");
  const createSchema = (title) => ({ type: "object", title, properties: {} });
  const given = {
    description: "Block.",
    inputSchema: createSchema("in"),
    outputSchema: createSchema("out"),
  };
  await shop.add("functions", "/lib/f", "raisin:Function", {
    name: "card",
    description: "Own.",
    input_schema: createSchema("own"),
    output_schema: createSchema("own"),
    mcp: { enabled: true, ...given, ui: { entry: "card.html" } },
  });
  await shop.server("s", { data: { workspaces: ["products"] } });
  const [{ name, description, inputSchema, outputSchema, _meta }] =
    (await shop.rpc("s", "tools/list")).body.result.tools;
  assert.deepEqual({ description, inputSchema, outputSchema }, given);
  assert.deepEqual([name, _meta.ui.resourceUri], ["card", "ui://products/card.html"]);
});
