import assert from "node:assert/strict";
import { ADMIN_TOKEN, startCurrant, until } from "../support/currant.ts";
import { collectEvents, modernFetch } from "../support/streams.ts";

/** Serves `code` as the tool `f`, with one call slot, so that calls take turns. */
async function serving(code) {
  const shop = await startCurrant({ functions: { max_concurrent_calls: 1 } });
  await shop.add("functions", "/f", "raisin:Function", { mcp: true });
  await shop.add("functions", "/f/index.js", "raisin:Asset", { code });
  return Object.assign(shop, {
    endpoint: await shop.server("s"),
    started: async () =>
      (await shop.request("GET", shop.nodeUrl("products", "/started"))).status === 200,
  });
}

const WAITS = `async function handler({ quick }) {
  if (quick) return true;
  raisin.nodes.create("products", "/", { name: "started", node_type: "t" });
  raisin.mcp.progress(1);
  await new Promise((resolve) => setTimeout(resolve, 25000));
}`;

Deno.test("a disconnect cancels a call whose progress stream has begun", async () => {
  await using shop = await serving(WAITS);
  const params = { name: "f", _meta: { progressToken: "p" } };
  {
    await using stream = collectEvents(
      await modernFetch(shop.endpoint, ADMIN_TOKEN, "tools/call", params),
    );
    await stream.heard("progress");
  }
  const next = { name: "f", arguments: { quick: true } };
  const signal = AbortSignal.timeout(10_000);
  const reply = await modernFetch(shop.endpoint, ADMIN_TOKEN, "tools/call", next, { signal });
  assert.match(await reply.text(), /"text":"true"/);
});

Deno.test("a 2025-era call can be cancelled by its own session alone, and its stream ends empty", async () => {
  await using shop = await serving(WAITS);
  const session = async () => ({
    "accept": "application/json, text/event-stream",
    "mcp-session-id": (await shop.rpc("s", "initialize", {})).headers.get("mcp-session-id"),
  });
  const [own, other] = [await session(), await session()];
  const notice = { jsonrpc: "2.0", method: "notifications/cancelled", params: { requestId: 1 } };
  const cancel = (headers) => shop.request("POST", shop.mcpPath("s"), notice, ADMIN_TOKEN, headers);
  let reply;
  const call = shop.rpc("s", "tools/call", { name: "f" }, ADMIN_TOKEN, own).then((r) => reply = r);
  await until(shop.started);
  await cancel(other);
  await shop.started();
  assert.equal(reply, undefined);
  await cancel(own);
  const { status, headers, text } = await call;
  assert.deepEqual([status, headers.get("content-type")], [200, "text/event-stream"]);
  assert.doesNotMatch(text, /data:/);
});

Deno.test("a round that asks for nothing, or for what no client answers, is a tool error", async () => {
  await using shop = await serving(
    'const handler = (round) => raisin.mcp.result({ resultType: "input_required", ...round });',
  );
  for (const round of [{}, { inputRequests: { a: { method: "tools/call" } } }]) {
    const params = { name: "f", arguments: round };
    const reply = await modernFetch(shop.endpoint, ADMIN_TOKEN, "tools/call", params);
    const { result } = await reply.json();
    assert.deepEqual([result.resultType, result.isError], ["complete", true]);
  }
});

Deno.test("a disconnect cancels a call whose request was too large for one read", async () => {
  await using shop = await serving(WAITS);
  const call = (args, signal) =>
    modernFetch(shop.endpoint, ADMIN_TOKEN, "tools/call", { name: "f", arguments: args }, {
      signal,
    });
  const controller = new AbortController();
  const slow = call({ padding: "x".repeat(100_000) }, controller.signal).then((r) => r.text());
  await until(shop.started);
  controller.abort();
  await assert.rejects(slow);
  assert.match(await (await call({ quick: true }, AbortSignal.timeout(10_000))).text(), /"true"/);
});
