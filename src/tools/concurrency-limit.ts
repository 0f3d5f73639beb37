import type { Connection } from "../connections/definition.ts";
import { quote } from "../platform/errors.ts";
import { FairQueue } from "../platform/scheduling/fair-queue.ts";
import { getRequester } from "../platform/scheduling/requester.ts";
import type { ToolResult } from "../protocol/tool-result.ts";
import type { ToolMiddleware } from "./tool.ts";

const MAX_WAIT_MS = 10_000;
const MAX_WAITING_PER_CALLER = 1000;

function createBusyResult({ slug, max_concurrent_calls: limit }: Connection): ToolResult {
  const error = `The connection ${quote(slug)} is busy: it runs at most ${limit} at once ` +
    "(max_concurrent_calls). The call was not sent. Try again shortly.";
  return { kind: "error", error };
}

/** Enforces each connection's `max_concurrent_calls`, in this process. Waiting callers alternate. */
export function createConcurrencyLimiter(): ToolMiddleware {
  const queues = new Map<string, FairQueue>();
  return ({ tool: { connection }, signal }, next) => {
    if (!connection?.max_concurrent_calls) return next();
    const options = {
      name: "the connection",
      capacity: connection.max_concurrent_calls,
      maxWaitingPerCaller: MAX_WAITING_PER_CALLER,
      timeoutMs: Math.min(MAX_WAIT_MS, connection.refresh_policy.call_timeout_ms),
    };
    const queue = queues.getOrInsertComputed(connection.id, () => new FairQueue(options));
    Object.assign(queue.options, options);
    return queue.acquire(getRequester().key, { signal })
      .then((release) => next().finally(release), () => createBusyResult(connection))
      .finally(() => queue.isIdle && queues.delete(connection.id));
  };
}
