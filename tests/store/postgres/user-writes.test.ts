import assert from "node:assert/strict";
import { SYSTEM_PRINCIPAL } from "../../../src/access/principal.ts";
import { ACCESS, PRODUCTS } from "../../support/content.ts";
import { REPO, startCurrant, until } from "../../support/currant.ts";
import { freshDatabase, query } from "../../support/databases.ts";
import { postgresTest } from "../../support/services.ts";

const USERS = { ...PRODUCTS, workspace: ACCESS };

function createUser(editor, name, properties = {}) {
  return editor.create("/users", { name, node_type: "raisin:User", properties });
}

postgresTest("an email address stays unique while another partition commits", async () => {
  await using database = await freshDatabase();
  await using shop = await startCurrant({ store: { url: database.url } });
  const { content } = shop.currant;
  const written = content.edit(SYSTEM_PRINCIPAL, USERS, async (editor) => {
    await createUser(editor, "ann", { email: "ann@example.com" });
    await content.createRepo("other");
    await createUser(editor, "bob", { email: "ann@example.com" });
  });
  await assert.rejects(written, /"ann" already has that email address/);
});

postgresTest("deleting users does not deadlock with changes to their credentials", async () => {
  await using database = await freshDatabase();
  await using shop = await startCurrant({ store: { url: database.url } });
  const { content, accounts } = shop.currant;
  for (const id of ["ann", "bob"]) {
    await content.edit(SYSTEM_PRINCIPAL, USERS, (editor) => createUser(editor, id));
    await accounts.setPasswordHash(REPO, id, "old hash");
  }
  const users = [await accounts.find(REPO, "ann"), await accounts.find(REPO, "bob")];
  const [annToken, bobToken] = await Promise.all(users.map((user) => accounts.openSession(user)));
  const WAITING = `SELECT FROM pg_stat_activity
    WHERE datname = current_database() AND wait_event_type = 'Lock'`;

  let signOuts, isSettled;
  await content.edit(SYSTEM_PRINCIPAL, USERS, async (editor) => {
    await editor.delete("/users/ann");
    // One batch, which locks the same rows in the opposite order.
    signOuts = Promise.allSettled([bobToken, annToken].map((t) => accounts.closeSession(t)))
      .finally(() => isSettled = true);
    await until(
      async () => isSettled || (await query(database.url, WAITING)).length > 0,
      "the sign-outs to finish or wait for a lock",
    );
    await editor.delete("/users/bob");
  });
  assert.deepEqual((await signOuts).map(({ reason }) => reason), [undefined, undefined]);
  assert.deepEqual(await query(database.url, "SELECT FROM passwords"), []);
});

postgresTest("disabling a user ends a session that was opened before the commit", async () => {
  await using database = await freshDatabase();
  await using shop = await startCurrant({ store: { url: database.url } });
  const { content, accounts } = shop.currant;
  await content.edit(SYSTEM_PRINCIPAL, USERS, (editor) => createUser(editor, "ann"));
  await content.edit(SYSTEM_PRINCIPAL, USERS, async (editor) => {
    await editor.update("/users/ann", { properties: { enabled: false } });
    assert.ok(await accounts.openSession(await accounts.find(REPO, "ann")));
  });
  assert.deepEqual(await query(database.url, "SELECT FROM sessions"), []);
});
