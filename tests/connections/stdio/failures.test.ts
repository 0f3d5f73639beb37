import assert from "node:assert/strict";
import { startCurrant, until } from "../../support/currant.ts";
import { folderOf } from "../../support/packages.ts";
import { buildFixtureArgv, startWithFixture, withStdio } from "../../support/stdio.ts";

const SHORT_TIMEOUT = { refresh_policy: { call_timeout_ms: 300 } };

Deno.test("a command that cannot start or speak MCP is reported with its cause and code", async () => {
  const cases = {
    missing: [{ run: ["no-such-program"] }, /^config_error .*"no-such-program".* was not found/],
    unsandboxed: [{ run: ["no-such-program"], sandbox: false }, /^config_error .*was not found/],
    data: [{ run: ["/etc/passwd"] }, /^config_error .*is not executable/],
    cwd: [{ run: ["true"], cwd: "/no/such/directory" }, /^config_error .*\/no\/such\/directory/],
    exits: [
      { run: ["sh", "-c", 'echo "bad key $API_KEY" >&2; exit 2'], env: { API_KEY: "k3y-12345" } },
      /^config_error .*code 2 before it responded.*bad key \[credential\]/,
    ],
    usage: [{ run: ["echo", "Usage: tool FILE"] }, /^protocol_error .*not JSON-RPC.*Usage: tool/],
  };
  const commands = Object.fromEntries(
    Object.entries(cases).map(([name, [command]]) => [name, command]),
  );
  await using app = withStdio(
    await startCurrant({ commands }),
  );
  await Promise.all(
    Object.entries(cases).map(async ([slug, [, expected]]) => {
      const connection = await app.saveStdio(slug, { enabled: false });
      const { error_code, error } = await connection.test();
      assert.match(`${error_code} ${error}`, expected);
    }),
  );
  await app.connection("missing").patch({ enabled: true });
  await app.connection("missing").becomes("config_error");
});

Deno.test("a process that never responds times out, with the text that it wrote", async () => {
  const commands = {
    prints: { run: ["sh", "-c", "echo Listening on 80; cat >/dev/null"] },
    silent: { run: ["sh", "-c", "cat >/dev/null"] },
  };
  await using app = withStdio(
    await startCurrant({ commands, mcp_client: { default_timeout_ms: 300 } }),
  );
  const [prints, silent] = [await app.saveStdio("prints"), await app.saveStdio("silent")];
  assert.match((await prints.becomes("protocol_error")).error, /not JSON-RPC.*Listening on 80/);
  assert.match((await silent.becomes("transient_error")).error, /within 300 ms/);
  await silent.ok("DELETE", "");
  await until(async () => (await app.listProcesses("search=silent")).length === 0, "its stop");
});

Deno.test("a start may take longer than a request, and a server may exit at the probe", async () => {
  using directory = folderOf({ "empty.txt": "" });
  const commands = {
    slow: { run: buildFixtureArgv("strict", `${directory.path}/cache`) },
    strict: { run: buildFixtureArgv("strict") },
  };
  await using app = withStdio(
    await startCurrant({ commands, mcp_client: { default_timeout_ms: 2000 } }),
  );
  await Promise.all(Object.keys(commands).map((slug) => app.serveStdio(slug)));
  const processes = await app.listProcesses();
  assert.deepEqual(processes.map(({ failure_count }) => failure_count), [1, 1]);
});

Deno.test("a crash fails the running calls of one caller, whose next call gets a new process", async () => {
  await using app = await startWithFixture();
  const fixture = await app.serveStdio("fixture");
  const [ann, bob] = [await app.user("ann"), await app.user("bob")];
  for (const key of [ann, bob]) await fixture.call("count", {}, key);
  const [held, crashed] = await Promise.all(
    ["hold", "crash"].map((tool) => fixture.call(tool, {}, ann)),
  );
  assert.match(crashed.error, /^transient_error: .*"fixture" exited with code 3\. Check whether/);
  assert.match(held.error, /^transient_error: /);
  const { stderr, error_code, id } = await app.waitForProcess("ann", "failed");
  assert.deepEqual([stderr, error_code], ["fatal: assertion failed", "transient_error"]);
  assert.deepEqual(await fixture.call("count", {}, bob), { count: 2 });
  assert.deepEqual(await fixture.call("count", {}, ann), { count: 1 });
  assert.equal((await app.waitForProcess("ann", "running")).id, id);

  const { error } = await until(async () => {
    const result = await fixture.call("crash", {}, ann);
    return /Try again in/.test(result.error) && result;
  }, "a back-off that calls do not wait for");
  assert.match(error, /exited with code 3\. Try again in \d s/);
  const { health, state } = await fixture.view();
  assert.deepEqual([health.status, state.probe], ["healthy", "resting"]);
  assert.deepEqual(await fixture.call("count", {}, bob), { count: 3 });
});

Deno.test("a call that hangs times out, and only a process that is blocked is replaced", async () => {
  await using app = await startWithFixture();
  const fixture = await app.serveStdio("fixture");
  await fixture.call("count");
  await fixture.patch(SHORT_TIMEOUT);
  assert.match((await fixture.call("hang")).error, /^transient_error: .*within 300 ms/);
  assert.deepEqual(await fixture.call("count"), { count: 2 });
  assert.match((await fixture.call("block")).error, /^transient_error: .*within 300 ms/);
  await fixture.patch({ refresh_policy: { call_timeout_ms: 20_000 } });
  assert.deepEqual(await fixture.call("count"), { count: 1 });
});

Deno.test("stray lines are skipped and shown, and fail a call whose response they replace or corrupt", async () => {
  await using app = await startWithFixture({ run: buildFixtureArgv("banner") });
  const fixture = await app.serveStdio("fixture");
  const key = await app.user("ann");
  const print = (text, hang) => fixture.call("print", { text, hang }, key);
  assert.deepEqual(await print('{"level":"info"}\n42\n'), {});
  const { stray_output } = await app.waitForProcess("ann", "running");
  assert.equal(stray_output, 'Fixture server v1 is ready\r\n{"level":"info"}\n42');
  await fixture.patch(SHORT_TIMEOUT);
  assert.match((await print("", true)).error, /^transient_error: .*standard output: 42\./);
  assert.match((await print("Oops\n", true)).error, /^protocol_error: .*standard output: Oops\./);
  await fixture.patch({ refresh_policy: { call_timeout_ms: 20_000 } });
  assert.deepEqual(await print('Sending {"jsonrpc":"2.0","id":1,"result":{}}\n'), {});
  assert.match((await print("Loading...")).error, /^protocol_error: .*other text on the same line/);
});

Deno.test("a line may be as long as max_response_bytes, and a longer one is a protocol error", async () => {
  await using app = await startWithFixture({}, { max_response_bytes: 300_000 });
  const fixture = await app.serveStdio("fixture");
  assert.equal((await fixture.call("large", { bytes: 299_000 })).text.length, 299_000);
  const { error } = await fixture.call("large", { bytes: 3_000_000 });
  assert.match(error, /^protocol_error: .*more than 300000 bytes.*max_response_bytes/);
  const text = "é😀\n".repeat(20_000);
  assert.deepEqual(await fixture.call("echo", { text }), { text });
});
