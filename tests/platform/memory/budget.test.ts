import assert from "node:assert/strict";
import { Buffer } from "node:buffer";
import { mock } from "node:test";
import { EventStream } from "../../../src/platform/event-stream.ts";
import { getResultBudget, MemoryBudget } from "../../../src/platform/memory/budget.ts";
import { createBodyStream } from "../../../src/platform/memory/outgoing-body.ts";
import { admitCall } from "../../../src/platform/memory/results.ts";
import { runAsRequester } from "../../../src/platform/scheduling/requester.ts";

function useFakeTimers() {
  mock.timers.enable({ apis: ["setInterval", "setTimeout"] });
  return {
    advance(ms, onTick) {
      for (let elapsedMs = 0; elapsedMs < ms; elapsedMs += 100) {
        onTick?.();
        mock.timers.tick(100);
      }
    },
    [Symbol.dispose]: () => mock.timers.reset(),
  };
}

function startTransfer(budget, key, byteCount) {
  const release = budget.hold(key, byteCount);
  const transfer = budget.startTransfer(() => {
    transfer.hasTimedOut = true;
    release();
  });
  return transfer;
}

Deno.test("a slow transfer times out only once another caller waits for the capacity", async () => {
  using timers = useFakeTimers();
  const budget = new MemoryBudget("memory", 20, 10);
  const [slow, fast] = ["ann", "bob"].map((key) => startTransfer(budget, key, 10));
  const recordProgress = () => (slow.recordProgress(1), fast.recordProgress(100_000));
  const ownReservation = budget.reserve("ann", 5);
  timers.advance(30_000, recordProgress);
  assert.ok(!slow.hasTimedOut);

  const otherReservation = budget.reserve("cat", 5);
  timers.advance(100, recordProgress);
  assert.deepEqual([slow.hasTimedOut, fast.hasTimedOut], [true, undefined]);
  await Promise.all([ownReservation, otherReservation]);
  timers.advance(60_100);
  assert.ok(fast.hasTimedOut, "An idle transfer times out without contention");
});

Deno.test("stalled transfers time out at once when the budget is far exceeded", () => {
  using timers = useFakeTimers();
  const budget = new MemoryBudget("memory", 20, 10);
  const transfers = Array.from({ length: 10 }, (_, index) => startTransfer(budget, `${index}`, 10));
  timers.advance(300);
  assert.equal(transfers.filter(({ hasTimedOut }) => !hasTimedOut).length, 4);
});

Deno.test("a body stream preserves multibyte text, and holds its bytes until it is read", async () => {
  const text = "a".repeat(128 * 1024 - 1) + "😀aé".repeat(200_000);
  const bytes = Buffer.alloc(300_000, "xyz");
  const stream = createBodyStream([text, bytes], text.length + bytes.length);
  assert.ok(!getResultBudget().isIdle);
  assert.ok(await new Response(stream).text() === text + bytes);
  assert.ok(getResultBudget().isIdle);
});

Deno.test("an event stream keeps the order around a large event, and closes after it", async () => {
  const stream = new EventStream();
  const texts = ["first", "x".repeat(500_000), "last"];
  for (const text of texts) stream.send(text);
  stream.close();
  assert.ok(stream.behind && !getResultBudget().isIdle);
  assert.ok(await stream.response.text() === texts.map((text) => `data: ${text}\n\n`).join(""));
  assert.ok(getResultBudget().isIdle);
});

Deno.test("a closed event stream that is never read releases its events", async () => {
  using timers = useFakeTimers();
  const stream = new EventStream();
  stream.send("x".repeat(500_000));
  stream.close();
  timers.advance(60_100);
  assert.ok(getResultBudget().isIdle);
  await assert.rejects(stream.response.text(), /stopped reading/);
});

Deno.test("unread results delay only their caller's calls to the same source", async () => {
  const started = [];
  const call = (key, source) =>
    runAsRequester({ key }, () => admitCall(source, async () => await started.push(key + source)));
  const unread = runAsRequester(
    { key: "ann", resultSource: "/a" },
    () => createBodyStream(["x"], getResultBudget().share + 1),
  );
  const delayed = call("ann", "/a");
  await Promise.all([call("ann", "/b"), call("bob", "/a")]);
  assert.deepEqual(started, ["ann/b", "bob/a"]);
  await unread.cancel();
  await delayed;
  assert.equal(started.at(-1), "ann/a");
});
