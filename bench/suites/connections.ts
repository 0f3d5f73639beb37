import { setTimeout as sleep } from "node:timers/promises";
import { countStreams, startUpstream } from "../gateway/upstream.ts";
import { scratchFolder } from "../harness/folders.ts";
import { figure, printTable, withRange } from "../harness/report.ts";
import type { Server } from "../harness/server.ts";
import type { Suite } from "../harness/suite.ts";
import { usageOf, usageWhenQuiet } from "../harness/usage.ts";
import { waitUntil } from "../harness/waiting.ts";
import { CONNECTIONS, startConnecting } from "../targets/currant-gateway.ts";
import { asAdmin, listActors } from "../targets/currant.ts";

const COUNTS: Record<string, number> = { "1k": 1000 };
/** Long enough to hold two of the upstream's keep-alives on every stream. */
const IDLE_MS = 30_000;

interface Round {
  settledSeconds: number;
  idlePercent: number;
  residentMb: number;
}

/** Healthy by the upstream's answer, not by default: the discovery that listening asks for is over. */
async function settled(currant: Server, upstream: Server, count: number): Promise<boolean> {
  // The upstream is asked first, so that polling costs Currant next to nothing.
  if (await countStreams(upstream) !== count) return false;
  const actors = await listActors<Record<string, string>>(currant, "connection");
  const isSettled = ({ listening, health, refresh }: Record<string, string>): boolean =>
    listening === "listening" && health === "healthy" && refresh === "idle";
  return actors.filter(({ state }) => isSettled(state)).length === count;
}

/** Resolves once their tools have been discovered. */
export async function addConnections(
  currant: Server,
  upstream: Server,
  count: number,
): Promise<void> {
  for (let index = 0; index < count; index++) {
    await asAdmin(currant, "POST", CONNECTIONS, {
      slug: `remote-${index}`,
      url: `${upstream.origin}/mcp/${index}`,
      enabled: true,
      // With no interval, a connection that has nothing left to do is idle rather than scheduled.
      refresh_policy: { notifications: true, mode: "manual" },
    });
  }
  await waitUntil("the new connections listen", () => settled(currant, upstream, count));
}

/** A data folder with `count` connections. */
async function storeConnections(upstream: Server, count: number): Promise<string> {
  const data = scratchFolder();
  await using currant = await startConnecting(data);
  await addConnections(currant, upstream, count);
  return data;
}

async function runRound(upstream: Server, data: string, count: number): Promise<Round> {
  await waitUntil("the last run's streams close", async () => await countStreams(upstream) === 0);
  const startedAt = performance.now();
  await using currant = await startConnecting(data);
  await waitUntil("every connection listens", () => settled(currant, upstream, count));
  const settledSeconds = (performance.now() - startedAt) / 1000;
  const before = await usageWhenQuiet(currant.pid);
  await sleep(IDLE_MS);
  const { cpuMs, residentMb } = usageOf(currant.pid);
  if (!await settled(currant, upstream, count)) throw new Error("Some connections have dropped.");
  return { settledSeconds, idlePercent: (cpuMs - before.cpuMs) / IDLE_MS * 100, residentMb };
}

export const connections: Suite = {
  name: "connections",
  about: "stored connections that each hold a listen stream open, from a start of Currant",
  workloads: Object.keys(COUNTS),
  async run(sizes, settings): Promise<void> {
    await using upstream = await startUpstream();
    const table = [];
    for (const count of sizes.map((size) => COUNTS[size])) {
      const data = await storeConnections(upstream, count);
      const rounds = [];
      while (rounds.length < settings.rounds) rounds.push(await runRound(upstream, data, count));
      table.push({
        connections: figure(count),
        "all healthy and listening, s": withRange(rounds.map((round) => round.settledSeconds), 1),
        "idle, % of a core": withRange(rounds.map((round) => round.idlePercent), 2),
        "RSS MB": withRange(rounds.map((round) => round.residentMb)),
      });
    }
    printTable(table);
  },
};
