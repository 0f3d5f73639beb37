import { BatchLoader } from "../engine/batch-loader.ts";
import type { Sql, WriteSql } from "../engine/database.ts";
import type { RowInsert } from "../engine/query-runner.ts";
import type { WorkspaceRecord } from "./workspaces.ts";

interface UniqueValue {
  rule: string;
  value: string;
}

type ClaimLoader = BatchLoader<[value: string]>;

const CLAIM_INSERT: RowInsert = { table: "unique_values", columns: "space, rule, value, node_id" };
const CLAIMS = "SELECT value FROM unique_values WHERE space = ? AND rule = ? AND value";

/** The transaction's caches of claimed values, by rule. */
function getLoaders(db: WriteSql, space: WorkspaceRecord): Map<string, ClaimLoader> {
  return db.getCache(`unique values ${space.id}`, () => new Map());
}

function getLoader(db: WriteSql, space: WorkspaceRecord, rule: string): ClaimLoader {
  return getLoaders(db, space)
    .getOrInsertComputed(rule, () => new BatchLoader(db, CLAIMS, [space.id, rule]));
}

/** Starts the query that `claimValue` needs. */
export function prefetchValue(
  db: WriteSql,
  space: WorkspaceRecord,
  { rule, value }: UniqueValue,
): void {
  getLoader(db, space, rule).get(value);
}

/** Reserves `value` under `rule` for a node. False if another node in the space has it. */
export async function claimValue(
  db: WriteSql,
  space: WorkspaceRecord,
  { rule, value, nodeId }: UniqueValue & { nodeId: string },
): Promise<boolean> {
  const loader = getLoader(db, space, rule);
  if (await loader.get(value)) return false;
  await db.insert(CLAIM_INSERT, [space.id, rule, value, nodeId]);
  loader.set(value, [value]);
  return true;
}

export async function releaseValues(
  db: WriteSql,
  space: WorkspaceRecord,
  nodeId: string,
): Promise<void> {
  await db.send("DELETE FROM unique_values WHERE space = ? AND node_id = ?", [space.id, nodeId]);
  getLoaders(db, space).clear();
}

/** The id of the node that has reserved `value` under `rule`. */
export async function findValueOwner(
  db: Sql,
  space: WorkspaceRecord,
  { rule, value }: UniqueValue,
): Promise<string | undefined> {
  const query = "SELECT node_id FROM unique_values WHERE space = ? AND rule = ? AND value = ?";
  return (await db.get<[string]>(query, [space.id, rule, value]))?.[0];
}
