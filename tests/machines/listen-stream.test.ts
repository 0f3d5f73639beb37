import assert from "node:assert/strict";
import * as fc from "fast-check";
import { createActor, fromPromise, SimulatedClock, waitFor } from "xstate";
import { KEEP_ALIVE_MS, listenStreamMachine } from "../../machines/listen-stream.ts";
import { DEADLINES } from "../../actors/supervisor/timeout-policy.ts";
import { ownEvents, unreachedStates } from "../support/charts.ts";

const EVENTS = [
  { type: "tools.changed" },
  { type: "resource.updated", uri: "a" },
  { type: "resource.updated", uri: "b" },
  { type: "rights.changed" },
  { type: "reader.stalled" },
  { type: "reader.drained" },
];

function run(authorize = () => Promise.resolve({ refreshAt: undefined })) {
  const [sent, clock] = [[], new SimulatedClock()];
  const machine = listenStreamMachine.provide({
    delays: DEADLINES,
    actors: { authorize: fromPromise(authorize) },
    actions: {
      acknowledge: () => sent.push("ack"),
      keepAlive: () => sent.push("keep-alive"),
      notify: (_, { tools, uris }) => sent.push(...uris, ...tools ? ["tools"] : []),
      end: (_, { reason }) => sent.push(reason),
    },
    guards: { readerIsBehind: () => false },
  });
  const actor = createActor(machine, { input: { id: "s" }, clock }).start();
  async function settle() {
    await waitFor(actor, (now) => !now.matches("authorizing"));
    clock.increment(0);
    await waitFor(actor, (now) => !now.matches("refreshing"));
  }
  return { actor, sent, clock, settle };
}

Deno.test("paths reach every state of the listen-stream chart", () => {
  const machine = listenStreamMachine.provide({
    delays: DEADLINES,
    guards: { readerIsBehind: () => false },
  });
  const events = [...EVENTS, ...ownEvents(machine)];
  assert.deepEqual(unreachedStates(machine, { events, input: { id: "s" } }), []);
});

Deno.test("whatever happens, the acknowledgement is first and no change goes untold", async () => {
  const steps = fc.array(fc.tuple(fc.constantFrom(...EVENTS), fc.boolean()), { maxLength: 30 });
  await fc.assert(
    fc.asyncProperty(steps, async (script) => {
      const { actor, sent, settle } = run();
      const toldFrom = new Map();
      for (const [event, wait] of script) {
        if (event.uri || event.type === "tools.changed") {
          toldFrom.set(event.uri ?? "tools", sent.length);
        }
        actor.send(event);
        assert.ok(actor.getSnapshot().context.held.uris.length <= 2);
        if (wait) await settle();
      }
      await settle();
      actor.send({ type: "reader.drained" });
      await settle();
      assert.equal(sent.lastIndexOf("ack"), 0);
      for (const [name, from] of toldFrom) assert.ok(sent.includes(name, from));
    }),
    { seed: 11, numRuns: 200 },
  );
});

Deno.test("an idle stream is kept alive, and a stalled one is closed in the end", async () => {
  const { actor, sent, clock, settle } = run();
  await settle();
  clock.increment(KEEP_ALIVE_MS);
  clock.increment(KEEP_ALIVE_MS);
  actor.send({ type: "reader.stalled" });
  actor.send({ type: "tools.changed" });
  clock.increment(DEADLINES.stallLimit);
  assert.deepEqual(sent, ["ack", "keep-alive", "keep-alive", "stalled"]);
});

Deno.test("what was held is dropped if the caller has lost their rights meanwhile", async () => {
  let allowed = true;
  const { actor, sent, settle } = run(() =>
    allowed ? Promise.resolve({}) : Promise.reject(new Error("no"))
  );
  await settle();
  actor.send({ type: "reader.stalled" });
  actor.send({ type: "resource.updated", uri: "a" });
  allowed = false;
  actor.send({ type: "reader.drained" });
  await settle();
  assert.deepEqual(sent, ["ack", "revoked"]);
});
