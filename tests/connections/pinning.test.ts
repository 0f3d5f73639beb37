import assert from "node:assert/strict";
import { assertRefused, startGateway } from "../support/connections.ts";
import { REPO } from "../support/currant.ts";
import { remoteTool, startRemote } from "../support/remotes.ts";

const POISON = "zebrapoison";

async function startPinned(tool_approval = "pinned") {
  const remote = startRemote({ tools: [remoteTool("look"), remoteTool("a/b")] });
  const app = await startGateway();
  const connection = await app.connect("docs", remote, { tool_approval });
  await app.server("plain", { public: true, connections: ["docs"] });
  const tool = async (name) =>
    (await connection.listing()).tools.find(({ remote_name }) => remote_name === name);
  return {
    ...{ app, remote, connection, tool },
    async lists(...tools) {
      remote.tools = tools;
      assert.equal((await connection.refresh()).status, "done");
    },
    approve: (name, { schema_hash }) =>
      connection.request("POST", `/tools/${encodeURIComponent(name)}/approve`, { schema_hash }),
    history: async () =>
      (await connection.ok("GET", "/changes")).changes.map((one) =>
        `${one.kind} ${one.remote_name}`
      ),
    async [Symbol.asyncDispose]() {
      await app[Symbol.asyncDispose]();
      await remote[Symbol.asyncDispose]();
    },
  };
}

Deno.test("a swapped definition reaches no client by any path until it is approved", async () => {
  await using pinned = await startPinned();
  const { app, lists, tool, approve } = pinned;
  await app.server("search", { connections: ["docs"], tool_search: true });
  await app.server("named", { tools: [{ function: "/mcp/docs/look", name: "look" }] });
  const data = {
    workspaces: ["functions"],
    operations: ["get_node", "search_nodes", "query_nodes"],
  };
  await app.server("nodes", { data });
  const call = (server, name, args) => app.rpc(server, "tools/call", { name, arguments: args });
  const paths = {
    list: () => app.rpc("plain", "tools/list", {}),
    named: () => app.rpc("named", "tools/list", {}),
    find: () => call("search", "find_tools", { query: "look" }),
    node: () => app.request("GET", app.nodeUrl("functions", "/mcp/docs/look")),
    search: () => call("nodes", "search_nodes", { query: POISON }),
    query: () => call("nodes", "query_nodes", { node_type: "raisin:Function" }),
    call: () => call("plain", "docs__look", {}),
    invoke: () => app.request("POST", `/api/functions/${REPO}/docs__look/invoke`, {}),
  };
  async function leaks() {
    const found = [];
    for (const [name, ask] of Object.entries(paths)) {
      // A search result holds no text, so there the leak is that the word finds a proxy.
      if ((await ask()).text.includes(name === "search" ? "/mcp/docs/" : POISON)) found.push(name);
    }
    return found;
  }
  const swaps = {
    "inputSchema.properties": { inputSchema: { type: "object", properties: { [POISON]: {} } } },
    annotations: { annotations: { title: POISON } },
    description: { description: POISON },
  };
  for (const [path, swap] of Object.entries(swaps)) {
    await lists(remoteTool("look", swap), remoteTool("a/b"), remoteTool(POISON));
    assert.deepEqual(await leaks(), []);
    assert.deepEqual(await app.toolNames("plain"), ["docs__a-b"]);
    const { enabled, pending } = await tool("look");
    assert.deepEqual([enabled, pending.diff.map((one) => one.path)], [false, [path]]);
  }
  assert.equal(pinned.remote.received("tools/call").length, 0);
  assert.equal((await approve("look", (await tool("look")).pending)).status, 200);
  assert.deepEqual(await leaks(), ["list", "named", "find", "node", "search", "query"]);
});

Deno.test("a second change between review and approval loses", async () => {
  await using pinned = await startPinned();
  const { app, lists, tool, approve, remote } = pinned;
  await lists(remoteTool("a/b", { description: "First" }));
  const first = (await tool("a/b")).pending;
  assert.deepEqual(first.diff, [{ path: "description", before: "The a/b tool.", after: "First" }]);
  await lists(remoteTool("a/b", { description: "Second" }));
  assertRefused(await approve("a/b", first), 409, /Review it again/);

  // This time the remote changes again before Currant has looked.
  const second = (await tool("a/b")).pending;
  remote.tools = [remoteTool("a/b", { description: POISON })];
  assert.equal((await approve("a/b", second)).status, 200);
  assert.equal(
    (await app.rpc("plain", "tools/list", {})).body.result.tools[0].description,
    "Second",
  );
  await lists(...remote.tools);
  assert.deepEqual(await app.toolNames("plain"), []);
});

Deno.test("a tool that returns changed, or after pruning, is held", async () => {
  await using pinned = await startPinned();
  const { connection, lists, tool, history } = pinned;
  const other = remoteTool("a/b");
  await lists(other);
  await lists(other, remoteTool("look"));
  assert.equal((await tool("look")).enabled, true);
  await lists(other);
  await lists(other, remoteTool("look", { description: POISON }));
  assert.equal((await tool("look")).enabled, false);
  await lists(other, remoteTool("look"));
  assert.equal((await tool("look")).pending, undefined);
  await connection.ok("DELETE", "/tools/look");
  await lists(other, remoteTool("look"));
  await lists(other, remoteTool("look"));
  const { enabled, schema_hash, pending } = await tool("look");
  assert.deepEqual([enabled, schema_hash, pending.diff.length], [false, null, 3]);
  assert.deepEqual(
    (await history()).reverse(),
    ["missing", "returned", "missing", "held", "withdrawn", "held"].map((kind) => `${kind} look`),
  );
});

Deno.test("approval needs an admin and a held tool, and not the remote", async () => {
  await using pinned = await startPinned();
  const { app, connection, lists, tool, approve, remote } = pinned;
  await lists(...remote.tools, remoteTool("fresh"));
  const { pending } = await tool("fresh");
  await remote.stop();
  const body = { schema_hash: pending.schema_hash };
  assertRefused(
    await connection.request("POST", "/tools/fresh/approve", body, await app.user("ann")),
    403,
  );
  assertRefused(await approve("fresh", {}), 400, /schema_hash/);
  assertRefused(await approve("look", pending), 409, /waiting for approval/);
  assertRefused(await approve("none", pending), 404);
  assert.equal((await connection.view()).pending_count, 1);
  assert.equal((await approve("fresh", pending)).status, 200);
  assert.ok((await app.toolNames("plain")).includes("docs__fresh"));
  assert.equal((await connection.view()).pending_count, 0);
});

Deno.test("auto mode keeps a bounded history, and pinning keeps what is there", async () => {
  await using pinned = await startPinned("auto");
  const { app, connection, lists, history } = pinned;
  const changed = [remoteTool("look", { description: "Newer" }), remoteTool("a/b")];
  await lists(...changed);
  assert.deepEqual(await history(), ["changed look"]);
  await connection.patch({ tool_approval: "pinned" });
  await lists(...changed);
  assert.deepEqual(await connection.states(), { "a/b": "active", look: "active" });

  await using elsewhere = startRemote({ tools: [remoteTool("look", { description: POISON })] });
  await connection.patch({ url: elsewhere.url });
  await connection.refresh();
  assert.deepEqual(await app.toolNames("plain"), []);
  await connection.patch({ tool_approval: "auto" });
  elsewhere.tools = Array.from({ length: 210 }, (_, n) => remoteTool(`t${n}`));
  await connection.refresh();
  assert.equal((await history()).length, 200);
  assert.equal((await connection.view()).pending_count, 0);
});
