import { randomInt } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import type { Config } from "../platform/config.ts";
import { logger } from "../platform/log.ts";
import { runInBackground } from "../platform/scheduling/requester.ts";
import {
  type AuditRow,
  deleteAuditRows,
  insertAuditRow,
  listPrunableAuditRows,
} from "../store/tables/audit.ts";
import {
  drainJournal,
  hasJournalEntries,
  insertJournalEntry,
} from "../store/tables/audit-journal.ts";
import type { WriteSql } from "../store/engine/database.ts";
import { MAIN } from "../store/nodes/workspaces.ts";
import type { Store } from "../store/engine/store.ts";
import { AUDIT_PARTITION } from "../store/engine/partitions.ts";
import type { AuditPage, Details, NewEntry } from "./entry.ts";
import { type AuditQuery, findEntries } from "./query.ts";
import { isRationed, Ration } from "./ration.ts";

const log = logger("audit");

/** A commit on SQLite holds up every request. In a cluster, a reader waits out the interval. */
const FLUSH_MS = { alone: 1000, shared: 200 };
const COMMIT_ALLOWANCE_MS = 100;
const UPKEEP_MS = 60_000;
const DAY_MS = 86_400_000;
const MAX_ROW_CHARACTERS = 64_000;
/** What may wait in memory while the store takes no writes. */
const MAX_PENDING_CHARACTERS = 32_000_000;
const RATIONED_ROWS_KEPT = 50_000;
const ROWS_A_WRITE = 200;

type OpenRow = AuditRow & { size: number };

function detailsOf(microsecond: number, entry: NewEntry): string {
  const { request_id = null, target, error, address, acting_admin, count } = entry;
  const branch = entry.branch === MAIN ? undefined : entry.branch;
  const details: Details = [microsecond, Math.round(entry.duration_ms * 100) / 100, request_id];
  if (target || error || address || acting_admin || count || branch || entry.arguments) {
    details[3] = {
      branch,
      target,
      error,
      address,
      acting_admin,
      count,
      arguments: entry.arguments,
    };
  }
  return JSON.stringify(details);
}

/** Takes entries without making a call wait, and stores those that are alike as one row. */
export class AuditLog {
  /** How many entries have been dropped because the store would not take them. */
  lost = 0;
  readonly #instance = randomInt(2 ** 47);
  readonly #ration = new Ration();
  /** The rows of the current second that can take more entries. */
  readonly #open = new Map<string, OpenRow>();
  readonly #upkeep: ReturnType<typeof setInterval>;
  readonly #flushMs: number;
  #pending: OpenRow[] = [];
  #pendingSize = 0;
  #lastAt = 0;
  #timer: ReturnType<typeof setTimeout> | undefined;
  #flushing: Promise<void> = Promise.resolve();
  #pruning: Promise<void> | undefined;
  /** The reader does not see a journal entry before its commit, so it cannot be the only test. */
  #hasJournaled = false;
  #closed = false;

