import type { StateValue } from "../platform/actor-directory.ts";
import { sameJson } from "../platform/json.ts";
import type { Lease, Leases } from "../platform/leases/leases.ts";
import { readRecord, writeRecord } from "../store/tables/connection-records.ts";
import type { Sql } from "../store/engine/database.ts";
import type { Store } from "../store/engine/store.ts";
import type { Connection } from "./definition.ts";
import type { ConnectionDirectory } from "./directory.ts";

export const LISTENER_REFUSED: string =
  "Notifications are refused, as each node would open a listener of its own. " +
  'Set backend = "redis" under [locks], and url under [locks.redis], on every node.';

const REPUBLISH_MS = 1000;

export interface CustodyParts {
  store: Store;
  directory: ConnectionDirectory;
  leases: Leases;
}

/**
 * One node's charge of a connection: its discovery, its listener and its token sweep.
 *
 * A node that has stalled may not know that its lease has lapsed. So each holder puts a new fence
 * in the store, and its writes check in their own transaction that it still stands. Nothing that
 * Redis forgets can bring an old fence back.
 */
export class ConnectionLease implements Lease {
  readonly #lost = new AbortController();
  readonly #fence = crypto.randomUUID();
  #superseded = false;
  #state: StateValue | undefined;
  #publishing = false;

  private constructor(
    private readonly store: Store,
    private readonly repo: string,
    private readonly connectionId: string,
    private readonly lease: Lease,
  ) {
    lease.lost.addEventListener("abort", () => this.#lost.abort());
  }

  /** Waits for the connection's lease, and fences out whoever held it before. */
  static async take(
    { store, directory, leases }: CustodyParts,
    { id, repo, slug }: Connection,
    signal: AbortSignal,
  ): Promise<ConnectionLease> {
    const lease = await leases.acquire(`connection ${id}`, signal);
    const custody = new ConnectionLease(store, repo, id, lease);
    if (!store.feed) return custody;
    try {
      await store.writeIn(repo, async ({ db }) => {
        // A connection that was deleted meanwhile must leave no record behind.
        if ((await directory.readConnection(db, repo, slug)).id !== id) return;
        lease.lost.throwIfAborted();
        await writeRecord(db, id, "fence", custody.#fence);
      });
    } catch (error) {
      lease.release();
      throw error;
    }
    return custody;
  }

  get lost(): AbortSignal {
    return this.#lost.signal;
  }

  release(): Promise<void> {
    return this.lease.release();
  }

  /** Throws, and counts as losing the lease, if another holder's fence stands in `db`. */
  async require(db: Sql): Promise<void> {
    if (!this.store.feed || await readRecord(db, this.connectionId, "fence") === this.#fence) {
      return;
    }
    this.#superseded = true;
    this.#lost.abort();
    throw new Error("Another node has taken the connection over.");
  }

  /** Lets the other nodes show the state of this one's actor. Only the latest is written. */
  publish(state: StateValue): void {
    if (!this.store.feed || this.#superseded || sameJson(state, this.#state)) return;
    this.#state = state;
    this.#writeState();
  }

  #writeState(): void {
    if (this.#publishing || this.#superseded) return;
    this.#publishing = true;
    let started = false;
    this.store.writeIn(this.repo, async ({ db }) => {
      [started, this.#publishing] = [true, false];
      await this.require(db);
      await writeRecord(db, this.connectionId, "state", this.#state);
    }).catch(() => {
      if (!started) this.#publishing = false;
      if (!this.lost.aborted) Deno.unrefTimer(setTimeout(() => this.#writeState(), REPUBLISH_MS));
    });
  }
}

/** The state of the connection's actor on the node that has, or last had, custody of it. */
export function publishedState(db: Sql, { id }: Connection): Promise<StateValue | undefined> {
  return readRecord(db, id, "state");
}
