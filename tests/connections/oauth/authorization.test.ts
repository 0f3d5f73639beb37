import assert from "node:assert/strict";
import { mock } from "node:test";
import { ADMIN_TOKEN } from "../../support/currant.ts";
import { CALLBACK, CONNECTION, startOAuthConnection } from "../../support/oauth-connection.ts";
import { consent, SECRET_MARK } from "../../support/oauth-remote.ts";

Deno.test("signing in uses PKCE S256 and the resource, and makes the tools callable", async () => {
  await using t = await startOAuthConnection();
  assert.equal((await t.test()).error_code, "auth_expired");
  await t.connect();
  const [asked] = t.auth.authorizations;
  assert.equal(asked.code_challenge_method, "S256");
  assert.equal(asked.resource, t.remote.url);
  assert.equal(asked.scope, "mcp");
  assert.equal((await t.call("read")).result, "did read");
  const view = await t.view();
  assert.equal(view.oauth_connected, true);
  assert.ok(new Date(view.expires_at) > Date.now() + 3_000_000);
  assert.ok(!JSON.stringify(view).includes(SECRET_MARK));
});

for (const method of ["none", "client_secret_basic", "client_secret_post"]) {
  Deno.test(`a registered client authenticates with ${method} where the server asks for it`, async () => {
    const metadata = { token_endpoint_auth_methods_supported: ["private_key_jwt", method] };
    await using t = await startOAuthConnection({ auth: { metadata } });
    await t.connect();
    assert.equal((await t.view()).oauth_client.token_endpoint_auth_method, method);
  });
}

Deno.test("a state survives a restart and works once, even when two callbacks race", async () => {
  await using t = await startOAuthConnection();
  const back = await consent((await t.start()).auth_url);
  await t.currant.restart();
  const pages = await Promise.all([t.callback(back), t.callback(back)]);
  assert.deepEqual(pages.map(({ status }) => status).sort(), [200, 400]);
  assert.equal((await t.callback(back)).status, 400);
  assert.equal(t.auth.tokenRequests.length, 1);
  assert.equal((await t.view()).oauth_connected, true);
});

Deno.test("a state lapses after ten minutes, and a made-up one spends nothing", async () => {
  await using t = await startOAuthConnection();
  const back = await consent((await t.start()).auth_url);
  for (
    const query of ["", "?code=a&state=vault_guess", "?code=a&state=other_guess", "?state=../"]
  ) {
    const page = await t.callback(new URL(CALLBACK + query, back));
    assert.equal(page.status, 400);
    assert.match(page.text, /has expired/);
  }
  const now = Date.now;
  const clock = mock.method(Date, "now", () => now() + 601_000);
  const late = await t.callback(back).finally(() => clock.mock.restore());
  assert.match(late.text, /has expired/);
  assert.equal(t.auth.tokenRequests.length, 0);
});

Deno.test("an answer that does not name the issuer is neither redeemed nor shown", async () => {
  await using t = await startOAuthConnection();
  const answers = [
    { iss: undefined },
    { iss: `${t.auth.issuer}/` },
    { iss: "https://other.example", error: "access_denied", error_description: "Call us" },
  ];
  for (t.auth.quirks.answer of answers) {
    const page = await t.signIn();
    assert.equal(page.status, 400);
    assert.match(page.text, /as its issuer/);
    assert.doesNotMatch(page.text, /Call us/);
  }
  assert.equal(t.auth.tokenRequests.length, 0);
  t.auth.quirks.metadata = { authorization_response_iss_parameter_supported: undefined };
  t.auth.quirks.answer = { iss: undefined };
  assert.equal((await t.signIn()).status, 200);
});

