/** What each session has subscribed to: resources, and log messages from a level up. */
import type { Sql } from "../engine/database.ts";
import type { Transaction } from "../engine/store.ts";

/** Clients rarely say when they leave, so the oldest subscriptions make room for new ones. */
const RETAINED = 200_000;

async function deleteOldestRows(db: Sql, table: "subscriptions" | "log_levels"): Promise<void> {
  await db.run(`DELETE FROM ${table} WHERE key <= (SELECT max(key) FROM ${table}) - ?`, [RETAINED]);
}

export async function listSubscribedUris(db: Sql, session: string): Promise<string[]> {
  const query = "SELECT uri FROM subscriptions WHERE session = ? ORDER BY key";
  return (await db.all<[string]>(query, [session])).flat();
}

export async function setSubscription(
  { db, record }: Transaction,
  { repo, session, uri }: { repo: string; session: string; uri: string },
  subscribed: boolean,
): Promise<void> {
  await db.run("DELETE FROM subscriptions WHERE session = ? AND uri = ?", [session, uri]);
  if (subscribed) {
    await db.run("INSERT INTO subscriptions (session, uri) VALUES (?, ?)", [session, uri]);
    await deleteOldestRows(db, "subscriptions");
  }
  await record({ kind: "signal", topic: "subscriptions", repo, subject: session });
}

export async function findLogLevel(db: Sql, session: string): Promise<string | undefined> {
  return (await db.get<[string]>("SELECT level FROM log_levels WHERE session = ?", [session]))?.[0];
}

export async function saveLogLevel(
  { db, record }: Transaction,
  { repo, session, level }: { repo: string; session: string; level: string },
): Promise<void> {
  await db.run("DELETE FROM log_levels WHERE session = ?", [session]);
  await db.run("INSERT INTO log_levels (session, level) VALUES (?, ?)", [session, level]);
  await deleteOldestRows(db, "log_levels");
  await record({ kind: "signal", topic: "log-level", repo, subject: session });
}
