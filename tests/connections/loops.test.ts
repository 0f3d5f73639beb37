import assert from "node:assert/strict";
import { startGateway } from "../support/connections.ts";
import { ADMIN_TOKEN, until } from "../support/currant.ts";
import { listen } from "../support/streams.ts";

const LIVE = { refresh_policy: { notifications: true } };

function hubOf(app, more) {
  const data = { workspaces: ["products"], operations: ["list_workspaces"] };
  return app.server("hub", { public: true, data, ...more }).then((url) => ({ url }));
}

Deno.test("a change in one Currant reaches the clients of another that is connected to it", async () => {
  await using far = await startGateway();
  await using near = await startGateway();
  const up = await near.save("up", await hubOf(far, { public: false }), {
    ...LIVE,
    auth_kind: "static",
  });
  await up.ok("PUT", "/credential", { value: ADMIN_TOKEN });
  await up.reaches({ listening: "listening" });
  await up.hasTools(1);
  const url = await near.server("hub", { connections: ["up"] });
  assert.ok((await near.call("hub", "up__list-workspaces", {})).workspaces.includes("products"));
  await using stream = await listen(url, ADMIN_TOKEN, { toolsListChanged: true });
  await far.patch("mcp", "/hub", { data: { workspaces: ["products"], operations: ["get_node"] } });
  await stream.heard("tools/list_changed");
  await until(async () => (await near.toolNames("hub")).join() === "up__get-node");
});

Deno.test("a connection to a server that re-exports it is stopped, and recovers when that ends", async () => {
  await using app = await startGateway();
  const self = await app.save("self", await hubOf(app, { connections: ["self"] }), LIVE);
  assert.match((await self.becomes("config_error")).error, /points back.*Take it out/);
  assert.equal((await self.test()).error_code, "config_error");
  assert.deepEqual(await app.toolNames("hub"), ["list_workspaces"]);
  await app.patch("mcp", "/hub", { connections: [] });
  await self.hasTools(1);
});

Deno.test("two Currants that re-export each other stop growing", async () => {
  await using a = await startGateway();
  await using b = await startGateway();
  const hubs = [
    await hubOf(a, { connections: ["peer"] }),
    await hubOf(b, { connections: ["peer"] }),
  ];
  const peers = [await a.save("peer", hubs[1], LIVE), await b.save("peer", hubs[0], LIVE)];
  for (let round = 0; round < 4; round++) for (const peer of peers) await peer.refresh();
  const views = await Promise.all(peers.map((peer) => peer.view()));
  assert.ok(views.some(({ health }) => /points back/.test(health.error)));
  for (const { tool_count } of views) assert.ok(tool_count <= 2, `${tool_count} tools`);
});

Deno.test("a call that comes back to its own proxy ends with an error", async () => {
  await using app = await startGateway();
  await app.add("functions", "/plain", "raisin:Function", {});
  const hub = await hubOf(app, { tools: [{ function: "/plain", name: "again" }] });
  await app.connect("self", hub, { refresh_policy: { mode: "manual" } });
  await app.patch("mcp", "/hub", { tools: [{ function: "/mcp/self/again", name: "again" }] });
  assert.match((await app.call("hub", "again", {})).error, /taken for a loop/);
});
