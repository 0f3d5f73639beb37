/**
 * Serves the HTTP+SSE transport of 2024-11-05 on a server's own URL. The GET stream is a session's
 * listen stream. Each POST is handled as in Streamable HTTP, and its reply is sent on that stream.
 */
import { ScopeError } from "../../access/scopes.ts";
import type { Reply } from "../../mcp/dispatcher.ts";
import type { AuthorizedRequest } from "../../mcp/request-context.ts";
import type { EventStream } from "../../platform/event-stream.ts";
import { parseIfJson } from "../../platform/json.ts";
import type { Release } from "../../platform/scheduling/fair-queue.ts";
import { getRequester, runAsRequester } from "../../platform/scheduling/requester.ts";
import { RPC } from "../../protocol/constants.ts";
import { RpcError } from "../../protocol/json-rpc.ts";
import { CODEC_2024_11_05 } from "../../protocol/legacy-codec.ts";
import { getJsonParts } from "../../protocol/relayed-json.ts";
import { createSessionId, parseSessionId, replaceSessionUuid } from "../../protocol/session.ts";
import { readBytes, takeBodyReservation } from "../body.ts";
import { getBaseUrl } from "../middleware/origins.ts";
import type { Services } from "../services.ts";

const SESSION_HEADER = "mcp-session-id";
const SESSION_PARAMETER = "sse_session";
const UNKNOWN_SESSION_MESSAGE = "Unknown session. Open the event stream again. On a cluster, " +
  "HTTP+SSE needs a load balancer that sends all requests of a client to one node.";

const LINE_FEED = 0x0a;

type BodyHandler = (
  services: Services,
  caller: AuthorizedRequest,
  body: Uint8Array,
  release: Release | undefined,
) => Promise<Reply>;

interface SseSession {
  stream: EventStream;
  /** The `Mcp-Session-Id` that a Streamable HTTP client would send. `initialize` updates it. */
  header: string;
  /** The reply streams that are being forwarded. */
  readers: Set<ReadableStreamDefaultReader>;
  disconnectSignal: AbortSignal;
}

/** Binds a session to its server and caller, so that its URL is useless to any other caller. */
function getSessionKey({ server, principal }: AuthorizedRequest, uuid: string | null): string {
  return JSON.stringify([server.repo, server.branch, server.slug, principal.id, uuid]);
}

/** The caller's request as a Streamable HTTP client would send it. */
function addSessionHeader(
  caller: AuthorizedRequest,
  header: string,
): AuthorizedRequest {
  const { url, method } = caller.request;
  const headers = new Headers(caller.request.headers);
  headers.set(SESSION_HEADER, header);
  headers.set("accept", "text/event-stream");
  return { ...caller, request: new Request(url, { method, headers }) };
}

/** The sessions whose streams this node holds. */
export class SseSessions {
  readonly #sessions = new Map<string, SseSession>();

  constructor(private readonly services: Services, private readonly dispatchBody: BodyHandler) {}

  /** Returns undefined unless the request belongs to this transport. */
  handleRequest(
    caller: AuthorizedRequest,
    acceptsStream: boolean,
  ): Promise<Reply> | Reply | undefined {
    const { method, url, headers } = caller.request;
    if (method === "POST") {
      return url.includes(`?${SESSION_PARAMETER}=`) ? this.#acceptMessage(caller) : undefined;
    }
    const isOpening = method === "GET" && acceptsStream && !headers.has(SESSION_HEADER);
    return isOpening ? this.#openStream(caller) : undefined;
  }

  #openStream(caller: AuthorizedRequest): Reply | undefined {
    const { config, dispatcher } = this.services;
    const header = createSessionId(CODEC_2024_11_05.version, {});
    const reply = dispatcher.openGetStream(addSessionHeader(caller, header), true);
    if (!reply?.stream) return reply;
    const { id: uuid } = parseSessionId(header);
    const key = getSessionKey(caller, uuid);
    const disconnect = new AbortController();
    const session: SseSession = {
      stream: reply.stream,
      header,
      readers: new Set(),
      disconnectSignal: disconnect.signal,
    };
    this.#sessions.set(key, session);
    reply.stream.onClose = () => {
      this.#sessions.delete(key);
      disconnect.abort();
      for (const reader of session.readers) reader.cancel().catch(() => {});
    };
    const { request } = caller;
    const { pathname } = new URL(getBaseUrl(config, request) + new URL(request.url).pathname);
    reply.stream.sendNamedEvent("endpoint", `${pathname}?${SESSION_PARAMETER}=${uuid}`);
    return reply;
  }

  async #acceptMessage(caller: AuthorizedRequest): Promise<Reply> {
    const { config, dispatcher } = this.services;
    const body = await readBytes(caller.request, config.limits.max_body_bytes);
    const release = takeBodyReservation(caller.request);
    const uuid = new URL(caller.request.url).searchParams.get(SESSION_PARAMETER);
    const session = this.#sessions.get(getSessionKey(caller, uuid));
    const createErrorReply = (caller: AuthorizedRequest, error: unknown): Reply =>
      dispatcher.createErrorReply(caller, parseIfJson(new TextDecoder().decode(body)), error);
    if (!session) {
      release?.();
      return createErrorReply(
        caller,
        new RpcError(RPC.invalidRequest, UNKNOWN_SESSION_MESSAGE, 404),
      );
    }
    const sessionCaller = addSessionHeader(caller, session.header);
    const handleMessage = async (): Promise<void> => {
      const reply = await this.dispatchBody(this.services, sessionCaller, body, release)
        .catch((error) =>
          // The POST has been answered, so no HTTP challenge can be sent.
          createErrorReply(
            sessionCaller,
            error instanceof ScopeError ? new RpcError(RPC.invalidRequest, error.message) : error,
          )
        );
      const header = reply.headers?.[SESSION_HEADER];
      if (header) session.header = replaceSessionUuid(header, uuid!);
      await forwardReply(reply, session);
    };
    // The message outlives its POST, whose signal aborts once that is answered.
    const requester = getRequester();
    runAsRequester({
      key: requester.key,
      hopCount: requester.hopCount,
      signal: session.disconnectSignal,
      get activeRequestId() {
        return requester.activeRequestId;
      },
    }, handleMessage);
    return { status: 202 };
  }
}

/** Never rejects. */
async function forwardReply({ text, stream }: Reply, session: SseSession): Promise<void> {
  if (text !== undefined) session.stream.sendParts(getJsonParts(text));
  if (!stream) return;
  const reader = stream.response.body!.getReader();
  session.readers.add(reader);
  const chunks: Uint8Array[] = [];
  while (!session.stream.isClosed) {
    const { value } = await reader.read().catch(() => ({ value: undefined }));
    if (!value) break;
    // A large event comes in several chunks, and another reply must not be sent between them.
    chunks.push(value);
    if (value.at(-1) === LINE_FEED && (value.at(-2) ?? LINE_FEED) === LINE_FEED) {
      session.stream.sendEncoded(chunks.splice(0));
    }
  }
  session.readers.delete(reader);
  await reader.cancel().catch(() => {});
}
