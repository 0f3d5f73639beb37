import assert from "node:assert/strict";
import { SWEEP_MS } from "../../../machines/supervisor.ts";
import { until } from "../../support/currant.ts";
import { startOAuthConnection } from "../../support/oauth-connection.ts";

const refreshes = (t) => t.auth.grants("refresh_token").length;
const errorOf = async (t) => JSON.stringify((await t.call("read")).error);

async function assertAllSucceed(t, count) {
  const replies = await Promise.all(Array.from({ length: count }, () => t.call("read")));
  assert.deepEqual(replies.filter(({ result }) => result !== "did read"), []);
}

Deno.test("200 concurrent calls on an expired, rotating token cause one refresh and no failure", async () => {
  await using t = await startOAuthConnection({ auth: { tokens: { expires_in: 1 } } });
  await t.connect();
  const { expires_at } = await t.view();
  t.auth.quirks.tokens = {};
  await until(() => new Date(expires_at) < Date.now(), "the token to run out");
  // First Currant knows that the token has expired. Then only the remote does.
  for (const before of [refreshes(t), refreshes(t) + 1]) {
    t.auth.expireAccessTokens();
    await assertAllSucceed(t, 200);
    assert.equal(refreshes(t), before + 1);
  }
});

/** Brings each token sweep forward. No other timer may be as long as the sweep's meanwhile. */
function hastenSweeps() {
  const real = setTimeout;
  globalThis.setTimeout = (run, ms, ...rest) => real(run, ms === SWEEP_MS ? 20 : ms, ...rest);
  return { [Symbol.dispose]: () => globalThis.setTimeout = real };
}

Deno.test("the sweep renews a token before it runs out, with no call to prompt it", async () => {
  using _sweeps = hastenSweeps();
  await using t = await startOAuthConnection({
    auth: { tokens: { expires_in: "90" } },
    settings: { mcp_client: { default_timeout_ms: SWEEP_MS / 2 } },
  });
  t.auth.quirks.intercept = async (request) => {
    if ((await request.text()).includes("grant_type=refresh_token")) t.auth.quirks.tokens = {};
  };
  await t.signIn();
  await until(
    async () => new Date((await t.view()).expires_at) > Date.now() + 600_000,
    "a refresh",
  );
  assert.equal(refreshes(t), 1);
});

Deno.test("form-encoded tokens with no lifetime or rotation are renewed on each 401", async () => {
  const tokens = { expires_in: undefined, token_type: undefined };
  await using t = await startOAuthConnection({
    auth: { formEncoded: true, keepsRefreshToken: true, tokens },
  });
  await t.connect();
  assert.ok(!(await t.view()).expires_at);
  for (const round of [1, 2]) {
    t.auth.expireAccessTokens();
    await assertAllSucceed(t, 1);
    assert.equal(refreshes(t), round);
  }
});

Deno.test("tokens that are always issued expired cause no hot loop", async () => {
  await using t = await startOAuthConnection({ auth: { tokens: { expires_in: 0 } } });
  await t.connect();
  assert.ok(new Date((await t.view()).expires_at) <= Date.now());
  const before = refreshes(t);
  for (let call = 0; call < 3; call++) await assertAllSucceed(t, 1);
  for (let turn = 0; turn < 100; turn++) await t.view();
  assert.equal(refreshes(t) - before, 3);
});

Deno.test("a refused refresh is final until someone signs in again", async () => {
  await using t = await startOAuthConnection();
  await t.connect();
  t.auth.expireAccessTokens();
  t.auth.revokeRefreshTokens();
  assert.match(await errorOf(t), /auth_expired/);
  assert.match(await errorOf(t), /auth_expired/);
  assert.equal((await t.test()).error_code, "auth_expired");
  assert.equal(refreshes(t), 1);
  await t.connect();
  await assertAllSucceed(t, 1);
});

Deno.test("a token endpoint that is down costs no token, and the connection recovers", async () => {
  await using t = await startOAuthConnection();
  await t.connect();
  t.auth.expireAccessTokens();
  t.auth.quirks.intercept = () => new Response("Down", { status: 503 });
  assert.match(await errorOf(t), /transient_error/);
  t.auth.quirks.intercept = undefined;
  await until(async () => (await t.call("read")).result, "the connection to recover");
  assert.equal(t.auth.authorizations.length, 1);
});

for (const outcome of ["succeeds", "is refused"]) {
  Deno.test(`a slow refresh that ${outcome} leaves newer tokens alone`, async () => {
    await using t = await startOAuthConnection();
    await t.connect();
    t.auth.expireAccessTokens();
    const [arrived, released] = [Promise.withResolvers(), Promise.withResolvers()];
    t.auth.quirks.intercept = async (request) => {
      if (!(await request.text()).includes("grant_type=refresh_token")) return;
      arrived.resolve();
      await released.promise;
      return outcome === "succeeds"
        ? Response.json({ access_token: "outdated", expires_in: 60 })
        : Response.json({ error: "invalid_grant" }, { status: 400 });
    };
    const call = t.call("read");
    await arrived.promise;
    await t.signIn();
    const { expires_at } = await t.view();
    released.resolve();
    await call;
    await t.currant.restart();
    await assertAllSucceed(t, 1);
    assert.equal((await t.view()).expires_at, expires_at);
  });
}

Deno.test("a client that the server has forgotten is registered anew at the next start", async () => {
  await using t = await startOAuthConnection();
  await t.connect();
  t.auth.forgetClients();
  t.auth.expireAccessTokens();
  assert.match(await errorOf(t), /auth_expired/);
  await t.connect();
  assert.equal(t.auth.registrations.length, 2);
});
