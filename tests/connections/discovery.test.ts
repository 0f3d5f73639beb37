import assert from "node:assert/strict";
import { assertRefused, startGateway } from "../support/connections.ts";
import { REPO, until } from "../support/currant.ts";
import {
  aborted,
  ERAS,
  remoteTool,
  startRemote,
  startStandIn,
  textResult,
} from "../support/remotes.ts";

const toolsNamed = (...names) =>
  names.map((name) => remoteTool(name, { run: () => textResult(name) }));
const proxyAt = (app, name) => app.ok("GET", app.nodeUrl("functions", `/mcp/crm/${name}`));

Deno.test("discovery on save writes a function for each tool, and leaves an unchanged one alone", async () => {
  await using remote = startRemote({ tools: toolsNamed("search_issues", "b") });
  await using app = await startGateway();
  const crm = await app.connect("crm", remote);
  const { slug, tools: [, tool], tool_filter, health } = await crm.listing();
  assert.match(tool.schema_hash, /^sha256:[0-9a-f]{64}$/);
  assert.deepEqual([slug, tool_filter, health.status, tool], [
    "crm",
    { allow: [], deny: [] },
    "healthy",
    {
      remote_name: "search_issues",
      function_name: "crm__search-issues",
      function_path: "/mcp/crm/search-issues",
      schema_hash: tool.schema_hash,
      enabled: true,
      state: "active",
    },
  ]);
  const before = await proxyAt(app, "search-issues");
  assert.deepEqual([before.node_type, (await crm.view()).protocol_version], [
    "raisin:Function",
    "2026-07-28",
  ]);
  const reordered = Object.fromEntries(Object.entries(remote.tools[0]).reverse());
  remote.tools = [remoteTool("b", { annotations: { readOnlyHint: true } }), reordered];
  const [{ schema_hash: oldHash }] = (await crm.listing()).tools;
  assert.equal((await crm.refresh()).status, "done");
  assert.deepEqual(await proxyAt(app, "search-issues"), before);
  assert.notEqual((await crm.listing()).tools[0].schema_hash, oldHash);
});

Deno.test("every tool gets a safe name of its own, which never moves to another", async () => {
  const names = ["Files/Read.v2", "検索", "x".repeat(200), "a_b", "a.b", "__proto__"];
  await using remote = startRemote({ tools: toolsNamed(...names) });
  await using app = await startGateway();
  const crm = await app.connect("crm", remote);
  const given = async () =>
    new Map((await crm.listing()).tools.map((t) => [t.remote_name, t.function_name]));
  const first = await given();
  assert.equal(first.get("Files/Read.v2"), "crm__files-read-v2");
  for (const name of names) {
    assert.match(first.get(name), /^(?=.{1,64}$)crm__[a-z0-9-]+$/);
    assert.equal((await app.invoke(first.get(name), {})).result, name);
  }
  await crm.ok("DELETE", `/tools/${encodeURIComponent("Files/Read.v2")}`);
  remote.tools = toolsNamed("files-read-v2", "a-b", ...names.slice(1));
  await crm.refresh();
  const second = await given();
  for (const name of names.slice(1)) assert.equal(second.get(name), first.get(name));
  assert.equal(new Set([...first.values(), ...second.values()]).size, names.length + 2);
});

Deno.test("one bad definition costs no other tool", async () => {
  const odd = [
    remoteTool("nul", { description: "a\0b \ud800" }),
    remoteTool("dangling", {
      inputSchema: {
        type: "object",
        properties: { a: { $ref: "#/gone" }, b: { pattern: "(" }, c: { type: "nope" } },
      },
    }),
    remoteTool("blank", { title: "", description: "", outputSchema: { type: 7 } }),
    remoteTool("large", { description: "x".repeat(900_000) }),
  ];
  await using remote = startStandIn(undefined, {
    tools: [remoteTool("bad", { inputSchema: 7 }), ...odd],
  });
  await using app = await startGateway();
  const crm = await app.connect("crm", remote);
  await app.server("hub", { connections: ["crm"] });
  assert.deepEqual((await crm.listing()).skipped.map(({ name }) => name), ["bad"]);
  for (const { name } of odd) {
    assert.deepEqual(await app.call("hub", `crm__${name}`, { a: 1 }), { a: 1 });
  }
  await crm.refresh();
  assert.equal((await proxyAt(app, "nul")).version, 1);
});

