import assert from "node:assert/strict";
import { exportJWK, generateKeyPair, SignJWT } from "jose";
import { hashPassword } from "../../src/access/passwords.ts";
import { REPO } from "../support/currant.ts";
import {
  PASSWORD,
  REDIRECT,
  serveLocally,
  setPassword,
  startSignIn,
  visitor,
} from "../support/sign-in.ts";

Deno.test("a wrong redirect URI or client gets a page, and is never redirected to", async () => {
  await using shop = await startSignIn();
  const uris = [
    "https://other.example/callback",
    `${REDIRECT}/x`,
    `${REDIRECT}?a=1`,
    "http://127.0.0.1:1@other.example/callback",
  ];
  for (const query of [...uris.map((redirect_uri) => ({ redirect_uri })), { client_id: "none" }]) {
    const { status, location } = await shop.ann.visit(shop.authorize(query));
    assert.deepEqual([status, location], [400, null]);
  }
});

Deno.test("a bad request goes back to an app with state and iss, but to a site only by a click", async () => {
  await using shop = await startSignIn();
  for (
    const [query, error] of [
      [{ code_challenge_method: "plain" }, "invalid_request"],
      [{ code_challenge: undefined }, "invalid_request"],
      [{ response_type: "token" }, "unsupported_response_type"],
      [{ resource: `https://other.example${shop.mcpPath("desk")}` }, "invalid_target"],
    ]
  ) {
    const answer = (await shop.ann.visit(shop.authorize(query))).location.searchParams;
    assert.deepEqual(["error", "state", "iss"].map((name) => answer.get(name)), [
      error,
      "s",
      shop.url,
    ]);
  }
  assert.equal(
    (await shop.consent({}, { decision: "deny" })).searchParams.get("error"),
    "access_denied",
  );
  const redirect_uri = "https://app.example/back";
  const { client_id } = (await shop.register({ redirect_uris: [redirect_uri] })).body;
  const page = await shop.ann.visit(
    shop.authorize({ client_id, redirect_uri, response_type: "token" }),
  );
  assert.equal(page.location, null);
  assert.match(page.text, /href="https:\/\/app\.example\/back\?error=unsupported_response_type/);
});

Deno.test("no resource means the default one, else the only private server, else a reason", async () => {
  await using shop = await startSignIn();
  const unnamed = { resource: undefined };
  assert.equal(await shop.statusWith(await shop.tokens(unnamed)), 200);
  await shop.server("other");
  const { location } = await shop.ann.visit(shop.authorize(unnamed));
  assert.match(location.searchParams.get("error_description"), /several servers.*default_resource/);
  await shop.restart({ auth: { default_resource: shop.mcpPath("other") } });
  assert.equal(await shop.statusWith(await shop.tokens(unnamed), "other"), 200);
});

Deno.test("loopback ports are ignored, private schemes match exactly, and browser schemes are refused", async () => {
  await using shop = await startSignIn();
  const { client_id } =
    (await shop.register({ redirect_uris: ["http://localhost/callback", "editor://auth"] })).body;
  for (const redirect_uri of ["http://localhost:49152/callback", "editor://auth"]) {
    const answer = await shop.consent({ client_id, redirect_uri });
    assert.ok(answer.href.startsWith(`${redirect_uri}?code=`));
    assert.equal((await shop.exchange(answer, { client_id, redirect_uri })).status, 200);
  }
  assert.equal(
    (await shop.ann.visit(shop.authorize({ client_id, redirect_uri: "editor://auth/x" }))).status,
    400,
  );
  for (
    const uri of [
      "JavaScript:alert(1)",
      "data:text/html,x",
      "file:///x",
      "microsoft-edge:https://app.example/",
      "http://app.example/",
    ]
  ) {
    assert.equal(
      (await shop.register({ redirect_uris: [uri] })).body.error,
      "invalid_redirect_uri",
    );
  }
});

Deno.test("forms need their own token, cannot be framed, and keep a client's name as text", async () => {
  await using shop = await startSignIn();
  assert.equal((await shop.ann.logIn("ann", PASSWORD, { csrf: "x" })).status, 403);
  assert.equal(
    (await shop.ann.logIn("ann", PASSWORD, { next: "//other.example" })).location.origin,
    shop.url,
  );
  const path = shop.authorize((await shop.register({ client_name: "<b>\u202eBank</b>" })).body);
  const { text, headers } = await shop.ann.visit(path);
  assert.ok(text.includes("&lt;b&gt;Bank&lt;/b&gt;"));
  assert.match(headers.get("content-security-policy"), /frame-ancestors 'none'/);
  const [, foreign] = /name="csrf" value="(.*?)"/.exec((await visitor(shop).visit(path)).text);
  for (const csrf of [undefined, foreign]) {
    assert.equal((await shop.ann.submit(path, path, { decision: "allow", csrf })).status, 403);
  }
});

Deno.test("login treats a stranger as it does a user, to the rate limit", async () => {
  await using shop = await startSignIn();
  await setPassword(shop, "ann");
  const outcomes = [];
  for (const name of ["ann", "zed"]) {
    const person = visitor(shop);
    const first = await person.logIn(name, "wrong password");
    await Promise.all(Array.from({ length: 9 }, () => person.logIn(name, "wrong password")));
    const last = await person.logIn(name, PASSWORD);
    outcomes.push([first.status, /role="alert">(.*?)</.exec(first.text)[1], last.status]);
  }
  assert.deepEqual(outcomes, Array(2).fill([400, "That name and password do not match.", 429]));
});

Deno.test("failed logins from one address do not lock a user out at another", async () => {
  await using shop = await startSignIn();
  await setPassword(shop, "ann");
  const logIn = (password, address) => shop.currant.accounts.logIn(REPO, "ann", password, address);
  await Promise.allSettled(Array.from({ length: 200 }, () => logIn("wrong", "192.0.2.0")));
  await assert.rejects(logIn(PASSWORD, "192.0.2.0"), { code: "RATE_LIMITED" });
  assert.ok(await logIn(PASSWORD, "198.51.100.1"));
});

Deno.test("the event loop keeps turning while a password is hashed", async () => {
  let turns = 0;
  const timer = setInterval(() => turns++, 1);
  await hashPassword(PASSWORD);
  clearInterval(timer);
  assert.ok(turns > 5, `${turns} turns`);
});

Deno.test("registration is bounded in size and rate, by the address that a trusted proxy gives", async () => {
  await using shop = await startSignIn();
  const long = Array(10).fill(`${REDIRECT}/${"x".repeat(1000)}`);
  assert.equal(
    (await shop.register({ redirect_uris: long })).body.error,
    "invalid_client_metadata",
  );
  const from = async (hops) =>
    (await shop.request("POST", "/register", { redirect_uris: [REDIRECT] }, null, {
      "x-forwarded-for": hops,
    })).status;
  const sixty = (hops) => Promise.all(Array.from({ length: 60 }, (_, n) => from(hops(n))));
  assert.ok((await sixty((n) => `192.0.2.${n}`)).includes(429));
  await shop.restart({ server: { trusted_proxies: ["127.0.0.0/8"] } });
  await sixty((n) => `192.0.2.${n}, 198.51.100.1`);
  assert.deepEqual([await from("198.51.100.1"), await from("198.51.100.2")], [429, 201]);
});

Deno.test("an unused registration expires, and a used one stays", async () => {
  await using shop = await startSignIn();
  await shop.tokens();
  const { client_id } = (await shop.register()).body;
  await shop.currant.store.write(({ db }) =>
    db.run("UPDATE oauth_clients SET expires_at = expires_at - ?", [25 * 3600_000])
  );
  assert.match((await shop.ann.visit(shop.authorize({ client_id }))).text, /has expired/);
  assert.equal((await shop.ann.visit(shop.authorize())).status, 200);
});

Deno.test("a client's metadata document is fetched once, and its private_key_jwt is verified", async () => {
  const [own, other] = [await generateKeyPair("ES256"), await generateKeyPair("ES256")];
  const jwks = { keys: [await exportJWK(own.publicKey)] };
  let fetches = 0;
  await using site = serveLocally(({ url }) => {
    fetches++;
    return Response.json({
      client_id: url.replace("/liar", "/client"),
      ...{ redirect_uris: [REDIRECT], token_endpoint_auth_method: "private_key_jwt", jwks },
      padding: url.endsWith("/huge") ? "x".repeat(100_000) : "",
    });
  });
  await using shop = await startSignIn();
  const client_id = `${site.url}/client`;
  assert.deepEqual([(await shop.ann.visit(shop.authorize({ client_id }))).status, fetches], [
    400,
    0,
  ]);
  await shop.restart({ auth: { allow_private_client_metadata: true } });
  const signed = async ({ privateKey }) => ({
    client_id,
    client_assertion_type: "urn:ietf:params:oauth:client-assertion-type:jwt-bearer",
    client_assertion: await new SignJWT({ iss: client_id, sub: client_id, aud: shop.url, jti: "1" })
      .setProtectedHeader({ alg: "ES256" }).setExpirationTime("1m").sign(privateKey),
  });
  const answer = await shop.consent({ client_id });
  const errors = [];
  for (const proof of [{ client_id }, await signed(other), await signed(own), await signed(own)]) {
    errors.push((await shop.exchange(answer, proof)).body.error);
  }
  assert.deepEqual(errors, ["invalid_client", "invalid_client", undefined, "invalid_client"]);
  assert.equal(fetches, 1);
  for (const path of ["/liar", "/huge"]) {
    assert.equal(
      (await shop.ann.visit(shop.authorize({ client_id: site.url + path }))).status,
      400,
    );
  }
});

Deno.test("a page on any origin may read the metadata, which offers public and document clients", async () => {
  await using shop = await startSignIn();
  const origin = "https://app.example";
  const { body, headers } = await shop.request(
    "GET",
    "/.well-known/oauth-authorization-server",
    undefined,
    null,
    { origin },
  );
  assert.equal(headers.get("access-control-allow-origin"), origin);
  assert.ok(body.token_endpoint_auth_methods_supported.includes("none"));
  assert.equal(body.client_id_metadata_document_supported, true);
  assert.equal(
    (await shop.request("GET", `/account/${REPO}`, undefined, null, { origin })).status,
    403,
  );
});

Deno.test("under an https base_url, that is the issuer and cookies are bound to its host", async () => {
  const base_url = "https://mcp.example";
  await using shop = await startSignIn({ server: { base_url } });
  const [cookie] = (await visitor(shop).logIn()).headers.getSetCookie();
  for (const part of [/^__Host-/, /; Secure/, /; HttpOnly/]) assert.match(cookie, part);
  const answer = await shop.consent({ resource: base_url + shop.mcpPath("desk") });
  assert.equal(answer.searchParams.get("iss"), base_url);
  assert.equal(await shop.statusWith((await shop.exchange(answer)).body), 200);
});
