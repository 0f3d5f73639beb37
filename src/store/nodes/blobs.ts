import type { Sql, WriteSql } from "../engine/database.ts";

/**
 * Repositories share blobs. Where they write concurrently, each inserts under a key of its own and
 * renames the row at its commit, so that none waits for another's uncommitted row.
 */
function getStagingKey({ partition }: Sql, hash: string): string {
  return partition === undefined ? hash : `${hash} ${partition}`;
}

/** Bytes are stored once, under their SHA-256, however many assets and branches hold them. */
export async function putBlob(db: WriteSql, hash: string, bytes: Uint8Array): Promise<void> {
  const key = getStagingKey(db, hash);
  // node:sqlite may bind an empty array as NULL.
  await db.send(
    `INSERT INTO blobs VALUES (?, coalesce(?, CAST('' AS ${db.dialect.types.bytes})))
     ON CONFLICT DO NOTHING`,
    [key, bytes],
  );
  if (key === hash) return;
  const isStored = "EXISTS (SELECT 1 FROM blobs WHERE hash = ?)";
  db.sendAtCommit(`DELETE FROM blobs WHERE hash = ? AND ${isStored}`, [key, hash]);
  db.sendAtCommit("UPDATE blobs SET hash = ? WHERE hash = ?", [hash, key]);
}

export async function readBlob(
  db: Sql,
  hash: string,
): Promise<Uint8Array<ArrayBuffer> | undefined> {
  const query = "SELECT bytes FROM blobs WHERE hash IN (?, ?) LIMIT 1";
  return (await db.get<[Uint8Array<ArrayBuffer>]>(query, [hash, getStagingKey(db, hash)]))?.[0];
}

/** Deletes the bytes at the commit, unless a node of any repository holds them then. */
export function releaseBlob(db: WriteSql, hash: string): void {
  db.sendAtCommit(
    "DELETE FROM blobs WHERE hash = ? AND NOT EXISTS (SELECT 1 FROM nodes WHERE blob = ?)",
    [hash, hash],
  );
}