Deno.test("a tool that vanishes is disabled and kept, and comes back under its path", async () => {
  await using remote = startRemote({ tools: toolsNamed("a", "b") });
  await using app = await startGateway();
  const crm = await app.connect("crm", remote);
  remote.tools = toolsNamed("a");
  await crm.refresh();
  assert.deepEqual(await crm.states(), { a: "active", b: "missing off" });
  assert.match((await app.invoke("crm__b", {})).error, /disabled/);
  remote.tools = toolsNamed("a", "b");
  await crm.refresh();
  assert.equal((await app.invoke("crm__b", {})).result, "b");
});

Deno.test("an empty list is read again before every proxy is called missing", async () => {
  let empties = 0;
  await using remote = startStandIn(({ message }) =>
    message?.method === "tools/list" && empties-- > 0 ? { tools: [] } : undefined
  );
  await using app = await startGateway();
  const crm = await app.connect("crm", remote);
  empties = 1;
  await crm.refresh();
  assert.equal((await proxyAt(app, "echo")).version, 1);
  empties = 2;
  await crm.refresh();
  assert.deepEqual(await crm.states(), { echo: "missing off" });
});

Deno.test("a function that has a proxy's name or path is a conflict, and is left alone", async () => {
  await using remote = startRemote({ tools: toolsNamed("a", "b", "c") });
  await using app = await startGateway();
  await app.add("functions", "/mine", "raisin:Function", { name: "crm__a" });
  const own = await app.add("functions", "/mcp/crm/b", "raisin:Function", { name: "mine" });
  const crm = await app.connect("crm", remote);
  assert.deepEqual(await crm.states(), { a: "conflict off", b: "conflict off", c: "active" });
  await app.ok("DELETE", app.nodeUrl("functions", "/mine"));
  await crm.refresh();
  assert.equal((await crm.states()).a, "active");
  await crm.ok("DELETE", "?force=true");
  assert.deepEqual(await proxyAt(app, "b"), own);
});

Deno.test("a conflict follows a function's name, by whatever route that changes", async () => {
  await using remote = startRemote({ tools: toolsNamed("a", "b") });
  await using app = await startGateway();
  const crm = await app.connect("crm", remote);
  const url = (path) => app.nodeUrl("functions", path);
  async function conflicts() {
    await crm.refresh();
    return Object.entries(await crm.states())
      .flatMap(([name, state]) => state === "conflict off" ? [name] : []);
  }
  await app.add("functions", "/lib", "raisin:Folder", {});
  await app.add("functions", "/lib/crm__a", "raisin:Function", {});
  assert.deepEqual(await conflicts(), ["a"]);
  await app.ok("POST", url("/lib/crm__a/raisin:cmd/move"), { targetPath: "/lib/crm__b" });
  assert.deepEqual(await conflicts(), ["b"]);
  await app.ok("PATCH", url("/lib/crm__b"), { properties: { name: "crm__a" } });
  assert.deepEqual(await conflicts(), ["a"]);

  await app.ok("POST", `/api/branches/${REPO}`, { name: "draft" });
  const onDraft = url("/lib/crm__b").replace("/main/", "/draft/");
  await app.ok("PATCH", onDraft, { properties: { name: "crm__b" } });
  assert.deepEqual(await conflicts(), ["a"]);
  await app.ok("POST", `/api/branches/${REPO}/draft/merge`);
  assert.deepEqual(await conflicts(), ["b"]);
  await app.ok("DELETE", url("/lib"));
  assert.deepEqual(await conflicts(), []);
});

