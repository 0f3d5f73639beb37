import assert from "node:assert/strict";
import { Buffer } from "node:buffer";
import { compileGrant, permissionSchema } from "../../../src/access/grants.ts";
import { createPrincipal, SYSTEM_PRINCIPAL } from "../../../src/access/principal.ts";
import { backUp } from "../../../src/backups/back-up.ts";
import { restore } from "../../../src/backups/restore.ts";
import { MIN_ON_DEMAND_NODES } from "../../../src/content/indexes/index-manager.ts";
import { queryNodes, querySchema } from "../../../src/content/query/query.ts";
import { searchText } from "../../../src/content/search/fulltext.ts";
import { advanceBuild, createIndex, listIndexes } from "../../../src/store/indexes/definitions.ts";
import { emptyTarget, inDatabase } from "../../support/backups.ts";
import { BRANCHES, onBranch } from "../../support/branches.ts";
import { startNodes } from "../../support/cluster.ts";
import { ACCESS, assertRefused, PRODUCTS, startShop } from "../../support/content.ts";
import { MASTER_KEY, REPO, startCurrant, until } from "../../support/currant.ts";
import { ON_POSTGRES } from "../../support/databases.ts";
import { copyReader, editProducts, recordStatements } from "../../support/indexes.ts";
import { postgresTest } from "../../support/services.ts";

const PRICE = { name: "price", type: "Number", index: true };
const OWN_ROWS = {
  workspace: "products",
  operations: ["read"],
  condition: "node.owner == auth.user_id",
};

function seedItems(shop, count) {
  return editProducts(shop, async (editor) => {
    for (let number = 0; number < count; number++) {
      const [name, node_type] = [`n${String(number).padStart(4, "0")}`, `T${number % 2}`];
      const owner = number % 120 === 0 ? "ann" : "bob";
      const properties = { sku: `S${number}`, price: number % 3, owner, title: "mug" };
      await editor.create("/", { name, node_type, properties });
    }
  });
}

/** The ready indexes that a query of `workspace` can use, as this instance has cached them. */
async function listReady({ currant }, workspace = PRODUCTS) {
  const { indexes } = await currant.content.read(SYSTEM_PRINCIPAL, workspace);
  return indexes.ready
    .map(({ field, byType }) => `${field.column ?? field.keys}${byType ? " by type" : ""}`).sort();
}

function waitUntilReady(shop, expected, workspace) {
  return until(
    async () => String(await listReady(shop, workspace)) === String(expected),
    `the indexes ${expected}`,
  );
}

async function countEntries({ currant }) {
  return (await currant.store.reader.get("SELECT count(*) FROM index_entries"))[0];
}

/** Runs `work` with a reader that has no scanner, and returns its result and statements. */
async function runWithoutScanner({ currant }, principal, work, workspace = PRODUCTS) {
  const reader = await currant.content.read(principal, workspace);
  const statements = [];
  const scanner = { all: (text) => assert.fail(`The scanner was asked for: ${text}`) };
  const db = recordStatements(reader.db, statements);
  const result = await work(copyReader(reader, { db, scanner }));
  return { result, statements, rows: statements.flatMap(({ rows }) => rows) };
}

function queryWithoutScanner(shop, query, principal = SYSTEM_PRINCIPAL, workspace = PRODUCTS) {
  const work = (reader) => queryNodes(reader, querySchema.parse(query));
  return runWithoutScanner(shop, principal, work, workspace);
}

