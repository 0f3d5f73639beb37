/** Whose request the running code serves, so that every shared queue can give each caller a share. */
import { AsyncLocalStorage } from "node:async_hooks";

export interface Requester {
  /** Equal for all requests of one user, or of one anonymous client address. */
  readonly key: string;
  /**
   * Aborts when the client disconnects. Work that other requests share, such as loading a cache,
   * inherits a requester too, and must not use this.
   */
  readonly signal?: AbortSignal;
  /** Undefined once the request is answered. A timer that it started may still run. */
  readonly activeRequestId?: string;
  /** Set for a call that must finish even if its client disconnects. */
  survivesDisconnect?: boolean;
  /** How many connections the request reports having passed through. */
  hopCount?: number;
  /** The connection or function that produces the request's result. */
  resultSource?: string;
}

const BACKGROUND: Requester = { key: "background" };
const storage = new AsyncLocalStorage<Requester>();

export function getRequester(): Requester {
  return storage.getStore() ?? BACKGROUND;
}

/** Aborts if the client disconnects, unless the running code is meant to outlive the connection. */
export function getCancellationSignal(): AbortSignal | undefined {
  const requester = getRequester();
  // A timer or a listener may inherit the requester of a request that is over.
  const isCancellable = requester.activeRequestId !== undefined && !requester.survivesDisconnect;
  return isCancellable ? requester.signal : undefined;
}

/** `work`, and all that it starts, serves `requester`. */
export function runAsRequester<T>(requester: Requester, work: () => T): T {
  return storage.run(requester, work);
}

/** For work that a request triggers but does not own, such as indexing. */
export function runInBackground<T>(work: () => T): T {
  return storage.run(BACKGROUND, work);
}
