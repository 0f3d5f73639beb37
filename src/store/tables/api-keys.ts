import type { Sql, WriteSql } from "../engine/database.ts";
import { DEFAULT_PARTITION } from "../engine/partitions.ts";
import type { UserRef } from "./sign-in.ts";
import type { Transaction } from "../engine/store.ts";

export interface ApiKey {
  id: string;
  repo: string;
  user: string;
  /** The user's node, so that a later user of the same name does not inherit the key. */
  userNodeId: string;
  name: string | null;
  created_at: string;
  expires_at: string | null;
}

type KeyRow = [string, string, string, string, string | null, string, string | null];

const SELECT = "SELECT id, repo, user_id, user_node_id, name, created_at, expires_at FROM api_keys";

function toKey([id, repo, user, userNodeId, name, created_at, expires_at]: KeyRow): ApiKey {
  return { id, repo, user, userNodeId, name, created_at, expires_at };
}

export async function insertKey({ db }: Transaction, key: ApiKey, hash: string): Promise<void> {
  const { id, repo, user, userNodeId, name, created_at, expires_at } = key;
  const values = [id, repo, hash, user, userNodeId, name, created_at, expires_at];
  await db.run("INSERT INTO api_keys VALUES (?, ?, ?, ?, ?, ?, ?, ?)", values);
}

export async function findKeyByHash(db: Sql, hash: string): Promise<ApiKey | undefined> {
  const row = await db.get<KeyRow>(`${SELECT} WHERE hash = ?`, [hash]);
  return row && toKey(row);
}

export async function listKeys(db: Sql, repo: string): Promise<ApiKey[]> {
  const rows = await db.all<KeyRow>(`${SELECT} WHERE repo = ? ORDER BY created_at, id`, [repo]);
  return rows.map(toKey);
}

export async function deleteKey(
  { db, record }: Transaction,
  repo: string,
  id: string,
): Promise<boolean> {
  const found = await db.run("DELETE FROM api_keys WHERE repo = ? AND id = ?", [repo, id]) > 0;
  if (found) await record({ kind: "signal", topic: "credentials", repo });
  return found;
}

/** Points the keys of the user with `nodeId` at their new `id`. */
export function renameKeyOwner(db: WriteSql, { repo, id, nodeId }: UserRef): void {
  const query = "UPDATE api_keys SET user_id = ? WHERE repo = ? AND user_node_id = ?";
  db.sendAtCommit(query, [id, repo, nodeId], DEFAULT_PARTITION);
}
