import assert from "node:assert/strict";
import { startGateway } from "../support/connections.ts";
import { remoteTool, startStandIn, textResult } from "../support/remotes.ts";

const answering = (name, result) => remoteTool(name, { run: () => result });

Deno.test("a function gets a remote's text where its structured content is null, with every digit", async () => {
  const tools = [
    answering("text", { ...textResult('{"ok": true}'), structuredContent: null }),
    answering("nothing", { content: [], structuredContent: null }),
    answering("ids", textResult('{"id": 1234567890123456789, "count": 3}')),
  ];
  await using remote = startStandIn(undefined, { era: "older", tools });
  await using app = await startGateway();
  await app.connect("crm", remote);
  const resultOf = async (name) => (await app.invoke(`crm__${name}`, {})).result;
  assert.deepEqual(await resultOf("text"), { ok: true });
  assert.equal(await resultOf("nothing"), null);
  assert.deepEqual(await resultOf("ids"), { id: "1234567890123456789", count: 3 });
});

Deno.test("the schemas that a server declares for a proxy hold, as the remote cannot know them", async () => {
  const run = (args) => ({ ...textResult("{}"), structuredContent: args });
  await using remote = startStandIn(undefined, { tools: [remoteTool("push", { run })] });
  await using app = await startGateway();
  await app.connect("git", remote);
  const inputSchema = { properties: { repo: { enum: ["docs"] } } };
  const outputSchema = { type: "object", required: ["ref"] };
  const entry = { function: "/mcp/git/push", name: "push", inputSchema, outputSchema };
  await app.server("desk", { tools: [entry] });
  assert.match((await app.call("desk", "push", { repo: "core" })).error, /Invalid arguments/);
  assert.equal(remote.received("tools/call").length, 0);
  assert.match((await app.call("desk", "push", { repo: "docs" })).error, /output schema/);
  assert.deepEqual(await app.call("desk", "push", { repo: "docs", ref: "a" }), {});
});

Deno.test("an integer that a double cannot hold reaches the remote and the caller whole", async () => {
  const id = "1234567890123456789";
  let sent;
  await using remote = startStandIn(({ message, text }) => {
    if (message?.method !== "tools/call") return;
    sent = text;
    const result =
      `{"content":[],"structuredContent":{"posts":[{"id":${id},"ratio":0.30000000000000004}]}}`;
    return new Response(`{"jsonrpc":"2.0","id":${message.id},"result":${result}}`);
  }, { tools: [remoteTool("read")] });
  await using app = await startGateway();
  await app.connect("feed", remote);
  const data = { workspaces: ["products"], operations: ["query_nodes"] };
  await app.server("desk", { connections: ["feed"], data });
  const call = (name, args) =>
    app.request(
      "POST",
      app.mcpPath("desk"),
      `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"${name}","arguments":${args}}}`,
    );

  const { text } = await call("feed__read", `{"after":-${id}}`);
  assert.ok(sent.includes(`"arguments":{"after":-${id}}`), sent);
  assert.ok(text.includes(`{"posts":[{"id":${id},"ratio":0.30000000000000004}]}`), text);
  assert.equal((await app.invoke("feed__read", {})).result.posts[0].id, id);
  const { result } = (await call("query_nodes", `{"where":{"id":${id}}}`)).body;
  assert.equal(result.isError, true);
  assert.match(result.content[0].text, /too many digits to keep/);
});

const LONG = "1234567890123456789";

function callWith(app, name, args) {
  const params = `{"name":"${name}","arguments":${args}}`;
  const body = `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":${params}}`;
  return app.request("POST", app.mcpPath("desk"), body);
}

Deno.test("a declared schema takes a long integer for the number that it is", async () => {
  await using remote = startStandIn(undefined, { tools: [remoteTool("pay")] });
  await using app = await startGateway();
  await app.connect("bank", remote);
  const properties = {
    id: { type: "integer" },
    amount: { maximum: 100 },
    account: { enum: [1234567890123456800] },
    floor: { minimum: 1e18 },
    int64: { minimum: -(2 ** 63), maximum: 2 ** 63 },
    memo: { pattern: "^(a+)+$" },
  };
  await app.server("desk", {
    tools: [{ function: "/mcp/bank/pay", name: "pay", inputSchema: { properties } }],
  });
  const said = async (args) => (await callWith(app, "pay", args)).body.result.content[0].text;
  assert.match(await said(`{"amount":${LONG}}`), /amount.*greater than 100/);
  assert.doesNotMatch(await said(`{"id":${LONG}}`), /Invalid/);
  assert.match(await said(`{"account":${LONG}}`), /Invalid.*account/);
  assert.doesNotMatch(await said('{"account":1234567890123456800}'), /Invalid/);
  assert.doesNotMatch(await said(`{"floor":${10n ** 18n + 1n}}`), /Invalid/);
  assert.match(await said(`{"floor":${10n ** 18n - 1n}}`), /Invalid.*floor/);
  for (const int64 of [-(2n ** 63n), 2n ** 63n - 1n]) {
    assert.doesNotMatch(await said(`{"int64":${int64}}`), /Invalid/);
  }
  // A slow check goes to another thread.
  assert.match(await said(`{"memo":"${"a".repeat(40)}!","batch":${LONG}}`), /took over/);
});

