import backups from "./areas/backups.ts";
import content from "./areas/content.ts";
import discovery from "./areas/discovery.ts";
import fairness from "./areas/fairness.ts";
import features from "./areas/features.ts";
import functions from "./areas/functions.ts";
import input from "./areas/input.ts";
import lists from "./areas/lists.ts";
import memory from "./areas/memory.ts";
import packages from "./areas/packages.ts";
import processes from "./areas/processes.ts";
import records from "./areas/records.ts";
import remoteCalls from "./areas/remote-calls.ts";
import requests from "./areas/requests.ts";
import signIn from "./areas/sign-in.ts";
import streams from "./areas/streams.ts";
import transactions from "./areas/transactions.ts";
import writes from "./areas/writes.ts";

// deno-fmt-ignore
const AREAS = [
  requests, content, writes, lists, streams, functions, packages, backups, discovery, remoteCalls, signIn,
  records, input, features, processes, fairness, transactions, memory,
];

/** Every trial, with the `row` of docs/limits.md that it tries. harness/trial.ts has its form. */
export const TRIALS = AREAS.flatMap(Object.entries).flatMap(([row, trials]) =>
  trials.map((trial) => ({
    ...trial,
    row,
    name: `${row}: ${trial.limit}${trial.of ? ` (${trial.of})` : ""}`,
  }))
);
