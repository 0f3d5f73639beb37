import assert from "node:assert/strict";
import { REPO, until } from "../support/currant.ts";
import { EXECUTE, startSandbox } from "../support/sandbox.ts";

const MIB = 1024 * 1024;

/** One sandbox process, two users, and a remote that holds every request until `openGate`. */
async function startWithGate(settings = {}) {
  const app = await startSandbox({ allow_private_addresses: true, max_processes: 1, ...settings });
  const gate = Promise.withResolvers();
  const requests = [];
  const remote = Deno.serve({ hostname: "127.0.0.1", port: 0, onListen() {} }, async (request) => {
    requests.push(request.url);
    await gate.promise;
    return new Response("ok");
  });
  const url = `http://127.0.0.1:${remote.addr.port}`;
  const network_policy = { http_enabled: true, allowed_urls: [url] };
  const define = (name, body, resource_limits) =>
    app.define(name, `const url = "${url}"; export async function handler(input) { ${body} }`, {
      network_policy,
      resource_limits,
    });
  await define("echo", "return input");
  await define("wait", "return raisin.http.fetch(url).body");
  return {
    app,
    define,
    requests,
    ann: await app.userWith("ann", [EXECUTE]),
    bob: await app.userWith("bob", [EXECUTE]),
    openGate: gate.resolve,
    async [Symbol.asyncDispose]() {
      gate.resolve();
      await app[Symbol.asyncDispose]();
      await remote.shutdown();
    },
  };
}

Deno.test("calls that wait in any style share one process, and keep their own state", async () => {
  await using fixture = await startWithGate();
  const { app, define, requests, ann, bob } = fixture;
  const statements = {
    sync: "raisin.http.fetch(url)",
    async: "await fetch(url)",
    nested: 'raisin.functions.call("/wait")',
    nestedAsync: 'await raisin.functions.callAsync("/wait")',
    inCallback: "[1, 2].sort(() => raisin.http.fetch(url).status)",
  };
  const names = Object.keys(statements);
  for (const name of names) {
    await define(name, `globalThis.id = input; ${statements[name]}; return globalThis.id`);
  }
  const ids = Array.from({ length: 100 }, (_, id) => id + 1);
  const calls = ids.map((id) => app.invoke(names[id % names.length], id, ann));
  await until(() => requests.length === 100, "every call to wait", 20_000);
  assert.equal((await app.invoke("echo", 1, bob)).result, 1);
  assert.equal(app.currant.executor.processes, 1);
  fixture.openGate();
  assert.deepEqual((await Promise.all(calls)).map(({ result, error }) => error ?? result), ids);
});

Deno.test("a runaway call does not fail another caller's waiting call in its process", async () => {
  await using fixture = await startWithGate();
  const { app, define, requests, ann, bob } = fixture;
  const waiting = app.invoke("wait", {}, bob);
  await until(() => requests.length === 1, "the call to wait");
  const runaways = {
    loop: ["for (;;);", /timed out/],
    regExp: ['/^(a+)+$/.test("a".repeat(60) + "b")', /timed out/],
    builtIn: ["Array.prototype.includes.call({ length: 2 ** 53 - 1 }, 1)", /timed out/],
    copies: ["const a = new Uint8Array(2e7); for (;;) a.copyWithin(1, 0)", /timed out/],
    natives: ['for (;;) new URL("http://localhost/")', /timed out/],
    memory: ["const a = []; for (;;) a.push(new Uint8Array(1e6))", /out of memory/, 20_000],
    stack: ["const f = () => [1].map(f); f()", /stack/, 20_000],
  };
  await Promise.all(
    Object.entries(runaways).map(async ([name, [body, expected, timeout_ms = 100]]) => {
      await define(name, body, { timeout_ms });
      assert.match((await app.invoke(name, {}, ann)).error, expected, name);
    }),
  );
  fixture.openGate();
  assert.equal((await waiting).result, "ok");
  await until(() => app.currant.executor.load.idle === 1, "the runaway calls to stop running");
});

Deno.test("a caller's turn on the CPU does not wait for each of another's calls", async () => {
  await using fixture = await startWithGate();
  const { app, define, requests, ann, bob } = fixture;
  await define("spin", "raisin.http.fetch(url); for (;;);");
  await define("count", "let sum = 0; for (let i = 0; i < 1e6; i++) sum++; return sum", {
    timeout_ms: 2000,
  });
  const controller = new AbortController();
  const spinning = Promise.allSettled(
    Array.from({ length: 200 }, () =>
      fetch(`${app.url}/api/functions/${REPO}/spin/invoke`, {
        method: "POST",
        headers: { authorization: `Bearer ${ann}` },
        body: "{}",
        signal: controller.signal,
      })),
  );
  await until(() => requests.length === 200, "every call to start", 20_000);
  fixture.openGate();
  // With a turn for each call instead of each caller, this would time out.
  assert.equal((await app.invoke("count", {}, bob)).result, 1e6);
  controller.abort();
  await spinning;
  await until(() => app.currant.executor.load.idle === 1, "the disconnects to cancel the calls");
});

