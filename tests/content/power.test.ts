import assert from "node:assert/strict";
import { ACCESS, assertRefused, EVERY_RIGHT, startShop } from "../support/content.ts";

const everything = (workspace, node_types) => ({ workspace, operations: EVERY_RIGHT, node_types });

function fileForm() {
  const form = new FormData();
  form.set("file", new File(["changed"], "file"));
  return form;
}

Deno.test("a node that confers power needs a grant that lists its type", async () => {
  await using shop = await startShop();
  const homes = {
    "raisin:McpServer": ["mcp", "/planted"],
    "raisin:Function": ["products", "/planted"],
    "raisin:User": [ACCESS, "/users/planted"],
    "raisin:Group": [ACCESS, "/planted"],
    "raisin:Role": [ACCESS, "/roles/planted"],
  };
  const workspaces = ["mcp", "products", ACCESS];
  const broad = await shop.userWith("ann", workspaces.map((name) => everything(name)));
  const listed = await shop.userWith(
    "bob",
    workspaces.map((name) => everything(name, Object.keys(homes))),
  );
  for (const [node_type, home] of Object.entries(homes)) {
    const send = (method, key) =>
      shop.request(method, shop.nodeUrl(...home), { node_type, properties: {} }, key);
    assertRefused(await send("POST", broad), 403, "FORBIDDEN", new RegExp(`lists ${node_type}`));
    assert.equal((await send("POST", listed)).status, 201);
    for (const method of ["PATCH", "DELETE"]) {
      assertRefused(await send(method, broad), 403, "FORBIDDEN");
    }
  }
});

Deno.test("moving a folder needs the power of what is in it", async () => {
  await using shop = await startShop();
  await shop.item("/tools/greet", {}, "raisin:Function");
  const ann = await shop.userWith("ann", [everything("products")]);
  assertRefused(
    await shop.rest("POST", "/tools/raisin:cmd/move", { targetPath: "/x" }, ann),
    403,
    "FORBIDDEN",
  );
});

Deno.test("only an admin writes connections and node types, whatever a grant lists", async () => {
  await using shop = await startShop();
  const types = ["raisin:McpConnection", "raisin:NodeType"];
  const ann = await shop.userWith("ann", [everything("raisin:system", types)]);
  for (const node_type of types) {
    const reply = await shop.request(
      "POST",
      shop.nodeUrl("raisin:system", "/x"),
      { node_type },
      ann,
    );
    assertRefused(reply, 403, "FORBIDDEN", /Only an admin/);
  }
});

Deno.test("an upload grant does not reach a function's files or a bound widget", async () => {
  await using shop = await startShop();
  await shop.item("/greet", {}, "raisin:Function");
  await shop.upload("products", "/ui/card.html", "<p>card</p>");
  const ui = { workspace: "products", entry: "ui/card.html" };
  await shop.add("functions", "/card", "raisin:Function", { mcp: { ui } });
  const ann = await shop.userWith("ann", [everything("products"), everything("functions")]);
  const send = (method, workspace, path) =>
    shop.request(method, shop.nodeUrl(workspace, path), fileForm(), ann);
  assert.equal((await send("POST", "products", "/free.js")).status, 201);
  assertRefused(await send("POST", "functions", "/lib.js"), 403, "FORBIDDEN", /raisin:Function/);
  assertRefused(
    await send("POST", "products", "/greet/index.js"),
    403,
    "FORBIDDEN",
    /raisin:Function/,
  );
  assertRefused(
    await send("PUT", "products", "/ui/card.html"),
    403,
    "FORBIDDEN",
    /raisin:McpServer/,
  );
  const move = { path: "/free.js", new_parent_path: "/greet" };
  assert.match((await shop.tool("move_node", move, ann)).error, /raisin:Function/);
});

Deno.test("whoever binds a widget must be able to read it", async () => {
  await using shop = await startShop();
  await shop.upload("products", "/private.html", "<p>private</p>");
  const ann = await shop.userWith("ann", [everything("functions", ["raisin:Function"])]);
  const properties = { mcp: { ui: { workspace: "products", entry: "private.html" } } };
  const node = { node_type: "raisin:Function", properties };
  assertRefused(
    await shop.request("POST", shop.nodeUrl("functions", "/f"), node, ann),
    403,
    "FORBIDDEN",
    /widget/,
  );
});
