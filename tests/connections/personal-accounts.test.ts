import assert from "node:assert/strict";
import { modernClient, olderClient } from "../support/clients.ts";
import { assertRefused } from "../support/connections.ts";
import { ADMIN_TOKEN, REPO, until } from "../support/currant.ts";
import { ACCOUNTS, addPerson, personalSecrets, startKeyed, textOf } from "../support/people.ts";
import { ERAS } from "../support/remotes.ts";
import { USERS, visitor } from "../support/sign-in.ts";

const TAKES_URLS = { capabilities: { elicitation: { url: {} } } };
const WHOAMI = { name: "mail__whoami", arguments: {} };

for (const era of ERAS) {
  Deno.test(`two users who call at once each reach the ${era} remote as themselves`, async () => {
    await using keyed = await startKeyed(era);
    const { app, remote, ann, bob } = keyed;
    await Promise.all([ann.setKey("ann-key"), bob.setKey(" bob-key\n")]);
    const rounds = era === "modern" ? 100 : 5;
    for (let round = 0; round < rounds; round++) {
      const callers = Array.from({ length: 10 }, () => [ann, bob]).flat();
      const seen = await Promise.all(callers.map((person) => person.call("whoami")));
      assert.deepEqual(seen, callers.map(({ id }) => `Bearer ${id}-key`));
    }
    if (era === "older") {
      const pairs = remote.requests.filter(({ headers }) => headers.has("mcp-session-id"))
        .map(({ headers }) => `${headers.get("mcp-session-id")} ${headers.get("authorization")}`);
      const sessions = new Set(pairs.map((pair) => pair.split(" ")[0]));
      assert.deepEqual([sessions.size, new Set(pairs).size], [3, 3]);
    }
    await app.ok("DELETE", `${ACCOUNTS}/mail`, undefined, ann.token);
    assert.match(await ann.call("whoami"), /^auth_required/);
    assert.equal(await bob.call("whoami"), "Bearer bob-key");
    const open = async () => (await app.ok("GET", "/api/actors?kind=account")).actors;
    await until(async () => (await open()).length === 1, "ann's client to be released");
    assert.doesNotMatch(JSON.stringify(await open()), /ann|-key/);
  });
}

