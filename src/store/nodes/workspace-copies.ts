/** Fills and empties whole spaces a little at a time, so that other writes go on between. */
import { releaseBlob } from "./blobs.ts";
import type { Sql, WriteSql } from "../engine/database.ts";

export interface WorkspacePair {
  source: number;
  copy: number;
}

const COPY = "CAST(? AS INTEGER)";
const NODE_COLUMNS = `id, parent_id, position, name, path, node_type, version, created_at,
  updated_at, created_by, updated_by, blob, properties`;

/** Sorts after every id and every path. */
export const END = "~";

/** The value of `column` that lies `count` rows beyond `after`. */
export async function stretchEnd(
  db: Sql,
  [table, column]: [string, string],
  space: number,
  after: string,
  count: number,
): Promise<string> {
  const query = `SELECT ${column} FROM ${table} WHERE space = ? AND ${column} > ?
    ORDER BY ${column} LIMIT 1 OFFSET ? + 0`;
  return (await db.get<[string]>(query, [space, after, count]))?.[0] ?? END;
}

async function copyNodesWhere(
  db: Sql,
  { source, copy }: WorkspacePair,
  test: (id: string) => string,
  ids: string[],
): Promise<void> {
  await db.run(
    `INSERT INTO nodes (space, ${NODE_COLUMNS})
     SELECT ${COPY}, ${NODE_COLUMNS} FROM nodes WHERE space = ? AND ${test("id")}`,
    [copy, source, ...ids],
  );
  await db.run(
    `INSERT INTO unique_values SELECT ${COPY}, rule, value, node_id FROM unique_values
     WHERE space = ? AND ${test("node_id")}`,
    [copy, source, ...ids],
  );
}

/** Copies about `count` nodes whose ids follow `after`, and returns the last id, or `END`. */
export async function copyNodes(
  db: Sql,
  pair: WorkspacePair,
  after: string,
  count: number,
): Promise<string> {
  const last = await stretchEnd(db, ["nodes", "id"], pair.source, after, count);
  await copyNodesWhere(db, pair, (id) => `${id} > ? AND ${id} <= ?`, [after, last]);
  return last;
}

export function copyNode(db: Sql, pair: WorkspacePair, id: string): Promise<void> {
  return copyNodesWhere(db, pair, (column) => `${column} = ?`, [id]);
}

export async function deleteNodeCopy(
  db: WriteSql,
  { copy }: WorkspacePair,
  id: string,
): Promise<void> {
  await db.run("DELETE FROM unique_values WHERE space = ? AND node_id = ?", [copy, id]);
  const query = "DELETE FROM nodes WHERE space = ? AND id = ? RETURNING blob";
  const blob = (await db.get<[string | null]>(query, [copy, id]))?.[0];
  if (blob) releaseBlob(db, blob);
}

const COPY_INSTALLED = `INSERT INTO installed
  SELECT ${COPY}, path, package, node_id, shipped, stored FROM installed WHERE space = ?`;

/** As `copyNodes`, for what packages installed. It goes by path, and "" is a path too. */
export async function copyInstalled(
  db: Sql,
  { source, copy }: WorkspacePair,
  from: string,
  count: number,
): Promise<string> {
  const end = await stretchEnd(db, ["installed", "path"], source, from, count);
  const query = `${COPY_INSTALLED} AND path >= ? AND path < ? ON CONFLICT DO NOTHING`;
  await db.run(query, [copy, source, from, end]);
  return end;
}

export async function recopyInstalled(db: Sql, pair: WorkspacePair, path: string): Promise<void> {
  await db.run("DELETE FROM installed WHERE space = ? AND path = ?", [pair.copy, path]);
  await db.run(`${COPY_INSTALLED} AND path = ?`, [pair.copy, pair.source, path]);
}

/** The other tables that hold a space's rows, each with a column that it is indexed by. */
const BELONGINGS = [
  ["unique_values", "node_id"],
  ["bases", "id"],
  ["installed", "path"],
  ["installed_bases", "path"],
  ["passages", "node_key"],
  ["embedded_nodes", "node_key"],
];

/** Deletes about `count` rows of a discarded space, and says whether they were the last. */
export async function purgeWorkspace(db: WriteSql, space: number, count: number): Promise<boolean> {
  const gone = await db.all<[number, string | null]>(
    `DELETE FROM nodes WHERE key IN (SELECT key FROM nodes WHERE space = ? ORDER BY id LIMIT ? + 0)
     RETURNING key, blob`,
    [space, count],
  );
  for (const [key, blob] of gone) {
    await db.dialect.search.remove(db, key);
    if (blob) releaseBlob(db, blob);
  }
  if (gone.length === count) return false;
  for (const [table, column] of BELONGINGS) {
    const query = `DELETE FROM ${table} WHERE space = ? AND ${column} IN (
      SELECT ${column} FROM ${table} WHERE space = ? ORDER BY ${column} LIMIT ? + 0)`;
    if (await db.run(query, [space, space, count]) >= count) return false;
  }
  await db.run("DELETE FROM embedded_spaces WHERE space = ?", [space]);
  await db.run("DELETE FROM unindexed_spaces WHERE space = ?", [space]);
  // SQLite would give the highest number out again, and caches know a space by its number.
  await db.run("DELETE FROM spaces WHERE id = ? AND id < (SELECT max(id) FROM spaces)", [space]);
  return true;
}
