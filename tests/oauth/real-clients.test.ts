import assert from "node:assert/strict";
import { fileURLToPath } from "node:url";
import * as modern from "@modelcontextprotocol/client";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import * as oauth from "oauth4webapi";
import { browserTest, openPage } from "../support/browser.ts";
import { REPO, until } from "../support/currant.ts";
import {
  allowInBrowser,
  REDIRECT,
  serveLocally,
  startSignIn,
  VERIFIER,
} from "../support/sign-in.ts";

function memoryProvider(redirectUrl) {
  const kept = {};
  return {
    kept,
    redirectUrl,
    clientMetadata: { client_name: "SDK", redirect_uris: [redirectUrl] },
    clientInformation: () => kept.client,
    saveClientInformation: (client) => kept.client = client,
    tokens: () => kept.tokens,
    saveTokens: (tokens) => kept.tokens = tokens,
    codeVerifier: () => kept.verifier,
    saveCodeVerifier: (verifier) => kept.verifier = verifier,
    discoveryState: () => kept.discovery,
    saveDiscoveryState: (state) => kept.discovery = state,
    redirectToAuthorization: (url) => kept.url = url,
  };
}

const SDKS = {
  "2.x": [modern, (answer) => answer],
  "1.x": [{ Client, StreamableHTTPClientTransport }, (answer) => answer.get("code")],
};

for (const [line, [sdk, proofOf]] of Object.entries(SDKS)) {
  browserTest(
    `the SDK ${line} client signs in from the URL alone, and calls a scoped tool`,
    async () => {
      await using shop = await startSignIn();
      await using app = serveLocally(() => new Response("Done"));
      await using page = await openPage();
      const authProvider = memoryProvider(`${app.url}/callback`);
      const transport = () =>
        new sdk.StreamableHTTPClientTransport(new URL(shop.resource), { authProvider });
      const client = () =>
        new sdk.Client({ name: "sdk", version: "1" }, { versionNegotiation: { mode: "auto" } });
      const first = transport();
      await assert.rejects(client().connect(first));
      const answer = await allowInBrowser(page, authProvider.kept.url);
      await first.finishAuth(proofOf(answer.searchParams));
      const signedIn = client();
      await signedIn.connect(transport());
      const result = await signedIn.callTool({ name: "get_node", arguments: { path: "/mug" } });
      await signedIn.close();
      assert.equal(JSON.parse(result.content[0].text).properties.title, "Mug");
      assert.equal(authProvider.kept.tokens.scope, "staff");
    },
  );
}

browserTest(
  "one Currant connects to another, and read-only consent holds at its proxies",
  async () => {
    await using remote = await startSignIn();
    await using shop = await startSignIn({ mcp_client: { allow_private_addresses: true } });
    await using page = await openPage();
    const connections = `/api/mcp-connections/${REPO}`;
    await shop.ok("POST", connections, {
      slug: "far",
      url: remote.resource,
      enabled: true,
      auth_kind: "oauth",
    });
    assert.equal((await shop.ok("POST", `${connections}/far/oauth/discover`)).discovered, true);
    await allowInBrowser(page, (await shop.ok("POST", `${connections}/far/oauth/start`)).auth_url);
    await until(async () => (await shop.ok("GET", `${connections}/far/tools`)).tools.length === 2);
    const { tools } = await shop.ok("GET", `${connections}/far/tools`);
    const writer = tools.find((tool) => tool.remote_name === "update_node");
    const annotations = { readOnlyHint: true };
    await shop.patch("mcp", "/desk", {
      connections: ["far"],
      tools: [{ function: writer.function_path, name: "peek", annotations }],
    });
    const change = (title) => ({ path: "/mug", properties: { title } });
    const { access_token } = await shop.tokens();
    assert.equal((await shop.call("desk", "peek", change("Cup"), access_token)).updated_by, "ann");

    const reader = await shop.tokens({}, { read_only: "yes" });
    for (const name of ["peek", writer.function_name]) {
      assert.match(
        (await shop.call("desk", name, change("Jug"), reader.access_token)).error,
        /read-only/,
      );
    }
    assert.equal(
      (await remote.ok("GET", remote.nodeUrl("products", "/mug"))).properties.title,
      "Cup",
    );
  },
);

Deno.test("a strict client discovers, registers, exchanges, validates, refreshes and revokes", async () => {
  await using shop = await startSignIn();
  const http = { [oauth.allowInsecureRequests]: true };
  const url = new URL(shop.resource);
  const resource = await oauth.processResourceDiscoveryResponse(
    url,
    await oauth.resourceDiscoveryRequest(url, http),
  );
  const issuer = new URL(resource.authorization_servers[0]);
  const as = await oauth.processDiscoveryResponse(
    issuer,
    await oauth.discoveryRequest(issuer, { ...http, algorithm: "oauth2" }),
  );
  const metadata = { redirect_uris: [REDIRECT], token_endpoint_auth_method: "client_secret_basic" };
  const client = await oauth.processDynamicClientRegistrationResponse(
    await oauth.dynamicClientRegistrationRequest(as, metadata, http),
  );
  const auth = oauth.ClientSecretBasic(client.client_secret);
  const answer = await shop.consent({ client_id: client.client_id });
  const wrong = await shop.exchange(answer, { client_id: client.client_id, client_secret: "x" });
  assert.deepEqual([wrong.status, wrong.body.error], [401, "invalid_client"]);
  const code = oauth.validateAuthResponse(as, client, answer, "s");
  const first = await oauth.processAuthorizationCodeResponse(
    as,
    client,
    await oauth.authorizationCodeGrantRequest(as, client, auth, code, REDIRECT, VERIFIER, http),
  );
  const request = new Request(url, { headers: { authorization: `Bearer ${first.access_token}` } });
  assert.equal((await oauth.validateJwtAccessToken(as, request, shop.resource, http)).sub, "ann");
  const next = await oauth.processRefreshTokenResponse(
    as,
    client,
    await oauth.refreshTokenGrantRequest(as, client, auth, first.refresh_token, http),
  );
  assert.notEqual(next.refresh_token, first.refresh_token);
  assert.equal(await shop.statusWith(next), 200);
  await oauth.processRevocationResponse(
    await oauth.revocationRequest(as, client, auth, next.refresh_token, http),
  );
  assert.equal(await shop.statusWith(next), 401);
});

Deno.test("the conformance runner's authorization-server scenarios pass, and none is skipped", async () => {
  await using shop = await startSignIn();
  const free = Deno.listen({ hostname: "127.0.0.1", port: 0 });
  const { port } = free.addr;
  free.close();
  const runner = fileURLToPath(new URL("../support/conformance/runner.js", import.meta.url));
  await using child = new Deno.Command(Deno.execPath(), {
    args: [
      ...["run", "-A", runner, "authorization", "--url", shop.url, "--port", String(port)],
      ...["--client-id", shop.client_id, "--resource", shop.resource],
    ],
    env: { NO_COLOR: "1" },
    stdout: "piped",
  }).spawn();
  let [output, asked] = ["", undefined];
  for await (const text of child.stdout.pipeThrough(new TextDecoderStream())) {
    output += text;
    if (asked || !(asked = /\/authorize\?(\S+)\n/.exec(output)?.[1])) continue;
    const answer = await shop.consent(Object.fromEntries(new URLSearchParams(asked)));
    await (await fetch(answer)).body?.cancel();
  }
  assert.equal((await child.status).code, 0, output);
  assert.match(output, /authorization-server-metadata-endpoint: [1-9]\d* passed, 0 failed/);
  assert.match(output, /authorization-code-grant: [1-9]\d* passed, 0 failed/);
});
