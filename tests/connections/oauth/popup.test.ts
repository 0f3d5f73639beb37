import assert from "node:assert/strict";
import { browserTest, openPage } from "../../support/browser.ts";
import { until } from "../../support/currant.ts";
import { startOAuthConnection } from "../../support/oauth-connection.ts";

browserTest("the popup tells an opener of our own origin how it went, and closes", async () => {
  await using t = await startOAuthConnection();
  await using page = await openPage();

  /** The messages that a page at `url` gets, from opening the popup until that has closed. */
  async function signInFrom(url) {
    await page.goto(url);
    await page.evaluate((authUrl) => {
      globalThis.heard = [];
      addEventListener("message", ({ data }) => globalThis.heard.push(data));
      globalThis.popup = open(authUrl);
    }, (await t.start()).auth_url);
    await until(() => page.evaluate(() => globalThis.popup.closed), "the popup to close");
    return page.evaluate(() => globalThis.heard);
  }

  const type = "raisin-oauth-result";
  assert.deepEqual(await signInFrom(`${t.currant.url}/healthz`), [{ type, connected: "vault" }]);
  assert.deepEqual(await signInFrom(`${t.auth.origin}/elsewhere`), []);

  t.auth.quirks.answer = { error: "access_denied", error_description: "</script><b>No</b>" };
  const [refusal] = await signInFrom(`${t.currant.url}/healthz`);
  assert.deepEqual(Object.keys(refusal), ["type", "error"]);
  assert.match(refusal.error, /access_denied.*<\/script><b>No<\/b>/);
});
