/** Requirements of the OAuth RFCs that an ordinary sign-in does not reach. */
import assert from "node:assert/strict";
import { discoverOAuthServerInfo } from "@modelcontextprotocol/client";
import { REPO } from "../support/currant.ts";
import { startSignIn } from "../support/sign-in.ts";

Deno.test("an unknown parameter is ignored even if repeated, and an empty one is absent", async () => {
  await using shop = await startSignIn();
  const answerTo = async (more, query) =>
    (await shop.ann.visit(shop.authorize(query) + more)).location?.searchParams;
  assert.equal(await answerTo("&tag=a&tag=b"), undefined, "the login page is shown");
  assert.equal((await answerTo("&state=t")).get("error"), "invalid_request");
  assert.equal((await answerTo("&state=t", { state: "", response_type: "x" })).get("state"), "t");
  assert.equal((await shop.consent({ state: "" })).searchParams.has("state"), false);

  const { refresh_token } = await shop.tokens();
  const form =
    `grant_type=refresh_token&client_id=${shop.client_id}&refresh_token=${refresh_token}`;
  const errorWith = async (more) =>
    (await shop.request("POST", "/token", form + more, null)).body.error;
  assert.equal(await errorWith("&refresh_token=x"), "invalid_request");
  assert.equal(await errorWith("&tag=a&tag=b"), undefined);
});

Deno.test("a request may repeat its resource, but two servers are an invalid target", async () => {
  await using shop = await startSignIn();
  const also = (resource) =>
    shop.ann.visit(`${shop.authorize()}&${new URLSearchParams({ resource })}`);
  assert.equal((await also(shop.resource)).status, 200);
  const { location } = await also(await shop.server("other"));
  assert.equal(location.searchParams.get("error"), "invalid_target");
});

Deno.test("a client is told that another's token was not revoked, but not that one is unknown", async () => {
  await using shop = await startSignIn();
  const tokens = await shop.tokens();
  const { client_id } = (await shop.register()).body;
  for (const token of [tokens.access_token, tokens.refresh_token]) {
    const { status, body } = await shop.post("/revoke", { client_id, token });
    assert.deepEqual([status, body?.error], [400, "invalid_grant"]);
  }
  assert.equal(await shop.statusWith(tokens), 200);
  assert.equal((await shop.post("/revoke", { token: "unknown" })).status, 200);
  await shop.post("/revoke", { token: tokens.access_token, token_type_hint: "refresh_token" });
  assert.equal(await shop.statusWith(tokens), 401);
});

Deno.test("a registration with keys and their URL is answered with only the keys, which are used", async () => {
  await using shop = await startSignIn();
  const jwks = { keys: [] };
  const { body } = await shop.register({ jwks, jwks_uri: `${shop.url}/keys` });
  assert.deepEqual([body.jwks, body.jwks_uri], [jwks, undefined]);
});

Deno.test("no page on another origin may read the authorization endpoint, even an allowed one", async () => {
  const origin = "https://app.example";
  await using shop = await startSignIn({ server: { allowed_origins: [origin] } });
  for (const method of ["GET", "OPTIONS"]) {
    const { headers } = await shop.request(method, shop.authorize(), undefined, null, { origin });
    assert.equal(headers.get("access-control-allow-origin"), null);
  }
});

Deno.test("a token of another issuer is refused, though its key and grant are known", async () => {
  await using shop = await startSignIn({ server: { base_url: "https://old.example" } });
  const tokens = await shop.tokens({ resource: undefined });
  await shop.restart({ server: { base_url: "https://new.example" } });
  assert.equal(await shop.statusWith(tokens), 401);
  assert.equal(await shop.statusWith((await shop.refresh(tokens)).body), 200);
});

Deno.test("under a base_url with a path, a client finds the metadata and signs in", async () => {
  const base_url = "https://mcp.example/our%20100%25";
  await using shop = await startSignIn({ server: { base_url } });
  // A proxy that takes the prefix off, and passes the well-known paths on as they are.
  const fetchFn = (url) => fetch(shop.url + new URL(url).pathname.replace(/^\/our%20100%25/, ""));
  const resource = base_url + shop.mcpPath("desk");
  const found = await discoverOAuthServerInfo(resource, { fetchFn });
  assert.equal(found.resourceMetadata?.resource, resource);
  assert.equal(found.authorizationServerMetadata?.issuer, base_url);
  assert.equal(await shop.statusWith(await shop.tokens({ resource })), 200);
});

Deno.test("a base_url that could be no issuer stops start-up", async () => {
  for (const base_url of ["https://mcp.example/?a=1", "https://mcp.example/#top"]) {
    const starting = startSignIn({ server: { base_url } });
    await assert.rejects(starting.then((shop) => shop[Symbol.asyncDispose]()), /base_url.*query/);
  }
});

Deno.test("the challenge of a REST route has a parameter, as the Bearer scheme requires", async () => {
  await using shop = await startSignIn();
  const { headers } = await shop.request("GET", `/api/keys/${REPO}`, undefined, "wrong");
  assert.equal(headers.get("www-authenticate"), 'Bearer realm="currant"');
});
