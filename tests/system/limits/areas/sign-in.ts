import { ADMIN_TOKEN, REPO } from "../../../support/currant.ts";
import { PASSWORD, REDIRECT, serveLocally, visitor, withSignIn } from "../../../support/sign-in.ts";
import { from, inTurns, padded, post, refusalOf, tally, times } from "../harness/moves.ts";
import { SECOND } from "../harness/trial.ts";

const METADATA = { redirect_uris: [REDIRECT] };
const SESSION = "/api/console/session";

const setUp = (shop) => shop.once("sign-in", () => withSignIn(shop));

/** Gives a login with a wrong password, for its refusal if it was not checked at all. */
async function loginForm(shop) {
  await setUp(shop);
  const { visit } = visitor(shop);
  const [, csrf] = /name="csrf" value="(.*?)"/.exec((await visit(`/account/${REPO}`)).text);
  return async (username, caller) => {
    const fields = { csrf, repo: REPO, username, password: "wrong" };
    const { status, text } = await visit("/login", fields, from(caller));
    const [, alert] = /role="alert">(.*?)</.exec(text);
    return /do not match/.test(alert) ? undefined : `${status} ${alert}`;
  };
}

/** Starts two checks of a hash with scrypt's parameter `p` raised, and returns `loginForm`'s result. */
async function occupyHashing(shop, p) {
  const fail = await loginForm(shop);
  shop.sql("UPDATE passwords SET hash = replace(hash, '$8$3$', ?)", `$8$${p}$`);
  times(2, () => fail("ann", 0).catch(() => {}));
  await shop.ok("GET", `/api/users/${REPO}`);
  return fail;
}

const failingLogins = (limit, loginOf) => ({
  ...{ limit, past: /^429 Too many failed sign-ins/, slow: true, seconds: 120 },
  prepare: loginForm,
  measure: async (_, n, fail) => tally(await inTurns(n, (at) => fail(...loginOf(at)))),
});

/** Asks for the consent page as the client whose document, of `bytes`, is at a new URL. */
async function describedClient(shop, bytes, caller) {
  await using host = serveLocally(({ url }) =>
    new Response(padded({ client_id: url, ...METADATA }, bytes))
  );
  const path = shop.authorize({ client_id: `${host.url}/${crypto.randomUUID()}` });
  return refusalOf(await shop.request("GET", path, undefined, null, from(caller)));
}

/** A trial of what `make(shop)` gives, which `use(shop, it)` tries once the time has passed. */
const lifetime = (limit, past, make, use) => ({
  ...{ limit, past, margin: 3 * SECOND, clock: true, writes: true },
  async prepare(shop) {
    await setUp(shop);
    await shop.ann.logIn();
    return make(shop);
  },
  attempt: (shop, n, made) => (shop.skip(n), use(shop, made)),
});

const refresh = (shop, tokens) => shop.refresh(tokens).then(refusalOf);

