import assert from "node:assert/strict";
import { runAsRequester } from "../../src/platform/scheduling/requester.ts";
import { createConcurrencyLimiter } from "../../src/tools/concurrency-limit.ts";
import { startGateway } from "../support/connections.ts";
import { until } from "../support/currant.ts";
import { remoteTool, startRemote, textResult } from "../support/remotes.ts";

Deno.test("a connection runs no more calls at once than its cap, and a wait is bounded", async () => {
  const gate = Promise.withResolvers();
  let [running, most] = [0, 0];
  async function run() {
    most = Math.max(most, ++running);
    await gate.promise;
    running--;
    return textResult("1");
  }
  await using remote = await startRemote({ tools: [remoteTool("slow", { run })] });
  await using app = await startGateway();
  const crm = await app.connect("crm", remote, { max_concurrent_calls: 2 });
  await app.server("desk", { connections: ["crm"] });
  const call = () => app.call("desk", "crm__slow", {});
  const calls = Array.from({ length: 6 }, call);
  await until(() => running === 2);

  await crm.patch({ refresh_policy: { call_timeout_ms: 50, on_save: false } });
  assert.match((await call()).error, /"crm" is busy: it runs at most 2 at once.*was not sent/);
  gate.resolve();
  assert.deepEqual(await Promise.all(calls), Array(6).fill(1));
  assert.equal(most, 2);
  assert.equal((await crm.view()).max_concurrent_calls, 2);
  await crm.patch({ max_concurrent_calls: null });
  assert.equal((await crm.view()).max_concurrent_calls ?? null, null);
});

Deno.test("waiting callers alternate, and a cancelled call leaves the queue", async () => {
  const limiter = createConcurrencyLimiter();
  const refresh_policy = { call_timeout_ms: 5000 };
  const tool = { connection: { id: "1", slug: "crm", max_concurrent_calls: 1, refresh_policy } };
  const [gate, controller, order] = [Promise.withResolvers(), new AbortController(), []];
  const call = (key, signal) =>
    runAsRequester(
      { key },
      () => limiter({ tool, signal }, () => (order.push(key), gate.promise)),
    );
  const calls = [call("ann"), call("ann"), call("ann"), call("bob")];
  const cancelled = call("eve", controller.signal);
  controller.abort();
  assert.match((await cancelled).error, /was not sent/);
  gate.resolve();
  await Promise.all(calls);
  assert.deepEqual(order, ["ann", "bob", "ann", "ann"]);
});
