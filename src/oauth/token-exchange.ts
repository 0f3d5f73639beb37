import { hash } from "node:crypto";
import type { Accounts, SignedIn } from "../access/accounts.ts";
import type { Config } from "../platform/config.ts";
import { computeShortId, generateToken, sha256 } from "../platform/secrets/tokens.ts";
import * as rows from "../store/tables/oauth.ts";
import type { Sql } from "../store/engine/database.ts";
import { hasIdentity } from "../store/tables/sign-in.ts";
import type { Store, Transaction } from "../store/engine/store.ts";
import { signAccessToken, verifyAccessToken } from "./access-tokens.ts";
import {
  type AuthorizationRequest,
  grantableScopes,
  type Resources,
} from "./authorization-request.ts";
import type { ClientRequest } from "./client-auth.ts";
import type { Client } from "./clients.ts";
import type { Tokens } from "./replies.ts";
import type { SigningKeys } from "./signing-keys.ts";
import { OAuthError, scopeList, scopeText } from "./wire.ts";

const CODE_LIFETIME_MS = 2 * 60 * 1000;

/** What a code or refresh token may be exchanged for, and on what proof. */
interface Terms {
  grantId: string;
  code?: { challenge: string; redirectUri: string };
}

export interface ExchangeParts {
  store: Store;
  accounts: Accounts;
  keys: SigningKeys;
  resources: Resources;
  settings: Config["auth"];
}

function invalidGrant(why: string): OAuthError {
  return new OAuthError("invalid_grant", why);
}

function proofFault(
  { code }: Terms,
  { code_verifier = "", redirect_uri }: ClientRequest["parameters"],
): string | undefined {
  if (!code) return undefined;
  if ((redirect_uri ?? code.redirectUri) !== code.redirectUri) {
    return "redirect_uri differs from the one that was authorized.";
  }
  const proves = /^[\w.~-]{43,128}$/.test(code_verifier) &&
    hash("sha256", code_verifier, "base64url") === code.challenge;
  return proves ? undefined : "code_verifier does not match the code_challenge.";
}

/** Issues codes, exchanges them and refresh tokens for tokens, and revokes them. */
export class TokenExchange {
  constructor(private readonly parts: ExchangeParts) {}

  /** Records a user's consent, and returns the code for it. */
  async issueCode(
    request: AuthorizationRequest,
    { principal, signedInAt, ...user }: SignedIn,
    readOnly: boolean,
  ): Promise<string> {
    const { client, resource, codeChallenge: challenge, redirectUri } = request;
    const grant: rows.GrantRecord = {
      id: computeShortId(),
      user,
      clientId: client.client_id,
      clientName: client.client_name ?? client.client_id,
      resource: resource.url,
      audience: resource.audience,
      scopes: grantableScopes(request, principal),
      readOnly,
      createdAt: new Date().toISOString(),
      signedInAt: new Date(signedInAt).toISOString(),
    };
    const [code, expiresAt] = [generateToken("cur_code"), Date.now() + CODE_LIFETIME_MS];
    await this.parts.store.write(async ({ db }) => {
      await rows.deleteExpired(db);
      await rows.putGrant(db, grant, expiresAt);
      const terms: Terms = { grantId: grant.id, code: { challenge, redirectUri } };
      await rows.insertToken(db, sha256(code), terms, expiresAt);
    });
    return code;
  }

  /** The token endpoint's response. */
  async exchange(client: Client, request: ClientRequest): Promise<Tokens> {
    const { store, keys, resources, settings } = this.parts;
    const { grant_type, code, refresh_token, resource, scope } = request.parameters;
    if (grant_type !== "authorization_code" && grant_type !== "refresh_token") {
      const error = grant_type ? "unsupported_grant_type" : "invalid_request";
      throw new OAuthError(error, "grant_type must be authorization_code or refresh_token.");
    }
    const presented = grant_type === "refresh_token" ? refresh_token : code;
    if (!presented) {
      throw new OAuthError("invalid_request", "The code or refresh_token is missing.");
    }
    // Whatever can fail for reasons of our own comes before the token is spent.
    const ring = await keys.ring();
    const audience = resource && (await resources.resolve(request.issuer, resource)).audience;

    const next = generateToken("cur_refresh");
    const spent = await store.write((transaction) =>
      this.#spend(transaction, client, request, presented, audience, next)
    );
    if (spent instanceof OAuthError) throw spent;
    const { grant, secondsLeft } = spent;
    const lifetime = Math.min(settings.access_token_secs, secondsLeft);
    const narrowed = grant_type === "refresh_token"
      ? grant.scopes.filter((name) => scopeList(scope).includes(name))
      : [];
    const scopes = narrowed.length > 0 ? narrowed : grant.scopes;
    return {
      access_token: await signAccessToken(
        ring,
        request.issuer,
        grant,
        scopes,
        lifetime,
      ),
      token_type: "Bearer",
      expires_in: lifetime,
      refresh_token: next,
      scope: scopeText(scopes),
    };
  }

