import { setTimeout as delay } from "node:timers/promises";
import type { JsonObject } from "../../platform/json.ts";
import { logger } from "../../platform/log.ts";
import type { SendRequest } from "../features/feature-requests.ts";
import type { FeatureSource } from "../features/feature-source.ts";
import type { EntryRoute } from "../features/resource-routes.ts";
import { findSubscriptionRoute, subscribeAtRemote } from "../features/subscribe-remote.ts";
import type { AuthorizedCaller } from "../server-authorization.ts";

const log = logger("mcp");

/** A change of one URI reopens only its batch. */
const BATCH_SIZE = 50;
/** How long a stream holds back its notifications for a subscription that is being opened. */
const OPEN_WAIT_MS = 2000;
const [MIN_BACKOFF_MS, MAX_BACKOFF_MS] = [250, 30_000];

export interface RemoteEvents {
  onUpdated(uri: string): void;
  onLog(params: JsonObject): void;
  /** A subscription has failed or ended, so `update` must run again. */
  onInterrupted(): void;
}

export interface RemoteCaller extends AuthorizedCaller {
  send: SendRequest;
}

/** Whose log messages a stream carries. `subscribed`: the connections that serve one of its URIs. */
export type LogSources = "none" | "subscribed" | "all";

/** One subscription at a connection. Without `routes`, it is for log messages. */
interface Batch {
  source: FeatureSource;
  /** By the URI that the client subscribed to. */
  routes: [uri: string, route: EntryRoute][];
}

interface BatchState extends Batch {
  controller: AbortController;
  failureCount: number;
  /** When to open it. Undefined while it is open, or if the remote has no stream. */
  retryAt?: number;
}

function getBatchKey({ source: { connection }, routes }: Batch): string {
  return JSON.stringify([connection.id, connection.identity, routes.map(([uri]) => uri)]);
}

function listBatches(
  { server, principal }: RemoteCaller,
  routes: Map<string, EntryRoute>,
  logs: LogSources,
): Batch[] {
  if (server.error !== undefined) return [];
  const bySource = Map.groupBy(routes, ([, { source }]) => source);
  const resourceBatches = [...bySource].flatMap(([source, all]) =>
    [...Map.groupBy(all, (_, index) => Math.floor(index / BATCH_SIZE)).values()]
      .map((routes) => ({ source, routes }))
  );
  // The messages of a shared session may concern another caller.
  const logSources = server.catalog.features.listSources(principal).filter((source) =>
    (logs === "all" || (logs === "subscribed" && bySource.has(source))) &&
    source.stored.capabilities.logging &&
    (source.connection.identity === "user" || source.connection.session !== "shared")
  );
  return [...resourceBatches, ...logSources.map((source) => ({ source, routes: [] }))];
}

/** The subscriptions that one client's stream holds at connections. Its actor times the retries. */
export class RemoteSubscriptions {
  #caller: RemoteCaller | undefined;
  #routes = new Map<string, EntryRoute>();
  #batches = new Map<string, BatchState>();
  #isClosed = false;

  constructor(
    private readonly events: RemoteEvents,
    /** How the first attempt at each subscription is audited. */
    private readonly auditKind: "proxy" | "read",
  ) {}

  /** The URIs that the client subscribed to, and that a connection serves. */
  get uris(): string[] {
    return [...this.#routes.keys()];
  }

  /** The subscribed URI that is `uri` or one of its parents. */
  findSubscribedUri(uri: string): string | undefined {
    return this.#routes.has(uri)
      ? uri
      : this.#routes.keys().find((parent) => uri.startsWith(parent));
  }

  /** Makes the subscriptions match `uris` and the caller's rights. Returns the next retry's time. */
  async update(caller: RemoteCaller, uris: string[], logs: LogSources): Promise<number> {
    if (this.#isClosed) return Infinity;
    this.#caller = caller;
    this.#routes = new Map(uris.flatMap((uri) => {
      const route = findSubscriptionRoute(caller.server, caller.principal, uri);
      return route ? [[uri, route]] : [];
    }));
    const previous = this.#batches;
    this.#batches = new Map(
      listBatches(caller, this.#routes, logs).map((batch) => {
        const key = getBatchKey(batch);
        const state = previous.get(key) ??
          { controller: new AbortController(), failureCount: 0, retryAt: 0 };
        return [key, Object.assign(state, batch)];
      }),
    );
    const states = [...this.#batches.values()];
    const opening = states.filter(({ retryAt = Infinity }) => retryAt <= Date.now())
      .map((state) => this.#open(caller, state));
    // A replaced batch closes last, so that the remote stays subscribed to the URIs that remain.
    if (opening.length > 0) {
      await Promise.race([Promise.all(opening), delay(OPEN_WAIT_MS, undefined, { ref: false })]);
    }
    for (const [key, { controller }] of previous) if (!this.#batches.has(key)) controller.abort();
    return Math.min(...states.map(({ retryAt = Infinity }) => retryAt));
  }

  close(): void {
    this.#isClosed = true;
    for (const { controller } of this.#batches.values()) controller.abort();
  }

  async #open({ send }: RemoteCaller, state: BatchState): Promise<void> {
    const { source, routes, failureCount, controller: { signal } } = state;
    state.retryAt = undefined;
    const { result, subscription } = await subscribeAtRemote(send, source, {
      remoteUris: routes.map(([, { remoteUri }]) => remoteUri),
      kind: failureCount === 0 && routes.length > 0 ? this.auditKind : "read",
      signal,
      onUpdated: (remoteUri) => this.#handleUpdate(state, remoteUri),
      onLog: routes.length === 0 ? this.events.onLog : undefined,
    }).catch((error) => {
      log.warn("Cannot subscribe at {slug}: {error}", { slug: source.entry.slug, error });
      return { result: undefined, subscription: undefined };
    });
    if (result?.kind !== "result") return this.#scheduleRetry(state);
    if (!subscription) return;
    // A resource may have changed during the interruption.
    if (failureCount > 0) routes.forEach(([uri]) => this.events.onUpdated(uri));
    const openedAt = Date.now();
    Promise.allSettled([subscription.ended]).then(() => {
      if (Date.now() - openedAt > MAX_BACKOFF_MS) state.failureCount = 0;
      this.#scheduleRetry(state);
    });
  }

  #scheduleRetry(state: BatchState): void {
    if (state.controller.signal.aborted) return;
    const backoffMs = Math.min(MIN_BACKOFF_MS * 2 ** state.failureCount++, MAX_BACKOFF_MS);
    // Jitter, because one failure interrupts the subscriptions of every stream.
    state.retryAt = Date.now() + backoffMs * (1 - Math.random() / 2);
    this.events.onInterrupted();
  }

  /** Reports `remoteUri` in the form in which the client subscribed to it or to its parent. */
  #handleUpdate({ source, routes }: Batch, remoteUri: string): void {
    const { server, principal } = this.#caller!;
    const features = server.error === undefined ? server.catalog.features : undefined;
    if (!features?.hasResource(source, principal, remoteUri)) return;
    const uris = routes.filter(([, route]) => remoteUri.startsWith(route.remoteUri))
      .map(([uri, route]) => uri + remoteUri.slice(route.remoteUri.length));
    for (const uri of new Set(uris)) this.events.onUpdated(uri);
  }
}
