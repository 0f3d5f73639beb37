import type { Principal } from "../../access/principal.ts";
import type { Content } from "../../content/content.ts";
import { EventStream } from "../../platform/event-stream.ts";
import type { JsonObject } from "../../platform/json.ts";
import { META, type RequestId } from "../../protocol/constants.ts";
import { MAIN, type WorkspaceRef } from "../../store/nodes/workspaces.ts";
import { findLogLevel, listSubscribedUris } from "../../store/tables/subscriptions.ts";
import { listFunctionWorkspaces, topic } from "./topics.ts";
import type { AuthorizedCaller } from "../server-authorization.ts";
import { buildResultMeta } from "../../protocol/modern-codec.ts";
import { encodeResult } from "../../protocol/json-rpc.ts";
import { findSubscribableResource } from "../methods/resources.ts";
import { listConnectionSlugs } from "../catalog/server-definition.ts";
import type { ServerRef } from "../catalog/servers.ts";
import type { SendRequest } from "../features/feature-requests.ts";
import { DEFAULT_LOG_LEVEL } from "../methods/log-levels.ts";
import { createNotifiers, type Notifiers } from "../methods/notifications.ts";
import { RemoteSubscriptions } from "./remote-subscriptions.ts";
import { getVersionAfterRecheck, ResourceVersionCache, shouldNotify } from "./resource-versions.ts";

/** What a client subscribed to, with `subscriptions/listen` or with a session's GET stream. */
export type SubscriptionFilter =
  | { requestId: RequestId; tools: boolean; uris: string[] | undefined }
  | { session: string | undefined };

interface Watch {
  workspace: WorkspaceRef;
  path: string;
  topic: string;
  version?: string;
}

/** Runs each subscription as an actor, until it closes. */
export interface SubscriptionHost {
  /** Throws if the stream limit is reached. */
  open(subscription: ClientSubscription): void;
  /** Resolves when the session's stream, if it has one, follows what is stored now. */
  refreshSession(repo: string, session: string): Promise<void>;
}

/** How a subscription reaches its actor. */
export interface SubscriptionEvents {
  onResourceUpdated(uri: string): void;
  /** `authorize` must run again. */
  onStale(): void;
}

/** Closures over the caller's credential, which therefore stays out of the actor. */
export interface CallerHandle {
  reauthenticate(): Promise<AuthorizedCaller>;
  createSender(caller: AuthorizedCaller): SendRequest;
}

function serializeScopes({ scopes, readOnly }: Principal): string {
  return JSON.stringify([[...scopes].sort(), readOnly]);
}

/** Encodes and authorizes one listen stream. Its actor controls the timing. */
export class ClientSubscription {
  readonly stream = new EventStream();
  readonly ref: ServerRef;
  readonly caller: string;
  events: SubscriptionEvents | undefined;
  readonly #serverMeta: JsonObject;
  #watches = new Map<string, Watch>();
  #scopes: string;
  /** Created when the stream first needs a connection. */
  #remote: RemoteSubscriptions | undefined;
  #logging: Notifiers["logging"];

  constructor(
    private readonly content: Content,
    { server, principal }: AuthorizedCaller,
    private readonly handle: CallerHandle,
    private readonly filter: SubscriptionFilter,
  ) {
    this.ref = { repo: server.repo, branch: server.branch, slug: server.slug };
    this.#serverMeta = server.error === undefined ? buildResultMeta(server.definition) : {};
    this.caller = principal.id;
    this.#scopes = serializeScopes(principal);
  }

  get session(): string | undefined {
    return "session" in this.filter ? this.filter.session : undefined;
  }

  /** The URIs held in memory. A session's URIs are known only after `authorize`. */
  get uris(): string[] {
    return "uris" in this.filter ? this.filter.uris ?? [] : this.#listFollowedUris();
  }

  get watchCount(): number {
    return this.#listFollowedUris().length;
  }

