import assert from "node:assert/strict";
import { REPO } from "../../support/currant.ts";
import { CALLBACK, CONNECTION, startOAuthConnection } from "../../support/oauth-connection.ts";
import { startAuthorizationServer } from "../../support/oauth-remote.ts";

const ROOT_DOCUMENT = "/.well-known/oauth-protected-resource";

function assertFailure(reply, status, errorCode, pattern) {
  assert.equal(reply.status, status, reply.text);
  assert.equal(reply.body.details.error_code, errorCode);
  assert.match(reply.body.message, pattern);
}

Deno.test("discovery follows the challenge, registers once, and switches the connection to OAuth", async () => {
  await using t = await startOAuthConnection({ connection: { auth_kind: "none" } });
  const { status, body } = await t.oauth("discover");
  assert.equal(status, 200);
  assert.deepEqual(body, {
    requires_auth: true,
    discovered: true,
    issuer: t.auth.issuer,
    supports_dynamic_registration: true,
    registered: true,
    client_id: body.client_id,
    scopes: ["mcp"],
    redirect_uri: t.currant.url + CALLBACK,
  });
  assert.equal((await t.oauth("discover")).body.client_id, body.client_id);
  assert.equal(t.auth.registrations.length, 1);
  assert.equal(t.auth.registrations[0].application_type, "native");
  const { auth_kind, oauth_client, oauth_connected } = await t.view();
  assert.deepEqual([auth_kind, oauth_connected], ["oauth", false]);
  assert.equal(oauth_client.client_id, body.client_id);
  assert.equal(oauth_client.client_secret_set, true);
});

Deno.test("an open server needs no authorization, and one with no pointer is not discovered", async () => {
  await using t = await startOAuthConnection({ remote: { open: true } });
  assert.deepEqual((await t.oauth("discover")).body, { requires_auth: false });
  Object.assign(t.remote.quirks, { open: false, challenge: "Bearer", resourcePath: "/hidden" });
  const { body } = await t.oauth("discover");
  assert.deepEqual([body.requires_auth, body.discovered], [true, false]);
  assert.match(body.message, /by hand/);
  assertFailure(await t.oauth("start"), 400, "config_error", /by hand/);
});

Deno.test("a wrong URL or a server that is down is not taken for an open one", async () => {
  await using t = await startOAuthConnection();
  t.remote.quirks.intercept = () => new Response("No", { status: 404 });
  assertFailure(await t.oauth("discover"), 400, "config_error", /404/);
  t.remote.quirks.intercept = () => new Response("No", { status: 503 });
  assertFailure(await t.oauth("discover"), 502, "transient_error", /503/);
});

Deno.test("with no challenge, the suffixed well-known URL is tried first and any 4xx is a miss", async () => {
  await using t = await startOAuthConnection({
    remote: { challenge: null, resourcePath: ROOT_DOCUMENT },
  });
  for (const status of [401, 403, 404, 200]) {
    t.remote.quirks.intercept = (_, { pathname }) =>
      pathname === `${ROOT_DOCUMENT}/mcp` && new Response("<html>", { status });
    t.remote.paths.length = 0;
    assert.equal((await t.oauth("discover")).body.discovered, true);
    const asked = t.remote.paths.filter((path) => path !== "/mcp");
    assert.deepEqual(asked, [`${ROOT_DOCUMENT}/mcp`, ROOT_DOCUMENT]);
  }
});

Deno.test("the Bearer challenge is found among others, and its scopes win over the document's", async () => {
  await using t = await startOAuthConnection({ remote: { resourcePath: "/where" } });
  t.remote.quirks.challenge = 'Basic realm="a, scope=\\"no\\"", bearer SCOPE="read  list", ' +
    `resource_metadata="${t.remote.origin}/where", DPoP scope="other"`;
  assert.deepEqual((await t.oauth("discover")).body.scopes, ["read", "list"]);
});

Deno.test("a bare origin as the resource is sent as given, and OpenID metadata serves too", async () => {
  await using t = await startOAuthConnection({
    auth: { issuerPath: "/tenant", metadataPath: "/tenant/.well-known/openid-configuration" },
  });
  t.remote.quirks.resource = { resource: t.remote.origin };
  await t.connect();
  assert.equal(t.auth.authorizations[0].resource, t.remote.origin);
  assert.equal(t.auth.tokenRequests[0].resource, t.remote.origin);
});

Deno.test("metadata for another resource or issuer, or without PKCE S256, is refused", async () => {
  await using t = await startOAuthConnection();
  t.remote.quirks.resource = { resource: `${t.remote.origin}/other` };
  assertFailure(await t.oauth("discover"), 400, "config_error", /does not cover/);
  t.remote.quirks.resource = {};
  t.auth.quirks.metadata = { issuer: `${t.auth.issuer}/other` };
  assertFailure(await t.oauth("discover"), 400, "config_error", /another issuer/);
  t.auth.quirks.metadata = { code_challenge_methods_supported: ["plain"] };
  assertFailure(await t.oauth("start"), 400, "config_error", /PKCE S256/);
  assert.equal(t.auth.registrations.length, 0);
});

