import { CurrantError, messageOf } from "../../platform/errors.ts";
import { logger } from "../../platform/log.ts";
import { type Change, GAP_SIGNALS, getLastSequence, listChangesFrom } from "../engine/changes.ts";
import type { ChangeFeed, Sql } from "../engine/database.ts";

const log = logger("store");

export const CHANNEL = "currant_changes";

const POLL_MS = 250;
/** Caches are trusted for this long after they were last known to be current. */
const MAX_LAG_MS = 750;
/** How long a request then waits for the feed before it is refused. */
const GRACE_MS = 1000;
/** A database that takes this long over one read of the log is taken to be gone. */
const SILENCE_MS = 10_000;
const PAGE = 2000;

/** The entries of one commit: those whose `seq` is greater than `after`, up to `last`. */
export interface LogRange {
  after: number;
  last: number;
}

/**
 * Follows the change log. A notification only says when to look, so one that is lost costs the wait
 * for the next poll, and nothing else.
 */
export class PostgresFeed implements ChangeFeed {
  /** The last entry that listeners have heard. */
  position = 0;
  #deliver: ((changes: Change[]) => void) | undefined;
  /** Listeners have heard everything that was committed before this time. */
  #currentAt = -Infinity;
  #reading: Promise<void> | undefined;
  /** This instance's commits whose reply has not arrived. */
  readonly #pendingCommits = new Set<Promise<unknown>>();
  /** Its commits that `position` has not reached, by the entry that each one follows. */
  readonly #ownCommits = new Map<number, { last: number; announce(): void }>();
  #poll: ReturnType<typeof setInterval> | undefined;
  #lost = false;

  constructor(private readonly db: Sql, private readonly onSilence: () => void) {}

  get started(): boolean {
    return this.#deliver !== undefined;
  }

  async start(deliver: (changes: Change[]) => void): Promise<void> {
    const now = performance.now();
    this.position = await getLastSequence(this.db);
    this.#currentAt = now;
    this.#deliver = deliver;
    this.#poll = setInterval(() => this.#read(), POLL_MS);
  }

  stop(): void {
    clearInterval(this.#poll);
    this.#deliver = undefined;
  }

  /** Some node has committed up to `seq`. */
  notified(seq: number): void {
    if (this.started) this.waitForPosition(seq).catch(() => {});
  }

  /** Resolves once listeners have received the entries up to `seq`, which is committed. */
  async waitForPosition(seq: number): Promise<void> {
    // They may be this instance's own, which need no query.
    if (seq > this.position) await Promise.all(this.#pendingCommits);
    if (seq > this.position && this.started) await this.catchUp();
  }

  /** Resolves once listeners have heard everything that is committed now. */
  async catchUp(): Promise<void> {
    const now = performance.now();
    while (this.#currentAt <= now) await this.#read();
  }

  requireCurrent(): Promise<void> | undefined {
    if (performance.now() - this.#currentAt < MAX_LAG_MS) return;
    const { promise, resolve, reject } = Promise.withResolvers<void>();
    const refuse = (): void =>
      reject(
        new CurrantError(
          "STORE_UNAVAILABLE",
          "This node is out of touch with the database. Try again shortly.",
        ),
      );
    const timer = setTimeout(refuse, GRACE_MS);
    this.catchUp().then(resolve, refuse).finally(() => clearTimeout(timer));
    return promise;
  }

  /**
   * Announces this instance's commit from memory, once the entries before it are delivered. If its
   * reply is lost, it is read from the log like any other.
   */
  async includeOwn(commit: Promise<LogRange | undefined>, announce: () => void): Promise<void> {
    const now = performance.now();
    let isAnnounced = false;
    function announceOnce(): void {
      if (!isAnnounced) announce();
      isAnnounced = true;
    }
    const registered = commit.then((range) => {
      if (!range) return;
      this.#ownCommits.set(range.after, { last: range.last, announce: announceOnce });
      this.#announceOwnCommits();
      if (isAnnounced) this.#currentAt = Math.max(now, this.#currentAt);
      return range.last;
    });
    const settled: Promise<unknown> = registered.catch(() => {}).then(() =>
      this.#pendingCommits.delete(settled)
    );
    this.#pendingCommits.add(settled);
    const last = await registered;
    // If the log cannot be read, the commit only overtakes those of other partitions.
    if (last !== undefined) await this.waitForPosition(last).catch(() => {});
    announceOnce();
  }

  #announceOwnCommits(): void {
    for (let own; (own = this.#ownCommits.get(this.position));) {
      this.#ownCommits.delete(this.position);
      this.position = own.last;
      own.announce();
    }
  }

  #deliverEntries(entries: [seq: number, change: string][]): void {
    let changes: Change[] = [];
    for (const [index, [seq, text]] of entries.entries()) {
      if (seq <= this.position) continue;
      changes.push(JSON.parse(text));
      if (!this.#ownCommits.has(seq) && index < entries.length - 1) continue;
      this.position = seq;
      this.#deliver?.(changes);
      changes = [];
      this.#announceOwnCommits();
    }
  }

  #read(): Promise<void> {
    if (this.#reading) return this.#reading;
    const silence = setTimeout(this.onSilence, SILENCE_MS);
    this.#reading = this.#readPage().finally(() => {
      clearTimeout(silence);
      this.#reading = undefined;
    });
    this.#reading.then(() => this.#report(), (error) => this.#report(error));
    return this.#reading;
  }

  async #readPage(): Promise<void> {
    const [from, now] = [this.position, performance.now()];
    // The entry that was heard last is read again: if it is gone, so may others be.
    const entries = await listChangesFrom(this.db, from, PAGE);
    const intact = from === 0 ? (entries[0]?.[0] ?? 1) === 1 : entries[0]?.[0] === from;
    const last = intact ? entries.at(-1)?.[0] ?? 0 : await getLastSequence(this.db);
    if (last !== from) await Promise.all(this.#pendingCommits);
    if (intact) this.#deliverEntries(entries);
    else {
      if (this.position !== from) return;
      this.position = last;
      this.#ownCommits.clear();
      log.warn("The change log no longer reaches back to this node. Dropping every cache.");
      this.#deliver?.([...GAP_SIGNALS]);
    }
    if (!intact || entries.length < PAGE) this.#currentAt = Math.max(now, this.#currentAt);
    else this.notified(Infinity);
  }

  #report(error?: Error): void {
    if (!this.started || this.#lost === (error !== undefined)) return;
    this.#lost = !this.#lost;
    if (!error) return log.info("The database is back.");
    log.error("Lost the database: {cause}", { cause: messageOf(error.cause ?? error) });
  }
}
