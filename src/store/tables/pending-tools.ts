import type { ConnectionRef } from "./connection-tools.ts";
import type { Sql } from "../engine/database.ts";

const OF_CONNECTION = "FROM held_tools WHERE repo = ? AND connection = ?";

/** What an admin reviews of each held tool, by remote name. */
export async function listPendingReviews<Review>(
  db: Sql,
  { repo, slug }: ConnectionRef,
): Promise<Map<string, Review>> {
  const query = `SELECT remote_name, review ${OF_CONNECTION}`;
  const rows = await db.all<[string, string]>(query, [repo, slug]);
  return new Map(rows.map(([name, review]) => [name, JSON.parse(review)]));
}

export async function countPendingTools(db: Sql, { repo, slug }: ConnectionRef): Promise<number> {
  return (await db.get<[number]>(`SELECT count(*) ${OF_CONNECTION}`, [repo, slug]))![0];
}

export async function findPendingDefinition<Definition>(
  db: Sql,
  { repo, slug }: ConnectionRef,
  remoteName: string,
): Promise<Definition | undefined> {
  const query = `SELECT definition ${OF_CONNECTION} AND remote_name = ?`;
  const row = await db.get<[string]>(query, [repo, slug, remoteName]);
  return row && JSON.parse(row[0]);
}

/** Replaces whatever was held under `key`. */
export async function putPendingTool(
  db: Sql,
  connection: ConnectionRef,
  key: string,
  definition: object,
  review: object,
): Promise<void> {
  await deletePendingTool(db, connection, key);
  await db.run("INSERT INTO held_tools VALUES (?, ?, ?, ?, ?)", [
    connection.repo,
    connection.slug,
    key,
    JSON.stringify(review),
    JSON.stringify(definition),
  ]);
}

export async function deletePendingTool(
  db: Sql,
  { repo, slug }: ConnectionRef,
  remoteName: string,
): Promise<void> {
  await db.run(`DELETE ${OF_CONNECTION} AND remote_name = ?`, [repo, slug, remoteName]);
}