Deno.test("only discovery writes a proxy", async () => {
  await using remote = startRemote();
  await using app = await startGateway();
  await app.connect("crm", remote);
  const { properties } = await proxyAt(app, "echo");
  const url = app.nodeUrl("functions", "/mcp/crm/echo");
  for (
    const attempt of [
      ["PATCH", url, { properties: { description: "Mine" } }],
      ["PUT", url, { properties: {} }],
      ["POST", app.nodeUrl("functions", "/forged"), { node_type: "raisin:Function", properties }],
      ["POST", `${app.nodeUrl("functions", "/mcp/crm")}/raisin:cmd/move`, { targetPath: "/moved" }],
    ]
  ) assertRefused(await app.request(...attempt), 403, /only discovery/);
});

Deno.test("a switch is kept on the filter, holds at once, and never exposes the other tools", async () => {
  await using remote = startRemote({ tools: toolsNamed("a", "b") });
  await using app = await startGateway();
  const crm = await app.connect("crm", remote, { tool_filter: { allow: ["a"] } });
  await app.server("hub", { connections: ["crm"] });
  assert.deepEqual(await crm.states(), { a: "active", b: "active off" });
  await crm.job(await crm.ok("PATCH", "/tools/a", { enabled: false }));
  assert.deepEqual([await app.toolNames("hub"), (await proxyAt(app, "a")).properties.enabled], [
    [],
    false,
  ]);
  await crm.job(await crm.ok("PATCH", "/tools/b", { enabled: true }));
  assert.deepEqual((await crm.listing()).tool_filter, { allow: ["a", "b"], deny: ["a"] });
  assert.deepEqual(await app.toolNames("hub"), ["crm__b"]);
  assertRefused(await crm.request("PATCH", "/tools/c", { enabled: true }), 404, /no tool "c"/);
  // No discovery can follow now, so only the filter stands between a caller and the tool.
  await remote.stop();
  await crm.ok("PATCH", "/tools/b", { enabled: false });
  assert.match((await app.invoke("crm__b", {})).error, /switched off/);
  assert.deepEqual(await app.toolNames("hub"), []);
});

Deno.test("pruning names the agents and servers that use a tool, and force overrides them", async () => {
  await using remote = startRemote({ tools: toolsNamed("a", "b", "c", "d", "e") });
  await using app = await startGateway();
  const crm = await app.connect("crm", remote);
  const agents = {
    plain: "/mcp/crm/a",
    path: { path: "/mcp/crm/b" },
    ref: { "raisin:path": "/mcp/crm/a" },
    target: { target: "mcp/crm/b" },
  };
  for (const [name, entry] of Object.entries(agents)) {
    await app.add("functions", `/agents/${name}`, "raisin:AIAgent", { tools: [entry] });
  }
  await app.server("hub", { tools: [{ function: "/mcp/crm/a" }, { function: "/mcp/crm/e" }] });
  remote.tools = toolsNamed("d", "e");
  await crm.refresh();
  assert.deepEqual(assertRefused(await crm.request("DELETE", "/tools/a"), 409, /TOOLS_IN_USE/), {
    agents: ["/agents/plain", "/agents/ref"],
    servers: ["/hub"],
  });
  assert.equal(assertRefused(await crm.request("POST", "/prune-tools"), 409).agents.length, 4);
  await crm.ok("DELETE", "/tools/c");
  assert.deepEqual((await crm.ok("POST", "/prune-tools?force=true")).pruned, ["a", "b"]);
  assert.deepEqual(await crm.states(), { d: "active", e: "active" });
  assertRefused(await app.request("GET", app.nodeUrl("functions", "/mcp/crm/a")), 404);
  assert.deepEqual(await app.toolNames("hub"), ["crm__e"]);
});

