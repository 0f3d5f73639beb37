/** Isolates callers from each other at a remote that keeps state. Independent of the transport. */
import { LRUCache } from "lru-cache";
import type { Config } from "../platform/config.ts";
import { getRequester } from "../platform/scheduling/requester.ts";

export interface SessionLimits {
  /** For signed-in callers, and again for anonymous ones, so that neither evicts the other's. */
  maxSessions: number;
  idleTimeoutMs: number;
}

export function getSessionLimits({ mcp_client }: Config): SessionLimits {
  return {
    maxSessions: mcp_client.max_sessions,
    idleTimeoutMs: mcp_client.session_idle_timeout_ms,
  };
}

/** Whose session a call runs in. */
export interface SessionOwner {
  isAnonymous: boolean;
  /** Absent for a client that cannot be told from others. Its session lasts for one call. */
  id?: string;
  /** What operators see of a signed-in caller. */
  name?: string;
}

export interface ClosableSession {
  /** Ends the session at the remote, after the calls that are running. Never rejects. */
  close(): Promise<void>;
}

interface Entry<Session> {
  session: Session;
  /** The key of the requester that opened it. One client address can open many sessions. */
  caller: string;
  runningCalls: number;
}

/** One session for each owner. An idle one is closed, and at the limit one of the largest holder's. */
export class CallerSessions<Session extends ClosableSession> {
  /** By `isAnonymous`. Created on first use, because a cache allocates its whole capacity. */
  readonly #caches = new Map<boolean, LRUCache<string, Entry<Session>>>();
  readonly #closing = new Set<Promise<void>>();

  constructor(private readonly limits: SessionLimits, private isClosed = false) {}

  has({ isAnonymous, id }: SessionOwner): boolean {
    return id !== undefined && this.#caches.get(isAnonymous)?.has(id) === true;
  }

  /** Runs `work` in the owner's session. `create` makes one if the owner has none. */
  async use<T>(
    { isAnonymous, id }: SessionOwner,
    create: () => Session,
    work: (session: Session) => Promise<T>,
  ): Promise<T> {
    if (id === undefined || this.isClosed) {
      const session = create();
      return work(session).finally(() => this.#closeSession(session));
    }
    const cache = this.#caches.getOrInsertComputed(isAnonymous, () => this.#createCache());
    const entry = cache.get(id) ?? createEntry(cache, create());
    entry.runningCalls++;
    // A TTL of 0 never expires, so the idle timeout starts when the last call ends.
    cache.set(id, entry, { ttl: 0 });
    try {
      return await work(entry.session);
    } finally {
      if (--entry.runningCalls === 0 && cache.peek(id) === entry) cache.set(id, entry);
    }
  }

  async close(): Promise<void> {
    this.isClosed = true;
    for (const cache of this.#caches.values()) cache.clear();
    await Promise.all(this.#closing);
  }

  #createCache(): LRUCache<string, Entry<Session>> {
    return new LRUCache({
      max: this.limits.maxSessions,
      ttl: this.limits.idleTimeoutMs,
      ttlAutopurge: true,
      dispose: ({ session }) => this.#closeSession(session),
    });
  }

  #closeSession(session: Session): void {
    const closing = session.close().then(() => void this.#closing.delete(closing));
    this.#closing.add(closing);
  }
}

/** If `cache` is full, evicts the least recently used session of the callers that hold the most. */
function createEntry<Session>(
  cache: LRUCache<string, Entry<Session>>,
  session: Session,
): Entry<Session> {
  if (cache.size >= cache.max) {
    const entries = [...cache.rentries()] as [string, Entry<Session>][];
    const [[id]] = Map.groupBy(entries, ([, { caller }]) => caller).values()
      .reduce((largest, group) => group.length > largest.length ? group : largest);
    cache.delete(id);
  }
  return { session, caller: getRequester().key, runningCalls: 0 };
}
