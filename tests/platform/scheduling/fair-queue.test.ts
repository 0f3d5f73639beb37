import assert from "node:assert/strict";
import * as fc from "fast-check";
import { FairQueue } from "../../../src/platform/scheduling/fair-queue.ts";

function createQueue(options) {
  return new FairQueue({
    name: "it",
    capacity: 1,
    maxWaitingPerCaller: 100,
    timeoutMs: 60_000,
    ...options,
  });
}

Deno.test("a new caller waits for only the running request of a caller with a backlog", async () => {
  const [queue, order] = [createQueue(), []];
  const submit = (key) => queue.run(key, () => Promise.resolve(order.push(key)));
  await Promise.all(["a", "a", "a", "a", "b", "b", "c"].map(submit));
  assert.equal(order.join(""), "abcabaa");
  assert.ok(queue.isIdle);
});

Deno.test("a caller at their share waits while others run", async () => {
  const queue = createQueue({ capacity: 10, share: 6 });
  const release = await queue.acquire("a", { units: 4 });
  const waiting = queue.acquire("a", { units: 4 });
  assert.equal(queue.tryAcquire("a"), undefined);
  queue.tryAcquire("b", 6)();
  release();
  (await waiting)();
  assert.ok(queue.isIdle);
});

Deno.test("a wait ends at the queue's length, its timeout or its signal", async () => {
  const queue = createQueue({ maxWaitingPerCaller: 2, timeoutMs: 20 });
  const release = await queue.acquire("a");
  const controller = new AbortController();
  const waits = [undefined, controller.signal, undefined].map((signal) =>
    queue.acquire("b", { signal })
  );
  controller.abort(new Error("Disconnected"));
  const errors = (await Promise.allSettled(waits)).map(({ reason }) => reason);
  assert.deepEqual(errors.map(({ status }) => status), [429, undefined, 429]);
  assert.match(errors.join("\n"), /waited 20 ms.*\n.*Disconnected\n.*2 of your requests/);
  release();
  assert.ok(queue.isIdle);
});

Deno.test("every request runs, within the capacity and its caller's share", async () => {
  const request = fc.record({
    key: fc.constantFrom("a", "b", "c"),
    units: fc.integer({ min: 1, max: 12 }),
    tickCount: fc.nat(5),
  });
  await fc.assert(
    fc.asyncProperty(fc.array(request, { maxLength: 40 }), async (requests) => {
      const [queue, running] = [createQueue({ capacity: 10, share: 6 }), new Set()];
      const fits = (held, limit) =>
        held.length === 1 || held.reduce((sum, { units }) => sum + units, 0) <= limit;
      await Promise.all(requests.map((request) =>
        queue.run(request.key, async () => {
          const held = [...running.add(request)];
          assert.ok(fits(held, 10) && fits(held.filter(({ key }) => key === request.key), 6));
          for (let tick = 0; tick < request.tickCount; tick++) await null;
          running.delete(request);
        }, { units: request.units })
      ));
      assert.ok(queue.isIdle);
    }),
    { seed: 17 },
  );
});
