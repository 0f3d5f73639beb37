import assert from "node:assert/strict";
import { startGateway } from "../../support/connections.ts";
import { ADMIN_TOKEN, REPO, until } from "../../support/currant.ts";
import { consent } from "../../support/oauth-remote.ts";
import { addPerson, connectOAuth, textOf } from "../../support/people.ts";
import { spawnCli } from "../../support/process.ts";
import { fastMcpTest, startFastMcp } from "../../support/services.ts";

fastMcpTest("OAuth works against FastMCP", async (context) => {
  await using remote = await startFastMcp();
  await using app = await startGateway();
  const mail = await connectOAuth(app, remote);
  const ann = await addPerson(app, "ann");
  const callShared = (tool) => textOf(app, tool, ADMIN_TOKEN);

  async function postToRemote(path, body) {
    const response = await fetch(new URL(path, remote.url), {
      method: "POST",
      body: JSON.stringify(body),
    });
    return response.json();
  }

  async function completeSignIn(authUrl) {
    const { pathname, search } = await consent(authUrl);
    await app.ok("GET", pathname + search, undefined, null);
  }

  /** Asserts that `call` succeeds with an expired access token, and rotates one refresh token. */
  async function assertRefreshes(call) {
    const before = await postToRemote("/expire-access-tokens");
    assert.equal(await call("add"), "3");
    const after = await postToRemote("/expire-access-tokens");
    assert.equal(new Set(after).difference(new Set(before)).size, 1);
  }

  await context.step("a personal account signs in, calls a tool and refreshes", async () => {
    await ann.signIn();
    assert.equal(await ann.call("add"), "3");
    await assertRefreshes(ann.call);
  });

  await context.step("the shared account calls a tool and refreshes", async () => {
    await mail.patch({ identity: "shared" });
    assert.equal(await callShared("add"), "3");
    await assertRefreshes(callShared);
  });

  await context.step("login reconnects after a restart that lost the client", async () => {
    const lostClientId = await callShared("get-client-id");
    await remote.restart("crash");
    const login = spawnCli(["connections", "login", "mail", "--url", app.url, "--repo", REPO]);
    await completeSignIn(await until(() => /^ {2}(http\S+)\n/m.exec(login.stderr())?.[1], "a URL"));
    const { code, stderr } = await login.ended;
    assert.equal(code, 0, stderr);
    const { client_id } = (await mail.view()).oauth_client;
    assert.notEqual(client_id, lostClientId);
    assert.equal(await callShared("get-client-id"), client_id);
  });

  await context.step(
    "a personal account of the lost client reconnects to the new one",
    async () => {
      await mail.patch({ identity: "user" });
      const { client_id } = (await mail.view()).oauth_client;
      assert.match(await ann.call("add"), /^auth_required/);
      await ann.signIn();
      assert.equal(await ann.call("get-client-id"), client_id);
    },
  );

  for (const method of ["client_secret_basic", "client_secret_post"]) {
    await context.step(`a manual client that is registered with ${method} signs in`, async () => {
      const { client_id, client_secret } = await postToRemote("/register", {
        redirect_uris: [`${app.url}/api/mcp-connections/${REPO}/oauth/callback`],
        token_endpoint_auth_method: method,
        scope: "mcp",
      });
      await mail.ok("PUT", "/oauth/client", { client_id, client_secret });
      await ann.signIn();
      assert.equal(await ann.call("get-client-id"), client_id);
      await assertRefreshes(ann.call);
    });
  }
});
