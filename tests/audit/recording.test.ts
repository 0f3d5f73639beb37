import assert from "node:assert/strict";
import { addFunction, brief, DATA, entriesOf } from "../support/audit.ts";
import { modernClient, olderClient } from "../support/clients.ts";
import { CONNECTIONS, startGateway } from "../support/connections.ts";
import { ADMIN_TOKEN, REPO, startCurrant } from "../support/currant.ts";
import { archiveOf } from "../support/packages.ts";
import { ACCOUNTS, startKeyed } from "../support/people.ts";
import { remoteTool, startRemote } from "../support/remotes.ts";
import { PASSWORD, startSignIn, visitor } from "../support/sign-in.ts";

const WRITER = [{ workspace: "products", path: "**", operations: ["read", "create"] }];
const mug = (name = "mug") => ({ parent_path: "/", name, node_type: "shop:Item" });

Deno.test("a write is recorded with who, credential, client, tool and outcome, and a read is not", async () => {
  await using app = await startCurrant();
  const key = await app.userWith("ann", WRITER);
  const url = await app.server("desk", { data: DATA });
  for (const [name, connect] of Object.entries({ new: modernClient, old: olderClient })) {
    await using client = await connect(url, key);
    await client.callTool({ name: "create_node", arguments: mug(name) });
    await client.callTool({ name: "get_node", arguments: { path: `/${name}` } });
  }
  await app.call("desk", "create_node", mug("new"), key);
  await app.call("desk", "delete_node", { path: "/new" }, key);
  const rest = await app.request(
    "POST",
    app.nodeUrl("products", "/pan"),
    { node_type: "a:B" },
    key,
  );

  const entries = await entriesOf(app, { user: "ann" });
  assert.deepEqual(entries.map((entry) => [brief(entry), entry.target, entry.error]), [
    ["ann write create_node ok", "products:/new", undefined],
    ["ann write create_node ok", "products:/old", undefined],
    ["ann write create_node error", "products:/new", "NODE_ALREADY_EXISTS"],
    ["ann write delete_node denied", "products:/new", "FORBIDDEN"],
    ["ann write POST node ok", "products:/pan", undefined],
  ]);
  const [{ id }] = await app.ok("GET", `/api/keys/${REPO}`);
  for (const { credential, client, server, duration_ms, arguments: args } of entries.slice(0, 2)) {
    assert.deepEqual([credential, client, server, args], [id, "test-client", "desk", undefined]);
    assert.ok(duration_ms > 0);
  }
  assert.equal(entries.at(-1).request_id, rest.headers.get("x-request-id"));
});

Deno.test("a function's writes, nested calls and proxied calls are recorded under its request", async () => {
  await using remote = await startRemote();
  await using app = await startGateway();
  await app.connect("crm", remote);
  await addFunction(
    app,
    "stock",
    `await raisin.nodes.create("products", "/", { name: "pot", node_type: "shop:Item" });
     await raisin.functions.call("/mcp/crm/echo", {});
     throw new Error("no more");`,
  );
  await app.server("desk", { tools: [{ function: "/stock" }] });
  const { headers } = await app.rpc("desk", "tools/call", { name: "stock" });
  const entries = await entriesOf(app, { server: "desk" });
  assert.deepEqual(entries.map(brief), [
    "system write raisin.nodes.create ok",
    "system proxy /mcp/crm/echo ok",
    "system function stock error",
  ]);
  assert.equal(entries[0].target, "products:/pot");
  assert.ok(entries.every(({ request_id }) => request_id === headers.get("x-request-id")));

  await app.invoke("stock", {});
  assert.deepEqual((await entriesOf(app)).slice(-2).map(brief), [
    "system write raisin.nodes.create error",
    "system function /stock error",
  ]);
});

