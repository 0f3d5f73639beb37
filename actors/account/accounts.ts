import { LRUCache } from "lru-cache";
import { type Actor, fromPromise } from "xstate";
import { accountMachine } from "../../machines/account.ts";
import type {
  PersonalCalls,
  SubscriptionOpener,
  ToolRequest,
  UpstreamOperation,
} from "../../src/connections/connection-runtime.ts";
import type { Connection } from "../../src/connections/definition.ts";
import { keyOf } from "../../src/connections/directory.ts";
import type { PersonalConnection } from "../../src/connections/user-connection.ts";
import { type JsonObject, sameJson } from "../../src/platform/json.ts";
import { type Change, isGapSignal } from "../../src/store/engine/changes.ts";
import { buildAccountSubject } from "../../src/store/tables/connection-records.ts";
import { ClassifiedError, type Failure, RemoteError } from "../../src/upstreams/errors.ts";
import type { Subscription } from "../../src/upstreams/upstream.ts";
import { indexChangedConnections } from "../connection/inputs.ts";
import {
  readCredentialStatus,
  type UpstreamDependencies,
  UpstreamHandle,
} from "../connection/upstream-handle.ts";
import { classifyFailure } from "../supervisor/failure-policy.ts";
import type { Registry } from "../supervisor/registry.ts";
import { DEADLINES } from "../supervisor/timeout-policy.ts";

type AccountHandle = UpstreamHandle<Actor<typeof accountMachine>>;

function canReuse({ actor, connection: current }: AccountHandle, next: Connection): boolean {
  return current.id === next.id && current.url === next.url &&
    current.auth_kind === next.auth_kind && sameJson(current.static_auth, next.static_auth) &&
    !actor.getSnapshot().hasTag("unauthorized");
}

/** Counts `subscription` as a running call, and closes it if the account is retired or changes. */
function holdSubscription(handle: AccountHandle, subscription: Subscription): void {
  const { actor, grantId } = handle;
  const observer = actor.subscribe((snapshot) => {
    const isStale = snapshot.context.retired || snapshot.hasTag("unauthorized");
    if (isStale || handle.grantId !== grantId) subscription.close();
  });
  handle.send({ type: "call.started" });
  Promise.allSettled([subscription.ended]).then(() => {
    observer.unsubscribe();
    handle.send({ type: "call.ended" });
  });
}

/**
 * Gives each user their own actor, client and protocol session. No event is sent to the
 * connection's actor, so a personal account cannot change its health.
 */
export class AccountActors implements PersonalCalls {
  readonly #current = new Map<string, AccountHandle>();
  /** The current handles, and the retired ones that still have running calls. */
  readonly #all = new Set<AccountHandle>();
  /** By connection id, the keys of the accounts that hold a session at a stateful upstream. */
  readonly #stateful = new Map<string, LRUCache<string, true>>();
  #nextId = 1;

  constructor(
    private readonly dependencies: UpstreamDependencies,
    private readonly registry: Registry,
  ) {}

  call(connection: PersonalConnection, request: ToolRequest): Promise<JsonObject> {
    return this.#use(connection, (handle) => handle.callTool(request));
  }

  run<Result>(
    connection: PersonalConnection,
    operation: UpstreamOperation<Result>,
  ): Promise<Result> {
    const timeoutMs = this.dependencies.getTimeouts(connection).call;
    return this.#use(connection, ({ upstream }) => operation(upstream, timeoutMs));
  }

