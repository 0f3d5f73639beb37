import { ScopeError } from "../access/scopes.ts";
import { type CurrantError, quote } from "../platform/errors.ts";
import { EventStream } from "../platform/event-stream.ts";
import { isObject, type JsonObject } from "../platform/json.ts";
import { pacer } from "../platform/pace.ts";
import type { Quota } from "../platform/rate-limit.ts";
import { RPC } from "../protocol/constants.ts";
import { getRequestId, parseMessage, parseSessionHeaders } from "../protocol/envelope.ts";
import { encodeError, encodeResult, RpcError } from "../protocol/json-rpc.ts";
import { createMethodTable, type MethodDependencies, type MethodTable } from "./method-table.ts";
import { RequestCancelledError } from "./methods/cancellation.ts";
import { listenToSession } from "./methods/subscribe.ts";
import { countRequests } from "./rate-limits.ts";
import type {
  AuthorizedRequest,
  McpRequestContext,
  MethodResult,
  ResponseChannel,
} from "./request-context.ts";

const MAX_BATCH_SIZE = 100;
/** Past this, a batch's responses are streamed, so that they do not accumulate in memory. */
const MAX_BATCH_RESPONSE_LENGTH = 1024 * 1024;
const BATCH_OVERFLOW_MESSAGE = "This request was not run, because the batch's earlier responses " +
  `exceed ${MAX_BATCH_RESPONSE_LENGTH} characters. Accept text/event-stream, or send it again.`;

export interface DispatcherDependencies extends MethodDependencies {
  quota: Quota;
  /** Logs an unexpected error, and replaces it with one that a caller may see. */
  toPublicError(error: unknown): CurrantError;
}

export interface Reply {
  status: number;
  /** The JSON-RPC response. Absent if the message needs none. */
  text?: Exclude<MethodResult, EventStream>;
  headers?: Record<string, string>;
  /** An event stream, which replaces all other members. */
  stream?: EventStream;
}

const ACCEPTED: Reply = { status: 202 };
/** A cancelled request gets no response. Its event stream, if the client accepts one, ends empty. */
export const CANCELLED: Reply = { status: 202 };

/** Handles JSON-RPC for every server: rate limits, batches, method lookup and error responses. */
export class Dispatcher {
  readonly #methods: MethodTable;

  constructor(private readonly dependencies: DispatcherDependencies) {
    this.#methods = createMethodTable(dependencies);
  }

