import assert from "node:assert/strict";
import { createServer } from "@modelcontextprotocol/server-everything/dist/server/index.js";
import { WebStandardStreamableHTTPServerTransport } from "@modelcontextprotocol/sdk/server/webStandardStreamableHttp.js";
import { CallerSessions } from "../../src/upstreams/caller-sessions.ts";
import { modernClient, olderClient } from "../support/clients.ts";
import { startGateway } from "../support/connections.ts";
import { REPO, until } from "../support/currant.ts";
import { remoteTool, startRemote, startStandIn, textResult } from "../support/remotes.ts";

const EXECUTE = [{ workspace: "functions", path: "/**", operations: ["read", "execute"] }];

/** A remote whose tool `count` returns the number of calls in the session so far. */
function startCounter(era = "older") {
  const counts = new Map();
  const run = (_, { sdk: { sessionId } }) => {
    counts.set(sessionId, (counts.get(sessionId) ?? 0) + 1);
    return textResult(String(counts.get(sessionId)));
  };
  const remote = startRemote({ era, tools: [remoteTool("count", { run })] });
  const countEnded = () => remote.requests.filter(({ verb }) => verb === "DELETE").length;
  return Object.assign(remote, { countEnded });
}

async function startCountingGateway(remote, settings, limits) {
  const app = await startGateway(limits);
  const connection = await app.connect("crm", remote, settings);
  const hubUrl = await app.server("hub", { public: true, connections: ["crm"] });
  await app.role("caller", EXECUTE);
  const tokens = {};
  for (const id of ["ann", "bob", "eve"]) tokens[id] = await app.user(id, { roles: ["caller"] });
  const count = (id) => app.call("hub", "crm__count", {}, tokens[id] ?? null);
  return Object.assign(app, { crm: connection, hubUrl, tokens, count });
}

async function countWith(client) {
  return Number((await client.callTool({ name: "crm__count" })).content[0].text);
}

Deno.test("each user has one session, over MCP, REST and nested function calls", async () => {
  await using remote = startCounter();
  await using app = await startCountingGateway(remote);
  await app.add("functions", "/relay", "raisin:Function", {});
  const code = "export const handler = () => raisin.functions.call('/mcp/crm/count', {});";
  await app.upload("functions", "/relay/index.js", code);
  for (const id of ["ann", "bob"]) {
    const counts = [
      await app.count(id),
      (await app.invoke("crm__count", {}, app.tokens[id])).result,
      (await app.invoke("relay", {}, app.tokens[id])).result,
    ];
    assert.deepEqual(counts, [1, 2, 3]);
  }
  assert.equal((await app.invoke("crm__count", {})).result, 1);
  const call = { name: "crm__count", arguments: {} };
  const tried = await app.ok("POST", `/api/mcp-servers/${REPO}/hub/call?user=ann`, call);
  assert.match(JSON.stringify(tried), /"text":"1"/);
  assert.equal(await app.count("ann"), 4);
});

Deno.test("a function uses the session of its client, whose capabilities select one", async () => {
  await using remote = startCounter();
  await using app = await startCountingGateway(remote);
  for (const [name, callee] of [["inner", "crm__count"], ["outer", "inner"]]) {
    await app.add("functions", `/${name}`, "raisin:Function", { mcp: { description: "Counts." } });
    const code = `export const handler = () => raisin.functions.call("${callee}");`;
    await app.upload("functions", `/${name}/index.js`, code);
  }
  const counts = [];
  for (const connect of [olderClient, modernClient]) {
    await using client = await connect(app.hubUrl, app.tokens.ann, { capabilities: { roots: {} } });
    for (const name of ["outer", "crm__count"]) {
      counts.push(Number((await client.callTool({ name })).content[0].text));
    }
  }
  assert.deepEqual(counts, [1, 2, 3, 4]);
});

Deno.test("anonymous clients behind one address never share a session", async () => {
  await using remote = startCounter();
  await using app = await startCountingGateway(remote);
  await using first = await olderClient(app.hubUrl);
  await using second = await olderClient(app.hubUrl);
  await using sessionless = await modernClient(app.hubUrl);
  const counts = [];
  for (const client of [first, first, second, sessionless, sessionless, first]) {
    counts.push(await countWith(client));
  }
  assert.deepEqual([...counts, await app.count()], [1, 2, 1, 1, 1, 3, 1]);
  await until(() => remote.countEnded() === 3, "the single-call sessions to end");
});

Deno.test("an anonymous caller's function keeps its client's session, or one for the run", async () => {
  await using remote = startCounter();
  await using app = await startCountingGateway(remote);
  await app.role("anonymous", EXECUTE);
  await app.add("functions", "/twice", "raisin:Function", { mcp: { description: "Counts." } });
  const code =
    "export const handler = () => [1, 2].map(() => raisin.functions.call('crm__count'));";
  await app.upload("functions", "/twice/index.js", code);
  assert.deepEqual(await app.call("hub", "twice", {}, null), [1, 2]);
  assert.deepEqual((await app.invoke("twice", {}, null)).result, [1, 2]);
  await using client = await olderClient(app.hubUrl);
  await countWith(client);
  assert.deepEqual(JSON.parse((await client.callTool({ name: "twice" })).content[0].text), [2, 3]);
});