  constructor(private readonly store: Store, readonly settings: Config["audit"]) {
    this.#flushMs = store.feed ? FLUSH_MS.shared : FLUSH_MS.alone;
    this.#upkeep = setInterval(() => {
      this.#summarise();
      this.prune().catch((error) => log.warn("Cannot drop old entries: {error}", { error }));
    }, UPKEEP_MS);
    // A crashed process may have left journal entries.
    this.#flushSoon();
  }

  add(repo: string, entry: NewEntry): void {
    if (!this.settings.enabled) return;
    const rationed = isRationed(entry);
    if (!rationed || this.#ration.admits(repo, entry.address)) this.#append(repo, entry, rationed);
  }

  /** Adds `entry` in the transaction of `db`, so that it is stored if and only if that commits. */
  async addInTransaction(db: WriteSql, repo: string, entry: NewEntry): Promise<void> {
    if (!this.settings.enabled) return;
    const [second, details] = this.#timestampDetails(entry);
    await insertJournalEntry(db, { keys: entry, repo, second, details, instance: this.#instance });
    this.#hasJournaled = true;
    this.#flushSoon();
  }

  /** Includes whatever had been answered, by any node, when it was asked. */
  async find(repo: string, query: AuditQuery): Promise<AuditPage> {
    if (!query.cursor) {
      this.#summarise();
      await Promise.all([
        this.flush(),
        this.store.feed && sleep(this.#flushMs + COMMIT_ALLOWANCE_MS),
      ]);
    }
    const since = Math.max(query.since ?? 0, this.#keptSince() * 1000);
    return findEntries(this.store.scanner, repo, { ...query, since });
  }

  /** Stores what has been added so far. What the store refuses is kept for the next try. */
  flush(): Promise<void> {
    return this.#flushing = this.#flushing.then(() => runInBackground(() => this.#write()));
  }

  /** Drops what has outlived its retention, a little at a time. */
  prune(): Promise<void> {
    return this.#pruning ??= this.#dropSurplus().finally(() => this.#pruning = undefined);
  }

  async close(): Promise<void> {
    this.#closed = true;
    clearInterval(this.#upkeep);
    this.#summarise();
    await Promise.allSettled([this.flush(), this.#pruning]);
  }

  #keptSince(): number {
    const { retention_days } = this.settings;
    return retention_days === 0 ? 0 : Math.max(0, Date.now() - retention_days * DAY_MS);
  }

  #summarise(): void {
    for (const [repo, entry] of this.#ration.summaries()) this.#append(repo, entry, true);
  }

  /** The second that `entry` belongs to, and its details as JSON. */
  #timestampDetails(entry: NewEntry): [second: number, details: string] {
    // The clock gives milliseconds. The digits after them keep this instance's entries in order.
    const now = Date.now() * 1000;
    const at = this.#lastAt = now > this.#lastAt || now < this.#lastAt - 1e6
      ? now
      : this.#lastAt + 1;
    const second = Math.floor(at / 1e6);
    return [second, detailsOf(at - second * 1e6, entry)];
  }

  #append(repo: string, entry: NewEntry, rationed: boolean): void {
    if (this.#pendingSize > MAX_PENDING_CHARACTERS) return void this.lost++;
    const [second, details] = this.#timestampDetails(entry);
    const { user, kind, name, outcome, server, credential, client } = entry;
    const key = JSON.stringify([repo, user, kind, name, outcome, server, credential, client]);
    let row = rationed ? undefined : this.#open.get(key);
    if (row?.second !== second || row.size > MAX_ROW_CHARACTERS) {
      const keys = { user, kind, name, outcome, server, credential, client };
      this.#pending.push(row = { ...keys, repo, second, rationed, details: [], size: key.length });
      this.#pendingSize += key.length;
      if (!rationed) this.#open.set(key, row);
    }
    row.details.push(details);
    row.size += details.length;
    this.#pendingSize += details.length;
    this.#flushSoon();
  }

  #flushSoon(): void {
    if (!this.#closed) this.#timer ??= setTimeout(() => this.flush(), this.#flushMs);
  }

  async #write(): Promise<void> {
    clearTimeout(this.#timer);
    this.#timer = undefined;
    this.#open.clear();
    const rows = this.#pending.splice(0);
    try {
      while (rows.length > 0) {
        await this.store.writeIn(AUDIT_PARTITION, async ({ db }) => {
          for (const row of rows.slice(0, ROWS_A_WRITE)) await insertAuditRow(db, row);
        });
        for (const { size } of rows.splice(0, ROWS_A_WRITE)) this.#pendingSize -= size;
      }
      if (this.#hasJournaled || await hasJournalEntries(this.store.reader)) {
        this.#hasJournaled = false;
        await this.store.writeIn(AUDIT_PARTITION, ({ db }) => drainJournal(db));
      }
    } catch (error) {
      this.#pending = rows.concat(this.#pending);
      log.error("Cannot store audit entries ({lost} lost so far): {error}", {
        lost: this.lost,
        error,
      });
      this.#flushSoon();
    }
  }

  async #dropSurplus(): Promise<void> {
    const { store } = this;
    const second = Math.floor(this.#keptSince() / 1000);
    while (!this.#closed) {
      const ids = await listPrunableAuditRows(
        store.reader,
        second,
        RATIONED_ROWS_KEPT,
        ROWS_A_WRITE,
      );
      if (ids.length === 0) return;
      await store.writeIn(AUDIT_PARTITION, ({ db }) => deleteAuditRows(db, ids));
    }
  }
}