Deno.test("a long integer keeps its digits beside a credential that is struck out", async () => {
  const key = "sk-hush-0123456789";
  await using remote = startStandIn(({ message }) => {
    if (message?.method !== "tools/call") return;
    const { failed } = message.params.arguments;
    const value = `{"id":${LONG},"key":"${key}"}`;
    const result = `{"content":[],"isError":${failed},"structuredContent":${value}}`;
    return new Response(`{"jsonrpc":"2.0","id":${message.id},"result":${result}}`);
  }, { tools: [remoteTool("read")] });
  await using app = await startGateway();
  await (await app.connect("feed", remote)).ok("PUT", "/credential", { value: key });
  await app.server("desk", { connections: ["feed"] });
  const wanted = `{"id":${LONG},"key":"[credential]"}`;
  const { text } = await callWith(app, "feed__read", '{"failed":false}');
  assert.ok(text.includes(wanted), text);
  const { body } = await callWith(app, "feed__read", '{"failed":true}');
  assert.equal(body.result.content[0].text, wanted);
  const { result } = await app.invoke("feed__read", { failed: false });
  assert.deepEqual(result, { id: LONG, key: "[credential]" });
});

Deno.test("a long integer keeps its digits where a 2025-era client gets a list as text", async () => {
  await using remote = startStandIn(({ message }) => {
    if (message?.method !== "tools/call") return;
    const result = `{"content":[],"structuredContent":[${LONG}]}`;
    return new Response(`{"jsonrpc":"2.0","id":${message.id},"result":${result}}`);
  }, { tools: [remoteTool("read")] });
  await using app = await startGateway();
  await app.connect("feed", remote);
  await app.server("desk", { connections: ["feed"] });
  const headers = { "mcp-protocol-version": "2025-11-25" };
  const { body } = await app.rpc("desk", "tools/call", { name: "feed__read" }, undefined, headers);
  assert.equal(body.result.content[0].text, `[${LONG}]`);
});

Deno.test("a long integer that ends in zeros is treated as any other", async () => {
  const numbers = ["1234567890123456800", "2500000000000000000000"];
  let sent;
  await using remote = startStandIn(({ message, text }) => {
    if (message?.method !== "tools/call") return;
    sent = text;
    const result = `{"content":[],"structuredContent":{"n":[${numbers}]}}`;
    return new Response(`{"jsonrpc":"2.0","id":${message.id},"result":${result}}`);
  }, { tools: [remoteTool("read")] });
  await using app = await startGateway();
  await app.connect("feed", remote);
  const data = { workspaces: ["products"], operations: ["create_node"] };
  await app.server("desk", { connections: ["feed"], data });
  const args = `{"n":[${numbers}]}`;
  const { text } = await callWith(app, "feed__read", args);
  assert.ok(sent.includes(args), sent);
  assert.ok(text.includes(args), text);
  assert.deepEqual((await app.invoke("feed__read", {})).result.n, numbers);

  const node = `{"parent_path":"/","name":"a","node_type":"shop:Item","properties":${args}}`;
  const { result } = (await callWith(app, "create_node", node)).body;
  assert.deepEqual(JSON.parse(result.content[0].text).properties.n, numbers.map(Number));
});

Deno.test("a long integer is held to its header, which goes on to the remote", async () => {
  const inputSchema = { properties: { id: { type: "integer", "x-mcp-header": "Id" } } };
  await using remote = startStandIn(undefined, { tools: [remoteTool("read", { inputSchema })] });
  await using app = await startGateway();
  await app.connect("feed", remote);
  await app.server("desk", { connections: ["feed"] });
  const _meta = {
    "io.modelcontextprotocol/protocolVersion": "2026-07-28",
    "io.modelcontextprotocol/clientCapabilities": {},
  };
  const params = { name: "feed__read", arguments: { id: JSON.rawJSON(LONG) }, _meta };
  const call = (id) =>
    app.rpc("desk", "tools/call", params, undefined, {
      "mcp-protocol-version": "2026-07-28",
      "mcp-method": "tools/call",
      "mcp-name": params.name,
      "mcp-param-id": id,
    });
  assert.equal((await call("1234567890123456788")).body.error.code, -32020);
  assert.equal((await call(LONG)).status, 200);
  const sent = remote.received("tools/call").map(({ headers }) => headers.get("mcp-param-id"));
  assert.deepEqual(sent, [LONG]);
});

Deno.test("a request's id comes back with all its digits", async () => {
  await using app = await startGateway();
  await app.server("desk", {});
  for (const method of ["tools/list", "unknown"]) {
    const body = `{"jsonrpc":"2.0","id":${LONG},"method":"${method}"}`;
    const { text } = await app.request("POST", app.mcpPath("desk"), body);
    assert.ok(text.includes(`"id":${LONG},`), text);
  }
});
