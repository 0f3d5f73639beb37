import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { SYSTEM_PRINCIPAL } from "../../src/access/principal.ts";
import { ADMIN_TOKEN, REPO, until } from "../support/currant.ts";
import { startSandbox } from "../support/sandbox.ts";

const SORT = "const a = Array.from({ length: 1e5 }, (_, i) => -i); for (;;) a.sort();";

function start(app, path, input = {}, more = {}) {
  const ref = { repo: REPO, branch: "main", workspace: "functions", path };
  const trail = { origin: { audit: app.currant.audit } };
  return app.currant.pipeline.invoke(
    { ref, principal: SYSTEM_PRINCIPAL, trail, ...more },
    ref.path,
    input,
  );
}

/** Starts a function that reports progress, and waits until it has. */
async function running(app, path, more) {
  const { promise, resolve } = Promise.withResolvers();
  const mcp = { clientCapabilities: {}, onProgress: resolve };
  const outcome = start(app, path, {}, { mcp, ...more });
  await promise;
  return { outcome };
}

Deno.test("a runaway function ends as an error while other calls go on", async (t) => {
  await using app = await startSandbox();
  await app.define("echo", "export const handler = (input) => input");
  const brief = { timeout_ms: 300 };
  const small = { max_memory_bytes: 32 * 1024 * 1024 };
  const cases = [
    ["an endless loop", "for (;;);", /timed out after 300 ms/, brief],
    ["an endless sort", SORT, /timed out/, brief],
    ["endless promises", "for (;;) await 0;", /timed out/, brief],
    ["a long timer", "await new Promise((r) => setTimeout(r, 1e9))", /timed out/, brief],
    ["a bomb of buffers", "const a = []; for (;;) a.push(new Uint8Array(1e6))", /memory/, small],
    ["a bomb of objects", "let a; for (;;) a = { a }", /out of memory/, small],
    ["recursion", "const f = () => f() + 1; f()", /stack/i],
    ["recursion in the engine", 'JSON.parse("[".repeat(1e6))', /stack/i],
    ["a huge result", 'return "x".repeat(2e7)', /result is over/],
    ["a huge argument", 'raisin.nodes.get("x".repeat(2e7))', /arguments .* are over/],
    ["a huge log", 'console.log("x".repeat(2e7))', /logged over/],
    ["an endless log", 'for (;;) console.log("x".repeat(1000))', /logged over/],
  ];
  for (const [name, body, message, resource_limits] of cases) {
    await t.step(name, async () => {
      const [bad, good] = await Promise.all([
        app.run(body, { resource_limits }),
        app.invoke("echo", { name }),
      ]);
      assert.match(bad.error, message);
      assert.ok(JSON.stringify(bad).length < 2e6);
      assert.deepEqual(good.result, { name });
    });
  }

  await t.step("an input that does not fit in its memory", async () => {
    const resource_limits = { max_memory_bytes: 1 };
    await app.define("tiny", "export const handler = (text) => text.length", { resource_limits });
    for (const size of [6e6, 12e6, 30e6]) {
      assert.match((await start(app, "/tiny", "x".repeat(size))).error, /out of memory/);
    }
    assert.equal((await start(app, "/tiny", "x")).value, 1);
  });

  await t.step("nothing of the host is in reach", async () => {
    const { result } = await app.run(`
      const global = raisin.nodes.get.constructor("return globalThis")();
      return ["Deno", "process", "require", "std", "os", "WebAssembly", "bridge"].filter((name) => name in global)`);
    assert.deepEqual(result, []);
  });
});

Deno.test("the pool starts empty, grows under load and shrinks", async () => {
  await using app = await startSandbox({ max_processes: 2, idle_timeout_ms: 100 });
  const { executor } = app.currant;
  await app.define("hang", "export function handler() { raisin.mcp.progress(1); for (;;); }");
  await app.define("one", "export const handler = () => 1");
  assert.equal(executor.processes, 0);

  const stop = new AbortController();
  const { signal } = stop;
  const hung = await Promise.all([1, 2, 3].map(() => running(app, "/hang", { signal })));
  assert.equal((await start(app, "/one")).value, 1);
  assert.equal(executor.processes, Math.min(2, navigator.hardwareConcurrency));

  stop.abort();
  for (const { outcome } of hung) assert.match((await outcome).error, /cancelled/);
  await until(() => executor.processes === 0, "the pool to empty");
  assert.equal((await start(app, "/one")).value, 1);
});

Deno.test("a call runs although its time limit is shorter than a process takes to start", async () => {
  await using app = await startSandbox();
  const { error } = await app.run("for (;;);", { resource_limits: { timeout_ms: 1 } });
  assert.match(error, /timed out after 1 ms/);
});

Deno.test("nested calls finish in a full pool, and runaway nesting is an error", async () => {
  await using app = await startSandbox({ max_processes: 1, max_concurrent_calls: 1 });
  await app.define(
    "down",
    'export const handler = ({ n }) => n && 1 + raisin.functions.call("/down", { n: n - 1 })',
  );
  const outcomes = await Promise.all([2, 3, 2, -1].map((n) => start(app, "/down", { n })));
  assert.deepEqual(outcomes.slice(0, 3).map(({ value }) => value), [2, 3, 2]);
  assert.match(outcomes[3].error, /at most 8 calls deep/);
  assert.equal(app.currant.executor.processes, 1);
});

Deno.test("a busy sandbox process ends when its server is killed", async () => {
  const support = import.meta.resolve("../support/sandbox.ts");
  const script = `
    const app = await (await import("${support}")).startSandbox();
    await app.define("hang", "export function handler() { raisin.mcp.progress(1); for (;;); }");
    const principal = await app.currant.access.authenticate("Bearer ${ADMIN_TOKEN}");
    const ref = { repo: "${REPO}", branch: "main", workspace: "functions", path: "/hang" };
    const mcp = { onProgress: () => console.log(app.dataDir) };
    await app.currant.executor.run(ref, { principal, input: {}, mcp });`;
  const server = new Deno.Command(Deno.execPath(), { args: ["eval", script], stdout: "piped" })
    .spawn();
  const ps = (...args) => spawnSync("ps", ["-o", "pid=,ppid=,stat=", ...args]).stdout.toString();
  let child, dataDir;
  try {
    for await (const text of server.stdout.pipeThrough(new TextDecoderStream())) {
      dataDir = text.trim();
      break;
    }
    [, child] = new RegExp(`^ *(\\d+) +${server.pid} `, "m").exec(ps("-A"));
  } finally {
    server.kill("SIGKILL");
    await server.status;
  }
  await until(() => /^$|Z/.test(ps("-p", child)), "the sandbox process to end", 10_000);
  await Deno.remove(dataDir, { recursive: true });
});
