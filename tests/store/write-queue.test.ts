import assert from "node:assert/strict";
import { SYSTEM_PRINCIPAL } from "../../src/access/principal.ts";
import { runAsRequester } from "../../src/platform/scheduling/requester.ts";
import { PRODUCTS, startShop } from "../support/content.ts";
import { REPO, until } from "../support/currant.ts";

/** Starts a write that lasts until `release`. */
async function holdRepository({ currant }) {
  const [started, released] = [Promise.withResolvers(), Promise.withResolvers()];
  currant.store.writeIn(REPO, () => (started.resolve(), released.promise));
  await started.promise;
  return { release: released.resolve, [Symbol.dispose]: released.resolve };
}

Deno.test("a caller's write waits for one write of a caller that has queued many", async () => {
  await using shop = await startShop();
  using hold = await holdRepository(shop);
  const order = [];
  const write = (key) =>
    runAsRequester(
      { key },
      () => shop.currant.store.writeIn(REPO, async () => await order.push(key)),
    );
  const writes = [...Array.from({ length: 500 }, () => write("greedy")), write("other")];
  hold.release();
  await Promise.all(writes);
  assert.deepEqual([order.indexOf("other"), order.length], [1, 501]);
});

Deno.test("a waiting write is cancelled when its client disconnects", async () => {
  await using shop = await startShop();
  const { content } = shop.currant;
  const key = await shop.userWith("ann", [{ operations: ["create"] }]);
  using hold = await holdRepository(shop);
  const edit = content.edit.bind(content);
  let outcome;
  content.edit = (...args) => outcome = edit(...args);
  const controller = new AbortController();
  const reply = fetch(shop.url + shop.nodeUrl("products", "/abandoned"), {
    method: "POST",
    headers: { "authorization": `Bearer ${key}`, "content-type": "application/json" },
    body: JSON.stringify({ node_type: "T" }),
    signal: controller.signal,
  });
  await until(() => outcome !== undefined, "the write to be queued");
  controller.abort();
  await Promise.all([assert.rejects(reply), assert.rejects(outcome, { name: "AbortError" })]);
  hold.release();
  await edit(
    SYSTEM_PRINCIPAL,
    PRODUCTS,
    (editor) => editor.create("/", { name: "kept", node_type: "T" }),
  );
  assert.deepEqual(await shop.paths(), ["/kept"]);
});
