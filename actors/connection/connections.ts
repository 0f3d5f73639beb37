import type { connectionMachine } from "../../machines/connection.ts";
import type {
  ConnectionContext,
  ConnectionEvent,
  ConnectionInput,
} from "../../machines/connection-context.ts";
import { publishedState } from "../../src/connections/connection-lease.ts";
import type { Connection } from "../../src/connections/definition.ts";
import { keyOf } from "../../src/connections/directory.ts";
import { ClassifiedError, type FailureCode, RemoteError } from "../../src/upstreams/errors.ts";
import type {
  LiveConnections,
  SubscriptionOpener,
  ToolRequest,
  UpstreamOperation,
} from "../../src/connections/connection-runtime.ts";
import type { Subscription, ToolListing } from "../../src/upstreams/upstream.ts";
import { readHealth } from "../../src/connections/status.ts";
import type { StateValue } from "../../src/platform/actor-directory.ts";
import { type JsonObject, sameJson } from "../../src/platform/json.ts";
import { CurrantError } from "../../src/platform/errors.ts";
import { logger } from "../../src/platform/log.ts";
import { pacer } from "../../src/platform/pace.ts";
import { type Change, isGapSignal } from "../../src/store/engine/changes.ts";
import { hasJobs } from "../../src/store/tables/connection-jobs.ts";
import type { ConnectionRef } from "../../src/store/tables/connection-tools.ts";
import { listRepos } from "../../src/store/nodes/workspaces.ts";
import type { ChangeOrigin } from "../../src/store/engine/store.ts";
import { bindConnectionMachine, type ConnectionDependencies, ConnectionHandle } from "./effects.ts";
import { getSettings, indexChangedConnections, mapPeerHealthToEvent } from "./inputs.ts";
import { readCredentialStatus } from "./upstream-handle.ts";
import { classifyFailure } from "../supervisor/failure-policy.ts";
import type { Registry } from "../supervisor/registry.ts";

const log = logger("connections");

/** After a restart, each connection starts this much later than the previous one. */
const RESTORE_STEP_MS = 10;

function getActorId(ref: ConnectionRef): string {
  return `connection:${keyOf(ref)}`;
}

/** The values whose change invalidates the protocol session and the health. */
function getSessionTarget(
  { url, enabled, auth_kind, static_auth, session }: Connection,
  grantId: string | undefined,
): unknown {
  return [url, enabled, auth_kind, static_auth, session, grantId];
}

function holdsLease({ actor }: ConnectionHandle): boolean {
  return actor.getSnapshot().matches({ lease: "held" });
}

/** Keeps one actor running for each connection in the store, and lets calls use them. */
export class Connections implements LiveConnections {
  readonly #running = new Map<string, ConnectionHandle>();
  /** The latest reconciliation of each connection that has one running. They run in sequence. */
  readonly #reconciling = new Map<string, Promise<void>>();
  readonly #machine: typeof connectionMachine;
  #closed = false;

  constructor(
    private readonly dependencies: ConnectionDependencies,
    private readonly registry: Registry,
    private readonly onCrash: () => void,
  ) {
    this.#machine = bindConnectionMachine(dependencies, (id) => this.#running.get(id)!);
  }

  /** Starts every stored connection that is not running. */
  async restore(): Promise<void> {
    const pace = pacer();
    let startAt = Date.now();
    for (const { repo_id: repo } of await listRepos(this.dependencies.content.store.reader)) {
      for (const { slug } of await this.dependencies.directory.list(repo)) {
        if (this.#running.has(getActorId({ repo, slug }))) continue;
        await this.#reconcile(
          { repo, slug },
          (startAt += RESTORE_STEP_MS) + Math.random() * RESTORE_STEP_MS,
        );
        await pace();
      }
    }
  }

