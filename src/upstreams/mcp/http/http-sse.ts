/**
 * The HTTP+SSE transport of 2024-11-05. One GET stream carries every message of the server, and its
 * first event names the URL to which the client posts.
 */
import { setTimeout as delay } from "node:timers/promises";
import { OperationDeadline } from "../../../platform/egress/deadline.ts";
import { isEventStream } from "../../../platform/egress/messages.ts";
import { LATEST_INITIALIZE_CODEC } from "../../../protocol/versions.ts";
import { RemoteError } from "../../errors.ts";
import type { Credential, UpstreamOptions } from "../../upstream.ts";
import {
  createDuplexConnector,
  type MessageStream,
  type MessageStreamListener,
} from "../duplex-transport.ts";
import type { HttpResponse } from "../error-responses.ts";
import type { Connector, MessageSource, OutgoingMessage, RequestContext } from "../transport.ts";
import { createRateMeter, readEvents } from "./events.ts";
import { addSecrets, HttpSender } from "./sender.ts";

/** The statuses of a rejected `initialize` after which the specification tries this transport. */
const FALLBACK_STATUSES = new Set<number | undefined>([400, 404, 405]);
/** A server sends `endpoint` at once. A stream without it belongs to another transport. */
const ENDPOINT_TIMEOUT_MS = 3000;

/**
 * The connector to try after Streamable HTTP has failed with `handshakeError`. If the server does
 * not have this transport either, it fails with that error.
 */
export function createSseFallback(
  options: UpstreamOptions,
  handshakeError: unknown,
): Connector | undefined {
  if (!(handshakeError instanceof RemoteError)) return undefined;
  if (!FALLBACK_STATUSES.has(handshakeError.evidence.status)) return undefined;
  const connector = createDuplexConnector(
    new URL(options.url).host,
    async (_owner, listener, context) => {
      const stream = new SseStream(options, listener);
      if (await stream.open(context)) return stream;
      throw handshakeError;
    },
  );
  // 2026-07-28 does not have this transport, and `server/discover` stalls some older servers.
  return { ...connector, expectedCodec: LATEST_INITIALIZE_CODEC };
}

class SseStream implements MessageStream {
  readonly #sender: HttpSender;
  /** The ids of the requests that await a response. */
  readonly #pendingIds = new Set<string>();
  /** The values of the first credential and of the one before the current, after a renewal. */
  readonly #earlierSecrets: string[] = [];
  #credential: Credential | undefined;
  #source: MessageSource;
  #response: HttpResponse | undefined;
  #endpoint: URL | undefined;

  constructor(options: UpstreamOptions, private readonly listener: MessageStreamListener) {
    const onSend = (credential?: Credential): void => this.#setCredential(credential);
    this.#sender = new HttpSender(options, { isStateful: true, onSend });
    this.#source = { name: this.#sender.url.host };
  }

  /** Returns false if the URL does not serve this transport. */
  async open(context: RequestContext): Promise<boolean> {
    const headers = { accept: "text/event-stream" };
    const response = this.#response = await this.#sender
      .send({ method: "GET", headers, holdOpen: true }, context).catch((error) => {
        if (isRetryableOrUnauthorized(error)) throw error;
        return undefined;
      });
    const reference = response && isEventStream(response) &&
      await this.#readEndpoint(response, context);
    const endpoint = reference ? URL.parse(reference, response.url) : undefined;
    if (endpoint?.origin === this.#sender.url.origin) {
      this.#endpoint = endpoint;
      return true;
    }
    await this.close();
    if (!reference) return false;
    const message = `The endpoint event of ${this.#source.name} names a URL on another origin, ` +
      "to which no request is sent";
    throw new RemoteError(message, { code: "config_error" });
  }

  async send(message: OutgoingMessage, context: RequestContext): Promise<void> {
    const { id, method, params } = message;
    if (method === "notifications/cancelled") this.#pendingIds.delete(String(params?.requestId));
    else if (method && id !== undefined) this.#pendingIds.add(String(id));
    const headers = { ...context.trace, "content-type": "application/json" };
    const body = JSON.stringify(message);
    try {
      const request = { method: "POST", url: this.#endpoint, headers, body } as const;
      // Reading the body to its end keeps the socket for the next request.
      (await this.#sender.send(request, context)).body.chunks().catch(() => {});
    } catch (error) {
      if (method) this.#pendingIds.delete(String(id));
      throw error;
    }
  }

  close(): Promise<void> {
    this.#response?.body.cancel();
    return Promise.resolve();
  }

  /** Starts reading the stream. Returns the data of its `endpoint` event, if that comes in time. */
  #readEndpoint(response: HttpResponse, context: RequestContext): Promise<string | undefined> {
    const { name } = this.#source;
    const { promise: endpoint, resolve } = Promise.withResolvers<string | undefined>();
    const ended = readEvents(this.#throttle(response.body), (message) => {
      if (message.method === undefined) this.#pendingIds.delete(String(message.id));
      this.listener.onMessage(message, this.#source);
    }, { onEndpoint: resolve });
    ended.then(
      () => new RemoteError(`${name} closed its event stream`, { code: "transient_error" }),
      (error) => error,
    ).then((error) => {
      resolve(undefined);
      this.listener.onClose(error);
    });
    const timeoutMs = Math.min(ENDPOINT_TIMEOUT_MS, context.deadline.remainingMs);
    return new OperationDeadline(name, timeoutMs).race(() => endpoint).catch(() => undefined);
  }

  /** While no request is pending, no deadline ends a flood, so it is read no faster than the limit. */
  async *#throttle(chunks: AsyncIterable<Uint8Array>): AsyncGenerator<Uint8Array> {
    const exceedsRate = createRateMeter();
    for await (const chunk of chunks) {
      if (this.#pendingIds.size === 0 && exceedsRate(chunk)) await delay(1000);
      yield chunk;
    }
  }

  /** A message names no HTTP request, so each recently sent credential is redacted from it. */
  #setCredential(credential: Credential | undefined): void {
    if (credential === this.#credential) return;
    const [secrets, previous] = [this.#earlierSecrets, this.#credential?.value];
    if (previous) secrets[Math.min(secrets.length, 1)] = previous;
    this.#credential = credential;
    const { name } = this.#source;
    this.#source = { name, credential: previous ? addSecrets(credential, secrets) : credential };
  }
}

/** Whether the GET failed for a reason other than that the URL has no such stream. */
function isRetryableOrUnauthorized(error: unknown): boolean {
  if (!(error instanceof RemoteError)) return true;
  const { status = 401 } = error.evidence;
  return status === 401 || status === 403 || status === 429 || status > 501;
}
