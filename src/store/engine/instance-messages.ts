/** Messages between the instances that share a store. A row lasts until its recipient reads it. */
import type { Sql } from "./database.ts";
import type { Transaction } from "./store.ts";

export async function insertInstanceMessage(
  { db, record }: Transaction,
  recipient: string,
  payload: string,
  expiresAt: number,
): Promise<void> {
  await db.send(
    "INSERT INTO instance_messages (recipient, payload, expires_at) VALUES (?, ?, ?)",
    [recipient, payload, expiresAt],
  );
  await record({ kind: "signal", topic: "message", repo: "", subject: recipient });
}

/** Deletes the payloads for `recipient`, and returns them in the order of their insertion. */
export async function takeInstanceMessages(db: Sql, recipient: string): Promise<string[]> {
  const rows = await db.all<[key: number, payload: string]>(
    "DELETE FROM instance_messages WHERE recipient = ? RETURNING key, payload",
    [recipient],
  );
  return rows.sort(([a], [b]) => a - b).map(([, payload]) => payload);
}

export async function deleteExpiredInstanceMessages(db: Sql, now: number): Promise<void> {
  await db.run("DELETE FROM instance_messages WHERE expires_at <= ?", [now]);
}
