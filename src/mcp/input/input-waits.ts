import { RPC } from "../../protocol/constants.ts";
import { RpcError } from "../../protocol/json-rpc.ts";
import type { McpRequestContext } from "../request-context.ts";

const TIMEOUT_MINUTES = 10;
const MAX_WAITS_PER_CALLER = 100;
const SHUTDOWN_MESSAGE = "The server is shutting down, and no longer waits for input.";

type AbortHandler = (error: RpcError) => void;

/** Bounds how long this instance waits for clients' input, and for how many requests. */
export class InputWaits {
  readonly #waitsByCaller = new Map<string, Set<AbortHandler>>();
  #isClosed = false;

  /**
   * Returns the function that ends the wait. `onAbort` runs instead at the timeout or at shutdown.
   * Throws an `RpcError` if the caller is at the limit.
   */
  begin({ server, principal, origin }: McpRequestContext, onAbort: AbortHandler): () => void {
    if (this.#isClosed) throw new RpcError(RPC.internalError, SHUTDOWN_MESSAGE);
    const address = principal.kind === "anonymous" ? origin.address() : "";
    const caller = JSON.stringify([server.repo, principal.id, address]);
    const waits = this.#waitsByCaller.getOrInsert(caller, new Set());
    if (waits.size >= MAX_WAITS_PER_CALLER) {
      const message = `${MAX_WAITS_PER_CALLER} requests already wait for this caller's input.`;
      throw new RpcError(RPC.internalError, message);
    }
    const end = (): void => {
      clearTimeout(timer);
      if (waits.delete(abort) && waits.size === 0) this.#waitsByCaller.delete(caller);
    };
    const abort: AbortHandler = (error) => {
      end();
      onAbort(error);
    };
    const timer = setTimeout(() => {
      const message = `The client sent no input within ${TIMEOUT_MINUTES} minutes.`;
      abort(new RpcError(RPC.internalError, message));
    }, TIMEOUT_MINUTES * 60_000);
    waits.add(abort);
    return end;
  }

  /** Aborts every wait, and rejects new ones. */
  close(): void {
    this.#isClosed = true;
    const error = new RpcError(RPC.internalError, SHUTDOWN_MESSAGE);
    for (const waits of this.#waitsByCaller.values()) for (const abort of waits) abort(error);
  }
}
