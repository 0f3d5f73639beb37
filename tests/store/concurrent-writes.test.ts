import assert from "node:assert/strict";
import { SYSTEM_PRINCIPAL } from "../../src/access/principal.ts";
import { parentOf } from "../../src/content/paths.ts";
import { PRODUCTS, startShop } from "../support/content.ts";

const NAMES = [..."abcd"];

function createRandom(seed) {
  return (limit) => (seed = seed * 48_271 % 2_147_483_647) % limit;
}

/** Few names and values, so that most operations conflict with others of their batch. */
function drawOperation(random) {
  const drawPath = (minDepth) =>
    "/" + Array.from({ length: minDepth + random(2) }, () => NAMES[random(NAMES.length)]).join("/");
  const [path, parentPath, properties] = [drawPath(1), drawPath(0), { sku: `sku-${random(25)}` }];
  const node = { name: NAMES[random(NAMES.length)], node_type: "shop:Item", properties };
  const create = { hint: { parentPath, node }, run: (editor) => editor.create(parentPath, node) };
  return [
    create,
    create,
    create,
    { hint: { path }, run: (editor) => editor.update(path, { properties }) },
    { hint: { path }, run: (editor) => editor.update(path, { properties: { color: "red" } }) },
    { hint: { path }, run: (editor) => editor.delete(path) },
    { hint: { path, parentPath }, run: (editor) => editor.move(path, parentPath) },
    { hint: { path }, run: (editor) => editor.reorder(path, { position: 0 }) },
  ][random(8)];
}

function drawWrite(random) {
  const operations = Array.from({ length: random(4) === 0 ? 2 : 1 }, () => drawOperation(random));
  const [isAborted, hasHint] = [random(8) === 0, random(6) > 0];
  return {
    hint: hasHint ? operations[0].hint : undefined,
    async run(editor) {
      const results = [];
      for (const { run } of operations) results.push(await run(editor));
      if (isAborted) throw new Error("Aborted after its operations.");
      return results;
    },
  };
}

const UNSTABLE_FIELDS = ["id", "created_at", "updated_at", "workspace"];

function describeOutcome(outcome) {
  return outcome.then(
    (value) => JSON.stringify(value, (key, field) => UNSTABLE_FIELDS.includes(key) ? 0 : field),
    (error) => error.message.replace(/workspace "\w+"/, ""),
  );
}

async function dumpWorkspace({ store, content }, workspace) {
  const { id } = (await content.layout(PRODUCTS)).spaces.get(workspace);
  const nodes = await store.reader.all(
    `SELECT n.path, n.position, n.version, n.properties, coalesce(p.path, '/'),
       (SELECT count(*) FROM unique_values u WHERE u.space = n.space AND u.node_id = n.id)
     FROM nodes n LEFT JOIN nodes p ON p.space = n.space AND p.id = n.parent_id
     WHERE n.space = ? ORDER BY n.path`,
    [id],
  );
  for (const [path, , , , parentPath, claimCount] of nodes) {
    assert.deepEqual([parentPath, claimCount], [parentOf(path), 1]);
  }
  const claims = await store.reader.all(
    "SELECT value FROM unique_values WHERE space = ? ORDER BY 1",
    [id],
  );
  return { nodes, claims };
}

for (const seed of [1, 20_270_108]) {
  Deno.test(`concurrent conflicting writes equal the same writes one at a time, seed ${seed}`, async () => {
    await using shop = await startShop();
    const { content, store } = shop.currant;
    await shop.declare("shop:Item", {
      properties: [{ name: "sku", type: "String", unique: true }],
    });
    await content.transact(
      SYSTEM_PRINCIPAL,
      PRODUCTS,
      (branch) => branch.putWorkspace("serial", {}),
    );
    const logs = { products: [], serial: [] };
    let largestCommit = 0;
    store.onChange((changes) => {
      largestCommit = Math.max(largestCommit, changes.length);
      for (const { workspace, kind, path } of changes) logs[workspace]?.push(`${kind} ${path}`);
    });
    const random = createRandom(seed);
    for (let round = 0; round < 6; round++) {
      const writes = Array.from({ length: 40 }, () => drawWrite(random));
      const outcomes = [];
      for (const { run, hint } of writes) {
        outcomes.push(describeOutcome(content.edit(SYSTEM_PRINCIPAL, PRODUCTS, run, { hint })));
        // Some writes then arrive while a batch is running.
        if (random(10) === 0) await new Promise(setImmediate);
      }
      const actual = await Promise.all(outcomes);
      const expected = [];
      for (const { run } of writes) {
        const serial = { ...PRODUCTS, workspace: "serial" };
        expected.push(await describeOutcome(content.edit(SYSTEM_PRINCIPAL, serial, run)));
      }
      assert.deepEqual(actual, expected);
      assert.deepEqual(
        await dumpWorkspace(shop.currant, "products"),
        await dumpWorkspace(shop.currant, "serial"),
      );
    }
    assert.deepEqual(logs.products, logs.serial);
    assert.ok(logs.products.length > 30 && largestCommit > 1);
  });
}

Deno.test("a buffered statement that fails rejects only its own write", async () => {
  await using shop = await startShop();
  const outcomes = await Promise.allSettled(
    NAMES.map((name) =>
      shop.currant.content.transact(SYSTEM_PRINCIPAL, PRODUCTS, async ({ editor, transaction }) => {
        await (await editor("products")).create("/", { name, node_type: "T" });
        if (name === "b") {
          await transaction.db.send("INSERT INTO repos VALUES (?, '')", [PRODUCTS.repo]);
        }
      })
    ),
  );
  assert.deepEqual(NAMES.filter((_, index) => outcomes[index].status === "rejected"), ["b"]);
  assert.deepEqual(await shop.paths(), ["/a", "/c", "/d"]);
});
