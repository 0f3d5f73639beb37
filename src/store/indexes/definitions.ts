/** Creates, builds, maintains and drops indexes. Every write here must hold its repository's lock. */
import { pacer } from "../../platform/pace.ts";
import type { Change } from "../engine/changes.ts";
import type { Sql } from "../engine/database.ts";
import type { Field, NODE_COLUMNS } from "../engine/dialect.ts";
import { END, stretchEnd } from "../nodes/workspace-copies.ts";
import { JOIN_INDEXES } from "./schema.ts";

export interface IndexDefinition {
  space: number;
  /** A column, or a top-level property. */
  field: Field;
  /** Whether entries are ordered by node type first, for queries that name one. */
  byType: boolean;
}

export interface PropertyIndex extends IndexDefinition {
  id: number;
  repo: string;
  state: "building" | "ready" | "dropped";
}

type DefinitionRow = [
  space: number,
  column: (typeof NODE_COLUMNS)[number] | "",
  property: string,
  isDate: number,
  byType: number,
];

const DEFINITION_COLUMNS = "space, column_name, property, is_date, by_type";
const KEYS_PER_REFRESH = 512;

function buildDefinitionRow({ space, field, byType }: IndexDefinition): DefinitionRow {
  return "column" in field
    ? [space, field.column, "", 0, Number(byType)]
    : [space, "", field.keys[0], Number(field.isDate ?? false), Number(byType)];
}

/** Equal for equal definitions. */
export function getDefinitionKey(definition: IndexDefinition): string {
  return JSON.stringify(buildDefinitionRow(definition));
}

export async function listIndexes(db: Sql): Promise<PropertyIndex[]> {
  const rows = await db.all<[number, string, PropertyIndex["state"], ...DefinitionRow]>(
    `SELECT id, repo, state, ${DEFINITION_COLUMNS} FROM property_indexes ORDER BY id`,
  );
  return rows.map(([id, repo, state, space, column, property, isDate, byType]) => ({
    id,
    repo,
    state,
    space,
    field: column ? { column } : { keys: [property], isDate: isDate === 1 },
    byType: byType === 1,
  }));
}

/** Does nothing if the index exists. Later writes maintain it, but no query uses it yet. */
export async function createIndex(db: Sql, repo: string, index: IndexDefinition): Promise<void> {
  await db.run(
    `INSERT INTO property_indexes (repo, ${DEFINITION_COLUMNS}, state, built_to)
     VALUES (?, ?, ?, ?, ?, ?, 'building', '') ON CONFLICT DO NOTHING`,
    [repo, ...buildDefinitionRow(index)],
  );
}

/** Indexes about `count` more nodes. Returns whether the index is no longer building. */
export async function advanceBuild(
  db: Sql,
  { id, space }: PropertyIndex,
  count: number,
): Promise<boolean> {
  const query = "SELECT built_to FROM property_indexes WHERE id = ? AND state = 'building'";
  const after = (await db.get<[string]>(query, [id]))?.[0];
  if (after === undefined) return true;
  const last = await stretchEnd(db, ["nodes", "path"], space, after, count);
  const entries = db.dialect.indexes.selectEntries(
    `nodes n CROSS JOIN property_indexes i
     WHERE i.id = ? AND n.space = ? AND n.path > ? AND n.path <= ?`,
  );
  await db.run(
    `${db.dialect.insert} INTO index_entries ${entries} ON CONFLICT DO NOTHING`,
    [id, space, after, last],
  );
  await db.run("UPDATE property_indexes SET built_to = ?, state = ? WHERE id = ?", [
    last,
    last === END ? "ready" : "building",
    id,
  ]);
  return last === END;
}

/** From here on, no query uses the index and no write maintains it. */
export async function dropIndex(db: Sql, { id }: PropertyIndex): Promise<void> {
  await db.run("UPDATE property_indexes SET state = 'dropped' WHERE id = ?", [id]);
}

/** Deletes about `count` entries of a dropped index. Returns whether the index is gone. */
export async function purgeIndex(db: Sql, { id }: PropertyIndex, count: number): Promise<boolean> {
  for (const indexId of [id, -id]) {
    if (await db.run(db.dialect.indexes.deleteEntries, [indexId, count]) === count) return false;
  }
  await db.run("DELETE FROM property_indexes WHERE id = ?", [id]);
  return true;
}

/**
 * Updates the entries of the nodes that a transaction has changed, where no trigger has. The writes
 * that log no change fill a draft branch, which has no index yet, or purge a deleted one.
 */
export async function refreshIndexEntries(db: Sql, changes: Change[]): Promise<void> {
  const { hasTriggers, expandNodeKeys, joinNode, selectEntries } = db.dialect.indexes;
  if (hasTriggers || changes.length === 0) return;
  if (!await db.get("SELECT 1 FROM property_indexes LIMIT 1")) return;
  const keys = [
    ...new Set(
      changes.flatMap((change) => change.kind === "signal" ? [] : change.key),
    ),
  ];
  const pace = pacer();
  for (let start = 0; start < keys.length; start += KEYS_PER_REFRESH) {
    const { text, params } = expandNodeKeys(keys.slice(start, start + KEYS_PER_REFRESH));
    const entries = selectEntries(`${text} ${joinNode("k.value")} CROSS ${JOIN_INDEXES}`);
    await db.run(`DELETE FROM index_entries WHERE node_key IN (SELECT value FROM ${text})`, params);
    await db.run(`INSERT INTO index_entries ${entries}`, params);
    await pace();
  }
}
