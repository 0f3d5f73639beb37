import assert from "node:assert/strict";
import { startGateway } from "../../support/connections.ts";
import { until } from "../../support/currant.ts";
import { createCaller, startFeatureRemote } from "../../support/feature-remotes.ts";
import { remoteTool } from "../../support/remotes.ts";

const createEntry = (slug, more) => ({ slug, prompts: true, resources: true, ...more });

Deno.test("a broken list or definition costs no tool and no other prompt", async () => {
  await using remote = startFeatureRemote();
  await using app = await startGateway();
  const crm = await app.connect("crm", remote);
  await app.server("gate", { connections: [createEntry("crm")] });
  const caller = createCaller(app, "gate");
  remote.handlers["prompts/list"] = () => Promise.reject(new Error("Out of order"));
  remote.tools.push(remoteTool("added"));
  assert.equal((await crm.refresh()).status, "done");
  assert.deepEqual(await app.toolNames("gate"), ["crm__added", "crm__echo"]);
  assert.deepEqual(await caller.listPrompts(), ["crm__greet"]);
  assert.match(JSON.stringify((await crm.listing()).skipped), /prompts\/list.*Out of order/);

  const prompts = [{ name: "a\nb" }, { name: "c", description: null, arguments: null }, 7];
  remote.handlers["prompts/list"] = () => ({ prompts });
  await crm.refresh();
  assert.deepEqual((await caller.request("prompts/list")).prompts, [{ name: "crm__c" }]);
  assert.equal((await crm.listing()).skipped.length, 2);
});

Deno.test("a remote's prompt notification leads to a discovery", async () => {
  await using remote = startFeatureRemote();
  await using app = await startGateway();
  const crm = await app.connect("crm", remote, { refresh_policy: { notifications: true } });
  await crm.reaches({ listening: "listening" });
  await app.server("gate", { connections: [createEntry("crm")] });
  remote.prompts = [{ name: "Other Name" }];
  for (const { server } of remote.sessions.values()) await server.sendPromptListChanged();
  const caller = createCaller(app, "gate");
  await until(async () => (await caller.listPrompts()).join() === "crm__Other Name");
});
