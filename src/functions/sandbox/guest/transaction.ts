import type { EventLoop } from "./event-loop.ts";
import type { Host } from "./host.ts";

export type TransactionPart = {
  /** Returns the result of `callback`, which is a promise if `callback` returns one. */
  runTransaction(callback: unknown): unknown;
};

export function createTransaction({ call, loadPart }: Host): TransactionPart {
  const eventLoop = loadPart<EventLoop>("eventLoop");
  /** The last event that started before the open transaction. */
  let precedingEventId = 0;

  /** Returns false after a conflict: the callback must then run again. */
  function finishAttempt(shouldCommit: boolean): boolean {
    return call("transaction.finishAttempt", shouldCommit);
  }

  async function runAsyncAttempts(callback: () => unknown, first: unknown): Promise<unknown> {
    for (let isFirst = true;; isFirst = false) {
      let result;
      try {
        result = await (isFirst ? first : callback());
      } catch (error) {
        // A branch of the callback that still waits would write outside this attempt.
        await eventLoop.cancelEventsAfter(precedingEventId);
        if (finishAttempt(false)) throw error;
        continue;
      }
      if (finishAttempt(true)) return result;
    }
  }

  function runTransaction(callback: unknown): unknown {
    if (typeof callback !== "function") {
      throw new TypeError("raisin.nodes.transaction: callback must be a function.");
    }
    call("transaction.begin");
    precedingEventId = eventLoop.getLastEventId();
    while (true) {
      let result;
      try {
        result = callback();
        if (typeof result?.then === "function") return runAsyncAttempts(() => callback(), result);
      } catch (error) {
        if (finishAttempt(false)) throw error;
        continue;
      }
      if (finishAttempt(true)) return result;
    }
  }

  return { runTransaction };
}
