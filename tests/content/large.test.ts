import assert from "node:assert/strict";
import { SYSTEM_PRINCIPAL } from "../../src/access/principal.ts";
import { PRODUCTS, startShop } from "../support/content.ts";

Deno.test("reads are answered, from the old tree, while a large subtree moves", async () => {
  await using shop = await startShop();
  const edit = (work) => shop.currant.content.edit(SYSTEM_PRINCIPAL, PRODUCTS, work);
  await shop.item("/big");
  await edit(async (editor) => {
    for (let n = 0; n < 20_000; n++) await editor.create("/big", { name: `n${n}`, node_type: "T" });
  });
  const started = Promise.withResolvers();
  let moving = true;
  const moved = edit(async (editor) => {
    started.resolve();
    await editor.move("/big", "/", "moved");
    moving = false;
  });
  await started.promise;
  const { status } = await shop.rest("GET", "/big/n0");
  assert.deepEqual({ status, moving }, { status: 200, moving: true });
  await moved;
  assert.equal((await shop.tool("delete_node", { path: "/moved" })).count, 20_001);
});

Deno.test("a move carries every node of a subtree, whatever script its names are in", async () => {
  await using shop = await startShop();
  await shop.item("/🍵é");
  await shop.item("/🍵é2");
  const names = Array.from({ length: 300 }, (_, n) => `杯${n}`);
  await shop.currant.content.edit(SYSTEM_PRINCIPAL, PRODUCTS, async (editor) => {
    for (const name of names) await editor.create("/🍵é", { name, node_type: "T" });
    await editor.move("/🍵é", "/🍵é2", "🫖");
  });
  const { children } = await shop.tool("list_children", { parent_path: "/🍵é2/🫖", limit: 500 });
  assert.deepEqual(children.map(({ path }) => path), names.map((name) => `/🍵é2/🫖/${name}`));
});
