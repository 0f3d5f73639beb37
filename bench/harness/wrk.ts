import { join } from "node:path";
import { bodyFor, type Call, type Endpoint, headersFor, type Operation } from "./calls.ts";
import { scratchFolder } from "./folders.ts";
import { runProgram } from "./programs.ts";

const SCRIPT = join(import.meta.dirname!, "wrk.lua");

/** Calls drawn for each second of load. A server that outruns this is sent them over again. */
const CALLS_A_SECOND = 50_000;
/** Large replies make Lua collect garbage often, and each time it walks every call that was drawn. */
const BYTES_A_SECOND = 2e9;

export interface Load {
  endpoint: Endpoint;
  operation: Operation;
  draw(): Call;
  seconds: number;
  connections: number;
}

export interface Outcome {
  replies: number;
  perSecond: number;
  p50Ms: number;
  p99Ms: number;
}

/** Calls are drawn ahead of time, so that wrk takes as little as it can of the shared cores. */
function callsFile({ endpoint, operation, draw, seconds }: Load): string {
  const lines = [bodyFor(endpoint, operation, "%s", "%s").replaceAll('"%s"', "%s")];
  const perSecond = Math.min(CALLS_A_SECOND, BYTES_A_SECOND / (operation.minBytes ?? 1));
  for (let left = seconds * perSecond; left > 0; left--) {
    const { arguments: args = {}, expect } = draw();
    lines.push(`${expect.times}\t${expect.text}\t${JSON.stringify(args)}`);
  }
  return lines.join("\n");
}

/** Runs one round of load. It fails unless every reply was right. */
export async function drive(load: Load): Promise<Outcome> {
  const file = join(scratchFolder(), "calls.tsv");
  await Deno.writeTextFile(file, callsFile(load));
  const headers = Object.entries(headersFor(load.endpoint, load.operation));
  const printed = await runProgram("wrk", [
    ...["--threads", "1", "--connections", String(load.connections)],
    ...["--duration", `${load.seconds}s`, "--timeout", "10s", "--script", SCRIPT],
    ...headers.flatMap(([name, value]) => ["--header", `${name}: ${value}`]),
    ...[load.endpoint.url, "--", file, String(load.operation.minBytes ?? 0)],
    ...load.endpoint.authorizations ?? [],
  ]);
  await Deno.remove(file);

  const [, counts, firstWrong] = printed.match(/^OUTCOME (.*?)\n(.*)/ms) ?? [];
  if (!counts) throw new Error(`wrk did not run its script:\n${printed}`);
  const { replies, micros, p50, p99, lost, wrong } = JSON.parse(counts);
  if (wrong > 0) {
    throw new Error(`${wrong} of ${replies} replies were wrong. The first: ${firstWrong.trim()}`);
  }
  if (lost > 0) throw new Error(`${lost} calls timed out or lost their connection.`);
  if (replies === 0) throw new Error("No call was answered.");
  return { replies, perSecond: replies / micros * 1e6, p50Ms: p50 / 1000, p99Ms: p99 / 1000 };
}
