/** Keeps a real server at work while things around it fail. See docs/testing.md. */
import { setTimeout as sleep } from "node:timers/promises";
import { parseArgs } from "node:util";
import { scratchFolder } from "../../../bench/harness/folders.ts";
import { family, usageOf } from "../../../bench/harness/usage.ts";
import { startConnecting } from "../../../bench/targets/currant-gateway.ts";
import { findProcessIds } from "../../support/programs.ts";
import { startPostgres } from "../../support/services.ts";
import { type Dice, diceFor } from "./random.ts";
import { FAULTS, Findings } from "./findings.ts";
import { GREEDY_BURSTS, MAX_STREAMS, runGreedyBurst, setUpGreedyCaller } from "./greedy.ts";
import { Ledger } from "./ledger.ts";
import { type Level, levelsOf, type Sample, sample } from "./levels.ts";
import { Life } from "./server-run.ts";
import { type Remotes, startRemotes } from "./remotes.ts";
import { setUp, signInUnlessAuthorized } from "./site.ts";
import { checkProcessesEnd, COMMANDS_TOML, STDIO_MARKER } from "./stdio.ts";
import { LARGE_RESULTS, mixOf, type Work } from "./work.ts";

const WORK_EVERY_MS = 50;
const DISRUPT_EVERY_MS = 3000;
const GREEDY_EVERY_MS = 15_000;
const SAMPLE_EVERY_MS = 1000;
const MAX_UNDER_WAY = 100;
/** The first life is long, so that growth shows. The rest are short, so that kills are many. */
const FIRST_LIFE_SHARE = 0.7;
const SHORT_LIFE_MS = 20_000;
const SETTINGS_TOML = `${COMMANDS_TOML}\n[limits]\nmax_streams = ${MAX_STREAMS}\n`;

const { values: flags } = parseArgs({
  options: {
    minutes: { type: "string", default: "20" },
    seed: { type: "string", default: "1" },
    store: { type: "string", default: "sqlite" },
  },
});
const totalMs = Number(flags.minutes) * 60_000;
if (!(totalMs >= 60_000 && Number.isFinite(totalMs))) {
  console.error(`--minutes takes a number from 1 up, not ${flags.minutes}.`);
  Deno.exit(2);
}
if (!["sqlite", "postgres"].includes(flags.store)) {
  console.error(`--store takes sqlite or postgres, not ${flags.store}.`);
  Deno.exit(2);
}

const findings = new Findings();
const ledger = new Ledger();
const mix = mixOf(ledger);
const weighted = mix.flatMap((work) => Array<Work>(work.weight).fill(work));

/** Kills one of the server's descendants whose command line contains `text`. */
function killDescendant({ server }: Life, dice: Dice, text: string, counter: string): void {
  const matches = findProcessIds(text);
  const candidates = family(server.pid).slice(1).filter((pid) => matches.includes(pid));
  if (candidates.length === 0) return;
  try {
    Deno.kill(dice.pick(candidates), "SIGKILL");
    findings.count(counter);
  } catch (error) {
    if (!(error instanceof Deno.errors.NotFound)) throw error;
  }
}

async function disrupt(life: Life, remotes: Remotes, dice: Dice): Promise<void> {
  await dice.pick([
    () => remotes.flap().then(() => findings.count("remote outages")),
    () => remotes.announceTools().then(() => findings.count("tool changes announced")),
    () => (remotes.expireTokens(), findings.count("tokens expired early")),
    () => killDescendant(life, dice, "sandbox/child", "sandboxes killed"),
    () => killDescendant(life, dice, STDIO_MARKER, "stdio servers killed"),
  ])();
  if (await signInUnlessAuthorized(life.server)) findings.count("sign-ins repeated");
}

