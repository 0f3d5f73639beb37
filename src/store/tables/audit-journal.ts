/**
 * The audit entries of node writes, each inserted in its write's transaction. The `audit` table has
 * ten indexes, so entries go to this unindexed table first, and move there in batches.
 */
import { AUDIT_KEY_COLUMNS, type AuditKeys, getAuditKeyValues } from "./audit.ts";
import type { Sql, WriteSql } from "../engine/database.ts";
import type { RowInsert } from "../engine/query-runner.ts";

/** Bounds the size of the `audit` rows that journal entries are merged into. */
const MAX_ENTRIES_PER_ROW = 200;

export interface JournalEntry {
  keys: AuditKeys;
  repo: string;
  second: number;
  /** Identifies the process. Timestamps are unique only within one. */
  instance: number;
  /** The entry's own part, as JSON. */
  details: string;
}

const ENTRY_INSERT: RowInsert = {
  table: "audit_journal",
  columns: `repo, epoch, instance, details, ${AUDIT_KEY_COLUMNS}`,
};

export function insertJournalEntry(db: WriteSql, entry: JournalEntry): Promise<void> {
  const { repo, second, instance, details, keys } = entry;
  return db.insert(ENTRY_INSERT, [repo, second, instance, details, ...getAuditKeyValues(keys)]);
}

export async function hasJournalEntries(db: Sql): Promise<boolean> {
  return await db.get("SELECT 1 FROM audit_journal LIMIT 1") !== undefined;
}

/** Moves every entry to the `audit` table, whichever process wrote it. */
export async function drainJournal(db: WriteSql): Promise<void> {
  const buildInsert = (source: string): string =>
    `INSERT INTO audit (repo, epoch, rationed, details, ${AUDIT_KEY_COLUMNS})
     SELECT repo, epoch, 0, '[' || string_agg(details, ',') || ']', ${AUDIT_KEY_COLUMNS}
     FROM ${source}
     GROUP BY repo, epoch, instance, id / ${MAX_ENTRIES_PER_ROW}, ${AUDIT_KEY_COLUMNS}`;
  if (db.partition !== undefined) {
    // One statement, because other partitions may commit entries between two.
    return db.send(`WITH moved AS (DELETE FROM audit_journal RETURNING *) ${buildInsert("moved")}`);
  }
  await db.send(buildInsert("audit_journal"));
  await db.send("DELETE FROM audit_journal");
}
