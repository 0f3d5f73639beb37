import { figure, printTable, withRange } from "../harness/report.ts";
import type { Server } from "../harness/server.ts";
import type { Suite } from "../harness/suite.ts";
import { timed } from "../harness/waiting.ts";
import { WORKSPACE } from "../shop/rows.ts";
import { storedShop } from "../shop/store.ts";
import { addNode, asAdmin, nodeUrl, REPO, startCurrant } from "../targets/currant.ts";

const NODES = 100_000;
const CHANGES = [1_000, 10_000];
const WRITERS = 32;
const BRANCHES = `/api/branches/${REPO}`;
const PROBE = `${WORKSPACE}/probe`;

/** Branches `main` while one client reads from it and another writes to it, back to back. */
async function branchUnderLoad(currant: Server, name: string): Promise<number[]> {
  let branching = true;
  async function longest(method: string, body?: object): Promise<number> {
    let most = 0;
    while (branching) {
      most = Math.max(most, await timed(() => asAdmin(currant, method, nodeUrl(PROBE), body)));
    }
    return most;
  }
  return await Promise.all([
    timed(() => asAdmin(currant, "POST", BRANCHES, { name })).finally(() => branching = false),
    longest("GET"),
    longest("PATCH", { properties: { name } }),
  ]);
}

async function create(currant: Server, rounds: number): Promise<void> {
  const runs: number[][] = [];
  while (runs.length < rounds) runs.push(await branchUnderLoad(currant, `copy-${runs.length}`));
  const column = (index: number): string => withRange(runs.map((run) => run[index]));
  printTable([{
    "nodes": figure(NODES),
    "branch ms": column(0),
    "longest read ms": column(1),
    "longest write ms": column(2),
  }]);
}

async function readDiff(currant: Server, name: string, expected: number): Promise<void> {
  let seen = 0;
  for (let cursor: string | undefined = ""; cursor !== undefined;) {
    const page: { changes: unknown[]; next_cursor?: string } = await asAdmin(
      currant,
      "GET",
      `${BRANCHES}/${name}/diff?cursor=${cursor}`,
    );
    [seen, cursor] = [seen + page.changes.length, page.next_cursor];
  }
  if (seen !== expected) throw new Error(`The diff has ${seen} changes, not ${expected}.`);
}

async function merge(currant: Server, rounds: number): Promise<void> {
  const name = "review";
  await asAdmin(currant, "POST", BRANCHES, { name });
  const table = [];
  let made = 0;
  for (const changes of CHANGES) {
    const [diffs, merges]: number[][] = [[], []];
    while (merges.length < rounds) {
      const last = made + changes;
      await Promise.all(Array.from({ length: WRITERS }, async () => {
        while (made < last) {
          const url = `/api/repository/${REPO}/${name}/head/${PROBE}/item-${made++}`;
          await asAdmin(currant, "POST", url, { node_type: "shop:Item", properties: { made } });
        }
      }));
      diffs.push(await timed(() => readDiff(currant, name, changes)));
      merges.push(await timed(() => asAdmin(currant, "POST", `${BRANCHES}/${name}/merge`)));
    }
    table.push({
      "new nodes": figure(changes),
      "diff ms": withRange(diffs),
      "merge ms": withRange(merges),
    });
  }
  printTable(table);
}

const WORKLOADS: Record<string, typeof create> = { create, merge };

export const branches: Suite = {
  name: "branches",
  about: "branching 100,000 nodes and what that stalls, then a branch's whole diff and its merge",
  workloads: Object.keys(WORKLOADS),
  async run(workloads, { rounds }): Promise<void> {
    for (const workload of workloads) {
      await using currant = await startCurrant(await storedShop(NODES));
      await addNode(currant, PROBE, "raisin:Folder", {});
      await WORKLOADS[workload](currant, rounds);
    }
  },
};
