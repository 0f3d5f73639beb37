import assert from "node:assert/strict";
import { hashPassword } from "../../../src/access/passwords.ts";
import { createEmbedder } from "../../../src/content/search/vector/providers.ts";
import { compileSchema } from "../../../src/functions/json-schema.ts";
import { Memo } from "../../../src/platform/memo.ts";
import { RequesterQueue } from "../../../src/platform/scheduling/requester-queue.ts";
import { runAsRequester } from "../../../src/platform/scheduling/requester.ts";
import { CallerSessions } from "../../../src/upstreams/caller-sessions.ts";
import { runAsCaller } from "../../support/fairness.ts";

/** Queues 20 runs of `work` for one caller and one for another, and then disconnects the first. */
async function assertFair(work, concurrency) {
  const controller = new AbortController();
  const greedy = Promise.allSettled(
    Array.from({ length: 20 }, () => runAsCaller("ann", work, controller.signal)),
  );
  await runAsCaller("bob", work);
  controller.abort();
  const cancelled = (await greedy).filter(({ reason }) => reason?.code === "REQUEST_CANCELLED");
  assert.ok(cancelled.length >= 20 - 3 * concurrency, `${cancelled.length} were cancelled`);
}

Deno.test("password hashing is shared fairly", () => assertFair(() => hashPassword("password"), 2));

Deno.test("the thread for slow schema checks is shared fairly", async () => {
  const check = compileSchema({ type: "string", pattern: "^(a+)+$" });
  await assertFair(() => check(`${"a".repeat(60)}!`), 1);
});

Deno.test("the bundled embedding model is shared fairly", async () => {
  const embedder = createEmbedder({});
  await assertFair(() => embedder.embed(["mug"]), 1).finally(() => embedder.close());
});

Deno.test("a disconnect cancels neither a shared load nor what outlives the request", async () => {
  const queue = new RequesterQueue({ capacity: 1 });
  const signal = AbortSignal.abort();
  const work = () => queue.run(() => Promise.resolve("done"));
  await assert.rejects(runAsCaller("ann", work, signal), { code: "REQUEST_CANCELLED" });
  assert.equal(await runAsCaller("ann", () => new Memo(1).get("key", work), signal), "done");
  assert.equal(await runAsRequester({ key: "ann", signal }, work), "done");
});

Deno.test("at max_sessions, the address with the most sessions loses one", async () => {
  const sessions = new CallerSessions({ maxSessions: 3, idleTimeoutMs: 60_000 });
  const closedIds = [];
  for (const id of ["a1", "b1", "b2", "b3", "b4", "c1"]) {
    const create = () => ({ close: () => Promise.resolve(closedIds.push(id)) });
    await runAsCaller(id[0], () => sessions.use({ isAnonymous: true, id }, create, async () => {}));
  }
  assert.deepEqual(closedIds, ["b1", "b2", "b3"]);
  await sessions.close();
});
