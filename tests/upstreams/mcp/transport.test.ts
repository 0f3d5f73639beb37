import assert from "node:assert/strict";
import { McpClient } from "../../../src/upstreams/mcp/client.ts";
import { callTool, listTools } from "../../../src/upstreams/tools.ts";

Deno.test("the client negotiates, lists and calls over a transport that is not HTTP", async () => {
  const results = {
    "initialize": { protocolVersion: "2025-06-18", capabilities: { tools: {} } },
    "tools/list": { tools: [{ name: "echo" }] },
    "tools/call": { structuredContent: { count: 1 }, isError: null },
  };
  const methods = [];
  const transport = {
    name: "memory",
    sendRequest(_session, { id, method }) {
      methods.push(method);
      const result = results[method];
      const message = result ? { id, result } : { id, error: { code: -32601, message: "Unknown" } };
      return Promise.resolve({ message, source: { name: "memory" } });
    },
    sendMessage: (_session, { method }) => Promise.resolve(void methods.push(method)),
  };
  const timeoutMs = 20_000;
  const client = new McpClient({ name: "memory", connect: () => transport }, { timeoutMs });

  const { protocolVersion, tools: [tool] } = await listTools(client, { timeoutMs });
  assert.equal(protocolVersion, "2025-06-18");
  assert.deepEqual(tool, { name: "echo", inputSchema: { type: "object" } });
  assert.deepEqual(await callTool(client, { tool, args: {}, timeoutMs }), {
    structuredContent: { count: 1 },
    content: [],
  });
  assert.deepEqual(methods, [
    "server/discover",
    "initialize",
    "notifications/initialized",
    "tools/list",
    "tools/call",
  ]);
});
