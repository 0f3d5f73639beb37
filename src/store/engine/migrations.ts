import { CurrantError } from "../../platform/errors.ts";
import type { Sql, WriteConnection } from "./database.ts";
import type { Dialect } from "./dialect.ts";
import { readSetting, writeSetting } from "./settings.ts";

export type Migration = (dialect: Dialect) => string;

/** Entry N takes a store from format N to N + 1. Append only: stores have run the earlier ones. */
export const MIGRATIONS: readonly Migration[] = [
  ({ types: { serialKey, bytewiseText, bytes }, derivedNodeColumns, search, vectors }) => `
    CREATE TABLE repos (id ${bytewiseText} PRIMARY KEY, created_at TEXT NOT NULL);
    -- source is the branch that it merges into. revision counts its writes.
    CREATE TABLE branches (
      repo TEXT NOT NULL, name ${bytewiseText} NOT NULL, created_at TEXT NOT NULL,
      source TEXT, revision BIGINT NOT NULL DEFAULT 0,
      PRIMARY KEY (repo, name));
    CREATE TABLE workspaces (
      repo TEXT NOT NULL, name ${bytewiseText} NOT NULL, description TEXT, allowed_node_types TEXT,
      PRIMARY KEY (repo, name));

    -- A space is one workspace on one branch. Its number leads every node's keys.
    CREATE TABLE spaces (
      id ${serialKey}, repo TEXT NOT NULL, branch TEXT NOT NULL, workspace TEXT NOT NULL,
      UNIQUE (repo, branch, workspace));

    -- parent_id is '' at the top of a workspace. position is a fractional index.
    CREATE TABLE nodes (
      key ${serialKey}, space INTEGER NOT NULL, id ${bytewiseText} NOT NULL,
      parent_id ${bytewiseText} NOT NULL, position ${bytewiseText} NOT NULL,
      name ${bytewiseText} NOT NULL, path ${bytewiseText} NOT NULL,
      node_type ${bytewiseText} NOT NULL, version INTEGER NOT NULL,
      created_at ${bytewiseText} NOT NULL, updated_at ${bytewiseText} NOT NULL,
      created_by ${bytewiseText} NOT NULL, updated_by ${bytewiseText} NOT NULL,
      blob TEXT, properties TEXT NOT NULL ${derivedNodeColumns});
    CREATE UNIQUE INDEX nodes_by_path ON nodes (space, path);
    CREATE UNIQUE INDEX nodes_by_id ON nodes (space, id);
    CREATE UNIQUE INDEX nodes_by_parent ON nodes (space, parent_id, position);
    CREATE INDEX nodes_by_type ON nodes (space, node_type, path);
    CREATE INDEX nodes_by_blob ON nodes (blob) WHERE blob IS NOT NULL;

    -- A node before a branch first changed it. One that the branch created has only a path.
    CREATE TABLE bases (
      space INTEGER NOT NULL, id ${bytewiseText} NOT NULL, path ${bytewiseText} NOT NULL,
      parent_id TEXT, position TEXT, name TEXT, node_type TEXT, blob TEXT, properties TEXT,
      PRIMARY KEY (space, id));
    CREATE INDEX bases_by_path ON bases (space, path, id);

    CREATE TABLE blobs (hash TEXT PRIMARY KEY, bytes ${bytes} NOT NULL);

    CREATE TABLE unique_values (
      space INTEGER NOT NULL, rule TEXT NOT NULL, value TEXT NOT NULL,
      node_id ${bytewiseText} NOT NULL, PRIMARY KEY (space, rule, value));
    CREATE INDEX unique_values_by_node ON unique_values (space, node_id);

    CREATE TABLE changes (seq ${serialKey}, node_key BIGINT, change TEXT NOT NULL);

    CREATE TABLE api_keys (
      id TEXT PRIMARY KEY, repo TEXT NOT NULL, hash TEXT NOT NULL UNIQUE,
      user_id TEXT NOT NULL, user_node_id TEXT NOT NULL, name TEXT,
      created_at TEXT NOT NULL, expires_at TEXT);

    -- binding is what the ciphertext is tied to. It is kept so that a new key can seal it again.
    CREATE TABLE secrets (
      owner TEXT NOT NULL, name TEXT NOT NULL, binding TEXT NOT NULL, sealed TEXT NOT NULL,
      PRIMARY KEY (owner, name));

    CREATE TABLE connection_records (
      connection_id TEXT NOT NULL, name TEXT NOT NULL, value TEXT NOT NULL,
      PRIMARY KEY (connection_id, name));

    -- Rows outlive pruning and the connection itself, so that a name never goes to another tool.
    CREATE TABLE connection_tools (
      repo TEXT NOT NULL, connection TEXT NOT NULL, remote_name ${bytewiseText} NOT NULL,
      tool_slug TEXT NOT NULL, schema_hash TEXT NOT NULL, state TEXT NOT NULL,
      enabled INTEGER NOT NULL, PRIMARY KEY (repo, connection, remote_name));

    -- Definitions that wait for approval. They are kept out of nodes, which clients may read.
    CREATE TABLE held_tools (
      repo TEXT NOT NULL, connection TEXT NOT NULL, remote_name ${bytewiseText} NOT NULL,
      review TEXT NOT NULL, definition TEXT NOT NULL, PRIMARY KEY (repo, connection, remote_name));

    CREATE TABLE connection_jobs (
      id TEXT PRIMARY KEY, connection_id TEXT NOT NULL, status TEXT NOT NULL,
      created_at TEXT NOT NULL, error_code TEXT, error TEXT);
    CREATE INDEX connection_jobs_by_status ON connection_jobs (connection_id, status);

    -- From here on, expires_at and used_at are milliseconds since 1970.
    CREATE TABLE passwords (
      repo TEXT NOT NULL, user_node_id TEXT NOT NULL, hash TEXT NOT NULL,
      PRIMARY KEY (repo, user_node_id));
    CREATE TABLE identities (
      repo TEXT NOT NULL, issuer TEXT NOT NULL, subject TEXT NOT NULL, user_node_id TEXT NOT NULL,
      PRIMARY KEY (repo, issuer, subject), UNIQUE (repo, user_node_id, issuer));
    CREATE TABLE sessions (
      hash TEXT PRIMARY KEY, repo TEXT NOT NULL, user_id TEXT NOT NULL, user_node_id TEXT NOT NULL,
      expires_at BIGINT NOT NULL);
    CREATE INDEX sessions_by_expiry ON sessions (expires_at);
    CREATE TABLE console_sessions (
      hash TEXT PRIMARY KEY, repo TEXT, user_id TEXT, user_node_id TEXT, expires_at BIGINT NOT NULL);
    CREATE TABLE oauth_clients (id TEXT PRIMARY KEY, record TEXT NOT NULL, expires_at BIGINT);
    CREATE INDEX oauth_clients_by_expiry ON oauth_clients (expires_at);
    CREATE TABLE oauth_grants (
      id TEXT PRIMARY KEY, repo TEXT NOT NULL, user_node_id TEXT NOT NULL, record TEXT NOT NULL,
      expires_at BIGINT NOT NULL);
    CREATE INDEX oauth_grants_by_user ON oauth_grants (repo, user_node_id);
    CREATE INDEX oauth_grants_by_expiry ON oauth_grants (expires_at);
    CREATE TABLE oauth_tokens (
      hash TEXT PRIMARY KEY, terms TEXT NOT NULL, expires_at BIGINT NOT NULL, used_at BIGINT);
    CREATE INDEX oauth_tokens_by_expiry ON oauth_tokens (expires_at);

    -- What each running node holds, as a JSON list. Only PostgreSQL has rows here.
    CREATE TABLE leases (holder TEXT PRIMARY KEY, names TEXT NOT NULL, expires_at BIGINT NOT NULL);

    -- How much of a server's rate limit each caller has used. Only PostgreSQL has rows here.
    CREATE TABLE rate_windows (
      caller TEXT PRIMARY KEY, used BIGINT NOT NULL, ends_at BIGINT NOT NULL);

    -- A row holds the entries of one second (epoch) that agree in every other column.
    CREATE TABLE audit (
      id ${serialKey}, repo TEXT NOT NULL, epoch BIGINT NOT NULL, rationed INTEGER NOT NULL,
      user_id TEXT NOT NULL, kind TEXT NOT NULL, name TEXT NOT NULL, outcome TEXT NOT NULL,
      server TEXT, credential TEXT, client TEXT, details TEXT NOT NULL);
    CREATE INDEX audit_by_age ON audit (epoch);
    CREATE INDEX audit_by_repo ON audit (repo, epoch, id);
    CREATE INDEX audit_by_user ON audit (repo, user_id, epoch, id);
    CREATE INDEX audit_by_kind ON audit (repo, kind, epoch, id);
    CREATE INDEX audit_by_name ON audit (repo, name, epoch, id);
    CREATE INDEX audit_by_outcome ON audit (repo, outcome, epoch, id);
    CREATE INDEX audit_by_server ON audit (repo, server, epoch, id);
    CREATE INDEX audit_by_credential ON audit (repo, credential, epoch, id);
    CREATE INDEX audit_by_client ON audit (repo, client, epoch, id);
    CREATE INDEX audit_rationed ON audit (id) WHERE rationed = 1;

    -- What 2025-era sessions have subscribed to.
    CREATE TABLE subscriptions (
      key ${serialKey}, session TEXT NOT NULL, uri TEXT NOT NULL);
    CREATE INDEX subscriptions_by_session ON subscriptions (session);

    -- What a package last installed at each place, against which a sync tells edits apart.
    CREATE TABLE installed (
      space INTEGER NOT NULL, path ${bytewiseText} NOT NULL, package TEXT NOT NULL, node_id TEXT,
      shipped TEXT NOT NULL, stored TEXT NOT NULL, PRIMARY KEY (space, path, package));

    ${search.schema};
    -- A branch's copied nodes are in the full-text index up to this id.
    CREATE TABLE unindexed_spaces (space INTEGER PRIMARY KEY, indexed_to ${bytewiseText} NOT NULL);

    -- Vector search: the spaces that have been asked, which version of each node is embedded,
    -- and a vector for each passage of its text.
    CREATE TABLE embedded_spaces (space INTEGER PRIMARY KEY, model TEXT NOT NULL);
    CREATE TABLE embedded_nodes (
      space INTEGER NOT NULL, node_key BIGINT NOT NULL, node_id ${bytewiseText} NOT NULL,
      version INTEGER NOT NULL, model TEXT NOT NULL,
      PRIMARY KEY (space, node_key));
    CREATE TABLE passages (
      space INTEGER NOT NULL, node_key BIGINT NOT NULL, hash TEXT NOT NULL,
      model TEXT NOT NULL, vector ${vectors.type} NOT NULL,
      PRIMARY KEY (space, node_key, hash));
    CREATE INDEX passages_by_hash ON passages (hash, space, model);
  `,
  ({ types: { bytewiseText } }) => `
    -- The rows of installed that a branch has changed since its last merge, with what they had
    -- as shipped before. That is '' for a new one.
    CREATE TABLE installed_bases (
      space INTEGER NOT NULL, path ${bytewiseText} NOT NULL, package TEXT NOT NULL,
      shipped TEXT NOT NULL, PRIMARY KEY (space, path, package));
  `,
  () => `
    -- The names of a space's own functions that a proxy could also get, as a JSON list. A write
    -- that changes them deletes the row, and the next discovery makes it again.
    CREATE TABLE local_names (space INTEGER PRIMARY KEY, names TEXT NOT NULL);
  `,
  ({ types: { serialKey } }) => `
    -- The ids of the roles and groups that a branch admits, as a JSON list.
    ALTER TABLE branches ADD COLUMN allow TEXT NOT NULL DEFAULT '[]';

    -- Audit entries that committed with their write, and have not been moved to audit yet.
    CREATE TABLE audit_journal (
      id ${serialKey}, repo TEXT NOT NULL, epoch BIGINT NOT NULL, instance BIGINT NOT NULL,
      user_id TEXT NOT NULL, kind TEXT NOT NULL, name TEXT NOT NULL, outcome TEXT NOT NULL,
      server TEXT, credential TEXT, client TEXT, details TEXT NOT NULL);

    -- The folding of non-ASCII text changed, so the next search of such a space reindexes it.
    INSERT INTO unindexed_spaces SELECT s.id, '' FROM spaces s WHERE EXISTS (
      SELECT 1 FROM nodes n WHERE n.space = s.id AND
        (octet_length(n.name) > length(n.name) OR octet_length(n.properties) > length(n.properties)))
    ON CONFLICT (space) DO UPDATE SET indexed_to = '';

    -- The mapped values of the provider's groups claim at the last login, as a JSON list.
    CREATE TABLE group_claims (
      repo TEXT NOT NULL, user_node_id TEXT NOT NULL, issuer TEXT NOT NULL, claims TEXT NOT NULL,
      logged_in_at BIGINT NOT NULL, PRIMARY KEY (repo, user_node_id, issuer));

    -- The ids of deleted and renamed users. user_node_id is the last holder, or '' if unknown.
    CREATE TABLE retired_user_ids (
      repo TEXT NOT NULL, user_id TEXT NOT NULL, user_node_id TEXT NOT NULL,
      PRIMARY KEY (repo, user_id));
    INSERT INTO retired_user_ids
      SELECT repo, user_id, '' FROM (
        SELECT s.repo, n.created_by AS user_id FROM nodes n JOIN spaces s ON s.id = n.space
        UNION SELECT s.repo, n.updated_by FROM nodes n JOIN spaces s ON s.id = n.space) AS authors
      WHERE user_id NOT IN ('system', 'anonymous') AND NOT EXISTS (
        SELECT 1 FROM spaces s JOIN nodes n ON n.space = s.id
        WHERE s.repo = authors.repo AND s.branch = 'main' AND s.workspace = 'raisin:access_control'
          AND n.path = '/users/' || authors.user_id AND n.node_type = 'raisin:User');
    -- Keys that stopped working when their user was renamed.
    DELETE FROM api_keys WHERE NOT EXISTS (
      SELECT 1 FROM spaces s JOIN nodes n ON n.space = s.id
      WHERE s.repo = api_keys.repo AND s.branch = 'main' AND s.workspace = 'raisin:access_control'
        AND n.path = '/users/' || api_keys.user_id AND n.id = api_keys.user_node_id);
  `,
  ({ types: { serialKey } }) => `
    -- Prompts, resource templates and widgets. definition is the accepted one, if there is one.
    CREATE TABLE connection_features (
      key ${serialKey}, repo TEXT NOT NULL, connection TEXT NOT NULL, type TEXT NOT NULL,
      name TEXT NOT NULL, schema_hash TEXT NOT NULL, state TEXT NOT NULL, definition TEXT,
      UNIQUE (repo, connection, type, name));

    -- The resource links that calls have returned, which their callers may therefore read.
    CREATE TABLE resource_links (key ${serialKey}, link TEXT NOT NULL, source TEXT NOT NULL);
    CREATE INDEX resource_links_by_link ON resource_links (link);

    -- The level that each session chose with logging/setLevel.
    CREATE TABLE log_levels (key ${serialKey}, session TEXT NOT NULL, level TEXT NOT NULL);
    CREATE INDEX log_levels_by_session ON log_levels (session);

    -- Encrypted messages for other instances of a cluster. Each is deleted when it is read.
    CREATE TABLE instance_messages (
      key ${serialKey}, recipient TEXT NOT NULL, payload TEXT NOT NULL, expires_at BIGINT NOT NULL);
  `,
  ({ indexes }) => indexes.schema,
];

