/** Shares a session's stream of unsolicited messages, because a server allows only one. */
import type { Subscription } from "../upstream.ts";

interface SharedStream {
  opening: Promise<Subscription | undefined>;
  controller: AbortController;
  holderCount: number;
}

export class SessionStream {
  #current: SharedStream | undefined;

  constructor(
    private readonly open: (signal: AbortSignal) => Promise<Subscription | undefined>,
  ) {}

  /** The stream is open until its last holder closes the returned subscription or aborts `signal`. */
  async hold(signal?: AbortSignal): Promise<Subscription | undefined> {
    const stream = this.#current ??= this.#start();
    stream.holderCount++;
    const { promise: released, resolve: close } = Promise.withResolvers<void>();
    const onAbort = (): void => close();
    released.then(() => {
      signal?.removeEventListener("abort", onAbort);
      if (--stream.holderCount === 0) this.#stop(stream);
    });
    if (signal?.aborted) close();
    else signal?.addEventListener("abort", onAbort);
    let subscription: Subscription | undefined;
    try {
      subscription = await stream.opening;
    } finally {
      if (!subscription) close();
    }
    if (!subscription) return undefined;
    const ended = Promise.race([subscription.ended, released]).finally(close);
    // The stream may fail before the caller awaits `ended`.
    ended.catch(() => {});
    return { ended, close };
  }

  close(): void {
    if (this.#current) this.#stop(this.#current);
  }

  #start(): SharedStream {
    const controller = new AbortController();
    const stream = { opening: this.open(controller.signal), controller, holderCount: 0 };
    stream.opening.then((subscription) => subscription?.ended).catch(() => {})
      .then(() => this.#stop(stream));
    return stream;
  }

  #stop(stream: SharedStream): void {
    if (this.#current === stream) this.#current = undefined;
    stream.controller.abort();
    stream.opening.then((subscription) => subscription?.close(), () => {});
  }
}
