import assert from "node:assert/strict";
import { Validator } from "@seriousme/openapi-schema-validator";
import { startCurrant } from "../support/currant.ts";
import { documentOf, faultsIn, operationsOf } from "../support/openapi.ts";

/** Whether one of Hono's routes is the one that an operation describes. */
function describes(operation, route) {
  const path = route.path.replace(/:(\w+)(\{.*?\})?/g, "{$1}");
  const same = path.endsWith("/*")
    ? `${operation.path}/`.startsWith(path.slice(0, -1))
    : operation.path === path;
  return same && ["ALL", operation.method.toUpperCase()].includes(route.method);
}

Deno.test("the document is valid OpenAPI 3.1, and names the server that was asked", async () => {
  await using app = await startCurrant();
  const document = await documentOf(app);
  const validator = new Validator();
  assert.deepEqual(await validator.validate(document), { valid: true });
  assert.equal(validator.version, "3.1");
  assert.deepEqual(document.servers, [{ url: app.url }]);
  const ids = operationsOf(document).map(({ operationId }) => operationId);
  assert.deepEqual(ids, [...new Set(ids)]);
});

Deno.test("the document lists every route, and no other", async () => {
  // Some routes exist only with a provider. Nothing here dials it.
  const oidc = { issuer: "https://login.example", client_id: "currant" };
  await using app = await startCurrant({ auth: { oidc } });
  const operations = operationsOf(await documentOf(app));
  const isMiddleware = ({ method, path }) => method === "ALL" && path.endsWith("*");
  const routes = app.currant.routes.filter((route) => !isMiddleware(route));
  const names = (list) => list.map(({ method, path }) => `${method} ${path}`);
  assert.deepEqual({
    missing: names(routes.filter((route) => !operations.some((one) => describes(one, route)))),
    invented: names(operations.filter((one) => !routes.some((route) => describes(one, route)))),
  }, { missing: [], invented: [] });
});

Deno.test("an operation said to need a credential refuses a request without one", async () => {
  await using app = await startCurrant();
  const guarded = operationsOf(await documentOf(app))
    .filter(({ description }) => /^Needs (a|the)/.test(description));
  assert.ok(guarded.length > 50);
  for (const { method, path } of guarded) {
    const url = path.replace("{repo}", "shop").replace(/\{\w+\}/g, "x");
    const { status } = await app.request(method.toUpperCase(), url, undefined, null);
    assert.equal(status, 401, `${method} ${path}`);
  }
});

Deno.test("the document's schemas agree with what routes take", async () => {
  await using app = await startCurrant();
  const document = await documentOf(app);
  const fits = ({ content }, value) =>
    faultsIn(document, content["application/json"].schema, value).length === 0;
  const nodes = "/api/repository/{repo}/{branch}/head/{workspace}/{path}";
  const importing = { text: '{"mcpServers": {"a": {"command": "a"}}}', dry_run: true };
  const samples = [
    [nodes, app.nodeUrl("products", "/mug"), { node_type: "shop:Item" }, { properties: {} }],
    ["/api/users/{repo}", "/api/users/shop", { id: "ann" }, { id: "bob", password: "short" }],
    ["/api/keys/{repo}", "/api/keys/shop", { user: "ann" }, { user: "ann", nmae: "x" }],
    ["/api/mcp-connections/{repo}/import", "/api/mcp-connections/shop/import", importing, {}],
  ];
  for (const [path, url, good, bad] of samples) {
    const { requestBody } = document.paths[path].post;
    assert.deepEqual([fits(requestBody, good), fits(requestBody, bad)], [true, false], path);
    assert.equal((await app.request("POST", url, bad)).status, 400, path);
    await app.ok("POST", url, good);
  }
});
