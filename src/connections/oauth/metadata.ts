import { z } from "zod";
import type { Egress } from "../../platform/egress/egress.ts";
import { EgressError } from "../../platform/egress/errors.ts";
import { quote } from "../../platform/errors.ts";
import type { JsonObject } from "../../platform/json.ts";
import { redactUrl } from "../../platform/secrets/url-secrets.ts";
import { LATEST_CODEC } from "../../protocol/versions.ts";
import { endpointSchema } from "./client-record.ts";
import { ask, misconfigured, readFields, refusal } from "./replies.ts";

const RESOURCE_PATH = "/.well-known/oauth-protected-resource";

/** Servers write null, and worse, where they have nothing to say. */
const names = z.array(z.string()).catch([]);
const flag = z.boolean().catch(false);
const optionalEndpoint = endpointSchema.nullish().transform((url) => url ?? undefined);

const resourceSchema = z.object({
  resource: endpointSchema,
  authorization_servers: z.array(endpointSchema).nullish().transform((urls) => urls ?? []),
  scopes_supported: names,
});

const serverSchema = z.object({
  issuer: endpointSchema,
  authorization_endpoint: optionalEndpoint,
  token_endpoint: endpointSchema,
  registration_endpoint: optionalEndpoint,
  scopes_supported: names,
  grant_types_supported: names,
  code_challenge_methods_supported: names,
  token_endpoint_auth_methods_supported: names,
  authorization_response_iss_parameter_supported: flag,
  client_id_metadata_document_supported: flag,
});

export type ResourceMetadata = z.output<typeof resourceSchema>;
export type ServerMetadata = z.output<typeof serverSchema>;

/** The SDK is large, and only an admin's discovery or sign-in needs it. */
export function sdk(): Promise<typeof import("@modelcontextprotocol/client")> {
  return import("@modelcontextprotocol/client");
}

/** The first document that has `key`. Any 4xx but 429 is a miss, as is a site's catch-all page. */
async function firstDocument(
  egress: Egress,
  urls: string[],
  key: string,
): Promise<JsonObject | undefined> {
  for (const url of new Set(urls)) {
    const reply = await ask(egress, url, {
      headers: { "mcp-protocol-version": LATEST_CODEC.version! },
    });
    if (reply.status >= 500 || reply.status === 429) {
      throw refusal(reply, "a request for OAuth metadata");
    }
    if (reply.status === 200 && reply.json?.[key] !== undefined) return reply.json;
  }
}

/** RFC 9728: the challenge's pointer, then the path-suffixed well-known URL, then the root one. */
export async function findResource(
  egress: Egress,
  endpoint: string,
  pointer: string | undefined,
): Promise<ResourceMetadata | undefined> {
  const { origin, pathname } = new URL(endpoint);
  const wellKnown = [pathname, pathname.replace(/\/$/, ""), ""].filter((path) => path !== "/")
    .map((path) => origin + RESOURCE_PATH + path);
  const pointed = pointer ? [URL.parse(pointer, origin)?.href ?? pointer] : [];
  const document = await firstDocument(egress, [...pointed, ...wellKnown], "resource");
  if (!document) return undefined;
  const metadata = readFields(resourceSchema, document, "The protected resource metadata");
  const { checkResourceAllowed } = await sdk();
  const { resource } = metadata;
  if (!checkResourceAllowed({ requestedResource: endpoint, configuredResource: resource })) {
    throw misconfigured(
      `The server's metadata is for the resource ${
        quote(redactUrl(resource))
      }, which does not cover the ` +
        "connection's URL.",
    );
  }
  return metadata;
}

/** RFC 8414 section 3.1 drops a final slash, so both spellings name one metadata document. */
export function sameIssuer(a: string | undefined, b: string | undefined): boolean {
  return a?.replace(/\/$/, "") === b?.replace(/\/$/, "");
}

/**
 * Whether the server that a remote lists as `listed` may identify itself as `issuer`. Atlassian
 * lists a tenant's path, whose metadata has the origin as its issuer.
 */
export function matchesIssuer(listed: string, issuer: string | undefined): boolean {
  return sameIssuer(listed, issuer) || sameIssuer(new URL(listed).origin, issuer);
}

/** RFC 8414, then OpenID Connect Discovery. The caller must validate the document's `issuer`. */
async function fetchServerMetadata(
  egress: Egress,
  issuer: string,
): Promise<ServerMetadata | undefined> {
  const urls = (await sdk()).buildDiscoveryUrls(issuer).map(({ url }) => url.href);
  const document = await firstDocument(egress, urls, "issuer");
  return document && readFields(serverSchema, document, "The authorization server's metadata");
}

export async function findServer(egress: Egress, issuer: string): Promise<ServerMetadata> {
  const server = await fetchServerMetadata(egress, issuer);
  if (!server) {
    throw misconfigured(
      `The authorization server ${quote(issuer)} publishes no metadata. Set its endpoints by hand.`,
    );
  }
  if (!matchesIssuer(issuer, server.issuer)) {
    throw misconfigured(
      `The metadata of ${quote(issuer)} names another issuer, ${quote(server.issuer)}. Set a ` +
        "client and its endpoints by hand.",
    );
  }
  await vetEndpoints(egress, [server.authorization_endpoint, server.token_endpoint]);
  return server;
}

/**
 * MCP 2025-03-26 has the metadata at the remote's `origin`. A document there may name another
 * issuer, as Atlassian's does. Only that issuer's own metadata is then used (RFC 8414, section 3.3).
 */
export async function findServerAtOrigin(
  egress: Egress,
  origin: string,
): Promise<ServerMetadata | undefined> {
  const server = await fetchServerMetadata(egress, origin);
  return server && findServer(egress, server.issuer);
}

/** The endpoints that MCP 2025-03-26, which requires PKCE, prescribes if there is no metadata. */
export function getDefaultServer(origin: string): ServerMetadata {
  return serverSchema.parse({
    issuer: origin,
    authorization_endpoint: `${origin}/authorize`,
    token_endpoint: `${origin}/token`,
    registration_endpoint: `${origin}/register`,
    code_challenge_methods_supported: ["S256"],
  });
}

/** A name that does not resolve now is judged when it is dialled. */
export async function vetEndpoints(egress: Egress, urls: (string | undefined)[]): Promise<void> {
  await Promise.all(
    urls.filter((url) => url !== undefined).map((url) =>
      egress.vet(url).catch((error) => {
        if (!(error instanceof EgressError && error.reason === "dns")) throw error;
      })
    ),
  );
}
