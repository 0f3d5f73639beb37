import { CurrantError, invalid, quote } from "../../platform/errors.ts";
import { generateToken, sha256 } from "../../platform/secrets/tokens.ts";
import type { Sql } from "../../store/engine/database.ts";
import type { UserRef } from "../../store/tables/sign-in.ts";
import { type Connection, slugSchema } from "../definition.ts";
import { bindConnectionToUser } from "../user-connection.ts";
import type { Start } from "../replies.ts";
import { requireUrl } from "../sealed-urls.ts";
import { Account, type Pending } from "./account.ts";
import { buildAuthorizationUrl } from "./authorization-url.ts";
import { clearChallengeScopes } from "./challenge.ts";
import {
  confirmClient,
  getResourceIndicator,
  isReady,
  lapseClient,
  readClient,
  readCredentials,
  type ReadyClient,
} from "./client-record.ts";
import { changedMeanwhile, commit, commitAsOAuth, type OAuthContext } from "./context.ts";
import { scopesToRequest } from "./discovery.ts";
import { vetEndpoints } from "./metadata.ts";
import { describeError, getErrorAdvice } from "./replies.ts";
import { CLIENT_ERRORS, ClientRefused, requestTokens } from "./token-endpoint.ts";

const STATE_LIFETIME_MS = 10 * 60_000;

/** Leads the state of a person's own request. No slug has a dot. */
export const PERSONAL_STATE = "own.";

/** Who is signed in to the browser that brings a callback. */
export interface Person {
  user: UserRef;
  session: string;
}

/** Stores a request that one callback can complete, and gives the URL that a person opens. */
export async function beginAuthorization(
  context: OAuthContext,
  connection: Connection,
  client: ReadyClient,
  redirectUri: string,
  session?: string,
): Promise<Extract<Start, { auth_url: string }>> {
  const { store, secrets, egress } = context;
  const { authority } = client;
  const endpoint = authority.authorizationEndpoint!;
  await vetEndpoints(egress, [endpoint]);
  const scopes = await scopesToRequest(context, connection, authority);
  const resource = getResourceIndicator(
    client,
    await requireUrl(store.reader, secrets, connection),
  );
  // The callback's URL names no connection, so the state does.
  const state = generateToken((connection.holder ? PERSONAL_STATE : "") + connection.slug);
  const { issuer, sendsIssuer } = authority;
  return commit(context, connection, async (db) => {
    const current = await readClient(db, connection);
    if (current?.epoch !== client.epoch) throw changedMeanwhile(connection);
    const credentials = await readCredentials(db, secrets, connection, current);
    // A discovery that ran meanwhile may have registered another client at the same server.
    const request = { clientId: credentials.id, redirectUri, scopes, resource, state };
    const { url, verifier } = buildAuthorizationUrl(endpoint, request);
    const expiresAt = Date.now() + STATE_LIFETIME_MS;
    await new Account(db, secrets, connection).addPending(
      current,
      { stateHash: sha256(state), expiresAt, redirectUri, scopes, issuer, sendsIssuer, session },
      { verifier, client: credentials, resource },
    );
    return { auth_url: url.href, state };
  });
}

/** One answer for every wrong state, so that it tells a stranger nothing. */
function unknownState(): CurrantError {
  return invalid("This sign-in has expired, or was already completed. Start it again.");
}

async function findPending(
  { directory, store, secrets }: OAuthContext,
  repo: string,
  state: string,
  person: Person | undefined,
): Promise<[Connection, Pending]> {
  const slug =
    slugSchema.safeParse(state.slice(person ? PERSONAL_STATE.length : 0).split("_", 1)[0]).data;
  if (!slug) throw unknownState();
  const shared = await directory.require(repo, slug).catch((error) => {
    throw error instanceof CurrantError && error.status < 500 ? unknownState() : error;
  });
  const connection = person ? bindConnectionToUser(shared, person.user) : shared;
  const hash = sha256(state);
  const requests = await new Account(store.reader, secrets, connection).pending();
  const pending = requests.find(({ stateHash }) => stateHash === hash);
  if (!pending || pending.session !== person?.session) throw unknownState();
  return [connection, pending];
}

/** RFC 9207. It comes first, since even an error from another issuer must not be shown. */
function checkIssuer({ issuer, sendsIssuer }: Pending, stated: string[]): void {
  if (issuer === undefined || (stated.length === 0 && !sendsIssuer)) return;
  if (stated.length === 1 && stated[0] === issuer) return;
  throw invalid(`The answer does not name ${quote(issuer)} as its issuer, so it was not used.`);
}

/** Takes the authorization server's answer, and stores the tokens. Gives the connection's slug. */
export async function completeAuthorization(
  context: OAuthContext,
  repo: string,
  answer: URLSearchParams,
  person?: Person,
): Promise<string> {
  const { secrets, egress } = context;
  const [connection, pending] = await findPending(context, repo, answer.get("state") ?? "", person);
  // Without the right master key this throws, and both the state and the code stay unspent.
  const { client, verifier, requester } = await commit(context, connection, async (db) => {
    await secrets.requireKey(db);
    const client = await readClient(db, connection);
    if (!isReady(client)) throw unknownState();
    const taken = await new Account(db, secrets, connection).takePending(client, pending.stateHash);
    if (!taken) throw unknownState();
    const { verifier, ...requester } = taken;
    return { client, verifier, requester };
  });

  checkIssuer(pending, answer.getAll("iss"));
  const expireRegistration = (): Promise<void> =>
    commit(context, connection, (db) => lapseClient(db, connection, requester.client.id));
  const errorCode = answer.get("error") ?? "";
  if (CLIENT_ERRORS.test(errorCode)) await expireRegistration();
  if (errorCode === "invalid_scope") {
    // Otherwise one scope that a remote named wrongly would fail every later attempt.
    await commit(context, connection, async (db) => {
      await new Account(db, secrets, connection).forgetScopes();
      if (!person) await clearChallengeScopes(db, connection);
    });
  }
  const code = answer.get("code");
  if (!code || answer.has("error")) {
    const cause = describeError(Object.fromEntries(answer)) || "it sent no code";
    throw invalid(
      `The authorization server did not grant access: ${cause}.${getErrorAdvice(errorCode)}`,
    );
  }

  const { expiresAt, ...tokens } = await requestTokens(
    egress,
    client,
    requester,
    {
      grant_type: "authorization_code",
      code,
      code_verifier: verifier,
      redirect_uri: pending.redirectUri,
    },
  ).catch(async (error) => {
    if (error instanceof ClientRefused) await expireRegistration();
    throw error;
  });
  const store = async (db: Sql): Promise<void> => {
    if ((await readClient(db, connection))?.epoch !== client.epoch) {
      throw changedMeanwhile(connection);
    }
    const account = new Account(db, secrets, connection);
    await account.setTokens(client, { ...requester, ...tokens });
    const renewable = tokens.refresh !== undefined;
    await account.setGrant({ id: crypto.randomUUID(), revision: 0, expiresAt, renewable });
    await account.addScopes(pending.scopes);
    await confirmClient(db, connection, requester.client.id);
  };
  // What one person does never changes the connection's settings.
  if (person) await commit(context, connection, store);
  else await commitAsOAuth(context, connection, ["none", "static"], store);
  return connection.slug;
}
