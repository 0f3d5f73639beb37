import { z } from "zod";
import type { Egress } from "../../platform/egress/egress.ts";
import { type FailureCode, RemoteError } from "../../upstreams/errors.ts";
import type { Requester } from "./account.ts";
import type { ClientCredentials, ReadyClient } from "./client-record.ts";
import { ask, readFields, refusal, type Reply } from "./replies.ts";

const MAX_LIFETIME_SECS = 10 * 365 * 86_400;

/** The parameters of a token request that are secrets. */
const SECRET_PARAMETERS = ["code", "code_verifier", "refresh_token"];

/** Errors after which only a new authorization helps. The last is GitHub's `invalid_grant`. */
const FINAL_ERRORS = /^(invalid_(grant|token)|bad_refresh_token)$/;
/** The Python SDK answers an unknown client with the second. */
export const CLIENT_ERRORS = /^(invalid|unauthorized)_client$/;
const PASSING_ERRORS = /^(server_error|temporarily_unavailable)$/;

const issuedSchema = z.object({
  access_token: z.string().regex(/^[\x21-\x7e]{1,32768}$/, "Cannot be sent in a header"),
  // Servers put all sorts here and mean a bearer token. Only these two need a proof of possession.
  token_type: z.string().nullish().refine((type) => !/^(dpop|mac)$/i.test(type ?? ""), {
    error: "Only bearer tokens are supported",
  }),
  refresh_token: z.string().max(32_768).nullish(),
  expires_in: z.union([z.number(), z.string().regex(/^\s*-?\d+(\.\d+)?\s*$/).transform(Number)])
    .optional().catch(undefined),
});

export interface Issued {
  access: string;
  refresh?: string;
  expiresAt?: number;
  /** The client's credentials, in the variant that the server accepted. */
  client: ClientCredentials;
}

/** The authorization server does not know the client, or its secret. */
export class ClientRefused extends RemoteError {}

/**
 * The ways to send `credentials`, in the order to try them. No single one works everywhere: with
 * Basic, the Python SDK requires `client_id` in the form, and Okta rejects it there.
 */
function listVariants(
  credentials: ClientCredentials,
  { manual }: ReadyClient,
): ClientCredentials[] {
  if (credentials.method !== "client_secret_basic") return [credentials];
  const variants = [credentials, { ...credentials, repeatsId: !credentials.repeatsId }];
  if (manual?.token_endpoint_auth_method) return variants;
  return [...variants, { ...credentials, method: "client_secret_post" }];
}

/** RFC 6749 section 2.3.1 has both halves encoded before they are joined. */
function encodeBasic({ id, secret = "" }: ClientCredentials): string {
  return btoa(`${encodeURIComponent(id)}:${encodeURIComponent(secret)}`);
}

async function sendTokenRequest(
  egress: Egress,
  endpoint: string,
  client: ClientCredentials,
  parameters: Record<string, string>,
): Promise<Reply> {
  const form = new URLSearchParams(parameters);
  const headers: Record<string, string> = { "content-type": "application/x-www-form-urlencoded" };
  const usesBasic = client.method === "client_secret_basic";
  if (usesBasic) headers.authorization = `Basic ${encodeBasic(client)}`;
  if (!usesBasic || client.repeatsId) form.set("client_id", client.id);
  if (client.method === "client_secret_post") form.set("client_secret", client.secret ?? "");
  const reply = await ask(egress, endpoint, { method: "POST", headers, body: form.toString() });
  reply.json ??= Object.fromEntries(new URLSearchParams(reply.text.trim()));
  return reply;
}

/** Whether client authentication failed, in which case the code or refresh token is still unused. */
function isClientRejection({ status, json }: Reply): boolean {
  if (status >= 500 || status === 429 || json?.access_token) return false;
  const error = String(json?.error);
  if (error === "invalid_request" && /\bclient/i.test(String(json?.error_description))) return true;
  // FastMCP also answers `invalid_grant` with 401.
  return CLIENT_ERRORS.test(error) || (status === 401 && !FINAL_ERRORS.test(error));
}

/** `withheld` are further secrets that the server knows, which no error may repeat. */
export async function requestTokens(
  egress: Egress,
  registration: ReadyClient,
  { client, resource }: Requester,
  parameters: Record<string, string>,
  withheld: string[] = [],
): Promise<Issued> {
  const secrets = [
    ...SECRET_PARAMETERS.map((name) => parameters[name]),
    ...withheld,
    ...client.secret ? [client.secret, encodeBasic(client)] : [],
  ].filter(Boolean);
  const createError = (reply: Reply): RemoteError =>
    refusal(reply, "the token request", { code: codeOf(reply), secrets });
  const form = { ...parameters, ...resource && { resource } };
  let rejection: Reply | undefined;
  for (const variant of listVariants(client, registration)) {
    const sentAt = Date.now();
    const reply = await sendTokenRequest(
      egress,
      registration.authority.tokenEndpoint,
      variant,
      form,
    );
    if (isClientRejection(reply)) rejection ??= reply;
    else if (reply.status >= 300 || (reply.json?.error && !reply.json.access_token)) {
      throw createError(reply);
    } else return { ...parseTokens(reply, sentAt), client: variant };
  }
  const { message, evidence } = createError(rejection!);
  throw new ClientRefused(message, { ...evidence, code: "auth_expired" });
}

function parseTokens(reply: Reply, sentAt: number): Omit<Issued, "client"> {
  const issued = readFields(issuedSchema, reply.json, `The token reply of ${reply.host}`);
  const lifetime = issued.expires_in;
  return {
    access: issued.access_token,
    refresh: issued.refresh_token || undefined,
    expiresAt: lifetime === undefined
      ? undefined
      : sentAt + Math.round(Math.max(0, Math.min(lifetime, MAX_LIFETIME_SECS)) * 1000),
  };
}

/** Some servers send their errors with a 200, so the error's name counts before the status. */
function codeOf({ status, json }: Reply): FailureCode | undefined {
  if (status >= 500 || status === 429) return undefined;
  const error = typeof json?.error === "string" ? json.error : "";
  if (FINAL_ERRORS.test(error) || status === 401 || status === 403) return "auth_expired";
  if (PASSING_ERRORS.test(error)) return "transient_error";
  return status < 300 ? "config_error" : undefined;
}
