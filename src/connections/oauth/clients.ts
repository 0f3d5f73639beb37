import { EgressError } from "../../platform/egress/errors.ts";
import { CurrantError, invalid } from "../../platform/errors.ts";
import { sha256 } from "../../platform/secrets/tokens.ts";
import type { Sql } from "../../store/engine/database.ts";
import { type Evidence, RemoteError } from "../../upstreams/errors.ts";
import type { Connection } from "../definition.ts";
import type { PersonalConnection } from "../user-connection.ts";
import type { DiscoveryReport, Start } from "../replies.ts";
import { Account, clearAccounts } from "./account.ts";
import { beginAuthorization, completeAuthorization, type Person } from "./authorization.ts";
import { fetchChallenge, parseChallenge, storeChallenge } from "./challenge.ts";
import {
  type Client,
  type ClientView,
  deleteClient,
  inheritSecret,
  type ManualClient,
  needsNoBrowser,
  readClient,
  viewOfClient,
  writeClient,
} from "./client-record.ts";
import { commit, commitAsOAuth, type OAuthContext } from "./context.ts";
import { discover, NO_POINTER, NO_REGISTRATION, requireClient } from "./discovery.ts";
import { vetEndpoints } from "./metadata.ts";
import type { Identity } from "./registration.ts";
import { renew, unattendedGrant } from "./renewal.ts";

/** Where a connection's authorization stands. Reading it needs no master key. */
export interface GrantStatus {
  /**
   * `connected`: there are tokens, or client credentials to get them with. `expired`: the
   * authorization server refused to renew them. `none`: there never were any, or they were cleared.
   */
  state: "none" | "connected" | "expired";
  /** Changes with each new authorization, and not when its tokens are refreshed. */
  grantId?: string;
  /** When the access token runs out, if the server said. */
  expiresAt?: number;
  /** Whether a new access token can be had without a person. */
  renewable: boolean;
  /** When the latest `oauth/start` that has had no callback lapses. */
  pendingUntil?: number;
}

export interface AccessToken {
  value: string;
  /** The SHA-256 hash of `value`, which identifies the token without revealing it. */
  id: string;
  expiresAt?: number;
}

/**
 * Currant as the OAuth client of remote servers. It keeps no timer, and nothing in memory. Every
 * change to `status` or `accessToken` is announced by `signalConnection`, in the same transaction.
 */
export class OAuthClients {
  constructor(private readonly context: OAuthContext) {}

  async status(connection: Connection): Promise<GrantStatus> {
    const account = this.#account(connection);
    const [grant, pending] = await Promise.all([account.grant(), account.pending()]);
    return {
      state: !grant ? "none" : grant.refused ? "expired" : "connected",
      grantId: grant?.id,
      expiresAt: grant?.expiresAt,
      renewable: !!grant?.renewable && !grant.refused,
      pendingUntil: pending.at(-1)?.expiresAt,
    };
  }

  /** The stored token, even if it has expired. */
  async accessToken(connection: Connection): Promise<AccessToken | undefined> {
    const account = this.#account(connection);
    const client = await readClient(this.context.store.reader, connection);
    const tokens = client && await account.tokens(client);
    return tokens &&
      {
        value: tokens.access,
        id: sha256(tokens.access),
        expiresAt: (await account.grant())?.expiresAt,
      };
  }

  /**
   * Gets and stores a new access token, unless the stored one is not `staleTokenId`. It is stored
   * before this resolves, and never over newer tokens. A permanent refusal throws a `RemoteError`
   * with the code `auth_expired`, and makes the state `expired`.
   */
  refresh(connection: Connection, staleTokenId: string | undefined): Promise<void> {
    return renew(this.context, connection, staleTokenId);
  }

  /** Stores what the 401 or 403 of a failed call says, for the next `oauth/start`. */
  async rememberChallenge(connection: Connection, evidence: Evidence): Promise<void> {
    if (evidence.status === 401) await storeChallenge(this.context, connection, evidence.challenge);
    else await this.rememberScopes(connection, evidence);
  }

  /** Stores the scopes that the `WWW-Authenticate` header of a 403 names. Ignores other failures. */
  async rememberScopes(connection: Connection, { status, challenge }: Evidence): Promise<void> {
    if (status !== 403 || !challenge || connection.auth_kind !== "oauth") return;
    const { scopes } = parseChallenge(challenge);
    const reader = this.#account(connection);
    const [known, grant] = await Promise.all([reader.scopes(), reader.grant()]);
    if (!grant || (grant.lacksScopes && scopes.every((scope) => known.includes(scope)))) return;
    await commit(this.context, connection, async (db) => {
      const account = this.#account(connection, db);
      const current = await account.grant();
      if (current?.id !== grant.id) return;
      await account.addScopes(scopes);
      await account.setGrant({ ...current, lacksScopes: true });
    });
  }

  async describeClient(connection: Connection): Promise<ClientView | undefined> {
    const client = await readClient(this.context.store.reader, connection);
    return client && viewOfClient(client);
  }