Deno.test("an indexed query is one statement that reads only its page", async (test) => {
  await using shop = await startShop();
  await seedItems(shop, 1200);
  await shop.declare("T0", { properties: [PRICE, { name: "sku", type: "String", unique: true }] });
  await shop.role("owner", [OWN_ROWS]);
  await waitUntilReady(shop, ["owner", "price", "price by type", "sku", "sku by type"]);
  const auth = { user_id: "ann", roles: [], groups: [], is_anonymous: false };
  const grant = compileGrant("owner", permissionSchema.parse(OWN_ROWS));
  const ann = createPrincipal(REPO, auth, [grant]);

  async function assertCost(query, nodeCount, rowCount, principal) {
    const { result, statements, rows } = await queryWithoutScanner(shop, query, principal);
    const counts = [result.nodes.length, statements.length, rows.length];
    assert.deepEqual(counts, [nodeCount, 1, rowCount], JSON.stringify(query));
    const [{ text, params }] = statements;
    const plan = await shop.currant.store.reader
      .all(`EXPLAIN ${ON_POSTGRES ? "" : "QUERY PLAN"} ${text}`, params);
    assert.doesNotMatch(plan.join("\n"), /SCAN (n|nodes|index_entries)\b|Seq Scan/);
    return result;
  }
  for (const node_type of [undefined, "T0"]) {
    await assertCost({ node_type, where: { sku: "S700" } }, 1, 1);
    await assertCost({ node_type }, 10, 10, ann);
    for (const order_by of ["price", "-price"]) {
      const query = { node_type, order_by, limit: 20 };
      const { next_cursor: cursor } = await assertCost(query, 20, 21);
      await assertCost({ ...query, cursor }, 20, 21);
      await assertCost({ ...query, where: { price: { gte: 1, lte: 1 } } }, 20, 21);
      const listed = { ...query, where: { price: { in: [1, 7] } } };
      await assertCost(
        { ...listed, cursor: (await assertCost(listed, 20, 21)).next_cursor },
        20,
        21,
      );
    }
    const { result, rows } = await queryWithoutScanner(shop, {
      node_type,
      where: { path: "/n0700" },
    });
    assert.deepEqual([result.nodes.length, rows.length], [1, 3]);
  }

  await test.step("an owner's sort and search read nobody else's node", async () => {
    const search = (reader) => searchText(reader, { query: "mug", limit: 20 });
    const searched = await runWithoutScanner(shop, ann, search);
    const sorted = await queryWithoutScanner(shop, { order_by: "-title" }, ann);
    assert.deepEqual([searched.result.length, sorted.result.nodes.length], [10, 10]);
    assert.doesNotMatch(JSON.stringify([searched.rows, sorted.rows]), /bob/);
  });

  await test.step("a node's own field is indexed once a query has scanned for it", async () => {
    const query = { order_by: "-created_at", where: { name: "n0007" } };
    assert.ok(MIN_ON_DEMAND_NODES < 1200);
    assert.deepEqual(await shop.paths(query), ["/n0007"]);
    await until(async () => (await listReady(shop)).length === 7, "two more indexes");
    assert.equal((await queryWithoutScanner(shop, query)).result.nodes.length, 1);
    await assertCost({ order_by: "-created_at", limit: 20 }, 20, 21);
  });

  await test.step("so is a field that a grant compares with a constant", async () => {
    const key = await shop.userWith("cy", [{ ...OWN_ROWS, condition: "node.title == 'cup'" }]);
    await shop.currant.content.indexes.catchUp();
    assert.ok(!(await listReady(shop)).includes("title"));
    assert.deepEqual(await shop.paths({}, key), []);
    await until(async () => (await listReady(shop)).includes("title"), "the index of title");
  });
});

Deno.test("indexes follow their declarations on each branch", async () => {
  await using shop = await startShop();
  await seedItems(shop, 30);
  await shop.declare("T0", { properties: [PRICE] });
  await shop.role("owner", [OWN_ROWS]);
  await shop.ok("POST", BRANCHES, { name: "draft" });
  const draft = { ...PRODUCTS, branch: "draft" };
  const all = ["owner", "price", "price by type"];
  await waitUntilReady(shop, all, draft);

  await onBranch(shop, "draft").patch("/n0001", { price: 99 });
  const findPaths = async (workspace) =>
    (await queryWithoutScanner(shop, { where: { price: 99 } }, undefined, workspace))
      .result.nodes.map(({ path }) => path);
  assert.deepEqual([await findPaths(PRODUCTS), await findPaths(draft)], [[], ["/n0001"]]);
  await shop.ok("POST", `${BRANCHES}/draft/merge`);
  assert.deepEqual(await findPaths(PRODUCTS), ["/n0001"]);

  await shop.ok("DELETE", shop.nodeUrl("raisin:system", "/node-types/T0"));
  await waitUntilReady(shop, ["owner"]);
  assert.deepEqual(await listReady(shop, draft), all);
  await shop.ok("DELETE", `${BRANCHES}/draft`);
  await until(async () => await countEntries(shop) === 30, "only the entries of owner");
  await shop.ok("DELETE", shop.nodeUrl(ACCESS, "/roles/owner"));
  await until(async () => (await listIndexes(shop.currant.store.reader)).length === 0, "no index");
  assert.equal(await countEntries(shop), 0);
});

