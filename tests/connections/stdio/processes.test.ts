import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { modernClient, olderClient } from "../../support/clients.ts";
import { startCurrant, until } from "../../support/currant.ts";
import { findProcessIds } from "../../support/programs.ts";
import { buildFixtureArgv, startWithFixture, withStdio } from "../../support/stdio.ts";

const listCallers = async (app) =>
  (await app.listProcesses()).map(({ caller }) => caller).filter(Boolean).sort();

Deno.test("each caller has a process and a directory of their own, unless the session is shared", async () => {
  await using app = await startWithFixture();
  const fixture = await app.serveStdio("fixture");
  const keys = [await app.user("ann"), await app.user("bob")];
  const counts = await Promise.all(
    keys.map((key) =>
      Promise.all(Array.from({ length: 50 }, () => fixture.call("count", {}, key)))
    ),
  );
  for (const own of counts) assert.equal(Math.max(...own.map(({ count }) => count)), 50);
  const [ann, bob] = await Promise.all(keys.map((key) => fixture.call("describe", {}, key)));
  assert.notEqual(ann.cwd, bob.cwd);
  assert.deepEqual(await listCallers(app), ["ann", "bob"]);

  await fixture.patch({ session: "shared" });
  await until(() => !existsSync(ann.cwd) && !existsSync(bob.cwd), "the directories' deletion");
  const url = app.url + app.mcpPath("fixture");
  for (const [index, connect] of [modernClient, olderClient].entries()) {
    await using client = await connect(url, keys[index]);
    const { content } = await client.callTool({ name: "fixture__count", arguments: {} });
    assert.deepEqual(JSON.parse(content[0].text), { count: index + 1 });
  }
});

Deno.test("a process stops when idle but not during a call, and the next call starts another", async () => {
  const marker = crypto.randomUUID();
  await using app = await startWithFixture({ run: buildFixtureArgv(marker), idle_timeout_ms: 200 });
  const fixture = await app.serveStdio("fixture");
  const [ann, bob] = [await app.user("ann"), await app.user("bob")];
  const held = fixture.call("hold", {}, ann);
  await app.waitForProcess("ann", "running.busy");
  await fixture.call("count", {}, bob);
  await until(async () => (await listCallers(app)).join() === "ann", "the idle stop");
  await fixture.call("release", {}, ann);
  assert.deepEqual(await held, {});
  await until(async () => (await app.listProcesses()).length === 0, "every idle stop");
  assert.deepEqual(findProcessIds(marker), []);
  assert.deepEqual(await fixture.call("count", {}, bob), { count: 1 });
});

for (const scope of ["command", "node"]) {
  Deno.test(`at the ${scope}'s limit the longest idle process stops, and a busy one never does`, async () => {
    const limit = { max_processes: 2 };
    await using app = await startWithFixture(...scope === "node" ? [{}, limit] : [limit]);
    const fixture = await app.serveStdio("fixture");
    const keys = {};
    for (const id of ["ann", "bob", "cy"]) keys[id] = await app.user(id);
    const call = (id, tool) => fixture.call(tool, {}, keys[id]);
    for (const id of ["ann", "bob", "ann"]) {
      await call(id, "count");
      await app.waitForProcess(id, "running.idle");
    }
    await call("cy", "count");
    assert.deepEqual(await listCallers(app), ["ann", "cy"]);

    const held = ["ann", "cy"].map((id) => call(id, "hold"));
    for (const id of ["ann", "cy"]) await app.waitForProcess(id, "running.busy");
    const queued = call("bob", "count");
    await app.waitForProcess("bob", "queued");
    await call("cy", "release");
    assert.deepEqual(await queued, { count: 1 });
    await call("ann", "release");
    assert.deepEqual(await Promise.all(held), [{}, {}]);
    assert.deepEqual(await call("ann", "count"), { count: 3 });
  });
}

Deno.test("a process that only holds a subscription outlasts the idle timeout, but not the limit", async () => {
  await using app = await startWithFixture({ idle_timeout_ms: 1, max_processes: 1 });
  const fixture = await app.serveStdio("fixture", { refresh_policy: { notifications: true } });
  await app.waitForProcess(undefined, "running.subscribed");
  assert.deepEqual(await fixture.call("count"), { count: 1 });
  await app.waitForProcess(undefined, "running.subscribed");
});

Deno.test("deleting a connection or closing Currant ends its processes", async () => {
  const [first, second] = [crypto.randomUUID(), crypto.randomUUID()];
  const commands = {
    first: { run: buildFixtureArgv(first) },
    second: { run: buildFixtureArgv(second) },
  };
  {
    await using app = withStdio(await startCurrant({ commands }));
    for (const slug of Object.keys(commands)) await (await app.serveStdio(slug)).call("count");
    await app.connection("first").ok("DELETE", "?force=true");
    await until(() => findProcessIds(first).length === 0, "the first command's exit");
    assert.notDeepEqual(findProcessIds(second), []);
  }
  assert.deepEqual(findProcessIds(second), []);
});
