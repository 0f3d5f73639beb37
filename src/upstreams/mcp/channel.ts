/** JSON-RPC in one session over any transport: ids, progress, cancellation and incoming messages. */
import { OperationDeadline } from "../../platform/egress/deadline.ts";
import { EgressError } from "../../platform/egress/errors.ts";
import { isObject, type JsonObject } from "../../platform/json.ts";
import { META } from "../../protocol/constants.ts";
import { decodeRawJson, isRelayedObject } from "../../protocol/relayed-json.ts";
import type { Progress } from "../../protocol/tool-result.ts";
import { UNVERSIONED_CODEC } from "../../protocol/versions.ts";
import { redactKeys } from "../redaction/redact-credential.ts";
import { ALL_CAPABILITIES, omitTasksExtension } from "./capabilities.ts";
import { createProtocolError, createRpcError } from "./error-responses.ts";
import { type RunningCall, RunningCalls } from "./running-calls.ts";
import { parseParams, ServerRequests } from "./server-requests.ts";
import { SessionStream } from "./session-stream.ts";
import type {
  MessageSource,
  OutgoingMessage,
  RequestContext,
  SessionState,
  Transport,
} from "./transport.ts";

const BEST_EFFORT_TIMEOUT_MS = 2000;

/** The methods whose result goes to a caller, and during which a server may ask for input. */
const CALL_METHODS = new Set(["tools/call", "prompts/get", "resources/read"]);
const HANDSHAKE_METHODS = new Set(["initialize", "server/discover"]);
const LIST_CHANGED = /^notifications\/(tools|prompts|resources)\/list_changed$/;
const RESULT_TYPES = new Set<unknown>(["complete", "input_required"]);
/** The egress failures after which the server may still be running the request. */
const INTERRUPTION_REASONS = new Set(["aborted", "timeout", "reset", "too_large"]);

export interface RpcResponse {
  result: JsonObject;
  source: MessageSource;
}

export interface ChannelOptions {
  isDuplex: boolean;
  /** Whether the session is a caller's own, so that its lists are not those that discovery reads. */
  hasOwner: boolean;
  /** For opening the session stream, and for sending an answer. */
  timeoutMs: number;
  onToolsChanged(): void;
}

/** Receives a notification that belongs to no call. `params` is redacted. */
export type NotificationListener = (method: string, params: JsonObject) => void;

export class Channel {
  /** What the handshake has negotiated so far. */
  state: SessionState = { codec: UNVERSIONED_CODEC };
  readonly listeners = new Set<NotificationListener>();
  readonly sessionStream: SessionStream;
  readonly #calls: RunningCalls;
  readonly #serverRequests: ServerRequests;
  #lastId = 0;

  constructor(readonly transport: Transport, readonly options: ChannelOptions) {
    const createContext = (signal?: AbortSignal): RequestContext => ({
      deadline: new OperationDeadline(transport.name, options.timeoutMs, signal),
    });
    this.#calls = new RunningCalls(transport.name);
    this.#serverRequests = new ServerRequests((response) => this.#send(response, createContext()));
    this.sessionStream = new SessionStream((signal) =>
      transport.openStream(this.state, undefined, createContext(signal), (message, source) => {
        this.handleMessage(message, source);
        return false;
      })
    );
  }

  /** Only the result of one of `CALL_METHODS` can contain `RawJson`. */
  async sendRequest(
    session: SessionState,
    method: string,
    params: JsonObject,
    context: RequestContext,
  ): Promise<RpcResponse> {
    const id = this.createId();
    const request = buildRequest(session, id, method, params, context);
    const mayAsk = session.codec.allowsServerRequests && !!context.mcp?.requestInput;
    const call = CALL_METHODS.has(method) ? this.#calls.start(id, context, mayAsk) : undefined;
    const onMessage = (message: JsonObject, source: MessageSource): boolean => {
      if (message.method === undefined) {
        if (!isResponseTo(message, id)) return false;
        // The next message on a shared stream is handled before this method continues.
        call?.end();
        return true;
      }
      if (message.method === "notifications/progress") {
        const progress = parseProgress(message.params, id, source);
        if (progress) context.mcp?.onProgress?.(progress);
      } else this.handleMessage(message, source, call && !call.hasEnded ? [call] : []);
      return false;
    };
    try {
      const { message, source } = await this.transport
        .sendRequest(session, request, call?.context ?? context, onMessage);
      const result = getResult(message, source);
      return { result: call ? result : decodeRawJson(result), source };
    } catch (cause) {
      const error = call?.mapError(cause) ?? cause;
      if (error instanceof EgressError && INTERRUPTION_REASONS.has(error.reason)) {
        if (call) this.#calls.abandon(call);
        const sendsCancel = session.codec.sendsCancelNotification || this.options.isDuplex;
        if (sendsCancel && !HANDSHAKE_METHODS.has(method)) {
          const params = { requestId: id, reason: error.message };
          const bestEffort = this.#createBestEffortContext(context.via);
          this.#send({ method: "notifications/cancelled", params }, bestEffort);
        }
      }
      throw error;
    } finally {
      call?.end();
    }
  }

