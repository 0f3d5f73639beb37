/**
 * Detects a dynamic registration that the authorization server has lost. Such a server must not
 * redirect to the callback (RFC 6749, section 4.1.2.1), so only the user would see its error page.
 */
import { EgressError } from "../../platform/egress/errors.ts";
import { getHeader } from "../../platform/egress/messages.ts";
import type { Connection } from "../definition.ts";
import { requireUrl } from "../sealed-urls.ts";
import { Account } from "./account.ts";
import { buildAuthorizationUrl } from "./authorization-url.ts";
import { getResourceIndicator, type ReadyClient } from "./client-record.ts";
import type { OAuthContext } from "./context.ts";

/** The endpoint may be reachable only from the user's browser, so the probe must not delay it long. */
const PROBE_TIMEOUT_MS = 5000;

/** Excludes 403 and 429, with which a firewall answers any request that is not a browser's. */
const ERROR_PAGE_STATUSES = new Set([400, 401, 404, 422, 500]);

const UNKNOWN_CLIENT_TEXT =
  /\b(invalid|unauthorized|unknown|unregistered)[_ ]client|\bclient not (found|registered)/i;

/** Sends an authorization request that is never completed, and classifies the response. */
async function probeClient(
  { store, secrets, egress }: OAuthContext,
  connection: Connection,
  client: ReadyClient,
  scopes: string[],
): Promise<"known" | "unknown" | "inconclusive"> {
  const redirectUri = client.redirectUri!;
  const { url } = buildAuthorizationUrl(client.authority.authorizationEndpoint!, {
    clientId: client.clientId,
    redirectUri,
    scopes,
    resource: getResourceIndicator(client, await requireUrl(store.reader, secrets, connection)),
    state: crypto.randomUUID(),
  });
  try {
    const response = await egress.request(url, { redirect: "manual", timeoutMs: PROBE_TIMEOUT_MS });
    const body = await response.body.text();
    const location = getHeader(response, "location");
    if (ERROR_PAGE_STATUSES.has(response.status) || UNKNOWN_CLIENT_TEXT.test(location ?? body)) {
      return "unknown";
    }
    return location?.startsWith(redirectUri) ? "known" : "inconclusive";
  } catch (error) {
    if (error instanceof EgressError) return "inconclusive";
    throw error;
  }
}

/** A false positive costs one registration: stored tokens keep the client they were issued to. */
export async function isRegistrationLost(
  context: OAuthContext,
  connection: Connection,
  client: ReadyClient,
  scopes: string[],
): Promise<boolean> {
  const account = new Account(context.store.reader, context.secrets, connection);
  const wasUnanswered = await account.getUnansweredClientId() === client.clientId;
  const grant = await account.grant();
  // In a step-up the remote has accepted this client's token, and servers limit repeated attempts.
  if (grant?.lacksScopes && !grant.refused && !wasUnanswered) return false;
  const verdict = await probeClient(context, connection, client, scopes);
  if (verdict !== "inconclusive") return verdict === "unknown";
  // Behind a login page, the only evidence is that the previous request had no callback.
  return wasUnanswered && (client.retainUntil ?? 0) <= Date.now();
}
