/** MCP's Streamable HTTP transport: one POST for each message, answered with JSON or with SSE. */
import { setTimeout as delay } from "node:timers/promises";
import type { Egress } from "../../../platform/egress/egress.ts";
import { EgressError } from "../../../platform/egress/errors.ts";
import { getHeader, isEventStream } from "../../../platform/egress/messages.ts";
import type { JsonObject } from "../../../platform/json.ts";
import {
  encodeHeaderValue,
  getParameterValue,
  type HeaderParameter,
  listHeaderParameters,
  NAME_PARAMETERS,
} from "../../../protocol/header-parameters.ts";
import { decodeUtf8, parseMessages } from "../../../protocol/relayed-json.ts";
import { LATEST_CODEC } from "../../../protocol/versions.ts";
import { RemoteError } from "../../errors.ts";
import type { Subscription, UpstreamOptions } from "../../upstream.ts";
import { buildRequest } from "../channel.ts";
import { createBodyError, createProtocolError, type HttpResponse } from "../error-responses.ts";
import { holdStreamOpen, readUntilResponse, type StreamPosition } from "./events.ts";
import type {
  Connector,
  MessageHandler,
  MessageSource,
  OutgoingMessage,
  RequestContext,
  SessionState,
  Transport,
} from "../transport.ts";
import { createSseFallback } from "./http-sse.ts";
import { type HttpRequest, HttpSender } from "./sender.ts";

const DEFAULT_RESUME_DELAY_MS = 1000;
const MIN_RESUME_DELAY_MS = 50;

const headerParametersBySchema = new WeakMap<JsonObject, HeaderParameter[]>();

export function createHttpConnector(options: UpstreamOptions): Connector {
  return {
    name: new URL(options.url).host,
    isDuplex: false,
    connect: () => new StreamableHttpTransport(new HttpSender(options)),
    getFallback: (error) => createSseFallback(options, error),
  };
}

class StreamableHttpTransport implements Transport {
  readonly name: string;

  constructor(private readonly sender: HttpSender) {
    this.name = sender.url.host;
  }

  async sendRequest(
    session: SessionState,
    request: OutgoingMessage,
    context: RequestContext,
    onMessage: MessageHandler,
  ): Promise<{ message: JsonObject; source: MessageSource }> {
    let response = await this.sender.send(buildPost(session, request, context), context);
    const { source } = response;
    if (!isEventStream(response)) {
      return { message: await readJsonBody(response, session, onMessage), source };
    }
    const position: StreamPosition = {};
    const isResumable = (): boolean => !!position.lastEventId && session.codec.resumesStreams;
    while (true) {
      const message = await readUntilResponse(response, onMessage, position).catch((error) => {
        const isReset = error instanceof EgressError && error.reason === "reset";
        if (!isReset || !isResumable()) throw error;
      });
      if (message) return { message, source };
      if (!isResumable()) {
        throw createProtocolError(`${response.url.host} ended its reply without an answer`);
      }
      response = await this.#resumeStream(session, position, context);
    }
  }

  async sendMessage(
    session: SessionState,
    message: OutgoingMessage,
    context: RequestContext,
  ): Promise<void> {
    (await this.sender.send(buildPost(session, message), context)).body.cancel();
  }

  async openStream(
    session: SessionState,
    request: OutgoingMessage | undefined,
    context: RequestContext,
    onMessage: MessageHandler,
  ): Promise<Subscription | undefined> {
    const httpRequest = request ? buildPost(session, request) : buildGet(session);
    const response = await this.sender.send({ ...httpRequest, holdOpen: true }, context);
    if (isEventStream(response)) return holdStreamOpen(response, onMessage, !request);
    if (request) await readJsonBody(response, session, onMessage);
    else response.body.cancel();
  }

  async close(session: SessionState | undefined, context: RequestContext): Promise<void> {
    if (!session?.sessionId) return;
    const headers = buildSessionHeaders(session);
    (await this.sender.send({ method: "DELETE", headers }, context)).body.cancel();
  }

  /** Requests the rest of a response stream that the server closed early. */
  async #resumeStream(
    session: SessionState,
    { retryMs = DEFAULT_RESUME_DELAY_MS, lastEventId }: StreamPosition,
    context: RequestContext,
  ): Promise<HttpResponse> {
    const { remainingMs, signal } = context.deadline;
    const delayMs = Math.min(Math.max(retryMs, MIN_RESUME_DELAY_MS), remainingMs + 1);
    // After an abort or at the deadline, `send` throws.
    await delay(delayMs, null, { signal }).catch(() => {});
    try {
      const response = await this.sender.send(buildGet(session, lastEventId), context);
      if (isEventStream(response)) return response;
      response.body.cancel();
      throw createProtocolError(`${response.url.host} gave no stream`);
    } catch (error) {
      if (!(error instanceof RemoteError)) throw error;
      // The status is dropped, so that a 404 is not taken as proof that the request never ran.
      const message = `The reply broke off and cannot be resumed. ${error.message}`;
      throw new RemoteError(message, { code: "transient_error" });
    }
  }
}

/** Returns the JSON-RPC response in a body that is not a stream. */
async function readJsonBody(
  response: HttpResponse,
  { codec }: SessionState,
  onMessage: MessageHandler,
): Promise<JsonObject> {
  const chunks = await response.body.chunks();
  const messages = parseMessages(chunks);
  const [match] = messages?.filter((message) => onMessage(message, response.source)) ?? [];
  if (match) return match;
  throw createBodyError(response, decodeUtf8(chunks), messages, codec.version !== undefined);
}

function buildSessionHeaders({ codec, sessionId }: SessionState): Record<string, string> {
  const headers: Record<string, string> = {};
  if (codec.version) headers["mcp-protocol-version"] = codec.version;
  if (sessionId) headers["mcp-session-id"] = sessionId;
  return headers;
}

function buildPost(
  session: SessionState,
  message: OutgoingMessage,
  { tool, trace }: Partial<RequestContext> = {},
): HttpRequest {
  const headers = Object.assign(buildSessionHeaders(session), trace);
  headers["accept"] = "application/json, text/event-stream";
  headers["content-type"] = "application/json";
  if (message.method) headers["mcp-method"] = message.method;
  const name = message.params?.[NAME_PARAMETERS.get(message.method!) ?? ""];
  if (typeof name === "string") headers["mcp-name"] = encodeHeaderValue(name);
  if (tool) {
    const parameters = headerParametersBySchema
      .getOrInsertComputed(tool.inputSchema, listHeaderParameters);
    for (const parameter of parameters) {
      const value = getParameterValue(parameter, message.params?.arguments);
      if (value !== undefined) headers[parameter.header] = encodeHeaderValue(value);
    }
  }
  return { method: "POST", headers, body: JSON.stringify(message) };
}

function buildGet(session: SessionState, lastEventId?: string): HttpRequest {
  const headers = Object.assign(buildSessionHeaders(session), { accept: "text/event-stream" });
  if (lastEventId) headers["last-event-id"] = lastEventId;
  return { method: "GET", headers };
}

/** Sends one request without a credential, to learn whether and how the server asks for one. */
export async function probeChallenge(
  url: string,
  egress: Egress,
): Promise<{ status: number; challenge?: string }> {
  // A server may allow an anonymous handshake and still protect its tools.
  const session = { codec: LATEST_CODEC };
  const request = buildPost(session, buildRequest(session, 1, "tools/list", {}));
  const response = await egress.request(url, request);
  response.body.cancel();
  return { status: response.status, challenge: getHeader(response, "www-authenticate") };
}
