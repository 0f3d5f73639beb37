import { invalid } from "../platform/errors.ts";
import type { Job } from "./sandbox/job.ts";
import { describeOutOfMemory } from "./sandbox/messages.ts";

/** The sandbox queues further operations in the function's own memory. */
const MAX_OPERATIONS = 64;

export interface Completion {
  id: number;
  /** The JSON of an `Answer`. */
  json: string;
}

/**
 * The asynchronous operations of one call: `fetch` and `raisin.functions.callAsync`. The sandbox
 * starts each with one request, and collects the results one at a time with others.
 */
export class Operations {
  /** Has each operation from its start until its result is collected. */
  readonly #controllers = new Map<number, AbortController>();
  readonly #completions: Completion[] = [];
  #wakeWaiter: (() => void) | undefined;

  constructor(private readonly job: Job) {
    job.signal.addEventListener("abort", () => {
      for (const controller of this.#controllers.values()) controller.abort();
      this.#wakeWaiter?.();
    });
  }

  get count(): number {
    return this.#controllers.size;
  }

  /** `run` never rejects. Returns how many more operations may start. */
  start(id: number, run: (signal: AbortSignal) => Promise<string>): number {
    if (this.#controllers.size >= MAX_OPERATIONS || this.#controllers.has(id)) {
      throw invalid(`A call may run at most ${MAX_OPERATIONS} distinct operations at once.`);
    }
    const controller = new AbortController();
    this.#controllers.set(id, controller);
    run(controller.signal).then((json) => this.#complete({ id, json }));
    return MAX_OPERATIONS - this.#controllers.size;
  }

  /** The operation still completes, with an error as a rule. */
  abort(id: number): void {
    this.#controllers.get(id)?.abort();
  }

  /** Returns undefined if no operation completes within `timeoutMs`. */
  async waitForCompletion(timeoutMs = Infinity): Promise<Completion | undefined> {
    if (this.#completions.length === 0 && timeoutMs > 0) {
      const { promise, resolve } = Promise.withResolvers<void>();
      const timer = setTimeout(resolve, Math.min(timeoutMs, this.job.task.timeoutMs));
      this.#wakeWaiter = resolve;
      await promise;
      clearTimeout(timer);
    }
    const completion = this.#completions.shift();
    if (completion) this.#controllers.delete(completion.id);
    return completion;
  }

  /** Results that are not yet collected count against the function's memory limit. */
  #complete(completion: Completion): void {
    const { memoryBytes } = this.job.task;
    this.#completions.push(completion);
    const pendingLength = this.#completions.reduce((sum, { json }) => sum + json.length, 0);
    if (pendingLength > memoryBytes) this.job.stop(describeOutOfMemory(memoryBytes));
    this.#wakeWaiter?.();
  }
}
