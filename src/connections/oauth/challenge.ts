import { redactUrl } from "../../platform/secrets/url-secrets.ts";
import type { Sql } from "../../store/engine/database.ts";
import { readRecord, writeRecord } from "../../store/tables/connection-records.ts";
import type { Connection } from "../definition.ts";
import { type Evidence, RemoteError } from "../../upstreams/errors.ts";
import { getSessionLimits } from "../../upstreams/caller-sessions.ts";
import { createUpstream, probeChallenge } from "../../upstreams/factory.ts";
import { listTools } from "../../upstreams/tools.ts";
import { requireUrl } from "../sealed-urls.ts";
import { commit, type OAuthContext } from "./context.ts";
import { splitScopes, unionOfScopes } from "./scopes.ts";

const CHALLENGE_RECORD = "oauth challenge";

export interface Challenge {
  /** The RFC 9728 pointer. */
  resourceMetadata?: string;
  scopes: string[];
}

interface StoredChallenge extends Challenge {
  /** The connection's URL at the time. */
  url: string;
}

/** A scheme, or a parameter with its quoted or bare value (RFC 9110 section 11.2). */
const PART = /([^\s,="]+)(?:\s*=\s*(?:"((?:[^"\\]|\\.)*)"|([^\s,]*)))?/g;

/** Reads the `Bearer` challenge, which may be one of several in a `WWW-Authenticate` header. */
export function parseChallenge(header = ""): Challenge {
  const parameters = new Map<string, string>();
  let inBearer = false;
  for (const [, name, quoted, bare] of header.matchAll(PART)) {
    const value = quoted?.replace(/\\(.)/g, "$1") ?? bare;
    if (value === undefined) inBearer = name.toLowerCase() === "bearer";
    else if (inBearer) parameters.set(name.toLowerCase(), value);
  }
  return {
    resourceMetadata: parameters.get("resource_metadata") || undefined,
    scopes: unionOfScopes(splitScopes(parameters.get("scope") ?? "")),
  };
}

function asksForToken({ status }: Evidence): boolean {
  return status === 401 || status === 403;
}

async function readStoredChallenge(
  db: Sql,
  { id, url }: Connection,
): Promise<Challenge | undefined> {
  const stored = await readRecord<StoredChallenge>(db, id, CHALLENGE_RECORD);
  return stored?.url === url ? stored : undefined;
}

/** Stores the challenge of a 401 to a call. Discovery cannot repeat the call, which has effects. */
export async function storeChallenge(
  context: OAuthContext,
  connection: Connection,
  header: string | undefined,
): Promise<void> {
  const stored = await readStoredChallenge(context.store.reader, connection);
  const { resourceMetadata: pointer, scopes } = parseChallenge(header);
  const pointerUrl = pointer && URL.parse(pointer, connection.url)?.href;
  // Records are not encrypted, and the pointer may repeat a secret from the connection's URL.
  const isStorable = pointerUrl && redactUrl(pointerUrl) === pointerUrl;
  const challenge: StoredChallenge = {
    url: connection.url,
    resourceMetadata: isStorable ? pointerUrl : stored?.resourceMetadata,
    // One user's call must not add to the scopes that every user is asked for.
    scopes: unionOfScopes(stored?.scopes ?? [], connection.holder ? [] : scopes),
  };
  if (JSON.stringify(challenge) === JSON.stringify(stored)) return;
  await commit(
    context,
    connection,
    (db) => writeRecord(db, connection.id, CHALLENGE_RECORD, challenge),
  );
}

/** Keeps the pointer, which only another failed call could restore. */
export async function clearChallengeScopes(db: Sql, connection: Connection): Promise<void> {
  const stored = await readStoredChallenge(db, connection);
  if (stored) await writeRecord(db, connection.id, CHALLENGE_RECORD, { ...stored, scopes: [] });
}

/** The remote's challenge to a request without a token, else the stored one. */
export async function fetchChallenge(
  context: OAuthContext,
  connection: Connection,
): Promise<Challenge | undefined> {
  const stored = await readStoredChallenge(context.store.reader, connection);
  const live = await probeRemote(context, connection, !stored?.resourceMetadata);
  if (!live) return stored;
  return { ...live, resourceMetadata: live.resourceMetadata ?? stored?.resourceMetadata };
}

/**
 * Lists the tools and, with `probesToolCall`, calls one that does not exist. Undefined if the remote
 * requires a token for neither.
 */
async function probeRemote(
  { store, secrets, egress, config }: OAuthContext,
  connection: Connection,
  probesToolCall: boolean,
): Promise<Challenge | undefined> {
  const { id } = connection;
  const url = await requireUrl(store.reader, secrets, connection);
  const probe = await probeChallenge(url, egress);
  if (asksForToken(probe)) return parseChallenge(probe.challenge);
  // Any other answer may be an older server's, or a wrong URL's. Only a real listing tells.
  const timeoutMs = config.mcp_client.default_timeout_ms;
  const upstream = createUpstream({
    ...{ id, url, egress, timeoutMs },
    sessionLimits: getSessionLimits(config),
    getCredential: () => Promise.resolve({ url: new URL(url) }),
    renewCredential: () => Promise.resolve(false),
    onToolsChanged: () => {},
  });
  try {
    await listTools(upstream, { timeoutMs });
    if (!probesToolCall) return undefined;
    const call = { name: `currant-auth-probe-${crypto.randomUUID()}`, arguments: {} };
    await upstream.sendRequest("tools/call", call, { timeoutMs }).catch((error) => {
      // Any other failure is the expected response to an unknown tool.
      if (error instanceof RemoteError && error.evidence.status === 401) throw error;
    });
  } catch (error) {
    if (!(error instanceof RemoteError && asksForToken(error.evidence))) throw error;
    return parseChallenge(error.evidence.challenge);
  } finally {
    await upstream.close();
  }
}
