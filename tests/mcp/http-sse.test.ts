import assert from "node:assert/strict";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { SSEClientTransport } from "@modelcontextprotocol/sdk/client/sse.js";
import { ResourceUpdatedNotificationSchema } from "@modelcontextprotocol/sdk/types.js";
import { startGateway } from "../support/connections.ts";
import { ADMIN_TOKEN, until } from "../support/currant.ts";
import { remoteTool, startRemote } from "../support/remotes.ts";

const AUDIO = { type: "audio", data: "UklGRg==", mimeType: "audio/wav" };

/** An SDK 1.x client on the HTTP+SSE transport, which requests `protocolVersion`. */
async function connectSseClient(url, token, protocolVersion) {
  const headers = { authorization: `Bearer ${token}` };
  const transport = new SSEClientTransport(new URL(url), { requestInit: { headers } });
  const send = transport.send.bind(transport);
  transport.send = (message) => {
    if (message.method === "initialize") message.params.protocolVersion = protocolVersion;
    return send(message);
  };
  // 2024-11-05 has no version header.
  transport.setProtocolVersion = (version) => assert.equal(version, protocolVersion);
  const client = new Client({ name: "sse-client", version: "1" });
  await client.connect(transport);
  return Object.assign(client, { [Symbol.asyncDispose]: () => client.close() });
}

Deno.test("an HTTP+SSE client gets progress, and results in the version that it negotiated", async () => {
  const progressReceived = new Map();
  const run = async ({ version }, { params, notify }) => {
    await notify({
      method: "notifications/progress",
      params: { progressToken: params._meta.progressToken, progress: 1 },
    });
    await until(() => progressReceived.has(version), "the progress");
    return { content: [AUDIO] };
  };
  await using remote = startRemote({ tools: [remoteTool("speak", { run })] });
  await using gateway = await startGateway();
  await gateway.connect("voice", remote);
  const url = await gateway.server("all", { connections: ["voice"] });
  for (const [version, type] of [["2024-11-05", "resource"], ["2025-11-25", "audio"]]) {
    await using client = await connectSseClient(url, ADMIN_TOKEN, version);
    assert.equal((await client.listTools()).tools[0].name, "voice__speak");
    const { content } = await client.callTool(
      { name: "voice__speak", arguments: { version } },
      undefined,
      {
        onprogress: (progress) => progressReceived.set(version, progress),
      },
    );
    assert.equal(content[0].type, type);
  }
});

Deno.test("an HTTP+SSE client follows a resource, and gets a missing scope as an error", async () => {
  await using gateway = await startGateway();
  await gateway.add("products", "/tea", "raisin:Folder");
  await gateway.add("functions", "/lib/audit", "raisin:Function", { name: "audit" });
  const url = await gateway.server("all", {
    data: { workspaces: ["products"], resources: true },
    tools: [{ function: "/lib/audit", scopes: ["auditor"] }],
  });
  const token = await gateway.userWith("ada", [{
    workspace: "products",
    path: "/**",
    operations: ["read"],
  }]);
  await using client = await connectSseClient(url, token, "2024-11-05");
  await assert.rejects(client.callTool({ name: "audit" }), /auditor/);
  let [updatedUri, revision] = [undefined, 0];
  client.setNotificationHandler(
    ResourceUpdatedNotificationSchema,
    ({ params }) => updatedUri = params.uri,
  );
  await client.subscribeResource({ uri: "raisin://products/tea" });
  await until(async () => {
    await gateway.patch("products", "/tea", { revision: ++revision });
    return updatedUri;
  }, "the notification");
  assert.equal(updatedUri, "raisin://products/tea");
});

Deno.test("an endpoint accepts only its own caller, and only while its stream is open", async () => {
  await using gateway = await startGateway();
  const url = await gateway.server("all");
  const [token, otherToken] = [await gateway.user("ada"), await gateway.user("bob")];
  const headers = { accept: "text/event-stream", authorization: `Bearer ${token}` };
  const reader = (await fetch(url, { headers })).body.getReader();
  const [, endpoint] = /^event: endpoint\ndata: (.*)$/m.exec(
    new TextDecoder().decode((await reader.read()).value),
  );
  const sendPing = (token) =>
    gateway.request("POST", endpoint, { jsonrpc: "2.0", id: 1, method: "ping" }, token);
  assert.equal((await sendPing(token)).status, 202);
  assert.equal((await sendPing(null)).status, 401);
  const { status, body } = await sendPing(otherToken);
  assert.equal(status, 404);
  assert.match(body.error.message, /Unknown session.*cluster/);
  await reader.cancel();
  await until(async () => (await sendPing(token)).status === 404, "the session to end");
});