Deno.test("the egress policy holds for every URL that the remote side chooses", async () => {
  await using t = await startOAuthConnection({
    settings: { mcp_client: { allowed_hosts: ["127.0.0.1"] } },
  });
  // The same servers, under a name that is not allowed.
  const [remote, auth] = [t.remote, t.auth].map(({ origin }) =>
    origin.replace("127.0.0.1", "localhost")
  );
  const cases = [
    [{ challenge: `Bearer resource_metadata="${remote}${ROOT_DOCUMENT}/mcp"` }, {}],
    [{ resource: { authorization_servers: [auth] } }, {}],
    [{}, { authorization_endpoint: `${auth}/authorize` }],
    [{}, { token_endpoint: `${auth}/token` }],
    [{}, { registration_endpoint: `${auth}/register` }],
  ];
  for (const [quirks, metadata] of cases) {
    Object.assign(t.remote.quirks, { challenge: undefined, resource: undefined }, quirks);
    t.auth.quirks.metadata = metadata;
    assertFailure(await t.oauth("start"), 400, "config_error", /not among the allowed hosts/);
  }
  const byHand = { client_id: "a", authorization_endpoint: auth, token_endpoint: t.auth.origin };
  assertFailure(await t.oauth("client", byHand, "PUT"), 400, "config_error", /allowed hosts/);
  assert.equal(t.auth.registrations.length, 0);
});

Deno.test("an auth_url is only ever http or https", async () => {
  const metadata = { authorization_endpoint: "javascript:alert(1)" };
  await using t = await startOAuthConnection({ auth: { metadata } });
  assertFailure(await t.oauth("start"), 502, "protocol_error", /authorization_endpoint.*http/);
  const byHand = { client_id: "a", token_endpoint: t.auth.origin, ...metadata };
  assert.equal((await t.oauth("client", byHand, "PUT")).status, 400);
});

Deno.test("a failing authorization server gives its error code and its reason", async () => {
  await using t = await startOAuthConnection();
  const refuse = (path, status, body) =>
    t.auth.quirks.intercept = (_, { pathname }) =>
      pathname.includes(path) && Response.json(body, { status });
  refuse("well-known", 503, {});
  assertFailure(await t.oauth("discover"), 502, "transient_error", /503/);
  refuse("well-known", 429, {});
  assertFailure(await t.oauth("discover"), 502, "rate_limited", /429/);
  refuse("register", 400, { error: "invalid_redirect_uri", error_description: "Use https" });
  assertFailure(await t.oauth("discover"), 400, "config_error", /invalid_redirect_uri.*Use https/);
  refuse("register", 201, { client_id: 7 });
  assertFailure(await t.oauth("discover"), 502, "protocol_error", /client_id/);
});

Deno.test("a new issuer or token endpoint gets a new client, and none of the old secrets", async () => {
  await using t = await startOAuthConnection();
  await using next = startAuthorizationServer();
  await t.connect();
  t.remote.quirks.trusts = next;
  await t.oauth("discover");
  assert.equal((await t.view()).oauth_connected, false);
  await t.connect();
  assert.notEqual(next.authorizations[0].client_id, t.auth.authorizations[0].client_id);
  assert.equal((await t.test()).reachable, true);

  next.quirks.metadata = { token_endpoint: `${next.origin}/token?v=2` };
  await t.oauth("discover");
  assert.equal(next.registrations.length, 2);
  assert.equal((await t.view()).oauth_connected, false);
});

Deno.test("with an https base_url, Currant serves a client ID metadata document and uses it", async () => {
  const base = "https://currant.example";
  const metadata = {
    client_id_metadata_document_supported: true,
    token_endpoint_auth_methods_supported: ["none"],
  };
  await using t = await startOAuthConnection({ auth: { metadata } });
  const path = `/api/mcp-connections/${REPO}/oauth/client-metadata.json`;
  assert.equal((await t.currant.request("GET", path, undefined, null)).status, 404);

  await t.currant.restart({ server: { base_url: base } });
  const { body: document } = await t.currant.request("GET", path, undefined, null);
  assert.equal(document.client_id, base + path);
  assert.deepEqual(document.redirect_uris, [base + CALLBACK]);
  assert.equal(document.application_type, "web");
  t.auth.addClient(document);
  await t.connect();
  assert.equal(t.auth.tokenRequests[0].client_id, base + path);

  const client_metadata_url = "https://static.example/currant.json";
  await t.currant.restart({ mcp_client: { client_metadata_url } });
  assert.equal((await t.oauth("discover")).body.client_id, client_metadata_url);
  assert.equal(t.auth.registrations.length, 0);
});

Deno.test("every OAuth route but the callback and the document needs an admin", async () => {
  await using t = await startOAuthConnection();
  const ann = await t.currant.user("ann");
  const routes = ["POST discover", "POST start", "POST disconnect", "PUT client", "DELETE client"];
  for (const [method, name] of routes.map((route) => route.split(" "))) {
    const path = `${CONNECTION}/oauth/${name}`;
    assert.equal((await t.currant.request(method, path, {}, null)).status, 401);
    assert.equal((await t.currant.request(method, path, {}, ann)).status, 403);
    assert.equal((await t.currant.request(method, path.replace("vault", "gone"), {})).status, 404);
  }
});
