/** A transport over one two-way message stream, which all requests of a session share. */
import { Deadline } from "../../platform/egress/deadline.ts";
import { isObject, type JsonObject } from "../../platform/json.ts";
import { META } from "../../protocol/constants.ts";
import type { SessionOwner } from "../caller-sessions.ts";
import { RemoteError } from "../errors.ts";
import type { Subscription } from "../upstream.ts";
import type {
  Connector,
  MessageHandler,
  MessageSource,
  OutgoingMessage,
  RequestContext,
  SessionState,
  Transport,
} from "./transport.ts";

/** A process, or an HTTP+SSE connection. */
export interface MessageStream {
  /** A rejection fails only the request that `message` is. */
  send(message: OutgoingMessage, context: RequestContext): Promise<void> | void;
  /** Called when the first request starts, and when the last one ends. */
  setBusy?(isBusy: boolean): void;
  /** The same for subscriptions. */
  setSubscribed?(isSubscribed: boolean): void;
  close(): Promise<void>;
}

export interface MessageStreamListener {
  onMessage(message: JsonObject, source: MessageSource): void;
  /** Every pending request fails with `error`. The next request opens a new stream. */
  onClose(error: Error): void;
}

/** It must settle by `context.deadline`. The owner's previous stream may still be closing. */
export type OpenMessageStream = (
  owner: SessionOwner | undefined,
  listener: MessageStreamListener,
  context: RequestContext,
) => Promise<MessageStream>;

interface Receiver {
  kind: "request" | "subscription";
  onMessage(message: JsonObject, source: MessageSource): void;
  onError(error: Error): void;
}

export function createDuplexConnector(name: string, openStream: OpenMessageStream): Connector {
  return {
    name,
    isDuplex: true,
    async connect(owner, onMessage, context): Promise<Transport> {
      const router = new MessageRouter(onMessage);
      return new DuplexTransport(name, await openStream(owner, router, context), router);
    },
  };
}

/** The id of the request that a response, a progress report or a subscribed change belongs to. */
function findRequestId({ id, method, params }: JsonObject): unknown {
  if (method === undefined) return id;
  if (!isObject(params)) return undefined;
  if (method === "notifications/progress") return params.progressToken;
  return isObject(params._meta) ? params._meta[META.subscriptionId] : undefined;
}

/** Passes each incoming message to the receiver of its request. */
class MessageRouter implements MessageStreamListener {
  /** By request id. A symbol is the key of a subscription that sent no request. */
  readonly receivers = new Map<number | symbol, Receiver>();
  closeError: Error | undefined;

  constructor(private readonly onUnsolicited: MessageHandler) {}

  onMessage(message: JsonObject, source: MessageSource): void {
    const id = findRequestId(message);
    // Some servers return a numeric id as a string.
    const receiver = this.receivers.get(typeof id === "string" ? Number(id) : id as number);
    if (receiver) receiver.onMessage(message, source);
    else this.onUnsolicited(message, source);
  }

  onClose(error: Error): void {
    this.closeError ??= error;
    for (const receiver of this.receivers.values()) receiver.onError(error);
  }
}

class DuplexTransport implements Transport {
  readonly #receiverCounts = { request: 0, subscription: 0 };

  constructor(
    readonly name: string,
    private readonly stream: MessageStream,
    private readonly router: MessageRouter,
  ) {}

  get isClosed(): boolean {
    return this.router.closeError !== undefined;
  }

  sendRequest(
    _session: SessionState,
    request: OutgoingMessage,
    context: RequestContext,
    onMessage: MessageHandler,
  ): Promise<{ message: JsonObject; source: MessageSource }> {
    return new Promise((resolve, reject) => {
      if (this.router.closeError) throw this.router.closeError;
      const id = request.id as number;
      const { signal } = context.deadline;
      const deadline = new Deadline(this.name, context.deadline.requireRemainingMs(), signal);
      const release = (): void => {
        deadline.release();
        this.#removeReceiver(id);
      };
      const onError = (error: Error): void => {
        release();
        reject(error);
      };
      this.#addReceiver(id, {
        kind: "request",
        onError,
        onMessage(message, source): void {
          if (!onMessage(message, source)) return;
          release();
          resolve({ message, source });
        },
      });
      deadline.guard(onError);
      if (!signal?.aborted) this.stream.send(request, context)?.catch(onError);
    });
  }

  async sendMessage(
    _session: SessionState,
    message: OutgoingMessage,
    context: RequestContext,
  ): Promise<void> {
    if (this.router.closeError) throw this.router.closeError;
    await this.stream.send(message, context);
  }

  async openStream(
    session: SessionState,
    request: OutgoingMessage | undefined,
    context: RequestContext,
    onMessage: MessageHandler,
  ): Promise<Subscription> {
    if (this.router.closeError) throw this.router.closeError;
    const key = request ? request.id as number : Symbol();
    const { signal } = context.deadline;
    const { promise: ended, resolve, reject } = Promise.withResolvers<void>();
    const close = (): void => {
      if (!this.#removeReceiver(key)) return;
      resolve();
      if (!request) return;
      const params = { requestId: key };
      const message = { jsonrpc: "2.0", method: "notifications/cancelled", params } as const;
      this.sendMessage(session, message, { ...context, isBestEffort: true }).catch(() => {});
    };
    const onError = (error: Error): void => {
      this.#removeReceiver(key);
      reject(error);
    };
    this.#addReceiver(key, {
      kind: "subscription",
      onError,
      onMessage: (message, source): void => {
        try {
          if (onMessage(message, source) && this.#removeReceiver(key)) resolve();
        } catch (error) {
          onError(error as Error);
        }
      },
    });
    signal?.addEventListener("abort", close);
    // The stream may also fail before the caller awaits `ended`.
    ended.catch(() => {}).then(() => signal?.removeEventListener("abort", close));
    if (signal?.aborted) close();
    else if (request) await this.sendMessage(session, request, context).catch(onError);
    return { ended, close };
  }

  close(): Promise<void> {
    const message = `The session with ${this.name} was closed`;
    this.router.onClose(new RemoteError(message, { code: "transient_error" }));
    return this.stream.close();
  }

  #addReceiver(key: number | symbol, receiver: Receiver): void {
    this.router.receivers.set(key, receiver);
    if (++this.#receiverCounts[receiver.kind] === 1) this.#reportUse(receiver, true);
  }

  /** Returns false if `key` was already removed. */
  #removeReceiver(key: number | symbol): boolean {
    const receiver = this.router.receivers.get(key);
    if (!receiver) return false;
    this.router.receivers.delete(key);
    if (--this.#receiverCounts[receiver.kind] === 0) this.#reportUse(receiver, false);
    return true;
  }

  #reportUse({ kind }: Receiver, isInUse: boolean): void {
    if (kind === "request") this.stream.setBusy?.(isInUse);
    else this.stream.setSubscribed?.(isInUse);
  }
}
