import type { JsonObject } from "../../platform/json.ts";
import { RPC } from "../../protocol/constants.ts";
import { RpcError } from "../../protocol/json-rpc.ts";
import type { InputRequest, ToolResult } from "../../protocol/tool-result.ts";
import type { Notifiers } from "../methods/notifications.ts";
import { auditInputOutcome, auditInputRequest, getResponseOutcome } from "./input-audit.ts";
import {
  type CallScope,
  encodeInputRequest,
  MAX_REQUESTS_PER_ROUND,
  requireSupportedRequest,
} from "./input-requests.ts";

/** One HTTP request of the client, from its arrival to its result. */
export interface Round {
  notifiers: Notifiers;
  resolve(result: ToolResult | Promise<ToolResult>): void;
}

interface PendingRequest {
  request: InputRequest;
  isSent: boolean;
  settle(response: JsonObject | RpcError): void;
}

/**
 * A call that keeps running across a client's rounds, because its upstream sends requests and waits
 * for their responses. A round ends when requests are pending, or else when the call has ended.
 */
export class SuspendableCall {
  readonly #controller = new AbortController();
  readonly #pending = new Map<string, PendingRequest>();
  #requestCount = 0;
  /** Absent while the call is suspended, and after its last round. */
  #round: Round | undefined;
  /** The call's promise, once it has settled. */
  #outcome: Promise<ToolResult> | undefined;
  #isFinished = false;

  /** `suspend` returns the `requestState` for the retry, or throws an `RpcError`. */
  constructor(
    private readonly scope: CallScope,
    private readonly suspend: (call: SuspendableCall) => string,
  ) {}

  get signal(): AbortSignal {
    return this.#controller.signal;
  }

  /** `firstRound` has the notifiers of the first request. Each retry replaces them. */
  forwardNotifications({ onProgress, logging }: Notifiers): Notifiers {
    return {
      onProgress: onProgress && ((progress) => this.#round?.notifiers.onProgress?.(progress)),
      logging: logging && {
        level: logging.level,
        onMessage: (params) => this.#round?.notifiers.logging?.onMessage(params),
      },
    };
  }

  start(round: Round, outcome: Promise<ToolResult>): void {
    this.#round = round;
    const onSettled = (): void => {
      this.#outcome = outcome;
      this.#endRoundIfReady();
    };
    outcome.then(onSettled, onSettled);
  }

  /** Continues with a retry. A request that `responses` leaves out is sent again. */
  resume(round: Round, responses: JsonObject): void {
    this.#round = round;
    for (const [key, { isSent, settle }] of this.#pending) {
      if (isSent && responses[key]) settle(responses[key] as JsonObject);
    }
    this.#endRoundIfReady();
  }

  /** Cancels the call, and fails its pending requests with `error`. */
  abort(error = new RpcError(RPC.internalError, "The client cancelled the call.")): void {
    this.#isFinished = true;
    this.#rejectPending(error);
    this.#controller.abort();
    this.#endRoundIfReady();
  }

  async requestInput(request: InputRequest, signal: AbortSignal): Promise<JsonObject> {
    requireSupportedRequest(this.scope.context, request);
    if (this.#isFinished || signal.aborted) {
      const message = "The client cannot be asked for input: its call has ended.";
      throw new RpcError(RPC.internalError, message);
    }
    if (this.#pending.size >= MAX_REQUESTS_PER_ROUND) {
      const message = `${MAX_REQUESTS_PER_ROUND} input requests of this call are already pending.`;
      throw new RpcError(RPC.internalError, message);
    }
    const key = `input-${++this.#requestCount}`;
    const { promise, resolve, reject } = Promise.withResolvers<JsonObject>();
    const withdraw = (): void =>
      pending.settle(new RpcError(RPC.internalError, "The input request was cancelled."));
    const pending: PendingRequest = {
      request: encodeInputRequest(this.scope, request),
      isSent: false,
      settle: (response) => {
        this.#pending.delete(key);
        signal.removeEventListener("abort", withdraw);
        const isError = response instanceof RpcError;
        const outcome = isError ? "cancelled" : getResponseOutcome(response);
        if (pending.isSent) auditInputOutcome(this.scope, request.method, outcome);
        if (isError) reject(response);
        else resolve(response);
      },
    };
    this.#pending.set(key, pending);
    signal.addEventListener("abort", withdraw);
    // Requests that arrive together share a round.
    setTimeout(() => this.#endRoundIfReady());
    return await promise;
  }

  #rejectPending(error: RpcError): void {
    for (const { settle } of this.#pending.values()) settle(error);
  }

  #endRoundIfReady(): void {
    const round = this.#round;
    if (!round) return;
    // A request may outlive the call, so pending ones take precedence over the outcome.
    const result = this.#trySuspend() ?? this.#outcome;
    if (!result) return;
    this.#round = undefined;
    this.#isFinished ||= result === this.#outcome;
    round.resolve(result);
  }

  /** The input-required result for the pending requests, unless there are none or they fail. */
  #trySuspend(): ToolResult | undefined {
    if (this.#pending.size === 0) return undefined;
    let requestState: string;
    try {
      requestState = this.suspend(this);
    } catch (error) {
      this.#rejectPending(new RpcError(RPC.internalError, (error as Error).message));
      return undefined;
    }
    const inputRequests: JsonObject = {};
    for (const [key, pending] of this.#pending) {
      if (!pending.isSent) auditInputRequest(this.scope, pending.request.method);
      pending.isSent = true;
      inputRequests[key] = pending.request;
    }
    return {
      kind: "result",
      result: { resultType: "input_required", inputRequests, requestState },
    };
  }
}
