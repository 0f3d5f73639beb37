import assert from "node:assert/strict";
import { LoggingMessageNotificationSchema } from "@modelcontextprotocol/sdk/types.js";
import { entriesOf } from "../../support/audit.ts";
import { olderClient } from "../../support/clients.ts";
import { startGateway } from "../../support/connections.ts";
import { ADMIN_TOKEN, until } from "../../support/currant.ts";
import { connectSubscriber, startFeatureRemote } from "../../support/feature-remotes.ts";
import { ACCOUNTS } from "../../support/people.ts";
import { ERAS } from "../../support/remotes.ts";
import { listen } from "../../support/streams.ts";

const PUBLIC = "currant://crm/notes://public";
const SECRET = "currant://crm/notes://secret";

async function startServer(remote, entry = {}, settings = {}) {
  const app = await startGateway();
  await app.connect("crm", remote, settings);
  const connections = [{ slug: "crm", resources: true, ...entry }];
  return Object.assign(app, { serverUrl: await app.server("gate", { connections }) });
}

const listUpdatedUris = async (stream, count) =>
  (await stream.heard("resources/updated", count)).map(({ params }) => params.uri);

for (const era of ERAS) {
  Deno.test(`updates from the ${era} remote reach subscribers of both revisions`, async () => {
    await using remote = startFeatureRemote({ era });
    await using app = await startServer(remote, { deny: ["notes://secret"] });
    await using stream = await listen(app.serverUrl, ADMIN_TOKEN, {
      resourceSubscriptions: [PUBLIC, SECRET, "currant://other/notes://public"],
      promptsListChanged: true,
      resourcesListChanged: true,
    });
    assert.deepEqual(stream.events[0].params.notifications, { resourceSubscriptions: [PUBLIC] });
    await using client = await connectSubscriber(app, await app.user("ann"));
    await client.subscribeResource({ uri: PUBLIC });
    await assert.rejects(client.subscribeResource({ uri: SECRET }), /no resource/);

    await remote.notifyUpdated("notes://secret");
    await remote.notifyUpdated("notes://public");
    assert.deepEqual(await listUpdatedUris(stream, 1), [PUBLIC]);
    assert.deepEqual(await client.waitForUpdates(1), [PUBLIC]);
    const entries = await entriesOf(app, { name: "resources/subscribe" });
    assert.deepEqual(entries.map(({ target }) => target), [PUBLIC, PUBLIC]);
  });
}

Deno.test("a subscription at the remote ends with the client's, and with its rights", async () => {
  await using remote = startFeatureRemote();
  await using app = await startServer(remote);
  const waitForSubscribers = (uri, count) =>
    until(() => remote.listSubscribers(uri).length === count, `${count} subscribers of ${uri}`);
  await using client = await connectSubscriber(app, await app.user("ann"));
  await client.subscribeResource({ uri: PUBLIC });
  await client.subscribeResource({ uri: SECRET });
  {
    await using _stream = await listen(app.serverUrl, await app.user("bob"), {
      resourceSubscriptions: [PUBLIC],
    });
    assert.equal(remote.listSubscribers("notes://public").length, 2);
  }
  await waitForSubscribers("notes://public", 1);
  await client.unsubscribeResource({ uri: PUBLIC });
  await waitForSubscribers("notes://public", 0);
  await remote.notifyUpdated("notes://secret");
  assert.deepEqual(await client.waitForUpdates(1), [SECRET]);

  await app.patch("mcp", "/gate", {
    connections: [{ slug: "crm", resources: true, scopes: ["x"] }],
  });
  await waitForSubscribers("notes://secret", 0);
  await app.patch("mcp", "/gate", { connections: [{ slug: "crm", resources: true }] });
  await waitForSubscribers("notes://secret", 1);
  await app.connection("crm").patch({ enabled: false });
  await waitForSubscribers("notes://secret", 0);
});

Deno.test("a subscription is renewed after the remote loses its session", async () => {
  await using remote = startFeatureRemote();
  await using app = await startServer(remote, { deny: ["notes://public/private"] });
  await using stream = await listen(app.serverUrl, ADMIN_TOKEN, {
    resourceSubscriptions: [PUBLIC],
  });
  await remote.closeSessions();
  // The resource may have changed during the interruption.
  assert.deepEqual(await listUpdatedUris(stream, 1), [PUBLIC]);
  const [{ server }] = remote.listSubscribers("notes://public");
  await server.sendResourceUpdated({ uri: "notes://public/private" });
  await server.sendResourceUpdated({ uri: "notes://public/child" });
  assert.deepEqual(await listUpdatedUris(stream, 2), [PUBLIC, `${PUBLIC}/child`]);
});

Deno.test("a subscription needs the caller's own account, and ends with it", async () => {
  await using remote = startFeatureRemote();
  await using app = await startServer(remote);
  await app.connection("crm").ok("PUT", "/credential", { value: "shared" });
  await app.connection("crm").patch({ identity: "user" });
  const token = await app.user("ann");
  await using client = await connectSubscriber(app, token);
  await assert.rejects(client.subscribeResource({ uri: PUBLIC }), /auth_required/);
  await app.ok("PUT", `${ACCOUNTS}/crm/credential`, { value: "ann-key" }, token);
  await client.subscribeResource({ uri: PUBLIC });
  await remote.notifyUpdated("notes://public");
  assert.deepEqual(await client.waitForUpdates(1), [PUBLIC]);
  await app.ok("DELETE", `${ACCOUNTS}/crm`, undefined, token);
  await until(async () => (await app.ok("GET", "/api/actors?kind=account")).actors.length === 0);
});

Deno.test("a log message outside any call reaches only the caller whose session sent it", async () => {
  await using remote = startFeatureRemote();
  await using app = await startServer(remote, { resources: false });
  const connectListener = async (id) => {
    const known = new Set(remote.sessions.keys());
    const client = await olderClient(app.serverUrl, await app.user(id));
    const messages = [];
    client.setNotificationHandler(
      LoggingMessageNotificationSchema,
      ({ params }) => void messages.push(params.data),
    );
    await client.setLoggingLevel("warning");
    const sessionId = await until(() => remote.sessions.keys().find((key) => !known.has(key)));
    const { server } = remote.sessions.get(sessionId);
    const sendUntilReceived = (data) =>
      until(async () => {
        await server.sendLoggingMessage({ level: "info", data: "below the level" });
        await server.sendLoggingMessage({ level: "error", data });
        return messages.includes(data);
      });
    return Object.assign(client, { messages, sendUntilReceived });
  };
  await using ann = await connectListener("ann");
  await using bob = await connectListener("bob");
  await ann.sendUntilReceived("for ann");
  await bob.sendUntilReceived("for bob");
  assert.deepEqual([new Set(ann.messages), new Set(bob.messages)], [
    new Set(["for ann"]),
    new Set(["for bob"]),
  ]);
});
