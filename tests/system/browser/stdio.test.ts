import assert from "node:assert/strict";
import { browserTest } from "../../support/browser.ts";
import { assertAccessible, fill, openConsole, press, useDialog } from "../../support/console.ts";
import { until } from "../../support/currant.ts";
import { startWithFixture } from "../../support/stdio.ts";

browserTest(
  "a stdio connection is added and edited, and its process's output is live",
  async () => {
    await using app = await startWithFixture();
    await using page = await openConsole(app, "connections");
    await useDialog(page, "Add connection", {
      Slug: "fixture",
      "Connect to": "A command (stdio)",
      Command: "fixture",
      "Variable for an API key": "API_TOKEN",
    }, "Add");
    await useDialog(page, "Set API key", { Key: "secret-key-1" }, "Save");
    const fixture = await app.exposeStdio("fixture");
    const key = await app.user("ann");
    await fixture.call("count", {}, key);
    const row = page.getByRole("row", { name: /ann's process/ });
    await row.waitFor();
    await assertAccessible(page);

    await row.getByRole("link").click();
    await page.getByText("Nothing so far.").waitFor();
    await fixture.call("log", { text: "<b>using</b> secret-key-1\n" }, key);
    await page.getByRole("log").getByText("<b>using</b> [credential]").waitFor();
    await fixture.call("crash", {}, key);
    await page.locator('.state.active[data-state="failed.awaitingRequest"]').waitFor();
    await assertAccessible(page);

    await page.visit("connections/fixture/settings");
    await fill(page, { "Variable for an API key": "OTHER_TOKEN" });
    await press(page, "Save");
    await until(async () => (await fixture.view()).static_auth.env_name === "OTHER_TOKEN");

    assert.deepEqual(page.errors, []);
  },
);
