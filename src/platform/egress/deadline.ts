import type { Roster } from "../roster.ts";
import { startTimeout } from "../scheduling/shared-timeout.ts";
import { EgressError } from "./errors.ts";

const TIMER_TOLERANCE_MS = 5;

function createTimeoutError(host: string, timeoutMs: number): EgressError {
  return new EgressError("timeout", `${host} did not answer in full within ${timeoutMs} ms`);
}

/** Ends one request, at whichever step it is, when its time is up or its caller gives up. */
export class Deadline {
  readonly #expire: () => void;
  #cancelTimeout: () => void;
  /** Undefined once the clock is stopped for good. */
  #expiresAt: number | undefined;
  readonly #signal: AbortSignal | undefined;
  readonly #leave: (() => void) | undefined;
  #interrupt: ((error: EgressError) => void) | undefined;
  #failure: EgressError | undefined;

  /** It stays in `open` until released, so that closing the client can cancel it. */
  constructor(host: string, ms: number, signal: AbortSignal | undefined, open?: Roster<Deadline>) {
    this.#expire = () => this.fail(createTimeoutError(host, ms));
    this.#expiresAt = performance.now() + ms;
    this.#cancelTimeout = startTimeout(ms, this.#expire);
    this.#signal = signal;
    this.#leave = open?.add(this);
    if (signal?.aborted) this.cancel();
    else signal?.addEventListener("abort", this.cancel);
  }

  readonly cancel = (): void => {
    this.fail(new EgressError("aborted", "The request was cancelled"));
  };

  /** Says how to stop the step that is now under way. */
  guard(interrupt: (error: EgressError) => void): void {
    if (this.#failure) interrupt(this.#failure);
    else this.#interrupt = interrupt;
  }

  /** Starts a step, and stops waiting for it when the request ends. */
  race<T>(step: () => Promise<T>, stop?: (error: EgressError) => void): Promise<T> {
    if (this.#failure) return Promise.reject(this.#failure);
    return new Promise((resolve, reject) => {
      this.guard((error) => {
        reject(error);
        stop?.(error);
      });
      step().then(resolve, reject);
    });
  }

  /** Stops the clock during a wait that the remote does not cause. `signal` aborts on failure. */
  async pause<T>(wait: (signal: AbortSignal) => Promise<T>): Promise<T> {
    const [controller, interrupt, pausedAt] = [
      new AbortController(),
      this.#interrupt,
      performance.now(),
    ];
    this.guard((error) => {
      controller.abort(error);
      interrupt?.(error);
    });
    this.#cancelTimeout();
    try {
      return await wait(controller.signal);
    } finally {
      this.#interrupt = interrupt;
      if (this.#expiresAt !== undefined) {
        const remainingMs = this.#expiresAt - pausedAt;
        this.#expiresAt = performance.now() + remainingMs;
        this.#cancelTimeout = startTimeout(remainingMs, this.#expire);
      }
    }
  }

  /** Stops the clock. The caller's signal still ends the request. */
  lift(): void {
    this.#expiresAt = undefined;
    this.#cancelTimeout();
  }

  release(): void {
    this.lift();
    this.#signal?.removeEventListener("abort", this.cancel);
    this.#leave?.();
  }

  fail(error: EgressError): void {
    this.#failure = error;
    this.release();
    this.#interrupt?.(error);
  }
}

/** One timeout for all requests of an operation. It has no timer, and so needs no release. */
export class OperationDeadline {
  readonly #expiresAt: number;

  constructor(
    private readonly host: string,
    private readonly timeoutMs: number,
    readonly signal?: AbortSignal,
  ) {
    this.#expiresAt = performance.now() + timeoutMs;
  }

  get remainingMs(): number {
    return Math.ceil(this.#expiresAt - performance.now());
  }

  requireRemainingMs(): number {
    const { remainingMs } = this;
    if (remainingMs > 0) return remainingMs;
    throw createTimeoutError(this.host, this.timeoutMs);
  }

  /** Stops waiting at the deadline. `work` continues, because other operations may share it. */
  async race<T>(work: () => Promise<T>): Promise<T> {
    const deadline = new Deadline(this.host, this.requireRemainingMs(), this.signal);
    try {
      return await deadline.race(work);
    } finally {
      deadline.release();
    }
  }

  /** A step's timeout error names only the time that remained. This one names `timeoutMs`. */
  mapError(error: unknown): unknown {
    const isExpired = error instanceof EgressError && error.reason === "timeout" &&
      this.remainingMs <= TIMER_TOLERANCE_MS;
    return isExpired ? createTimeoutError(this.host, this.timeoutMs) : error;
  }
}
