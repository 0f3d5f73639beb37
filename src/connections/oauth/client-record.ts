import { z } from "zod";
import { invalid } from "../../platform/errors.ts";
import { redactUrl } from "../../platform/secrets/url-secrets.ts";
import { readRecord, writeRecord } from "../../store/tables/connection-records.ts";
import type { Sql } from "../../store/engine/database.ts";
import { deleteSecrets, type SecretRef, type Secrets } from "../../store/tables/secrets.ts";
import { type Connection, secretOwner } from "../definition.ts";
import { scopesSchema } from "./scopes.ts";

const CLIENT = "oauth client";

export const endpointSchema = z.url({
  protocol: /^https?$/,
  error: "Expected an http or https URL",
}).max(2048);

export const authMethodSchema = z.enum(["none", "client_secret_basic", "client_secret_post"]);

export type AuthMethod = z.output<typeof authMethodSchema>;

/** A client that an admin registered at the authorization server. */
export const manualClientSchema = z.strictObject({
  client_id: z.string().trim().min(1).max(2048),
  client_secret: z.string().trim().max(8192).optional(),
  /** In place of `client_secret`: the stored one stays. */
  keep_client_secret: z.boolean().optional(),
  issuer: endpointSchema.optional(),
  authorization_endpoint: endpointSchema.optional(),
  token_endpoint: endpointSchema.optional(),
  token_endpoint_auth_method: authMethodSchema.optional(),
  scopes: scopesSchema.optional(),
  /** Replaces the RFC 8707 `resource` parameter. Null omits it. */
  resource: z.string().trim().min(1, "Must not be empty. Use null to omit it").max(2048).nullish(),
  grant: z.enum(["authorization_code", "client_credentials"]).default("authorization_code"),
}).superRefine((client, context) => {
  const fault = (key: string, message: string): void =>
    context.addIssue({ code: "custom", path: [key], message });
  const unattended = client.grant === "client_credentials";
  const usesSecret = client.token_endpoint_auth_method?.startsWith("client_secret");
  if (!client.client_secret && !client.keep_client_secret && (unattended || usesSecret)) {
    fault("client_secret", "Required with this grant or token_endpoint_auth_method");
  }
  if (!unattended && !client.authorization_endpoint !== !client.token_endpoint) {
    fault("token_endpoint", "Give both this and authorization_endpoint, or neither");
  }
});

export type ManualClient = z.output<typeof manualClientSchema>;

/** Where tokens come from, and what to ask for there. */
export interface Authority {
  issuer?: string;
  authorizationEndpoint?: string;
  tokenEndpoint: string;
  /** Whether it promises `iss` in every authorization response (RFC 9207). */
  sendsIssuer: boolean;
  offersOfflineAccess: boolean;
  /** As the remote published it. Absent, the connection's URL stands for it. */
  resource?: string;
  scopes: string[];
}

/** A connection's OAuth client, which all of its accounts share. */
export interface Client {
  /** Changes whenever the tokens and authorization requests made so far stop being of use. */
  epoch: string;
  clientId: string;
  source: "manual" | "dynamic" | "metadata_document";
  /** What the admin gave, which discovery never overrides. */
  manual?: Omit<ManualClient, "client_id" | "client_secret" | "keep_client_secret">;
  /** Absent until discovery completes a manual client that came without endpoints. */
  authority?: Authority;
  authMethod: AuthMethod;
  hasSecret: boolean;
  /** The one that it registered. */
  redirectUri?: string;
  /** Those that it registered for, if the server holds a client to its scopes. */
  registeredScopes?: string[];
  /** When the registration stops, or stopped, being accepted. */
  lapsesAt?: number;
  /** Until this time or a completed sign-in, a missing callback does not cause its replacement. */
  retainUntil?: number;
}

export interface ReadyClient extends Client {
  authority: Authority;
}

/** How a client proves itself at the token endpoint. */
export interface ClientCredentials {
  id: string;
  secret?: string;
  method: AuthMethod;
  /** With `client_secret_basic`: the server also needs `client_id` in the form. */
  repeatsId?: boolean;
}

export function isReady(client: Client | undefined): client is ReadyClient {
  return client?.authority !== undefined;
}

export function needsNoBrowser(client: Client): boolean {
  return client.manual?.grant === "client_credentials";
}

/** The RFC 8707 `resource`: the admin's, else the published one, else the canonical `url`. */
export function getResourceIndicator(
  { manual, authority }: ReadyClient,
  url: string,
): string | undefined {
  if (manual?.resource !== undefined) return manual.resource ?? undefined;
  const { origin, pathname } = new URL(url);
  // The query is omitted because it may contain an API key.
  return authority.resource ?? origin + (pathname === "/" ? "" : pathname);
}

/** Every OAuth secret opens only for the origin and the token endpoint that it was meant for. */
export function boundSecret(connection: Connection, client: Client, name: string): SecretRef {
  const boundTo = `${new URL(connection.url).origin} ${client.authority?.tokenEndpoint ?? ""}`;
  return { owner: secretOwner(connection), name, boundTo };
}

