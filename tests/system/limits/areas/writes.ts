import { setTimeout as sleep } from "node:timers/promises";
import { openStore } from "../../../../src/store/engine/open.ts";
import { until } from "../../../support/currant.ts";
import { freshDatabase, query } from "../../../support/databases.ts";
import { folderOf } from "../../../support/packages.ts";
import { tally, times } from "../harness/moves.ts";
import { SECOND } from "../harness/trial.ts";

/** Queues `count` writes behind one that lasts `durationMs`, and returns each one's error, if any. */
async function queueWrites(count, durationMs) {
  using directory = folderOf();
  const store = await openStore({ data: directory.path });
  const started = Promise.withResolvers();
  store.write(() => (started.resolve(), sleep(durationMs)));
  await started.promise;
  const writes = times(count, () => store.write(() => Promise.resolve()).catch(({ code }) => code));
  return await Promise.all(writes).finally(() => store.close());
}

export default {
  "A write's wait for its turn": [{
    limit: "60 s",
    margin: 5 * SECOND,
    past: /RATE_LIMITED/,
    waits: true,
    attempt: async (_, n) => (await queueWrites(1, n))[0],
  }, {
    limit: "10,000 writes of one caller",
    past: /RATE_LIMITED/,
    measure: async (_, n) => tally(await queueWrites(n, 0)),
  }],
  "Concurrent write transactions of a node on PostgreSQL": [{
    limit: "16",
    slow: true,
    async measure(_, n) {
      await using database = await freshDatabase();
      const store = await openStore({ url: database.url });
      const released = Promise.withResolvers();
      let reached = 0;
      const writes = times(
        n,
        (index) => store.writeIn(`r${index}`, () => (reached++, released.promise)),
      );
      await until(() => reached >= n - 1, "the writes to start");
      const [{ count }] = await query(
        database.url,
        `SELECT count(*)::int FROM pg_stat_activity
         WHERE datname = current_database() AND state = 'idle in transaction'`,
      );
      released.resolve();
      await Promise.all(writes).finally(() => store.close());
      return { reached: count };
    },
  }],
};