  /** Handles a message or a batch. Throws only `ScopeError`, which needs an HTTP challenge. */
  async dispatch(
    caller: AuthorizedRequest,
    body: unknown,
    channel?: ResponseChannel,
  ): Promise<Reply> {
    try {
      for (const rule of caller.server.error === undefined ? caller.server.rateLimits : []) {
        await countRequests(this.dependencies.quota, rule, caller, body);
      }
      return await (Array.isArray(body)
        ? this.#dispatchBatch(caller, body, channel)
        : this.#dispatchMessage(caller, body, channel));
    } catch (error) {
      if (error instanceof ScopeError) throw error;
      return this.createErrorReply(caller, body, error);
    }
  }

  /** Runs the handler of a parsed request. Throws `RpcError` or `ScopeError`. */
  callMethod(context: McpRequestContext): MethodResult | Promise<MethodResult> {
    const { method, codec } = context.message;
    const handler = this.#methods.requests.get(method);
    if (handler && !codec.excludedMethods.has(method)) return handler(context);
    const message = `Method not found: ${quote(method)}.`;
    throw new RpcError(RPC.methodNotFound, message, codec.methodNotFoundStatus);
  }

  /** Handles a GET. Returns undefined if the client cannot receive notifications that way. */
  openGetStream(caller: AuthorizedRequest, acceptsStream: boolean): Reply | undefined {
    try {
      const { codec, sessionId } = parseSessionHeaders(caller.request.headers);
      if (!codec.listensWithGet || !acceptsStream) return undefined;
      return { status: 200, stream: listenToSession(this.dependencies, caller, sessionId) };
    } catch (error) {
      return this.createErrorReply(caller, undefined, error);
    }
  }

  /** The reply for `error`, with the request id of `body` if it has one. */
  createErrorReply(caller: AuthorizedRequest, body: unknown, error: unknown): Reply {
    if (error instanceof RequestCancelledError) return CANCELLED;
    if (error instanceof RpcError) {
      const text = encodeError(getRequestId(body), error, caller.request.headers);
      return { status: error.status, text };
    }
    const { message, status, details } = this.dependencies.toPublicError(error);
    // A batch, or a reply that is already an event stream, has no header for it.
    const retry = status === 429 ? { retry_after: details?.retry_after ?? 1 } : undefined;
    const rpcError = new RpcError(RPC.internalError, message, status, retry);
    const reply = this.createErrorReply(caller, body, rpcError);
    if (retry) reply.headers = { "retry-after": String(retry.retry_after) };
    return reply;
  }

  async #dispatchMessage(
    { server, principal, request, origin }: AuthorizedRequest,
    body: unknown,
    channel?: ResponseChannel,
  ): Promise<Reply> {
    const message = parseMessage(body, request.headers);
    if (!message) {
      const { sessionId } = parseSessionHeaders(request.headers);
      const caller = { server, principal, request, origin };
      const { serverRequests } = this.dependencies.toolRunner;
      if (sessionId) serverRequests.acceptResponse(caller, sessionId, body as JsonObject);
      return ACCEPTED;
    }
    if (server.error !== undefined) {
      if (message.id === undefined) return ACCEPTED;
      const cause = `The server ${quote(server.slug)} failed to load: ${server.error}`;
      throw new RpcError(RPC.internalError, cause);
    }
    const context: McpRequestContext = { server, principal, message, request, origin, channel };
    if (message.id === undefined) {
      await this.#methods.notifications.get(message.method)?.(context);
      return ACCEPTED;
    }
    const result = await this.callMethod(context);
    if (result instanceof EventStream) return { status: 200, stream: result };
    const text = encodeResult(message.id, result);
    return { status: 200, text, headers: context.responseHeaders };
  }

  async #dispatchBatch(
    caller: AuthorizedRequest,
    batch: unknown[],
    channel?: ResponseChannel,
  ): Promise<Reply> {
    requireValidBatch(batch, caller.request.headers);
    const texts: string[] = [];
    let pendingLength = 0;
    const pace = pacer();
    for (const body of batch) {
      await pace();
      const stream = pendingLength > MAX_BATCH_RESPONSE_LENGTH && channel?.openStream();
      if (stream) {
        stream.send(`[${texts.splice(0).join(",")}]`);
        pendingLength = 0;
      }
      const isRejected = pendingLength > MAX_BATCH_RESPONSE_LENGTH && isRequest(body);
      const reply = isRejected
        ? Promise.reject(new RpcError(RPC.invalidRequest, BATCH_OVERFLOW_MESSAGE))
        : this.#dispatchMessage(caller, body);
      const { text } = await reply.catch((error) => {
        // An HTTP challenge would replace the whole reply, and hide that earlier calls have run.
        if (error instanceof ScopeError) error = new RpcError(RPC.invalidRequest, error.message);
        return this.createErrorReply(caller, body, error);
      });
      if (!text) continue;
      texts.push(String(text));
      pendingLength += texts.at(-1)!.length;
    }
    return texts.length === 0 ? ACCEPTED : { status: 200, text: `[${texts.join(",")}]` };
  }
}

function isRequest(body: unknown): boolean {
  return isObject(body) && "method" in body && "id" in body;
}

function requireValidBatch(batch: unknown[], headers: Headers): void {
  const { codec } = parseSessionHeaders(headers);
  const createError = (message: string): RpcError => new RpcError(RPC.invalidRequest, message, 400);
  if (!codec.allowsBatches) {
    throw createError(`Protocol version ${codec.version} has no JSON-RPC batches.`);
  }
  if (batch.length === 0 || batch.length > MAX_BATCH_SIZE) {
    throw createError(`A batch holds 1 to ${MAX_BATCH_SIZE} messages.`);
  }
  if (batch.some((body) => (body as JsonObject | null)?.method === "subscriptions/listen")) {
    throw createError("A batch cannot contain subscriptions/listen.");
  }
}
