import { createHash, randomBytes } from "node:crypto";
import { OFFLINE_ACCESS } from "./scopes.ts";

const GOOGLE_HOST = "accounts.google.com";
const ENTRA_HOST = /(^|\.)(microsoftonline\.(com|us|cn)|ciamlogin\.com|b2clogin\.com)$/;

export interface AuthorizationRequest {
  clientId: string;
  redirectUri: string;
  scopes: string[];
  resource?: string;
  state: string;
}

/** Whether the server at `hostname` issues a refresh token only with `prompt=consent`. */
function needsConsentPrompt(hostname: string, scopes: string[]): boolean {
  // Without the prompt, Google issues a refresh token only at a user's first authorization.
  if (hostname === GOOGLE_HOST) return true;
  // Entra does not need the prompt, and it blocks every user of a tenant that has only admin consent.
  if (ENTRA_HOST.test(hostname)) return false;
  // OpenID Connect Core, section 11. It does not apply to plain OAuth.
  return scopes.includes("openid") && scopes.includes(OFFLINE_ACCESS);
}

/**
 * Builds an authorization code request with a new PKCE verifier (RFC 7636). `access_type` and
 * `prompt` in the query of `endpoint` override the defaults, and an empty value omits the parameter.
 */
export function buildAuthorizationUrl(
  endpoint: string,
  { clientId, redirectUri, scopes, resource, state }: AuthorizationRequest,
): { url: URL; verifier: string } {
  const url = new URL(endpoint);
  const query = url.searchParams;
  const verifier = randomBytes(32).toString("base64url");
  const parameters = {
    response_type: "code",
    client_id: clientId,
    redirect_uri: redirectUri,
    state,
    code_challenge: createHash("sha256").update(verifier).digest("base64url"),
    code_challenge_method: "S256",
    scope: scopes.join(" ") || query.get("scope"),
    resource,
    // Google's equivalent of `offline_access`. Other servers ignore it (RFC 6749, section 3.1).
    access_type: query.get("access_type") ?? "offline",
    prompt: query.get("prompt") ?? (needsConsentPrompt(url.hostname, scopes) ? "consent" : ""),
  };
  for (const [name, value] of Object.entries(parameters)) {
    if (value) query.set(name, value);
    else query.delete(name);
  }
  return { url, verifier };
}
