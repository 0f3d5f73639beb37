import assert from "node:assert/strict";
import { buildAuthorizationUrl } from "../../../src/connections/oauth/authorization-url.ts";
import { startGateway } from "../../support/connections.ts";
import { until } from "../../support/currant.ts";
import { CONNECTION, startOAuthConnection } from "../../support/oauth-connection.ts";
import { startAuthorizationServer, startOAuthRemote } from "../../support/oauth-remote.ts";
import { addPerson, connectOAuth } from "../../support/people.ts";

const SERVER_METADATA = "/.well-known/oauth-authorization-server";
const NO_RESOURCE_METADATA = { challenge: "Bearer", resourcePath: "/hidden" };

const readForm = async (request) => new URLSearchParams(await request.text());

function addManualClient(auth, fields) {
  const { client_id, client_secret } = auth.addClient(fields);
  return { client_id, client_secret };
}

async function assertRefreshes(t) {
  t.auth.expireAccessTokens();
  assert.equal((await t.call("read")).result, "did read");
}

/** Makes the remote of `t` require a token only for the calls that `isGuarded` selects by name. */
function guardCalls({ remote }, isGuarded) {
  remote.quirks.resourcePath = "/metadata/read";
  remote.quirks.challenge =
    `Bearer resource_metadata="${remote.origin}/metadata/read", scope="read"`;
  remote.quirks.intercept = async (request) => {
    const { method, params } = await request.clone().json().catch(() => ({}));
    if (method && (method !== "tools/call" || !isGuarded(params.name))) {
      return remote.serveAnonymously(request);
    }
  };
}

Deno.test("a server that lists Basic and post, and reads client_id only from the form", async () => {
  await using t = await startOAuthConnection({
    auth: {
      metadata: {
        token_endpoint_auth_methods_supported: ["client_secret_basic", "client_secret_post"],
      },
    },
  });
  let rejectionCount = 0;
  t.auth.quirks.intercept = async (request, { pathname }) => {
    if (pathname !== "/token" || (await readForm(request)).has("client_id")) return;
    rejectionCount++;
    return Response.json({ error: "unauthorized_client" }, { status: 401 });
  };
  await t.connect();
  await assertRefreshes(t);
  assert.equal(rejectionCount, 0);

  for (const token_endpoint_auth_method of ["client_secret_basic", "client_secret_post"]) {
    rejectionCount = 0;
    await t.setClient(addManualClient(t.auth, { token_endpoint_auth_method }));
    await t.connect();
    await assertRefreshes(t);
    assert.equal(rejectionCount, 1);
  }
});

Deno.test("Basic is first sent without client_id, and a configured method is never changed", async () => {
  await using t = await startOAuthConnection();
  await t.connect();
  assert.deepEqual(t.auth.tokenRequests.map((form) => "client_id" in form), [false]);
  const client = addManualClient(t.auth, { token_endpoint_auth_method: "client_secret_post" });
  await t.setClient({ ...client, token_endpoint_auth_method: "client_secret_basic" });
  assert.match((await t.signIn()).text, /invalid_client/);
  assert.ok(t.auth.tokenRequests.every((form) => !("client_secret" in form)));
});

