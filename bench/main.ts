import { parseArgs } from "node:util";
import { z } from "zod";
import { messageOf } from "../src/platform/errors.ts";
import { describeRun } from "./harness/report.ts";
import type { Suite } from "./harness/suite.ts";
import { branches } from "./suites/branches.ts";
import { connections } from "./suites/connections.ts";
import { consolePages } from "./suites/console.ts";
import { data } from "./suites/data.ts";
import { fairness } from "./suites/fairness.ts";
import { functions, listing } from "./suites/functions.ts";
import { credential, gateway, stdio } from "./suites/gateway.ts";
import { indexes } from "./suites/indexes.ts";
import { memory } from "./suites/memory.ts";
import { network } from "./suites/network.ts";
import { observability } from "./suites/observability.ts";
import { sandbox } from "./suites/sandbox.ts";
import { scale } from "./suites/scale.ts";
import { signIn } from "./suites/sign-in.ts";
import { startup } from "./suites/startup.ts";
import { stores } from "./suites/stores.ts";
import { streams } from "./suites/streams.ts";
import { transactions } from "./suites/transactions.ts";
import { wide, widePostgres } from "./suites/wide.ts";

const SUITES: Suite[] = [
  data,
  signIn,
  functions,
  transactions,
  listing,
  sandbox,
  gateway,
  credential,
  stdio,
  connections,
  consolePages,
  streams,
  fairness,
  memory,
  scale,
  indexes,
  stores,
  network,
  branches,
  observability,
  startup,
  wide,
  widePostgres,
];

const USAGE = `Usage: deno task bench [SUITE | SUITE/WORKLOAD]... [options]

Measures Currant and its peers on loopback. With no names, runs every suite.

  --rounds N        Measured rounds for each target, after one to warm up (5)
  --seconds N       Length of a round (4)
  --connections N   Calls in flight (32)
  --target NAME     Starts only this target; may be repeated

${SUITES.map((suite) => `  ${suite.name.padEnd(15)}${suite.workloads.join(", ")}`).join("\n")}

Peers and seeded data are kept in bench/.peers, which is safe to delete.`;

const count = z.coerce.number({ error: "Expected a whole number" }).int().positive();
const settingsSchema = z.object({
  rounds: count.default(5),
  seconds: count.default(4),
  connections: count.default(32),
  target: z.array(z.string()).default([]),
});

/** The workloads that `names` ask for, in their suite's own order. */
function choose(names: string[]): [Suite, string[]][] {
  const namesOf = (suite: Suite, workload: string): string[] => [
    suite.name,
    `${suite.name}/${workload}`,
  ];
  const known = SUITES.flatMap((suite) => suite.workloads.flatMap((each) => namesOf(suite, each)));
  const unknown = names.find((name) => !known.includes(name));
  if (unknown !== undefined) throw new Error(`There is no "${unknown}" to run.\n\n${USAGE}`);
  const wanted = names.length > 0 ? names : known;
  return SUITES.map((suite): [Suite, string[]] => [
    suite,
    suite.workloads.filter((each) => namesOf(suite, each).some((name) => wanted.includes(name))),
  ]).filter(([, workloads]) => workloads.length > 0);
}

async function main(args: string[]): Promise<void> {
  const { values, positionals } = parseArgs({
    args,
    allowPositionals: true,
    options: {
      rounds: { type: "string" },
      seconds: { type: "string" },
      connections: { type: "string" },
      target: { type: "string", multiple: true },
      help: { type: "boolean", short: "h" },
    },
  });
  if (values.help) return console.log(USAGE);
  const { data: settings, error } = settingsSchema.safeParse(values);
  if (error) throw new Error(z.prettifyError(error));
  const chosen = choose(positionals);
  if (Deno.build.os !== "linux") {
    throw new Error("The benchmark reads CPU time and memory from /proc, so it needs Linux.");
  }
  console.log(describeRun(settings));
  for (const [suite, workloads] of chosen) {
    console.log(`\n## ${suite.name}: ${suite.about}`);
    await suite.run(workloads, settings);
  }
}

// A signal's default action would skip the unload listeners that stop servers and remove copies.
for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"] as const) {
  Deno.addSignalListener(signal, () => Deno.exit(1));
}

try {
  await main(Deno.args);
  // A database server runs until an unload listener stops it.
  Deno.exit();
} catch (error) {
  console.error(messageOf(error));
  Deno.exit(1);
}
