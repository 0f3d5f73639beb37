/** Random queries must give the same pages, cursors and errors with indexes as without. */
import assert from "node:assert/strict";
import { compileGrant, permissionSchema } from "../../../src/access/grants.ts";
import { createPrincipal, SYSTEM_PRINCIPAL } from "../../../src/access/principal.ts";
import { queryNodes, querySchema } from "../../../src/content/query/query.ts";
import { searchText } from "../../../src/content/search/fulltext.ts";
import { NODE_COLUMNS } from "../../../src/store/engine/dialect.ts";
import {
  advanceBuild,
  createIndex,
  dropIndex,
  listIndexes,
  purgeIndex,
} from "../../../src/store/indexes/definitions.ts";
import { NO_INDEXES } from "../../../src/store/indexes/planner.ts";
import { PRODUCTS, startShop } from "../../support/content.ts";
import { REPO } from "../../support/currant.ts";
import { copyReader, editProducts, recordStatements } from "../../support/indexes.ts";
import { diceFor } from "../../system/soak/random.ts";

const SEED = Deno.env.get("FUZZ_SEED") ?? "1";
const QUERY_COUNT = Number(Deno.env.get("FUZZ_CASES") ?? 120);
const NODE_COUNT = 1400;

const LONG = "x".repeat(256);
const DATES = [
  "2030-01-01",
  "2030-01-01T00:00:00Z",
  "2030-01-01T01:00:00+01:00",
  "2029-12-31T23:30:00-05:00",
  "2030-01-01T00:30:00+14:00",
  "2030-01-01T00:00:00.000001Z",
  "2030-01-02T08:00:00",
  "1969-07-20T20:17:00Z",
  "1970-01-01",
  "0001-01-01T00:00:00+10:00",
  "9999-12-31T23:00:00-10:00",
];
// deno-fmt-ignore
const SCALARS = [
  ...DATES, `2030-01-01T00:00:00.${"0".repeat(300)}+05:00`, "2030-01-01\0", "2030-02-30", "2030",
  "20295", "2029-12-31T24", "5", "", "a", "A", "b", "ann", "é", "e\u0301", "\uffff", "😀", "a\0b", "a\0c",
  "a\x01", "a\ud800", "[1]", `${LONG}a`, `${LONG}b`, LONG, `${"😀".repeat(255)}ab`,
  0, 1, -1, 1.5, -1.5, 5, 1893456000, 1e21, -1e-7, 2 ** 53, true, false,
];
const VALUES = [...SCALARS, null, [1], ["ann"], [], { b: 1, a: 2 }, {}];
const PROPERTIES = ["mixed", "due", "rank", "owner", 'odd "name"'];
const TYPES = ["Task", "Task", "Task", "Memo", "Undeclared"];
const OWNERS = ["ann", ...Array(8).fill("bob"), "cy"];

const PERMISSIONS = [
  [{ condition: "node.owner == auth.user_id" }],
  [{ condition: "node.owner == auth.user_id || node.rank in [1, 2]" }],
  [{ condition: "node.owner == auth.user_id && node.mixed == 'a'" }],
  [{ condition: "node.owner == auth.user_id" }, { except_fields: ["mixed", "due"] }],
  [{ condition: "node.owner == auth.user_id", except_fields: ["rank"] }, { path: "small/**" }],
  [{ path: "small/**" }, { path: "large/n1*" }],
  [{ node_types: ["Memo"] }],
  [{ condition: "node.created_by == auth.user_id || node.mixed" }],
];

function createProperties({ pick, below }, nodeType) {
  const entries = Object.entries({
    mixed: pick(VALUES),
    due: pick(nodeType === "Task" ? DATES : VALUES),
    rank: nodeType === "Task" ? below(40) - 5 : pick(VALUES),
    owner: below(100) === 0 ? "dee" : pick(OWNERS),
    'odd "name"': pick(VALUES),
    text: `${pick(["red", "green"])} ${"mug ".repeat(below(4))}`,
  }).filter(() => below(10) > 0);
  return { ...Object.fromEntries(entries), ...below(150) === 0 && { filler: "-".repeat(40_000) } };
}

/** Creates, updates, moves and deletes nodes. `paths` lists those that are left. */
function writeRandomly(shop, dice, paths, count) {
  return editProducts(shop, async (editor) => {
    for (let remaining = count; remaining > 0; remaining--) {
      const [node_type, name] = [dice.pick(TYPES), `n${dice.below(1e9)}`];
      const parent = dice.below(12) === 0 ? "/small" : "/large";
      const properties = createProperties(dice, node_type);
      const action = paths.length < NODE_COUNT ? "create" : dice.pick(["update", "move", "delete"]);
      const [path] = action === "create" ? [] : paths.splice(dice.below(paths.length), 1);
      if (action === "delete") await editor.delete(path);
      else {
        const node = await {
          create: () => editor.create(parent, { name, node_type, properties }),
          update: () => editor.update(path, { node_type, properties, replace: true }),
          move: () => editor.move(path, parent, name),
        }[action]();
        paths.push(node.path);
      }
    }
  });
}

