import { FairQueue, type Release } from "../../../platform/scheduling/fair-queue.ts";
import type { Call, FromProcess, Reply } from "../messages.ts";
import { flush, pollChannel, send } from "./channel.ts";

/** How long a call runs before another gets the CPU. */
const TIME_SLICE_MS = 4;

/** The server bounds the calls, and how long each one waits. */
const cpu = new FairQueue({
  name: "the CPU",
  capacity: 1,
  maxWaitingPerCaller: Infinity,
  timeoutMs: 2 ** 31 - 1,
});

/** Whether every call is waiting for the server. */
export function isCpuIdle(): boolean {
  return cpu.isIdle;
}

/** Schedules one call. It holds the CPU except inside these methods, which throw once cancelled. */
export class RunningCall {
  cpuMs = 0;
  #delayMs = 0;
  #reservedBytes: number;
  readonly #cancellation = new AbortController();
  #releaseCpu: Release | undefined;
  /** When it began to wait for the CPU, while it does. */
  #queuedAt: number | undefined;
  #sliceStartedAt = 0;
  #onReply: ((json: string) => void) | undefined;

  constructor(readonly call: Call) {
    this.#reservedBytes = call.reservedBytes;
  }

  /** How long it has waited for the CPU. */
  get delayMs(): number {
    return this.#delayMs + (this.#queuedAt === undefined ? 0 : performance.now() - this.#queuedAt);
  }

  async acquireCpu(): Promise<void> {
    const { callerKey } = this.call;
    const { signal } = this.#cancellation;
    this.#queuedAt = performance.now();
    this.#releaseCpu = await cpu.acquire(callerKey, { signal });
    await pollChannel();
    this.#sliceStartedAt = performance.now();
    this.#delayMs += this.#sliceStartedAt - this.#queuedAt;
    this.#queuedAt = undefined;
    signal.throwIfAborted();
  }

  releaseCpu(): void {
    if (!this.#releaseCpu) return;
    this.cpuMs += performance.now() - this.#sliceStartedAt;
    this.#releaseCpu();
    this.#releaseCpu = undefined;
  }

  /** Suspends the call if `heapBytes` exceeds its reservation, or its time slice has ended. */
  async passCheckpoint(heapBytes: number): Promise<void> {
    if (heapBytes > this.#reservedBytes) {
      await this.#exchange({ type: "reserve", id: this.call.id, bytes: heapBytes });
    } else if (performance.now() - this.#sliceStartedAt >= TIME_SLICE_MS) {
      // A call that arrives now runs next, and its result leaves before this one resumes.
      await pollChannel();
      this.releaseCpu();
      await this.acquireCpu();
      flush();
    }
  }

  /** Takes the JSON of the arguments, and returns that of an `Answer`. */
  request(method: string, args: string): Promise<string> {
    return this.#exchange({ type: "request", id: this.call.id, method, args });
  }

  receiveReply({ json, reservedBytes }: Reply): void {
    this.#reservedBytes = reservedBytes;
    this.#onReply?.(json);
  }

  cancel(): void {
    this.#cancellation.abort();
    this.#onReply?.("");
  }

  async #exchange(message: FromProcess): Promise<string> {
    this.#cancellation.signal.throwIfAborted();
    send(message);
    this.releaseCpu();
    const json = await new Promise<string>((resolve) => this.#onReply = resolve);
    this.#onReply = undefined;
    await this.acquireCpu();
    return json;
  }
}
