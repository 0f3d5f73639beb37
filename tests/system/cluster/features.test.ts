import assert from "node:assert/strict";
import { startNodes } from "../../support/cluster.ts";
import { ADMIN_TOKEN, until } from "../../support/currant.ts";
import { createCaller, LINK_TOOL, startFeatureRemote } from "../../support/feature-remotes.ts";
import { postgresTest } from "../../support/services.ts";
import { collectEvents, listen } from "../../support/streams.ts";

const URI = "currant://crm/notes://public";

postgresTest("prompts, links and subscriptions work on any instance", async () => {
  await using remote = startFeatureRemote({ tools: [LINK_TOOL] });
  await using nodes = await startNodes(2);
  const crm = await nodes[0].connect("crm", remote);
  await nodes[0].server("links", { connections: ["crm"] });
  await nodes[0].server("gate", { connections: [{ slug: "crm", prompts: true, resources: true }] });
  const waitForPrompts = (names) =>
    Promise.all(nodes.map((node) =>
      until(async () => {
        const { result } = await createCaller(node, "gate").send("prompts/list");
        return result?.prompts.map(({ name }) => name).join() === names;
      })
    ));
  await waitForPrompts("crm__greet");
  remote.prompts = [{ name: "other" }];
  await crm.refresh();
  await waitForPrompts("crm__other");

  const [first, second] = nodes.map((node) => createCaller(node, "links"));
  assert.equal(await second.readText(URI), undefined);
  await first.request("tools/call", { name: "crm__link", arguments: { uris: ["notes://public"] } });
  assert.ok(await second.readText(URI));

  const { headers } = await nodes[0].rpc("gate", "initialize", { protocolVersion: "2025-11-25" });
  const session = { "mcp-session-id": headers.get("mcp-session-id") };
  const url = nodes[1].url + nodes[1].mcpPath("gate");
  await using sessionStream = collectEvents(
    await fetch(url, {
      headers: { ...session, authorization: `Bearer ${ADMIN_TOKEN}`, accept: "text/event-stream" },
    }),
  );
  const send = (method) => nodes[0].rpc("gate", method, { uri: URI }, ADMIN_TOKEN, session);
  assert.deepEqual((await send("resources/subscribe")).body.result, {});
  await remote.notifyUpdated("notes://public");
  assert.equal((await sessionStream.heard("resources/updated"))[0].params.uri, URI);
  await send("resources/unsubscribe");
  await until(() => remote.listSubscribers("notes://public").length === 0);

  await using stream = await listen(url, ADMIN_TOKEN, { resourceSubscriptions: [URI] });
  await remote.notifyUpdated("notes://public");
  assert.equal((await stream.heard("resources/updated"))[0].params.uri, URI);
});
