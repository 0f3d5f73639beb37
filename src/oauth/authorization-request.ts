import { missingScopes, type Principal } from "../access/principal.ts";
import type { Client, Clients } from "./clients.ts";
import { isRegistered } from "./redirect-uris.ts";
import { OAuthError, parametersOf, scopeList } from "./wire.ts";

/** Scopes that clients ask for by habit, and that name no role. */
const CUSTOMARY_SCOPES = ["offline_access", "openid", "profile", "email"];

/** An MCP server, as a thing that tokens are for. */
export interface Resource {
  url: string;
  /** `repo/branch/slug`. */
  audience: string;
  repo: string;
  name: string;
  /** Needed to open the server at all. */
  requiredScopes: string[];
  /** Those, and the ones that its tools need. */
  scopes: string[];
}

export interface Resources {
  /** The server at `url`, or with none the default one. Throws `invalid_target`. */
  resolve(issuer: string, url: string | undefined): Promise<Resource>;
}

/** Where the answer goes. Until this is known to be the client's own, nothing is sent there. */
export interface Callback {
  issuer: string;
  client: Client;
  redirectUri: string;
  state: string | undefined;
}

export interface AuthorizationRequest extends Callback {
  resource: Resource;
  scopes: string[];
  codeChallenge: string;
}

export async function readCallback(
  clients: Clients,
  issuer: string,
  query: URLSearchParams,
  address: string,
): Promise<Callback> {
  const { client_id, redirect_uri } = parametersOf(query, ["client_id", "redirect_uri"]);
  const client = await clients.require(client_id, address);
  const redirectUri = redirect_uri ??
    (client.redirect_uris.length === 1 ? client.redirect_uris[0] : "");
  if (!isRegistered(redirectUri, client.redirect_uris)) {
    throw new OAuthError(
      "invalid_request",
      "The redirect_uri is not one that this client registered.",
    );
  }
  return { issuer, client, redirectUri, state: query.getAll("state").find(Boolean) };
}

export async function readRequest(
  resources: Resources,
  callback: Callback,
  query: URLSearchParams,
): Promise<AuthorizationRequest> {
  const { response_type, code_challenge, code_challenge_method, resource, scope } = parametersOf(
    query,
    ["response_type", "code_challenge", "code_challenge_method", "resource", "scope", "state"],
  );
  if (response_type !== "code") {
    throw new OAuthError(
      response_type ? "unsupported_response_type" : "invalid_request",
      "response_type must be code.",
    );
  }
  if (code_challenge_method !== "S256" || !/^[\w-]{43}$/.test(code_challenge ?? "")) {
    throw new OAuthError(
      "invalid_request",
      "PKCE is required: a code_challenge, with the method S256.",
    );
  }
  return {
    ...callback,
    resource: await resources.resolve(callback.issuer, resource),
    scopes: scopeList(scope).filter((name) => !CUSTOMARY_SCOPES.includes(name)),
    codeChallenge: code_challenge!,
  };
}

/** What was asked for, or else all that the server uses, less what the user does not hold. */
export function grantableScopes(
  { scopes, resource }: AuthorizationRequest,
  user: Principal,
): string[] {
  return (scopes.length > 0 ? scopes : resource.scopes).filter((scope) =>
    user.scopes.has(scope) ||
    (resource.scopes.includes(scope) && missingScopes(user, [scope]).length === 0)
  );
}

/** The redirect that carries the answer, with `iss` so that it cannot be taken for another's (RFC 9207). */
export function answerUrl(
  { issuer, redirectUri, state }: Callback,
  answer: Record<string, string>,
): string {
  const query = new URLSearchParams({
    ...answer,
    ...(state !== undefined && { state }),
    iss: issuer,
  });
  return `${redirectUri}${redirectUri.includes("?") ? "&" : "?"}${query}`;
}
