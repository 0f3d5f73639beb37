import { invalid, messageOf } from "../../platform/errors.ts";
import { getRequester } from "../../platform/scheduling/requester.ts";
import type { Release } from "../../platform/scheduling/fair-queue.ts";
import { type Call, type Done, UNRESERVED_MEMORY_BYTES } from "./messages.ts";

/** The moving average of the CPU time of a function's calls. Undefined before the first ends. */
export interface CpuCost {
  ms?: number;
}

/** One call, as the pool is asked to run it. */
export interface Task extends Pick<Call, "program" | "credentialKey" | "memoryBytes" | "input"> {
  timeoutMs: number;
  cost: CpuCost;
  /** How many functions are waiting for this one. */
  depth: number;
  signal?: AbortSignal;
  /** Answers a request from the sandbox with the JSON of an `Answer`. It never rejects. */
  answer(method: string, args: string, job: Job): Promise<string>;
}

/** What the sandbox said, or why the pool ended the call without it. */
export type Conclusion = Done | { kind: "stopped"; reason: string };

export class Job {
  readonly requester = getRequester();
  readonly #outcome = Promise.withResolvers<Conclusion>();
  concluded = false;
  /** The heap size that the call may reach before it must reserve more. */
  reservedBytes = UNRESERVED_MEMORY_BYTES;
  /** Its call slot and its memory reservations. */
  readonly #releases: Release[] = [];
  #ended: AbortController | undefined;

  #pendingReservation: Promise<void> | undefined;
  /** How long it has waited for memory. Infinite while it waits, which has its own timeout. */
  memoryDelayMs = 0;

  /** `acquireMemory` raises `reservedBytes` to at least its argument. */
  constructor(
    readonly task: Task,
    private readonly acquireMemory: (job: Job, bytes: number) => Promise<void>,
  ) {}

  get conclusion(): Promise<Conclusion> {
    return this.#outcome.promise;
  }

  /** Aborts when the job concludes, for work that is done on its behalf. */
  get signal(): AbortSignal {
    return this.concluded ? AbortSignal.abort() : (this.#ended ??= new AbortController()).signal;
  }

  /** Calls `release` when the job concludes. */
  hold(release: Release): void {
    if (this.concluded) release();
    else this.#releases.push(release);
  }

  /** Waits until the call may use `bytes` of memory. If it cannot, the job is stopped too. */
  async reserveMemory(bytes: number): Promise<void> {
    while (bytes > this.reservedBytes) await (this.#pendingReservation ??= this.#reserve(bytes));
  }

  conclude(conclusion: Conclusion): void {
    this.#outcome.resolve(conclusion);
    this.#end();
  }

  stop(reason: string): void {
    this.conclude({ kind: "stopped", reason });
  }

  reject(error: unknown): void {
    this.#outcome.reject(error);
    this.#end();
  }

  /** Concludes the job if its caller has given up, and says whether it is concluded. */
  isOver(): boolean {
    if (this.task.signal?.aborted) this.stop("The call was cancelled.");
    return this.concluded;
  }

  async #reserve(bytes: number): Promise<void> {
    const [startedAt, earlierDelayMs] = [performance.now(), this.memoryDelayMs];
    this.memoryDelayMs = Infinity;
    try {
      await this.acquireMemory(this, bytes);
    } catch (error) {
      // Not `RATE_LIMITED`, which invites a retry: the function may already have written.
      this.stop(messageOf(error));
      throw invalid(messageOf(error));
    }
    this.memoryDelayMs = earlierDelayMs + performance.now() - startedAt;
    this.#pendingReservation = undefined;
  }

  #end(): void {
    this.concluded = true;
    this.#ended?.abort();
    for (const release of this.#releases.splice(0)) release();
  }
}
