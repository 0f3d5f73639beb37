import assert from "node:assert/strict";
import { entriesOf } from "../../support/audit.ts";
import { startNodes } from "../../support/cluster.ts";
import { startGateway } from "../../support/connections.ts";
import { until } from "../../support/currant.ts";
import { startOAuthRemote } from "../../support/oauth-remote.ts";
import { addPerson, connectOAuth, personalSecrets } from "../../support/people.ts";
import { postgresTest } from "../../support/services.ts";
import { visitor } from "../../support/sign-in.ts";

async function start(startApp = startGateway) {
  const stack = new AsyncDisposableStack();
  const bearers = [];
  const remote = stack.use(startOAuthRemote({
    async intercept(request) {
      if (!(await request.text()).includes("tools/call")) return;
      bearers.push(request.headers.get("authorization"));
    },
  }));
  const nodes = [stack.use(await startApp())].flat();
  const [app] = nodes;
  const mail = await connectOAuth(app, remote);
  const [ann, bob] = await Promise.all(["ann", "bob"].map((id) => addPerson(app, id)));
  const dispose = () => stack.disposeAsync();
  return { app, nodes, auth: remote.auth, mail, ann, bob, bearers, [Symbol.asyncDispose]: dispose };
}

Deno.test("a callback works only in the session that began it, and once", async () => {
  await using started = await start();
  const { app, mail, ann, bob, bearers } = started;
  const { oauth_grant_id } = await mail.view();
  const callback = await ann.authorize();
  const elsewhere = visitor(app);
  assert.equal((await elsewhere.visit(callback)).status, 403);
  assert.equal((await elsewhere.visit(callback.replace("state=own.", "state="))).status, 400);
  await elsewhere.logIn("ann");
  for (const browser of [elsewhere, bob.browser]) {
    assert.equal((await browser.visit(callback)).status, 400);
  }
  assert.deepEqual([await ann.state(), await bob.state()], ["none", "none"]);
  assert.equal((await ann.browser.visit(callback)).status, 200);
  const { user, kind, target } = (await entriesOf(app)).at(-1);
  assert.deepEqual([user, kind, target], ["ann", "sign_in", "mail"]);
  assert.equal((await ann.browser.visit(callback)).status, 400);

  assert.match(await bob.call("read"), /^auth_required/);
  await bob.signIn();
  for (const person of [ann, bob]) assert.equal(await person.call("read"), "did read");
  assert.equal(new Set(bearers).size, 2);
  assert.equal((await mail.view()).oauth_grant_id, oauth_grant_id);
});

async function refreshesOnce({ nodes, auth, mail, ann, bob }) {
  await Promise.all([ann.signIn(), bob.signIn()]);
  for (const node of nodes) {
    await until(async () => await bob.call("read", node) === "did read");
    await until(async () => await ann.call("read", node) === "did read");
  }
  auth.expireAccessTokens();
  const calls = Array.from(
    { length: 40 },
    (_, n) => [ann, bob].map((one) => one.call("read", nodes[n % nodes.length])),
  );
  assert.deepEqual(new Set(await Promise.all(calls.flat())), new Set(["did read"]));
  assert.equal(auth.grants("refresh_token").length, 2);
  assert.equal((await mail.view()).health.status, "healthy");
}

Deno.test("each person's token is refreshed once for all their calls", async () => {
  await using started = await start();
  await refreshesOnce(started);
});

postgresTest(
  "each person's token is refreshed once for all nodes, and all hear of a disconnect",
  async () => {
    await using started = await start(() => startNodes(2));
    await refreshesOnce(started);
    await started.mail.ok("DELETE", "/accounts/ann");
    await until(async () =>
      /^auth_required/.test(await started.ann.call("read", started.nodes[1]))
    );
  },
);

Deno.test("an expired grant or a missing scope sends only that person back to the link", async () => {
  await using started = await start();
  const { auth, mail, ann, bob } = started;
  await ann.signIn();
  auth.expireAccessTokens();
  auth.revokeRefreshTokens();
  await bob.signIn();
  assert.match(await ann.call("read"), /no longer accepted/);
  assert.deepEqual([await ann.state(), await bob.call("read")], ["expired", "did read"]);
  const { health, state } = await mail.view();
  assert.deepEqual([health.status, state.auth], ["healthy", "authorized"]);

  assert.match(await bob.call("write"), /needs more access/);
  await bob.signIn();
  assert.equal(await bob.call("write"), "did write");
  await ann.signIn();
  assert.doesNotMatch(auth.authorizations.at(-1).scope, /write/);
  assert.equal(await ann.call("read"), "did read");
});

Deno.test("another token endpoint clears everyone's tokens", async () => {
  await using started = await start();
  const { app, auth, mail, ann } = started;
  await ann.signIn();
  assert.equal(await ann.call("read"), "did read");
  auth.quirks.metadata = { token_endpoint: `${auth.origin}/token?moved` };
  await mail.ok("POST", "/oauth/discover");
  assert.equal(await personalSecrets(app), 0);
  assert.match(await ann.call("read"), /^auth_required/);

  await ann.signIn();
  await mail.ok("PUT", "/oauth/client", { client_id: "other" });
  assert.deepEqual([await personalSecrets(app), await ann.state()], [0, "none"]);
});