Deno.test("every request of the OAuth chain has a User-Agent", async () => {
  const userAgents = [];
  const intercept = (request, { pathname }) =>
    void userAgents.push([pathname, request.headers.get("user-agent")]);
  await using t = await startOAuthConnection({ remote: { intercept }, auth: { intercept } });
  await t.connect();
  await assertRefreshes(t);
  await t.start();
  const isFromBrowser = ([path, agent]) => path === "/authorize" && agent?.startsWith("Deno/");
  const requests = userAgents.filter((request) => !isFromBrowser(request));
  assert.deepEqual(requests.filter(([, agent]) => !/^currant\//i.test(agent)), []);
  assert.equal(new Set(requests.map(([path]) => path)).size, 6);
});

Deno.test("metadata at the remote's origin is used, or that of the issuer that it names", async () => {
  await using t = await startOAuthConnection({ remote: { ...NO_RESOURCE_METADATA } });
  const metadata = await (await fetch(t.auth.origin + SERVER_METADATA)).json();
  const publish = (fields) =>
    t.remote.quirks.intercept = (_, { pathname }) =>
      pathname === SERVER_METADATA && Response.json({ ...metadata, ...fields });

  publish({ token_endpoint: `${t.remote.origin}/not-the-issuers` });
  assert.equal((await t.oauth("discover")).body.issuer, t.auth.issuer);
  await t.connect();
  await assertRefreshes(t);

  publish({ issuer: t.remote.origin });
  t.auth.quirks.answer = { iss: t.remote.origin };
  await t.connect();
  assert.equal((await t.view()).oauth_client.issuer, t.remote.origin);
  await t.setClient(addManualClient(t.auth));
  await t.connect();
  await assertRefreshes(t);
});

Deno.test("metadata at the origin does not displace a server that resource metadata named", async () => {
  await using t = await startOAuthConnection();
  await using other = startAuthorizationServer();
  await t.connect();
  Object.assign(t.remote.quirks, NO_RESOURCE_METADATA, {
    intercept: (_, { pathname }) => pathname === SERVER_METADATA && fetch(other.origin + pathname),
  });
  assert.equal((await t.oauth("start")).status, 400);
  await assertRefreshes(t);
});

Deno.test("a tenant's metadata may have its origin as the issuer", async () => {
  await using t = await startOAuthConnection({
    auth: { metadataPath: `${SERVER_METADATA}/tenant` },
  });
  t.remote.quirks.resource = { authorization_servers: [`${t.auth.origin}/tenant`] };
  await t.connect();
  await t.setClient(addManualClient(t.auth));
  await t.connect();
  await t.connect();
  await assertRefreshes(t);
});

Deno.test("without any metadata, the default endpoints are used, but displace no server", async () => {
  await using t = await startOAuthConnection({ remote: { ...NO_RESOURCE_METADATA } });
  t.auth.quirks.answer = { iss: undefined };
  t.remote.quirks.intercept = (request, { pathname, search }) =>
    /^\/(authorize|token|register)$/.test(pathname) &&
    fetch(new Request(t.auth.origin + pathname + search, request), { redirect: "manual" });
  await t.connect();
  await assertRefreshes(t);
  assert.equal((await t.view()).oauth_client.token_endpoint, `${t.remote.origin}/token`);

  await using other = startAuthorizationServer();
  Object.assign(t.remote.quirks, { trusts: other, challenge: undefined });
  await t.connect();
  t.remote.quirks.challenge = "Bearer";
  assert.match((await t.oauth("start")).body.message, /by hand/);
  assert.equal((await t.call("read")).result, "did read");
});

Deno.test("the challenge of a 401 to tools/call is remembered across a restart", async () => {
  await using t = await startOAuthConnection({ connection: { auth_kind: "none" } });
  guardCalls(t, (name) => name === "read");
  await t.currant.ok("POST", `${CONNECTION}/refresh-tools`);
  await until(async () => /401/.test(JSON.stringify(await t.call("read"))), "the 401");
  await t.currant.restart();
  const { body } = await t.oauth("discover");
  assert.deepEqual([body.requires_auth, body.issuer, body.scopes], [true, t.auth.issuer, ["read"]]);
  await t.oauth("client", undefined, "DELETE");
  await t.connect();
  await assertRefreshes(t);
});

Deno.test("before any call, discovery gets that challenge by calling a tool that does not exist", async () => {
  await using t = await startOAuthConnection();
  const calledNames = [];
  guardCalls(t, (name) => calledNames.push(name));
  assert.equal((await t.oauth("discover")).body.issuer, t.auth.issuer);
  assert.match(calledNames.join(), /^currant-auth-probe-[\w-]+$/);
  assert.equal((await t.signIn()).status, 200);
  await until(async () => (await t.call("read")).result === "did read", "a call to succeed");
});

Deno.test("scopes that a 403 to tools/list names are requested at the next start", async () => {
  await using t = await startOAuthConnection();
  await t.connect();
  const headers = { "www-authenticate": 'Bearer error="insufficient_scope", scope="list"' };
  t.remote.quirks.intercept = (request) =>
    request.headers.has("authorization") && new Response(null, { status: 403, headers });
  await t.test();
  assert.equal(new URL((await t.start()).auth_url).searchParams.get("scope"), "mcp list");
});

for (const resource of [null, "api://0b1c6a52-7d3e-4f80-9a11-5c2e8d7f4b69"]) {
  Deno.test(`resource: ${resource} applies to every grant and account`, async () => {
    await using remote = startOAuthRemote();
    await using app = await startGateway();
    const { auth } = remote;
    const mail = await connectOAuth(app, remote);
    const ann = await addPerson(app, "ann");
    remote.quirks.audience = resource;
    const client = { ...addManualClient(auth), resource };
    const { oauth_client } = await mail.ok("PUT", "/oauth/client", client);
    assert.equal(oauth_client.manual.resource, resource);
    auth.tokenRequests.length = 0;

    await ann.signIn();
    auth.expireAccessTokens();
    assert.equal(await ann.call("read"), "did read");
    await mail.patch({ identity: "shared" });
    await mail.ok("PUT", "/oauth/client", { ...client, grant: "client_credentials" });
    assert.equal((await mail.ok("POST", "/test")).reachable, true);
    assert.deepEqual(
      [auth.authorizations.at(-1), ...auth.tokenRequests].map((form) => form.resource ?? null),
      Array(4).fill(resource),
    );
  });
}

Deno.test("invalid_target names the setting that fixes it", async () => {
  await using t = await startOAuthConnection({ auth: { answer: { error: "invalid_target" } } });
  assert.match((await t.signIn()).text, /resource to null/);
  t.auth.quirks.answer = undefined;
  t.auth.quirks.intercept = (_, { pathname }) =>
    pathname === "/token" && Response.json({ error: "invalid_target" }, { status: 400 });
  assert.match((await t.signIn()).text, /resource to null/);
  const { body } = await t.oauth("client", { client_id: "a", resource: " " }, "PUT");
  assert.match(body.message, /resource: Must not be empty/);
});

Deno.test("a sign-in requests offline access without forcing consent", async () => {
  const metadata = { scopes_supported: ["mcp", "offline_access"] };
  await using t = await startOAuthConnection({ auth: { metadata } });
  await t.connect();
  const [{ scope, prompt, access_type }] = t.auth.authorizations;
  assert.deepEqual([scope, prompt, access_type], ["mcp offline_access", undefined, "offline"]);
});

Deno.test("prompt and access_type follow the provider, the scopes and the endpoint's query", () => {
  const openId = ["openid", "offline_access"];
  const cases = [
    ["https://id.example/authorize", openId, ["consent"], ["offline"]],
    ["https://id.example/authorize", ["openid"], [], ["offline"]],
    ["https://login.microsoftonline.com/common/oauth2/v2.0/authorize", openId, [], ["offline"]],
    ["https://accounts.google.com/o/oauth2/v2/auth", ["calendar"], ["consent"], ["offline"]],
    ["https://id.example/a?prompt=login&access_type=online", openId, ["login"], ["online"]],
    ["https://id.example/a?prompt=&access_type=", openId, [], []],
  ];
  for (const [endpoint, scopes, ...expected] of cases) {
    const request = { clientId: "a", redirectUri: "https://currant.example/", scopes, state: "s" };
    const { searchParams } = buildAuthorizationUrl(endpoint, request).url;
    const actual = [searchParams.getAll("prompt"), searchParams.getAll("access_type")];
    assert.deepEqual(actual, expected, endpoint);
  }
});
