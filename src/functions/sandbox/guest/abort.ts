import type { EventLoop } from "./event-loop.ts";
import type { Host } from "./host.ts";

type AbortEvent = { type: "abort"; target: unknown };
type Listener = ((event: AbortEvent) => void) | { handleEvent(event: AbortEvent): void };

export function createAbort({ loadPart, fail }: Host): Record<string, unknown> {
  class DOMException extends Error {
    constructor(message = "", name = "Error") {
      super(message);
      Object.defineProperty(this, "name", { value: name, configurable: true });
    }
  }

  let abortSignal: (signal: AbortSignal, reason: unknown) => void;

  class AbortSignal {
    onabort: Listener | null = null;
    #isAborted = false;
    #reason: unknown;
    readonly #listeners = new Set<Listener>();

    static {
      abortSignal = (
        signal,
        reason = new DOMException("The signal was aborted.", "AbortError"),
      ) => {
        if (signal.#isAborted) return;
        [signal.#isAborted, signal.#reason] = [true, reason];
        const event: AbortEvent = { type: "abort", target: signal };
        for (const listener of [signal.onabort, ...signal.#listeners]) {
          try {
            if (typeof listener === "function") listener.call(signal, event);
            else listener?.handleEvent(event);
          } catch (error) {
            fail(error);
          }
        }
        signal.#listeners.clear();
      };
    }

    static abort(reason?: unknown): AbortSignal {
      const signal = new AbortSignal();
      abortSignal(signal, reason);
      return signal;
    }

    static timeout(ms: number): AbortSignal {
      const signal = new AbortSignal();
      const reason = new DOMException(`The signal timed out after ${ms} ms.`, "TimeoutError");
      loadPart<EventLoop>("eventLoop").setBackgroundTimeout(() => abortSignal(signal, reason), ms);
      return signal;
    }

    static any(sources: Iterable<AbortSignal>): AbortSignal {
      const signal = new AbortSignal();
      for (const source of sources) {
        if (source.aborted) abortSignal(signal, source.reason);
        else source.addEventListener("abort", () => abortSignal(signal, source.reason));
      }
      return signal;
    }

    get aborted(): boolean {
      return this.#isAborted;
    }
    get reason(): unknown {
      return this.#reason;
    }
    throwIfAborted(): void {
      if (this.#isAborted) throw this.#reason;
    }
    addEventListener(type: string, listener: Listener): void {
      if (type === "abort") this.#listeners.add(listener);
    }
    removeEventListener(type: string, listener: Listener): void {
      if (type === "abort") this.#listeners.delete(listener);
    }
  }

  class AbortController {
    readonly signal = new AbortSignal();

    abort(reason?: unknown): void {
      abortSignal(this.signal, reason);
    }
  }

  return { AbortController, AbortSignal, DOMException };
}
