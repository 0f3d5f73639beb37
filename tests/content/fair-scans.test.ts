import assert from "node:assert/strict";
import { FairScanner } from "../../src/store/engine/fair-scanner.ts";
import { addFunction, entriesOf } from "../support/audit.ts";
import { ALL_OPERATIONS, REPO, startCurrant, until } from "../support/currant.ts";
import { COUNT_ROWS, runAsCaller, SLOW_ROW_COUNT, startSlowScans } from "../support/fairness.ts";
import { collectEvents, modernFetch } from "../support/streams.ts";

const SORT = { name: "query_nodes", arguments: { order_by: "price" } };
const ANN = `user ${REPO}/ann`;

async function startShop() {
  const shop = await startCurrant({ audit: { reads: true } });
  await shop.add("products", "/mug", "Item", { price: 1 });
  const data = { workspaces: ["products"], operations: ALL_OPERATIONS };
  const endpoint = await shop.server("stall", { data });
  const read = [{ workspace: "products", operations: ["read"] }];
  const [ann, bob] = [await shop.userWith("ann", read), await shop.userWith("bob", read)];
  return Object.assign(shop, { endpoint, ann, bob, store: shop.currant.store });
}

Deno.test("a search overtakes another caller's 100 slow scans, which a disconnect cancels", async () => {
  await using shop = await startShop();
  await using scans = startSlowScans(shop.store, ANN, 100);
  const { hits } = await shop.call("stall", "search_nodes", { query: "mug" }, shop.bob);
  assert.equal(hits.length, 1);
  const finishedCount = scans.countOutcomes("ok");
  assert.ok(finishedCount < 50, `${finishedCount} scans ended before the search`);
  await scans.cancel();
  // Only the running ones end: one on SQLite, two on PostgreSQL.
  assert.ok(scans.countOutcomes("REQUEST_CANCELLED") >= 100 - finishedCount - 2);
});

Deno.test("100 concurrent sorts of one caller succeed", async () => {
  await using shop = await startShop();
  const sort = () => shop.call("stall", SORT.name, SORT.arguments, shop.ann);
  const pages = await Promise.all(Array.from({ length: 100 }, sort));
  assert.deepEqual(pages.map(({ nodes }) => nodes.length), Array(100).fill(1));
});

Deno.test("a client that disconnects leaves the queue, and is audited as cancelled", async () => {
  await using shop = await startShop();
  await using scans = startSlowScans(shop.store, ANN, 500);
  // The response begins with the first heartbeat of the waiting call.
  const stream = collectEvents(await modernFetch(shop.endpoint, shop.ann, "tools/call", SORT));
  await stream[Symbol.asyncDispose]();
  const { outcome } = await until(async () =>
    (await entriesOf(shop)).find(({ name }) => name === SORT.name)
  );
  assert.equal(outcome, "cancelled");
  assert.ok(scans.countOutcomes("ok") < 500);
});

Deno.test("a 2025-era client's disconnect does not cancel the queries of its function", async () => {
  await using shop = await startShop();
  await addFunction(
    shop,
    "report",
    `raisin.nodes.query("products", { order_by: "price" });
     raisin.nodes.create("products", "/", { name: "report", node_type: "Item" });`,
  );
  const url = await shop.server("desk", { tools: [{ function: "report", name: "report" }] });
  const token = await shop.user("eve", { roles: ["system_admin"] });
  await using scans = startSlowScans(shop.store, `user ${REPO}/eve`, 500);
  const response = await fetch(url, {
    method: "POST",
    headers: { authorization: `Bearer ${token}`, accept: "text/event-stream" },
    body: JSON.stringify({
      jsonrpc: "2.0",
      id: 1,
      method: "tools/call",
      params: { name: "report" },
    }),
  });
  await response.body.cancel();
  const scanCount = scans.countOutcomes("ok");
  await until(() => scans.countOutcomes("ok") > scanCount + 2, "the server to see the disconnect");
  await scans.cancel();
  await until(async () =>
    (await shop.request("GET", shop.nodeUrl("products", "/report"))).status === 200
  );
});

Deno.test("past its share, a caller gets 429 with Retry-After on MCP and on REST", async () => {
  await using shop = await startShop();
  await shop.patch("raisin:access_control", "/users/ann", { roles: ["system_admin"] });
  // A new statement joins the queue whenever one ends, so the queue stays full.
  const controller = new AbortController();
  const refill = async () => {
    const scan = () => shop.store.scanner.all(COUNT_ROWS, [SLOW_ROW_COUNT]);
    while (await runAsCaller(ANN, scan, controller.signal).catch(() => undefined));
  };
  const loops = Array.from({ length: 1010 }, refill);
  try {
    const mcp = await shop.rpc("stall", "tools/call", SORT, shop.ann);
    assert.deepEqual([mcp.status, mcp.headers.get("retry-after")], [429, "1"]);
    assert.match(mcp.body.error.message, /1000 of your requests already wait/);
    assert.deepEqual(mcp.body.error.data, { retry_after: 1 });
    const rest = await shop.request("GET", `/api/audit/${REPO}`, undefined, shop.ann);
    assert.deepEqual([rest.status, rest.headers.get("retry-after")], [429, "1"]);
    assert.equal((await shop.rpc("stall", "tools/call", SORT, shop.bob)).status, 200);
  } finally {
    controller.abort();
    await Promise.all(loops);
  }
});

Deno.test("on SQLite, slow statements that were expected to be quick can be cancelled", async () => {
  await using shop = await startCurrant({ store: {} });
  const { store } = shop.currant;
  for (let run = 0; run < 3; run++) {
    await runAsCaller(ANN, () => store.scanner.all(COUNT_ROWS, [1]));
  }
  const scans = startSlowScans(store, ANN, 20);
  await scans.cancel();
  assert.ok(scans.countOutcomes("REQUEST_CANCELLED") >= 19);
});

Deno.test("quick statements are pipelined, on connections that another caller's are not on", async () => {
  const [sent, gate] = [[], Promise.withResolvers()];
  const connections = [0, 1].map((index) => ({
    async query(_, [caller]) {
      if (caller) await (sent.push(`${caller} ${index}`), gate.promise);
      return [];
    },
  }));
  const scanner = new FairScanner(undefined, connections, 1);
  const scan = (key, params) => runAsCaller(key, () => scanner.all("SELECT", params));
  for (const key of ["ann", "ann", "bob", "bob"]) await scan(key, []);
  const scans = ["ann", "ann", "bob", "ann"].map((key) => scan(key, [key]));
  assert.deepEqual(sent, ["ann 0", "ann 0", "bob 1", "ann 0"]);
  gate.resolve();
  await Promise.all(scans);
});
