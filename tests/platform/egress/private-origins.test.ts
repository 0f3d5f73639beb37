import assert from "node:assert/strict";
import { createEgress } from "../../../src/platform/egress/egress.ts";

Deno.test("a private origin is reachable while it is listed, and opens no other by a redirect", async () => {
  await using server = Deno.serve({ hostname: "127.0.0.1", port: 0, onListen() {} }, (request) => {
    const location = new URL(request.url).searchParams.get("to");
    return location ? Response.redirect(location) : new Response("ok");
  });
  const { port } = server.addr;
  const origin = `http://intranet.test:${port}`;
  const privateOrigins = [origin];
  const limits = { maxResponseBytes: 100, timeoutMs: 5000 };
  const policy = { allowedHosts: [], allowPrivateAddresses: false, privateOrigins, ...limits };
  const egress = createEgress(policy, () => Promise.resolve(["127.0.0.1"]), new Map());
  try {
    assert.equal(await (await egress.fetch(`${origin}/?to=${origin}/next`)).text(), "ok");
    for (const other of [`http://127.0.0.1:${port}`, `https://intranet.test:${port}`]) {
      await assert.rejects(egress.request(`${origin}/?to=${other}`), /loopback or private/);
    }
    privateOrigins.pop();
    await assert.rejects(egress.request(origin), /Plain http/);
  } finally {
    await egress.close();
  }
});
