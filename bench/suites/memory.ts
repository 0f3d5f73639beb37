import { setTimeout as sleep } from "node:timers/promises";
import { figure, printTable } from "../harness/report.ts";
import type { Server } from "../harness/server.ts";
import type { Suite } from "../harness/suite.ts";
import { ownUsage } from "../harness/usage.ts";
import { startRemote } from "../memory/remote.ts";
import { startMemoryTarget } from "../memory/target.ts";
import { createToolCall, type MemoryWorkload, sendCall, WORKLOADS } from "../memory/workloads.ts";

const CALL_COUNT = 200;
const PROBE_INTERVAL_MS = 50;
const TARGET_MB = 600;
const TARGET_PROBE_MS = 500;

function readPeakResidentMb({ pid }: Server): number {
  const status = Deno.readTextFileSync(`/proc/${pid}/status`);
  return Number(/VmHWM:\s*(\d+) kB/.exec(status)![1]) * 1024 / 1e6;
}

/** Each workload has a new process, as the kernel records one peak for each. */
async function runWorkload(
  workload: MemoryWorkload,
  callCount: number,
  remotes: [Server, Server],
): Promise<Record<string, string>> {
  await using target = await startMemoryTarget(...remotes);
  await workload.prepare?.(target);
  const probe = createToolCall(target.otherCaller, "other", { bytes: 100 });
  await sendCall(probe);

  const { cpuMs } = ownUsage(target.pid);
  const startedAt = performance.now();
  let durationMs: number | undefined;
  const calls = Promise.allSettled(
    Array.from({ length: callCount }, (_, index) => sendCall(workload.createCall(target, index))),
  ).finally(() => durationMs = performance.now() - startedAt);
  let maxProbeMs = 0;
  while (durationMs === undefined) {
    await sleep(PROBE_INTERVAL_MS);
    const sentAt = performance.now();
    await sendCall(probe);
    maxProbeMs = Math.max(maxProbeMs, performance.now() - sentAt);
  }
  const failures = (await calls).filter((outcome) => outcome.status === "rejected");
  if (failures.length > 0) console.error(`The first failure: ${failures[0].reason}`);
  return {
    "calls": figure(callCount),
    "failed": figure(failures.length),
    "seconds": figure(durationMs / 1000, 1),
    "CPU ms a call": figure((ownUsage(target.pid).cpuMs - cpuMs) / callCount),
    [`peak RSS MB (target ${TARGET_MB})`]: figure(readPeakResidentMb(target)),
    "200 without a budget": workload.baselineMb ? figure(workload.baselineMb) : "",
    [`slowest other call, ms (target ${TARGET_PROBE_MS})`]: figure(maxProbeMs),
  };
}

export const memory: Suite = {
  name: "memory",
  about:
    `${CALL_COUNT} concurrent calls (or --connections, if more) of one caller that send 4 MB ` +
    "or receive 4 to 5 MB, beside another caller's small calls to another remote",
  workloads: Object.keys(WORKLOADS),
  async run(names, { connections }): Promise<void> {
    await using remote = await startRemote();
    await using otherRemote = await startRemote();
    const callCount = Math.max(CALL_COUNT, connections);
    const table = [];
    for (const name of names) {
      const row = await runWorkload(WORKLOADS[name], callCount, [remote, otherRemote]);
      table.push({ workload: name, ...row });
    }
    printTable(table);
  },
};
