import { LRUCache } from "lru-cache";
import { runInBackground } from "./scheduling/requester.ts";

/**
 * A bounded cache of loads. It holds the promise, so concurrent callers share one load, and a
 * load that was under way when its key was forgotten is never kept. Failures are not kept either.
 */
export class Memo<T> {
  readonly #loads: LRUCache<string, Promise<T>>;

  constructor(max: number) {
    this.#loads = new LRUCache({ max });
  }

  get(key: string, load: () => Promise<T>): Promise<T> {
    const known = this.#loads.get(key);
    if (known) return known;
    // One caller's disconnect must not cancel a load that others share.
    const loading = runInBackground(load);
    this.#loads.set(key, loading);
    loading.catch(() => {
      if (this.#loads.peek(key) === loading) this.#loads.delete(key);
    });
    return loading;
  }

  forget(key: string): void {
    this.#loads.delete(key);
  }

  forgetAll(prefix: string): void {
    for (const key of [...this.#loads.keys()]) if (key.startsWith(prefix)) this.forget(key);
  }

  clear(): void {
    if (this.#loads.size > 0) this.#loads.clear();
  }
}
