/** Indexed queries beside `get_node`, one call at a time, on 1,000,000 nodes in each database. */
import { openCurrant } from "../../cli/server/currant.ts";
import { SYSTEM_PRINCIPAL } from "../../src/access/principal.ts";
import { resolveConfig, type Settings as Config } from "../../src/platform/config.ts";
import { type Call, type Endpoint, send } from "../harness/calls.ts";
import { cachedFolder, fingerprint, scratchCopy } from "../harness/folders.ts";
import { requireProgram } from "../harness/programs.ts";
import { figure, median, printTable, withRange } from "../harness/report.ts";
import type { Settings, Suite } from "../harness/suite.ts";
import { drive } from "../harness/wrk.ts";
import { item, ITEM_TYPES, pathOf, type Row, rows, typeName, WORKSPACE } from "../shop/rows.ts";
import { shopInPostgres, storedShop } from "../shop/store.ts";
import {
  ACCESS,
  addNode,
  BRANCH,
  endpointFor,
  expose,
  MASTER_KEY,
  REPO,
  startCurrant,
} from "../targets/currant.ts";

const SIZE = 1_000_000;
const OWNED_COUNT = 10;
const PAGE_SIZE = 20;
const MAX_RATIO = 3;
const READ = { workspace: WORKSPACE, operations: ["read"] };

/** The shop's rows. Each owner has ten items, which are far apart and of different types. */
export function* owned(size: number, from = 0, to = size): Generator<Row> {
  let number = from;
  for (const row of rows(size, from, to)) {
    if (row.properties.sku) row.properties.owner = `user${number++ % (size / OWNED_COUNT)}`;
    yield row;
  }
}

/** Declares the indexes of a seeded store, and waits until they are built. */
export async function buildIndexes(store: Config["store"], masterKey?: string): Promise<void> {
  const { content, close } = await openCurrant(resolveConfig({ store }), { masterKey });
  const properties = [
    { name: "sku", type: "String", index: true },
    { name: "price", type: "Number", index: true },
  ];
  const permissions = [{ ...READ, condition: "node.owner == auth.user_id" }];
  await content.transact(SYSTEM_PRINCIPAL, { repo: REPO, branch: BRANCH }, async ({ editor }) => {
    const role = { name: "owner", node_type: "raisin:Role", properties: { permissions } };
    await (await editor(ACCESS)).create("/roles", role);
    const system = await editor("raisin:system");
    for (let type = 0; type < ITEM_TYPES; type++) {
      const node = { name: typeName(type), node_type: "raisin:NodeType" };
      await system.create("/node-types", { ...node, properties: { properties } });
    }
  });
  const startedAt = performance.now();
  await content.indexes.catchUp();
  console.error(`Built 5 indexes in ${figure((performance.now() - startedAt) / 1000, 1)} s`);
  await close();
}

const STORES: Record<string, () => Promise<string>> = {
  async sqlite(): Promise<string> {
    const sources = ["./indexes.ts", "../shop/rows.ts", "../../src/store/engine/migrations.ts"];
    const version = fingerprint(...sources.map((source) => import.meta.resolve(source)));
    const cached = await cachedFolder(`currant-indexed-${SIZE}-${version}`, async (directory) => {
      const data = await storedShop(SIZE, owned);
      await buildIndexes({ data });
      await Deno.rename(data, directory);
    });
    return scratchCopy(cached);
  },
  async postgres(): Promise<string> {
    const url = await shopInPostgres(SIZE, owned);
    await buildIndexes({ url }, MASTER_KEY);
    return url;
  },
};

interface Query {
  tool?: string;
  isOwner?: boolean;
  /** Measures the second page. */
  usesCursor?: boolean;
  /** `row` is a random item. */
  createCall(row: Row): Call;
}

function countItems(args: Call["arguments"], times: number): Call {
  return { arguments: args, expect: { text: "/item-", times } };
}

