import assert from "node:assert/strict";
import { ACCESS } from "../support/content.ts";
import { REPO, startCurrant } from "../support/currant.ts";

Deno.test("an address is taken for just as long as a user has it, in any letter case", async () => {
  await using shop = await startCurrant();
  let added = 0;
  const isFree = async (email) =>
    (await shop.request("POST", `/api/users/${REPO}`, { id: `u${added++}`, email })).status === 201;
  const edit = (method, id, body) =>
    shop.request(method, shop.nodeUrl(ACCESS, `/users/${id}`), body);

  await shop.add(ACCESS, "/users/ann", "raisin:User", { email: "Änn@example.com" });
  assert.equal(await isFree("äNN@example.com"), false);
  await edit("PATCH", "ann", { properties: { email: "new@example.com" } });
  assert.deepEqual([await isFree("new@example.com"), await isFree("änn@example.com")], [
    false,
    true,
  ]);
  await edit("DELETE", "ann");
  assert.deepEqual([await isFree("new@example.com"), await isFree("new@example.com")], [
    true,
    false,
  ]);
});
