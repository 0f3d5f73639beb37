import { FairQueue, type Release } from "../../platform/scheduling/fair-queue.ts";
import { getRequester } from "../../platform/scheduling/requester.ts";

export const WRITE_WAIT_LIMITS = { maxWaitingPerCaller: 10_000, timeoutMs: 60_000 };

/** No requester has this key. */
const CONSUMER_KEY = "";

/**
 * Hands items to one consumer, taking callers in round-robin order. The one slot of the semaphore
 * is always held, so an item can time out or be cancelled until the consumer takes it.
 */
export class WriteQueue<Item> {
  /** In order of arrival. */
  readonly waiting = new Set<Item>();
  readonly #slot = new FairQueue({ name: "the store", capacity: 1, ...WRITE_WAIT_LIMITS });
  #release: Release = this.#slot.tryAcquire(CONSUMER_KEY)!;
  #deliver: ((item: Item) => void) | undefined;

  /** Calls `reject` if `item` leaves the queue without being taken. */
  add(item: Item, reject: (error: unknown) => void, signal?: AbortSignal): void {
    const { key } = getRequester();
    this.waiting.add(item);
    this.#slot.acquire(key, { signal }).then((release) => {
      this.waiting.delete(item);
      this.#release = release;
      this.#deliver!(item);
    }, (error) => {
      this.waiting.delete(item);
      reject(error);
    });
  }

  /** Returns undefined if no item waits. */
  take(): Promise<Item> | undefined {
    this.#release();
    if (!this.#slot.isIdle) return new Promise((resolve) => this.#deliver = resolve);
    this.#release = this.#slot.tryAcquire(CONSUMER_KEY)!;
  }
}
