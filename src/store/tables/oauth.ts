import type { Sql } from "../engine/database.ts";
import type { UserRef } from "./sign-in.ts";
import type { Transaction } from "../engine/store.ts";

/** What a user allowed one client to do on one server. */
export interface GrantRecord {
  id: string;
  user: UserRef;
  clientId: string;
  clientName: string;
  /** The server's URL, as the client knows it. */
  resource: string;
  /** The same server as `repo/branch/slug`. */
  audience: string;
  scopes: string[];
  readOnly: boolean;
  createdAt: string;
  /** When the user last logged in before that. Older grants lack it. */
  signedInAt?: string;
  /** When tokens were last issued. Absent until the code is exchanged. */
  usedAt?: string;
}

/** A code, a refresh token or a client assertion. Each works once, and is kept to notice reuse. */
export interface OneTimeToken<Terms> {
  terms: Terms;
  usedAt: number | null;
}

export async function putGrant(db: Sql, grant: GrantRecord, expiresAt: number): Promise<void> {
  await db.run(
    `INSERT INTO oauth_grants VALUES (?, ?, ?, ?, ?)
     ON CONFLICT (id) DO UPDATE SET record = excluded.record, expires_at = excluded.expires_at`,
    [grant.id, grant.user.repo, grant.user.nodeId, JSON.stringify(grant), expiresAt],
  );
}

export async function findGrant(db: Sql, id: string): Promise<GrantRecord | undefined> {
  const row = await db.get<[string]>(
    "SELECT record FROM oauth_grants WHERE id = ? AND expires_at > ?",
    [id, Date.now()],
  );
  return row && JSON.parse(row[0]);
}

/** The grants of a repo, or of one of its users. */
export async function listGrants(
  db: Sql,
  repo: string,
  userNodeId?: string,
): Promise<GrantRecord[]> {
  const rows = await db.all<[string]>(
    `SELECT record FROM oauth_grants WHERE repo = ? AND expires_at > ?
     ${userNodeId === undefined ? "" : "AND user_node_id = ?"} ORDER BY expires_at DESC`,
    [repo, Date.now(), ...(userNodeId === undefined ? [] : [userNodeId])],
  );
  return rows.map(([record]) => JSON.parse(record));
}

export async function deleteGrant({ db, record }: Transaction, grant: GrantRecord): Promise<void> {
  await db.run("DELETE FROM oauth_grants WHERE id = ?", [grant.id]);
  await record({ kind: "signal", topic: "credentials", repo: grant.user.repo });
}

/** False if there is such a token already. */
export async function insertToken(
  db: Sql,
  hash: string,
  terms: unknown,
  expiresAt: number,
): Promise<boolean> {
  const query = "INSERT INTO oauth_tokens VALUES (?, ?, ?, NULL) ON CONFLICT DO NOTHING";
  return await db.run(query, [hash, JSON.stringify(terms), expiresAt]) > 0;
}

export async function findToken<Terms>(
  db: Sql,
  hash: string,
): Promise<OneTimeToken<Terms> | undefined> {
  const query = "SELECT terms, used_at FROM oauth_tokens WHERE hash = ? AND expires_at > ?";
  const row = await db.get<[string, number | null]>(query, [hash, Date.now()]);
  return row && { terms: JSON.parse(row[0]), usedAt: row[1] };
}

export async function markUsed(db: Sql, hash: string): Promise<void> {
  await db.run("UPDATE oauth_tokens SET used_at = ? WHERE hash = ? AND used_at IS NULL", [
    Date.now(),
    hash,
  ]);
}

export async function insertClient(
  db: Sql,
  id: string,
  record: unknown,
  expiresAt: number,
): Promise<void> {
  await db.run("INSERT INTO oauth_clients VALUES (?, ?, ?)", [
    id,
    JSON.stringify(record),
    expiresAt,
  ]);
}

export async function findClient<Client>(db: Sql, id: string): Promise<Client | undefined> {
  const query =
    "SELECT record FROM oauth_clients WHERE id = ? AND (expires_at IS NULL OR expires_at > ?)";
  const row = await db.get<[string]>(query, [id, Date.now()]);
  return row && JSON.parse(row[0]);
}

/** A registration that someone has signed in through no longer expires. */
export async function clearClientExpiry(db: Sql, id: string): Promise<void> {
  await db.run("UPDATE oauth_clients SET expires_at = NULL WHERE id = ?", [id]);
}

export async function deleteExpired(db: Sql): Promise<void> {
  for (const table of ["oauth_clients", "oauth_grants", "oauth_tokens"]) {
    await db.run(`DELETE FROM ${table} WHERE expires_at <= ?`, [Date.now()]);
  }
}
