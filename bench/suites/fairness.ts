import { statSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { bodyFor, type Endpoint, headersFor } from "../harness/calls.ts";
import type { Workload } from "../harness/comparison.ts";
import { openListeners } from "../harness/listeners.ts";
import { figure, median, printTable } from "../harness/report.ts";
import type { Settings, Suite } from "../harness/suite.ts";
import { timed } from "../harness/waiting.ts";
import { TEAM } from "../shop/rows.ts";
import { shopInPostgres, storedShop } from "../shop/store.ts";
import { createNode, searchNodes, type Shop } from "../shop/workloads.ts";
import { currantShop } from "../targets/currant-shop.ts";
import { ACCESS, addNode, ADMIN_TOKEN, endpointFor } from "../targets/currant.ts";

const NODE_COUNT = 100_000;
const SORT_COUNT = 100;
const WRITER_COUNT = 8;
/** The default is 20,000. Each stream takes a descriptor in this process too. */
const MAX_STREAMS = 10_000;

type Row = Record<"measure" | "result" | "baseline" | "target", string>;

/** No index covers `stock`, so each call reads every node. */
const sortNodes: Workload<Shop> = {
  method: "tools/call",
  tool: "query_nodes",
  draw: () => ({
    arguments: { order_by: "stock", limit: 1 },
    expect: { text: "SKU", times: 1 },
  }),
};

async function callTool(
  shop: Shop,
  endpoint: Endpoint,
  workload: Workload<Shop>,
  signal?: AbortSignal,
): Promise<void> {
  const call = workload.draw(shop);
  const response = await fetch(endpoint.url, {
    method: "POST",
    headers: headersFor(endpoint, workload),
    body: bodyFor(endpoint, workload, 1, call.arguments),
    signal,
  });
  const text = await response.text();
  if (!text.includes(call.expect.text)) throw new Error(`${workload.tool} gave ${text}`);
}

async function addCaller(shop: Shop, user: string): Promise<Endpoint> {
  await addNode(shop, `${ACCESS}/users/${user}`, "raisin:User", { groups: [TEAM] });
  return endpointFor(shop, user);
}

/** The duration of each of a series of calls that lasts `seconds`. */
async function timeCalls(seconds: number, call: () => Promise<void>): Promise<number[]> {
  const durations = [];
  for (const endsAt = performance.now() + seconds * 1000; performance.now() < endsAt;) {
    durations.push(await timed(call));
  }
  return durations;
}

async function measureSorts(stored: typeof storedShop, { seconds }: Settings): Promise<Row[]> {
  await using shop = await currantShop(NODE_COUNT, stored);
  const other = await addCaller(shop, "bob");
  const search = (): Promise<void> => callTool(shop, other, searchNodes);
  const controller = new AbortController();
  const sort = (): Promise<void> => callTool(shop, shop.endpoint, sortNodes, controller.signal);
  const searchMs = median(await timeCalls(1, search));
  const sortMs = median(await timeCalls(1, sort));
  const sorts = Array.from({ length: SORT_COUNT }, sort);
  await Promise.race(sorts);
  const durations = await timeCalls(seconds, search);
  controller.abort();
  await Promise.allSettled(sorts);
  const ownSortMs = await timed(() => callTool(shop, shop.endpoint, sortNodes));
  return [{
    measure: `another caller's search beside ${SORT_COUNT} sorts, median and slowest`,
    result: `${figure(median(durations), 1)} ms, ${figure(Math.max(...durations))} ms`,
    baseline: `${figure(searchMs, 1)} ms alone`,
    target: `one sort, ${figure(sortMs)} ms`,
  }, {
    measure: "the first caller's next sort, after it disconnects",
    result: `${figure(ownSortMs)} ms`,
    baseline: `${figure(sortMs)} ms alone`,
    target: "nothing left queued",
  }];
}

async function measureStreams(): Promise<Row[]> {
  await using shop = await currantShop(100, storedShop, `limits.max_streams = ${MAX_STREAMS}`);
  const other = await addCaller(shop, "bob");
  using streams = new DisposableStack();
  const open = async (endpoint: Endpoint, count: number): Promise<void> => {
    for (const listener of await openListeners(endpoint, {}, count)) streams.use(listener);
  };
  await open(shop.endpoint, 1);
  const aloneMs = await timed(() => open(shop.endpoint, 1));
  await open(shop.endpoint, MAX_STREAMS - 2);
  return [{
    measure: `another caller's first stream, with all ${figure(MAX_STREAMS)} taken`,
    result: `${figure(await timed(() => open(other, 1)), 1)} ms`,
    baseline: `${figure(aloneMs, 1)} ms alone`,
    target: "it opens",
  }];
}

async function measureLog(hasBackup: boolean, { rounds, seconds }: Settings): Promise<Row[]> {
  const directory = await storedShop(NODE_COUNT);
  await using shop = await currantShop(NODE_COUNT, () => Promise.resolve(directory));
  const sorters = [await addCaller(shop, "bob"), await addCaller(shop, "eve")];
  const headers = { authorization: `Bearer ${ADMIN_TOKEN}` };
  const backup = hasBackup ? await fetch(`${shop.origin}/api/backup`, { headers }) : undefined;
  const repeat = (call: () => Promise<void>): Promise<number[]> =>
    timeCalls(2 * rounds * seconds, call);
  let maxBytes = 0;
  const [writes] = await Promise.all([
    Promise.all(
      Array.from(
        { length: WRITER_COUNT },
        () => repeat(() => callTool(shop, shop.endpoint, createNode)),
      ),
    ).then((durations) => durations.flat()),
    ...[...sorters, ...sorters].map((sorter) => repeat(() => callTool(shop, sorter, sortNodes))),
    repeat(() => {
      maxBytes = Math.max(maxBytes, statSync(join(directory, "currant.db-wal")).size);
      return sleep(10);
    }),
  ]);
  await backup?.bytes();
  const slowestMs = writes.reduce((max, duration) => Math.max(max, duration));
  return [{
    measure: `write-ahead log beside two sorting callers${
      hasBackup ? " and a stalled backup" : ""
    }`,
    result: `${figure(maxBytes / 1e6)} MB`,
    baseline: `${figure(writes.length)} writes, the slowest ${figure(slowestMs)} ms`,
    target: "128 MB",
  }];
}

const WORKLOADS: Record<string, (settings: Settings) => Promise<Row[]>> = {
  sorts: (settings) => measureSorts(storedShop, settings),
  sorts_postgres: (settings) => measureSorts(shopInPostgres, settings),
  streams: measureStreams,
  log: (settings) => measureLog(false, settings),
  log_backup: (settings) => measureLog(true, settings),
};

export const fairness: Suite = {
  name: "fairness",
  about: `what one caller's load costs another, on ${figure(NODE_COUNT)} nodes`,
  workloads: Object.keys(WORKLOADS),
  async run(names, settings): Promise<void> {
    const table = [];
    for (const workload of names) {
      for (const row of await WORKLOADS[workload](settings)) table.push({ workload, ...row });
    }
    printTable(table);
  },
};