  get runningCallCount(): number {
    return this.#calls.size;
  }

  createId(): number {
    return ++this.#lastId;
  }

  /**
   * Handles a notification or a request. `calls` is given if it arrived in a request's own stream,
   * and `listeners` if that is the stream of a subscription.
   */
  handleMessage(
    message: JsonObject,
    source: MessageSource,
    calls?: RunningCall[],
    listeners: Iterable<NotificationListener> = this.listeners,
  ): void {
    const { method } = message;
    if (typeof method !== "string") return;
    const id = decodeRawJson(message.id);
    if (typeof id === "string" || typeof id === "number") {
      if (!this.state.codec.allowsServerRequests) return;
      const candidates = calls ?? this.#calls.findCandidates();
      this.#serverRequests.handle(id, message, source, candidates, this.#calls.size);
    } else if (LIST_CHANGED.test(method)) {
      if (calls || !this.options.hasOwner) this.options.onToolsChanged();
    } else {
      const params = parseParams(message, source);
      if (params) this.#handleNotification(method, params, calls, listeners);
    }
  }

  /** Ends the session. With `isExpired`, the server has already forgotten it. Never rejects. */
  async close(isExpired = false): Promise<void> {
    this.sessionStream.close();
    const session = isExpired ? undefined : this.state;
    await this.transport.close(session, this.#createBestEffortContext()).catch(() => {});
  }

  #handleNotification(
    method: string,
    params: JsonObject,
    calls: RunningCall[] | undefined,
    listeners: Iterable<NotificationListener>,
  ): void {
    if (method === "notifications/cancelled") return this.#serverRequests.cancel(params.requestId);
    if (method === "notifications/elicitation/complete") {
      const candidates = calls ?? this.#calls.findCandidates();
      return candidates.forEach(({ mcp }) => mcp?.onElicitationComplete?.(params.elicitationId));
    }
    if (method === "notifications/message" && (calls || this.#calls.size > 0)) {
      const candidates = calls ?? this.#calls.findCandidates();
      return candidates.findLast(({ mcp }) => mcp?.logging)?.mcp?.logging?.onMessage(params);
    }
    for (const listener of listeners) listener(method, params);
  }

  /** Sends a notification or a response. Never rejects. */
  #send(message: JsonObject, context: RequestContext): Promise<void> {
    return this.transport.sendMessage(this.state, { jsonrpc: "2.0", ...message }, context)
      .catch(() => {});
  }

  #createBestEffortContext(via?: readonly string[]): RequestContext {
    const deadline = new OperationDeadline(this.transport.name, BEST_EFFORT_TIMEOUT_MS);
    return { deadline, via, isBestEffort: true };
  }
}

/** `id` is also the request's progress token. */
export function buildRequest(
  { codec }: SessionState,
  id: number,
  method: string,
  params: JsonObject,
  { mcp, trace }: Partial<RequestContext> = {},
): OutgoingMessage {
  let meta: JsonObject | undefined = mcp?.onProgress ? { ...trace, progressToken: id } : trace;
  // A session has one level for all its requests.
  if (mcp?.logging && codec.handshake !== "initialize") {
    meta = { ...meta, [META.logLevel]: mcp.logging.level };
  }
  const capabilities = mcp
    ? omitTasksExtension(mcp.clientCapabilities)
    : CALL_METHODS.has(method)
    ? undefined
    : ALL_CAPABILITIES;
  const _meta = codec.encodeRequestMeta(meta, capabilities);
  const { inputResponses, requestState } = codec.supportsInputRequired && mcp || {};
  return { jsonrpc: "2.0", id, method, params: { ...params, inputResponses, requestState, _meta } };
}

/** Undefined if `params` is malformed, or belongs to a request other than `id`. */
function parseProgress(params: unknown, id: number, source: MessageSource): Progress | undefined {
  if (!isObject(params) || !matchesId(params.progressToken, id)) return undefined;
  const { progress, total, message } = decodeRawJson(params);
  if (typeof progress !== "number") return undefined;
  return {
    progress,
    ...typeof total === "number" && { total },
    ...typeof message === "string" && { message: redactKeys(source.credential, message) },
  };
}

function matchesId(value: unknown, id: number): boolean {
  return value === id || value === String(id);
}

/** An error response has no id if the server could not read the request's. */
export function isResponseTo(message: JsonObject, id: number): boolean {
  return matchesId(message.id, id) || ((message.id ?? null) === null && isObject(message.error));
}

/** Throws if the response is an error. */
export function getResult({ result, error }: JsonObject, source: MessageSource): JsonObject {
  if (!isRelayedObject(result) || error) throw createRpcError(source, error);
  if (RESULT_TYPES.has(result.resultType ?? "complete")) return result;
  throw createProtocolError(`${source.name} answered with a resultType that Currant does not know`);
}
