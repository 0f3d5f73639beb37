import assert from "node:assert/strict";
import { startGateway } from "../../support/connections.ts";
import { startOAuthConnection } from "../../support/oauth-connection.ts";
import { consent, startOAuthRemote } from "../../support/oauth-remote.ts";
import { addPerson, connectOAuth } from "../../support/people.ts";

const ERROR_RESPONSES = {
  "a 400 page": () => new Response("<h1>Sorry</h1>", { status: 400 }),
  "a 500 page": () => new Response("Worker threw exception", { status: 500 }),
  "a 200 page that names the error": () => new Response("<h1>Client not found</h1>"),
  "a redirect to an error page": () =>
    new Response(null, { status: 302, headers: { location: "/error?error=invalid_client" } }),
};

Deno.test("the first reconnect replaces a client that the authorization endpoint rejects", async () => {
  await using t = await startOAuthConnection();
  await t.connect();
  for (const [name, respond] of Object.entries(ERROR_RESPONSES)) {
    const registrationCount = t.auth.registrations.length;
    t.auth.quirks.unknownClient = respond;
    t.auth.forgetClients();
    assert.equal((await t.signIn()).status, 200, name);
    assert.equal(t.auth.registrations.length, registrationCount + 1, name);
    assert.equal((await t.call("read")).result, "did read");
  }
});

Deno.test("an error page that looks like a login page is overcome by the second reconnect", async () => {
  await using t = await startOAuthConnection({ auth: { unknownClient: () => new Response("Hi") } });
  await t.connect();
  for (const expectedCount of [2, 3]) {
    t.auth.forgetClients();
    await assert.rejects(t.signIn(), /answered 200/);
    assert.equal((await t.signIn()).status, 200);
    assert.equal(t.auth.registrations.length, expectedCount);
  }
});

Deno.test("abandoned sign-ins cause at most one registration", async () => {
  await using t = await startOAuthConnection();
  for (let count = 0; count < 3; count++) await t.start();
  assert.equal(t.auth.registrations.length, 1);
  t.auth.quirks.intercept = (_, { pathname }) =>
    pathname === "/authorize" && new Response("Log in");
  for (let count = 0; count < 3; count++) await t.start();
  assert.equal(t.auth.registrations.length, 2);
});

Deno.test("the stored client is kept if the probe is blocked, or registration has closed", async () => {
  await using t = await startOAuthConnection();
  await t.connect();
  for (const statuses of [{ "/authorize": 403 }, { "/authorize": 400, "/register": 403 }]) {
    t.auth.quirks.intercept = (_, { pathname }) =>
      statuses[pathname] && new Response("Blocked", { status: statuses[pathname] });
    const { auth_url } = await t.start();
    t.auth.quirks.intercept = undefined;
    assert.equal((await t.callback(await consent(auth_url))).status, 200);
  }
  assert.equal(t.auth.registrations.length, 1);
});

Deno.test("a client that the token endpoint or the callback rejects is replaced", async () => {
  await using t = await startOAuthConnection();
  await t.connect();
  async function assertReplaced() {
    Object.assign(t.auth.quirks, { intercept: undefined, answer: undefined });
    const registrationCount = t.auth.registrations.length;
    assert.equal((await t.signIn()).status, 200);
    assert.equal(t.auth.registrations.length, registrationCount + 1);
  }
  const rejections = [
    [401, { error: "invalid_client" }],
    [401, { error: "unauthorized_client" }],
    [400, { error: "invalid_request", error_description: "Client ID not found" }],
    [401, {}],
  ];
  for (const [status, body] of rejections) {
    const reject = (_, { pathname }) => pathname === "/token" && Response.json(body, { status });
    t.auth.quirks.intercept = reject;
    assert.equal((await t.signIn()).status, 502);
    await assertReplaced();

    t.auth.quirks.intercept = reject;
    t.auth.expireAccessTokens();
    assert.equal((await t.test()).error_code, "auth_expired");
    await assertReplaced();
  }
  t.auth.quirks.answer = { code: undefined, error: "unauthorized_client" };
  assert.equal((await t.signIn()).status, 400);
  await assertReplaced();
});

Deno.test("a user's reconnect replaces the client, and other accounts keep refreshing", async () => {
  await using remote = startOAuthRemote();
  await using app = await startGateway();
  const { auth } = remote;
  const mail = await connectOAuth(app, remote);
  const [ann, bob] = await Promise.all(["ann", "bob"].map((id) => addPerson(app, id)));
  await ann.signIn();
  const openCallback = await ann.authorize();
  const { oauth_client: { client_id }, oauth_grant_id } = await mail.view();
  auth.quirks.intercept = (_, { searchParams }) =>
    searchParams.get("client_id") === client_id && new Response("Sorry", { status: 400 });

  await bob.signIn();
  auth.expireAccessTokens();
  for (const person of [ann, bob]) assert.equal(await person.call("read"), "did read");
  assert.equal((await mail.ok("POST", "/test")).reachable, true);
  assert.equal((await mail.view()).oauth_grant_id, oauth_grant_id);
  assert.equal((await ann.browser.visit(openCallback)).status, 200);
  assert.equal(auth.registrations.length, 2);
});