Deno.test("no one but the person spends their account, and no call gets the shared key", async () => {
  await using keyed = await startKeyed();
  const { app, remote, ann, bob } = keyed;
  await ann.setKey("ann-key");
  for (const token of [null, ADMIN_TOKEN]) {
    assert.match(await textOf(app, "whoami", token), /each caller's own account/);
  }
  assert.match((await app.invoke("mail__whoami", {})).error, /each caller's own account/);
  const tried = await app.ok("POST", `/api/mcp-servers/${REPO}/desk/call?user=ann`, WHOAMI);
  assert.match(tried.result.content[0].text, /cannot use theirs/);
  assert.ok((await bob.call("whoami")).endsWith(app.url + bob.link));
  assert.equal(remote.received("tools/call").length, 0);
});

Deno.test("a function that calls a proxy does so as its caller", async () => {
  await using keyed = await startKeyed();
  const { app, ann, bob } = keyed;
  await ann.setKey("ann-key");
  await app.role("runner", [{ workspace: "functions", path: "**", operations: ["execute"] }]);
  for (const { id } of [ann, bob]) await app.patch(USERS, `/users/${id}`, { roles: ["runner"] });
  await app.add("functions", "/relay", "raisin:Function", {
    name: "relay",
    entry_file: "index.js:run",
  });
  const code = 'export const run = () => raisin.functions.call("/mcp/mail/whoami", {});';
  await app.upload("functions", "/relay/index.js", code);
  await app.server("relay", { tools: [{ function: "/relay" }] });
  const { result, error } = await app.invoke("relay", {}, ann.token);
  assert.equal(result, "Bearer ann-key", error);
  assert.ok((await app.invoke("relay", {}, bob.token)).error.includes(app.url + bob.link));
  const tried = await app.ok("POST", `/api/mcp-servers/${REPO}/relay/call?user=ann`, {
    name: "relay",
  });
  assert.match(tried.result.content[0].text, /cannot use theirs/);
});

Deno.test("a caller with no account is sent to the link in the way that their client takes", async () => {
  await using keyed = await startKeyed();
  const { app, remote, url, ann, bob } = keyed;
  await using older = await olderClient(url, ann.token, TAKES_URLS);
  const refusal = await older.callTool(WHOAMI).catch((error) => error);
  assert.deepEqual([refusal.code, refusal.elicitations[0].url], [-32042, app.url + ann.link]);

  await using modern = await modernClient(url, ann.token, TAKES_URLS);
  let action = "decline";
  modern.setRequestHandler("elicitation/create", async ({ params }) => {
    assert.deepEqual([params.mode, params.url], ["url", app.url + ann.link]);
    if (action === "accept") assert.equal((await ann.submit({ key: "ann-key" })).status, 200);
    return { action };
  });
  assert.equal((await modern.callTool(WHOAMI)).isError, true);
  action = "accept";
  assert.equal((await modern.callTool(WHOAMI)).content[0].text, "Bearer ann-key");
  assert.equal(remote.received("tools/call")[0].message.params.inputResponses, undefined);

  for (const connect of [modernClient, olderClient]) {
    await using plain = await connect(url, bob.token, { capabilities: { elicitation: {} } });
    const { isError, content } = await plain.callTool(WHOAMI);
    assert.ok(isError && content[0].text.endsWith(bob.link));
  }
});

Deno.test("the link opens only for its user, and the account page disconnects", async () => {
  await using keyed = await startKeyed();
  const { app, mail, ann, bob } = keyed;
  assert.match((await visitor(app).visit(ann.link)).text, /<h1>Sign in/);
  const foreign = await bob.browser.visit(ann.link);
  assert.deepEqual([foreign.status, foreign.text.includes('name="key"')], [403, false]);
  assert.equal(
    (await ann.browser.visit("/account/connect", { repo: REPO, slug: "mail", key: "k" })).status,
    403,
  );
  assert.match(
    (await ann.submit({ key: "k", origin: "https://old.example" })).text,
    /address has changed/,
  );
  assert.match((await ann.submit({ key: "café" })).text, /printable ASCII/);
  assert.equal(await ann.state(), "none");

  await ann.submit({ key: "ann-key" });
  assert.deepEqual(await mail.ok("GET", "/accounts"), {
    accounts: [{ user: "ann", state: "connected" }],
  });
  assertRefused(await mail.request("GET", "/accounts", undefined, ann.token), 403);
  assertRefused(await app.request("GET", ACCOUNTS, undefined, null), 401);
  // It stays listed, to be disconnected, after the connection has stopped using it.
  await mail.patch({ identity: "shared" });
  assert.equal(await ann.call("whoami"), "Bearer all-key");
  assert.match((await ann.browser.visit(`/account/${REPO}`)).text, /Disconnect Mail/);
  await ann.browser.submit(`/account/${REPO}`, "/account/disconnect", { slug: "mail" });
  assert.deepEqual([await ann.state(), await personalSecrets(app)], [undefined, 0]);
});

Deno.test("one person's refused key leaves the connection healthy, and others at work", async () => {
  await using keyed = await startKeyed();
  const { remote, mail, ann, bob } = keyed;
  await Promise.all([ann.setKey("ann-key"), bob.setKey("bob-key")]);
  remote.requiredHeaders = { authorization: "Bearer bob-key" };
  assert.match(await ann.call("whoami"), /no longer accepted/);
  const { health, state } = await mail.view();
  assert.deepEqual([health.status, state.health, state.probe], ["healthy", "healthy", "resting"]);
  assert.equal((await mail.test()).error_code, "auth_expired");
  assert.equal(await bob.call("whoami"), "Bearer bob-key");
});

Deno.test("removing a user, or moving the connection, clears people's keys", async () => {
  await using keyed = await startKeyed();
  const { app, remote, mail, ann, bob } = keyed;
  await Promise.all([ann.setKey("ann-key"), bob.setKey("bob-key")]);
  await Promise.all([ann.call("whoami"), bob.call("whoami")]);
  await app.ok("DELETE", app.nodeUrl(USERS, "/users/ann"));
  assert.equal(await personalSecrets(app), 1);
  assert.match(await (await addPerson(app, "ann")).call("whoami"), /^auth_required/);
  await mail.patch({ url: remote.url.replace("127.0.0.1", "localhost") });
  assert.equal(await personalSecrets(app), 0);
  assert.match(await bob.call("whoami"), /^auth_required/);
});

Deno.test("a person's key is several headers where the connection takes those", async () => {
  await using keyed = await startKeyed();
  const { app, remote, mail, ann } = keyed;
  const keyOf = (id) => JSON.stringify({ "Authorization": `Key ${id}`, [`X-${id}`]: "yes" });
  await mail.ok("PUT", "/credential", { value: keyOf("all"), static_auth: { scheme: "headers" } });
  const plain = await app.request("PUT", `${ACCOUNTS}/mail/credential`, { value: "k" }, ann.token);
  assert.match(plain.text, /JSON object of header names/);
  await ann.setKey(keyOf("ann"));
  assert.equal(await ann.call("whoami"), "Key ann");
  const { headers } = remote.requests.findLast(({ message }) => message?.method === "tools/call");
  assert.deepEqual([headers.get("x-ann"), headers.get("x-all")], ["yes", null]);
});

Deno.test("identity and tool_approval are read in any letter case, as other keywords are", async () => {
  await using keyed = await startKeyed();
  await keyed.mail.patch({ identity: "User", tool_approval: "PINNED" });
  const { identity, tool_approval } = await keyed.mail.view();
  assert.deepEqual([identity, tool_approval], ["user", "pinned"]);
});
