import assert from "node:assert/strict";
import { ALL_OPERATIONS, startCurrant } from "../support/currant.ts";

const VERSION = "io.modelcontextprotocol/protocolVersion";
const CAPABILITIES = "io.modelcontextprotocol/clientCapabilities";
const data = { workspaces: ["products"], operations: ALL_OPERATIONS, resources: true };

async function startCatalog(settings) {
  const shop = await startCurrant(settings);
  await shop.server("catalog", { name: "Catalog", public: true, instructions: "Ask away.", data });
  const post = (body, headers) =>
    shop.request("POST", shop.mcpPath("catalog"), body, null, headers);
  const modern = (method, params = {}, headers = {}, meta = {}) =>
    shop.rpc(
      "catalog",
      method,
      { ...params, _meta: { [VERSION]: "2026-07-28", [CAPABILITIES]: {}, ...meta } },
      null,
      {
        "mcp-protocol-version": "2026-07-28",
        "mcp-method": method,
        ...headers,
      },
    );
  return Object.assign(shop, { post, modern });
}

const outcome = ({ status, body }) => [status, body.error?.code];

Deno.test("server/discover names the server, its revisions and its capabilities", async () => {
  await using shop = await startCatalog();
  const { result } = (await shop.modern("server/discover")).body;
  assert.deepEqual(result.supportedVersions, [
    "2026-07-28",
    "2025-11-25",
    "2025-06-18",
    "2025-03-26",
    "2024-11-05",
  ]);
  assert.deepEqual(result._meta["io.modelcontextprotocol/serverInfo"], {
    name: "Catalog",
    version: "1.0.0",
  });
  assert.equal(result.instructions, "Ask away.");
  assert.ok(
    result.capabilities.tools && result.capabilities.resources && !result.capabilities.prompts,
  );
});

Deno.test("every cacheable 2026-07-28 result has a private cache hint and no empty cursor", async () => {
  await using shop = await startCatalog();
  const uri = "raisin://products/";
  for (
    const method of [
      "server/discover",
      "tools/list",
      "resources/list",
      "resources/templates/list",
      "resources/read",
    ]
  ) {
    const { result } = (await shop.modern(method, { uri }, { "mcp-name": uri })).body;
    assert.deepEqual([result.resultType, result.ttlMs, result.cacheScope], [
      "complete",
      0,
      "private",
    ]);
    assert.ok(!("nextCursor" in result));
  }
});

Deno.test("a 2026-07-28 request is held to its envelope and headers", async () => {
  await using shop = await startCatalog();
  const call = { name: "list_workspaces" };
  const encoded = `=?base64?${btoa(call.name)}?=`;
  assert.deepEqual(outcome(await shop.modern("tools/call", call, { "mcp-name": encoded })), [
    200,
    undefined,
  ]);
  assert.deepEqual(outcome(await shop.modern("tools/call", call)), [400, -32020]);
  assert.deepEqual(outcome(await shop.modern("tools/call", call, { "mcp-name": "other" })), [
    400,
    -32020,
  ]);
  assert.deepEqual(outcome(await shop.modern("tools/list", {}, { "mcp-method": "ping" })), [
    400,
    -32020,
  ]);
  assert.deepEqual(
    outcome(await shop.modern("tools/list", {}, { "mcp-protocol-version": "2025-11-25" })),
    [400, -32020],
  );
  assert.deepEqual(
    outcome(await shop.modern("tools/list", {}, {}, { [CAPABILITIES]: undefined })),
    [400, -32602],
  );
  for (const removed of ["ping", "initialize", "logging/setLevel", "resources/subscribe"]) {
    assert.deepEqual(outcome(await shop.modern(removed)), [404, -32601]);
  }
  const future = await shop.modern("tools/list", {}, { "mcp-protocol-version": "2099-01-01" }, {
    [VERSION]: "2099-01-01",
  });
  assert.deepEqual(outcome(future), [400, -32022]);
  assert.equal(future.body.error.data.requested, "2099-01-01");
});

