import assert from "node:assert/strict";
import { SYSTEM_PRINCIPAL } from "../../../src/access/principal.ts";
import { brief, entriesOf } from "../../support/audit.ts";
import { ADMIN_TOKEN, REPO, until } from "../../support/currant.ts";
import { EXECUTE } from "../../support/sandbox.ts";
import { LOOPBACK_POLICY, startTransactionSandbox } from "../../support/transactions.ts";

Deno.test("raisin.nodes.transaction", async (t) => {
  await using app = await startTransactionSandbox();
  const assertAbsent = async (path) =>
    assert.equal((await app.findNode(path)).code, "NODE_NOT_FOUND");
  const runDirectly = (path, invocation) =>
    app.currant.executor.run({ repo: REPO, branch: "main", workspace: "functions", path }, {
      principal: SYSTEM_PRINCIPAL,
      input: {},
      ...invocation,
    });
  /** Runs `work` during the next `pause()` only. */
  const duringNextPause = (work) => app.onFetch = () => (app.onFetch = () => {}, work());

  await t.step("reads its own writes, and stores the nodes that it returned", async () => {
    const [node, ...observed] = await app.evaluate(`let attemptCount = 0;
      return transaction(() => {
        attemptCount++;
        create("/", "kitchen");
        const { id } = create("/", "mug", { count: 1 });
        setCount("/mug", 2);
        nodes.move(ws, "/mug", "/kitchen");
        setCount("/kitchen/mug", 3);
        create("/kitchen", "cup");
        return [
          nodes.getById(ws, id), nodes.get(ws, "/mug"), nodes.get(ws, "/kitchen").has_children,
          nodes.getChildren(ws, "/kitchen").map(({ name }) => name),
          nodes.query(ws, { where: { count: 3 } }).nodes.length,
          nodes.delete(ws, "/kitchen/cup").count, attemptCount,
        ];
      });`);
    assert.deepEqual(observed, [null, true, ["mug", "cup"], 1, 1, 1]);
    assert.deepEqual([node.version, node.properties], [4, { count: 3 }]);
    assert.deepEqual(await app.findNode("/kitchen/mug"), node);
  });

  await t.step("spans workspaces and awaits, and hides its writes until the commit", async () => {
    let code;
    duringNextPause(async () => code = (await app.findNode("/hidden")).code);
    const result = await app.evaluate(`return await transaction(async () => {
      create("/", "hidden");
      await pause();
      await new Promise((resolve) => setTimeout(resolve, 1));
      return nodes.create("raisin:access_control", "/groups", { name: "g", node_type: "raisin:Group" }).path;
    });`);
    assert.deepEqual([result, code], ["/groups/g", "NODE_NOT_FOUND"]);
    assert.equal((await app.findNode("/hidden")).name, "hidden");
  });

  await t.step("stores nothing after a throw, and later writes commit by themselves", async () => {
    const messages = await app.evaluate(`const messages = [];
      const fail = () => { create("/", "thrown"); throw new Error("failed") };
      try { transaction(fail) } catch ({ message }) { messages.push(message) }
      await transaction(async () => { await 0; fail() }).catch(({ message }) => messages.push(message));
      create("/", "later");
      return messages;`);
    assert.deepEqual(messages, ["failed", "failed"]);
    await assertAbsent("/thrown");
    assert.equal((await app.findNode("/later")).name, "later");
  });

  await t.step("cancels the branches that still wait when the callback throws", async () => {
    app.onFetch = () => {};
    const result = await app.evaluate(`
      const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
      const controller = new AbortController();
      const earlier = Promise.all([fetch(url), sleep(1)]).then(() => create("/", "earlier").name);
      const waits = {
        timer: () => sleep(1),
        fetch: () => fetch(url),
        queued: () => Promise.any(Array.from({ length: 70 }, () => fetch(url))),
        aborted: () => fetch(url, { signal: controller.signal }).catch(() => {}),
        jobs: async () => { for (let index = 0; index < 50; index++) await 0 },
      };
      const message = await transaction(() => Promise.all([
        ...Object.entries(waits).map(([name, wait]) => wait().then(() => create("/", "branch-" + name))),
        Promise.reject(new Error("failed")),
      ])).catch(({ message }) => message);
      controller.abort();
      await Promise.all([fetch(url), sleep(20)]);
      const names = nodes.getChildren(ws, "/").map(({ name }) => name);
      return [message, await earlier, names.filter((name) => name.startsWith("branch-"))];`);
    assert.deepEqual(result, ["failed", "earlier", []]);
  });

  await t.step("keeps a discarded attempt's branches out of the next attempt", async () => {
    await app.add("products", "/restocked", "a:Item", { count: 0 });
    duringNextPause(() => app.evaluate(`setCount("/restocked", 1)`));
    const result = await app.evaluate(`await transaction(() => Promise.all([
        new Promise((resolve) => setTimeout(resolve, 1))
          .then(() => setCount("/restocked", getCount("/restocked") + 10)),
        (async () => { if (getCount("/restocked") === 0) { pause(); throw new Error("empty") } })(),
      ]));
      return getCount("/restocked");`);
    assert.equal(result, 11);
  });

  await t.step("stores nothing after a timeout, or if the sandbox runs out of memory", async () => {
    const run = (body, resource_limits) =>
      app.run(`${app.prelude} transaction(() => { create("/", "ended"); ${body} })`, {
        resource_limits,
      });
    assert.match((await run("for (;;);", { timeout_ms: 500 })).error, /timed out/);
    const allocate = "const all = []; for (;;) all.push(new Uint8Array(1e6))";
    assert.match((await run(allocate, { max_memory_bytes: 2 ** 24 })).error, /memory/);
    await assertAbsent("/ended");
  });

  await t.step("stores nothing after the client disconnects", async () => {
    const code = `${app.prelude}
      export const handler = () => transaction(() => { create("/", "abandoned"); pause() })`;
    await app.define("abandon", code, LOOPBACK_POLICY);
    const client = new AbortController();
    const findEntry = async () => (await entriesOf(app)).find(({ name }) => /abandon$/.test(name));
    duringNextPause(() => (client.abort(), until(findEntry, "the call to end")));
    await assert.rejects(fetch(`${app.url}/api/functions/${REPO}/abandon/invoke`, {
      method: "POST",
      headers: { authorization: `Bearer ${ADMIN_TOKEN}` },
      body: "{}",
      signal: client.signal,
    }));
    await until(findEntry, "the call to end");
    await assertAbsent("/abandoned");
  });

  await t.step("stores nothing after a 2025-era client disconnects", async () => {
    const code = `${app.prelude} export function handler() {
      try { transaction(() => { create("/", "legacy"); pause() }) } finally { create("/", "finished") }
    }`;
    await app.define("legacy", code, LOOPBACK_POLICY);
    const url = await app.server("s", { tools: [{ function: "/legacy" }] });
    const client = new AbortController();
    // Deno can miss a disconnect until the response has begun, which the first heartbeat does.
    // The server has seen it by the time that it answers a later write.
    duringNextPause(async () => {
      await response;
      client.abort();
      await app.add("products", "/marker", "a:Item");
    });
    const response = fetch(url, {
      method: "POST",
      headers: { authorization: `Bearer ${ADMIN_TOKEN}`, accept: "text/event-stream" },
      body: JSON.stringify({
        jsonrpc: "2.0",
        id: 1,
        method: "tools/call",
        params: { name: "legacy" },
      }),
      signal: client.signal,
    });
    await assert.rejects(response.then((started) => started.text()));
    await until(async () => (await app.findNode("/finished")).id, "the function to end");
    await assertAbsent("/legacy");
  });

  await t.step("does not block writes while it waits, and retries after a conflict", async () => {
    await app.add("products", "/stock", "a:Item", { count: 1 });
    duringNextPause(() => app.evaluate(`transaction(() => setCount("/stock", 10))`));
    const counts = await app.evaluate(`const counts = [];
      transaction(() => { counts.push(getCount("/stock")); setCount("/stock", counts.at(-1) + 1); pause() });
      return [...counts, getCount("/stock")];`);
    assert.deepEqual(counts, [1, 10, 11]);
  });

  await t.step("lets other transactions proceed while a retry waits", async () => {
    await app.add("products", "/contended", "a:Item", { count: 0 });
    const increment = `setCount("/contended", getCount("/contended") + 1)`;
    // The second pause is in a retry, which holds the lock that the other transaction needs.
    let pauseCount = 0;
    app.onFetch = () => ++pauseCount <= 2 && app.evaluate(`transaction(() => ${increment})`);
    const body = `return transaction(() => { const node = ${increment}; pause(); return node })`;
    assert.deepEqual([(await app.evaluate(body)).properties.count, pauseCount], [3, 3]);
  });

  await t.step("treats phantoms as conflicts, and unrelated writes as none", async () => {
    await app.add("products", "/list", "a:Item");
    const cases = [
      [`nodes.getChildren(ws, "/list")`, "/list/first", 2],
      [`nodes.query(ws, { where: { color: "red" } })`, "/red", 2],
      [`nodes.get(ws, "/absent")`, "/absent", 2],
      [`getErrorCode(() => nodes.delete(ws, "/missing"))`, "/missing", 2],
      [`nodes.query(ws, { where: { color: "blue" } })`, "/unrelated", 1],
    ];
    for (const [read, path, expected] of cases) {
      duringNextPause(() => app.add("products", path, "a:Item", { color: "red" }));
      const attemptCount = await app.evaluate(`let attemptCount = 0;
        return transaction(() => { ${read}; pause(); setCount("/stock", 0); return ++attemptCount });`);
      assert.equal(attemptCount, expected, read);
    }
  });

  await t.step("retries a callback that threw after inconsistent reads", async () => {
    duringNextPause(() => app.patch("products", "/stock", { count: 7 }));
    const count = await app.evaluate(`return transaction(() => {
      const count = getCount("/stock");
      pause();
      if (getCount("/stock") !== count) throw new Error("inconsistent");
      return count;
    });`);
    assert.equal(count, 7);
  });

  await t.step("fails at the call that would fail outside it, and can go on", async () => {
    await app.add("raisin:system", "/node-types/a:Part", "raisin:NodeType", {
      properties: [{ name: "sku", type: "String", unique: true, required: true }],
    });
    const codes = await app.evaluate(`let attemptCount = 0;
      return transaction(() => {
        attemptCount++;
        create("/", "bolt", { sku: "1" }, "a:Part");
        return [...[
          () => create("/", "bolt"),
          () => create("/", "nut", { sku: "1" }, "a:Part"),
          () => create("/", "nut", {}, "a:Part"),
          () => create("/nowhere", "nut"),
          () => nodes.update(ws, "/bolt", { properties: {}, if_id: "other", if_version: 9 }),
          () => nodes.get("unknown", "/"),
          () => nodes.create("functions", "/", { name: "f", node_type: "raisin:Function", properties: { mcp_proxy: {} } }),
          () => nodes.updateProperty(ws, "/bolt", "sku", "2"),
          () => create("/", "nut", { sku: "1" }, "a:Part"),
          () => nodes.updateProperty(ws, "/nut", "sku", "2"),
          () => create("/", "washer", { sku: "1" }, "a:Part"),
        ].map(getErrorCode), attemptCount];
      });`);
    assert.deepEqual(codes, [
      ...["NODE_ALREADY_EXISTS", "VALIDATION_FAILED", "VALIDATION_FAILED", "NODE_NOT_FOUND"],
      ...["VERSION_CONFLICT", "WORKSPACE_NOT_FOUND", "FORBIDDEN", null, null, "VALIDATION_FAILED"],
      // The failed update released the value of /nut before it failed, and that was undone.
      ...["VALIDATION_FAILED", 1],
    ]);
  });

  await t.step("applies a node type that it declares", async () => {
    const codes = await app.evaluate(`return transaction(() => {
      const declare = (name, property) => nodes.create("raisin:system", "/node-types",
        { name, node_type: "raisin:NodeType", properties: { properties: [property] } });
      return [
        () => declare("a:Item", { name: "color", type: "String", unique: true }),
        () => declare("a:Tool", { name: "size", type: "Number", required: true }),
        () => create("/", "saw", {}, "a:Tool"),
      ].map(getErrorCode);
    });`);
    assert.deepEqual(codes, ["VALIDATION_FAILED", null, "VALIDATION_FAILED"]);
  });

  await t.step("has the caller's rights, and audits refusals and committed writes", async () => {
    const operations = ["read", "create"];
    const ann = await app.userWith("ann", [EXECUTE, {
      workspace: "products",
      path: "own-*",
      operations,
    }]);
    const observed = await app.evaluate(
      `getErrorCode(() => transaction(() => { create("/", "own-undone"); throw new Error() }));
      return transaction(() => [create("/", "own-kept").created_by, nodes.get(ws, "/stock"),
        getErrorCode(() => create("/", "foreign"))]);`,
      ann,
    );
    assert.deepEqual(observed, ["ann", null, "FORBIDDEN"]);
    const entries = await entriesOf(app, { user: "ann", kind: "write" });
    assert.deepEqual(entries.map((entry) => `${brief(entry)} ${entry.target}`), [
      "ann write raisin.nodes.create denied products:/foreign",
      "ann write raisin.nodes.create ok products:/own-kept",
    ]);
  });

  await t.step("lets a read-only credential read, and not write", async () => {
    const code = `${app.prelude} export const handler = () =>
      transaction(() => [getCount("/stock"), getErrorCode(() => setCount("/stock", 0))])`;
    await app.define("read-only", code);
    const principal = { ...SYSTEM_PRINCIPAL, readOnly: true };
    assert.deepEqual((await runDirectly("/read-only", { principal })).value, [7, "FORBIDDEN"]);
  });

  await t.step("refuses nested transactions, function calls and searches", async () => {
    const cases = [
      ["transaction(() => {})", /cannot nest/],
      [`raisin.functions.call("/read-only")`, /Calling a function is not allowed/],
      [`nodes.search(ws, { query: "mug" })`, /search is not allowed/],
      ["transaction(5)", /callback must be a function/],
    ];
    for (const [call, expected] of cases) {
      const body = `transaction(() => { create("/", "refused"); ${call} })`;
      assert.match(await app.evaluate(body), expected);
    }
    await assertAbsent("/refused");
  });

  await t.step("validates a slow query on the scanner, and finds its phantoms", async () => {
    const { scanner } = app.currant.content.store;
    const { all } = scanner;
    let scanCount = 0;
    scanner.all = async (...args) => {
      if (args[1]?.some((value) => String(value).includes("green"))) scanCount++;
      // The latency of a slow query.
      await new Promise((resolve) => setTimeout(resolve, 30));
      return all.apply(scanner, args);
    };
    using _ = { [Symbol.dispose]: () => scanner.all = all };
    duringNextPause(() => app.add("products", "/green", "a:Item", { color: "green" }));
    const counts = await app.evaluate(`const counts = [];
      transaction(() => { counts.push(nodes.query(ws, { where: { color: "green" } }).nodes.length); pause() });
      return counts;`);
    assert.deepEqual(counts, [0, 1]);
    assert.ok(scanCount >= 4, `${scanCount} scans for two attempts and their validations`);
  });

  await t.step("executes a number of writes that is linear in its calls", async () => {
    const { rules } = app.currant.content;
    let writeCount = 0;
    rules.set("a:Counted", () => void writeCount++);
    const count = await app.evaluate(`return transaction(() => {
      create("/", "batch", { count: 0 }, "a:Counted");
      for (let index = 0; index < 40; index++) {
        create("/batch", "n" + index, {}, "a:Counted");
        setCount("/stock", getCount("/stock") + 1);
      }
      create("/", "total", { count: 0 }, "a:Counted");
      for (let index = 0; index < 40; index++) setCount("/total", index);
      return getCount("/stock");
    });`);
    assert.equal(count, 47);
    assert.ok(writeCount <= 3 * 82, `${writeCount} writes`);
  });
});

Deno.test("raisin.nodes.readAsset returns the bytes that the caller may read", async () => {
  await using app = await startTransactionSandbox();
  await app.upload("products", "/files/data.bin", Uint8Array.of(0, 255, 128));
  const observed = await app.evaluate(`const bytes = nodes.readAsset(ws, "/files/data.bin");
    return [bytes instanceof Uint8Array, [...bytes],
      getErrorCode(() => nodes.readAsset(ws, "/files")),
      transaction(() => (nodes.move(ws, "/files/data.bin", "/"), [...nodes.readAsset(ws, "/data.bin")]))];`);
  assert.deepEqual(observed, [true, [0, 255, 128], "VALIDATION_FAILED", [0, 255, 128]]);
  const read = `return getErrorCode(() => nodes.readAsset(ws, "/data.bin"))`;
  assert.equal(await app.evaluate(read, await app.userWith("ann", [EXECUTE])), "NODE_NOT_FOUND");
  const withoutFile = { workspace: "products", operations: ["read"], except_fields: ["file"] };
  const bob = await app.userWith("bob", [EXECUTE, withoutFile]);
  assert.equal(await app.evaluate(read, bob), "VALIDATION_FAILED");
});
