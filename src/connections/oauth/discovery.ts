import { quote } from "../../platform/errors.ts";
import { RemoteError } from "../../upstreams/errors.ts";
import type { Connection } from "../definition.ts";
import { requireUrl } from "../sealed-urls.ts";
import { Account, clearAccounts } from "./account.ts";
import { type Challenge, fetchChallenge } from "./challenge.ts";
import {
  type Authority,
  type Client,
  isReady,
  needsNoBrowser,
  readClient,
  readCredentials,
  type ReadyClient,
  writeClient,
} from "./client-record.ts";
import { changedMeanwhile, commitAsOAuth, type OAuthContext } from "./context.ts";
import {
  findResource,
  findServer,
  findServerAtOrigin,
  getDefaultServer,
  matchesIssuer,
  sameIssuer,
  type ServerMetadata,
} from "./metadata.ts";
import { isRegistrationLost } from "./registration-check.ts";
import { chooseAuthMethod, type Identity, register } from "./registration.ts";
import { misconfigured } from "./replies.ts";
import { OFFLINE_ACCESS, unionOfScopes } from "./scopes.ts";

/** See `Client.retainUntil`. */
const REPLACEMENT_INTERVAL_MS = 10 * 60_000;

export interface DiscoveryOptions {
  /** Without it, only a manual client is completed. */
  identity?: Identity;
  /** Checks that the server still has a stored registration, and replaces it if not. */
  verifiesRegistration?: boolean;
}

export interface Discovery {
  server: ServerMetadata;
  authority: Authority;
  /** Absent if the server offers no way to get one, so that an admin must. */
  client?: ReadyClient;
}

interface Enrolment {
  client: ReadyClient;
  secret?: string;
}

/** The scopes of an authorization request. On its own, `offline_access` would ask for no access. */
export async function scopesToRequest(
  { store, secrets }: OAuthContext,
  connection: Connection,
  authority: Authority,
): Promise<string[]> {
  const remembered = await new Account(store.reader, secrets, connection).scopes();
  const scopes = unionOfScopes(authority.scopes, remembered);
  const offline = authority.offersOfflineAccess && scopes.length > 0;
  return offline ? unionOfScopes(scopes, [OFFLINE_ACCESS]) : scopes;
}

/**
 * Follows the remote's metadata to its authorization server, and stores a client for that server.
 * Undefined if nothing points to one.
 */
export async function discover(
  context: OAuthContext,
  connection: Connection,
  challenge: Challenge | undefined,
  options: DiscoveryOptions,
): Promise<Discovery | undefined> {
  const { egress, store, secrets } = context;
  const known = await readClient(store.reader, connection);
  // Read before any request: a discovery beside this one may bind it to a token endpoint meanwhile.
  const secret = known && (await readCredentials(store.reader, secrets, connection, known)).secret;
  if (known?.hasSecret && secret === undefined) throw changedMeanwhile(connection);
  const url = await requireUrl(store.reader, secrets, connection);
  const resource = await findResource(egress, url, challenge?.resourceMetadata);
  const issuer = chooseIssuer(resource?.authorization_servers ?? [], known);
  // The resource metadata may be missing only briefly, and another issuer would clear every account.
  if (!issuer && known?.authority?.resource) return undefined;
  const { origin } = new URL(url);
  const published =
    await (issuer ? findServer(egress, issuer) : findServerAtOrigin(egress, origin));
  const server = published ?? getDefaultServer(origin);
  // A guessed endpoint must neither receive an admin's secret nor displace a discovered server.
  const allowsDefaults = challenge && !resource && !known?.manual &&
    (!known || isAt(known, { issuer: origin, tokenEndpoint: server.token_endpoint }));
  if (!published && !allowsDefaults) return undefined;
  const offered = challenge?.scopes.length ? challenge.scopes : resource?.scopes_supported ?? [];
  const manual = known?.manual;
  const tokenEndpoint = manual?.token_endpoint ?? server.token_endpoint;
  // Endpoints set by hand may be another server's, of which this metadata says nothing.
  const described = tokenEndpoint === server.token_endpoint;
  const authority: Authority = {
    issuer: described ? server.issuer : manual?.issuer,
    authorizationEndpoint: manual?.authorization_endpoint ?? server.authorization_endpoint,
    tokenEndpoint,
    sendsIssuer: described && server.authorization_response_iss_parameter_supported,
    offersOfflineAccess: described && server.scopes_supported.includes(OFFLINE_ACCESS),
    resource: resource?.resource,
    scopes: manual?.scopes ?? unionOfScopes(offered),
  };
  if (!manual?.token_endpoint && !(known && needsNoBrowser(known))) requirePkce(server);

  await secrets.requireKey(store.reader);
  const enrolment = known?.manual
    ? await completeManual(known, secret, server, authority)
    : await enrol(context, connection, known, secret, server, authority, options).catch((error) => {
      if (published || !isPermanentFailure(error)) throw error;
    });
  if (!enrolment) return published && { server, authority };
  return { server, authority, client: await save(context, connection, known, enrolment) };
}

function isPermanentFailure(error: unknown): boolean {
  if (!(error instanceof RemoteError)) return false;
  const { status = 400 } = error.evidence;
  return status < 500 && status !== 429;
}

/** The server in use stays for as long as the remote lists it. A manual client cannot move. */
function chooseIssuer(listed: string[], known: Client | undefined): string | undefined {
  const current = known?.authority?.issuer ?? known?.manual?.issuer;
  const kept = listed.find((issuer) => sameIssuer(issuer, current)) ??
    listed.find((issuer) => matchesIssuer(issuer, current));
  if (kept || !current || !known?.manual) return kept ?? listed[0];
  if (listed.length === 0) return current;
  throw misconfigured(
    `The client was registered with ${quote(current)}, but the server now trusts ` +
      `${quote(listed[0])}. Set a client of that issuer, or remove this one.`,
  );
}

