import { scratchFolder } from "../harness/folders.ts";
import { figure, median, printTable, withRange } from "../harness/report.ts";
import type { Suite } from "../harness/suite.ts";
import { type Usage, usageWhenQuiet } from "../harness/usage.ts";
import { storedShop } from "../shop/store.ts";
import { startCurrant } from "../targets/currant.ts";

const STORES: Record<string, () => Promise<string> | string> = {
  empty: scratchFolder,
  "1m": () => storedShop(1_000_000),
};

async function startAndIdle(data: string): Promise<Usage & { readyMs: number }> {
  await using currant = await startCurrant(data);
  return { readyMs: currant.readyMs, ...await usageWhenQuiet(currant.pid) };
}

export const startup: Suite = {
  name: "startup",
  about: "from spawning Currant to its first 200 on /readyz, and its memory once idle",
  workloads: Object.keys(STORES),
  async run(stores, { rounds }): Promise<void> {
    const table = [];
    for (const store of stores) {
      const data = await STORES[store]();
      // The first start fills Deno's code cache, so it is not counted.
      await startAndIdle(data);
      const starts = [];
      while (starts.length < rounds) starts.push(await startAndIdle(data));
      table.push({
        store,
        "ready ms": withRange(starts.map((start) => start.readyMs)),
        "RSS MB": figure(median(starts.map((start) => start.residentMb))),
        "anon MB": figure(median(starts.map((start) => start.anonymousMb))),
      });
    }
    printTable(table);
  },
};