function createQuery({ pick, below }, sample) {
  const pickField = () => below(4) === 0 ? pick(NODE_COLUMNS) : pick(PROPERTIES);
  function createTest(name) {
    const pickOperand = () => {
      const node = pick(sample);
      const stored = node[name] ?? node.properties[name];
      return below(3) > 0 && typeof (stored ?? {}) !== "object" ? stored : pick(SCALARS);
    };
    return pick([
      pickOperand,
      pickOperand,
      () => ({ in: Array.from({ length: pick([0, 2, 3, 30]) }, pickOperand) }),
      () => ({ [pick(["lt", "lte", "gt", "gte"])]: pickOperand() }),
      () => ({ [pick(["lt", "lte", "gt", "gte"])]: pickOperand() }),
      () => ({ gte: pickOperand(), lte: pickOperand() }),
      () => pick([null, { ne: pickOperand() }, { in: [null, pickOperand()] }]),
    ])();
  }
  const names = Array.from({ length: pick([0, 1, 1, 1, 2]) }, pickField);
  return querySchema.parse({
    where: Object.fromEntries(names.map((name) => [name, createTest(name)])),
    order_by: pick([undefined, pickField(), names[0]])?.replace(/^/, pick(["", "-"])),
    node_type: pick([undefined, pick(TYPES)]),
    parent_path: pick([undefined, undefined, undefined, undefined, "/large", "/small"]),
    limit: pick([1, 7, 20, 100]),
  });
}

function createCaller({ pick, below }) {
  if (below(2) === 0) return SYSTEM_PRINCIPAL;
  const auth = { user_id: pick(["ann", "bob", "dee"]), roles: [], groups: [], is_anonymous: false };
  const grants = pick(PERMISSIONS).map((permission) =>
    compileGrant("reader", permissionSchema.parse({ ...permission, operations: ["read"] }))
  );
  return createPrincipal(REPO, auth, grants);
}

function describeOutcome(promise) {
  return promise.catch((error) => {
    if (!["VALIDATION_FAILED", "NODE_NOT_FOUND"].includes(error.code)) throw error;
    return { error: error.message };
  });
}

/** Returns how many of the queries read an index and found a node. */
async function compareQueries(shop, phase, count, indexes) {
  const { content } = shop.currant;
  await content.indexer.catchUp();
  const ready = indexes.toSorted((a, b) => b.byType - a.byType);
  const admin = await content.read(SYSTEM_PRINCIPAL, PRODUCTS);
  const { nodes: sample } = await queryNodes(admin, { limit: 200 });
  let indexedCount = 0;
  for (let number = 0; number < count; number++) {
    const dice = diceFor(`${SEED} ${phase} ${number}`);
    const reader = await content.read(createCaller(dice), PRODUCTS);
    const statements = [];
    const db = recordStatements(reader.db, statements);
    const indexed = copyReader(reader, { db, indexes: { ready, request() {} } });
    const unindexed = copyReader(reader, { indexes: NO_INDEXES });
    const compare = async (run, request) => {
      const expected = await describeOutcome(run(unindexed, request));
      const label = `${phase} ${number} of the seed ${SEED}: ${JSON.stringify(request)}`;
      assert.deepEqual(await describeOutcome(run(indexed, request)), expected, label);
      return expected;
    };
    const query = createQuery(dice, sample);
    let page = await compare(queryNodes, query);
    if (page.nodes?.length > 0 && statements.some(({ text }) => text.includes("index_entries"))) {
      indexedCount++;
    }
    for (let pageCount = 1; pageCount < 3 && page.next_cursor; pageCount++) {
      page = await compare(queryNodes, { ...query, cursor: page.next_cursor });
    }
    if (number % 4 > 0) continue;
    const words = dice.pick(["red", "green mug"]);
    await compare(searchText, { query: words, node_type: query.node_type, limit: query.limit });
  }
  return indexedCount;
}

Deno.test("indexes change no result while they are built, maintained and dropped", async () => {
  await using shop = await startShop();
  const { content, store } = shop.currant;
  content.indexes.stop();
  const [dice, paths] = [diceFor(SEED), []];
  await shop.declare("Task", {
    properties: [{ name: "due", type: "Date" }, { name: "rank", type: "Integer" }],
  });
  await shop.declare("Memo", { properties: [{ name: "owner", type: "String" }] });
  for (const path of ["/large", "/small"]) await shop.item(path, {});
  await writeRandomly(shop, dice, paths, NODE_COUNT);

  const { space } = await content.read(SYSTEM_PRINCIPAL, PRODUCTS);
  const fields = [
    ...NODE_COLUMNS.map((column) => ({ column })),
    ...PROPERTIES.map((name) => ({ keys: [name] })),
    { keys: ["due"], isDate: true },
  ];
  const write = (work) => store.writeIn(REPO, ({ db }) => work(db));
  for (const field of fields) {
    for (const byType of "keys" in field ? [false, true] : [false]) {
      await write((db) => createIndex(db, REPO, { space: space.id, field, byType }));
    }
  }
  // Each phase lists every index as ready, as a stale cache would.
  const indexes = await listIndexes(store.reader);
  const advanceAll = (step, count, subset = indexes) =>
    write(async (db) => {
      for (const index of subset) await step(db, index, count);
    });
  await advanceAll(advanceBuild, NODE_COUNT / 2);
  await writeRandomly(shop, dice, paths, 100);
  await compareQueries(shop, "building", QUERY_COUNT / 8, indexes);

  await advanceAll(advanceBuild, NODE_COUNT);
  await writeRandomly(shop, dice, paths, 100);
  await editProducts(shop, async (editor) => {
    await editor.move("/small", "/large");
    await editor.move("/large/small", "/");
  });
  const indexedCount = await compareQueries(shop, "ready", QUERY_COUNT, indexes);
  assert.ok(indexedCount > QUERY_COUNT / 4, `${indexedCount} queries used an index`);

  const dropped = indexes.filter(() => dice.below(2) === 0);
  await advanceAll(dropIndex, 0, dropped);
  await advanceAll(purgeIndex, NODE_COUNT / 4, dropped);
  await compareQueries(shop, "dropping", QUERY_COUNT / 8, indexes);
});