/** Works and disrupts for `ms`, and then kills the server with work under way. */
async function live(
  life: Life,
  remotes: Remotes,
  greedyHeaders: Record<string, string>,
  seed: string,
  ms: number,
): Promise<Sample[]> {
  const samples: Sample[] = [];
  const underWay = new Set<Promise<void>>();
  const complain = (error: unknown): void => {
    if (!life.killed) findings.fault("wrong or missing replies", String(error));
  };
  /** Each step has dice of its own, so its choices do not depend on how steps interleave. */
  async function every(periodMs: number, step: (dice: Dice) => unknown): Promise<void> {
    for (let turn = 0; !life.killed; turn++) {
      const pause = sleep(periodMs);
      await Promise.try(step, diceFor(`${seed} ${periodMs} ${turn}`)).catch(complain);
      await pause;
    }
  }
  function startWork(dice: Dice): void {
    if (underWay.size >= MAX_UNDER_WAY) return findings.count("turns skipped while busy");
    const { name, run } = dice.pick(weighted);
    findings.count(`${name} tried`);
    const work = run(life, dice).then((done) => done ? findings.count(name) : undefined, complain);
    underWay.add(work);
    work.then(() => underWay.delete(work));
  }
  const loops = [
    every(WORK_EVERY_MS, startWork),
    every(DISRUPT_EVERY_MS, (dice) => disrupt(life, remotes, dice)),
    every(GREEDY_EVERY_MS, (dice) => runGreedyBurst(life, greedyHeaders, dice)),
    every(SAMPLE_EVERY_MS, async () => samples.push(await sample(life))),
  ];
  await sleep(ms);
  await checkProcessesEnd(life, () => life.kill());
  findings.count("servers killed");
  await Promise.all([...loops, ...underWay]);
  return samples;
}

/** A data folder, or the URL of a PostgreSQL that outlives each life of the server. */
async function newStore(): Promise<string> {
  if (flags.store === "sqlite") return scratchFolder();
  const { url, abandon } = await startPostgres();
  addEventListener("unload", abandon);
  return url;
}

async function soak(): Promise<Level[]> {
  await using remotes = startRemotes(diceFor(flags.seed), findings);
  const store = await newStore();
  const first = await startConnecting(store, SETTINGS_TOML);
  const worker = await setUp(first, remotes);
  const greedyHeaders = await setUpGreedyCaller(first);
  const endsAt = Date.now() + totalMs;
  const longLife = new Life(first, worker, findings);
  const samples = await live(
    longLife,
    remotes,
    greedyHeaders,
    flags.seed,
    totalMs * FIRST_LIFE_SHARE,
  );
  for (let number = 2;; number++) {
    const life = new Life(await startConnecting(store, SETTINGS_TOML), worker, findings);
    await ledger.checkAll(life);
    const leftMs = endsAt - Date.now();
    if (leftMs <= 0) {
      await checkProcessesEnd(life, () => life.server[Symbol.asyncDispose]());
      return levelsOf(samples);
    }
    await live(
      life,
      remotes,
      greedyHeaders,
      `${flags.seed} ${number}`,
      Math.min(SHORT_LIFE_MS, leftMs),
    );
  }
}

/** Prints the outcome, and says whether every check held. */
function report(levels: Level[]): boolean {
  const kinds = [...mix.map(({ name }) => name), LARGE_RESULTS, GREEDY_BURSTS];
  const checks: [boolean, string][] = [
    ...kinds.map((name): [boolean, string] => {
      const [done, tried] = [findings.times(name), findings.times(`${name} tried`)];
      // A run in which little got through would prove little.
      return [done > tried / 4, `${name}: ${done} of ${tried}`];
    }),
    ...FAULTS.map((kind): [boolean, string] => [
      findings.times(kind) === 0,
      `${kind}: ${findings.times(kind)}`,
    ]),
    ...levels.map(({ gauge, quarters, level }): [boolean, string] => [
      level,
      `${gauge}, by quarter of the first life: ${quarters.join(", ")}`,
    ]),
  ];
  const checked = [...FAULTS, ...kinds];
  for (const [what, times] of findings.counts) {
    if (!checked.some((name) => what.startsWith(name))) console.log(`     ${what}: ${times}`);
  }
  const cores = usageOf(Deno.pid).cpuMs / performance.now();
  console.log(`     cores used: ${cores.toFixed(2)}`);
  for (const [held, line] of checks) console.log(held ? "ok  " : "FAIL", line);
  for (const example of findings.examples) console.log(example);
  return checks.every(([held]) => held);
}

// Exiting is what stops the server and removes its data.
for (const signal of ["SIGINT", "SIGTERM"] as const) {
  Deno.addSignalListener(signal, () => Deno.exit(1));
}
console.log(`Soaking for ${flags.minutes} min on ${flags.store} with the seed ${flags.seed}.`);
Deno.exit(report(await soak()) ? 0 : 1);
