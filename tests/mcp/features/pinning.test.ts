import assert from "node:assert/strict";
import { startGateway } from "../../support/connections.ts";
import { createCaller, startFeatureRemote, WIDGET_TYPE } from "../../support/feature-remotes.ts";
import { remoteTool } from "../../support/remotes.ts";

const WIDGET = "ui://crm/ui://page";
const PADDING = "x".repeat(20_000);
const createWidget = (body) => ({
  uri: "ui://page",
  name: "page",
  mimeType: WIDGET_TYPE,
  text: PADDING + body + PADDING,
});

async function startPinned(remote) {
  const app = await startGateway();
  const crm = await app.connect("crm", remote, { tool_approval: "pinned" });
  await app.server("gate", { connections: [{ slug: "crm", prompts: true, resources: true }] });
  const approve = ({ remote_name, schema_hash }) =>
    crm.request("POST", `/tools/${encodeURIComponent(remote_name)}/approve`, { schema_hash });
  const listPending = async () => (await crm.ok("GET", "/changes")).pending;
  return Object.assign(app, { crm, approve, listPending, caller: createCaller(app, "gate") });
}

Deno.test("a new or changed prompt or template is held until its hash is approved", async () => {
  await using remote = startFeatureRemote();
  await using app = await startPinned(remote);
  const { crm, caller } = app;
  const [original] = remote.prompts;
  // `echo` is also the name of a tool.
  remote.prompts = [{ ...original, description: "Changed." }, { name: "echo" }];
  remote.templates[0].description = "Changed.";
  await crm.refresh();
  assert.deepEqual([await caller.listPrompts(), await caller.listTemplates()], [[], []]);
  assert.match((await caller.send("prompts/get", { name: "crm__greet" })).error.message, /Unknown/);
  assert.deepEqual(await app.toolNames("gate"), ["crm__echo"]);
  assert.equal((await crm.view()).pending_count, 3);
  const [added, changed, template] = await app.listPending();
  assert.deepEqual([changed.type, changed.remote_name, changed.diff], ["prompt", "greet", [
    { path: "description", before: "Greets.", after: "Changed." },
  ]]);

  assert.equal((await app.approve({ ...changed, schema_hash: added.schema_hash })).status, 409);
  for (const held of [added, template]) assert.equal((await app.approve(held)).status, 200);
  assert.deepEqual(await caller.listPrompts(), ["crm__echo"]);
  assert.equal((await caller.listTemplates()).length, 1);

  for (
    const [prompts, names] of [[[], []], [[{ name: "greet" }], []], [[original], ["crm__greet"]]]
  ) {
    remote.prompts = prompts;
    await crm.refresh();
    assert.deepEqual(await caller.listPrompts(), names);
  }
  assert.deepEqual(await app.listPending(), []);
});

Deno.test("a pinned widget is served as it was accepted, and not at all while held", async () => {
  const tools = [remoteTool("show", { _meta: { ui: { resourceUri: "ui://page" } } })];
  await using remote = startFeatureRemote({ tools, resources: [createWidget("first")] });
  await using app = await startPinned(remote);
  const { crm, caller } = app;
  const getBinding = async () => (await caller.request("tools/list")).tools[0]._meta.ui.resourceUri;
  const _meta = { ui: { csp: { connectDomains: ["https://other.example"] } } };
  remote.resources = [{ ...createWidget("second"), _meta }];
  assert.equal(await caller.readText(WIDGET), createWidget("first").text);
  assert.doesNotMatch(JSON.stringify(await caller.request("resources/list")), /other\.example/);

  await crm.refresh();
  assert.deepEqual([await getBinding(), await caller.listUris()], [undefined, []]);
  for (const uri of [WIDGET, "currant://crm/ui://page", "ui://page", `${WIDGET}?a`]) {
    assert.equal(await caller.readText(uri), undefined, uri);
  }
  const [held] = await app.listPending();
  assert.deepEqual([held.type, held.remote_name], ["widget", "ui://page"]);
  assert.deepEqual(held.diff.map(({ path }) => path).sort(), [
    "contents.0._meta",
    "contents.0.text",
    "resource._meta",
  ]);
  assert.match(held.diff.find(({ path }) => path.endsWith("text")).after, /^…x{200}secondx{200}…$/);

  await remote.stop();
  assert.equal((await app.approve(held)).status, 200);
  assert.equal(await getBinding(), WIDGET);
  assert.equal(await caller.readText(WIDGET), createWidget("second").text);
});

Deno.test("a new origin accepts no prompt, and a deleted connection leaves none", async () => {
  await using first = startFeatureRemote({ tools: [] });
  await using second = startFeatureRemote({ tools: [], prompts: [{ name: "other" }] });
  await using app = await startPinned(first);
  await app.crm.patch({ url: second.url });
  await app.crm.refresh();
  assert.deepEqual(await app.caller.listPrompts(), []);
  assert.equal((await app.crm.view()).pending_count, 1);

  await app.crm.ok("DELETE");
  await first.stop();
  await app.save("crm", first);
  assert.deepEqual([await app.caller.listPrompts(), await app.listPending()], [[], []]);
});