export const FORMAT_VERSION: number = MIGRATIONS.length;

export async function readFormatVersion(db: Sql): Promise<number> {
  return Number(await readSetting(db, "format_version") ?? 0);
}

/** `readFormatVersion`, for a database that may be empty. That has format 0. */
export async function prepareFormat(db: WriteConnection): Promise<number> {
  await db.script(
    "CREATE TABLE IF NOT EXISTS settings (name TEXT PRIMARY KEY, value TEXT NOT NULL)",
  );
  return readFormatVersion(db);
}

/** Runs those of `migrations` that the store has not run, in the caller's transaction. */
export async function runMigrations(
  db: WriteConnection,
  migrations: readonly Migration[],
): Promise<void> {
  const found = await prepareFormat(db);
  if (found > migrations.length) {
    throw new CurrantError(
      "STORE_UNAVAILABLE",
      `A newer Currant wrote this store (format ${found}; this one reads up to ` +
        `${migrations.length}). Upgrade Currant. The store was not changed.`,
    );
  }
  for (const migration of migrations.slice(found)) await db.script(migration(db.dialect));
  await db.restrictTableAccess?.(migrations.map((migration) => migration(db.dialect)).join(";"));
  await writeSetting(db, "format_version", String(migrations.length));
}

/** Brings the store to the current format in one transaction. */
export async function migrate(db: WriteConnection, partition?: string): Promise<void> {
  await db.begin(partition);
  try {
    await runMigrations(db, MIGRATIONS);
    await db.commit(() => {});
  } finally {
    await db.rollback();
  }
}