  /**
   * Throws if the caller may no longer use the server. Otherwise updates the watches, and calls
   * `join` with the stream's topics before it reads any resource, so that no change is missed.
   * `refreshAt` is when the credential expires, or a subscription at a connection is retried.
   */
  async authorize(
    join: (topics: string[]) => void,
  ): Promise<{ refreshAt: number | undefined; scopesChanged: boolean }> {
    const { server, principal } = await this.handle.reauthenticate();
    const { repo, branch } = server;
    const requestedUris = "uris" in this.filter
      ? this.filter.uris ?? []
      : this.session
      ? await listSubscribedUris(this.content.store.reader, this.session)
      : [];
    this.#watches = new Map(requestedUris.flatMap((uri) => {
      const address = findSubscribableResource(server, uri);
      if (!address) return [];
      const workspace = { repo, branch, workspace: address.workspace };
      const watch = this.#watches.get(uri) ??
        { workspace, path: address.path, topic: topic.node(workspace, address.path) };
      return [[uri, watch]];
    }));
    const definition = server.error === undefined ? server.definition : undefined;
    const remoteUris = requestedUris.filter((uri) => !this.#watches.has(uri));
    const logLevel = this.session && server.error === undefined && server.catalog.hasUpstreams
      ? await findLogLevel(this.content.store.reader, this.session)
      : undefined;
    const needsUpstreams = remoteUris.length > 0 || logLevel !== undefined;
    const functionWorkspaces = listFunctionWorkspaces(definition?.data.workspaces ?? []);
    join([
      topic.repo(repo),
      topic.caller(repo, principal.id),
      topic.server(repo, branch, server.nodeId),
      ...(branch === MAIN ? [] : [topic.branches(repo)]),
      ...functionWorkspaces.map((workspace) => topic.functions({ repo, branch, workspace })),
      ...(definition ? listConnectionSlugs(definition) : []).map((slug) =>
        topic.connection(repo, slug)
      ),
      ...(needsUpstreams ? [topic.upstreams(repo)] : []),
      ...(this.session ? [topic.session(this.session)] : []),
      ...this.#watches.values().map((watch) => watch.topic),
    ]);
    const versions = new ResourceVersionCache(this.content);
    for (const watch of this.#watches.values()) {
      const version = await versions.getVersion(principal, watch.workspace, watch.path);
      watch.version = getVersionAfterRecheck(watch.version, version);
    }
    const scopesChanged = this.#scopes !== (this.#scopes = serializeScopes(principal));
    const retryAt = needsUpstreams || this.#remote
      ? await this.#updateRemote({ server, principal }, remoteUris, logLevel)
      : Infinity;
    const refreshAt = Math.min(principal.expiresAt ?? Infinity, retryAt);
    return { refreshAt: refreshAt === Infinity ? undefined : refreshAt, scopesChanged };
  }

  /** The watched URIs in `changedTopics` whose change is visible to the caller. */
  async listChangedUris(
    changedTopics: ReadonlySet<string>,
    versions: ResourceVersionCache,
  ): Promise<string[]> {
    const { server, principal } = await this.handle.reauthenticate();
    const uris: string[] = [];
    for (const [uri, watch] of this.#watches) {
      if (!changedTopics.has(watch.topic) || !findSubscribableResource(server, uri)) continue;
      const version = await versions.getVersion(principal, watch.workspace, watch.path);
      if (shouldNotify(watch.version, version)) uris.push(uri);
      watch.version = version;
    }
    return uris;
  }

  acknowledge(): void {
    // A GET stream has no acknowledgement, but its headers are sent only with the first chunk.
    if (!("requestId" in this.filter)) return this.stream.keepAlive();
    const [{ tools }, resourceSubscriptions] = [this.filter, this.#listFollowedUris()];
    const notifications = {
      ...(tools && { toolsListChanged: true }),
      ...(resourceSubscriptions.length > 0 && { resourceSubscriptions }),
    };
    this.stream.send(this.#encodeNotification("subscriptions/acknowledged", { notifications }));
  }

  notify({ tools, uris }: { tools: boolean; uris: string[] }): void {
    const notifications = uris.filter((uri) =>
      this.#watches.has(uri) || this.#remote?.findSubscribedUri(uri)
    )
      .map((uri) => this.#encodeNotification("resources/updated", { uri }));
    if (tools && (!("tools" in this.filter) || this.filter.tools)) {
      notifications.push(this.#encodeNotification("tools/list_changed", {}));
    }
    if (notifications.length > 0) this.stream.send(...notifications);
  }

  /** Responds to the listen request, which tells the client that the stream ended normally. */
  finish(): void {
    if ("requestId" in this.filter) {
      const _meta = { ...this.#serverMeta, ...this.#buildMeta()._meta };
      const result = JSON.stringify({ resultType: "complete", _meta });
      this.stream.send(encodeResult(this.filter.requestId, result));
    }
    this.stream.close();
  }

  /** Releases the stream and the subscriptions at connections. */
  close(): void {
    this.events = undefined;
    this.#remote?.close();
    this.stream.events = {};
    this.stream.close();
  }

  #listFollowedUris(): string[] {
    return [...this.#watches.keys(), ...this.#remote?.uris ?? []];
  }

  /** Returns when a failed subscription is due to be retried. */
  #updateRemote(caller: AuthorizedCaller, uris: string[], logLevel?: string): Promise<number> {
    if (!this.events) return Promise.resolve(Infinity);
    const { stream, session } = this;
    const sendLog = (text: string): void => void (stream.behind || stream.send(text));
    this.#logging = createNotifiers({ logLevel: logLevel ?? DEFAULT_LOG_LEVEL }, sendLog).logging;
    const remote: RemoteSubscriptions = this.#remote ??= new RemoteSubscriptions({
      // While the reader is behind, what is held must stay within the size of the subscription.
      onUpdated: (uri) =>
        this.events?.onResourceUpdated((stream.behind && remote.findSubscribedUri(uri)) || uri),
      onLog: (params) => this.#logging?.onMessage(params),
      onInterrupted: () => this.events?.onStale(),
      // A session's `resources/subscribe` request has its own entry.
    }, session ? "read" : "proxy");
    const logs = !session ? "none" : logLevel ? "all" : "subscribed";
    return remote.update({ ...caller, send: this.handle.createSender(caller) }, uris, logs);
  }

  #buildMeta(): { _meta?: JsonObject } {
    return "requestId" in this.filter
      ? { _meta: { [META.subscriptionId]: this.filter.requestId } }
      : {};
  }

  #encodeNotification(name: string, params: JsonObject): string {
    const method = `notifications/${name}`;
    return JSON.stringify({ jsonrpc: "2.0", method, params: { ...this.#buildMeta(), ...params } });
  }
}
