import { type AnyActor, type AnyMachineSnapshot, waitFor } from "xstate";
import type { AccountEvent } from "../../machines/account.ts";
import {
  type ConnectionEvent,
  type CredentialStatus,
  NO_TOKEN,
} from "../../machines/connection-context.ts";
import type { RequestTimeouts, ToolRequest } from "../../src/connections/connection-runtime.ts";
import { bearer, type StaticCredentials } from "../../src/connections/credentials.ts";
import type { Connection } from "../../src/connections/definition.ts";
import type { OAuthClients } from "../../src/connections/oauth/clients.ts";
import { readUrlRevision, requireUrl } from "../../src/connections/sealed-urls.ts";
import type { Egress } from "../../src/platform/egress/egress.ts";
import type { JsonObject } from "../../src/platform/json.ts";
import type { Store } from "../../src/store/engine/store.ts";
import type { Secrets } from "../../src/store/tables/secrets.ts";
import type { SessionLimits } from "../../src/upstreams/caller-sessions.ts";
import { ClassifiedError, RemoteError } from "../../src/upstreams/errors.ts";
import { createUpstream } from "../../src/upstreams/factory.ts";
import { requireNoLoop } from "../../src/upstreams/loops.ts";
import { callTool, listTools } from "../../src/upstreams/tools.ts";
import type {
  Credential,
  ToolListing,
  Upstream,
  UpstreamOptions,
} from "../../src/upstreams/upstream.ts";
import type { ProcessActors } from "../process/processes.ts";

export interface UpstreamDependencies {
  store: Store;
  secrets: Secrets;
  egress: Egress;
  credentials: StaticCredentials;
  grants: OAuthClients;
  sessionLimits: SessionLimits;
  processes: ProcessActors;
  getTimeouts(connection: Connection): RequestTimeouts;
}

interface LoadedCredential {
  credential: Credential;
  tokenId?: string;
  expiresAt?: number;
}

interface CredentialCache {
  loading: Promise<LoadedCredential | undefined>;
  isLoaded?: boolean;
  value?: LoadedCredential;
}

/** `grantId` changes when the credential or a secret in the URL is replaced. */
export async function readCredentialStatus(
  { store, credentials, grants }: UpstreamDependencies,
  connection: Connection,
): Promise<CredentialStatus & { grantId?: string }> {
  const status: CredentialStatus & { grantId?: string } = connection.auth_kind === "none"
    ? { state: "unneeded", renewable: false }
    : await (connection.auth_kind === "static" ? credentials : grants).status(connection);
  const urlRevision = await readUrlRevision(store.reader, connection);
  return urlRevision ? { ...status, grantId: `${status.grantId} ${urlRevision}` } : status;
}

/**
 * The client and decrypted credential of a connection or account actor, which must stay out of its
 * context. The actor's state decides what a request does: it fails in a state tagged
 * `unauthorized`, and after it reports a stale token it waits while the state is tagged `pending`.
 */
export class UpstreamHandle<TActor extends AnyActor = AnyActor> {
  /** The grant that the protocol session was opened with. */
  grantId: string | undefined;
  #timeouts: RequestTimeouts;
  #upstream: Upstream | undefined;
  #credentialCache: CredentialCache | undefined;

  constructor(
    private readonly dependencies: UpstreamDependencies,
    public connection: Connection,
    readonly actor: TActor,
  ) {
    this.#timeouts = dependencies.getTimeouts(connection);
  }

  get upstream(): Upstream {
    return this.#upstream ??= this.#createUpstream();
  }

  send(event: ConnectionEvent | AccountEvent): void {
    if (this.actor.getSnapshot().status === "active") this.actor.send(event);
  }

  /** Resolves with the first snapshot that is not `pending`, or with the last if the actor stops. */
  waitUntilSettled(): Promise<AnyMachineSnapshot> {
    const actor: AnyActor = this.actor;
    return waitFor(actor, (snapshot) => snapshot.status !== "active" || !snapshot.hasTag("pending"))
      .catch(() => actor.getSnapshot());
  }

  /** Applies changed settings, and has the credential read again. */
  update(connection: Connection): void {
    this.connection = connection;
    this.#timeouts = this.dependencies.getTimeouts(connection);
    this.#credentialCache = undefined;
  }

