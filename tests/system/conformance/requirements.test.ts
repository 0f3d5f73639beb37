/** Requirements of the specification that no scenario of the official runner reaches. */
import assert from "node:assert/strict";
import { Buffer } from "node:buffer";
import { olderClient } from "../../support/clients.ts";
import { startGateway } from "../../support/connections.ts";
import { ADMIN_TOKEN } from "../../support/currant.ts";
import { clientFor, failsWith } from "../../support/remote-client.ts";
import {
  eventResponse,
  remoteTool,
  rpcError,
  startStandIn,
  textResult,
} from "../../support/remotes.ts";

const key = (name) => `io.modelcontextprotocol/${name}`;
const base64 = (text) => `=?base64?${Buffer.from(text).toString("base64")}?=`;
const mirrored = (type, name) => ({ type, "x-mcp-header": name });

/** The server `s`, with `code` as its tool `f` and the tools of `remote` as `r__*`. */
async function serving({ code = "const handler = (given) => given;", input_schema, remote } = {}) {
  const app = await startGateway();
  await app.add("functions", "/f", "raisin:Function", { input_schema });
  await app.add("functions", "/f/index.js", "raisin:Asset", { code });
  if (remote) await app.connect("r", remote);
  const tools = [{ function: "/f" }];
  const endpoint = await app.server("s", { tools, connections: remote ? ["r"] : [] });
  function send(name, args, { headers, meta, revision = "2026-07-28" } = {}) {
    const _meta = { [key("protocolVersion")]: revision, [key("clientCapabilities")]: {}, ...meta };
    return app.rpc("s", "tools/call", { name, arguments: args, _meta }, ADMIN_TOKEN, {
      ...{ "mcp-protocol-version": revision, "mcp-method": "tools/call", "mcp-name": name },
      ...headers,
    });
  }
  return Object.assign(app, { endpoint, send });
}

const answering = (name, result) => remoteTool(name, { run: () => result });

Deno.test("a proxied result names this server, and keeps the rest of the remote's _meta", async () => {
  const _meta = { [key("serverInfo")]: { name: "far", version: "9" }, trace: "t" };
  await using remote = startStandIn(undefined, { tools: [answering("a", { content: [], _meta })] });
  await using app = await serving({ remote });
  const own = { [key("serverInfo")]: { name: "s", version: "1.0.0" } };
  assert.deepEqual((await app.send("r__a", {})).body.result._meta, { ...own, trace: "t" });
});

Deno.test("an error with no id to repeat leaves it out from 2025-11-25 on", async () => {
  await using app = await serving();
  const ids = [];
  for (const revision of ["2026-07-28", "2025-11-25", "2025-06-18"]) {
    const headers = { "mcp-protocol-version": revision };
    ids.push((await app.request("POST", app.mcpPath("s"), "{", ADMIN_TOKEN, headers)).body.id);
  }
  assert.deepEqual(ids, [undefined, undefined, null]);
});

Deno.test("each revision that a refusal offers is served when the client retries with it", async () => {
  await using app = await serving();
  const { supported } = (await app.send("f", {}, { revision: "2099-01-01" })).body.error.data;
  const types = [];
  for (const revision of supported) {
    types.push((await app.send("f", {}, { revision })).body.result.resultType);
  }
  assert.deepEqual(types, ["complete", undefined, undefined, undefined, undefined]);
});

Deno.test("a header that a proxy would read otherwise than we do is a mismatch", async () => {
  const properties = {
    city: mirrored("string", "City"),
    count: mirrored("integer", "Count"),
    to: { type: "object", properties: { zone: mirrored("string", "Zone") } },
  };
  await using app = await serving({ input_schema: { type: "object", properties } });
  const cases = [
    [{ city: "Köln" }, { "mcp-param-city": base64("Köln") }, undefined],
    [{ city: "Köln" }, { "mcp-param-city": "Köln" }, -32020],
    [{ city: base64("Bonn") }, { "mcp-param-city": base64(base64("Bonn")) }, undefined],
    [{ city: base64("Bonn") }, { "mcp-param-city": base64("Bonn") }, -32020],
    [{ city: "???" }, { "mcp-param-city": "=?base64?Pz8_?=" }, -32020],
    [{ city: "" }, { "mcp-param-city": "" }, undefined],
    [{ count: 42 }, { "mcp-param-count": "42.0" }, undefined],
    [{ count: 42 }, { "mcp-param-count": "0x2a" }, -32020],
    [{ to: { zone: "eu" } }, { "mcp-param-zone": "eu" }, undefined],
    [{ to: '{"zone":"eu"}' }, { "mcp-param-zone": "us" }, -32020],
    [{}, { "mcp-method": base64("tools/call") }, -32020],
  ];
  for (const [args, headers, code] of cases) {
    const { body } = await app.send("f", args, { headers });
    assert.equal(body.error?.code, code, JSON.stringify([args, headers]));
  }
});

Deno.test("a function whose x-mcp-header clients must reject fails its server, with the cause", async () => {
  const properties = { price: mirrored("number", "Price") };
  await using app = await serving({ input_schema: { type: "object", properties } });
  const { error } = (await app.rpc("s", "tools/list")).body;
  assert.match(error.message, /x-mcp-header is on a parameter that is not a string/);
});

