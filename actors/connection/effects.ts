import { type Actor, fromPromise } from "xstate";
import { connectionMachine } from "../../machines/connection.ts";
import { ConnectionLease, LISTENER_REFUSED } from "../../src/connections/connection-lease.ts";
import type { ConnectionDirectory } from "../../src/connections/directory.ts";
import { discoverTools } from "../../src/connections/discovery/discovery.ts";
import type { Failure } from "../../src/upstreams/errors.ts";
import { listFeatures } from "../../src/upstreams/features.ts";
import type { Subscription, Upstream } from "../../src/upstreams/upstream.ts";
import { forgetHealth, readHealth, saveHealth } from "../../src/connections/status.ts";
import type { Content } from "../../src/content/content.ts";
import type { Leases } from "../../src/platform/leases/leases.ts";
import { logger } from "../../src/platform/log.ts";
import { hasJobs } from "../../src/store/tables/connection-jobs.ts";
import type { Transaction } from "../../src/store/engine/store.ts";
import { classifyFailure, type Operation } from "../supervisor/failure-policy.ts";
import { readPendingWork } from "./inputs.ts";
import { createOriginLimiter } from "./origin-limiter.ts";
import {
  readCredentialStatus,
  type UpstreamDependencies,
  UpstreamHandle,
} from "./upstream-handle.ts";

const log = logger("connections");

/** Concurrency limits for the discoveries that no admin requested. */
const BACKGROUND_DISCOVERIES = { total: 128, perOrigin: 16 };

/** New tools are stored together with the features, so those get only part of the timeout. */
const FEATURE_TIMEOUT_RATIO = 1 / 3;

/** Adds the resources that only a shared connection has. */
export class ConnectionHandle extends UpstreamHandle<Actor<typeof connectionMachine>> {
  /** The last lease acquired, which may have been lost since. */
  lease: ConnectionLease | undefined;
  subscription: Subscription | undefined;
  readonly #resourceSubscriptions = new Set<Subscription>();

  /** Closes `subscription` with `upstream`, whose sessions it would otherwise keep open. */
  trackSubscription(upstream: Upstream, subscription: Subscription): void {
    if (upstream !== this.upstream) return subscription.close();
    this.#resourceSubscriptions.add(subscription);
    Promise.allSettled([subscription.ended])
      .then(() => this.#resourceSubscriptions.delete(subscription));
  }

  override close(): Promise<void> {
    for (const subscription of this.#resourceSubscriptions) subscription.close();
    return super.close();
  }
}

export interface ConnectionDependencies extends UpstreamDependencies {
  content: Content;
  directory: ConnectionDirectory;
  leases: Leases;
  mayListen: boolean;
}

/** The connection chart, bound to real remotes. One machine serves every connection. */
export function bindConnectionMachine(
  dependencies: ConnectionDependencies,
  getHandle: (id: string) => ConnectionHandle,
): typeof connectionMachine {
  const { content, content: { store }, directory, leases } = dependencies;
  const runInBackground = createOriginLimiter(BACKGROUND_DISCOVERIES);

  function writeInBackground(
    id: string,
    write: (transaction: Transaction, handle: ConnectionHandle) => Promise<void>,
  ): void {
    const handle = getHandle(id);
    store.writeIn(handle.connection.repo, (transaction) => write(transaction, handle))
      .catch((error) => log.warn("Cannot save the state of {id}: {error}", { id, error }));
  }

  /** An error may contain a secret, so the chart receives only its classification. */
  function createEffect<Output, Input extends { id: string } = { id: string }>(
    operation: Operation,
    run: (handle: ConnectionHandle, signal: AbortSignal, input: Input) => Promise<Output>,
  ): ReturnType<typeof fromPromise<Output, Input>> {
    return fromPromise<Output, Input>(({ input, signal }) =>
      run(getHandle(input.id), signal, input).catch((error) =>
        Promise.reject(classifyFailure(signal.aborted ? signal.reason : error, operation))
      )
    );
  }

  return connectionMachine.provide({
    actors: {
      refreshToken: createEffect(
        "refresh",
        async (handle, _, { tokenId }: { id: string; tokenId?: string }) => {
          await handle.refreshToken(tokenId);
          return readCredentialStatus(dependencies, handle.connection);
        },
      ),
      probe: createEffect<void>("listing", async (handle, signal) => {
        await handle.listTools(signal);
        // If another instance saved the failure, this chart is healthy and runs no `saveHealth`.
        if ((await readHealth(store.reader, handle.connection)).status !== "degraded") return;
        await store.writeIn(
          handle.connection.repo,
          (transaction) => saveHealth(transaction, handle.connection, undefined),
        );
      }),

      discover: createEffect(
        "listing",
        async (handle, signal, { acceptEmpty }: { id: string; acceptEmpty: boolean }) => {
          const { connection, lease } = handle;
          const run = (): ReturnType<typeof discoverTools> => {
            signal.throwIfAborted();
            return discoverTools({
              content,
              directory,
              connection,
              lease: lease!,
              list: () => handle.listTools(signal),
              listFeatures: (listing) =>
                listFeatures(
                  handle.upstream,
                  listing,
                  {
                    timeoutMs: dependencies.getTimeouts(connection).control * FEATURE_TIMEOUT_RATIO,
                    signal,
                  },
                  (error) => classifyFailure(error, "listing").message,
                ),
              classifyFailure: (error) => classifyFailure(error, "listing"),
              acceptEmpty,
              signal,
            });
          };
          const hasQueuedJob = await hasJobs(store.reader, connection.id, "queued");
          return hasQueuedJob ? run() : runInBackground(new URL(connection.url).origin, run);
        },
      ),

      acquireLease: createEffect("authorization", async (handle, signal) => {
        const lease = await ConnectionLease.take(
          { store, directory, leases },
          handle.connection,
          signal,
        );
        try {
          const pendingWork = await readPendingWork(store.reader, handle.connection);
          signal.throwIfAborted();
          lease.lost.throwIfAborted();
          handle.lease = lease;
          lease.lost.addEventListener(
            "abort",
            () => handle.lease === lease && handle.send({ type: "lease.lost" }),
          );
          return pendingWork;
        } catch (error) {
          lease.release();
          throw error;
        }
      }),

      openListener: createEffect("subscription", async (handle, signal) => {
        const subscription = await handle.upstream.openSubscription?.(signal);
        if (signal.aborted) subscription?.close();
        else handle.subscription = subscription;
        return subscription !== undefined;
      }),

      holdListener: createEffect("subscription", async (handle, signal) => {
        const subscription = handle.subscription!;
        signal.addEventListener("abort", () => subscription.close());
        await subscription.ended;
      }),
    },
    actions: {
      releaseLease: ({ context }) => void getHandle(context.id).lease?.release(),
      closeListener: ({ context }) => getHandle(context.id).subscription?.close(),
      logRefusal: ({ context: { id } }) => log.warn(`{id}: ${LISTENER_REFUSED}`, { id }),
      relayNotice({ context: { id } }) {
        writeInBackground(
          id,
          (transaction, { connection: { repo, slug } }) =>
            transaction.record({ kind: "signal", topic: "notice", repo, subject: slug }),
        );
      },
      saveHealth({ context: { id, failure } }) {
        if (failure) log.debug("{id} is degraded: {message}", { id, message: failure.message });
        writeInBackground(
          id,
          (transaction, handle) =>
            saveHealth(transaction, handle.connection, failure as Failure | undefined),
        );
      },
      forgetHealth({ context: { id } }) {
        writeInBackground(
          id,
          (transaction, handle) => forgetHealth(transaction, handle.connection),
        );
      },
    },
  });
}