Deno.test("a call through tool search, or tried by an admin, is recorded as what it is", async () => {
  await using remote = await startRemote();
  await using app = await startGateway();
  await app.connect("crm", remote);
  await app.user("ann");
  await app.server("desk", { connections: ["crm"], tool_search: true });
  await app.call("desk", "call_tool", { name: "crm__echo", arguments: {} });
  await app.ok("POST", `/api/mcp-servers/${REPO}/desk/call?user=ann`, { name: "crm__echo" });
  const entries = await entriesOf(app, { kind: "proxy" });
  assert.deepEqual(entries.map((entry) => [brief(entry), entry.acting_admin]), [
    ["system proxy crm__echo ok", undefined],
    ["ann proxy crm__echo ok", "system"],
  ]);
  await app.call("desk", "call_tool", { name: "crm__drop" });
  const [unknown] = await entriesOf(app, { kind: "access" });
  assert.deepEqual(
    [brief(unknown), unknown.target],
    ["system access call_tool error", "crm__drop"],
  );
});

Deno.test("each denial is recorded once: at the door, at a tool, at a function and at an admin's route", async () => {
  await using app = await startCurrant();
  const key = await app.user("ann");
  await addFunction(app, "ship", "return 1;");
  await app.server("staff", { scopes: ["staff"] });
  await app.server("desk", { tools: [{ function: "/ship", scopes: ["staff"] }] });
  await app.rpc("desk", "tools/list", {}, "wrong");
  await app.rpc("staff", "tools/list", {}, key);
  await app.rpc("desk", "tools/call", { name: "ship" }, key);
  await app.request("GET", `/api/audit/${REPO}`, undefined, key);
  const entries = await entriesOf(app, { outcome: "denied" });
  assert.deepEqual(entries.map((entry) => [brief(entry), entry.server]), [
    ["anonymous access POST /mcp/:repo/:branch/:slug denied", "desk"],
    ["ann access POST /mcp/:repo/:branch/:slug denied", "staff"],
    ["ann access ship denied", "desk"],
    ["ann read GET /api/audit/:repo denied", undefined],
  ]);
  assert.equal(entries[0].address, "127.0.0.1");
  await app.request("POST", `/api/functions/${REPO}/ship/invoke`, {}, key);
  assert.equal(brief((await entriesOf(app)).at(-1)), "ann access ship error");
});

Deno.test("admin actions are recorded, those of no repo for the admin token alone", async () => {
  await using app = await startCurrant();
  const boss = await app.user("boss", { roles: ["system_admin"] });
  await app.request("POST", `/api/packages/${REPO}`, archiveOf({ "manifest.yaml": "[" }), boss, {
    accept: "text/event-stream",
  });
  await app.request("GET", "/api/backup");
  assert.deepEqual((await entriesOf(app, { kind: "admin" })).map(brief), [
    "system admin PUT /api/workspaces/:repo/:name ok",
    "system admin POST /api/keys/:repo ok",
    "boss admin POST /api/packages/:repo error",
  ]);
  assert.deepEqual((await entriesOf(app, {}, "")).map(brief), [
    "system admin POST /api/repositories ok",
    "system admin GET /api/backup ok",
  ]);
  await app.ok("POST", "/api/repositories", { repo_id: "other" });
  const statusOf = async (path) => (await app.request("GET", path, undefined, boss)).status;
  const paths = [`/api/audit/${REPO}`, "/api/audit/other", "/api/audit"];
  assert.deepEqual(await Promise.all(paths.map(statusOf)), [200, 403, 403]);
});

Deno.test("sign-ins are recorded, and a password in the name's field is not", async () => {
  await using shop = await startSignIn({ audit: { arguments: true } });
  await visitor(shop).logIn("ann", "wrong guess");
  await visitor(shop).logIn(PASSWORD, "ann");
  const tokens = await shop.tokens();
  await shop.call("desk", "update_node", { path: "/mug", properties: {} }, tokens.access_token);
  const entries = (await entriesOf(shop)).slice(-6);
  assert.deepEqual(entries.map(brief), [
    "anonymous sign_in POST /login denied",
    "anonymous sign_in POST /login denied",
    "ann sign_in POST /login ok",
    "ann sign_in POST /authorize ok",
    "ann sign_in POST /token ok",
    "ann write update_node ok",
  ]);
  assert.deepEqual(entries.slice(0, 2).map(({ target }) => target), ["ann", "/login"]);
  assert.deepEqual(entries.slice(3).map(({ client }) => client), ["Notes", "Notes", "Notes"]);
  assert.equal(entries[4].credential, entries[5].credential);
  assert.doesNotMatch(JSON.stringify(await entriesOf(shop)), /correct horse|wrong guess|cur_|eyJ/);
});

