import assert from "node:assert/strict";
import { modernClient, olderClient } from "../support/clients.ts";
import { ALL_OPERATIONS, startCurrant } from "../support/currant.ts";
import { findProgram, testsNeeding } from "../support/programs.ts";

/** The `curl` program, with no handshake and no header but the key. */
function curlClient(url, token) {
  async function send(method, params) {
    const body = JSON.stringify({ jsonrpc: "2.0", id: 1, method, params });
    const args = ["-sS", "--noproxy", "*", "-H", `Authorization: Bearer ${token}`, "-d", body, url];
    const { stdout } = await new Deno.Command("curl", { args }).output();
    return JSON.parse(new TextDecoder().decode(stdout)).result;
  }
  return {
    listTools: () => send("tools/list"),
    callTool: (params) => send("tools/call", params),
    listResources: () => send("resources/list"),
    listResourceTemplates: () => send("resources/templates/list"),
    readResource: (params) => send("resources/read", params),
    async [Symbol.asyncDispose]() {},
  };
}

const CLIENTS = [
  ["SDK 2.x", modernClient, Deno.test],
  ["SDK 1.x", olderClient, Deno.test],
  ["curl", curlClient, testsNeeding(findProgram("curl"), "curl", "apt-get install curl")],
];

for (const [name, connect, test] of CLIENTS) {
  test(`${name} lists and calls all ten data tools, and reads resources`, async () => {
    await using shop = await startCurrant();
    const data = { workspaces: ["products"], operations: ALL_OPERATIONS, resources: true };
    const url = await shop.server("catalog", { data });
    const key = await shop.userWith("ann", [{
      operations: ["create", "read", "update", "delete"],
    }]);
    await shop.upload("products", "/logo.png", new Uint8Array([137, 80, 0, 255]));
    await using client = await connect(url, key);
    const call = async (name, args) => {
      const { isError, content } = await client.callTool({ name, arguments: args });
      assert.equal(isError, false, content[0].text);
      return JSON.parse(content[0].text);
    };
    const names = (nodes) => nodes.map((node) => node.name);

    assert.deepEqual(names((await client.listTools()).tools), ALL_OPERATIONS);
    assert.deepEqual((await call("list_workspaces", {})).workspaces, ["products"]);
    await call("create_node", { parent_path: "/", name: "kitchen", node_type: "raisin:Folder" });
    for (const [name, title, price] of [["mug", "Café mug", 9], ["pan", "Iron pan", 40]]) {
      const item = { name, node_type: "shop:Item", properties: { title, price } };
      assert.equal(
        (await call("create_node", { parent_path: "kitchen/", ...item })).created_by,
        "ann",
      );
    }
    const updated = await call("update_node", { path: "/kitchen/mug", properties: { price: 12 } });
    assert.deepEqual(updated.properties, { title: "Café mug", price: 12 });
    assert.deepEqual(await call("get_node", { path: "kitchen/mug" }), updated);
    const dear = await call("query_nodes", { where: { price: { gt: 5 } }, order_by: "-price" });
    assert.deepEqual(names(dear.nodes), ["pan", "mug"]);
    const { hits } = await call("search_nodes", { query: "CAFE" });
    assert.deepEqual(hits.map((hit) => hit.path), ["/kitchen/mug"]);
    assert.deepEqual(
      await call("reorder_node", { parent_path: "/kitchen", name: "pan", before: "mug" }),
      { reordered: true, parent_path: "/kitchen", name: "pan", position: 0 },
    );
    assert.deepEqual(names((await call("list_children", { parent_path: "/kitchen" })).children), [
      "pan",
      "mug",
    ]);
    assert.equal(
      (await call("move_node", { path: "/kitchen/pan", new_parent_path: "/" })).path,
      "/pan",
    );

    assert.deepEqual((await client.listResources()).resources.map(({ uri }) => uri), [
      "raisin://products/",
    ]);
    const { resourceTemplates } = await client.listResourceTemplates();
    assert.equal(resourceTemplates[0].uriTemplate, "raisin://products/{+path}");
    const read = async (path) =>
      (await client.readResource({ uri: `raisin://products/${path}` })).contents[0];
    assert.deepEqual(JSON.parse((await read("kitchen/mug")).text), updated);
    assert.deepEqual(names(JSON.parse((await read("")).text).children), [
      "logo.png",
      "kitchen",
      "pan",
    ]);
    assert.deepEqual(await read("logo.png"), {
      uri: "raisin://products/logo.png",
      mimeType: "image/png",
      blob: "iVAA/w==",
    });
    assert.deepEqual(await call("delete_node", { path: "/kitchen" }), {
      deleted: true,
      path: "/kitchen",
      count: 2,
    });
  });
}
