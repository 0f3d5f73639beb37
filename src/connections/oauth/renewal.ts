import { sha256 } from "../../platform/secrets/tokens.ts";
import type { Sql } from "../../store/engine/database.ts";
import type { Connection } from "../definition.ts";
import { RemoteError } from "../../upstreams/errors.ts";
import { requireUrl } from "../sealed-urls.ts";
import { Account, type Grant, type Requester, type Tokens } from "./account.ts";
import {
  getResourceIndicator,
  isReady,
  lapseClient,
  needsNoBrowser,
  readClient,
  readCredentials,
  type ReadyClient,
} from "./client-record.ts";
import { commit, type OAuthContext } from "./context.ts";
import { requireClient } from "./discovery.ts";
import { ClientRefused, type Issued, requestTokens } from "./token-endpoint.ts";

function expired(message: string): RemoteError {
  return new RemoteError(message, { code: "auth_expired" });
}

/** The grant of a client that gets tokens by itself, before it has got any. */
export function unattendedGrant(): Grant {
  return { id: crypto.randomUUID(), revision: 0, renewable: true };
}

/** `holderId` is the node id of a person who has tokens of their own. */
export function refreshLease(connectionId: string, holderId = "shared"): string {
  return `refresh ${connectionId} ${holderId}`;
}

/** See `OAuthClients.refresh`. Instances take the lease in turn, so only the first refreshes. */
export async function renew(
  context: OAuthContext,
  connection: Connection,
  staleTokenId: string | undefined,
): Promise<void> {
  const timeoutMs = context.getTimeouts(connection).refreshLease;
  const name = refreshLease(connection.id, connection.holder?.nodeId);
  const lease = await context.refreshes.acquire(name, AbortSignal.timeout(timeoutMs)).catch(() => {
    const message = `Could not acquire the token refresh lease within ${timeoutMs} ms.`;
    throw new RemoteError(message, { code: "transient_error" });
  });
  try {
    await renewUnderLease(context, connection, staleTokenId);
  } finally {
    lease.release();
  }
}

async function renewUnderLease(
  context: OAuthContext,
  connection: Connection,
  staleTokenId: string | undefined,
): Promise<void> {
  const { store: { reader }, secrets } = context;
  const account = new Account(reader, secrets, connection);
  // The grant is read first: tokens newer than it then fail the check of its revision below.
  const grant = await account.grant();
  const known = await readClient(reader, connection);
  if (!grant || !known) throw expired("The connection has not been authorized.");
  await secrets.requireKey(reader);
  const tokens = await account.tokens(known);
  if (tokens && sha256(tokens.access) !== staleTokenId) return;
  if (grant.refused) throw expired("The authorization server refused to renew the token.");

  /** False if the grant has been refreshed, replaced or cleared since it was read. */
  const settle = (work: (account: Account, db: Sql) => Promise<void>): Promise<boolean> =>
    commit(context, connection, async (db) => {
      const account = new Account(db, secrets, connection);
      const current = await account.grant();
      if (current?.id !== grant.id || current.revision !== grant.revision) return false;
      await work(account, db);
      return true;
    });

  const client = isReady(known) ? known : await requireClient(context, connection);
  const outcome = await obtain(context, connection, client, tokens).catch(async (error) => {
    context.metrics?.countRefresh("error");
    if (!(error instanceof RemoteError && error.evidence.code === "auth_expired")) throw error;
    // The tokens stay: whoever spent the refresh token first may be about to store the next ones.
    const stands = await settle(async (account, db) => {
      await account.setGrant({ ...grant, refused: true });
      if (tokens && error instanceof ClientRefused) {
        await lapseClient(db, connection, tokens.client.id);
      }
    });
    if (stands) throw expired(error.message);
  });
  if (!outcome) return;
  context.metrics?.countRefresh("ok");
  const { expiresAt, ...renewed } = outcome;
  await settle(async (account) => {
    await account.setTokens(client, renewed);
    await account.setGrant({ ...grant, revision: grant.revision + 1, expiresAt });
  });
}

async function obtain(
  context: OAuthContext,
  connection: Connection,
  client: ReadyClient,
  tokens: Tokens | undefined,
): Promise<Tokens & Issued> {
  const { scopes } = client.authority;
  const send = (requester: Requester, parameters: Record<string, string>): Promise<Issued> =>
    requestTokens(context.egress, client, requester, parameters, tokens && [tokens.access]);
  if (needsNoBrowser(client)) {
    const { store: { reader }, secrets } = context;
    const requester = {
      client: tokens?.client ?? await readCredentials(reader, secrets, connection, client),
      resource: getResourceIndicator(client, await requireUrl(reader, secrets, connection)),
    };
    const scope = scopes.length > 0 && { scope: scopes.join(" ") };
    return {
      ...requester,
      ...await send(requester, { grant_type: "client_credentials", ...scope }),
    };
  }
  if (!tokens?.refresh) throw expired("The token has run out, and came with no refresh token.");
  const issued = await send(tokens, { grant_type: "refresh_token", refresh_token: tokens.refresh });
  return { ...tokens, ...issued, refresh: issued.refresh ?? tokens.refresh };
}
