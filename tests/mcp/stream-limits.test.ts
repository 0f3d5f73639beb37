import assert from "node:assert/strict";
import { StreamLimits } from "../../actors/listen-stream/stream-limits.ts";
import { startCurrant, until } from "../support/currant.ts";
import { collectEvents, modernFetch } from "../support/streams.ts";

Deno.test("at max_streams, a caller with fewer streams evicts the oldest of the largest holder", async () => {
  const server = { trusted_proxies: ["127.0.0.1"] };
  await using shop = await startCurrant({ server, limits: { max_streams: 4 } });
  const endpoint = await shop.server("stall", { public: true });
  await using stack = new AsyncDisposableStack();
  async function open(address) {
    const options = { headers: { "x-forwarded-for": address } };
    const params = { notifications: {} };
    const response = await modernFetch(endpoint, null, "subscriptions/listen", params, options);
    return Object.assign(stack.use(collectEvents(response)), { status: response.status });
  }
  const [first, second] = [[], []];
  for (let count = 0; count < 5; count++) first.push(await open("192.0.2.1"));
  for (let count = 0; count < 3; count++) second.push(await open("192.0.2.2"));
  assert.deepEqual(first.map(({ status }) => status), [200, 200, 200, 200, 429]);
  assert.deepEqual(second.map(({ status }) => status), [200, 200, 429]);
  assert.equal((await open("192.0.2.1")).status, 429);
  await until(() => first[0].ended && first[1].ended, "the evicted streams to end");
  assert.ok(!first[2].ended && !second[0].ended);
  assert.equal((await shop.ok("GET", "/api/actors?kind=listen-stream")).actors.length, 4);
});

Deno.test("the limits on followed URIs are shared in the same way", () => {
  for (const uris of [Array(1000).fill("u"), ["u".repeat(256 * 1024)]]) {
    const evictedIds = [];
    const limits = new StreamLimits(20_000, (id) => evictedIds.push(id));
    limits.add("without URIs", "ann", []);
    assert.throws(() => {
      for (let index = 0; index <= 1000; index++) limits.add(`ann ${index}`, "ann", uris);
    }, /1000000 resources together/);
    limits.add("bob", "bob", []);
    assert.deepEqual(evictedIds, []);
    limits.setUris("bob", uris);
    assert.deepEqual(evictedIds, ["ann 0"]);
    assert.throws(() => limits.add("rejected", "ann", uris), { code: "RATE_LIMITED" });
    limits.remove("bob");
    limits.add("accepted", "ann", uris);
  }
});
