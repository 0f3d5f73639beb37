import assert from "node:assert/strict";
import { SYSTEM_PRINCIPAL } from "../../src/access/principal.ts";
import { RAISIN_DECLARATIONS } from "../../src/functions/declarations.ts";
import { REPO } from "../support/currant.ts";
import { EXECUTE, startSandbox } from "../support/sandbox.ts";

Deno.test("the raisin API", async (t) => {
  await using app = await startSandbox();
  const runDirectly = (path, invocation) =>
    app.currant.executor.run({ repo: REPO, branch: "main", workspace: "functions", path }, {
      principal: SYSTEM_PRINCIPAL,
      input: {},
      ...invocation,
    });

  await t.step("reads and writes nodes, with or without await", async () => {
    const { result, error } = await app.run(`
      const { nodes } = raisin, ws = "products";
      nodes.create(ws, "/", { name: "kitchen", node_type: "raisin:Folder" });
      const mug = await nodes.create(ws, "/", { name: "mug", node_type: "a:Item", properties: { n: 1 } });
      nodes.update(ws, "/mug", { properties: { title: "Blue mug" } });
      nodes.updateProperty(ws, "/mug", "n", 2);
      nodes.move(ws, "/mug", "/kitchen");
      return [
        nodes.get(ws, "/mug"),
        nodes.getById(ws, mug.id).properties,
        nodes.getChildren(ws, "/kitchen").map((node) => node.path),
        nodes.query(ws, { where: { n: { gt: 1 } } }).nodes.length,
        nodes.search(ws, { query: "blue" }).hits[0].path,
        nodes.delete(ws, "/kitchen").count,
      ];`);
    const expected = [null, { n: 2, title: "Blue mug" }, ["/kitchen/mug"], 1, "/kitchen/mug", 2];
    assert.deepEqual(result ?? error, expected);
  });

  await t.step("acts as the caller", async () => {
    await app.add("products", "/open", "a:Item", { title: "Cup", cost: 3 });
    await app.add("products", "/secret", "a:Item");
    const ann = await app.userWith("ann", [
      EXECUTE,
      { workspace: "products", path: "open", operations: ["read"], except_fields: ["cost"] },
    ]);
    const { result } = await app.run(
      `let code;
      try { raisin.nodes.delete("products", "/open") } catch (error) { code = error.code }
      return [raisin.context, raisin.nodes.get("products", "/open").properties,
        raisin.nodes.get("products", "/secret"), code]`,
      {},
      ann,
    );
    const context = { repo_id: REPO, branch: "main", actor: "ann" };
    assert.deepEqual(result, [context, { title: "Cup" }, null, "FORBIDDEN"]);
  });

  await t.step("refuses a read-only credential's write", async () => {
    await app.define(
      "write",
      'export const handler = () => raisin.nodes.delete("products", "/open")',
    );
    const principal = { ...SYSTEM_PRINCIPAL, readOnly: true };
    assert.match((await runDirectly("/write", { principal })).error, /read-only/);
  });

  await t.step("names the fault in a bad call, at the line that made it", async () => {
    const { error, logs } = await app.run('\nraisin.nodes.get("products", 5)');
    assert.match(error, /^raisin\.nodes\.get: path: /);
    assert.match(logs[0].message, /index\.js:3\b/);
    assert.match((await app.run('raisin.sql.query("x")')).error, /sql is not part of Currant/);
    assert.match((await app.run("raisin.ai.completion()")).error, /ai is not part of Currant/);
    const deep = "let a = []; for (let i = 0; i < 100; i++) a = [a];";
    assert.match((await app.run(`${deep} raisin.functions.call("/x", a)`)).error, /64 levels/);
    assert.match((await app.run(`${deep} return a`)).error, /64 levels/);
  });

  await t.step("calls other functions, whose throws can be caught", async () => {
    await app.define(
      "half",
      `export function handler({ n }) {
      if (n % 2) throw new Error("Odd");
      return raisin.mcp.result({ content: [{ type: "text", text: String(n / 2) }] });
    }`,
    );
    const { result } = await app.run(`
      try { raisin.functions.execute("/half", { n: 1 }) }
      catch (error) { return [error.message, await raisin.functions.call("/half", { n: 8 })] }`);
    assert.deepEqual(result, ["Odd", 4]);
  });

  await t.step("gives the MCP request, and takes progress and a whole result", async () => {
    await app.define(
      "round",
      `export function handler() {
      raisin.mcp.progress(1, 2, "Half");
      return raisin.mcp.result({ resultType: "input_required", seen: raisin.mcp.request });
    }`,
      { output_schema: { type: "object" } },
    );
    const heard = [];
    const seen = { clientCapabilities: { a: {} }, inputResponses: { b: 1 }, requestState: "c" };
    const mcp = { ...seen, onProgress: (progress) => heard.push(progress) };
    const { kind, result } = await runDirectly("/round", { mcp });
    assert.deepEqual([kind, result], ["result", { resultType: "input_required", seen }]);
    assert.deepEqual(heard, [{ progress: 1, total: 2, message: "Half" }]);
  });

  await t.step("is all declared in raisin.d.ts", async () => {
    const { result } = await app.run(`
      const { sql, ai, ...groups } = raisin;
      return Object.entries(groups).flatMap(([name, group]) => [name, ...Object.keys(group)]);`);
    assert.ok(result.length > 20);
    const missing = result.filter((name) =>
      !new RegExp(`\\b${name}[(:<]`).test(RAISIN_DECLARATIONS)
    );
    assert.deepEqual(missing, []);
  });
});
