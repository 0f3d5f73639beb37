import { randomBytes } from "node:crypto";
import { statSync } from "node:fs";
import { requestBackup } from "../../../support/backups.ts";
import { ADMIN_TOKEN, until } from "../../../support/currant.ts";
import { buildFixtureArgv, withStdio } from "../../../support/stdio.ts";
import { modernFetch } from "../../../support/streams.ts";
import { filler, inTurns, seed, times } from "../harness/moves.ts";
import { MIB, SECOND } from "../harness/trial.ts";

/** Sends `count` calls at once. A call that waits gets its headers with the first heartbeat. */
const startCalls = (shop, count, call) =>
  times(count, () => modernFetch(shop.endpoint, ADMIN_TOKEN, "tools/call", call));

/** The trials of a queue that `call` keeps busy: its length for one caller, and its timeout. */
function createQueueTrials(call, timeout, options) {
  const common = { slow: true, megabytes: 1500, seconds: 180, ...options };
  return [{
    // Some calls end while the rest arrive.
    ...{ ...common, limit: "1,000", margin: 100, past: /1000 of your requests already wait/ },
    async measure(shop, n) {
      const responses = await Promise.all(startCalls(shop, n + 200, call));
      const refused = responses.filter(({ status }) => status === 429);
      return { reached: responses.length - refused.length, refusal: await refused[0]?.text() };
    },
  }, {
    ...{ ...common, limit: timeout, margin: 5 * SECOND, past: /The request waited/ },
    async measure(shop) {
      const startedAt = performance.now();
      const refusal = await Promise.any(
        startCalls(shop, 1000, call).map(async (response) => {
          const text = await (await response).text();
          return text.includes("retry_after") ? text : Promise.reject(new Error("It succeeded."));
        }),
      );
      return { reached: performance.now() - startedAt, refusal };
    },
  }];
}

export default {
  "Scans and sorts that wait": createQueueTrials(
    { name: "query_nodes", arguments: { order_by: "a", limit: 1 } },
    "2 minutes",
    { prepare: (shop) => seed(shop, "many", 90_000, filler(1500)) },
  ),
  "Queries that wait for the bundled model": createQueueTrials(
    { name: "search_nodes", arguments: { query: "a red mug ".repeat(200), mode: "vector" } },
    "60 s",
    { settings: () => ({ embeddings: {} }) },
  ),
  "SQLite's write-ahead log": [{
    // The reset begins at 32 MiB, and the log grows until it ends.
    ...{ limit: "80 MiB", margin: 48 * MIB, slow: true, seconds: 60, megabytes: 600 },
    async measure(shop, n) {
      const createProperties = () => ({ text: randomBytes(MIB * 3 / 4).toString("base64") });
      await inTurns(20, (index) => shop.add("products", `/n${index}`, "Item", createProperties()));
      const backup = await requestBackup(shop);
      let reached = 0;
      await inTurns(2 * n / MIB, async () => {
        await shop.patch("products", "/n0", createProperties());
        reached = Math.max(reached, statSync(shop.file("data/currant.db-wal")).size);
      }, 1);
      await backup.bytes();
      return { reached };
    },
  }],
  "Processes for one anonymous address": [{
    limit: "75%",
    value: 3,
    seconds: 30,
    settings: () => ({ commands: { fixture: { run: buildFixtureArgv(), max_processes: 4 } } }),
    prepare: (shop) => withStdio(shop).serveStdio("fixture", {}, { public: true }),
    async measure(shop, n, fixture) {
      times(n, () => fixture.call("hold", {}, null).catch(() => {}));
      const listStates = async () =>
        (await shop.listProcesses()).filter(({ caller }) => caller === "anonymous")
          .map(({ state }) => JSON.stringify(state));
      await until(async () =>
        (await listStates()).filter((state) => /busy/.test(state)).length >= 3
      );
      const { error } = await fixture.call("count");
      if (error) throw new Error(error);
      return { reached: (await listStates()).filter((state) => !/queued/.test(state)).length };
    },
  }],
};