Deno.test("a failed discovery fails its job and changes only health", async () => {
  await using remote = startRemote();
  await using app = await startGateway();
  const crm = await app.connect("crm", remote);
  const { health: _, ...before } = await crm.listing();
  await remote.stop();
  const { status, error_code } = await crm.refresh();
  const { health, ...after } = await crm.listing();
  assert.deepEqual([status, error_code, health.status, after], [
    "failed",
    "transient_error",
    "degraded",
    before,
  ]);
});

Deno.test("requests during a discovery cause one more, and disabling calls the jobs off", async () => {
  let gate;
  await using remote = startStandIn(async ({ message, signal }) => {
    if (message?.method === "tools/list" && gate) {
      await Promise.race([gate.promise, aborted(signal)]);
    }
  });
  await using app = await startGateway();
  const crm = await app.connect("crm", remote);
  const ask = () => crm.ok("POST", "/refresh-tools");
  const lists = () => remote.received("tools/list").length;
  gate = Promise.withResolvers();
  const jobs = [await ask()];
  await until(() => lists() === 2);
  jobs.push(await ask(), await ask(), await ask());
  const statuses = await Promise.all(
    jobs.map(async ({ job_id }) => (await crm.ok("GET", `/jobs/${job_id}`)).status),
  );
  assert.deepEqual(statuses, ["running", "queued", "queued", "queued"]);
  gate.resolve();
  for (const job of jobs) assert.equal((await crm.job(job)).status, "done");
  await crm.reaches({ refresh: "scheduled" });
  assert.equal(lists(), 3);
  gate = Promise.withResolvers();
  const last = await ask();
  await crm.patch({ enabled: false });
  assert.match((await crm.job(last)).error, /disabled/);
});

Deno.test("discovery follows the interval, and in manual mode only a request", async () => {
  await using remote = startRemote();
  await using app = await startGateway();
  const manual = await app.save("manual", remote, {
    refresh_policy: { mode: "manual", interval_secs: 1, on_save: false },
  });
  const timed = await app.save("timed", remote, {
    refresh_policy: { interval_secs: 1, on_save: false },
  });
  await timed.hasTools(1);
  remote.tools = toolsNamed("echo", "b");
  await timed.hasTools(2);
  assert.deepEqual(await manual.states(), {});
  await manual.refresh();
  assert.deepEqual(await manual.states(), { b: "active", echo: "active" });
});

for (const era of ERAS) {
  Deno.test(`with notifications on, the changes of a remote (${era}) arrive live, across its restart too`, async () => {
    await using remote = startRemote({ era });
    await using app = await startGateway();
    const crm = await app.connect("crm", remote);
    assert.equal((await crm.view()).state.listening, "off");
    await crm.patch({ refresh_policy: { notifications: true } });
    await crm.reaches({ listening: "listening" });
    for (const names of [["b"], ["b", "c"]]) {
      await remote.setTools(toolsNamed("echo", ...names));
      await crm.hasTools(names.length + 1);
    }
    remote.tools = toolsNamed("echo", "b", "c", "d");
    await remote.restart();
    await crm.hasTools(4);
    await crm.patch({ refresh_policy: { notifications: false } });
    await crm.reaches({ listening: "off", health: "healthy" });
  });

  Deno.test(`a remote (${era}) that does not notify stays healthy, and is asked again only on request`, async () => {
    await using remote = startRemote({ era, listChanged: false });
    await using app = await startGateway();
    const crm = await app.connect("crm", remote, { refresh_policy: { notifications: true } });
    await crm.reaches({ listening: "declined", health: "healthy" });
    await crm.refresh();
    const { history } = await app.ok("GET", "/api/actors/connection:shop/crm");
    const steps = history.map(({ state }) => state.listening).filter((step, i, all) =>
      step !== all[i - 1]
    );
    assert.equal(steps.filter((step) => step === "opening").length, 2);
  });
}
