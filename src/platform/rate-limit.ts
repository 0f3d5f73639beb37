import { LRUCache } from "lru-cache";
import { CurrantError } from "./errors.ts";

export function rateLimited(what: string, waitMs: number): CurrantError {
  const retry_after = Math.max(1, Math.ceil(waitMs / 1000));
  return new CurrantError("RATE_LIMITED", `Too many ${what}. Try again in ${retry_after} s.`, {
    retry_after,
  });
}

/** Allows each key `limit` attempts in a window that starts with its first. Counted per process. */
export class RateLimit {
  readonly #windows = new LRUCache<string, { used: number; endsAt: number }>({ max: 50_000 });

  constructor(
    private readonly what: string,
    private readonly limit: number,
    private readonly windowMs: number,
  ) {}

  /** Counts an attempt, or throws `RATE_LIMITED`. The returned function takes it back. */
  take(key: string, count = 1, limit: number = this.limit): () => void {
    const now = Date.now();
    let window = this.#windows.get(key);
    if (!window || window.endsAt <= now) {
      this.#windows.set(key, window = { used: 0, endsAt: now + this.windowMs });
    }
    if (window.used + count > limit) throw rateLimited(this.what, window.endsAt - now);
    window.used += count;
    return () => void (window.used -= count);
  }
}

export const MINUTE_MS = 60_000;

/** Counts each caller's requests by the minute, as far as the store is shared. */
export interface Quota {
  /** Throws `RATE_LIMITED`, and counts nothing, if `count` more would pass `limit`. */
  take(caller: string, count: number, limit: number): void | Promise<void>;
  close(): Promise<void>;
}

export function inProcessQuota(): Quota {
  let counter: RateLimit | undefined;
  return {
    take(caller, count, limit) {
      (counter ??= new RateLimit("requests", limit, MINUTE_MS)).take(caller, count, limit);
    },
    close: () => Promise.resolve(),
  };
}
