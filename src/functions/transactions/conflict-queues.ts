import { FairQueue, type Release } from "../../platform/scheduling/fair-queue.ts";
import { getRequester } from "../../platform/scheduling/requester.ts";

/** A lock expires after this long, so that a slow callback cannot block other transactions. */
const LOCK_EXPIRY_MS = 500;
/** The longest delay of a timer. A wait ends sooner, with its function's `timeout_ms`. */
const MAX_WAIT_MS = 2 ** 31 - 1;

export interface AdvisoryLock {
  readonly key: string;
  isHeld: boolean;
  release: Release;
}

/**
 * Runs transactions that conflict on the same key one at a time, so that n of them take O(n)
 * attempts. Serializability does not depend on it, so it need not span a cluster.
 */
export class ConflictQueues {
  readonly #queues = new Map<string, FairQueue>();

  isContended(key: string): boolean {
    return this.#queues.has(key);
  }

  async acquireLock(key: string, signal: AbortSignal): Promise<AdvisoryLock> {
    signal.throwIfAborted();
    const queue = this.#queues.getOrInsertComputed(key, () =>
      new FairQueue({
        name: "conflicting transactions",
        capacity: 1,
        // The sandbox bounds the number of calls in progress.
        maxWaitingPerCaller: Infinity,
        timeoutMs: MAX_WAIT_MS,
      }));
    const releaseSlot = await queue.acquire(getRequester().key, { signal });
    const lock: AdvisoryLock = {
      key,
      isHeld: true,
      release: () => {
        if (!lock.isHeld) return;
        lock.isHeld = false;
        clearTimeout(timer);
        signal.removeEventListener("abort", lock.release);
        releaseSlot();
        if (queue.isIdle) this.#queues.delete(key);
      },
    };
    const timer = setTimeout(lock.release, LOCK_EXPIRY_MS);
    signal.addEventListener("abort", lock.release);
    if (signal.aborted) lock.release();
    return lock;
  }
}