  subscribe(
    connection: PersonalConnection,
    open: SubscriptionOpener,
  ): Promise<Subscription | undefined> {
    return this.#use(connection, async (handle) => {
      const subscription = await open(handle.upstream);
      if (subscription) holdSubscription(handle, subscription);
      return subscription;
    });
  }

  async #use<Result>(
    connection: PersonalConnection,
    send: (handle: AccountHandle) => Promise<Result>,
  ): Promise<Result> {
    const key = `${connection.repo}/${buildAccountSubject(connection.slug, connection.holder)}`;
    const existing = this.#current.get(key);
    if (existing && !canReuse(existing, connection)) this.#retire(key);
    const handle = this.#current.getOrInsertComputed(key, () => this.#start(connection, key));
    if (handle.connection.refresh_policy !== connection.refresh_policy) handle.update(connection);
    handle.send({ type: "call.started" });
    try {
      let snapshot = handle.actor.getSnapshot();
      if (snapshot.hasTag("pending")) snapshot = await handle.waitUntilSettled();
      if (snapshot.hasTag("unauthorized")) {
        throw new ClassifiedError(snapshot.context.authFailure as Failure);
      }
      return await send(handle);
    } catch (cause) {
      const error = new ClassifiedError(classifyFailure(cause, "call", connection), cause);
      await this.dependencies.grants.rememberChallenge(connection, error.evidence);
      throw error;
    } finally {
      if (this.#current.get(key) === handle && handle.upstream.isStateful?.()) {
        this.#trackSession(connection.id, key);
      }
      handle.send({ type: "call.ended" });
    }
  }

  handleChanges(changes: readonly Change[]): void {
    const [hasGap, changed] = [changes.some(isGapSignal), indexChangedConnections(changes)];
    for (const handle of hasGap || changed.size > 0 ? this.#all : []) {
      if (!hasGap && !changed.has(keyOf(handle.connection))) continue;
      handle.update(handle.connection);
      handle.send({ type: "configured" });
    }
    for (const change of changes) {
      if (change.kind !== "signal" || change.topic !== "account") continue;
      const handle = this.#current.get(`${change.repo}/${change.subject}`);
      handle?.update(handle.connection);
      handle?.send({ type: "account.changed" });
    }
  }

  /** Waits for running refreshes, because each has spent a refresh token. */
  async closeAll(): Promise<void> {
    await Promise.all([...this.#all].map(async (handle) => {
      await handle.waitUntilSettled();
      const closing = handle.close();
      handle.actor.stop();
      await closing;
    }));
  }

  /** Keeps a connection within `maxSessions`, by retiring its least recently used account. */
  #trackSession(connectionId: string, key: string): void {
    this.#stateful.getOrInsertComputed(connectionId, () =>
      new LRUCache({
        max: this.dependencies.sessionLimits.maxSessions,
        disposeAfter: (_, evictedKey, reason) => reason === "evict" && this.#retire(evictedKey),
      })).set(key, true);
  }

  #untrackSession(connectionId: string, key: string): void {
    const keys = this.#stateful.get(connectionId);
    keys?.delete(key);
    if (keys?.size === 0) this.#stateful.delete(connectionId);
  }

  #retire(key: string): void {
    const handle = this.#current.get(key);
    this.#current.delete(key);
    handle?.send({ type: "retired" });
  }

  async #authorize(handle: AccountHandle, signal: AbortSignal): Promise<void> {
    const { state, grantId } = await readCredentialStatus(this.dependencies, handle.connection);
    if (state !== "connected") {
      const evidence = { code: "auth_expired", unsent: state === "none" } as const;
      throw new RemoteError("No account is connected.", evidence);
    }
    if (signal.aborted || grantId === handle.grantId) return;
    // A replaced account may be another identity, which must not inherit the protocol session.
    handle.grantId = grantId;
    handle.update(handle.connection);
    handle.close();
  }

  #start(connection: PersonalConnection, key: string): AccountHandle {
    const { repo, slug, holder } = connection;
    const rejectClassified = (error: unknown): Promise<never> =>
      Promise.reject(classifyFailure(error, "authorization"));
    const machine = accountMachine.provide({
      delays: DEADLINES,
      actors: {
        authorize: fromPromise(({ signal }) =>
          this.#authorize(handle, signal).catch(rejectClassified)
        ),
        refreshToken: fromPromise(({ input }) =>
          handle.refreshToken(input).catch(rejectClassified)
        ),
      },
    });
    const actor = this.registry.create(machine, {
      id: `account:${repo}/${slug}/${this.#nextId++}`,
      kind: "account",
      repo,
      input: undefined,
      describe: () => ({ slug, caller: holder.id }),
      onEnd: () => {
        if (this.#current.get(key) === handle) this.#current.delete(key);
        if (!this.#current.has(key)) this.#untrackSession(connection.id, key);
        this.#all.delete(handle);
        handle.close();
      },
    });
    const handle: AccountHandle = new UpstreamHandle(this.dependencies, connection, actor);
    this.#all.add(handle);
    actor.start();
    return handle;
  }
}
