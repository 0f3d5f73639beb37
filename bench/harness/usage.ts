import { setTimeout as sleep } from "node:timers/promises";

/** /proc counts CPU time in hundredths of a second, whatever the kernel's own tick. */
const TICK_MS = 10;
/** Longer than the search indexer waits before it starts. */
const QUIET_MS = 500;
const QUIET_WITHIN_MS = 120_000;

/** What a process and all its descendants have used. */
export interface Usage {
  cpuMs: number;
  residentMb: number;
  /** Resident memory less mapped files (the program, the database), which the kernel can drop. */
  anonymousMb: number;
}

/** A process or thread may end between being listed and being read. */
function unlessGone<T>(read: () => T[]): T[] {
  try {
    return read();
  } catch (error) {
    if (["ENOENT", "ESRCH"].includes((error as { code: string }).code)) return [];
    throw error;
  }
}

export function family(pid: number): number[] {
  const threads = unlessGone(() => [...Deno.readDirSync(`/proc/${pid}/task`)]);
  const children = threads.flatMap(({ name }) =>
    unlessGone(() => Deno.readTextFileSync(`/proc/${pid}/task/${name}/children`).split(" "))
  );
  return [pid, ...children.filter(Boolean).map(Number).flatMap(family)];
}

function sum(values: number[]): number {
  return values.reduce((total, value) => total + value, 0);
}

export function ownUsage(pid: number): Usage {
  const stat = Deno.readTextFileSync(`/proc/${pid}/stat`);
  const status = Deno.readTextFileSync(`/proc/${pid}/status`);
  // Fields 14 to 17 of proc_pid_stat(5): user and system time, its own and its ended children's.
  const ticks = stat.slice(stat.lastIndexOf(")") + 2).split(" ").slice(11, 15).map(Number);
  const megabytes = (field: string): number =>
    Number(status.match(`${field}:\\s*(\\d+) kB`)?.[1] ?? 0) * 1024 / 1e6;
  return {
    cpuMs: sum(ticks) * TICK_MS,
    residentMb: megabytes("VmRSS"),
    anonymousMb: megabytes("RssAnon"),
  };
}

export function usageOf(pid: number): Usage {
  const members = family(pid).flatMap((member) => unlessGone(() => [ownUsage(member)]));
  if (members.length === 0) throw new Error(`Process ${pid} has ended.`);
  const total = (field: keyof Usage): number => sum(members.map((member) => member[field]));
  return {
    cpuMs: total("cpuMs"),
    residentMb: total("residentMb"),
    anonymousMb: total("anonymousMb"),
  };
}

/** The usage once the process has finished whatever it put off, such as indexing. */
export async function usageWhenQuiet(pid: number, idleCpuMs = TICK_MS): Promise<Usage> {
  let before = usageOf(pid);
  for (let waited = 0; waited < QUIET_WITHIN_MS; waited += QUIET_MS) {
    await sleep(QUIET_MS);
    const after = usageOf(pid);
    if (after.cpuMs - before.cpuMs <= idleCpuMs) return after;
    before = after;
  }
  throw new Error(`Process ${pid} is still busy ${QUIET_WITHIN_MS / 1000} s after its last call.`);
}
