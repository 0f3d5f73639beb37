import { setImmediate } from "node:timers";

type Handler = Deno.ServeHandler<Deno.NetAddr>;

/** The allocations of a larger or longer batch would outlive the young generation. */
const MAX_BATCH_SIZE = 16;
const MAX_BATCH_MS = 1.5;

/**
 * Deno reads, handles and answers one request before it reads the next. This batches the requests
 * of one event-loop tick, so that they run each async step together, which keeps code and data in
 * the CPU caches. The first request of a tick starts at once, so a single call has no added latency.
 * Costly requests, such as listings, form smaller batches, sized by the timing of the previous tick.
 */
export function batchRequests(handler: Handler): Handler {
  const pending: (() => void)[] = [];
  let isBatching = false;
  let batchSize = MAX_BATCH_SIZE;
  let tickStartedAt = 0;
  let startedCount = 0;

  function flushBatch(): void {
    startedCount += pending.length;
    for (const start of pending.splice(0)) start();
  }

  function endTick(): void {
    const msPerRequest = (performance.now() - tickStartedAt) / startedCount;
    batchSize = Math.min(MAX_BATCH_MS / msPerRequest, MAX_BATCH_SIZE);
    isBatching = false;
    flushBatch();
  }

  return (request, info) => {
    if (isBatching) {
      return new Promise<void>((start) => pending.push(start) >= batchSize && flushBatch())
        .then(() => handler(request, info));
    }
    isBatching = true;
    tickStartedAt = performance.now();
    startedCount = 1;
    setImmediate(endTick);
    return handler(request, info);
  };
}
