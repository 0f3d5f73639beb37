import { CurrantError } from "../errors.ts";

export interface FairQueueOptions {
  /** What is shared, for error messages, such as "the query thread". */
  name: string;
  /** The units, such as slots or bytes, that all callers may hold together. */
  capacity: number;
  /** The units that one caller may hold. The default is `capacity`. */
  share?: number;
  /** How many requests of one caller may wait. */
  maxWaitingPerCaller: number;
  /** How long a request may wait. */
  timeoutMs: number;
}

export interface AcquireOptions {
  /** The default is 1. A request that exceeds the share or the capacity runs once it is alone. */
  units?: number;
  /** Rejects a waiting request with its reason. */
  signal?: AbortSignal;
}

/** Returns the units. Calling it again does nothing. */
export type Release = () => void;

interface Waiter {
  units: number;
  grant(): void;
}

interface Caller {
  key: string;
  heldUnits: number;
  /** In order of arrival. */
  waiters: Set<Waiter>;
}

/** A semaphore that serves waiting callers in round-robin order, and bounds each one's share. */
export class FairQueue {
  readonly #callers = new Map<string, Caller>();
  /** The callers with waiters, the next one first. */
  readonly #rotation = new Set<Caller>();
  #heldUnits = 0;

  /** A change to `options` applies from the next acquisition or release. */
  constructor(readonly options: FairQueueOptions) {}

  get isIdle(): boolean {
    return this.#callers.size === 0;
  }

  /** Whether a caller that is within its share waits. */
  get isWaitingForCapacity(): boolean {
    return this.#findNextCaller() !== undefined;
  }

  /** Without `key`, those of all callers. */
  getHeldUnits(key?: string): number {
    return key === undefined ? this.#heldUnits : this.#callers.get(key)?.heldUnits ?? 0;
  }

  /** Counts units that are already in use, even past the share and the capacity. */
  forceAcquire(key: string, units: number): Release {
    return this.#hold(this.#callers.get(key) ?? createCaller(key), units);
  }

  /** Returns undefined if the request would have to wait. */
  tryAcquire(key: string, units = 1): Release | undefined {
    this.#grantWaiters();
    const caller = this.#callers.get(key) ?? createCaller(key);
    const mayRun = caller.waiters.size === 0 && this.#fitsShare(caller, units) &&
      this.#fitsCapacity(units) && !this.#findNextCaller();
    return mayRun ? this.#hold(caller, units) : undefined;
  }

  /** Rejects with `RATE_LIMITED` if too many of the caller's requests wait, or at the timeout. */
  acquire(key: string, { units = 1, signal }: AcquireOptions = {}): Promise<Release> {
    return new Promise((resolve, reject) => {
      signal?.throwIfAborted();
      const release = this.tryAcquire(key, units);
      if (release) return resolve(release);
      const { name, maxWaitingPerCaller, timeoutMs } = this.options;
      const caller = this.#callers.getOrInsertComputed(key, createCaller);
      if (caller.waiters.size >= maxWaitingPerCaller) {
        throw createBusyError(`${maxWaitingPerCaller} of your requests already wait for ${name}.`);
      }
      const dequeue = (): void => {
        clearTimeout(timer);
        signal?.removeEventListener("abort", onAbort);
        caller.waiters.delete(waiter);
      };
      const fail = (error: unknown): void => {
        dequeue();
        reject(error);
        this.#update(caller);
      };
      const onAbort = (): void => fail(signal!.reason);
      const timer = setTimeout(
        () => fail(createBusyError(`The request waited ${timeoutMs} ms for ${name}.`)),
        timeoutMs,
      );
      const waiter: Waiter = {
        units,
        grant: () => {
          dequeue();
          resolve(this.#hold(caller, units));
        },
      };
      signal?.addEventListener("abort", onAbort);
      caller.waiters.add(waiter);
      this.#rotation.add(caller);
    });
  }

  /** Holds the units while `work` runs. */
  async run<T>(key: string, work: () => Promise<T>, options?: AcquireOptions): Promise<T> {
    const release = await this.acquire(key, options);
    try {
      return await work();
    } finally {
      release();
    }
  }

  #hold(caller: Caller, units: number): Release {
    this.#callers.set(caller.key, caller);
    caller.heldUnits += units;
    this.#heldUnits += units;
    let isReleased = false;
    return () => {
      if (isReleased) return;
      isReleased = true;
      caller.heldUnits -= units;
      this.#heldUnits -= units;
      // A caller that arrived meanwhile goes before this one's next request.
      this.#moveToEnd(caller);
      this.#update(caller);
    };
  }

  #update(caller: Caller): void {
    if (caller.waiters.size === 0) {
      this.#rotation.delete(caller);
      if (caller.heldUnits === 0) this.#callers.delete(caller.key);
    }
    this.#grantWaiters();
  }

  /** Stops at a request that does not fit, so that smaller ones cannot starve it. */
  #grantWaiters(): void {
    for (let caller = this.#findNextCaller(); caller; caller = this.#findNextCaller()) {
      const [waiter] = caller.waiters;
      if (!this.#fitsCapacity(waiter.units)) return;
      waiter.grant();
      this.#moveToEnd(caller);
    }
  }

  #findNextCaller(): Caller | undefined {
    for (const caller of this.#rotation) {
      const [{ units }] = caller.waiters;
      if (this.#fitsShare(caller, units)) return caller;
    }
  }

  #moveToEnd(caller: Caller): void {
    this.#rotation.delete(caller);
    if (caller.waiters.size > 0) this.#rotation.add(caller);
  }

  #fitsShare({ heldUnits }: Caller, units: number): boolean {
    return heldUnits === 0 || heldUnits + units <= (this.options.share ?? Infinity);
  }

  #fitsCapacity(units: number): boolean {
    return this.#heldUnits === 0 || this.#heldUnits + units <= this.options.capacity;
  }
}

function createCaller(key: string): Caller {
  return { key, heldUnits: 0, waiters: new Set() };
}

function createBusyError(cause: string): CurrantError {
  return new CurrantError("RATE_LIMITED", `${cause} Try again shortly.`, { retry_after: 1 });
}
