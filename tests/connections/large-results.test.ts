import assert from "node:assert/strict";
import { gzipSync } from "node:zlib";
import { modernClient, olderClient } from "../support/clients.ts";
import { ADMIN_TOKEN, REPO, startCurrant, until } from "../support/currant.ts";
import { startGateway } from "../support/connections.ts";
import { remoteTool, startStandIn } from "../support/remotes.ts";

Deno.test("a megabyte of text reaches every kind of caller whole", async () => {
  const text = 'Grüße, "world" \\ 🫐\n'.repeat(50_000);
  const result = { content: [{ type: "text", text }], structuredContent: { text } };
  await using remote = startStandIn(undefined, {
    tools: [remoteTool("read", { run: () => result })],
  });
  await using currant = await startCurrant({ mcp_client: { allow_private_addresses: true } });
  const root = `/api/mcp-connections/${REPO}`;
  await currant.ok("POST", root, { slug: "docs", url: remote.url, enabled: true });
  await until(async () => (await currant.ok("GET", `${root}/docs`)).tool_count > 0, "discovery");
  const url = await currant.server("hub", { connections: ["docs"] });

  for (const connect of [modernClient, olderClient]) {
    await using client = await connect(url, ADMIN_TOKEN);
    const { content, structuredContent } = await client.callTool({ name: "docs__read" });
    assert.deepEqual({ content, structuredContent }, result);
  }
  const call = { jsonrpc: "2.0", id: 1, method: "tools/call", params: { name: "docs__read" } };
  const [batched] = await currant.ok("POST", currant.mcpPath("hub"), [call]);
  assert.deepEqual(batched.result.content, result.content);
  const invoke = `/api/functions/${REPO}/docs__read/invoke`;
  assert.deepEqual((await currant.ok("POST", invoke, { input: {} })).result, { text });
});

Deno.test("large results that overlap stay apart, however the remote sends them", async () => {
  const textOf = (n) => `${n} "é"\n`.repeat(3000 + 1500 * n);
  const forms = [
    (json) => new Response(json),
    (json) => new Response(gzipSync(json), { headers: { "content-encoding": "gzip" } }),
    (json) =>
      new Response(`data: ${json}\n\n`, { headers: { "content-type": "text/event-stream" } }),
  ];
  await using remote = startStandIn(({ message }) => {
    if (message?.method !== "tools/call") return;
    const { n } = message.params.arguments;
    const content = [{ type: "text", text: textOf(n) }, { type: "text", text: textOf(n + 1) }];
    return forms[n % 3](JSON.stringify({ jsonrpc: "2.0", id: message.id, result: { content } }));
  });
  await using app = await startGateway();
  await app.connect("docs", remote);
  await app.server("hub", { connections: ["docs"] });
  await Promise.all(Array.from({ length: 8 }, async (_, caller) => {
    for (let n = caller; n < 32; n += 8) {
      const { body } = await app.rpc("hub", "tools/call", { name: "docs__echo", arguments: { n } });
      const [first, second] = body.result.content;
      assert.ok(first.text === textOf(n) && second.text === textOf(n + 1), `result ${n}`);
    }
  }));
});