  callTool(request: ToolRequest): Promise<JsonObject> {
    return callTool(this.upstream, { ...request, timeoutMs: this.#timeouts.call });
  }

  async listTools(signal?: AbortSignal, upstream = this.upstream): Promise<ToolListing> {
    const { connection } = this;
    const listing = await listTools(upstream, { timeoutMs: this.#timeouts.control, signal })
      .catch(async (error) => {
        if (error instanceof RemoteError) {
          await this.dependencies.grants.rememberScopes(connection, error.evidence);
        }
        throw error;
      });
    return requireNoLoop(this.connection.id, listing);
  }

  /** Lists the tools on a new session, so that the handshake is tested too. */
  testConnection(): Promise<ToolListing> {
    const upstream = this.#createUpstream();
    return this.listTools(undefined, upstream).finally(() => void upstream.close());
  }

  /** Replaces the access token `staleTokenId`, which is by default the current one. */
  async refreshToken(staleTokenId?: string): Promise<void> {
    try {
      const tokenId = staleTokenId ?? (await this.#loadCredential())?.tokenId;
      await this.dependencies.grants.refresh(this.connection, tokenId);
    } finally {
      this.#credentialCache = undefined;
    }
  }

  /** Ends the protocol sessions. A later request opens a new one. */
  async close(): Promise<void> {
    const upstream = this.#upstream;
    this.#upstream = undefined;
    await upstream?.close();
  }

  #createUpstream(): Upstream {
    const { url, id, holder, transport } = this.connection;
    const { egress, sessionLimits, processes } = this.dependencies;
    return createUpstream({
      url,
      id,
      egress,
      timeoutMs: this.#timeouts.control,
      sessionLimits,
      isPersonal: !!holder,
      getCredential: () => this.#getCredential(url),
      renewCredential: (rejected) => this.#renewCredential(rejected),
      // Proxies follow the tool list of the shared credential, not that of a personal account.
      onToolsChanged: () => holder || this.send({ type: "tools.changed" }),
    }, transport === "stdio" ? processes.createSource(this.connection) : undefined);
  }

  /** Synchronous once the credential is loaded, unless it is a stale token. */
  #getCredential(url: string): ReturnType<UpstreamOptions["getCredential"]> {
    const cache = this.#credentialCache;
    if (cache?.isLoaded && !this.#isStale(cache.value)) {
      return this.#requireUsable(url, cache.value);
    }
    return this.#loadCredential()
      .then((loaded) => this.#isStale(loaded) ? this.#reportStaleToken(loaded) : loaded)
      .then((loaded) => this.#requireUsable(url, loaded));
  }

  #isStale(loaded: LoadedCredential | undefined): boolean {
    return this.connection.auth_kind === "oauth" &&
      (!loaded || (loaded.expiresAt ?? Infinity) <= Date.now());
  }

  #requireUsable(url: string, loaded: LoadedCredential | undefined): Credential | undefined {
    const { auth_kind } = this.connection;
    if (this.actor.getSnapshot().hasTag("unauthorized") || (!loaded && auth_kind !== "none")) {
      const message = auth_kind === "static" ? "No credential is set." : "It is not authorized.";
      throw new RemoteError(message, { code: "auth_expired" });
    }
    // A client briefly outlives a change of `url`, and must never get the new URL's credential.
    if (this.connection.url === url) return loaded?.credential;
    throw new RemoteError("The connection's address has changed.", { code: "transient_error" });
  }

  async #renewCredential(rejected: Credential | undefined): Promise<boolean> {
    const isNew = (loaded: LoadedCredential | undefined): boolean =>
      !!loaded && loaded.credential.value !== rejected?.value;
    if (this.connection.auth_kind === "none") return false;
    const loaded = await this.#loadCredential();
    return isNew(loaded) ||
      (this.connection.auth_kind === "oauth" && isNew(await this.#reportStaleToken(loaded)));
  }

  /** Returns the credential as it is after the refresh, if the actor starts or has started one. */
  async #reportStaleToken(stale?: LoadedCredential): Promise<LoadedCredential | undefined> {
    this.send({ type: "token.stale", tokenId: stale?.tokenId ?? NO_TOKEN });
    const { authFailure } = (await this.waitUntilSettled()).context;
    if (authFailure) throw new ClassifiedError(authFailure);
    return this.#loadCredential();
  }

  #loadCredential(): Promise<LoadedCredential | undefined> {
    const cache: CredentialCache = this.#credentialCache ??= {
      loading: this.#readCredential().then((value) => {
        Object.assign(cache, { isLoaded: true, value });
        return value;
      }, (error) => {
        if (this.#credentialCache === cache) this.#credentialCache = undefined;
        throw error;
      }),
    };
    return cache.loading;
  }

  async #readCredential(): Promise<LoadedCredential | undefined> {
    const { connection, dependencies: { store, secrets, credentials, grants } } = this;
    const url = await requireUrl(store.reader, secrets, connection);
    const secretUrl = url === connection.url ? undefined : { url: new URL(url) };
    if (connection.auth_kind === "none") return secretUrl && { credential: secretUrl };
    if (connection.auth_kind === "static") {
      const headers = await credentials.read(connection);
      return headers && { credential: { ...headers, ...secretUrl } };
    }
    const token = await grants.accessToken(connection);
    if (!token) return undefined;
    const credential = { ...bearer(token.value), ...secretUrl };
    return { credential, tokenId: token.id, expiresAt: token.expiresAt };
  }
}