Deno.test("past its share a caller waits, then gets 429, and others do not wait", async () => {
  await using fixture = await startWithGate({ max_concurrent_calls: 8, max_queue: 3 });
  const { app, requests, ann, bob } = fixture;
  const calls = Array.from({ length: 5 }, () => app.invoke("wait", {}, ann));
  await until(() => requests.length === 2 && app.currant.executor.load.queued === 3);
  const rejected = await app.post("wait", {}, ann);
  assert.deepEqual([rejected.status, rejected.headers.get("retry-after")], [429, "1"]);
  assert.equal((await app.invoke("echo", 1, bob)).result, 1);
  fixture.openGate();
  assert.deepEqual((await Promise.all(calls)).map(({ result }) => result), Array(5).fill("ok"));
});

Deno.test("large calls wait for memory within their caller's share, and nest", async () => {
  await using fixture = await startWithGate({ max_total_memory_bytes: 512 * MIB });
  const { app, define, requests, ann, bob } = fixture;
  await define(
    "large",
    `const bytes = new Uint8Array(2e7);
    if (input.nests) raisin.functions.call("/large", {});
    if (input.waits) raisin.http.fetch(url);
    return bytes.length`,
  );
  const calls = [1, 2, 3].map(() => app.invoke("large", { waits: true }, ann));
  await until(() => requests.length === 1, "the first call to hold its memory");
  assert.equal((await app.invoke("large", { nests: true }, bob)).result, 2e7);
  assert.equal((await app.invoke("echo", 1, ann)).result, 1);
  assert.equal(requests.length, 1);
  fixture.openGate();
  assert.deepEqual((await Promise.all(calls)).map(({ result }) => result), [2e7, 2e7, 2e7]);
});

Deno.test("anonymous calls share no top-level value and no random sequence", async () => {
  await using app = await startSandbox();
  await app.role("anonymous", [EXECUTE]);
  await app.define(
    "random",
    "const first = Math.random(); export const handler = () => [first, Math.random()]",
  );
  const values = [];
  for (let index = 0; index < 5; index++) {
    values.push(...(await app.invoke("random", {}, null)).result);
  }
  assert.equal(new Set(values).size, 10);
});

Deno.test("native calls, which cannot be preempted, do bounded work", async (t) => {
  await using app = await startSandbox();
  const evaluate = async (body) => {
    const { result, error } = await app.run(body);
    return error ?? result;
  };

  await t.step("a long locale list or tag is a RangeError", async () => {
    const result = await evaluate(`
      const createTags = (length) => Array.from({ length }, (_, index) => "en-x-" + index);
      const getErrorName = (work) => { try { work() } catch ({ name }) { return name } };
      const longTag = "en-x" + "-abcdefg".repeat(5000);
      return [createTags(1000), createTags(3000), { length: 1e6 }, longTag].map((locales) => [
        () => Intl.getCanonicalLocales(locales),
        () => new Intl.NumberFormat(locales),
        () => (1).toLocaleString(locales),
      ].map(getErrorName));`);
    const expectedNames = [null, "RangeError", "RangeError", "RangeError"];
    assert.deepEqual(result, expectedNames.map((name) => Array(3).fill(name)));
  });

  await t.step("collation reorders at most 30 combining marks at a time", async () => {
    const result = await evaluate(String.raw`return [15, 1000].map((count) => {
      const [above, below] = ["\u0301".repeat(count), "\u0316".repeat(count)];
      return ("a" + above + below).localeCompare("a" + below + above, "vi") === 0;
    });`);
    assert.deepEqual(result, [true, false]);
  });

  await t.step("a query string is parsed and formatted whole across batches", async () => {
    const query = "?" + "?a=1+2&&b&".repeat(5000);
    const result = await evaluate(`return String(new URLSearchParams("${query}"))`);
    assert.equal(result, String(new URLSearchParams(query)));
  });
});

Deno.test("a function can catch a stack overflow, and be suspended near one", async () => {
  await using app = await startSandbox();
  const { result, error } = await app.run(`
    const recurse = (depth) => depth > 0 ? recurse(depth - 1) : raisin.nodes.get("products", "/none");
    const map = () => [1].map(map);
    const getErrorMessage = (work) => { try { work() } catch ({ message }) { return message } };
    const overflows = [() => recurse(Infinity), map, () => JSON.parse("[".repeat(1e6))];
    return [...overflows.map(getErrorMessage), recurse(2500)];`);
  assert.deepEqual(error ?? result, [...Array(3).fill("stack overflow"), null]);
});
