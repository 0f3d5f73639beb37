import assert from "node:assert/strict";
import { CONNECTION, startOAuthConnection } from "../../support/oauth-connection.ts";
import { startAuthorizationServer } from "../../support/oauth-remote.ts";

function credentialsAt(auth, fields) {
  const { client_id, client_secret } = auth.addClient(fields);
  return { client_id, client_secret };
}

Deno.test("where a server registers no clients, one set by hand is completed by discovery", async () => {
  const metadata = { registration_endpoint: undefined };
  await using t = await startOAuthConnection({ auth: { metadata } });
  const { body } = await t.oauth("discover");
  assert.deepEqual([body.supports_dynamic_registration, body.registered], [false, false]);
  assert.match((await t.oauth("start")).body.message, /PUT oauth\/client/);

  const client = credentialsAt(t.auth, { client_secret: "with: odd+signs/é" });
  const reply = await t.setClient({ ...client, scopes: " mcp  write " });
  assert.ok(!JSON.stringify(reply).includes(client.client_secret));
  await t.connect();
  assert.equal((await t.call("write")).result, "did write");

  assert.equal((await t.oauth("client", undefined, "DELETE")).status, 200);
  const { oauth_client, oauth_connected } = await t.view();
  assert.ok(!oauth_client && !oauth_connected);
});

Deno.test("endpoints set by hand need no metadata, and changing one drops the secret", async () => {
  await using t = await startOAuthConnection({ remote: { challenge: null, resourcePath: "/no" } });
  const client = {
    ...credentialsAt(t.auth, { token_endpoint_auth_method: "client_secret_post" }),
    authorization_endpoint: `${t.auth.origin}/authorize?tenant=a`,
    token_endpoint: `${t.auth.origin}/token`,
  };
  await t.setClient({ ...client, token_endpoint_auth_method: "client_secret_post" });
  await t.connect();
  assert.equal(t.auth.authorizations[0].tenant, "a");
  assert.equal(t.auth.authorizations[0].resource, t.remote.url);

  const token_endpoint = `${t.auth.origin}/token?v=2`;
  await t.setClient({ ...client, client_secret: undefined, token_endpoint });
  const { oauth_client, oauth_connected } = await t.view();
  assert.deepEqual([oauth_client.client_secret_set, oauth_connected], [false, false]);
  await t.signIn();
  assert.equal(t.auth.tokenRequests.at(-1).client_secret, undefined);
});

Deno.test("a manual client's secret follows neither a new issuer nor a new token endpoint", async () => {
  await using t = await startOAuthConnection();
  await using next = startAuthorizationServer();
  await t.setClient(credentialsAt(t.auth));
  await t.connect();
  t.auth.quirks.metadata = { token_endpoint: `${next.origin}/token` };
  assert.match((await t.oauth("start")).body.message, /token endpoint has moved/);
  t.remote.quirks.trusts = next;
  assert.match((await t.oauth("start")).body.message, /now trusts/);
  assert.deepEqual([next.registrations, next.tokenRequests], [[], []]);
});

Deno.test("client credentials connect and renew with no browser, until disconnected", async () => {
  await using t = await startOAuthConnection({ connection: { auth_kind: "none" } });
  await t.setClient({ ...credentialsAt(t.auth), grant: "client_credentials" });
  assert.equal((await t.test()).reachable, true);
  t.auth.expireAccessTokens();
  assert.equal((await t.test()).reachable, true);
  const request = { grant_type: "client_credentials", scope: "mcp", resource: t.remote.url };
  assert.deepEqual(t.auth.tokenRequests, [request, request]);

  await t.oauth("disconnect");
  assert.equal((await t.test()).error_code, "auth_expired");
  assert.deepEqual(await t.start(), { connected: true });
  assert.equal((await t.test()).reachable, true);
  assert.deepEqual(t.auth.authorizations, []);
});

Deno.test("an incomplete or misspelt client is refused with the cause", async () => {
  await using t = await startOAuthConnection();
  const cases = [
    [{}, /client_id: Required/],
    [{ client_id: "a", grant: "client_credentials" }, /client_secret: Required/],
    [{ client_id: "a", token_endpoint: t.auth.origin }, /both this and authorization_endpoint/],
    [{ client_id: "a", client_secrt: "b" }, /Did you mean "?client_secret/],
  ];
  for (const [client, cause] of cases) {
    const { status, body } = await t.currant.request("PUT", `${CONNECTION}/oauth/client`, client);
    assert.equal(status, 400);
    assert.match(body.message, cause);
  }
});
