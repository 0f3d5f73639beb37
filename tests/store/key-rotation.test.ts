import assert from "node:assert/strict";
import { readdirSync } from "node:fs";
import { join } from "node:path";
import {
  computeKeyId,
  parseMasterKey,
  readDataDirectoryKey,
} from "../../src/platform/secrets/master-key.ts";
import { Vault } from "../../src/platform/secrets/vault.ts";
import { rotateMasterKey } from "../../src/store/tables/key-rotation.ts";
import { openStore } from "../../src/store/engine/open.ts";
import { findSealingKeyId, Secrets } from "../../src/store/tables/secrets.ts";
import { DATABASES, emptyTarget, refused, rowsOf, succeeded } from "../support/backups.ts";
import { LOOPBACK, withConnections } from "../support/connections.ts";
import { startCurrant, until } from "../support/currant.ts";
import { query } from "../support/databases.ts";
import { MASTER_KEY, startOAuthConnection } from "../support/oauth-connection.ts";
import { spawnCli } from "../support/process.ts";
import { startRemote } from "../support/remotes.ts";
import { postgresTest } from "../support/services.ts";

const [OLD, NEW, OTHER] = ["0a", "0b", "0c"].map((byte) => byte.repeat(32));
const keys = (CURRANT_MASTER_KEY, CURRANT_NEW_MASTER_KEY = "") => ({
  CURRANT_MASTER_KEY,
  CURRANT_NEW_MASTER_KEY,
});
const startCrm = () => startRemote({ requiredHeaders: { authorization: "Bearer one" } });

async function serve({ store }, masterKey) {
  return withConnections(await startCurrant({ store, mcp_client: LOOPBACK }, { masterKey }));
}

/** Leaves two secrets in the store: a credential and the signing keys. Returns the public keys. */
async function furnish(target, remote, masterKey) {
  await using app = await serve(target, masterKey);
  const crm = await app.save("crm", remote);
  await crm.ok("PUT", "/credential", { value: "one" });
  await crm.hasTools(1);
  return await app.ok("GET", "/.well-known/jwks.json");
}

async function assertOpens(target, published, masterKey) {
  await using app = await serve(target, masterKey);
  assert.deepEqual(await app.ok("GET", "/.well-known/jwks.json"), published);
  assert.deepEqual((await app.invoke("crm__echo", { a: 1 })).result, { a: 1 });
}

async function inStore({ store: settings }, work) {
  const store = await openStore(settings);
  return await work(store).finally(() => store.close());
}

Deno.test("rotating replaces the key in the data folder, and keeps the old one for backups", async () => {
  await using target = await emptyTarget("SQLite");
  await using remote = startCrm();
  const published = await furnish(target, remote);
  const file = (name) => join(target.store.data, name);
  const old = Deno.readTextFileSync(file("master.key"));
  const printed = succeeded(await target.cli(["key", "rotate"]));
  const fresh = Deno.readTextFileSync(file("master.key"));
  assert.match(printed, /new master key \(id \w+\): 2\./);
  assert.ok(fresh !== old && !printed.includes(fresh.trim()));
  const [retired] = readdirSync(target.store.data).filter((name) => name.endsWith(".retired"));
  assert.equal(Deno.readTextFileSync(file(retired)), old);
  for (const name of [retired, "master.key"]) {
    assert.equal(Deno.statSync(file(name)).mode & 0o777, 0o600);
  }
  await assertOpens(target, published);
  await using stale = await serve(target, old);
  assert.equal(
    (await stale.request("GET", "/.well-known/jwks.json")).body.code,
    "MASTER_KEY_WRONG",
  );
  refused(await target.cli(["key", "rotate"]), /Stop the server/);
});

/** A program that rotates the folder's key, and is killed at one step of that. */
const dyingRotation = (data, step) => `
  import { rotateMasterKey } from "${
  import.meta.resolve("../../src/store/tables/key-rotation.ts")
}";
  import { openStore } from "${import.meta.resolve("../../src/store/engine/open.ts")}";
  const store = await openStore({ data: ${JSON.stringify(data)} });
  const at = (step) => step === "${step}" && Deno.kill(Deno.pid, "SIGKILL");
  async function writeIn(partition, work) {
    at("before the transaction");
    await store.writeIn(partition, async (transaction) => (await work(transaction), at("before the commit")));
    at("after the commit");
  }
  await rotateMasterKey({ reader: store.reader, writeIn }, { dataDir: ${JSON.stringify(data)} });`;

Deno.test("a rotation that is killed at any step leaves a folder that opens its secrets", async () => {
  await using target = await emptyTarget("SQLite");
  await using remote = startCrm();
  const [published, { data }] = [await furnish(target, remote), target.store];
  for (const step of ["before the transaction", "before the commit", "after the commit"]) {
    const before = computeKeyId(readDataDirectoryKey(data));
    // Twice, so that the second starts from what the first left behind.
    for (let round = 0; round < 2; round++) {
      const args = [
        "eval",
        "--config",
        join(import.meta.dirname, "../../deno.json"),
        dyingRotation(data, step),
      ];
      const { signal, stderr } = await new Deno.Command(Deno.execPath(), { args }).output();
      assert.equal(signal, "SIGKILL", new TextDecoder().decode(stderr));
    }
    await assertOpens(target, published);
    assert.equal(
      computeKeyId(readDataDirectoryKey(data)) !== before,
      step === "after the commit",
      step,
    );
  }
});

