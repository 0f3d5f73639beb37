/** A connection's node holds its URL redacted. The complete URL is a secret of the connection. */
import { SYSTEM_PRINCIPAL } from "../access/principal.ts";
import { CONNECTION_TYPE, CONNECTIONS_FOLDER } from "../content/built-in-types.ts";
import { writeNodes } from "../content/node-writes.ts";
import { CurrantError } from "../platform/errors.ts";
import { logger } from "../platform/log.ts";
import { isRedacted, REDACTED, redactUrl, unredactUrl } from "../platform/secrets/url-secrets.ts";
import { listBranches } from "../store/nodes/branches.ts";
import { readRecord, writeRecord } from "../store/tables/connection-records.ts";
import type { Sql } from "../store/engine/database.ts";
import { recordRewrite } from "../store/tables/installed.ts";
import {
  listRepos,
  listWorkspaceRecords,
  MAIN,
  SYSTEM,
  type WorkspaceRecord,
} from "../store/nodes/workspaces.ts";
import type { Node, StoredNode } from "../store/nodes/nodes.ts";
import { getDescendantRange, selectAll } from "../store/nodes/scans.ts";
import { deleteSecrets, type SecretRef, type Secrets } from "../store/tables/secrets.ts";
import type { Store } from "../store/engine/store.ts";
import { ALL_PARTITIONS } from "../store/engine/partitions.ts";
import { type Connection, secretOwner } from "./definition.ts";
import { RemoteError } from "../upstreams/errors.ts";

const log = logger("connections");

/** The name of the secret, and of the record that changes whenever the secret does. */
const NAME = "url";

type Endpoint = Pick<Connection, "id" | "url">;

function getSecretRef(endpoint: Endpoint): SecretRef {
  return {
    owner: secretOwner(endpoint),
    name: NAME,
    boundTo: URL.parse(endpoint.url)?.origin ?? "",
  };
}

export function hasPlainSecret({ properties: { url } }: Pick<Node, "properties">): boolean {
  return typeof url === "string" && redactUrl(url) !== url;
}

/** The URL with those of its secrets that are stored for its origin. */
export async function openUrl(db: Sql, secrets: Secrets, endpoint: Endpoint): Promise<string> {
  const sealed = isRedacted(endpoint.url) && await secrets.read(db, getSecretRef(endpoint));
  return sealed ? unredactUrl(endpoint.url, sealed) : endpoint.url;
}

/** The URL to send requests to. Throws `auth_expired` if one of its secrets is not stored. */
export async function requireUrl(db: Sql, secrets: Secrets, endpoint: Endpoint): Promise<string> {
  const url = await openUrl(db, secrets, endpoint);
  if (!isRedacted(url)) return url;
  throw new RemoteError(
    `No secret is stored for ${REDACTED} in \`url\`. Save the connection with its complete URL.`,
    { code: "auth_expired" },
  );
}

/** Stores the secrets of a complete URL in place of the earlier ones, and returns it redacted. */
export async function sealUrl(db: Sql, secrets: Secrets, endpoint: Endpoint): Promise<string> {
  const redacted = redactUrl(endpoint.url);
  const hasSecrets = redacted !== endpoint.url;
  if (hasSecrets) await secrets.write(db, getSecretRef(endpoint), endpoint.url);
  else await deleteSecrets(db, secretOwner(endpoint), NAME);
  await writeRecord(db, endpoint.id, NAME, hasSecrets ? crypto.randomUUID() : undefined);
  return redacted;
}

/** Changes when the URL's secrets or a command's definition do, which the address does not. */
export async function readUrlRevision(db: Sql, { id, url }: Endpoint): Promise<string | undefined> {
  const hasRevision = isRedacted(url) || url.startsWith("stdio:");
  return hasRevision ? await readRecord<string>(db, id, NAME) : undefined;
}

/** Ends the connection's sessions, once its actor next reads the revision. */
export function renewUrlRevision(db: Sql, { id }: Endpoint): Promise<void> {
  return writeRecord(db, id, NAME, crypto.randomUUID());
}

async function findUnsealed(db: Sql): Promise<[WorkspaceRecord, StoredNode][]> {
  const selection = { nodeType: CONNECTION_TYPE, ranges: [getDescendantRange(CONNECTIONS_FOLDER)] };
  const found: [WorkspaceRecord, StoredNode][] = [];
  for (const { repo_id: repo } of await listRepos(db)) {
    for (const { name: branch } of await listBranches(db, repo)) {
      const space = (await listWorkspaceRecords(db, { repo, branch })).get(SYSTEM)!;
      for (const node of await selectAll(db, space, selection)) {
        if (hasPlainSecret(node)) found.push([space, node]);
      }
    }
  }
  return found;
}

/**
 * Seals the URLs that a store or a backup holds in plain text, and redacts each branch's copy.
 * It runs at start and not as a migration, because migrations have no master key.
 */
export async function sealStoredUrls(store: Store, secrets: Secrets): Promise<void> {
  if ((await findUnsealed(store.reader)).length === 0) return;
  try {
    await store.writeIn(ALL_PARTITIONS, async (transaction) => {
      const { db } = transaction;
      for (const [space, node] of await findUnsealed(db)) {
        const url = node.properties.url as string;
        if (space.branch === MAIN) await sealUrl(db, secrets, { id: node.id, url });
        const properties = { ...node.properties, url: redactUrl(url) };
        const redacted = { ...node, properties, version: node.version + 1 };
        const context = { transaction, principal: SYSTEM_PRINCIPAL, space, skipsReplicas: true };
        await writeNodes(context, [{ before: node, after: redacted, updatesContent: true }]);
        await recordRewrite(db, space, node, redacted);
      }
    });
  } catch (error) {
    if (!(error instanceof CurrantError && error.code.startsWith("MASTER_KEY"))) throw error;
    log.error("Cannot seal the secrets in connections' URLs: {cause}", { cause: error.message });
  }
}
