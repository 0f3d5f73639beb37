/** A second user, who tries to take all of the scanner and all of the streams. */
import { Buffer } from "node:buffer";
import { type Listener, openListeners } from "../../../bench/harness/listeners.ts";
import type { Server } from "../../../bench/harness/server.ts";
import {
  ACCESS,
  addNode,
  ADMIN_TOKEN,
  asAdmin,
  endpointFor,
  REPO,
} from "../../../bench/targets/currant.ts";
import { zip } from "../../../src/packages/sources/zip-writer.ts";
import type { Dice } from "./random.ts";
import { Life, MCP_PATH } from "./server-run.ts";

export const GREEDY_BURSTS = "greedy bursts";
export const GREEDY_WORKSPACE = "catalog";
export const MAX_STREAMS = 100;
const NODE_COUNT = 20_000;
const SORT_COUNT = 60;

/** Installs nodes that are slow to sort, and returns the greedy user's request headers. */
export async function setUpGreedyCaller(currant: Server): Promise<Record<string, string>> {
  await asAdmin(currant, "PUT", `/api/workspaces/${REPO}/${GREEDY_WORKSPACE}`, {});
  const files = Array.from({ length: NODE_COUNT }, (_, index) => [
    `content/${GREEDY_WORKSPACE}/n${index}.yaml`,
    JSON.stringify({ node_type: "Item", properties: { price: index } }),
  ]).concat([["manifest.yaml", "name: catalog\nversion: 1.0.0\n"]]);
  const response = await fetch(`${currant.origin}/api/packages/${REPO}`, {
    method: "POST",
    headers: { authorization: `Bearer ${ADMIN_TOKEN}` },
    body: await zip(
      ReadableStream.from(files.map(([path, text]): [string, Buffer] => [path, Buffer.from(text)])),
    ),
  });
  const report = await response.text();
  if (!response.ok) throw new Error(`The catalog was not installed: ${report}`);
  await addNode(currant, `${ACCESS}/users/greg`, "raisin:User", { groups: ["workers"] });
  return (await endpointFor(currant, "greg")).headers!;
}

/** The worker's search must overtake most of the sorts, which then end or are abandoned. */
async function floodScanner(life: Life, greedy: Life, isAbandoned: boolean): Promise<void> {
  const controller = new AbortController();
  const query = { workspace: GREEDY_WORKSPACE, order_by: "-price", limit: 1 };
  let sortedCount = 0;
  const sorts = Array.from({ length: SORT_COUNT }, async () => {
    const { failed, text } = await greedy.call("query_nodes", query, controller.signal);
    if (failed) throw new Error(`A greedy sort failed: ${text}`);
    sortedCount++;
  });
  await Promise.race(sorts);
  const countBefore = sortedCount;
  await life.mustCall("query_nodes", { order_by: "value", limit: 1 });
  const overtakingCount = sortedCount - countBefore;
  if (overtakingCount > SORT_COUNT * 2 / 3) {
    life.findings.fault("starved callers", `A query waited for ${overtakingCount} greedy sorts.`);
  }
  if (isAbandoned) controller.abort();
  else await Promise.all(sorts);
}

/** The worker's stream must open once the greedy user's are refused. */
async function floodStreams(life: Life, greedy: Life): Promise<void> {
  const openStream = async ({ server, worker: headers }: Life): Promise<Listener | undefined> =>
    (await openListeners({ url: server.origin + MCP_PATH, headers }, {}, 1)
      .catch((error) => /HTTP\/1.1 429/.test(error.message) ? [] : Promise.reject(error)))[0];
  using streams = new DisposableStack();
  for (let count = 0; count <= MAX_STREAMS && streams.use(await openStream(greedy)); count++);
  if (!streams.use(await openStream(life))) {
    life.findings.fault("starved callers", "A stream was refused beside the greedy user's.");
  }
}

export async function runGreedyBurst(
  life: Life,
  headers: Record<string, string>,
  dice: Dice,
): Promise<void> {
  const greedy = new Life(life.server, headers, life.findings);
  life.findings.count(`${GREEDY_BURSTS} tried`);
  await floodScanner(life, greedy, dice.below(2) === 0);
  await floodStreams(life, greedy);
  life.findings.count(GREEDY_BURSTS);
}
