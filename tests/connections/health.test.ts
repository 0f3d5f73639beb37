import assert from "node:assert/strict";
import process from "node:process";
import { startGateway } from "../support/connections.ts";
import { until } from "../support/currant.ts";
import {
  aborted,
  eventResponse,
  remoteTool,
  rpcError,
  startRemote,
  startStandIn,
  textResult,
} from "../support/remotes.ts";

const LIVE = { refresh_policy: { notifications: true } };
const CHANGED = { method: "notifications/tools/list_changed" };

const healthHistory = async (app, slug) =>
  (await app.ok("GET", `/api/actors/connection:shop/${slug}`)).history.map(({ state }) =>
    state.health
  );

Deno.test("a degraded connection keeps its tools, fails calls without dialling, and recovers by itself", async () => {
  let down = false;
  await using remote = startStandIn(() => down ? new Response("Down", { status: 503 }) : undefined);
  await using app = await startGateway();
  const crm = await app.connect("crm", remote);
  await app.server("hub", { connections: ["crm"] });
  down = true;
  assert.match((await app.call("hub", "crm__echo", {})).error, /^transient_error: .*took effect/);
  await crm.becomes("transient_error");
  assert.match(
    (await app.call("hub", "crm__echo", {})).error,
    /^transient_error: .*503.*reconnects by itself/,
  );
  assert.deepEqual([await app.toolNames("hub"), remote.received("tools/call").length], [[
    "crm__echo",
  ], 1]);
  down = false;
  await crm.becomes("healthy");
  assert.deepEqual(await app.call("hub", "crm__echo", {}), {});
});

Deno.test("one forbidden, rejected, broken or slow tool fails alone, and is not retried", async () => {
  const answers = {
    guarded: () => new Response(null, { status: 401 }),
    forbidden: () => new Response(null, { status: 403 }),
    rejected: ({ message }) => rpcError(message, -32602, "Bad row"),
    broken: () => new Response(null, { status: 500 }),
    slow: ({ signal }) => aborted(signal).then(() => textResult("late")),
  };
  const tools = [...Object.keys(answers), "echo"].map((name) => remoteTool(name));
  await using remote = startStandIn((seen) => answers[seen.message?.params?.name]?.(seen), {
    tools,
  });
  await using app = await startGateway();
  const crm = await app.connect("crm", remote, { refresh_policy: { call_timeout_ms: 500 } });
  const errors = {
    guarded: /^auth_expired/,
    forbidden: /^auth_expired/,
    rejected: /Bad row/,
    broken: /^transient_error/,
    slow: /^transient_error.*500/,
  };
  for (const [name, pattern] of Object.entries(errors)) {
    assert.match((await app.invoke(`crm__${name}`)).error, pattern);
    assert.deepEqual((await app.invoke("crm__echo")).result, {});
  }
  await crm.reaches({ probe: "resting" });
  assert.ok(!(await healthHistory(app, "crm")).includes("degraded"));
  assert.equal(remote.received("tools/call").length, 10);
});

Deno.test("after a 429 the remote is left alone for as long as it asked", async () => {
  let limited = false;
  const times = [];
  await using remote = startStandIn(() => {
    times.push(Date.now());
    if (limited) {
      return limited = false, new Response(null, { status: 429, headers: { "retry-after": "2" } });
    }
  });
  await using app = await startGateway();
  const crm = await app.connect("crm", remote);
  [limited, times.length] = [true, 0];
  for (let call = 0; call < 3; call++) {
    assert.match((await app.invoke("crm__echo")).error, /^rate_limited: .*Try again in [12] s/);
  }
  await crm.reaches({ health: "healthy" });
  assert.ok(times[1] - times[0] >= 1990, `${times[1] - times[0]} ms`);
});

Deno.test("a change of address forgets the old one's failure", async () => {
  await using broken = startStandIn(() => new Response(null, { status: 503 }));
  await using remote = startRemote();
  await using app = await startGateway();
  const crm = await app.connect("crm", remote);
  await crm.patch({ url: broken.url });
  await crm.becomes("transient_error");
  await crm.patch({ url: remote.url });
  assert.deepEqual((await app.invoke("crm__echo")).result, {});
});

Deno.test("a list_changed on the reply to a call starts a discovery, with no listener", async () => {
  await using remote = startStandIn(({ message }) =>
    message?.method === "tools/call"
      ? eventResponse([CHANGED, { id: message.id, result: textResult("ok") }])
      : undefined
  );
  await using app = await startGateway();
  const crm = await app.connect("crm", remote);
  remote.tools = [remoteTool("echo"), remoteTool("new")];
  await app.invoke("crm__echo");
  await crm.hasTools(2);
});