Deno.test("on request, reads and arguments are recorded, without secrets", async () => {
  await using remote = await startRemote({ tools: [remoteTool("send")] });
  await using app = await startGateway();
  await app.restart({ audit: { reads: true, arguments: true } });
  const key = await app.user("ann");
  await app.connect("crm", remote);
  await app.ok("PUT", `${CONNECTIONS}/crm/credential`, { value: "HUSH" });
  await app.server("desk", { data: DATA, connections: ["crm"] });
  await app.call("desk", "get_node", { path: "/absent" });
  await app.call("desk", "crm__send", {
    to: "sam",
    Password: "HUSH",
    nested: [{ apiKey: "HUSH", n: 1 }, { name: "client_secret", value: "HUSH" }],
    note: `use ${key} or ${ADMIN_TOKEN}`,
    url: "https://sam:HUSH@example.com/?a=1&access_token=HUSH",
    json: '{"password": "HUSH"}',
    header: "Bearer HUSHHUSH",
  });
  await app.call("desk", "crm__send", { rows: Array(5000).fill("x".repeat(300)) });

  const [read, sent, large] = await entriesOf(app, { server: "desk" });
  assert.deepEqual([brief(read), read.arguments], ["system read get_node error", {
    path: "/absent",
  }]);
  assert.deepEqual([sent.arguments.to, sent.arguments.nested[0].n], ["sam", 1]);
  assert.equal(sent.arguments.note, "use [redacted] or [redacted]");
  assert.ok(large.arguments.length < 8100);
  assert.doesNotMatch(JSON.stringify(await entriesOf(app)), /HUSH/);
});

Deno.test("switched off, nothing is recorded", async () => {
  await using app = await startCurrant({ audit: { enabled: false } });
  await app.server("desk", { data: DATA });
  await app.call("desk", "create_node", mug());
  assert.deepEqual(await entriesOf(app), []);
});

Deno.test("a person who connects their own account is no admin, and a call that lacked one failed", async () => {
  await using keyed = await startKeyed();
  const { app, url, ann } = keyed;
  await using client = await modernClient(url, ann.token, {
    capabilities: { elicitation: { url: {} } },
  });
  client.setRequestHandler("elicitation/create", async () => {
    await ann.submit({ key: "HUSH" });
    return { action: "accept" };
  });
  await client.callTool({ name: "mail__whoami", arguments: {} });
  await ann.setKey("HUSH");
  await app.ok("DELETE", `${ACCOUNTS}/mail`, undefined, ann.token);
  const entries = (await entriesOf(app, { user: "ann" })).slice(-7);
  assert.deepEqual(entries.map(brief), [
    "ann proxy mail__whoami error",
    "ann input elicitation/create ok",
    "ann sign_in POST /account/connect ok",
    "ann input elicitation/create response ok",
    "ann proxy mail__whoami ok",
    "ann sign_in PUT /api/accounts/:repo/:slug/credential ok",
    "ann sign_in DELETE /api/accounts/:repo/:slug ok",
  ]);
  assert.equal(entries[2].target, "mail");
  assert.doesNotMatch(JSON.stringify(entries), /HUSH/);
});

Deno.test("a write keeps its target in a workspace that is named like a secret", async () => {
  await using app = await startCurrant();
  await app.ok("PUT", `/api/workspaces/${REPO}/design-tokens`, {});
  await app.ok("POST", app.nodeUrl("design-tokens", "/red"), { node_type: "a:B" });
  assert.equal((await entriesOf(app)).at(-1).target, "design-tokens:/red");
});
