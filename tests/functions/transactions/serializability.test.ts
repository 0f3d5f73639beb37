import assert from "node:assert/strict";
import * as fc from "fast-check";
import { addFunction } from "../../support/audit.ts";
import { startNodes } from "../../support/cluster.ts";
import { REPO } from "../../support/currant.ts";
import { ON_POSTGRES } from "../../support/databases.ts";
import { startSandbox } from "../../support/sandbox.ts";
import { INCREMENT, PRELUDE } from "../../support/transactions.ts";

const CALL_COUNT = 200;

async function assertIncrementsConverge(instances) {
  const [first] = instances;
  await first.add("products", "/counter", "a:Item", { count: 0 });
  await first.add("functions", "/increment", "raisin:Function");
  await first.add("functions", "/increment/index.js", "raisin:Asset", { code: INCREMENT });
  const replies = await Promise.all(
    Array.from({ length: CALL_COUNT }, (_, index) =>
      instances[index % instances.length].ok(
        "POST",
        `/api/functions/${REPO}/increment/invoke`,
        {},
      )),
  );
  assert.deepEqual(
    replies.map(({ result, error }) => error ?? result.count).sort((a, b) => a - b),
    Array.from({ length: CALL_COUNT }, (_, index) => index + 1),
  );
  const counter = await first.ok("GET", first.nodeUrl("products", "/counter"));
  assert.equal(counter.properties.count, CALL_COUNT);
  const attemptCount = replies.reduce((sum, { result }) => sum + result.attemptCount, 0);
  assert.ok(attemptCount <= (2 + instances.length) * CALL_COUNT, `${attemptCount} attempts`);
}

Deno.test("concurrent increments all count, in a linear number of attempts", async () => {
  await using app = await startSandbox();
  await assertIncrementsConverge([app]);
});

Deno.test(
  "concurrent increments all count across a cluster",
  { ignore: !ON_POSTGRES },
  async () => {
    await using instances = await startNodes(2);
    await assertIncrementsConverge(instances);
  },
);

/** Runs `input.steps` beneath `input.root`, and returns what each one observed. */
const INTERPRETER = `${PRELUDE}
  const { root, steps, isTransactional, shouldThrow } = input;
  const describe = ({ path, version, has_children, properties }) =>
    [path.slice(root.length), version, has_children, properties.count];
  let sum, observations;
  const actions = {
    get: (path) => { const node = nodes.get(ws, path); sum += node?.properties.count ?? 0; return node && describe(node) },
    list: (path) => nodes.getChildren(ws, path).map(describe),
    query: () => nodes.query(ws, { parent_path: root, where: { count: { gt: 1 } } }).nodes.map(describe),
    create: (path) => describe(create(path.slice(0, -2), path.at(-1), { count: sum })),
    update: (path) => describe(setCount(path, sum)),
    move: (path, parent) => describe(nodes.move(ws, path, parent)),
    delete: (path) => nodes.delete(ws, path).count,
  };
  async function runSteps() {
    [sum, observations] = [1, []];
    for (const { action, path, parent } of steps) {
      await new Promise((resolve) => setTimeout(resolve, isTransactional ? 1 : 0));
      try { observations.push(actions[action](root + path, root + parent)) }
      catch (error) { observations.push(error.code) }
    }
    if (shouldThrow) throw new Error("rollback");
  }
  await (isTransactional ? transaction(runSteps) : runSteps()).catch((error) => {
    if (error.message !== "rollback") throw error;
  });
  return observations;`;

const PATHS = ["/a", "/b", "/c", "/a/b", "/a/c", "/b/a"];
const stepArbitrary = fc.record({
  action: fc.constantFrom("get", "list", "query", "create", "update", "update", "move", "delete"),
  path: fc.constantFrom(...PATHS),
  parent: fc.constantFrom("", "/a", "/b"),
});
const programArbitrary = fc.record({
  steps: fc.array(stepArbitrary, { minLength: 3, maxLength: 7 }),
  shouldThrow: fc.constantFrom(false, false, false, true),
});

function listPermutations(items) {
  if (items.length <= 1) return [items];
  return items.flatMap((item, index) =>
    listPermutations(items.toSpliced(index, 1)).map((rest) => [item, ...rest])
  );
}

Deno.test("concurrent transactions equal some serial run of plain calls", async () => {
  await using app = await startSandbox();
  await addFunction(app, "interpret", INTERPRETER);
  async function run(input) {
    const { result, error } = await app.invoke("interpret", input);
    assert.equal(error, undefined);
    return result;
  }
  let rootCount = 0;
  const createSteps = (action, paths) => paths.map((path) => ({ action, path }));
  async function createTree() {
    const root = `/tree-${rootCount++}`;
    await app.add("products", root, "a:Item");
    await run({ root, steps: createSteps("create", ["/a", "/b", "/a/c"]) });
    return root;
  }
  const readTree = (root) => run({ root, steps: createSteps("list", ["", ...PATHS]) });

  /** A rolled-back program leaves no state, so it is replayed on a tree of its own. */
  async function matchesOrder(order) {
    const root = await createTree();
    for (const [index, { steps, shouldThrow, observations }] of order.programs.entries()) {
      const target = shouldThrow ? await createTree() : root;
      for (const earlier of shouldThrow ? order.programs.slice(0, index) : []) {
        if (!earlier.shouldThrow) await run({ root: target, steps: earlier.steps });
      }
      if (JSON.stringify(await run({ root: target, steps })) !== observations) return false;
    }
    return JSON.stringify(await readTree(root)) === order.finalTree;
  }

  await fc.assert(
    fc.asyncProperty(fc.array(programArbitrary, { minLength: 3, maxLength: 3 }), async (inputs) => {
      const root = await createTree();
      const completed = [];
      await Promise.all(inputs.map(async (program) => {
        const observations = await run({ ...program, root, isTransactional: true });
        completed.push({ ...program, observations: JSON.stringify(observations) });
      }));
      const finalTree = JSON.stringify(await readTree(root));
      for (const programs of listPermutations(completed)) {
        if (await matchesOrder({ programs, finalTree })) return;
      }
      assert.fail(`No serial order gives ${JSON.stringify({ completed, finalTree })}`);
    }),
    { seed: 1, numRuns: ON_POSTGRES ? 10 : 20, endOnFailure: true },
  );
});