  /** RFC 7009: ends the grant behind either kind of token. One that is unknown is no error. */
  async revoke(client: Client, token: string, onGrant?: ClientRequest["onGrant"]): Promise<void> {
    const { store, keys } = this.parts;
    const stored = await rows.findToken<Terms>(store.reader, sha256(token));
    const grant = stored
      ? await rows.findGrant(store.reader, stored.terms.grantId)
      // A client that signs out after a pause has only a token that has run out.
      : (await verifyAccessToken(store, keys, token, { clockTolerance: "1 year" }))?.grant;
    if (!grant) return;
    if (grant.clientId !== client.client_id) {
      throw invalidGrant("The token was issued to another client, so it was not revoked.");
    }
    onGrant?.(grant);
    await store.write((transaction) => rows.deleteGrant(transaction, grant));
  }

  /** Refusals are returned, not thrown, so that what they burn or revoke is committed. */
  async #spend(
    transaction: Transaction,
    client: Client,
    { parameters, onGrant }: ClientRequest,
    presented: string,
    audience: string | undefined,
    next: string,
  ): Promise<{ grant: rows.GrantRecord; secondsLeft: number } | OAuthError> {
    const { db } = transaction;
    const { accounts, settings } = this.parts;
    const token = await rows.findToken<Terms>(db, sha256(presented));
    const isCode = parameters.grant_type === "authorization_code";
    const grant = token?.terms.grantId && isCode === !!token.terms.code &&
      await rows.findGrant(db, token.terms.grantId);
    if (!grant || grant.clientId !== client.client_id || !await accounts.current(grant.user)) {
      return invalidGrant("The code or token is unknown, has expired or was revoked.");
    }
    onGrant?.(grant);
    if ((audience ?? grant.audience) !== grant.audience) {
      return new OAuthError("invalid_target", "This grant is for another server.");
    }
    const fault = proofFault(token.terms, parameters);
    await rows.markUsed(db, sha256(presented));
    // Before the check for reuse, or anyone who saw a spent code could end the user's grant.
    if (fault) return invalidGrant(fault);
    // Two of a client's requests may race with one refresh token. Any later, and it was stolen.
    const graceMs = isCode ? 0 : settings.refresh_grace_secs * 1000;
    if (token.usedAt !== null && Date.now() - token.usedAt >= graceMs) {
      await rows.deleteGrant(transaction, grant);
      return invalidGrant(
        "The code or token was used before, so its grant is revoked. Sign in again.",
      );
    }

    const secondsLeft = await this.#secondsLeft(db, grant);
    if (secondsLeft <= 0) {
      await rows.deleteGrant(transaction, grant);
      return invalidGrant("The login behind this grant is too old. Sign in again.");
    }

    const expiresAt = Date.now() + Math.min(settings.refresh_token_secs, secondsLeft) * 1000;
    await rows.insertToken(db, sha256(next), { grantId: grant.id } satisfies Terms, expiresAt);
    await rows.putGrant(db, { ...grant, usedAt: new Date().toISOString() }, expiresAt);
    await (isCode ? rows.clearClientExpiry(db, client.client_id) : rows.deleteExpired(db));
    return { grant, secondsLeft };
  }

  /** Only a new login shows that a person is still with their provider, so no refresh moves this. */
  async #secondsLeft(
    db: Sql,
    { user, createdAt, signedInAt = createdAt }: rows.GrantRecord,
  ): Promise<number> {
    const { oidc } = this.parts.settings;
    if (!oidc || !await hasIdentity(db, user)) return Infinity;
    return Math.floor(oidc.max_grant_secs - (Date.now() - Date.parse(signedInAt)) / 1000);
  }
}