export default {
  "Failed logins in 10 minutes": [
    failingLogins("10 for a name from one address", () => ["ann", 1]),
    failingLogins("100 for a name", (at) => ["ann", at]),
    { ...failingLogins("100 for a name", (at) => ["nobody", at]), of: "an unknown name" },
    failingLogins("100 for an address", (at) => [`user${at}`, 1]),
    {
      ...{ limit: "10 minutes", margin: 10 * SECOND, past: /checked again/, clock: true },
      prepare: loginForm,
      async attempt(shop, n, fail) {
        await inTurns(10, () => fail(`user${n}`, 1));
        shop.skip(n);
        return await fail(`user${n}`, 1) ? undefined : "checked again";
      },
    },
  ],
  "Passwords that wait to be checked": [{
    limit: "100",
    past: /^429.*100 of your requests already wait for password hashing/,
    slow: true,
    seconds: 120,
    prepare: (shop) => occupyHashing(shop, 30),
    async measure(shop, n) {
      const addUser = (index) =>
        post(shop, `/api/users/${REPO}`, { id: `user${index}`, password: PASSWORD });
      return tally(await Promise.all(times(n, addUser)));
    },
  }, {
    ...{ limit: "60 s", margin: 2 * SECOND, past: /^429.*waited/, slow: true, seconds: 90 },
    prepare: (shop) => occupyHashing(shop, 6000),
    async measure(_shop, _n, fail) {
      const startedAt = performance.now();
      const refusal = await fail("bob", 1);
      return { reached: performance.now() - startedAt, refusal };
    },
  }],
  "A password": [{
    limit: "1,024 characters",
    past: /1024/,
    attempt: (shop, n) =>
      post(shop, `/api/users/${REPO}`, { id: `user${n}`, password: PASSWORD.padEnd(n, "!") }),
  }],
  "Registrations, and fetches of client documents": [{
    limit: "60 a minute",
    past: /^429.*Too many registrations/,
    measure: async (shop, n) =>
      tally(await inTurns(n, () => post(shop, "/register", METADATA, from(1)))),
  }, {
    limit: "60 a minute",
    of: "documents",
    past: /^429.*Too many requests for client documents/s,
    prepare: setUp,
    measure: async (shop, n) => tally(await inTurns(n, () => describedClient(shop, 0, 1))),
  }],
  "A registration or client document": [{
    limit: "64 KiB",
    past: /65536|64 KiB/,
    attempt: (shop, n) => post(shop, "/register", padded(METADATA, n)),
  }, {
    limit: "64 KiB",
    of: "a document",
    past: /65536/,
    prepare: setUp,
    attempt: (shop, n) => describedClient(shop, n, 2),
  }, {
    limit: "8 KiB",
    past: /8 KiB/,
    attempt(shop, n) {
      const kept = (key) => ({ ...METADATA, token_endpoint_auth_method: "none", jwks: { key } });
      return post(shop, "/register", kept("k".repeat(n - JSON.stringify(kept("")).length)));
    },
  }],
  "A registration that nobody signs in through": [lifetime(
    "24 hours",
    /registration has expired/,
    async (shop) => (await shop.register()).body.client_id,
    (shop, client_id) => visitor(shop).visit(shop.authorize({ client_id })).then(refusalOf),
  )],
  "A code; an access token": [
    lifetime(
      "2 minutes",
      /invalid_grant/,
      (shop) => shop.consent(),
      (shop, answer) => shop.exchange(answer).then(refusalOf),
    ),
    lifetime(
      "15 minutes",
      /^401.*expired/,
      (shop) => shop.tokens(),
      (shop, { access_token }) => shop.rpc("desk", "tools/list", {}, access_token).then(refusalOf),
    ),
  ],
  "A refresh token": [
    lifetime("30 days", /invalid_(grant|client)/, (shop) => shop.tokens(), refresh),
    lifetime("10 s", /invalid_grant/, async (shop) => {
      const tokens = await shop.tokens();
      await shop.refresh(tokens);
      return tokens;
    }, refresh),
  ],
  "A grant of an OpenID provider's user": [{
    settings: (issuer) => ({ auth: { oidc: { issuer, client_id: "currant" } } }),
    ...lifetime("24 hours", /invalid_grant/, (shop) => {
      // The row that a login through the provider leaves.
      shop.sql("INSERT OR IGNORE INTO identities SELECT repo, '', '', user_node_id FROM passwords");
      return shop.tokens();
    }, refresh),
  }],
  "A link to the console; a session": [
    lifetime("15 minutes", /^401.*has expired/, async (shop) => {
      const [id, admin] = [crypto.randomUUID(), visitor(shop)];
      await shop.addUser(id, { roles: ["system_admin"], password: PASSWORD });
      await admin.logIn(id);
      return (await admin.visit(`/console/-/login/${REPO}`)).location.hash.slice("#link=".length);
    }, (shop, link) => post(shop, SESSION, { link })),
    lifetime(
      "8 hours",
      /^401/,
      async (shop) => {
        const { body, headers } = await shop.request("POST", SESSION, { admin_token: ADMIN_TOKEN });
        return { "cookie": headers.get("set-cookie").split(";")[0], "x-console-proof": body.proof };
      },
      (shop, headers) =>
        shop.request("GET", "/api/repositories", undefined, null, headers).then(refusalOf),
    ),
  ],
};