Deno.test("each handshake revision is agreed to, and gets none of the newer fields", async () => {
  await using shop = await startCatalog();
  const cases = [["2025-11-25"], ["2025-06-18"], ["2025-03-26"], ["2024-11-05"], [
    "2024-01-01",
    "2025-11-25",
  ]];
  for (const [protocolVersion, agreed = protocolVersion] of cases) {
    const opened = await shop.rpc(
      "catalog",
      "initialize",
      { protocolVersion, capabilities: {} },
      null,
    );
    assert.equal(opened.body.result.protocolVersion, agreed);
    assert.deepEqual(opened.body.result.serverInfo, { name: "Catalog", version: "1.0.0" });
    const session = { "mcp-session-id": opened.headers.get("mcp-session-id") };
    const note = await shop.post({ jsonrpc: "2.0", method: "notifications/initialized" }, session);
    assert.deepEqual([note.status, note.text], [202, ""]);
    const send = (method, params) => shop.rpc("catalog", method, params, null, session);
    assert.deepEqual((await send("ping")).body.result, {});
    assert.deepEqual(Object.keys((await send("tools/list")).body.result), ["tools"]);
    assert.deepEqual(outcome(await send("prompts/list")), [200, -32601]);
    assert.deepEqual(outcome(await send("resources/read", { uri: "raisin://products/x" })), [
      200,
      -32002,
    ]);
  }
  assert.equal(
    (await shop.rpc("catalog", "ping", {}, null, { "mcp-session-id": "junk" })).status,
    404,
  );
  assert.equal(
    (await shop.rpc("catalog", "ping", {}, null, { "mcp-protocol-version": "1" })).status,
    400,
  );
});

Deno.test("only 2025-03-26 takes a batch", async () => {
  await using shop = await startCatalog();
  const batch = [{ id: 1, method: "ping" }, { method: "notifications/initialized" }, {
    id: "b",
    method: "nope",
  }]
    .map((message) => ({ jsonrpc: "2.0", ...message }));
  const { body } = await shop.post(batch);
  assert.deepEqual(body.map(({ id, error }) => [id, error?.code]), [[1, undefined], ["b", -32601]]);
  assert.deepEqual(outcome(await shop.post(batch, { "mcp-protocol-version": "2025-06-18" })), [
    400,
    -32600,
  ]);
  assert.deepEqual(outcome(await shop.post([])), [400, -32600]);
});

Deno.test("bad input gets an error that names the cause", async () => {
  await using shop = await startCatalog();
  const nested = `{"jsonrpc":"2.0","id":1,"method":"ping","params":${'{"a":'.repeat(70)}1${
    "}".repeat(70)
  }}`;
  const cases = [
    ['{"jsonrpc":', 400, -32700, /Malformed JSON/],
    [nested, 400, -32700, /at most 64 levels/],
    [`"${"x".repeat(4 * 1024 * 1024)}"`, 413, -32600, /over the limit/],
    [{ id: 1, method: "ping" }, 400, -32600, /"jsonrpc"/],
    [{ jsonrpc: "2.0", id: null, method: "ping" }, 400, -32600, /"id"/],
    [
      { jsonrpc: "2.0", id: 1, method: "tools/list", params: { cursor: "x" } },
      200,
      -32602,
      /cursor/,
    ],
    [
      { jsonrpc: "2.0", id: 1, method: "tools/call", params: { name: "get_nod" } },
      200,
      -32602,
      /"get_node"/,
    ],
  ];
  for (const [body, status, code, message] of cases) {
    const reply = await shop.post(body);
    assert.deepEqual(outcome(reply), [status, code]);
    assert.match(reply.body.error.message, message);
  }
});

Deno.test("the answer is JSON whatever the client accepts", async () => {
  await using shop = await startCatalog();
  for (const accept of ["application/json", "*/*", "", "application/json, text/event-stream"]) {
    const reply = await shop.rpc("catalog", "tools/list", {}, null, { accept });
    assert.equal(reply.body.result.tools.length, 10);
  }
});

Deno.test("a GET that is no stream, and a DELETE, get 405", async () => {
  await using shop = await startCatalog();
  for (const method of ["GET", "DELETE"]) {
    assert.equal((await shop.request(method, shop.mcpPath("catalog"))).status, 405);
  }
});
