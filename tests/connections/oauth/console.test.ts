import assert from "node:assert/strict";
import { browserTest } from "../../support/browser.ts";
import { until } from "../../support/currant.ts";
import { assertAccessible, fill, openConsole, press, runSteps } from "../../support/console.ts";
import { startOAuthConnection } from "../../support/oauth-connection.ts";

browserTest("the console signs in to nonconforming servers", async (context) => {
  await using t = await startOAuthConnection({ remote: { open: true } });
  await using page = await openConsole(t.currant, "connections/vault");
  const dialog = page.getByRole("dialog");

  async function signIn(buttonLabel) {
    const { oauth_grant_id } = await t.view();
    await press(page, buttonLabel);
    await until(async () => (await t.view()).oauth_grant_id !== oauth_grant_id, "a new grant");
    await page.reload();
    assert.equal((await t.test()).reachable, true);
  }

  async function editClient(values, omitsResource) {
    await press(page, "Use own client");
    await fill(dialog, values);
    await dialog.getByLabel("Omit the resource parameter").setChecked(omitsResource);
    await assertAccessible(page);
    await press(dialog, "Save");
    await dialog.waitFor({ state: "detached" });
    await page.reload();
    return (await t.view()).oauth_client.manual;
  }

  await runSteps(context, {
    async "a remote that lists its tools without a token"() {
      await signIn("Connect with OAuth");
      t.remote.quirks.open = false;
    },
    async "Reconnect replaces a lost registration"() {
      t.auth.forgetClients();
      await signIn("Reconnect");
      assert.equal(t.auth.registrations.length, 2);
    },
    async "the client dialog omits, keeps, replaces and resets the resource"() {
      const { client_id, client_secret } = t.auth.addClient();
      const credentials = { "Client ID": client_id, "Client secret": client_secret };
      assert.equal((await editClient(credentials, true)).resource, null);
      t.remote.quirks.audience = null;
      await signIn("Connect with OAuth");
      assert.equal((await editClient({ Scopes: "mcp" }, true)).resource, null);
      assert.equal((await editClient({ Resource: "api://vault" }, false)).resource, "api://vault");
      assert.equal((await editClient({ Resource: "" }, false)).resource, undefined);
    },
  });
});
