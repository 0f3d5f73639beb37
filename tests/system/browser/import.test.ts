import assert from "node:assert/strict";
import { Buffer } from "node:buffer";
import { browserTest } from "../../support/browser.ts";
import { CONNECTIONS, startGateway } from "../../support/connections.ts";
import { assertAccessible, fill, openConsole, press, useDialog } from "../../support/console.ts";
import { until } from "../../support/currant.ts";
import { startRemote } from "../../support/remotes.ts";

browserTest("a client's file is reviewed, given its missing value, and imported", async () => {
  await using remote = startRemote({ requiredHeaders: { authorization: "Bearer hush" } });
  await using app = await startGateway();
  await using page = await openConsole(app, "connections");
  const text = JSON.stringify({
    servers: {
      "Team docs": { url: remote.url, headers: { Authorization: "Bearer ${input:docs-key}" } },
      "tracker": { url: remote.url, disabled: true, timeout: 5 },
      "<b>files</b>": { command: "npx", args: ["server-filesystem"] },
    },
  });
  await press(page, "Import");
  const dialog = page.getByRole("dialog");
  await dialog.getByLabel("File", { exact: true })
    .setInputFiles({ name: "mcp.json", mimeType: "application/json", buffer: Buffer.from(text) });
  await assertAccessible(page);
  await press(dialog, "Review");
  await dialog.getByRole("row", { name: /<b>files<\/b>.*stdio.*Skipped/ }).waitFor();
  await dialog.getByText('run = [ "npx", "server-filesystem" ]').waitFor();
  await assertAccessible(page);
  await fill(dialog, { "input:docs-key": "hush" });
  await press(dialog, "Import");
  await dialog.getByRole("row", { name: /team-docs.*Added/ }).waitFor();
  await press(dialog, "Done");
  await page.getByRole("row", { name: /Team docs.*Healthy/ }).waitFor();

  await useDialog(page, "Import", { "Or paste it": text }, "Review");
  await dialog.getByRole("row", { name: /tracker.*Exists/ }).waitFor();
  assert.deepEqual(page.errors, []);
});

browserTest(
  "an imported credential of several headers is replaced as several headers",
  async () => {
    await using remote = startRemote();
    await using app = await startGateway();
    const headers = { "X-Team": "red", "X-Key": "old" };
    const text = JSON.stringify({ servers: { crm: { url: remote.url, headers } } });
    await app.ok("POST", `${CONNECTIONS}/import`, { text });
    await using page = await openConsole(app, "connections/crm");
    const typed = { "Headers, as a JSON object": JSON.stringify({ ...headers, "X-Key": "new" }) };
    await useDialog(page, "Replace key", typed, "Save");
    await until(
      () => remote.requests.some(({ headers }) => headers.get("x-key") === "new"),
      "a request with the new key",
    );
  },
);
