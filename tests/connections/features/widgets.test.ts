import assert from "node:assert/strict";
import { modernClient, olderClient } from "../../support/clients.ts";
import { startGateway } from "../../support/connections.ts";
import { ADMIN_TOKEN, REPO } from "../../support/currant.ts";
import {
  APPS_CLIENT,
  createCaller,
  startFeatureRemote,
  WIDGET_TYPE,
} from "../../support/feature-remotes.ts";
import { remoteTool } from "../../support/remotes.ts";

const WIDGET = "ui://crm/ui://page";
const CSP_META = { ui: { csp: { connectDomains: ["https://api.example"] } } };
const LISTS = {
  tools: [
    remoteTool("show", {
      _meta: { ui: { resourceUri: "ui://page" }, "ui/resourceUri": "ui://page", other: 1 },
    }),
    remoteTool("load_more", { _meta: { ui: { visibility: ["app"] } } }),
    remoteTool("model_only", { _meta: { ui: { visibility: ["model"] } } }),
  ],
  resources: [
    { uri: "ui://page", name: "page", mimeType: WIDGET_TYPE, text: "<p>", _meta: CSP_META },
    { uri: "ui://unbound", name: "unbound" },
    { uri: "notes://secret", name: "secret" },
  ],
};

const callTool = async (caller, name) => {
  const { result, error } = await caller.send("tools/call", { name });
  return error?.message ?? JSON.parse(result.content[0].text).name;
};

Deno.test("a visible tool's widget is readable, and app-only tools are listed to its hosts", async () => {
  await using remote = startFeatureRemote(LISTS);
  await using app = await startGateway();
  await app.connect("crm", remote);
  const url = await app.server("gate", { connections: ["crm"] });
  assert.deepEqual(await app.toolNames("gate"), ["crm__model-only", "crm__show"]);
  for (const connect of [olderClient, modernClient]) {
    await using host = await connect(url, ADMIN_TOKEN, APPS_CLIENT);
    const { tools } = await host.listTools();
    assert.deepEqual(tools.map(({ _meta }) => _meta), [
      { ui: { visibility: ["app"] } },
      { ui: { visibility: ["model"] } },
      { ui: { resourceUri: WIDGET }, "ui/resourceUri": WIDGET, other: 1 },
    ]);
    assert.deepEqual((await host.readResource({ uri: WIDGET })).contents, [
      { uri: WIDGET, mimeType: WIDGET_TYPE, text: "<p>", _meta: CSP_META },
    ]);
  }
  const caller = createCaller(app, "gate");
  assert.deepEqual(await caller.listUris(), [WIDGET]);
  for (const uri of ["ui://crm/ui://unbound", "currant://crm/notes://secret", "notes://secret"]) {
    assert.equal(await caller.readText(uri), undefined);
  }
  assert.equal(await callTool(caller, "load_more"), "load_more");
  assert.equal(await callTool(caller, "show"), "show");
  assert.match(await callTool(caller, "model_only"), /Unknown tool/);

  await app.patch("mcp", "/gate", { connections: [{ slug: "crm", resources: true }] });
  assert.match(await caller.readText("notes://secret"), /^notes:\/\/secret/);
  for (const restriction of [{ deny: ["show"] }, { scopes: ["staff"] }]) {
    await app.patch("mcp", "/gate", { connections: [{ slug: "crm", ...restriction }] });
    const user = createCaller(app, "gate", await app.user(Object.keys(restriction)[0]));
    assert.equal(await user.readText(WIDGET), undefined);
    assert.match(await callTool(user, "load_more"), /Unknown tool/);
  }
});

Deno.test("a name that the widgets of two connections use reaches neither by guess", async () => {
  await using remote = startFeatureRemote(LISTS);
  await using app = await startGateway();
  for (const slug of ["live", "staging"]) await app.connect(slug, remote);
  await app.server("gate", { connections: [{ slug: "live", scopes: ["staff"] }, "staging"] });
  assert.match(await callTool(createCaller(app, "gate"), "load_more"), /separate servers/);
  const { warnings } = await app.ok("GET", `/api/mcp-servers/${REPO}/gate`);
  assert.match(warnings[0], /widget of "live".*"load_more".*"staging"/);
  const user = createCaller(app, "gate", await app.user("ann"));
  assert.equal(await callTool(user, "load_more"), "load_more");
});
