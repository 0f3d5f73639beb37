/** The statements that change single nodes and subtrees. Only `writeNodes` calls them. */
import type { NodeChange } from "../engine/changes.ts";
import { buildPlaceholders, type WriteSql } from "../engine/database.ts";
import type { RowInsert, SqlValue } from "../engine/query-runner.ts";
import type { Transaction } from "../engine/store.ts";
import { saveMergeBase } from "./merge-bases.ts";
import { getNodeCache } from "./node-cache.ts";
import type { StoredNode } from "./nodes.ts";
import type { WorkspaceRecord } from "./workspaces.ts";

/** One node's creation (no `before`), deletion (no `after`), or the change that the flags name. */
export interface RowWrite {
  before?: StoredNode;
  after?: StoredNode;
  /** The new node has no children, and follows all of its siblings. */
  appends?: boolean;
  /** Saves the type, properties and blob hash. */
  updatesContent?: boolean;
  /** Saves the parent, position, name and path. */
  relocates?: boolean;
  /** Saves only the path. Every such write of a batch has the same ancestor. */
  movedAncestor?: { from: string; to: string };
  /**
   * For a batch whose nodes may swap paths or positions. The rows that have it are detached from
   * the tree first, and it gives each one's position just before that row is written.
   */
  resolvePosition?(): Promise<string>;
}

export interface RowWriteContext {
  transaction: Transaction;
  space: WorkspaceRecord;
  /** Yields to the event loop during a batch of unbounded size. */
  pace?(): Promise<void> | void;
}

/** A statement for several rows lists this many keys, so one prepared statement serves them all. */
const KEYS_PER_STATEMENT = 128;

async function runForRows(
  { transaction: { db }, pace }: RowWriteContext,
  writes: RowWrite[],
  statement: string,
  params: SqlValue[] = [],
): Promise<void> {
  const length = writes.length === 1 ? 1 : KEYS_PER_STATEMENT;
  const text = `${statement} WHERE key IN (${buildPlaceholders(length)})`;
  for (let start = 0; start < writes.length; start += length) {
    const keys = Array.from({ length }, (_, index) => writes[start + index]?.before?.key ?? null);
    await db.send(text, [...params, ...keys]);
    if (pace) await pace();
  }
}

const NODE_INSERT: RowInsert = {
  table: "nodes",
  columns: `key, space, id, parent_id, position, name, path, node_type, blob, properties, version,
    created_at, updated_at, created_by, updated_by`,
};

/** The key is chosen before the insert, so that nothing has to wait for the insert's reply. */
async function allocateKey(db: WriteSql): Promise<number> {
  const reserved = db.reserveNodeKey();
  if (reserved) return reserved;
  const counter = await db.getCache(
    "last node key",
    () => db.get<[number]>("SELECT coalesce(max(key), 0) FROM nodes"),
  );
  return ++counter![0];
}

function insertRow(db: WriteSql, space: WorkspaceRecord, node: StoredNode): Promise<void> {
  const { key, id, parentId, position, name, path, node_type, version, blob, properties } = node;
  const authorship = [node.created_at, node.updated_at, node.created_by, node.updated_by];
  const content = [node_type, blob, JSON.stringify(properties), version];
  const location = [parentId, position, name, path];
  return db.insert(NODE_INSERT, [key, space.id, id, ...location, ...content, ...authorship]);
}

function updateRow(db: WriteSql, node: StoredNode, set: string, params: SqlValue[]): Promise<void> {
  return db.send(
    `UPDATE nodes SET ${set}, version = ?, updated_at = ?, updated_by = ? WHERE key = ?`,
    [...params, node.version, node.updated_at, node.updated_by, node.key],
  );
}

function logChange(
  { transaction, space: { repo, branch, workspace } }: RowWriteContext,
  kind: NodeChange["kind"],
  { key, id, path, node_type: nodeType }: StoredNode,
  from?: string,
): Promise<void> {
  const change: NodeChange = { kind, repo, branch, workspace, key, id, nodeType, path };
  return transaction.record(kind === "moved" ? { ...change, from } : change);
}

/** Runs the statements that `write` does not share with its batch, and logs its changes. */
async function finishWrite(context: RowWriteContext, write: RowWrite): Promise<void> {
  const [{ transaction: { db }, space }, { before, after }] = [context, write];
  if (!after) return logChange(context, "deleted", before!);
  if (write.resolvePosition) after.position = await write.resolvePosition();
  if (!before) {
    after.key = await allocateKey(db);
    await insertRow(db, space, after);
    return logChange(context, "created", after);
  }
  if (write.movedAncestor) return logChange(context, "moved", after, before.path);
  if (write.relocates) {
    const location = [after.parentId, after.position, after.name, after.path];
    await updateRow(db, after, "parent_id = ?, position = ?, name = ?, path = ?", location);
    const kind = before.path === after.path ? "reordered" : "moved";
    await logChange(context, kind, after, before.path);
  }
  if (write.updatesContent) {
    const content = [after.node_type, JSON.stringify(after.properties), after.blob];
    await updateRow(db, after, "node_type = ?, properties = ?, blob = ?", content);
    await logChange(context, "updated", after);
  }
}

/** Saves the merge bases, changes the rows and appends to the change log. Sets new nodes' `key`. */
export async function writeRows(context: RowWriteContext, writes: RowWrite[]): Promise<void> {
  const { transaction: { db }, space, pace } = context;
  for (const { before, after } of writes) {
    await saveMergeBase(db, space, (after ?? before)!, before ? "change" : "creation");
    if (pace) await pace();
  }
  const deletions = writes.filter(({ after }) => !after);
  if (deletions.length > 0) await runForRows(context, deletions, "DELETE FROM nodes");
  const detached = writes.filter(({ before, resolvePosition }) => before && resolvePosition);
  const update = `${db.dialect.update} nodes SET`;
  if (detached.length > 0) {
    await runForRows(context, detached, `${update} parent_id = '~' || id, path = id`);
  }
  const descendants = writes.filter(({ movedAncestor }) => movedAncestor);
  const ancestor = descendants[0]?.movedAncestor;
  if (ancestor) {
    const statement = `${update} path = ? || substr(path, length(?) + 1)`;
    await runForRows(context, descendants, statement, [ancestor.to, ancestor.from]);
  }
  for (const write of writes) {
    await finishWrite(context, write);
    await getNodeCache(db, space).noteWrite(write);
    if (pace) await pace();
  }
}
