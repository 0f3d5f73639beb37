import { startPostgres } from "../../tests/support/services.ts";
import { send } from "../harness/calls.ts";
import { HOME, scratchFolder } from "../harness/folders.ts";
import { median, printTable, withRange } from "../harness/report.ts";
import type { Server } from "../harness/server.ts";
import type { Suite } from "../harness/suite.ts";
import {
  addNode,
  asAdmin,
  endpointFor,
  expose,
  nodeUrl,
  REPO,
  startCurrant,
} from "../targets/currant.ts";

const CALL_COUNT = 200;

const CODE = `export function handler({ path, isTransactional }) {
  let attemptCount = 0;
  function increment() {
    const { count } = raisin.nodes.get("counters", path).properties;
    raisin.nodes.updateProperty("counters", path, "count", count + 1);
    return ++attemptCount;
  }
  return { attemptCount: isTransactional ? raisin.nodes.transaction(increment) : increment() };
}`;

async function defineIncrement(currant: Server): Promise<void> {
  await asAdmin(currant, "PUT", `/api/workspaces/${REPO}/counters`, {});
  await addNode(currant, "functions/increment", "raisin:Function", {});
  await addNode(currant, "functions/increment/index.js", "raisin:Asset", { code: CODE });
  await expose(currant, {
    server: { tools: [{ function: "/increment" }] },
    group: "callers",
    permissions: [{ workspace: "counters", operations: ["read", "update"] }],
  });
}

interface Round {
  count: number;
  attemptCount: number;
  ms: number;
}

/** Sends `CALL_COUNT` increments of a new counter at once, spread over `instances`. */
async function measureRound(instances: Server[], isTransactional: boolean): Promise<Round> {
  const path = `/${crypto.randomUUID()}`;
  const endpoints = await Array.fromAsync(instances, (instance) => endpointFor(instance, "ann"));
  await addNode(instances[0], `counters${path}`, "Counter", { count: 0 });
  // An instance learns of a key from the change feed, which a write of its own reads first.
  for (const instance of instances) {
    await addNode(instance, `counters${path}/${crypto.randomUUID()}`, "Counter", {});
  }
  const startTime = performance.now();
  const attemptCounts = await Promise.all(Array.from({ length: CALL_COUNT }, async (_, index) => {
    const operation = { method: "tools/call", tool: "increment" };
    const response = await send(endpoints[index % endpoints.length], operation, {
      path,
      isTransactional,
    });
    // A slow call is answered with an event stream, whose one message is the reply.
    const reply = JSON.parse(/\{.*\}/.exec(await response.text())![0]);
    if (reply.result?.isError !== false) throw new Error(`A call failed: ${JSON.stringify(reply)}`);
    return JSON.parse(reply.result.content[0].text).attemptCount as number;
  }));
  const ms = performance.now() - startTime;
  const { properties: { count } } = await asAdmin<{ properties: { count: number } }>(
    instances[0],
    "GET",
    nodeUrl(`counters${path}`),
  );
  return { count, attemptCount: attemptCounts.reduce((sum, each) => sum + each), ms };
}

async function startDatabase(): Promise<string> {
  await Deno.mkdir(HOME, { recursive: true });
  const { url, abandon } = await startPostgres({ durableIn: HOME });
  addEventListener("unload", abandon);
  return url;
}

const STORES: Record<string, { instanceCount: number; create(): string | Promise<string> }> = {
  sqlite: { instanceCount: 1, create: scratchFolder },
  postgres: { instanceCount: 1, create: startDatabase },
  cluster: { instanceCount: 2, create: startDatabase },
};

export const transactions: Suite = {
  name: "transactions",
  about: `${CALL_COUNT} concurrent read-then-write increments of one counter`,
  workloads: Object.keys(STORES),
  async run(workloads, { rounds }) {
    const rows = [];
    for (const name of workloads) {
      await using stack = new AsyncDisposableStack();
      const store = await STORES[name].create();
      const instances = [];
      while (instances.length < STORES[name].instanceCount) {
        instances.push(stack.use(await startCurrant(store)));
      }
      await defineIncrement(instances[0]);
      await measureRound(instances, false);
      for (const isTransactional of [false, true]) {
        const results: Round[] = [];
        while (results.length < rounds) {
          results.push(await measureRound(instances, isTransactional));
        }
        rows.push({
          "Store": name,
          "Calls": isTransactional ? "in a transaction" : "plain (baseline)",
          "Final count": withRange(results.map(({ count }) => count)),
          "Target": isTransactional ? String(CALL_COUNT) : "",
          "Attempts": String(median(results.map(({ attemptCount }) => attemptCount))),
          "ms": withRange(results.map(({ ms }) => ms)),
        });
      }
    }
    printTable(rows);
  },
};
