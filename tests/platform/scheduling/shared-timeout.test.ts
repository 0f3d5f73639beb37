import assert from "node:assert/strict";
import { startTimeout } from "../../../src/platform/scheduling/shared-timeout.ts";

Deno.test("each timeout expires once and never early, unless it is cancelled", async () => {
  const expiries = [];
  const start = (delayMs, onExpiry) => {
    const startedAt = performance.now();
    return startTimeout(delayMs, () => {
      expiries.push([delayMs, performance.now() - startedAt >= delayMs]);
      onExpiry?.();
    });
  };
  const cancelLongest = start(2 ** 40);
  await new Promise((resolve) => {
    start(30, () => start(1, resolve));
    start(5)();
    const cancelLater = start(60_000);
    start(10, cancelLater);
  });
  cancelLongest();
  assert.deepEqual(expiries.sort(), [[1, true], [10, true], [30, true]]);
});
