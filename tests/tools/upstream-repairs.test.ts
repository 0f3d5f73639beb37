import assert from "node:assert/strict";
import { computeSchemaHash } from "../../src/connections/discovery/pinning.ts";
import { modernClient, olderClient } from "../support/clients.ts";
import { startGateway } from "../support/connections.ts";
import { ADMIN_TOKEN, REPO } from "../support/currant.ts";
import { remoteTool, startStandIn, textResult } from "../support/remotes.ts";

const EMPTY_SCHEMA = { type: "object", properties: {} };
const createText = (text) => ({ type: "text", text });

async function startProxy(tools, settings) {
  const stack = new AsyncDisposableStack();
  const remote = stack.use(startStandIn(undefined, { tools }));
  const gateway = stack.use(await startGateway());
  const connection = await gateway.connect("remote", remote, settings);
  const url = await gateway.server("all", { connections: ["remote"] });
  return Object.assign(stack, { remote, gateway, connection, url });
}

Deno.test("definitions with serialization errors are listed to SDK 1.x and 2.x clients", async () => {
  await using proxy = await startProxy([
    remoteTool("php", {
      inputSchema: { type: "object", properties: [] },
      annotations: [],
      _meta: [],
    }),
    remoteTool("array", { inputSchema: [], outputSchema: [] }),
    remoteTool("text", { inputSchema: JSON.stringify(EMPTY_SCHEMA), title: 7, icons: "none" }),
    remoteTool("types", { inputSchema: { type: ["object", "null"], required: false } }),
    remoteTool("hint", { annotations: { readOnlyHint: "true", idempotentHint: true } }),
    remoteTool("output", { outputSchema: { type: "object", properties: [] } }),
  ]);
  assert.equal((await proxy.connection.listing()).skipped, undefined);
  for (const connect of [olderClient, modernClient]) {
    await using client = await connect(proxy.url, ADMIN_TOKEN);
    const { tools } = await client.listTools();
    assert.deepEqual(tools.map(({ inputSchema }) => inputSchema), Array(6).fill(EMPTY_SCHEMA));
    assert.deepEqual(tools[1].annotations, { readOnlyHint: false, idempotentHint: true });
  }
});

Deno.test("a pinned tool keeps the hash of the remote's own definition, though it is adapted", async () => {
  const anyOf = [{ properties: { ids: { type: "array" } } }, {
    properties: { filter: { properties: [] } },
  }];
  const tool = remoteTool("find", { inputSchema: { type: "object", anyOf } });
  await using proxy = await startProxy([tool], { tool_approval: "pinned" });
  assert.equal((await proxy.connection.listing()).tools[0].schema_hash, computeSchemaHash(tool));
  await using client = await modernClient(proxy.url, ADMIN_TOKEN);
  assert.deepEqual((await client.listTools()).tools[0].inputSchema, {
    type: "object",
    properties: { ids: { type: "array", items: {} }, filter: { properties: {} } },
  });
});

Deno.test("results with serialization errors reach SDK 1.x and 2.x clients", async () => {
  const image = { type: "image", data: "AA==", mimeType: "image/png" };
  const cases = [
    [{ content: "plain", _meta: [] }, [createText("plain")]],
    [{ content: createText("single"), isError: "false" }, [createText("single")]],
    [
      { content: ["a", null, { text: "b" }, createText({ n: 1 })] },
      ["a", "b", '{"n":1}'].map(createText),
    ],
    [{ content: [{ ...image, annotations: null, _meta: [] }] }, [image]],
    [{ toolResult: { n: 1 } }, [createText('{"n":1}')]],
  ];
  await using proxy = await startProxy([
    remoteTool("run", { run: ({ index }) => cases[index][0] }),
    remoteTool("empty", {
      outputSchema: EMPTY_SCHEMA,
      run: () => ({ content: [], structuredContent: [] }),
    }),
  ]);
  for (const connect of [olderClient, modernClient]) {
    await using client = await connect(proxy.url, ADMIN_TOKEN);
    await client.listTools();
    for (const [index, [, expected]] of cases.entries()) {
      const { content, isError } = await client.callTool({
        name: "remote__run",
        arguments: { index },
      });
      assert.deepEqual([content, !!isError], [expected, false]);
    }
    assert.deepEqual((await client.callTool({ name: "remote__empty" })).structuredContent, {});
  }
});

Deno.test("an argument sent as a string of JSON is parsed where the remote accepts no string", async () => {
  const inputSchema = {
    type: "object",
    properties: {
      filter: { allOf: [{ $ref: "#/$defs/filter" }] },
      ids: { type: "array" },
      body: { type: ["string", "object"] },
      assignee: { type: "string" },
      limit: { type: "integer" },
    },
    oneOf: [{ properties: { all: { type: "boolean" } } }],
    $defs: { filter: { type: "object" } },
  };
  await using proxy = await startProxy([remoteTool("find", { inputSchema })]);
  const { gateway } = proxy;
  const unchanged = { body: "{}", assignee: null, limit: "many", extra: "[1]" };
  const args = { filter: '{"a":1}', ids: "[1,2]", all: "true", ...unchanged };
  const expected = { filter: { a: 1 }, ids: [1, 2], all: true, ...unchanged };
  assert.deepEqual(await gateway.call("all", "remote__find", args), expected);
  assert.deepEqual((await gateway.invoke("remote__find", args)).result, expected);

  const declaredSchema = { type: "object", properties: { ids: { type: "array" } } };
  await gateway.server("one", {
    tools: [{ function: "/mcp/remote/find", name: "find", inputSchema: declaredSchema }],
  });
  assert.deepEqual(await gateway.call("one", "find", { ids: "[3]" }), { ids: [3] });
});

Deno.test("a long integer in a string of JSON keeps its digits", async () => {
  const inputSchema = {
    type: "object",
    properties: { id: { type: "integer" }, ids: { type: "array" } },
  };
  await using remote = startStandIn(
    ({ message, text }) => message?.method === "tools/call" ? textResult(text) : undefined,
    { tools: [remoteTool("find", { inputSchema })] },
  );
  await using gateway = await startGateway();
  await gateway.connect("remote", remote);
  await gateway.server("all", { connections: ["remote"] });
  const digits = "9007199254740993";
  const params = { name: "remote__find", arguments: { id: digits, ids: `[${digits}]` } };
  const { body } = await gateway.rpc("all", "tools/call", params);
  assert.ok(body.result.content[0].text.includes(`{"id":${digits},"ids":[${digits}]}`));
});

Deno.test("a server's warnings name a tool whose root allOf reaches clients on 2026-07-28", async () => {
  const inputSchema = { type: "object", allOf: [{ required: ["id"] }] };
  await using proxy = await startProxy([remoteTool("find", { inputSchema }), remoteTool("echo")]);
  const { warnings } = await proxy.gateway.ok("GET", `/api/mcp-servers/${REPO}/all`);
  assert.equal(warnings.length, 1);
  assert.match(warnings[0], /remote__find.*allOf/);
});
