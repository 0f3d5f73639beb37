import { z } from "zod";
import type { Egress } from "../../platform/egress/egress.ts";
import { VERSION } from "../../platform/version.ts";
import type { ClientMetadata } from "../replies.ts";
import { type AuthMethod, authMethodSchema } from "./client-record.ts";
import { sdk, type ServerMetadata } from "./metadata.ts";
import { ask, readFields, refusal } from "./replies.ts";

const LOOPBACK = /^(localhost|127(\.\d+){3}|\[::1\])$/;

/** Many servers that list both secret methods read the client only from the form. */
const PREFERRED_AUTH_METHODS: AuthMethod[] = ["none", "client_secret_post", "client_secret_basic"];

const registrationSchema = z.object({
  client_id: z.string().min(1).max(8192),
  client_secret: z.string().max(8192).nullish(),
  scope: z.string().catch(""),
  client_secret_expires_at: z.number().catch(0),
  token_endpoint_auth_method: authMethodSchema.optional().catch(undefined),
});

/** How authorization servers know this Currant, for one repo. */
export interface Identity {
  redirectUri: string;
  /** Where its client ID metadata document is, if it has one. */
  metadataUrl?: string;
}

export interface Registration {
  clientId: string;
  secret?: string;
  authMethod: AuthMethod;
  registeredScopes?: string[];
  lapsesAt?: number;
}

/** Currant in the terms of RFC 7591, which client ID metadata documents share. */
export function clientMetadata(redirectUri: string): ClientMetadata {
  return {
    client_name: "Currant",
    software_version: VERSION,
    application_type: LOOPBACK.test(new URL(redirectUri).hostname) ? "native" : "web",
    redirect_uris: [redirectUri],
    response_types: ["code"],
    grant_types: ["authorization_code", "refresh_token"],
    token_endpoint_auth_method: "none",
  };
}

/** `stated` if the server supports it, or else the best one that it does. */
export async function chooseAuthMethod(
  supported: string[],
  secret: string | undefined,
  stated?: AuthMethod,
): Promise<AuthMethod> {
  if (!secret) return "none";
  const client = { client_id: "", client_secret: secret, token_endpoint_auth_method: stated };
  return (await sdk()).selectClientAuthMethod(client, supported);
}

/** RFC 7591. */
export async function register(
  egress: Egress,
  endpoint: string,
  server: ServerMetadata,
  redirectUri: string,
  scopes: string[],
): Promise<Registration> {
  const { token_endpoint_auth_methods_supported: methods, grant_types_supported: grants } = server;
  const preferred = PREFERRED_AUTH_METHODS.find((method) => methods.includes(method));
  const refreshes = grants.length === 0 || grants.includes("refresh_token");
  const reply = await ask(egress, endpoint, {
    method: "POST",
    headers: { "content-type": "application/json" },
    body: JSON.stringify({
      ...clientMetadata(redirectUri),
      ...!refreshes && { grant_types: ["authorization_code"] },
      // RFC 8414 section 2 makes this the method of a server that lists none.
      token_endpoint_auth_method: preferred ?? "client_secret_basic",
      scope: scopes.join(" ") || undefined,
    }),
  });
  if (reply.status >= 300) {
    // A 401 or 403 here means that registration is closed, not that a token has run out.
    const code = reply.status === 401 || reply.status === 403 ? "config_error" : undefined;
    throw refusal(reply, "the client registration", { code });
  }
  const issued = readFields(registrationSchema, reply.json, "The client registration");
  const secret = issued.client_secret || undefined;
  return {
    clientId: issued.client_id,
    secret,
    authMethod: await chooseAuthMethod(
      methods,
      secret,
      issued.token_endpoint_auth_method ?? preferred,
    ),
    registeredScopes: issued.scope ? scopes : undefined,
    lapsesAt: issued.client_secret_expires_at * 1000 || undefined,
  };
}