function createTopQuery(order_by: string, isTyped = false, usesCursor = false): Query {
  const args = { order_by, limit: PAGE_SIZE, node_type: isTyped ? typeName(50) : undefined };
  return { usesCursor, createCall: () => countItems(args, PAGE_SIZE) };
}

const BASELINE: Query = {
  tool: "get_node",
  createCall: (row) => countItems({ path: pathOf(row) }, 1),
};

const QUERIES: Record<string, Query> = {
  where: { createCall: ({ properties: { sku } }) => countItems({ where: { sku } }, 1) },
  where_typed: {
    createCall: ({ node_type, properties: { sku } }) =>
      countItems({ node_type, where: { sku } }, 1),
  },
  top: createTopQuery("price"),
  top_descending: createTopQuery("-price"),
  top_typed_page_2: createTopQuery("-price", true, true),
  owner: { isOwner: true, createCall: () => countItems({}, OWNED_COUNT) },
  owner_typed: { isOwner: true, createCall: () => countItems({ node_type: typeName(50) }, 1) },
  owner_search: {
    tool: "search_nodes",
    isOwner: true,
    createCall: () => countItems({ query: "packed" }, OWNED_COUNT),
  },
};

/** The mean time of a call, in milliseconds. */
async function measureQuery(
  endpoint: Endpoint,
  { tool = "query_nodes", usesCursor, createCall }: Query,
  size: number,
  seconds: number,
): Promise<number> {
  const operation = { method: "tools/call", tool };
  let cursor: string | undefined;
  function draw(): Call {
    const call = createCall(item(Math.floor(Math.random() * size), size));
    return { ...call, arguments: { ...call.arguments, cursor } };
  }
  if (usesCursor) {
    const { result } = await (await send(endpoint, operation, draw().arguments)).json();
    cursor = JSON.parse(result.content[0].text).next_cursor;
  }
  return 1000 / (await drive({ endpoint, operation, draw, seconds, connections: 1 })).perSecond;
}

/** `store` has `size` of the `owned` rows, and their indexes. */
export async function measureStore(
  name: string,
  store: string,
  size: number,
  workloads: string[],
  { rounds, seconds }: Pick<Settings, "rounds" | "seconds">,
): Promise<void> {
  await using currant = await startCurrant(store);
  const operations = ["get_node", "query_nodes", "search_nodes"];
  const server = { data: { workspaces: [WORKSPACE], operations }, scopes: [] };
  const reader = await expose(currant, { server, group: "readers", permissions: [READ] });
  await addNode(currant, `${ACCESS}/users/user7`, "raisin:User", { roles: ["owner"] });
  const owner = await endpointFor(currant, "user7");
  const queries = new Map([["get_node", BASELINE]]);
  for (const workload of workloads) queries.set(workload, QUERIES[workload]);
  const durations = new Map<string, number[]>();
  // The first round warms up.
  for (let round = 0; round <= rounds; round++) {
    for (const [workload, query] of queries) {
      const ms = await measureQuery(
        query.isOwner ? owner : reader,
        query,
        size,
        round ? seconds : 1,
      );
      if (round > 0) durations.getOrInsert(workload, []).push(ms);
    }
  }
  const baseline = durations.get("get_node")!;
  printTable([...durations].map(([workload, times]) => ({
    [name]: workload,
    "ms": figure(median(times), 3),
    "÷ get_node": withRange(times.map((ms, round) => ms / baseline[round]), 2),
    "target": queries.get(workload)!.tool ? "" : `≤ ${MAX_RATIO}`,
  })));
}

export const indexes: Suite = {
  name: "indexes",
  about: "indexed queries beside get_node on 1,000,000 nodes, one call at a time, in each database",
  workloads: Object.keys(QUERIES),
  async run(workloads, settings): Promise<void> {
    await requireProgram("wrk");
    for (const name of settings.target.length > 0 ? settings.target : Object.keys(STORES)) {
      if (!(name in STORES)) throw new Error(`indexes has no target "${name}".`);
      await measureStore(name, await STORES[name](), SIZE, workloads, settings);
    }
  },
};
