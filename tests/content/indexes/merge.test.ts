import assert from "node:assert/strict";
import { SYSTEM_PRINCIPAL } from "../../../src/access/principal.ts";
import { createIndex } from "../../../src/store/indexes/definitions.ts";
import { startBranched } from "../../support/branches.ts";
import { PRODUCTS } from "../../support/content.ts";
import { REPO } from "../../support/currant.ts";

Deno.test("an index follows a merge that gives a node a new parent at the same path", async () => {
  await using shop = await startBranched(async (main) => {
    await main.add("/shelf");
    await main.add("/shelf/mug");
  });
  const { draft, main, currant: { content, store } } = shop;
  const { space } = await content.read(SYSTEM_PRINCIPAL, PRODUCTS);
  const definition = { space: space.id, field: { column: "version" }, byType: false };
  await store.writeIn(REPO, ({ db }) => createIndex(db, REPO, definition));
  await content.indexes.catchUp();
  assert.equal(content.indexes.getWorkspaceIndexes(space).ready.length, 1);

  await draft.move("/shelf/mug", "/");
  await draft.delete("/shelf");
  await draft.add("/shelf");
  await draft.move("/mug", "/shelf");
  assert.equal((await shop.merge()).status, 200);
  assert.equal((await main.get("/shelf/mug")).version, 2);
  assert.deepEqual(await shop.paths({ where: { version: 2 } }), ["/shelf/mug"]);
});
