/** The calls that a session is running, and which of them an unsolicited message belongs to. */
import { OperationDeadline } from "../../platform/egress/deadline.ts";
import { EgressError } from "../../platform/egress/errors.ts";
import { Roster } from "../../platform/roster.ts";
import { startTimeout } from "../../platform/scheduling/shared-timeout.ts";
import type { McpRequest } from "../../protocol/tool-result.ts";
import type { RequestContext } from "./transport.ts";

/** How long a cancelled or timed-out call may still make the server send a request. */
const ABANDONED_CALL_TTL_MS = 60_000;

/** A timeout that does not elapse while the caller is answering a question. */
class PausableTimeout {
  readonly deadline: OperationDeadline;
  isExpired = false;
  readonly #controller = new AbortController();
  readonly #abort = (): void => this.#controller.abort();
  #remainingMs: number;
  #startedAt = 0;
  #cancelTimeout: (() => void) | undefined;

  constructor(serverName: string, private readonly outer: OperationDeadline) {
    this.#remainingMs = outer.requireRemainingMs();
    this.deadline = new OperationDeadline(serverName, Infinity, this.#controller.signal);
    if (outer.signal?.aborted) this.#abort();
    else outer.signal?.addEventListener("abort", this.#abort);
    this.resume();
  }

  pause(): void {
    this.#cancelTimeout?.();
    this.#remainingMs -= performance.now() - this.#startedAt;
  }

  resume(): void {
    this.#startedAt = performance.now();
    this.#cancelTimeout = startTimeout(this.#remainingMs, () => {
      this.isExpired = true;
      this.#abort();
    });
  }

  release(): void {
    this.#cancelTimeout?.();
    this.outer.signal?.removeEventListener("abort", this.#abort);
  }
}

export class RunningCall {
  /** For the transport. Its deadline excludes the time that questions are open. */
  readonly context: RequestContext;
  readonly mcp: McpRequest | undefined;
  /** How many questions were sent to the caller through this call. */
  questionCount = 0;
  /** How many of those are unanswered. */
  openQuestionCount = 0;
  hasEnded = false;
  readonly #timeout: PausableTimeout | undefined;
  readonly #remove: () => void;
  /** One for each open question that this call may have raised. */
  #endListeners: Set<() => void> | undefined;

  constructor(
    readonly id: number,
    private readonly serverName: string,
    context: RequestContext,
    mayAsk: boolean,
    calls: Roster<RunningCall>,
  ) {
    this.mcp = context.mcp;
    if (mayAsk) this.#timeout = new PausableTimeout(serverName, context.deadline);
    this.context = this.#timeout
      ? { ...context, deadline: this.#timeout.deadline, pauseTimeout: () => this.pause(() => {}) }
      : context;
    this.#remove = calls.add(this);
  }

  /** Calls with equal keys come from one client. */
  get callerKey(): unknown {
    return this.mcp?.callerKey ?? this;
  }

  /** Pauses the timeout until the returned function is called. `onEnd` runs if the call ends first. */
  pause(onEnd: () => void): () => void {
    const listeners = this.#endListeners ??= new Set();
    if (listeners.add(onEnd).size === 1) this.#timeout?.pause();
    return () => {
      listeners.delete(onEnd);
      if (listeners.size === 0 && !this.hasEnded) this.#timeout?.resume();
    };
  }

  /** The transport reports the expiry of a pausable timeout as an abort. */
  mapError(error: unknown): unknown {
    if (!this.#timeout?.isExpired) return error;
    return new EgressError("timeout", `${this.serverName} did not answer in time`);
  }

  end(): void {
    if (this.hasEnded) return;
    this.hasEnded = true;
    this.#remove();
    this.#timeout?.release();
    this.#endListeners?.forEach((onEnd) => onEnd());
  }
}

export class RunningCalls {
  readonly #calls = new Roster<RunningCall>();
  /** The caller key of the latest abandoned calls, or a unique value if they had several callers. */
  #abandoned: { callerKey: unknown; expiresAt: number } | undefined;

  constructor(private readonly serverName: string) {}

  get size(): number {
    return this.#calls.size;
  }

  start(id: number, context: RequestContext, mayAsk: boolean): RunningCall {
    return new RunningCall(id, this.serverName, context, mayAsk, this.#calls);
  }

  /** Records that the server may still be running `call`, though its caller no longer waits. */
  abandon({ callerKey }: RunningCall): void {
    this.#abandoned = {
      callerKey: this.#hasOtherAbandonedCaller(callerKey) ? Symbol() : callerKey,
      expiresAt: performance.now() + ABANDONED_CALL_TTL_MS,
    };
  }

  /**
   * The calls that may have caused a message which names none, oldest first. There are none unless
   * all come from one client, so that the message cannot reach another.
   */
  findCandidates(): RunningCall[] {
    const calls = this.#calls.members;
    const callerKey = calls[0]?.callerKey;
    const isAmbiguous = calls.some((call) => call.callerKey !== callerKey) ||
      this.#hasOtherAbandonedCaller(callerKey);
    return isAmbiguous ? [] : calls.sort((a, b) => a.id - b.id);
  }

  #hasOtherAbandonedCaller(callerKey: unknown): boolean {
    const abandoned = this.#abandoned;
    return !!abandoned && abandoned.expiresAt > performance.now() &&
      abandoned.callerKey !== callerKey;
  }
}
