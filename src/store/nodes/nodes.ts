import { z } from "zod";
import { jsonObject } from "../../platform/validation/schema.ts";
import type { Sql } from "../engine/database.ts";
import type { WorkspaceRecord } from "./workspaces.ts";

/** A node as callers see it. */
export const nodeSchema = z.object({
  id: z.string(),
  name: z.string(),
  path: z.string(),
  workspace: z.string(),
  node_type: z.string(),
  properties: jsonObject,
  version: z.int(),
  has_children: z.boolean(),
  created_at: z.iso.datetime(),
  updated_at: z.iso.datetime(),
  created_by: z.string(),
  updated_by: z.string(),
});

export type Node = z.output<typeof nodeSchema>;

/** A node with the bookkeeping that stays inside Currant. */
export interface StoredNode extends Node {
  key: number;
  parentId: string;
  position: string;
  /** The hash of an asset's bytes. */
  blob: string | null;
}

/** The `parentId` of nodes at the top of a workspace. */
export const ROOT_ID = "";

/**
 * The ORDER BY holds PostgreSQL to the index of siblings. Where most nodes have one parent, it
 * expects any scan to meet a child at once, and would read the whole space for each leaf.
 */
export const NODE_FIELDS = `n.key, n.id, n.parent_id, n.position, n.name, n.path, n.node_type,
  n.version, n.created_at, n.updated_at, n.created_by, n.updated_by, n.blob, n.properties,
  (SELECT 1 FROM nodes c WHERE c.space = n.space AND c.parent_id = n.id
    ORDER BY c.position LIMIT 1)`;

/** `NODE_FIELDS`, then whatever else the query selects. */
export type NodeRow = [
  key: number,
  id: string,
  parentId: string,
  position: string,
  name: string,
  path: string,
  nodeType: string,
  version: number,
  createdAt: string,
  updatedAt: string,
  createdBy: string,
  updatedBy: string,
  blob: string | null,
  properties: string,
  hasChildren: 1 | null,
  extra?: unknown,
];

export function parseNodeRow(row: NodeRow, { workspace }: WorkspaceRecord): StoredNode {
  return {
    key: row[0],
    id: row[1],
    parentId: row[2],
    position: row[3],
    name: row[4],
    path: row[5],
    workspace,
    node_type: row[6],
    version: row[7],
    created_at: row[8],
    updated_at: row[9],
    created_by: row[10],
    updated_by: row[11],
    blob: row[12],
    properties: JSON.parse(row[13]),
    has_children: Boolean(row[14]),
  };
}

const BY_PATH = `SELECT ${NODE_FIELDS} FROM nodes n WHERE n.space = ? AND n.path = ?`;
const BY_ID = `SELECT ${NODE_FIELDS} FROM nodes n WHERE n.space = ? AND n.id = ?`;

export function findRowByPath(
  db: Sql,
  space: WorkspaceRecord,
  path: string,
): Promise<NodeRow | undefined> {
  return db.get<NodeRow>(BY_PATH, [space.id, path]);
}

export async function findNodeByPath(
  db: Sql,
  space: WorkspaceRecord,
  path: string,
): Promise<StoredNode | undefined> {
  const row = await findRowByPath(db, space, path);
  return row && parseNodeRow(row, space);
}

export async function findNodeById(
  db: Sql,
  space: WorkspaceRecord,
  id: string,
): Promise<StoredNode | undefined> {
  const row = await db.get<NodeRow>(BY_ID, [space.id, id]);
  return row && parseNodeRow(row, space);
}

export async function isTaken(
  db: Sql,
  space: WorkspaceRecord,
  parentId: string,
  position: string,
): Promise<boolean> {
  const query = "SELECT 1 FROM nodes WHERE space = ? AND parent_id = ? AND position = ?";
  return await db.get(query, [space.id, parentId, position]) !== undefined;
}

/** The position of the sibling next to `position` on one side, or with null of the one at the far end. */
export async function findAdjacentPosition(
  db: Sql,
  space: WorkspaceRecord,
  parentId: string,
  side: "before" | "after",
  position: string | null,
): Promise<string | null> {
  const row = await db.get<[string | null]>(
    side === "before"
      ? "SELECT max(position) FROM nodes WHERE space = ? AND parent_id = ? AND position < ?"
      : "SELECT min(position) FROM nodes WHERE space = ? AND parent_id = ? AND position > ?",
    [space.id, parentId, position ?? (side === "before" ? "~" : "")],
  );
  return row?.[0] ?? null;
}

/** Whether a node has more than `count` children, at the cost of counting no further. */
export async function hasMoreChildren(
  db: Sql,
  space: WorkspaceRecord,
  parentId: string,
  count: number,
): Promise<boolean> {
  const query =
    "SELECT 1 FROM nodes WHERE space = ? AND parent_id = ? ORDER BY position LIMIT 1 OFFSET ? + 0";
  return await db.get(query, [space.id, parentId, count]) !== undefined;
}

/** Whether the spaces have `count` nodes between them, at the cost of counting no further. */
export async function hasMinimumNodeCount(
  db: Sql,
  spaces: WorkspaceRecord[],
  count: number,
): Promise<boolean> {
  const ids = spaces.map(({ id }) => id).join();
  const query = `SELECT 1 FROM nodes WHERE space IN (${ids}) LIMIT 1 OFFSET ${count - 1}`;
  return await db.get(query) !== undefined;
}

const OTHER_SIBLINGS = "FROM nodes WHERE space = ? AND parent_id = ? AND position <> ?";

/** The position of the sibling at `index`, with `node` itself left out of the count. */
export async function findPositionByIndex(
  db: Sql,
  space: WorkspaceRecord,
  node: StoredNode,
  index: number,
): Promise<string | undefined> {
  const query = `SELECT position ${OTHER_SIBLINGS} ORDER BY position LIMIT 1 OFFSET ?`;
  return (await db.get<[string]>(query, [space.id, node.parentId, node.position, index]))?.[0];
}

/** How many of `node`'s siblings stand before `position`. */
export async function countPrecedingSiblings(
  db: Sql,
  space: WorkspaceRecord,
  node: StoredNode,
  position: string,
): Promise<number> {
  const query = `SELECT count(*) ${OTHER_SIBLINGS} AND position < ?`;
  return (await db.get<[number]>(query, [space.id, node.parentId, node.position, position]))![0];
}