  handleChanges(changes: readonly Change[], origin: ChangeOrigin): void {
    if (changes.some(isGapSignal)) {
      for (const { connection } of this.#running.values()) this.#reconcile(connection);
      this.restore().catch(this.onCrash);
    }
    for (const ref of indexChangedConnections(changes).values()) this.#reconcile(ref);
    for (const change of changes) {
      if (change.kind !== "signal") continue;
      const handle = this.#running.get(getActorId({ repo: change.repo, slug: change.subject! }));
      if (!handle) continue;
      if (change.topic === "notice" && holdsLease(handle)) {
        handle.send({ type: "tools.changed" });
      }
      if (change.topic === "health" && origin === "elsewhere") this.#compareHealth(handle);
    }
  }

  sweepTokens(): void {
    for (const handle of this.#running.values()) {
      if (handle.connection.auth_kind === "oauth") handle.send({ type: "token.sweep" });
    }
  }

  /** Waits for running refreshes, because each has spent a refresh token, then stops every actor. */
  async closeAll(): Promise<void> {
    this.#closed = true;
    await Promise.all(this.#reconciling.values());
    await Promise.all([...this.#running].map(async ([id, handle]) => {
      await handle.waitUntilSettled();
      await this.#stop(id);
    }));
  }

  call(connection: Connection, request: ToolRequest): Promise<JsonObject> {
    return this.#use(connection, (handle) => handle.callTool(request), request.signal);
  }

  run<Result>(
    connection: Connection,
    operation: UpstreamOperation<Result>,
    signal?: AbortSignal,
  ): Promise<Result> {
    const timeoutMs = this.dependencies.getTimeouts(connection).call;
    return this.#use(connection, ({ upstream }) => operation(upstream, timeoutMs), signal);
  }

  subscribe(
    connection: Connection,
    open: SubscriptionOpener,
    signal?: AbortSignal,
  ): Promise<Subscription | undefined> {
    return this.#use(connection, async (handle) => {
      const { upstream } = handle;
      const subscription = await open(upstream);
      if (subscription) handle.trackSubscription(upstream, subscription);
      return subscription;
    }, signal);
  }

  async #use<Result>(
    connection: Connection,
    send: (handle: ConnectionHandle) => Promise<Result>,
    signal: AbortSignal | undefined,
  ): Promise<Result> {
    const handle = await this.#require(connection);
    const snapshot = handle.actor.getSnapshot();
    if (snapshot.value.health !== "healthy") throw createRefusal(snapshot.context);
    try {
      return await send(handle);
    } catch (cause) {
      const error = new ClassifiedError(classifyFailure(cause, "call", connection), cause);
      if (signal?.aborted || handle.connection.url !== connection.url) throw error;
      handle.send({ type: "request.failed", error: error.failure });
      await this.dependencies.grants.rememberChallenge(connection, error.evidence);
      throw error;
    }
  }

  async test(connection: Connection): Promise<ToolListing> {
    const handle = await this.#require(connection);
    const report = (event: ConnectionEvent): void => {
      if (connection.enabled && handle.connection.url === connection.url) handle.send(event);
    };
    try {
      const listing = await handle.testConnection();
      report({ type: "remote.answered" });
      return listing;
    } catch (cause) {
      const failure = classifyFailure(cause, "listing");
      report({ type: "request.failed", error: failure });
      throw cause instanceof CurrantError ? cause : new ClassifiedError(failure, cause);
    }
  }

  async getState(connection: Connection): Promise<StateValue | undefined> {
    await this.#reconciling.get(getActorId(connection));
    const handle = this.#running.get(getActorId(connection));
    const { feed, reader } = this.dependencies.content.store;
    const own = !feed || (handle && holdsLease(handle));
    return (own ? undefined : await publishedState(reader, connection)) ??
      handle?.actor.getSnapshot().value;
  }

  #compareHealth(handle: ConnectionHandle): void {
    readHealth(this.dependencies.content.store.reader, handle.connection).then((health) => {
      const degraded = handle.actor.getSnapshot().matches({ health: "degraded" });
      const event = mapPeerHealthToEvent(health, { degraded, holdsLease: holdsLease(handle) });
      if (event) handle.send(event);
    }).catch((error) => log.warn("Cannot read a connection's health: {error}", { error }));
  }

  async #require(connection: Connection): Promise<ConnectionHandle> {
    const id = getActorId(connection);
    await (this.#reconciling.get(id) ??
      (this.#running.has(id) || this.#reconcile(connection, Date.now())));
    const handle = this.#running.get(id);
    if (handle) return handle;
    const error = new RemoteError("The connection is not running.", { code: "transient_error" });
    throw new ClassifiedError(classifyFailure(error, "call"));
  }

  /** Updates the actor from the store. `restoreAt` is its start time, unless it was just saved. */
  #reconcile(ref: ConnectionRef, restoreAt?: number): Promise<void> {
    const id = getActorId(ref);
    const reconciliation = (this.#reconciling.get(id) ?? Promise.resolve())
      .then(() => this.#closed ? undefined : this.#apply(ref, restoreAt))
      .catch(async (error) => {
        log.error("Cannot reconcile {id}: {error}", { id, error });
        await this.#stop(id);
        this.onCrash();
      })
      .finally(() => this.#reconciling.get(id) === reconciliation && this.#reconciling.delete(id));
    this.#reconciling.set(id, reconciliation);
    return reconciliation;
  }

  async #apply(ref: ConnectionRef, restoreAt: number | undefined): Promise<void> {
    const [id, db] = [getActorId(ref), this.dependencies.content.store.reader];
    const connection = await this.dependencies.directory.find(ref.repo, ref.slug);
    if (connection?.invalid) {
      log.warn("{id} is invalid and offers no tools: {error}", { id, error: connection.error });
    }
    if (!connection || connection.invalid) return void this.#stop(id);
    const { grantId, ...grant } = await readCredentialStatus(this.dependencies, connection);
    const hasQueuedJob = await hasJobs(db, connection.id, "queued");
    const settings = getSettings(connection);
    const handle = this.#running.get(id);
    if (handle?.connection.id !== connection.id) {
      const { mayListen } = this.dependencies;
      const input = { id, settings, grant, startAt: restoreAt ?? Date.now(), mayListen };
      this.#stop(id);
      return this.#start(connection, input, grantId);
    }
    const before = handle.connection;
    const resetSession = !sameJson(
      getSessionTarget(before, handle.grantId),
      getSessionTarget(connection, grantId),
    );
    handle.grantId = grantId;
    handle.update(connection);
    if (resetSession) handle.close();
    handle.send({ type: "configured", settings, grant });
    if (resetSession) handle.send({ type: "reset" });
    const saved = connection.refresh_policy.on_save &&
      (resetSession || !sameJson(before, connection));
    if (hasQueuedJob || saved) handle.send({ type: "discovery.requested" });
  }

  #start(connection: Connection, input: ConnectionInput, grantId: string | undefined): void {
    const { id } = input;
    const { repo, slug } = connection;
    const actor = this.registry.create(this.#machine, {
      id,
      kind: "connection",
      repo,
      input,
      describe: ({ context: { failure, settings } }) => ({
        slug,
        enabled: settings.enabled,
        error_code: failure?.code,
        error: failure?.message,
      }),
      onEnd: (crashed) => {
        if (!crashed) return;
        this.#stop(id);
        this.onCrash();
      },
    });
    const handle = new ConnectionHandle(this.dependencies, connection, actor);
    handle.grantId = grantId;
    this.#running.set(id, handle);
    actor.subscribe({ next: ({ value }) => handle.lease?.publish(value), error() {} });
    actor.start();
  }

  async #stop(id: string): Promise<void> {
    const handle = this.#running.get(id);
    if (!handle) return;
    handle.actor.stop();
    this.#running.delete(id);
    handle.subscription?.close();
    await Promise.all([handle.lease?.release(), handle.close()]);
  }
}

/** The error of a call in `health.degraded`, or in `health.disabled`, where there is no failure. */
function createRefusal({ failure, retryAt }: ConnectionContext): ClassifiedError {
  const { code, message } = failure ?? { code: "config_error", message: "It is disabled." };
  const retryAfterMs = Math.max(retryAt - Date.now(), 0);
  const error = new RemoteError(message, { code: code as FailureCode, retryAfterMs, unsent: true });
  return new ClassifiedError(classifyFailure(error, "call"));
}