Deno.test("a restart restores tools, credentials, listeners and unfinished jobs", async () => {
  let hangs = false;
  await using slow = startStandIn(async ({ signal }) => void (hangs && await aborted(signal)));
  await using remote = startRemote();
  await using app = await startGateway();
  const [crm, erp] = [await app.connect("crm", remote, LIVE), await app.connect("erp", slow)];
  await crm.ok("PUT", "/credential", { value: "key" });
  remote.requiredHeaders = { authorization: "Bearer key" };
  await app.connect("quiet", slow, { refresh_policy: { mode: "manual" } });
  const { last_synced_at } = await app.connection("quiet").listing();
  hangs = true;
  const job = await erp.ok("POST", "/refresh-tools");
  await until(() => slow.received("tools/list").length === 3);
  hangs = false;
  await app.restart();
  assert.deepEqual((await app.invoke("crm__echo", { a: 1 })).result, { a: 1 });
  assert.equal((await erp.job(job)).status, "done");
  await crm.reaches({ listening: "listening" });
  await remote.setTools([remoteTool("echo"), remoteTool("new")]);
  await crm.hasTools(2);
  assert.equal((await app.connection("quiet").listing()).last_synced_at, last_synced_at);
});

Deno.test("a connection's actor that crashes is started again, and the others go on", async () => {
  await using remote = startRemote();
  await using app = await startGateway();
  const crm = await app.connect("crm", remote, LIVE);
  const erp = await app.connect("erp", remote, LIVE);
  await Promise.all([crm, erp].map((connection) => connection.reaches({ listening: "listening" })));
  const running = async () =>
    (await app.ok("GET", "/api/actors?kind=connection")).actors.map(({ slug }) => slug).join();
  // Nothing from outside can crash an actor, so the clock fails it once, inside the chart.
  const { now } = Date;
  Date.now = () => {
    if (!new Error().stack.includes("machines/connection.ts")) return now();
    Date.now = now;
    throw new Error("A fault inside the chart");
  };
  try {
    await crm.patch({ title: "CRM" });
  } finally {
    Date.now = now;
  }
  assert.equal(await running(), "erp");
  await until(async () => await running() === "erp,crm", "the restart");
  await crm.reaches({ listening: "listening" });
  await remote.setTools([remoteTool("echo"), remoteTool("new")]);
  await Promise.all([crm.hasTools(2), erp.hasTools(2)]);
});

Deno.test("remotes that hang or flood hold up no other connection", async () => {
  await using hanging = startStandIn(({ signal }) => aborted(signal));
  let sent = 0;
  async function* flood(signal) {
    yield {
      method: "notifications/subscriptions/acknowledged",
      params: { notifications: { toolsListChanged: true } },
    };
    for (; !signal.aborted; sent += 10) {
      yield* Array(10).fill(CHANGED);
      await new Promise((resolve) => setTimeout(resolve, 2));
    }
  }
  await using flooding = startStandIn(({ message, signal }) =>
    message?.method === "subscriptions/listen" ? eventResponse(flood(signal)) : undefined
  );
  await using remote = startRemote();
  await using app = await startGateway({ default_timeout_ms: 120_000 });
  await app.connect("flood", flooding, LIVE);
  await Promise.all(Array.from({ length: 140 }, (_, index) => app.save(`hang-${index}`, hanging)));
  await until(() => sent > 2000);
  // A connection that had to wait for the others would time out here.
  await app.connect("crm", remote);
  for (let call = 0; call < 20; call++) {
    assert.deepEqual((await app.invoke("crm__echo")).result, {});
  }
  const lists = flooding.received("tools/list").length;
  assert.ok(lists < 12, `${lists} listings for ${sent} notices`);
});

/** A remote that lists `count()` tools, 500 to a page. */
function startLarge(count) {
  return startStandIn(({ message }) => {
    if (message?.method !== "tools/list") return;
    const from = Number(message.params.cursor ?? 0);
    const tools = Array.from({ length: 500 }, (_, index) => remoteTool(`tool_${from + index}`));
    return { tools, nextCursor: from + 500 < count() ? `${from + 500}` : undefined };
  });
}

Deno.test("5,000 tools take time in proportion to 500, and 50,000 are refused with nothing lost", async () => {
  let count;
  await using remote = startLarge(() => count);
  await using app = await startGateway();
  const took = {};
  for (count of [500, 5000]) {
    const { user, system } = process.cpuUsage();
    const connection = await app.save(`c${count}`, remote, { refresh_policy: { on_save: false } });
    assert.equal((await connection.refresh()).status, "done");
    await app.server(`s${count}`, { connections: [`c${count}`] });
    assert.equal((await app.toolNames(`s${count}`))[0], `c${count}__tool-0`);
    const used = process.cpuUsage({ user, system });
    took[count] = (used.user + used.system) / 1000;
  }
  assert.ok(took[5000] < took[500] * 30, JSON.stringify(took));
  count = 50_000;
  const large = app.connection("c5000");
  const { error_code, error } = await large.refresh();
  assert.deepEqual([error_code, (await large.view()).tool_count], ["protocol_error", 5000]);
  assert.match(error, /more than 10000 tools/);
});
