import type { QueryRunner, RowInsert, SqlValue } from "./query-runner.ts";

export interface NodeChange {
  kind: "created" | "updated" | "moved" | "reordered" | "deleted";
  repo: string;
  branch: string;
  workspace: string;
  /** The node's row in the store. */
  key: number;
  id: string;
  nodeType: string;
  path: string;
  /** Where a moved node was. */
  from?: string;
}

/** A change to something other than a node, which invalidates caches. */
export interface Signal {
  kind: "signal";
  topic:
    | "missed"
    | "layout"
    | "credentials"
    | "subscriptions"
    | "connection"
    | "account"
    | "health"
    | "features"
    | "notice"
    | "stream"
    | "stream-refresh"
    | "log-level"
    | "message"
    | "cancel";
  repo: string;
  /** What it is about, where the topic is not enough. */
  subject?: string;
}

export type Change = NodeChange | Signal;

/** What an instance receives instead of changes that were trimmed before it read them. */
export const GAP_SIGNALS: readonly Signal[] = (["layout", "credentials", "missed"] as const)
  .map((topic) => ({ kind: "signal", topic, repo: "" }));

/** Whether anything at all may have changed, in any repo. */
export function isGapSignal(change: Change): boolean {
  return change.kind === "signal" && change.topic === "missed";
}

/** The `subject` of such a signal is the branch. */
export function isBranchDeletion(change: Change): change is Signal & { subject: string } {
  return change.kind === "signal" && change.topic === "layout" && change.subject !== undefined;
}

/** The log keeps this many entries behind its slowest reader. */
const RETAINED_ENTRIES = 10_000;

/** The row whose name or properties changed. A node that only changed position keeps both. */
function getChangedContentKey(change: Change): number | null {
  if (change.kind === "signal" || change.kind === "reordered") return null;
  const { from, path, key } = change;
  return from?.endsWith(path.slice(path.lastIndexOf("/"))) ? null : key;
}

export const CHANGE_INSERT: RowInsert = { table: "changes", columns: "node_key, change" };

export function buildChangeRow(change: Change): SqlValue[] {
  return [getChangedContentKey(change), JSON.stringify(change)];
}

export const LAST_SEQUENCE = "SELECT coalesce(max(seq), 0) FROM changes";

export async function getLastSequence(db: QueryRunner): Promise<number> {
  return (await db.get<[number]>(LAST_SEQUENCE))![0];
}

/** The entry `seq` and those after it, each as JSON. */
export function listChangesFrom(
  db: QueryRunner,
  seq: number,
  limit: number,
): Promise<[seq: number, change: string][]> {
  return db.all("SELECT seq, change FROM changes WHERE seq >= ? ORDER BY seq LIMIT ?", [
    seq,
    limit,
  ]);
}

/** The entries after `seq`, each with the row of the node whose content it changed, if any. */
export function listChangedNodeKeys(
  db: QueryRunner,
  seq: number,
  limit: number,
): Promise<[seq: number, key: number | null][]> {
  return db.all("SELECT seq, node_key FROM changes WHERE seq > ? ORDER BY seq LIMIT ?", [
    seq,
    limit,
  ]);
}

/** Never empties the log, so sequence numbers are never used twice. */
export async function trimChanges(db: QueryRunner, readUpTo: number): Promise<void> {
  await db.run("DELETE FROM changes WHERE seq <= ?", [readUpTo - RETAINED_ENTRIES]);
}
