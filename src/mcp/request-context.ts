import type { Origin, Trail } from "../audit/trail.ts";
import type { LogEntry } from "../functions/invocation.ts";
import type { EventStream } from "../platform/event-stream.ts";
import { isObject } from "../platform/json.ts";
import { sha256 } from "../platform/secrets/tokens.ts";
import { readTrace, traceOfRequest } from "../telemetry/tracing.ts";
import { RPC } from "../protocol/constants.ts";
import { type Message, RpcError } from "../protocol/json-rpc.ts";
import type { JsonText } from "../protocol/relayed-json.ts";
import type { LoadedServer } from "./catalog/servers.ts";
import type { AuthorizedCaller } from "./server-authorization.ts";

/** An HTTP request from a caller who may use the server. */
export interface AuthorizedRequest extends AuthorizedCaller {
  request: Request;
  origin: Origin;
}

/** A response that has become an event stream. */
export interface ResponseStream {
  send(text: string): void;
  /** Aborts if the client closes the stream before the response. */
  disconnectSignal: AbortSignal;
}

/** Reaches the client before the response does. */
export interface ResponseChannel {
  /** Drops the notification if the client reads too slowly. */
  notify(text: string): void;
  /** For messages that must not be dropped. Undefined once the response has ended. */
  openStream(): ResponseStream | undefined;
  /** Returns the function that stops the heartbeat. */
  startHeartbeat(): () => void;
}

/** What a method handler receives: one message, for a server that loaded. */
export interface McpRequestContext extends AuthorizedRequest {
  server: LoadedServer;
  message: Message;
  /** Absent if the client accepts no event stream. */
  channel?: ResponseChannel;
  /** Receives a function's logs. Set only for an admin's test call. */
  onLogs?(entries: LogEntry[]): void;
  /** A handler sets this to add headers to a successful response. */
  responseHeaders?: Record<string, string>;
}

/** The JSON text of a result, or an event stream that will carry the response. */
export type MethodResult = JsonText | EventStream;

/** Binds a session to its server and caller, so that its id is useless to any other caller. */
export function computeSessionKey(
  { server, principal }: AuthorizedRequest,
  sessionId: string,
): string {
  return sha256(JSON.stringify([server.repo, server.branch, server.slug, principal.id, sessionId]));
}

/** `feature` names what needs the session, for the error message. */
export function requireSessionKey(context: McpRequestContext, feature: string): string {
  const { sessionId } = context.message;
  if (sessionId !== undefined) return computeSessionKey(context, sessionId);
  const advice = "Send initialize first, then its Mcp-Session-Id header with each request.";
  throw new RpcError(RPC.invalidRequest, `${feature} needs a session. ${advice}`, 400);
}

/** A trace context in `_meta` belongs to the message, so it takes precedence over the header. */
export function createMcpAuditContext(
  { origin, server, message, request: { headers } }: McpRequestContext,
): Trail {
  const meta = message.params._meta;
  return {
    origin,
    server: server.slug,
    client: message.client ?? headers.get("user-agent") ?? undefined,
    trace: (isObject(meta) && readTrace(meta.traceparent, meta.tracestate)) ||
      traceOfRequest(headers),
  };
}

/** The ids of the Currant connections that a request reports having passed through. */
export function parseViaHeader(request: Request): string[] | undefined {
  return request.headers.get("currant-via")?.split(",", 16).map((id) => id.trim().slice(0, 64));
}
