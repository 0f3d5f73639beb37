import type { Sql, WriteSql } from "../engine/database.ts";
import { DEFAULT_PARTITION } from "../engine/partitions.ts";
import type { Transaction } from "../engine/store.ts";

/** A user, by name and by node, so that a later user of the same name inherits nothing. */
export interface UserRef {
  repo: string;
  id: string;
  nodeId: string;
}

export async function findPasswordHash(
  db: Sql,
  { repo, nodeId }: Omit<UserRef, "id">,
): Promise<string | undefined> {
  const query = "SELECT hash FROM passwords WHERE repo = ? AND user_node_id = ?";
  return (await db.get<[string]>(query, [repo, nodeId]))?.[0];
}

export async function putPasswordHash(
  db: Sql,
  { repo, nodeId }: UserRef,
  hash: string,
): Promise<void> {
  await db.run(
    "INSERT INTO passwords VALUES (?, ?, ?) ON CONFLICT (repo, user_node_id) DO UPDATE SET hash = excluded.hash",
    [repo, nodeId, hash],
  );
}

export async function insertSession(
  db: Sql,
  hash: string,
  user: UserRef,
  expiresAt: number,
): Promise<void> {
  await db.run("DELETE FROM sessions WHERE expires_at <= ?", [Date.now()]);
  await db.run("INSERT INTO sessions VALUES (?, ?, ?, ?, ?)", [
    hash,
    user.repo,
    user.id,
    user.nodeId,
    expiresAt,
  ]);
}

export async function findSession(
  db: Sql,
  hash: string,
): Promise<{ user: UserRef; expiresAt: number } | undefined> {
  const row = await db.get<[string, string, string, number]>(
    "SELECT repo, user_id, user_node_id, expires_at FROM sessions WHERE hash = ?",
    [hash],
  );
  return row && { user: { repo: row[0], id: row[1], nodeId: row[2] }, expiresAt: row[3] };
}

export async function deleteSession(db: Sql, hash: string): Promise<void> {
  await db.run("DELETE FROM sessions WHERE hash = ?", [hash]);
}

/** A person as an OpenID provider knows them. */
export interface Identity {
  repo: string;
  issuer: string;
  subject: string;
}

export async function findLinkedUserNode(
  db: Sql,
  { repo, issuer, subject }: Identity,
): Promise<string | undefined> {
  const query = "SELECT user_node_id FROM identities WHERE repo = ? AND issuer = ? AND subject = ?";
  return (await db.get<[string]>(query, [repo, issuer, subject]))?.[0];
}

export async function hasIdentity(db: Sql, { repo, nodeId }: UserRef): Promise<boolean> {
  const query = "SELECT 1 FROM identities WHERE repo = ? AND user_node_id = ?";
  return await db.get(query, [repo, nodeId]) !== undefined;
}

/** False if the user is already someone else's at that provider. */
export async function linkIdentity(
  db: Sql,
  { repo, issuer, subject }: Identity,
  nodeId: string,
): Promise<boolean> {
  const query = "INSERT INTO identities VALUES (?, ?, ?, ?) ON CONFLICT DO NOTHING";
  return await db.run(query, [repo, issuer, subject, nodeId]) > 0;
}

/** The values that `putGroupClaims` last stored for a user. Undefined if it never did. */
export async function readGroupClaims(
  db: Sql,
  { repo, nodeId }: Omit<UserRef, "id">,
  issuer: string,
): Promise<{ values: string[]; loggedInAt: number } | undefined> {
  const row = await db.get<[string, number]>(
    "SELECT claims, logged_in_at FROM group_claims WHERE repo = ? AND user_node_id = ? AND issuer = ?",
    [repo, nodeId, issuer],
  );
  return row && { values: JSON.parse(row[0]), loggedInAt: row[1] };
}

/** Stores the values of the provider's groups claim with the login time, and signals the change. */
export async function putGroupClaims(
  { db, record }: Transaction,
  { repo, nodeId }: Omit<UserRef, "id">,
  issuer: string,
  values: string[],
): Promise<void> {
  await db.run(
    `INSERT INTO group_claims VALUES (?, ?, ?, ?, ?) ON CONFLICT (repo, user_node_id, issuer)
     DO UPDATE SET claims = excluded.claims, logged_in_at = excluded.logged_in_at`,
    [repo, nodeId, issuer, JSON.stringify(values), Date.now()],
  );
  await record({ kind: "signal", topic: "credentials", repo });
}

const SIGNED_IN = ["sessions", "console_sessions", "oauth_grants"];
const CREDENTIAL_TABLES = [...SIGNED_IN, "passwords", "api_keys"];
/** Unlike credentials, these are written in the partition of the user's repository. */
const IDENTITY_TABLES = ["identities", "group_claims"];

/** Ends a user's sessions and OAuth grants, or with `everything` also deletes their credentials. */
export async function signOutUser(
  db: WriteSql,
  { repo, nodeId }: Omit<UserRef, "id">,
  everything: boolean,
): Promise<void> {
  const buildDelete = (table: string): string =>
    `DELETE FROM ${table} WHERE repo = ? AND user_node_id = ?`;
  for (const table of everything ? CREDENTIAL_TABLES : SIGNED_IN) {
    db.sendAtCommit(buildDelete(table), [repo, nodeId], DEFAULT_PARTITION);
  }
  for (const table of everything ? IDENTITY_TABLES : []) {
    await db.send(buildDelete(table), [repo, nodeId]);
  }
}