function requirePkce(server: ServerMetadata): void {
  if (server.authorization_endpoint && server.code_challenge_methods_supported.includes("S256")) {
    return;
  }
  throw misconfigured(
    `${quote(server.issuer)} does not advertise authorization codes with PKCE S256. If it ` +
      "supports them, set a client and its endpoints by hand.",
  );
}

function isAt(
  client: Client | undefined,
  authority: Pick<Authority, "issuer" | "tokenEndpoint">,
): client is ReadyClient {
  return isReady(client) && sameIssuer(client.authority.issuer, authority.issuer) &&
    client.authority.tokenEndpoint === authority.tokenEndpoint;
}

async function completeManual(
  known: Client,
  secret: string | undefined,
  server: ServerMetadata,
  authority: Authority,
): Promise<Enrolment> {
  if (isReady(known) && known.authority.tokenEndpoint !== authority.tokenEndpoint) {
    throw misconfigured(
      `The token endpoint has moved to ${quote(authority.tokenEndpoint)}. Set the client again ` +
        "to have its secret sent there.",
    );
  }
  const authMethod = known.manual?.token_endpoint_auth_method ??
    await chooseAuthMethod(server.token_endpoint_auth_methods_supported, secret);
  return { client: { ...known, authority, authMethod }, secret };
}

/** The client that is there if it still serves, else our metadata document, else a new one. */
async function enrol(
  context: OAuthContext,
  connection: Connection,
  known: Client | undefined,
  secret: string | undefined,
  server: ServerMetadata,
  authority: Authority,
  { identity, verifiesRegistration }: DiscoveryOptions,
): Promise<Enrolment | undefined> {
  if (!identity) return undefined;
  const scopes = await scopesToRequest(context, connection, authority);
  const create = (): Promise<Enrolment | undefined> =>
    createClient(context, server, authority, identity, scopes);
  const isReusable = isAt(known, authority) && known.source === "dynamic" &&
    known.redirectUri === identity.redirectUri && (known.lapsesAt ?? Infinity) > Date.now() &&
    scopes.every((scope) => known.registeredScopes?.includes(scope) ?? true);
  if (!isReusable) return create();

  const stored = { client: { ...known, authority }, secret };
  if (
    !verifiesRegistration || !await isRegistrationLost(context, connection, stored.client, scopes)
  ) {
    return stored;
  }
  // The check can be wrong, so the stored client remains in use if the server rejects a new one.
  const replacement = await create().catch((error) => {
    if (!(error instanceof RemoteError)) throw error;
  });
  if (!replacement) return stored;
  replacement.client.retainUntil = Date.now() + REPLACEMENT_INTERVAL_MS;
  return replacement;
}

async function createClient(
  { egress }: OAuthContext,
  server: ServerMetadata,
  authority: Authority,
  { redirectUri, metadataUrl }: Identity,
  scopes: string[],
): Promise<Enrolment | undefined> {
  const common = { epoch: crypto.randomUUID(), authority, redirectUri };
  const endpoint = server.registration_endpoint;
  // The document declares a public client, which not every server that reads documents accepts.
  const fits = !endpoint || server.token_endpoint_auth_methods_supported.includes("none");
  if (metadataUrl && server.client_id_metadata_document_supported && fits) {
    const client = { ...common, clientId: metadataUrl, hasSecret: false };
    return { client: { ...client, source: "metadata_document", authMethod: "none" } };
  }
  if (!endpoint) return undefined;
  const { secret: issued, ...rest } = await register(egress, endpoint, server, redirectUri, scopes);
  return { client: { ...common, ...rest, source: "dynamic", hasSecret: !!issued }, secret: issued };
}

/** Tokens stay for as long as the issuer and the token endpoint do. */
async function save(
  context: OAuthContext,
  connection: Connection,
  known: Client | undefined,
  { client, secret }: Enrolment,
): Promise<ReadyClient> {
  let saved = { ...client };
  await commitAsOAuth(context, connection, ["none"], async (db) => {
    const current = await readClient(db, connection);
    if (current?.manual || known?.manual) {
      if (current?.epoch !== known?.epoch) throw changedMeanwhile(connection);
    } else if (isAt(current, client.authority)) {
      // A concurrent sign-in may have replaced the registration that this one read and reused.
      if (client.clientId === known?.clientId && current.clientId !== known.clientId) {
        saved = current;
        return;
      }
      saved.epoch = current.epoch;
    } else await clearAccounts(db, context.secrets, connection);
    await writeClient(db, context.secrets, connection, saved, secret);
  });
  return saved;
}

/** The client to authorize with. It looks again each time, since the issuer may have changed. */
export async function requireClient(
  context: OAuthContext,
  connection: Connection,
  identity?: Identity,
): Promise<ReadyClient> {
  const known = await readClient(context.store.reader, connection);
  if (isReady(known) && known.manual?.token_endpoint) return known;
  const challenge = await fetchChallenge(context, connection);
  const options = { identity, verifiesRegistration: true };
  const found = await discover(context, connection, challenge, options);
  if (found?.client) return found.client;
  throw misconfigured(found ? NO_REGISTRATION : NO_POINTER);
}

export const NO_POINTER = "The server does not say where its authorization server is. Set a " +
  "client and its endpoints by hand, with PUT oauth/client.";

export const NO_REGISTRATION = "The authorization server does not register clients by itself. " +
  "Register one there, and set it with PUT oauth/client.";
