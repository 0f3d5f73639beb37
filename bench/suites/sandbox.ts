import { setTimeout as sleep } from "node:timers/promises";
import { bodyFor, type Endpoint, headersFor } from "../harness/calls.ts";
import { figure, median, printTable, withRange } from "../harness/report.ts";
import type { Settings, Suite } from "../harness/suite.ts";
import { drive } from "../harness/wrk.ts";
import { startDelayingRemote } from "../sandbox/remote.ts";
import { type SandboxTarget, startSandboxTarget } from "../sandbox/target.ts";
import { drawEcho, echoCall } from "./functions.ts";

const USER_COUNT = 200;
const ECHO_SAMPLE_COUNT = 20;

type Row = { work: string; baseline: string; measured: string; target: string };
type Workload = (target: SandboxTarget, settings: Settings) => Promise<Row[]>;

async function callTool(
  endpoint: Endpoint,
  tool: string,
  args: object,
  signal?: AbortSignal,
): Promise<void> {
  const operation = { method: "tools/call", tool };
  const response = await fetch(endpoint.url, {
    method: "POST",
    headers: headersFor(endpoint, operation),
    body: bodyFor(endpoint, operation, 1, args),
    signal,
  });
  const text = await response.text();
  if (!text.includes('"result":') || text.includes('"isError":true')) {
    throw new Error(`${tool} gave ${response.status}: ${text}`);
  }
}

/** The milliseconds that each of `runCount` successive runs of `work` takes. */
async function timeRuns(runCount: number, work: () => Promise<unknown>): Promise<number[]> {
  const durations = [];
  while (durations.length < runCount) {
    const startedAt = performance.now();
    await work();
    durations.push(performance.now() - startedAt);
  }
  return durations;
}

const measureWaiting: Workload = async ({ users: [user] }, { rounds }) => {
  const rows: Row[] = [];
  for (const tool of ["fetch", "http_fetch", "call", "call_async", "timer"]) {
    const durations = await timeRuns(
      rounds,
      () => Promise.all(Array.from({ length: 200 }, () => callTool(user, tool, { ms: 1000 }))),
    );
    const work = `200 calls that wait 1 s: ${tool}`;
    rows.push({ work, baseline: "1,000 ms", measured: withRange(durations), target: "2,500 ms" });
  }
  return rows;
};

const measureOverlap: Workload = async ({ users: [user] }, { rounds }) => {
  await callTool(user, "ten_fetches", { ms: 0 });
  const durations = await timeRuns(rounds, () => callTool(user, "ten_fetches", { ms: 300 }));
  const work = "Ten 300 ms fetches under Promise.all";
  return [{ work, baseline: "300 ms", measured: withRange(durations), target: "500 ms" }];
};

const measureFairness: Workload = async ({ users: [greedyUser, otherUser] }) => {
  const callEcho = (): Promise<void> => callTool(otherUser, "echo", { message: "hello" });
  const baseline = `${figure(median(await timeRuns(ECHO_SAMPLE_COUNT, callEcho)), 1)} ms`;
  const rows: Row[] = [];
  for (const tool of ["http_fetch", "spin"]) {
    const controller = new AbortController();
    const { signal } = controller;
    const load = Promise.all(
      Array.from({ length: 40 }, () => callTool(greedyUser, tool, { ms: 10_000 }, signal)),
    ).catch((error) => signal.aborted || Promise.reject(error));
    await sleep(500);
    const durations = await timeRuns(ECHO_SAMPLE_COUNT, callEcho);
    controller.abort();
    await load;
    const work = `Echo beside another caller's 40 calls of 10 s: ${tool}`;
    rows.push({ work, baseline, measured: withRange(durations, 1), target: "100 ms" });
  }
  return rows;
};

const measureCallers: Workload = async ({ users }, { rounds, seconds, connections }) => {
  const [{ url }] = users;
  const authorizations = users.map(({ headers }) => headers!.Authorization);
  const endpoints: Record<string, Endpoint> = {
    "one user": { url, authorizations: authorizations.slice(0, 1) },
    [`${USER_COUNT} users`]: { url, authorizations },
    "anonymous callers": { url },
  };
  const rates = Object.keys(endpoints).map((): number[] => []);
  // The first round warms up.
  for (let round = 0; round <= rounds; round++) {
    for (const [index, endpoint] of Object.values(endpoints).entries()) {
      const load = { endpoint, operation: echoCall, draw: drawEcho, seconds, connections };
      const { perSecond } = await drive(load);
      if (round > 0) rates[index].push(perSecond);
    }
  }
  const [oneUserRates] = rates;
  return Object.keys(endpoints).map((name, index) => ({
    work: `Echo from ${name}, as a ratio to one user`,
    baseline: `${figure(median(oneUserRates))} a second`,
    measured: withRange(rates[index].map((rate, round) => rate / oneUserRates[round]), 2),
    target: "0.5",
  })).slice(1);
};

const WORKLOADS: Record<string, Workload> = {
  waiting: measureWaiting,
  overlap: measureOverlap,
  fairness: measureFairness,
  callers: measureCallers,
};

export const sandbox: Suite = {
  name: "sandbox",
  about: "functions that wait or spin, and echo from many callers",
  workloads: Object.keys(WORKLOADS),
  async run(workloads, settings): Promise<void> {
    await using remote = await startDelayingRemote();
    await using target = await startSandboxTarget(remote, USER_COUNT);
    for (const name of workloads) printTable(await WORKLOADS[name](target, settings));
  },
};