export function readClient(db: Sql, connection: Connection): Promise<Client | undefined> {
  return readRecord<Client>(db, connection.id, CLIENT);
}

export async function readCredentials(
  db: Sql,
  secrets: Secrets,
  connection: Connection,
  client: Client,
): Promise<ClientCredentials> {
  const secret = await secrets.read(db, boundSecret(connection, client, CLIENT));
  return { id: client.clientId, secret, method: client.authMethod };
}

export async function writeClient(
  db: Sql,
  secrets: Secrets,
  connection: Connection,
  client: Client,
  secret: string | undefined,
): Promise<void> {
  await writeRecord(db, connection.id, CLIENT, client);
  if (secret) await secrets.write(db, boundSecret(connection, client, CLIENT), secret);
  else await deleteSecrets(db, secretOwner(connection), CLIENT);
}

export async function deleteClient(db: Sql, connection: Connection): Promise<void> {
  await writeRecord(db, connection.id, CLIENT, undefined);
  await deleteSecrets(db, secretOwner(connection), CLIENT);
}

/** The authorization server no longer knows `clientId`, so the next discovery registers anew. */
export async function lapseClient(
  db: Sql,
  connection: Connection,
  clientId: string,
): Promise<void> {
  const client = await readClient(db, connection);
  if (client?.clientId !== clientId) return;
  await writeRecord(db, connection.id, CLIENT, { ...client, lapsesAt: Date.now() });
}

/** Records that a sign-in with `clientId` has completed. */
export async function confirmClient(
  db: Sql,
  connection: Connection,
  clientId: string,
): Promise<void> {
  const client = await readClient(db, connection);
  if (client?.clientId !== clientId || !client.retainUntil) return;
  await writeRecord(db, connection.id, CLIENT, { ...client, retainUntil: undefined });
}

/** The OAuth client as the API shows it, without any secret. */
export const clientViewSchema = z.object({
  client_id: z.string(),
  client_secret_set: z.boolean(),
  source: z.enum(["manual", "dynamic", "metadata_document"]),
  manual: z.object(manualClientSchema.shape)
    .omit({ client_id: true, client_secret: true, keep_client_secret: true }).optional(),
  grant: manualClientSchema.shape.grant,
  issuer: z.string().optional(),
  authorization_endpoint: z.string().optional(),
  token_endpoint: z.string().optional(),
  token_endpoint_auth_method: authMethodSchema.optional(),
  resource: z.string().optional(),
  scopes: z.array(z.string()),
}).meta({ id: "OAuthClient" });

export type ClientView = z.output<typeof clientViewSchema>;

export function viewOfClient(client: Client): ClientView {
  const { authority, manual } = client;
  const resource = manual?.resource === undefined ? authority?.resource : manual.resource;
  return {
    client_id: client.clientId,
    client_secret_set: client.hasSecret,
    source: client.source,
    manual,
    grant: manual?.grant ?? "authorization_code",
    issuer: authority?.issuer ?? manual?.issuer,
    authorization_endpoint: authority?.authorizationEndpoint,
    token_endpoint: authority?.tokenEndpoint,
    token_endpoint_auth_method: authority && client.authMethod,
    resource: resource && URL.canParse(resource) ? redactUrl(resource) : resource ?? undefined,
    scopes: authority?.scopes ?? manual?.scopes ?? [],
  };
}

function refuseSecret(message: string): never {
  throw invalid(`client_secret: ${message}`, { faults: [{ path: ["client_secret"], message }] });
}

/**
 * For `keep_client_secret`: the stored secret, and `replacement` bound to the token endpoint of
 * that secret. Throws if the secret would go to another client or server than it was entered for.
 */
export async function inheritSecret(
  db: Sql,
  secrets: Secrets,
  connection: Connection,
  replacement: Client,
): Promise<{ client: Client; secret: string }> {
  const stored = await readClient(db, connection);
  const secret = stored?.manual && (await readCredentials(db, secrets, connection, stored)).secret;
  if (!stored?.manual || !secret) refuseSecret("Required, because no client_secret is stored");
  const manual = replacement.manual!;
  if (
    replacement.clientId !== stored.clientId || manual.issuer !== stored.manual.issuer ||
    manual.token_endpoint !== stored.manual.token_endpoint
  ) refuseSecret("Required again when client_id, issuer or token_endpoint changes");

  const { token_endpoint_auth_method: method, scopes } = manual;
  const discovered = stored.authority &&
    { ...stored.authority, scopes: scopes ?? stored.authority.scopes };
  const isSameMethod = method === stored.manual.token_endpoint_auth_method;
  const client = {
    ...replacement,
    hasSecret: true,
    authMethod: isSameMethod ? stored.authMethod : method ?? "client_secret_basic",
    authority: replacement.authority ?? discovered,
  };
  return { client, secret };
}
