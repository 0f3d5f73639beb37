/** Shorter pauses, such as those of a handshake or between a client's calls, count as busy. */
const DEBOUNCE_MS = 100;

type Activity = "busy" | "subscribed" | "idle";

/** Reports a process's activity so rarely that a series of calls costs its actor no events. */
export class ActivityTracker {
  lastUsedAt = 0;
  #isBusy = false;
  #isSubscribed = false;
  #reported: Activity = "busy";
  #timer: ReturnType<typeof setTimeout> | undefined;

  constructor(private readonly onChange: (activity: Activity) => void) {}

  setBusy(isBusy: boolean): void {
    this.#isBusy = isBusy;
    if (isBusy) return this.#report("busy");
    this.lastUsedAt = performance.now();
    this.#timer ??= setTimeout(this.#settle, DEBOUNCE_MS);
  }

  setSubscribed(isSubscribed: boolean): void {
    this.#isSubscribed = isSubscribed;
    if (!this.#timer) this.#settle();
  }

  dispose(): void {
    clearTimeout(this.#timer);
  }

  readonly #settle = (): void => {
    this.#timer = undefined;
    if (this.#isBusy) return;
    const remainingMs = this.lastUsedAt + DEBOUNCE_MS - performance.now();
    if (remainingMs > 0) this.#timer = setTimeout(this.#settle, remainingMs);
    else this.#report(this.#isSubscribed ? "subscribed" : "idle");
  };

  #report(activity: Activity): void {
    if (activity !== this.#reported) this.onChange(this.#reported = activity);
  }
}