Deno.test("a function's result that no client could read is a tool error with the cause", async () => {
  await using app = await serving({ code: "const handler = (r) => raisin.mcp.result(r);" });
  const cases = [
    [{ content: "Hello" }, /content: .*array/],
    [{ content: [{ type: "image", data: "AAAA" }] }, /content\.0\.mimeType: Required/],
    [{ content: [{ type: "audio", data: "?", mimeType: "audio/wav" }] }, /content\.0\.data/],
    [{ content: [{ type: "resource", resource: { uri: "a:b" } }] }, /text or blob/],
    [{ resultType: "task" }, /resultType/],
  ];
  for (const [given, cause] of cases) {
    const { isError, content } = (await app.send("f", given)).body.result;
    assert.equal(isError, true);
    assert.match(content[0].text, cause);
  }
});

Deno.test("progress needs a valid token, is limited in rate, and still reaches its end", async () => {
  await using app = await serving({
    code: "function handler() { for (let n = 1; n <= 3000; n++) raisin.mcp.progress(n, 3000); }",
  });
  async function reportsFor(progressToken) {
    const headers = { accept: "application/json, text/event-stream" };
    const { text } = await app.send("f", {}, { headers, meta: { progressToken } });
    return [...text.matchAll(/"progress":(\d+)/g)].map(([, done]) => Number(done));
  }
  const start = performance.now();
  const reports = await reportsFor(0);
  assert.ok(reports.length <= 100 * Math.ceil((performance.now() - start) / 1000));
  assert.deepEqual([reports[0], reports.at(-1)], [1, 3000]);
  assert.deepEqual(await reportsFor(null), []);
});

Deno.test("a remote's nulls and unsound icons do not reach a strict client", async () => {
  const src = "https://example.com/a.png";
  const icons = [{ src: "javascript:alert(1)" }, { src, sizes: "48x48", theme: "dark" }];
  const nulls = { ...textResult("Hi"), isError: null, _meta: null, resultType: null };
  await using remote = startStandIn(undefined, { tools: [{ ...answering("a", nulls), icons }] });
  await using app = await serving({ remote });
  await using client = await olderClient(app.endpoint, ADMIN_TOKEN);
  assert.deepEqual((await client.listTools()).tools[1].icons, [{ src, theme: "dark" }]);
  assert.deepEqual(await client.callTool({ name: "r__a" }), textResult("Hi"));
  assert.equal((await app.send("r__a", {})).body.result.resultType, "complete");
});

Deno.test("a remote's -32021 is a tool error to a client whose revision has no such code", async () => {
  const data = { requiredCapabilities: { elicitation: {} } };
  await using remote = startStandIn(({ message }) =>
    message?.method === "tools/call"
      ? rpcError(message, -32021, "Needs forms", { status: 400, data })
      : undefined
  );
  await using app = await serving({ remote });
  await using client = await olderClient(app.endpoint, ADMIN_TOKEN);
  const { isError, content } = await client.callTool({ name: "r__echo" });
  assert.equal(isError, true);
  assert.match(content[0].text, /\(-32021\): Needs forms/);
});

Deno.test("a remote is not told of tasks, and an unknown resultType is a protocol error", async () => {
  await using remote = startStandIn(undefined, { tools: [answering("a", { resultType: "task" })] });
  await using client = clientFor(remote);
  const clientCapabilities = { roots: {}, extensions: { [key("tasks")]: {}, [key("ui")]: {} } };
  const call = client.call("a", {}, { mcp: { clientCapabilities } });
  await failsWith(call, "protocol_error", /resultType/);
  const [{ message: { params } }] = remote.received("tools/call");
  assert.deepEqual(params._meta[key("clientCapabilities")], {
    roots: {},
    extensions: { [key("ui")]: {} },
  });
});

Deno.test("a listener stays away for as long as its stream asked, unless it is closed", async () => {
  let retryMs = 300;
  await using remote = startStandIn(
    ({ verb }) => verb === "GET" ? eventResponse([`retry: ${retryMs}\n\n`]) : undefined,
    { era: "older" },
  );
  await using client = clientFor(remote);
  await client.listTools();
  const start = performance.now();
  await (await client.openSubscription()).ended;
  assert.ok(performance.now() - start >= retryMs - 5);
  retryMs = 3_600_000;
  const listener = await client.openSubscription();
  await client.listTools();
  listener.close();
  await listener.ended;
});

Deno.test("a listener whose stream is cut stays away for as long as it asked, too", async () => {
  let stream;
  const body = new ReadableStream({ start: (controller) => void (stream = controller) });
  const send = (text) => stream.enqueue(new TextEncoder().encode(text));
  send('retry: 300\ndata: {"jsonrpc":"2.0","method":"notifications/tools/list_changed"}\n\n');
  const headers = { "content-type": "text/event-stream" };
  await using remote = startStandIn(
    ({ verb }) => verb === "GET" ? new Response(body, { headers }) : undefined,
    { era: "older" },
  );
  const heard = Promise.withResolvers();
  await using client = clientFor(remote, { onToolsChanged: heard.resolve });
  const listener = await client.openSubscription();
  await heard.promise;
  const start = performance.now();
  stream.error(new Error("Cut"));
  await assert.rejects(listener.ended, { reason: "reset" });
  assert.ok(performance.now() - start >= 295);
});
