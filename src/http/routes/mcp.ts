/** Adapts the Streamable HTTP transport to the MCP dispatcher. */
import type { Context, Hono } from "hono";
import { ScopeError } from "../../access/scopes.ts";
import type { ServerRef } from "../../mcp/catalog/servers.ts";
import { CANCELLED, type Dispatcher, type Reply } from "../../mcp/dispatcher.ts";
import {
  type AuthorizedRequest,
  parseViaHeader,
  type ResponseChannel,
} from "../../mcp/request-context.ts";
import { authenticateServerRequest } from "../../mcp/server-authorization.ts";
import { CurrantError } from "../../platform/errors.ts";
import { EventStream } from "../../platform/event-stream.ts";
import { keepDigits } from "../../platform/json.ts";
import { createBodyStream, getPartsLength } from "../../platform/memory/outgoing-body.ts";
import type { Release } from "../../platform/scheduling/fair-queue.ts";
import { getRequester } from "../../platform/scheduling/requester.ts";
import { RPC } from "../../protocol/constants.ts";
import { RpcError } from "../../protocol/json-rpc.ts";
import { getJsonParts } from "../../protocol/relayed-json.ts";
import { decodeJson, readBytes, takeBodyReservation } from "../body.ts";
import { createChallengeResponse } from "../challenge.ts";
import { toPublicError } from "../failures.ts";
import { startHeartbeat } from "../heartbeat.ts";
import { getRequestAuditState } from "../middleware/request-telemetry.ts";
import { createResponseBody } from "../responses.ts";
import type { Services } from "../services.ts";
import { SseSessions } from "./mcp-sse.ts";

const JSON_HEADERS = { "content-type": "application/json" };
const ALLOW_HEADERS = { allow: "GET, POST" };
/**
 * Deno sends the head and a body in this length range as two packets, but a chunked response as
 * one. It omits `transfer-encoding` where the HTTP version has no chunks.
 */
const CHUNKED_LENGTH = { min: 350, max: 32_000 };

function acceptsEventStream(request: Request): boolean {
  return request.headers.get("accept")?.includes("text/event-stream") ?? false;
}

/**
 * Replies with JSON, unless a notification or a heartbeat comes first and opens an event stream.
 * Until a response has begun, Deno misses the disconnect of a client whose request arrived in more
 * than one read, and a disconnect must cancel a tool call.
 */
function dispatchStreaming(
  dispatch: (channel: ResponseChannel) => Promise<Reply>,
): Promise<Reply> {
  return new Promise((resolve, reject) => {
    let stream: EventStream | undefined;
    let disconnect: AbortController | undefined;
    let hasEnded = false;
    const openStream = (): EventStream => {
      if (stream) return stream;
      stream = new EventStream();
      stream.events.onDisconnect = () => {
        if (!hasEnded) disconnect?.abort();
        hasEnded = true;
      };
      resolve({ status: 200, stream });
      return stream;
    };
    const channel: ResponseChannel = {
      notify(text): void {
        if (!openStream().behind) openStream().send(text);
      },
      openStream: () =>
        hasEnded ? undefined : {
          send: (text) => openStream().send(text),
          disconnectSignal: (disconnect ??= new AbortController()).signal,
        },
      startHeartbeat: () => startHeartbeat(() => openStream().keepAlive()),
    };
    dispatch(channel).then((reply) => {
      hasEnded = true;
      if (reply === CANCELLED) openStream();
      if (reply.text !== undefined) stream?.sendParts(getJsonParts(reply.text));
      stream?.close();
      resolve(reply);
    }, reject);
  });
}

function createBodyErrorReply(
  dispatcher: Dispatcher,
  caller: AuthorizedRequest,
  error: unknown,
): Reply {
  const { message, status } = toPublicError(error);
  if (status === 429) return dispatcher.createErrorReply(caller, undefined, error);
  const code = status === 400 ? RPC.parseError : RPC.invalidRequest;
  return dispatcher.createErrorReply(caller, undefined, new RpcError(code, message, status));
}

/** Calls `release` when the message has been handled, which may be after a stream has opened. */
function dispatchBody(
  { dispatcher }: Services,
  caller: AuthorizedRequest,
  bytes: Uint8Array,
  release: Release | undefined,
): Promise<Reply> {
  let body: unknown;
  try {
    body = decodeJson(bytes, keepDigits);
  } catch (error) {
    release?.();
    return Promise.resolve(createBodyErrorReply(dispatcher, caller, error));
  }
  const dispatch = (channel?: ResponseChannel): Promise<Reply> => {
    const reply = dispatcher.dispatch(caller, body, channel);
    // A stream that the reply opens keeps this closure.
    body = undefined;
    return release ? reply.finally(release) : reply;
  };
  return acceptsEventStream(caller.request) ? dispatchStreaming(dispatch) : dispatch();
}

function handlePost(services: Services, caller: AuthorizedRequest): Promise<Reply> {
  const { request } = caller;
  return readBytes(request, services.config.limits.max_body_bytes).then(
    (bytes) => dispatchBody(services, caller, bytes, takeBodyReservation(request)),
    (error) => createBodyErrorReply(services.dispatcher, caller, error),
  );
}

function createResponse(request: Request, { text, status, headers, stream }: Reply): Response {
  if (stream) return stream.response;
  if (text === undefined) return new Response(null, { status });
  const isText = typeof text === "string";
  const body = isText
    ? createResponseBody(request, text)
    : createBodyStream(text.spend(), getPartsLength(text.chunks));
  const response = new Response(body, {
    status,
    headers: headers ? { ...JSON_HEADERS, ...headers } : JSON_HEADERS,
  });
  if (isText && text.length > CHUNKED_LENGTH.min && text.length < CHUNKED_LENGTH.max) {
    response.headers.set("transfer-encoding", "chunked");
  }
  return response;
}

async function handleRequest(
  services: Services,
  sseSessions: SseSessions,
  c: Context,
): Promise<Response> {
  const request = c.req.raw;
  const ref = c.req.param() as unknown as ServerRef;
  if (request.method === "OPTIONS") return c.body(null, 204, ALLOW_HEADERS);
  const origin = getRequestAuditState(c);
  getRequester().hopCount = parseViaHeader(request)?.length;
  try {
    const { server, principal } = await authenticateServerRequest(
      services,
      ref,
      origin.authorization,
      origin,
    );
    const caller = { server, principal, request, origin };
    const sseReply = sseSessions.handleRequest(caller, acceptsEventStream(request));
    if (sseReply) return createResponse(request, await sseReply);
    if (request.method === "POST") {
      return createResponse(request, await handlePost(services, caller));
    }
    const reply = request.method === "GET" &&
      services.dispatcher.openGetStream(caller, acceptsEventStream(request));
    if (reply) return createResponse(request, reply);
    const error = new CurrantError("METHOD_NOT_ALLOWED", "Send MCP requests with POST.");
    return c.json(error, 405, ALLOW_HEADERS);
  } catch (error) {
    if (error instanceof ScopeError || (error instanceof CurrantError && error.status === 401)) {
      return await createChallengeResponse(services, request, ref, error);
    }
    throw error;
  }
}

export function mcpRoutes(app: Hono, services: Services): void {
  const sseSessions = new SseSessions(services, dispatchBody);
  app.all("/mcp/:repo/:branch/:slug", (c) => handleRequest(services, sseSessions, c));
}