Deno.test("a remote's error stays text in the callback page, under a strict policy", async () => {
  const answer = { code: undefined, error: "denied", error_description: '"><script>x()</script>' };
  await using t = await startOAuthConnection({ auth: { answer } });
  const { status, text, headers } = await t.signIn();
  assert.equal(status, 400);
  assert.match(text, /&lt;script&gt;x\(\)/);
  assert.equal(text.match(/<script/g).length, 1);
  assert.match(headers.get("content-security-policy"), /^default-src 'none'; script-src 'sha256-/);
  assert.equal(headers.get("referrer-policy"), "no-referrer");
});

Deno.test("a token endpoint that repeats the secrets it was sent leaks none of them", async () => {
  await using t = await startOAuthConnection();
  t.auth.quirks.intercept = async (request, { pathname }) =>
    pathname === "/token" &&
    Response.json({ error: "invalid_request", error_description: await request.text() }, {
      status: 400,
    });
  const { text } = await t.signIn();
  assert.match(text, /invalid_request/);
  assert.ok(!text.includes(SECRET_MARK));
});

Deno.test("a missing or wrong master key is a 500 that spends neither the state nor the code", async () => {
  await using t = await startOAuthConnection();
  const back = await consent((await t.start()).auth_url);
  const keys = { MASTER_KEY_WRONG: "cd".repeat(32), MASTER_KEY_MISSING: undefined };
  for (const [code, masterKey] of Object.entries(keys)) {
    await t.currant.restart({}, { masterKey });
    const page = await t.callback(back);
    assert.equal(page.status, 500);
    assert.match(page.text, /master key/);
    const replies = [
      await t.oauth("discover"),
      await t.oauth("start"),
      await t.oauth("client", { client_id: "other" }, "PUT"),
    ];
    for (const { status, body } of replies) assert.deepEqual([status, body.code], [500, code]);
  }
  assert.deepEqual([t.auth.registrations.length, t.auth.tokenRequests.length], [1, 0]);
  await t.currant.restart();
  assert.equal((await t.callback(back)).status, 200);
});

Deno.test("scopes named in a 403 are added at the next start, with offline_access if offered", async () => {
  const metadata = { scopes_supported: ["mcp", "write", "offline_access"] };
  await using t = await startOAuthConnection({ auth: { metadata } });
  await t.connect();
  assert.match(JSON.stringify((await t.call("write")).error), /auth_expired/);
  assert.equal((await t.call("read")).result, "did read");
  await t.connect();
  const scopes = t.auth.authorizations.map(({ scope }) => scope.split(" ").sort().join(" "));
  assert.deepEqual(scopes, ["mcp offline_access", "mcp offline_access write"]);
  assert.equal((await t.call("write")).result, "did write");
});

Deno.test("a remembered scope that the authorization server refuses is not asked for again", async () => {
  await using t = await startOAuthConnection({ auth: { registration: { scope: "mcp" } } });
  await t.connect();
  await t.call("write");
  assert.match((await t.signIn()).text, /invalid_scope/);
  assert.equal((await t.call("read")).result, "did read");
  assert.equal((await t.signIn()).status, 200);
});

Deno.test("disconnecting clears tokens and open requests, and keeps the registration", async () => {
  await using t = await startOAuthConnection();
  await t.connect();
  const back = await consent((await t.start()).auth_url);
  assert.equal((await t.oauth("disconnect")).status, 200);
  assert.match(JSON.stringify((await t.call("read")).error), /auth_expired/);
  assert.equal((await t.callback(back)).status, 400);
  assert.equal((await t.view()).oauth_connected, false);
  await t.connect();
  assert.equal((await t.call("read")).result, "did read");
  assert.equal(t.auth.registrations.length, 1);
});

Deno.test("tokens that arrive after the connection has moved are not stored", async () => {
  await using t = await startOAuthConnection();
  t.auth.quirks.intercept = async (_, { pathname }) => {
    if (pathname === "/token") await t.currant.ok("PATCH", CONNECTION, { url: t.auth.origin });
  };
  assert.equal((await t.signIn()).status, 409);
  const { oauth_connected, oauth_client } = await t.view();
  assert.ok(!oauth_connected && !oauth_client);
});

Deno.test("starting under another host name registers again, and the tokens in use still renew", async () => {
  await using t = await startOAuthConnection();
  await t.connect();
  const alias = t.currant.url.replace("127.0.0.1", "localhost");
  const started = await fetch(`${alias}${CONNECTION}/oauth/start`, {
    method: "POST",
    headers: { authorization: `Bearer ${ADMIN_TOKEN}` },
  });
  assert.equal((await consent((await started.json()).auth_url)).origin, alias);
  assert.equal(t.auth.registrations.length, 2);
  t.auth.expireAccessTokens();
  assert.equal((await t.call("read")).result, "did read");
});
