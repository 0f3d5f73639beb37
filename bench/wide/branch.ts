import { usageWhenQuiet } from "../harness/usage.ts";
import { BIN, SHELF_TYPE, WORKSPACE } from "../shop/rows.ts";
import { asAdmin, REPO, startCurrant } from "../targets/currant.ts";
import { holding, inBulk } from "./clients.ts";
import { COMMON } from "./content.ts";
import type { Area } from "./stopwatch.ts";

const BRANCHES = `/api/branches/${REPO}`;
/** More than the reads that watch for stalls cost between two looks at the server. */
const PROBING_CPU_MS = 80;

export const branch: Area = {
  unit: "nodes on a branch",
  sizes: [200, 2000, 20_000],
  async run(size, stopwatch, shop): Promise<void> {
    await using currant = await startCurrant(await shop(size));
    const watch = stopwatch.watching(currant);
    const admin = (method: string, path: string, body?: object): Promise<unknown> =>
      asAdmin(currant, method, BRANCHES + path, body);
    await watch.once("create a branch", () => admin("POST", "", { name: "copy" }));
    await watch.often("GET branches", () => holding(2, "", admin("GET", "")));
    const search = `/api/search/${REPO}/${WORKSPACE}?branch=copy&query=${COMMON.query}`;
    await watch.once(
      "its first search",
      () => holding(20, "hits", asAdmin(currant, "GET", search)),
    );
    const bin = `/api/repository/${REPO}/copy/head/${WORKSPACE}${BIN}`;
    const added = size / 20;
    await inBulk(added, (n) => asAdmin(currant, "POST", `${bin}/${n}`, { node_type: SHELF_TYPE }));
    await watch.often(
      "diff, 5% more nodes",
      () => holding(added, "changes", admin("GET", "/copy/diff?limit=1000")),
    );
    await watch.once("merge them", () => admin("POST", "/copy/merge"));
    await watch.once(
      "rename their parent",
      () => asAdmin(currant, "POST", `${bin}/raisin:cmd/move`, { targetPath: "/crate" }),
    );
    await watch.once("diff of that", () => holding(1, "changes", admin("GET", "/copy/diff")));
    await watch.once("merge that", () => admin("POST", "/copy/merge"));
    await watch.once("delete it, until the server is quiet", async () => {
      await admin("DELETE", "/copy");
      await usageWhenQuiet(currant.pid, PROBING_CPU_MS);
    });
  },
};
