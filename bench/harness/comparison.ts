import { messageOf } from "../../src/platform/errors.ts";
import type { Call, Endpoint, Operation } from "./calls.ts";
import { requireProgram } from "./programs.ts";
import { figure, median, printTable, withRange } from "./report.ts";
import type { Server } from "./server.ts";
import type { Settings, Suite } from "./suite.ts";
import { type Usage, usageOf, usageWhenQuiet } from "./usage.ts";
import { drive, type Outcome } from "./wrk.ts";

const WARM_UP_SECONDS = 2;

/** A running MCP server to put under load. */
export interface Target extends Server {
  endpoint: Endpoint;
}

export interface Workload<T extends Target> extends Operation {
  /** Called afresh for every request. */
  draw(target: T): Call;
}

export interface Comparison<T extends Target> {
  name: string;
  about: string;
  /** How to start each target. Ratios are of the first to each of the others. */
  targets: Record<string, () => Promise<T>>;
  workloads: Record<string, Workload<T>>;
}

type Round = Outcome & Omit<Usage, "cpuMs"> & { cpuMicros: number };

async function runRound<T extends Target>(
  target: T,
  workload: Workload<T>,
  { seconds, connections }: Settings,
): Promise<Round> {
  const { pid, endpoint } = target;
  const before = usageOf(pid);
  const draw = (): Call => workload.draw(target);
  const outcome = await drive({ endpoint, operation: workload, draw, seconds, connections });
  const { residentMb, anonymousMb } = usageOf(pid);
  // Work put off until after the replies is charged to these calls, and kept out of the next round.
  const { cpuMs } = await usageWhenQuiet(pid);
  const cpuMicros = (cpuMs - before.cpuMs) * 1000 / outcome.replies;
  return { ...outcome, residentMb, anonymousMb, cpuMicros };
}

/** Targets take turns, and each round starts with the next one, so that drift favours none. */
async function alternate<T extends Target>(
  targets: Map<string, T>,
  workload: Workload<T>,
  settings: Settings,
): Promise<Map<string, Round[]>> {
  const names = [...targets.keys()];
  const run = (name: string, seconds: number): Promise<Round> =>
    runRound(targets.get(name)!, workload, { ...settings, seconds }).catch((cause) => {
      throw new Error(`${name}, ${workload.tool ?? workload.method}: ${messageOf(cause)}`);
    });
  for (const name of names) await run(name, Math.min(WARM_UP_SECONDS, settings.seconds));
  const rounds = new Map(names.map((name): [string, Round[]] => [name, []]));
  for (let round = 0; round < settings.rounds; round++) {
    for (const turn of names.keys()) {
      const name = names[(round + turn) % names.length];
      rounds.get(name)!.push(await run(name, settings.seconds));
    }
  }
  return rounds;
}

function report(workload: string, results: Map<string, Round[]>): void {
  const [[subject, subjectRounds]] = results;
  printTable([...results].map(([name, rounds]) => {
    const middle = (field: keyof Round, decimals = 0): string =>
      figure(median(rounds.map((round) => round[field])), decimals);
    const ratios = rounds.map((round, index) => subjectRounds[index].perSecond / round.perSecond);
    return {
      [workload]: name,
      "req/s": middle("perSecond"),
      "p50 ms": middle("p50Ms", 2),
      "p99 ms": middle("p99Ms", 2),
      "CPU µs/call": middle("cpuMicros"),
      "RSS MB": middle("residentMb"),
      "anon MB": middle("anonymousMb"),
      [`${subject} ÷ this`]: name === subject ? "" : withRange(ratios, 2),
    };
  }));
}

/** A suite that puts several targets under the same workloads. */
export function comparison<T extends Target>(plan: Comparison<T>): Suite {
  return {
    name: plan.name,
    about: plan.about,
    workloads: Object.keys(plan.workloads),
    async run(workloads, settings): Promise<void> {
      await requireProgram("wrk");
      const known = Object.keys(plan.targets);
      const wanted = settings.target.length > 0 ? settings.target : known;
      const unknown = wanted.find((name) => !known.includes(name));
      if (unknown !== undefined) {
        throw new Error(`${plan.name} has no target "${unknown}". It has ${known.join(", ")}.`);
      }
      await using running = new AsyncDisposableStack();
      const targets = new Map<string, T>();
      for (const name of known.filter((name) => wanted.includes(name))) {
        targets.set(name, running.use(await plan.targets[name]()));
      }
      for (const name of workloads) {
        report(name, await alternate(targets, plan.workloads[name], settings));
      }
    },
  };
}
