import type { Sql } from "../engine/database.ts";
import type { ConnectionRef } from "./connection-tools.ts";

export const FEATURE_TYPES = ["prompt", "template", "widget"] as const;
export type FeatureType = (typeof FEATURE_TYPES)[number];

/** A definition that a remote has beside its tools. `name` is a prompt's name, or a URI. */
export interface FeatureKey {
  type: FeatureType;
  name: string;
}

export interface FeatureRecord extends FeatureKey {
  /** Of the accepted definition. Empty for a new one that is held. */
  schemaHash: string;
  state: "active" | "held" | "missing";
}

const CONNECTION_ROWS = "FROM connection_features WHERE repo = ? AND connection = ?";

export async function listFeatureRecords(
  db: Sql,
  { repo, slug }: ConnectionRef,
): Promise<FeatureRecord[]> {
  const query = `SELECT type, name, schema_hash, state ${CONNECTION_ROWS}`;
  const rows = await db.all<[FeatureType, string, string, FeatureRecord["state"]]>(query, [
    repo,
    slug,
  ]);
  return rows.map(([type, name, schemaHash, state]) => ({ type, name, schemaHash, state }));
}

/** The accepted definitions of `type` that are neither held nor missing, in order of discovery. */
export async function listActiveDefinitions<Definition>(
  db: Sql,
  { repo, slug }: ConnectionRef,
  type: FeatureType,
): Promise<Definition[]> {
  const query = `SELECT definition ${CONNECTION_ROWS} AND type = ? AND state = 'active'
    ORDER BY key`;
  const rows = await db.all<[string]>(query, [repo, slug, type]);
  return rows.map(([definition]) => JSON.parse(definition));
}

/** The accepted definition, also of a feature that is held or missing unless `state` is given. */
export async function findAcceptedDefinition<Definition>(
  db: Sql,
  { repo, slug }: ConnectionRef,
  { type, name }: FeatureKey,
  state?: FeatureRecord["state"],
): Promise<Definition | undefined> {
  const query = `SELECT definition, state ${CONNECTION_ROWS} AND type = ? AND name = ?`;
  const row = await db.get<[string | null, string]>(query, [repo, slug, type, name]);
  return row?.[0] && (state ?? row[1]) === row[1] ? JSON.parse(row[0]) : undefined;
}

/** Keeps the stored definition if `definition` is undefined. A new row is ordered last. */
export async function putFeatureRecord(
  db: Sql,
  { repo, slug }: ConnectionRef,
  { type, name, schemaHash, state }: FeatureRecord,
  definition?: object,
): Promise<void> {
  await db.run(
    `INSERT INTO connection_features (repo, connection, type, name, schema_hash, state, definition)
     VALUES (?, ?, ?, ?, ?, ?, ?) ON CONFLICT (repo, connection, type, name) DO UPDATE
     SET schema_hash = excluded.schema_hash, state = excluded.state,
       definition = coalesce(excluded.definition, connection_features.definition)`,
    [repo, slug, type, name, schemaHash, state, definition ? JSON.stringify(definition) : null],
  );
}

export async function deleteFeatureRecord(
  db: Sql,
  { repo, slug }: ConnectionRef,
  { type, name }: FeatureKey,
): Promise<void> {
  await db.run(`DELETE ${CONNECTION_ROWS} AND type = ? AND name = ?`, [repo, slug, type, name]);
}

/** Deletes the connection's features, and every definition that is held for it. */
export async function deleteFeatures(db: Sql, { repo, slug }: ConnectionRef): Promise<void> {
  await db.run(`DELETE ${CONNECTION_ROWS}`, [repo, slug]);
  await db.run("DELETE FROM held_tools WHERE repo = ? AND connection = ?", [repo, slug]);
}