Deno.test("a build continues after a restart, and starts again after a restore", async () => {
  await using shop = await startShop();
  const { content, store } = shop.currant;
  content.indexes.stop();
  await seedItems(shop, 30);
  await shop.declare("T0", { properties: [PRICE] });
  const { space } = await content.read(SYSTEM_PRINCIPAL, PRODUCTS);
  await store.writeIn(REPO, async ({ db }) => {
    await createIndex(db, REPO, { space: space.id, field: { keys: ["price"] }, byType: false });
    assert.equal(await advanceBuild(db, (await listIndexes(db))[0], 10), false);
  });
  await shop.restart();
  await waitUntilReady(shop, ["price", "price by type"]);
  assert.equal(await countEntries(shop), 60);

  await using target = await emptyTarget(ON_POSTGRES ? "PostgreSQL" : "SQLite");
  const backup = Buffer.concat(await Array.fromAsync(backUp(shop.currant.store)));
  await Deno.writeFile(target.file(), backup);
  await inDatabase(target.store, ({ writer }) => restore(writer, target.file()));
  const secrets = { masterKey: ON_POSTGRES ? MASTER_KEY : undefined };
  await using restored = await startCurrant({ store: target.store }, secrets);
  await waitUntilReady(restored, ["price", "price by type"]);
  assert.equal(await countEntries(restored), 60);
});

Deno.test("index must be a boolean, and spelled correctly", async () => {
  await using shop = await startShop();
  for (const property of [{ index: "yes" }, { indx: true }]) {
    const node = {
      node_type: "raisin:NodeType",
      properties: { properties: [{ name: "price", ...property }] },
    };
    const reply = await shop.request("POST", shop.nodeUrl("raisin:system", "/node-types/T"), node);
    assertRefused(reply, 400, "VALIDATION_FAILED", /index/);
  }
});

Deno.test("a node whose entry is too large for PostgreSQL is still found", async () => {
  await using shop = await startShop();
  await shop.declare("T0", { properties: [{ name: "title", type: "String", index: true }] });
  await waitUntilReady(shop, ["title", "title by type"]);
  const createText = (length, base) =>
    String.fromCodePoint(
      ...crypto.getRandomValues(new Uint8Array(length)).values().map((byte, index) =>
        base + 80 * byte + index % 80
      ),
    );
  const path = Array.from({ length: 4 }, () => `/${createText(125, 0x20000)}`).join("");
  const title = createText(256, 0x20000);
  await shop.item(path, { title }, "T0");
  assert.deepEqual(await shop.paths({ where: { title } }), [path]);
  assert.equal((await shop.paths({ order_by: "title" }))[0], path);
  await shop.ok("DELETE", shop.nodeUrl("products", path));
  assert.deepEqual((await queryWithoutScanner(shop, { where: { title } })).result.nodes, []);
});

postgresTest("each instance of a cluster uses and maintains an index", async () => {
  await using instances = await startNodes(2);
  const [first, second] = instances;
  const declaration = { properties: [PRICE] };
  const declared = first.add("raisin:system", "/node-types/T0", "raisin:NodeType", declaration);
  await Promise.all([declared, seedItems(second, 300)]);
  for (const instance of instances) await waitUntilReady(instance, ["price", "price by type"]);
  await second.add("products", "/late", "T0", { price: 99 });
  const { result } = await queryWithoutScanner(first, { order_by: "-price", limit: 1 });
  assert.equal(result.nodes[0].path, "/late");
  assert.equal(await countEntries(first), 602);
});
