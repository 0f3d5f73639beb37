/** Opens the streams on which a server reports changes to its lists and its resources. */
import { OperationDeadline } from "../../platform/egress/deadline.ts";
import { EgressError } from "../../platform/egress/errors.ts";
import { isObject, type JsonObject } from "../../platform/json.ts";
import { RPC } from "../../protocol/constants.ts";
import { RemoteError } from "../errors.ts";
import type { ResourceSubscriptionOptions, Subscription } from "../upstream.ts";
import { buildRequest, getResult, isResponseTo, type NotificationListener } from "./channel.ts";
import { hasFeature, type Session } from "./handshake.ts";
import { isSessionExpired } from "./session-errors.ts";
import type { MessageHandler, RequestContext } from "./transport.ts";

const LISTS = ["tools", "prompts", "resources"];

/** The HTTP statuses with which servers report that they have no such stream. */
const UNSUPPORTED_STATUSES = new Set<number | undefined>([400, 404, 405, 406, 415, 501]);

/** How many subscriptions of a session follow each URI. The server holds only one for all. */
const subscriberCounts = new WeakMap<Session, Map<string, number>>();

export function subscribeToListChanges(
  session: Session,
  context: RequestContext,
): Promise<Subscription | undefined> {
  const lists = LISTS.filter((list) => hasFeature(session, list, "listChanged"));
  if (session.codec.listensWithGet) {
    return lists.length > 0 ? holdSessionStream(session, context) : Promise.resolve(undefined);
  }
  const filter = Object.fromEntries(
    ["tools", ...lists].map((list) => [`${list}ListChanged`, true]),
  );
  return sendListenRequest(session, filter, context);
}

export async function subscribeToResources(
  session: Session,
  uris: readonly string[],
  { onUpdated, onLog }: ResourceSubscriptionOptions,
  context: RequestContext,
): Promise<Subscription | undefined> {
  const listener: NotificationListener = (method, params) => {
    const { uri } = params;
    if (method === "notifications/message") onLog?.(params);
    if (method !== "notifications/resources/updated" || typeof uri !== "string") return;
    // Other subscriptions may share the session.
    if (uris.some((subscribed) => isSameOrBelow(uri, subscribed))) onUpdated(uri);
  };
  if (!session.codec.listensWithGet) {
    if (uris.length === 0) return undefined;
    return sendListenRequest(session, { resourceSubscriptions: uris }, context, [listener]);
  }
  const { listeners } = session.channel;
  let subscription: Subscription | undefined;
  listeners.add(listener);
  try {
    subscription = await sendSubscribeRequests(session, uris, context);
    return subscription;
  } finally {
    Promise.allSettled([subscription?.ended]).then(() => listeners.delete(listener));
  }
}

function isSameOrBelow(uri: string, parentUri: string): boolean {
  return uri === parentUri || uri.startsWith(parentUri.replace(/\/?$/, "/"));
}

/** Returns the subscription if the server acknowledges a member of `filter` before the deadline. */
async function sendListenRequest(
  session: Session,
  filter: JsonObject,
  context: RequestContext,
  listeners: NotificationListener[] = [],
): Promise<Subscription | undefined> {
  const { channel } = session;
  const id = channel.createId();
  const request = buildRequest(session, id, "subscriptions/listen", { notifications: filter });
  const { promise: isAcknowledged, resolve, reject } = Promise.withResolvers<boolean>();
  const onMessage: MessageHandler = (message, source) => {
    const { method, params } = message;
    if (method === "notifications/subscriptions/acknowledged") {
      const accepted = isObject(params) ? params.notifications : undefined;
      resolve(isObject(accepted) && Object.keys(filter).some((key) => accepted[key]));
    } else if (method === undefined && isResponseTo(message, id)) {
      getResult(message, source);
      return true;
    } else channel.handleMessage(message, source, [], listeners);
    return false;
  };
  try {
    const subscription = await channel.transport.openStream(session, request, context, onMessage);
    if (!subscription) return undefined;
    subscription.ended.then(() => resolve(false), reject);
    const { remainingMs, signal } = context.deadline;
    const timer = setTimeout(() => resolve(false), remainingMs);
    if (await isAcknowledged.finally(() => clearTimeout(timer))) return subscription;
    subscription.close();
    if (signal?.aborted) throw new EgressError("aborted", "The request was cancelled");
  } catch (error) {
    if (!isStreamUnsupported(error) || isSessionExpired(session, error)) throw error;
  }
}

/** Subscribes to each URI in a 2025 session, and unsubscribes when the subscription ends. */
async function sendSubscribeRequests(
  session: Session,
  uris: readonly string[],
  context: RequestContext,
): Promise<Subscription | undefined> {
  const subscription = await holdSessionStream(session, context);
  if (!subscription) return undefined;
  const { channel } = session;
  const counts = subscriberCounts.getOrInsertComputed(session, () => new Map());
  for (const uri of uris) counts.set(uri, (counts.get(uri) ?? 0) + 1);
  const subscribing = (async (): Promise<void> => {
    for (const uri of uris) {
      await channel.sendRequest(session, "resources/subscribe", { uri }, context).catch((error) => {
        // One URI that the server rejects must not end the subscription to the others.
        const isRejected = error instanceof RemoteError && error.evidence.rpc;
        if (!isRejected || isSessionExpired(session, error)) throw error;
      });
    }
  })();
  Promise.allSettled([subscription.ended, subscribing]).then(() => unsubscribe(session, uris));
  try {
    await subscribing;
    return subscription;
  } catch (error) {
    subscription.close();
    throw error;
  }
}

/** Never rejects. */
async function unsubscribe(session: Session, uris: readonly string[]): Promise<void> {
  const { channel } = session;
  const counts = subscriberCounts.get(session)!;
  const deadline = new OperationDeadline(channel.transport.name, channel.options.timeoutMs);
  for (const uri of uris) {
    if (counts.set(uri, counts.get(uri)! - 1).get(uri)! > 0) continue;
    counts.delete(uri);
    await channel.sendRequest(session, "resources/unsubscribe", { uri }, { deadline })
      .catch(() => {});
  }
}

async function holdSessionStream(
  session: Session,
  context: RequestContext,
): Promise<Subscription | undefined> {
  const { channel } = session;
  try {
    return await channel.sessionStream.hold(context.deadline.signal);
  } catch (error) {
    if (error instanceof RemoteError && error.evidence.status === 409) {
      // The server has not yet noticed that the session's previous stream is closed.
      throw new RemoteError(error.message, { code: "transient_error" });
    }
    if (!isStreamUnsupported(error)) throw error;
    // An expired session gets the same statuses. A request distinguishes the two cases.
    await channel.sendRequest(session, "ping", {}, context).catch((pingError) => {
      if (pingError instanceof EgressError || isSessionExpired(session, pingError)) throw pingError;
    });
  }
}

export function isStreamUnsupported(error: unknown): boolean {
  if (!(error instanceof RemoteError)) return false;
  const { status, rpc } = error.evidence;
  return UNSUPPORTED_STATUSES.has(status) || rpc?.code === RPC.methodNotFound;
}