for (const [kind, test] of DATABASES) {
  test(`a supplied key is rotated on ${kind}, and doing it again is harmless`, async () => {
    await using target = await emptyTarget(kind);
    await using remote = startCrm();
    const published = await furnish(target, remote, OLD);
    const rotate = (env) => target.cli(["key", "rotate"], env);
    const { secrets } = await rowsOf(target.store);
    refused(await rotate(keys(OLD)), /Set CURRANT_NEW_MASTER_KEY/);
    refused(await rotate(keys("", NEW)), /Set CURRANT_MASTER_KEY/);
    refused(await rotate(keys(OTHER, NEW)), /does not open the stored secrets/);
    await inStore(target, (store) => {
      const writeIn = (partition, work) =>
        store.writeIn(partition, (transaction) => work(transaction).then(() => assert.fail("cut")));
      const [current, next] = [OLD, NEW].map((hex) => parseMasterKey(hex));
      return assert.rejects(
        rotateMasterKey({ reader: store.reader, writeIn }, { current, next }),
        /cut/,
      );
    });
    assert.deepEqual((await rowsOf(target.store)).secrets, secrets);

    assert.match(
      succeeded(await rotate(keys(OLD, NEW))),
      /: 2\.\nSet CURRANT_MASTER_KEY to the new/,
    );
    assert.match(succeeded(await rotate(keys(OLD, NEW))), /already sealed/);
    await assertOpens(target, published, NEW);
  });
}

Deno.test("one damaged secret stops a rotation, and a store without secrets refuses the old key", async () => {
  await using target = await emptyTarget("SQLite");
  const [old, fresh, other] = [OLD, NEW, OTHER].map((hex) => parseMasterKey(hex));
  const ref = { owner: "crm", name: "token", boundTo: "" };
  await inStore(target, async (store) => {
    const save = (key) => store.write(({ db }) => new Secrets(new Vault(key)).write(db, ref, "x"));
    await rotateMasterKey(store, { current: old, next: fresh });
    await assert.rejects(save(old), { code: "MASTER_KEY_WRONG" });
    await save(fresh);
    await store.write(({ db }) =>
      db.run("UPDATE secrets SET sealed = sealed || 'AAAA' WHERE owner = 'crm'")
    );
    await assert.rejects(
      rotateMasterKey(store, { current: fresh, next: other }),
      /"token" of "crm"/,
    );
    assert.equal(await findSealingKeyId(store.reader), computeKeyId(fresh));
  });
});

postgresTest(
  "a node that still runs with the old key fails clearly, and destroys nothing",
  async () => {
    await using target = await emptyTarget("PostgreSQL");
    await using remote = startCrm();
    const published = await furnish(target, remote, OLD);
    await using stale = await serve(target, OLD);
    succeeded(await target.cli(["key", "rotate"], keys(OLD, NEW)));
    const { secrets } = await rowsOf(target.store);
    const attempts = [
      await stale.connection("crm").request("PUT", "/credential", { value: "two" }),
      await stale.request("POST", "/api/signing-keys/rotate"),
    ];
    assert.deepEqual(attempts.map(({ body }) => body.code), [
      "MASTER_KEY_WRONG",
      "MASTER_KEY_WRONG",
    ]);
    assert.match(
      (await stale.connection("crm").request("POST", "/test")).text,
      /does not open the stored/,
    );
    assert.deepEqual((await rowsOf(target.store)).secrets, secrets);
    await assertOpens(target, published, NEW);
  },
);

postgresTest("a rotation waits for a node that has spent a refresh token", async () => {
  await using target = await emptyTarget("PostgreSQL");
  const [{ url }, quirks] = [target.store, {}];
  await using vault = await startOAuthConnection({
    settings: { store: target.store },
    auth: quirks,
  });
  await vault.connect();
  const [asked, answer] = [Promise.withResolvers(), Promise.withResolvers()];
  quirks.intercept = (_, { pathname }) =>
    pathname === "/token" && (asked.resolve(), answer.promise);
  vault.auth.expireAccessTokens();
  const call = vault.call("read");
  await asked.promise;
  const env = { CURRANT_DATABASE_URL: url, ...keys(MASTER_KEY, NEW) };
  const holders = async () => (await query(url, "SELECT 1 FROM leases")).length;
  const before = await holders();
  const rotation = spawnCli(["key", "rotate"], { env });
  let ended = false;
  rotation.ended.then(() => ended = true);
  await until(async () => ended || await holders() > before, "its turn")
    .finally(answer.resolve);
  succeeded(await rotation.ended);
  await call;
  await vault.currant.restart({}, { masterKey: NEW });
  vault.auth.expireAccessTokens();
  assert.equal((await vault.call("read")).result, "did read");
});