Deno.test("session: shared gives all callers one session, until it is set back", async () => {
  await using remote = startCounter();
  await using app = await startCountingGateway(remote, { session: "shared" });
  assert.deepEqual([await app.count("ann"), await app.count("bob"), await app.count()], [1, 2, 3]);
  await app.crm.patch({ session: "per_caller" });
  assert.deepEqual([await app.count("ann"), await app.count("bob")], [1, 1]);
});

Deno.test("a stateless remote gets one handshake, and isolation once it restarts with state", async () => {
  await using remote = startCounter("modern");
  await using app = await startCountingGateway(remote);
  for (const id of ["ann", "bob", undefined]) await app.count(id);
  assert.equal(remote.received("server/discover").length, 1);
  remote.era = "older";
  await remote.restart();
  assert.deepEqual([await app.count("ann"), await app.count("bob"), await app.count("ann")], [
    1,
    1,
    2,
  ]);
});

Deno.test("an idle session is ended at the remote", async () => {
  await using remote = startCounter();
  await using app = await startCountingGateway(remote, {}, { session_idle_timeout_ms: 50 });
  await app.count("ann");
  await until(() => remote.countEnded() === 1, "the session to expire");
  assert.equal(await app.count("ann"), 1);
});

Deno.test("a session does not expire while one of its calls runs", async () => {
  const sessions = new CallerSessions({ maxSessions: 2, idleTimeoutMs: 10 });
  const closed = [];
  const use = (id, work) =>
    sessions.use(
      { isAnonymous: false, id },
      () => ({ close: async () => await closed.push(id) }),
      work,
    );
  await use("busy", async () => {});
  await use("busy", async () => {
    await use("busy", async () => {});
    await use("idle", async () => {});
    await until(() => closed.length > 0, "the idle session to expire");
    assert.deepEqual(closed, ["idle"]);
  });
  await until(() => closed.includes("busy"), "the other session to expire");
});

Deno.test("max_sessions ends the least recently used session, and anonymous clients evict no user", async () => {
  await using remote = startCounter();
  await using app = await startCountingGateway(remote, {}, { max_sessions: 2 });
  for (const id of ["ann", "bob", "ann", "eve"]) await app.count(id);
  await until(() => remote.countEnded() === 1, "bob's session to end");
  for (let index = 0; index < 3; index++) {
    await using client = await olderClient(app.hubUrl);
    await countWith(client);
  }
  await until(() => remote.countEnded() === 2, "the first anonymous session to end");
  assert.deepEqual([await app.count("ann"), await app.count("eve")], [3, 2]);
  await app.crm.ok("DELETE", "?force=true");
  const opened = remote.received("initialize").length;
  await until(() => remote.countEnded() === opened, "every session to end");
});

Deno.test("max_sessions also limits the sessions of personal accounts", async () => {
  await using remote = startCounter();
  await using app = await startCountingGateway(remote, { identity: "user" }, { max_sessions: 2 });
  for (const [id, token] of Object.entries(app.tokens)) {
    await app.ok("PUT", `/api/accounts/${REPO}/crm/credential`, { value: `${id}-key` }, token);
    assert.deepEqual([await app.count(id), await app.count(id)], [1, 2]);
  }
  await until(() => remote.countEnded() === 1, "ann's session to end");
  assert.equal(await app.count("bob"), 3);
});

Deno.test("one user's toggle at the reference server does not change another's", async () => {
  const sessions = new Map();
  await using cleanups = new AsyncDisposableStack();
  await using remote = startStandIn(async ({ verb, headers, text }) => {
    let transport = sessions.get(headers.get("mcp-session-id"));
    if (!transport) {
      const { server, cleanup } = createServer();
      transport = new WebStandardStreamableHTTPServerTransport({
        sessionIdGenerator: () => crypto.randomUUID(),
        onsessioninitialized: (id) => void sessions.set(id, transport),
      });
      await server.connect(transport);
      cleanups.defer(() => (cleanup(transport.sessionId), server.close()));
    }
    return transport.handleRequest(
      new Request(remote.url, { method: verb, headers, body: text || undefined }),
    );
  });
  await using app = await startCountingGateway(remote);
  const toggle = async (id) =>
    (await app.invoke("crm__toggle-subscriber-updates", {}, app.tokens[id])).result.split(" ")[0];
  assert.deepEqual([await toggle("ann"), await toggle("bob"), await toggle("ann")], [
    "Started",
    "Started",
    "Stopped",
  ]);
});