  /** The report of `oauth/discover`. */
  async discover(connection: Connection, identity: Identity): Promise<DiscoveryReport> {
    const challenge = await fetchChallenge(this.context, connection).catch(this.#throwApiError);
    if (!challenge) return { requires_auth: false };
    const found = await discover(this.context, connection, challenge, { identity }).catch(
      this.#throwApiError,
    );
    const report = { requires_auth: true, discovered: !!found, redirect_uri: identity.redirectUri };
    if (!found) return { ...report, message: NO_POINTER };
    const { server, authority, client } = found;
    return {
      ...report,
      issuer: server.issuer,
      supports_dynamic_registration: server.registration_endpoint !== undefined,
      registered: client !== undefined,
      client_id: client?.clientId,
      scopes: authority.scopes,
      message: client ? undefined : NO_REGISTRATION,
    };
  }

  /** Gives the URL for a person to open. With client credentials, it gets a token itself. */
  async start(
    connection: Connection,
    identity: Identity,
  ): Promise<Start> {
    const { context } = this;
    await context.secrets.requireKey(context.store.reader);
    const client = await requireClient(context, connection, identity).catch(this.#throwApiError);
    if (!needsNoBrowser(client)) {
      return beginAuthorization(context, connection, client, identity.redirectUri).catch(
        this.#throwApiError,
      );
    }
    await commit(context, connection, async (db) => {
      const account = this.#account(connection, db);
      await account.setGrant({ ...await account.grant(), ...unattendedGrant(), refused: false });
    });
    await renew(context, connection, (await this.accessToken(connection))?.id).catch(
      this.#throwApiError,
    );
    return { connected: true };
  }

  /** The URL where one person authorizes. Only the browser with `session` can bring the answer. */
  async startFor(
    connection: PersonalConnection,
    identity: Identity,
    session: string,
  ): Promise<string> {
    const { context } = this;
    await context.secrets.requireKey(context.store.reader);
    const client = await requireClient(context, connection, identity).catch(this.#throwApiError);
    if (needsNoBrowser(client)) {
      throw invalid(
        "This connection's OAuth client cannot sign people in. An admin must replace it.",
      );
    }
    const { auth_url } = await beginAuthorization(
      context,
      connection,
      client,
      identity.redirectUri,
      session,
    ).catch(this.#throwApiError);
    return auth_url;
  }

  complete(repo: string, answer: URLSearchParams, person?: Person): Promise<string> {
    return completeAuthorization(this.context, repo, answer, person).catch(this.#throwApiError);
  }

  /** Keeps the client. */
  disconnect(connection: Connection): Promise<void> {
    return commit(this.context, connection, (db) => this.#account(connection, db).clear());
  }

  /** Replaces the client, and with it the tokens. */
  async setClient(connection: Connection, given: ManualClient): Promise<void> {
    const { context } = this;
    const endpoints = [given.issuer, given.authorization_endpoint, given.token_endpoint];
    await vetEndpoints(context.egress, endpoints).catch(this.#throwApiError);
    const client = manualClient(given);
    const unattended = needsNoBrowser(client);
    await commitAsOAuth(
      context,
      connection,
      unattended ? ["none", "static"] : ["none"],
      async (db) => {
        await context.secrets.requireKey(db);
        await clearAccounts(db, context.secrets, connection);
        const saved = given.keep_client_secret && !given.client_secret
          ? await inheritSecret(db, context.secrets, connection, client)
          : { client, secret: given.client_secret };
        await writeClient(db, context.secrets, connection, saved.client, saved.secret);
        if (unattended) await this.#account(connection, db).setGrant(unattendedGrant());
      },
    );
  }

  removeClient(connection: Connection): Promise<void> {
    return commit(this.context, connection, async (db) => {
      await clearAccounts(db, this.context.secrets, connection);
      await deleteClient(db, connection);
    });
  }

  /** Gives an upstream's failure its `error_code`, with HTTP 400 if an admin can fix it, else 502. */
  readonly #throwApiError = (error: unknown): never => {
    if (!(error instanceof RemoteError || error instanceof EgressError)) throw error;
    const { code, message } = this.context.classifyFailure(error);
    const apiCode = code === "config_error" ? "VALIDATION_FAILED" : "REMOTE_FAILED";
    throw new CurrantError(apiCode, message, { error_code: code });
  };

  #account(connection: Connection, db: Sql = this.context.store.reader): Account {
    return new Account(db, this.context.secrets, connection);
  }
}

function manualClient(
  { client_id, client_secret, keep_client_secret: _, ...manual }: ManualClient,
): Client {
  const { issuer, authorization_endpoint, token_endpoint, scopes = [] } = manual;
  return {
    epoch: crypto.randomUUID(),
    clientId: client_id,
    source: "manual",
    manual,
    authMethod: manual.token_endpoint_auth_method ??
      (client_secret ? "client_secret_basic" : "none"),
    hasSecret: !!client_secret,
    authority: token_endpoint === undefined ? undefined : {
      issuer,
      authorizationEndpoint: authorization_endpoint,
      tokenEndpoint: token_endpoint,
      sendsIssuer: false,
      offersOfflineAccess: false,
      scopes,
    },
  };
}
