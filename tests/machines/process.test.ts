import assert from "node:assert/strict";
import { createActor, fromPromise, SimulatedClock, waitFor } from "xstate";
import { DEADLINES } from "../../actors/supervisor/timeout-policy.ts";
import { MAX_BACKOFF_MS, processMachine, STABLE_MS } from "../../machines/process.ts";
import { ownEvents, unreachedStates } from "../support/charts.ts";

const CRASHED = { type: "crashed", error: { code: "transient_error", message: "It exited." } };
const machine = processMachine.provide({ delays: DEADLINES });

function startActor({ hasCapacity = true } = {}) {
  const [clock, effects] = [new SimulatedClock(), []];
  const record = (name) => () => void effects.push(name);
  const run = (name) => fromPromise(() => Promise.resolve(record(name)()));
  const actors = {
    acquireCapacity: hasCapacity ? run("acquire") : fromPromise(() => new Promise(() => {})),
    spawn: run("spawn"),
    terminate: run("terminate"),
  };
  const actions = { releaseCapacity: record("release"), rejectOverload: record("reject") };
  const actor = createActor(machine.provide({ actors, actions }), { clock }).start();
  return {
    ...{ actor, clock, effects },
    send: (...types) => types.forEach((type) => actor.send(type.type ? type : { type })),
    matches: (state) => actor.getSnapshot().matches(state),
    waitForState: (state) => waitFor(actor, (snapshot) => snapshot.matches(state)),
  };
}

Deno.test("paths reach every state of the process chart", () => {
  const types = ["requested", "responded", "busy", "subscribed", "idle", "evicted", "closed"];
  const events = [...types.map((type) => ({ type })), CRASHED, ...ownEvents(processMachine)];
  const serializeState = ({ value, context }) => JSON.stringify([value, context.isRequested]);
  assert.deepEqual(unreachedStates(machine, { events, serializeState }), []);
});

Deno.test("only an idle process times out, and a busy one cannot be evicted", async () => {
  const { clock, effects, send, matches, waitForState } = startActor();
  await waitForState("starting");
  send("evicted", "responded", "evicted");
  clock.increment(2 * DEADLINES.idleTimeout);
  send("subscribed");
  clock.increment(2 * DEADLINES.idleTimeout);
  send("idle");
  clock.increment(DEADLINES.idleTimeout - 1);
  assert.ok(matches("running.idle"));
  clock.increment(1);
  await waitForState("stopped");
  assert.deepEqual(effects, ["acquire", "spawn", "terminate"]);
});

Deno.test("the back-off doubles up to its limit, and starts over after a stable period", async () => {
  const { actor, clock, send, matches, waitForState } = startActor();
  async function fail() {
    await waitForState("starting");
    send("responded", CRASHED, "requested");
    const { context } = await waitForState("failed.backingOff");
    const backoffMs = context.restartAt - Date.now();
    assert.ok(matches("failed.backingOff"));
    clock.increment(MAX_BACKOFF_MS);
    return backoffMs;
  }
  for (const expected of [250, 500, 1000, 2000, 4000, 8000, 16_000, 30_000, 30_000]) {
    const backoffMs = await fail();
    assert.ok(backoffMs <= expected && backoffMs > expected * 0.75 - 150, `${backoffMs}`);
  }
  await waitForState("starting");
  send("responded");
  clock.increment(STABLE_MS);
  assert.equal(actor.getSnapshot().context.failureCount, 0);
});

Deno.test("a failed process frees its capacity, and is not restarted unless it is requested", async () => {
  const { clock, effects, send, matches, waitForState } = startActor();
  await waitForState("starting");
  send(CRASHED);
  await waitForState("failed.backingOff");
  clock.increment(MAX_BACKOFF_MS);
  assert.ok(matches("failed.awaitingRequest"));
  clock.increment(DEADLINES.failureRetention);
  assert.ok(matches("stopped"));
  assert.deepEqual(effects, ["acquire", "spawn", "terminate", "release"]);
});

Deno.test("a process that gets no capacity in time is rejected", () => {
  const { clock, effects, matches } = startActor({ hasCapacity: false });
  clock.increment(DEADLINES.queueTimeout);
  assert.deepEqual([matches("stopped"), effects], [true, ["reject"]]);
});
