import assert from "node:assert/strict";
import { browserTest, bundle } from "../../support/browser.ts";
import { startGateway } from "../../support/connections.ts";
import { assertAccessible, openConsole, press } from "../../support/console.ts";
import { startFeatureRemote, WIDGET_TYPE } from "../../support/feature-remotes.ts";
import { remoteTool, textResult } from "../../support/remotes.ts";
import { showWidget } from "../../support/widgets.ts";

browserTest(
  "a remote's changed widget is approved in the console, and its button works",
  async () => {
    const script = await bundle(import.meta.resolve("../../support/counter-widget.js"));
    const createWidget = (label) => ({
      uri: "ui://counter",
      name: "counter",
      mimeType: WIDGET_TYPE,
      text: `<output></output><button>${label}</button><script type="module">${script}</script>`,
    });
    let count = 0;
    const tools = [
      remoteTool("show_count", {
        _meta: { ui: { resourceUri: "ui://counter" } },
        run: () => textResult(`Count ${count}`),
      }),
      remoteTool("add_one", {
        _meta: { ui: { visibility: ["app"] } },
        run: () => textResult(`Count ${++count}`),
      }),
    ];
    await using remote = startFeatureRemote({ tools, resources: [createWidget("Add")] });
    await using app = await startGateway();
    const crm = await app.connect("crm", remote, { tool_approval: "pinned" });
    const url = await app.server("gate", { connections: ["crm"] });
    remote.resources = [createWidget("Increase")];
    await crm.refresh();

    await using page = await openConsole(app, "connections/crm/changes");
    await page.getByText("<button>Increase</button>").first().waitFor();
    await assertAccessible(page);
    await press(page, "Approve ui://counter");
    await page.getByText("Approved ui://counter.").waitFor();
    assert.deepEqual(page.errors, []);

    const call = { name: "crm__show-count", arguments: {} };
    const frame = await showWidget(page, { url, token: await app.user("ann"), call });
    await frame.getByText("Count 0").waitFor();
    await frame.getByRole("button", { name: "Increase" }).click();
    await frame.getByText("Count 1").waitFor();
  },
);
