import assert from "node:assert/strict";
import { setTimeout as delay } from "node:timers/promises";
import { getRequestBudget, getResultBudget } from "../../src/platform/memory/budget.ts";
import { startGateway } from "../support/connections.ts";
import { ADMIN_TOKEN, until } from "../support/currant.ts";
import { eventResponse, startStandIn, textResult } from "../support/remotes.ts";

const LARGE_TEXT = "x".repeat(200_000);
const ADMIN_HEADERS = { authorization: `Bearer ${ADMIN_TOKEN}` };

/** Holds all but `freeBytes` of `budget`, as other callers would. */
function fillBudget(budget, freeBytes = 0) {
  const release = budget.hold("others", budget.capacity - freeBytes);
  return { release, [Symbol.dispose]: release };
}

/** Resolves when a request waits for `budget`, which must be full. */
const waitForContention = (budget) => until(() => budget.isContended, "a request to wait");

const waitUntilReleased = () =>
  until(() => getRequestBudget().isIdle && getResultBudget().isIdle, "the budgets to be released");

function startEchoRemote() {
  return startStandIn(({ message }) => {
    if (message?.method !== "tools/call") return;
    const { text, isStream } = message.params.arguments;
    const result = textResult(JSON.stringify(text));
    return isStream ? eventResponse([{ id: message.id, result }]) : result;
  });
}

Deno.test("a large body waits for memory, with or without a length, and a small one does not", async () => {
  await using shop = await startGateway();
  const createNode = (name, text, encode = String) =>
    fetch(shop.url + shop.nodeUrl("products", `/${name}`), {
      method: "POST",
      headers: ADMIN_HEADERS,
      body: encode(JSON.stringify({ node_type: "Item", properties: { text } })),
    }).then((response) => response.json());
  const encodeChunked = (text) => new Blob([text]).stream();
  for (const encode of [String, encodeChunked]) {
    using others = fillBudget(getRequestBudget());
    const large = createNode(`large-${encode.name}`, LARGE_TEXT, encode);
    await waitForContention(getRequestBudget());
    assert.equal((await createNode(`small-${encode.name}`, "x", encode)).properties.text, "x");
    others.release();
    assert.ok((await large).properties.text === LARGE_TEXT);
  }
  await waitUntilReleased();
});

Deno.test("rejected bodies, HEAD requests and abandoned downloads release their memory", async () => {
  await using shop = await startGateway();
  await shop.server("all");
  await shop.upload("products", "/file", new Uint8Array(20_000_000));
  for (const path of [shop.mcpPath("all"), shop.nodeUrl("products", "/item")]) {
    assert.equal((await shop.request("POST", path, LARGE_TEXT)).status, 400);
  }
  const url = `${shop.url}${shop.nodeUrl("products", "/file")}?command=download`;
  for (const method of ["HEAD", "GET"]) {
    const response = await fetch(url, { method, headers: ADMIN_HEADERS });
    assert.equal(response.headers.get("content-length"), "20000000");
    if (method === "GET") assert.ok(!getResultBudget().isIdle);
    await response.body?.cancel();
  }
  assert.equal((await (await fetch(url, { headers: ADMIN_HEADERS })).bytes()).length, 20_000_000);
  await waitUntilReleased();
});

Deno.test("a large result's wait for memory does not count against the call's timeout", async () => {
  const timeoutMs = 1000;
  await using remote = startEchoRemote();
  await using shop = await startGateway();
  await shop.connect("crm", remote, { refresh_policy: { call_timeout_ms: timeoutMs } });
  await shop.server("all", { connections: ["crm"] });
  using others = fillBudget(getResultBudget());
  const calls = [false, true]
    .map((isStream) => shop.call("all", "crm__echo", { text: LARGE_TEXT, isStream }));
  await waitForContention(getResultBudget());
  assert.equal(await shop.call("all", "crm__echo", { text: "small" }), "small");
  await delay(timeoutMs);
  others.release();
  for (const result of await Promise.all(calls)) assert.ok(result === LARGE_TEXT, result.error);
  await waitUntilReleased();
});

Deno.test("large calls through a function and a connection to the same server do not deadlock", async () => {
  await using remote = startEchoRemote();
  await using shop = await startGateway();
  await shop.connect("crm", remote);
  const url = await shop.server("inner", { public: true, connections: ["crm"] });
  await shop.connect("self", { url });
  await shop.add("functions", "/relay", "raisin:Function");
  await shop.add("functions", "/relay/index.js", "raisin:Asset", {
    code: 'function handler(input) { return raisin.functions.call("/mcp/self/crm-echo", input); }',
  });
  using _bodies = fillBudget(getRequestBudget(), 1.5 * LARGE_TEXT.length);
  using _results = fillBudget(getResultBudget(), 8 * 1024 * 1024);
  const replies = await Promise.all(
    [1, 2, 3].map(() => shop.invoke("relay", { text: LARGE_TEXT })),
  );
  for (const { result, error } of replies) assert.ok(result === LARGE_TEXT, error);
});

Deno.test("a batch with large results is streamed, or else ends with errors", async () => {
  await using shop = await startGateway();
  await shop.add("products", "/item", "Item", { text: "x".repeat(600_000) });
  await shop.server("all", { data: { workspaces: ["products"], operations: ["get_node"] } });
  const params = { name: "get_node", arguments: { path: "/item" } };
  const batch = [1, 2, 3].map((id) => ({ jsonrpc: "2.0", id, method: "tools/call", params }));
  const sendBatch = (accept) =>
    shop.request("POST", shop.mcpPath("all"), batch, undefined, { accept });

  const { text } = await sendBatch("application/json, text/event-stream");
  const events = text.match(/(?<=^data: ).*/gm).map((data) => JSON.parse(data));
  assert.ok(events.length > 1);
  assert.deepEqual(events.flat().map(({ id, result }) => result && id), [1, 2, 3]);

  const { body } = await sendBatch("application/json");
  assert.ok(body[0].result);
  assert.match(body[2].error.message, /not run.*text\/event-stream/);
  await waitUntilReleased();
});
