import { scratchFolder } from "../harness/folders.ts";
import { type Listener, openListeners } from "../harness/listeners.ts";
import { figure, printTable, withRange } from "../harness/report.ts";
import type { Server } from "../harness/server.ts";
import type { Suite } from "../harness/suite.ts";
import { usageWhenQuiet } from "../harness/usage.ts";
import {
  addNode,
  asAdmin,
  expose,
  listActors,
  nodeUrl,
  REPO,
  startCurrant,
} from "../targets/currant.ts";

const COUNTS: Record<string, number> = { "10k": 10_000 };
const NOTIFICATIONS = { toolsListChanged: true, resourceSubscriptions: ["raisin://products/mug"] };

interface Round {
  kilobytesEach: number;
  /** Of the second half alone, which leaves out what the heap grows by once under any load. */
  kilobytesEachMore: number;
  heardMs: number;
  actorsLeft: number;
}

async function countStreamActors(currant: Server): Promise<number> {
  return (await listActors(currant, "listen-stream")).length;
}

/** From sending the write until the last stream has its notification. */
async function timeChange(currant: Server, listeners: Listener[]): Promise<number> {
  const heard = listeners.map((listener) => listener.hear("resources/updated"));
  const startedAt = performance.now();
  await asAdmin(currant, "PATCH", nodeUrl("products/mug"), { properties: { price: 12 } });
  await Promise.all(heard);
  return performance.now() - startedAt;
}

/** Each round has a new process, as one that has held streams before keeps their memory. */
async function runRound(count: number): Promise<Round> {
  await using currant = await startCurrant(scratchFolder());
  await asAdmin(currant, "PUT", `/api/workspaces/${REPO}/products`, {});
  await addNode(currant, "products/mug", "shop:Item", { price: 9 });
  const endpoint = await expose(currant, {
    server: { data: { workspaces: ["products"], resources: true } },
    group: "callers",
    permissions: [{ workspace: "products", operations: ["read"] }],
  });

  const idle = await usageWhenQuiet(currant.pid);
  const listeners = await openListeners(endpoint, NOTIFICATIONS, count / 2);
  const halfway = await usageWhenQuiet(currant.pid);
  listeners.push(...await openListeners(endpoint, NOTIFICATIONS, count / 2));
  const holding = await usageWhenQuiet(currant.pid);
  const actors = await countStreamActors(currant);
  if (actors !== count) throw new Error(`${count} streams are open, but ${actors} actors run.`);
  const heardMs = await timeChange(currant, listeners);
  for (const listener of listeners) listener[Symbol.dispose]();
  await usageWhenQuiet(currant.pid);
  return {
    kilobytesEach: (holding.residentMb - idle.residentMb) * 1000 / count,
    kilobytesEachMore: (holding.residentMb - halfway.residentMb) * 1000 / (count / 2),
    heardMs,
    actorsLeft: await countStreamActors(currant),
  };
}

export const streams: Suite = {
  name: "streams",
  about: "open listen streams, of one caller with a key, that all follow one resource",
  workloads: Object.keys(COUNTS),
  async run(sizes, settings): Promise<void> {
    const table = [];
    for (const size of sizes) {
      const rounds = [];
      while (rounds.length < settings.rounds) rounds.push(await runRound(COUNTS[size]));
      table.push({
        streams: figure(COUNTS[size]),
        "RSS KB each": withRange(rounds.map((round) => round.kilobytesEach), 1),
        "in the second half": withRange(rounds.map((round) => round.kilobytesEachMore), 1),
        "all hear a change, ms": withRange(rounds.map((round) => round.heardMs)),
        "most actors left": figure(Math.max(...rounds.map((round) => round.actorsLeft))),
      });
    }
    printTable(table);
  },
};
