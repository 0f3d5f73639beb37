import assert from "node:assert/strict";
import { NODE_FIELDS } from "../../../src/store/nodes/nodes.ts";
import { ANALYZE_STALE } from "../../../src/store/postgres/statistics.ts";
import { startShop } from "../../support/content.ts";
import { until } from "../../support/currant.ts";
import { freshDatabase, query } from "../../support/databases.ts";
import { postgresTest } from "../../support/services.ts";

const siblings = (count) =>
  `INSERT INTO nodes (space, id, parent_id, position, name, path, node_type, version,
     created_at, updated_at, created_by, updated_by, properties)
   SELECT 0, md5(n::text), md5(''), n, n, n, 'T', 1, '', '', '', '', '{}'
   FROM generate_series(1, ${count}) n`;

async function analyseTiny(shop, url) {
  await shop.item("/a");
  await query(url, "ANALYZE");
}

const PASTS = {
  "is empty": () => {},
  "was analysed when tiny": analyseTiny,
  async "was analysed in a write that was undone"(shop, url) {
    await analyseTiny(shop, url);
    const undone = shop.currant.store.write(async ({ db }) => {
      await db.run(siblings(5000));
      await db.run("ANALYZE nodes");
      throw new Error("A dry run");
    });
    await assert.rejects(undone, /A dry run/);
    await until(async () => {
      await shop.patch("products", "/a", { at: Date.now() });
      return (await query(
        url,
        "SELECT 1 FROM pg_class WHERE relname = 'nodes' AND reltuples < 99",
      ))[0];
    }, "the table to be seen as small again");
  },
};

for (const [past, prepare] of Object.entries(PASTS)) {
  postgresTest(`a lookup finds its index during the growth of a table that ${past}`, async () => {
    await using database = await freshDatabase();
    await using shop = await startShop({ store: { url: database.url } });
    await prepare(shop, database.url);
    await shop.currant.store.write(async ({ db }) => {
      await db.run("PREPARE lookup AS SELECT * FROM nodes WHERE space = $1 AND id = $2");
      const plan = async () => (await db.get("EXPLAIN EXECUTE lookup (0, 'x')"))[0];
      await plan();
      await db.run(siblings(5000));
      await until(async () => /nodes_by_id/.test(await plan()), "a better plan");
    });
  });
}

postgresTest("a write outlives an analysis that passes the server's time limit", async () => {
  await using database = await freshDatabase();
  await using shop = await startShop({ store: { url: database.url } });
  await shop.currant.store.write(async ({ db }) => {
    await db.run(siblings(30_000));
    await db.run("SET LOCAL statement_timeout = 50");
    await db.run(ANALYZE_STALE);
    await db.run("RESET statement_timeout");
  });
  assert.equal((await query(database.url, "SELECT 1 FROM nodes WHERE space = 0")).length, 30_000);
});

postgresTest(
  "a table whose counters were reset is analysed once, not all through a write",
  async () => {
    await using database = await freshDatabase();
    await using shop = await startShop({ store: { url: database.url } });
    await query(
      database.url,
      `${siblings(5000)}; ANALYZE nodes; SELECT pg_stat_force_next_flush()`,
    );
    await query(database.url, "SELECT pg_stat_reset()");
    await shop.currant.store.write(async ({ db }) => {
      for (let turn = 0; turn < 3; turn++) await db.run(ANALYZE_STALE);
    });
    const count = "SELECT pg_stat_get_analyze_count('nodes'::regclass)::int AS times";
    assert.deepEqual(await query(database.url, count), [{ times: 1 }]);
  },
);

postgresTest("children are looked for by their index where all nodes share a parent", async () => {
  await using database = await freshDatabase();
  await using shop = await startShop({ store: { url: database.url } });
  await query(database.url, `${siblings(20_000)}; ANALYZE`);
  const { reader, scanner } = shop.currant.store;
  for (const db of [reader, scanner]) {
    const plan = await db.all(`EXPLAIN SELECT ${NODE_FIELDS} FROM nodes n WHERE n.key = 1`);
    assert.match(plan.join("\n"), /using nodes_by_parent on nodes c/);
  }
});
