/**
 * A branch keeps each node as it was before its first change since the last merge. Every other
 * node is its own base, so a branch needs no second copy and its source's writes pay nothing.
 */
import type { Sql, WriteSql } from "../engine/database.ts";
import type { RowInsert } from "../engine/query-runner.ts";
import { MAIN, SERVERS, type WorkspaceRecord } from "./workspaces.ts";
import type { StoredNode } from "./nodes.ts";
import { describeSharedPath } from "./shared-paths.ts";
import type { Transaction } from "../engine/store.ts";

/** What a merge compares of a node. */
export type NodeState = Pick<
  StoredNode,
  "parentId" | "position" | "name" | "path" | "node_type" | "blob" | "properties"
>;

export interface BranchMergeBase {
  id: string;
  /** Where the node stood before its first change, or where it was created. */
  path: string;
  /** Absent if the branch created the node. */
  state?: NodeState;
}

const CREATION_INSERT: RowInsert = {
  table: "bases",
  columns: "space, id, path",
  onConflict: "ON CONFLICT DO NOTHING",
};

/** Call before each write to `node`'s row. */
export async function saveMergeBase(
  db: WriteSql,
  space: WorkspaceRecord,
  node: StoredNode,
  write: "creation" | "change",
): Promise<void> {
  if (space.branch === MAIN || describeSharedPath(space.workspace, node.path)) return;
  await (write === "creation"
    ? db.insert(CREATION_INSERT, [space.id, node.id, node.path])
    : db.send(
      `${db.dialect.insert} INTO bases SELECT space, id, path, parent_id, position, name,
       node_type, blob, properties FROM nodes WHERE key = ? ON CONFLICT DO NOTHING`,
      [node.key],
    ));
  await raiseRevision(db, space);
}

async function raiseRevision(db: WriteSql, { repo, branch }: WorkspaceRecord): Promise<void> {
  const query = "UPDATE branches SET revision = revision + 1 WHERE repo = ? AND name = ?";
  await db.send(query, [repo, branch]);
}

type BaseRow = [string, string, string, string, string, string, string | null, string | null];

const PAGE = 100;

/** The bases of a space's touched nodes, in path order. */
export async function* listMergeBases(
  db: Sql,
  space: WorkspaceRecord,
  after: Pick<BranchMergeBase, "path" | "id"> = { path: "", id: "" },
): AsyncGenerator<BranchMergeBase, void> {
  while (true) {
    const rows = await db.all<BaseRow>(
      `SELECT id, path, parent_id, position, name, node_type, blob, properties FROM bases
       WHERE space = ? AND (path, id) > (?, ?) ORDER BY path, id LIMIT ${PAGE}`,
      [space.id, after.path, after.id],
    );
    for (const [id, path, parentId, position, name, node_type, blob, text] of rows) {
      const state = text === null
        ? undefined
        : { parentId, position, name, path, node_type, blob, properties: JSON.parse(text) };
      yield after = { id, path, state } as BranchMergeBase;
    }
    if (rows.length < PAGE) return;
  }
}

/** Makes the space's nodes, as they are now, the base of its next merge. */
export async function resetMergeBases(
  { db, record }: Transaction,
  space: WorkspaceRecord,
): Promise<void> {
  const forgotten = await db.run("DELETE FROM bases WHERE space = ?", [space.id]);
  if (forgotten === 0) return;
  await raiseRevision(db, space);
  // Who may open a branch's server depends on its base.
  if (space.workspace === SERVERS) {
    await record({ kind: "signal", topic: "layout", repo: space.repo });
  }
}
