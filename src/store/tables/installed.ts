import { sameJson } from "../../platform/json.ts";
import { pacer } from "../../platform/pace.ts";
import type { Sql, WriteSql } from "../engine/database.ts";
import { combineBases, hashWholeNode, invalidateField, type MergeBase } from "./fingerprints.ts";
import {
  type BranchRef,
  listWorkspaceRecords,
  MAIN,
  type WorkspaceRecord,
} from "../nodes/workspaces.ts";
import { findNodeByPath, type Node } from "../nodes/nodes.ts";

/** One package on one branch. */
export interface Installation extends BranchRef {
  package: string;
}

/** What a package last put at one place. The path "" stands for a workspace's settings. */
export interface Installed extends MergeBase {
  workspace: string;
  path: string;
  nodeId: string | null;
}

type RecordRow = [nodeId: string | null, shipped: string, stored: string];

const PAGE = 1000;
const SPACE = "(SELECT id FROM spaces WHERE repo = ? AND branch = ? AND workspace = ?)";

function keyOf(of: Installation, { workspace, path }: Installed): string[] {
  return [of.repo, of.branch, workspace, path, of.package];
}

/** In pages, as a package may have a hundred thousand. A parent comes before its children. */
export async function* listInstalled(db: Sql, of: Installation): AsyncGenerator<Installed[]> {
  for (const { id, workspace } of (await listWorkspaceRecords(db, of)).values()) {
    for (let from: string | undefined = ""; from !== undefined;) {
      const rows: [string, string | null, string, string][] = await db.all(
        `SELECT path, node_id, shipped, stored FROM installed
         WHERE space = ? AND package = ? AND path >= ? ORDER BY path LIMIT ${PAGE + 1}`,
        [id, of.package, from],
      );
      yield rows.slice(0, PAGE).map(([path, nodeId, shipped, stored]) => (
        { workspace, path, nodeId, shipped, stored }
      ));
      from = rows[PAGE]?.[0];
    }
  }
}

/** Call before a record changes, so that a merge can tell which side changed it. */
async function keepBase(db: WriteSql, of: Installation, record: Installed): Promise<void> {
  if (of.branch === MAIN) return;
  const key = keyOf(of, record);
  await db.send(
    `INSERT INTO installed_bases VALUES (${SPACE}, ?, ?, coalesce((
       SELECT shipped FROM installed WHERE space = ${SPACE} AND path = ? AND package = ?), ''))
     ON CONFLICT DO NOTHING`,
    [...key, ...key],
  );
}

export async function putInstalled(
  db: WriteSql,
  of: Installation,
  record: Installed,
): Promise<void> {
  await keepBase(db, of, record);
  await db.send(
    `INSERT INTO installed VALUES (${SPACE}, ?, ?, ?, ?, ?) ON CONFLICT (space, path, package)
     DO UPDATE SET node_id = excluded.node_id, shipped = excluded.shipped, stored = excluded.stored`,
    [...keyOf(of, record), record.nodeId, record.shipped, record.stored],
  );
}

/** Keeps an upgrade's rewrite of a node from counting as an edit, in records of formats 1 to 3. */
export async function recordRewrite(
  db: Sql,
  { id }: WorkspaceRecord,
  before: Node,
  after: Node,
): Promise<void> {
  const query = "UPDATE installed SET stored = ? WHERE space = ? AND path = ? AND stored = ?";
  await db.run(query, [hashWholeNode(after), id, before.path, hashWholeNode(before)]);
}

/** Makes a sync treat `property` as edited, after a change that the node itself does not show. */
export async function markPropertyEdited(
  db: Sql,
  { id }: WorkspaceRecord,
  path: string,
  property: string,
): Promise<void> {
  const query = "SELECT package, stored FROM installed WHERE space = ? AND path = ?";
  for (const [name, stored] of await db.all<[string, string]>(query, [id, path])) {
    await db.run(
      "UPDATE installed SET stored = ? WHERE space = ? AND path = ? AND package = ?",
      [invalidateField(stored, property), id, path, name],
    );
  }
}

export async function deleteInstalled(
  db: WriteSql,
  of: Installation,
  record: Installed,
): Promise<void> {
  await keepBase(db, of, record);
  const query = `DELETE FROM installed WHERE space = ${SPACE} AND path = ? AND package = ?`;
  await db.send(query, keyOf(of, record));
}

/** The names of the packages that have a record at `path`. */
export async function listInstallers(
  db: Sql,
  { id }: WorkspaceRecord,
  path: string,
): Promise<string[]> {
  const query = "SELECT package FROM installed WHERE space = ? AND path = ?";
  return (await db.all<[string]>(query, [id, path])).map(([name]) => name);
}

/**
 * Gives the target, once a branch's nodes are merged into it, the records that installs on the
 * branch changed. Where both sides changed one, each field goes with the side whose value stands.
 */
export async function mergeInstalled(
  db: WriteSql,
  branch: WorkspaceRecord,
  target: WorkspaceRecord,
): Promise<void> {
  const pace = pacer();
  const recordIn = (
    { id }: WorkspaceRecord,
    path: string,
    name: string,
  ): Promise<RecordRow | undefined> =>
    db.get<RecordRow>(
      "SELECT node_id, shipped, stored FROM installed WHERE space = ? AND path = ? AND package = ?",
      [id, path, name],
    );
  while (true) {
    const bases = await db.all<[path: string, name: string, shipped: string]>(
      `DELETE FROM installed_bases WHERE space = ? AND path IN (
         SELECT path FROM installed_bases WHERE space = ? ORDER BY path LIMIT ${PAGE})
       RETURNING path, package, shipped`,
      [branch.id, branch.id],
    );
    if (bases.length === 0) return;
    for (const [path, name, base] of bases) {
      await pace();
      const [targetId = null, targetShipped = "", targetStored = ""] =
        await recordIn(target, path, name) ?? [];
      const [ours, theirs] = [
        await findNodeByPath(db, branch, path),
        await findNodeByPath(db, target, path),
      ];
      const agree = ours?.node_type === theirs?.node_type &&
        sameJson(ours?.properties, theirs?.properties);
      const [id = null, shipped = "", stored = ""] = await recordIn(branch, path, name) ?? [];
      const [installation, { workspace }] = [{ ...target, package: name }, target];
      if (targetShipped !== base && !agree) {
        if (!theirs || !shipped || !targetShipped) continue;
        const targetBase = { shipped: targetShipped, stored: targetStored };
        const combined = combineBases(targetBase, { shipped, stored }, theirs);
        await putInstalled(db, installation, { workspace, path, nodeId: targetId, ...combined });
        continue;
      }
      // Where both sides installed the node, each gave it an id, and the target's may have stayed.
      const nodeId = agree && theirs && ours?.id === id ? theirs.id : id;
      const record = { workspace, path, nodeId, shipped, stored };
      await (shipped ? putInstalled : deleteInstalled)(db, installation, record);
    }
  }
}
