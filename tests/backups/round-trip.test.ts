import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { gunzipSync } from "node:zlib";
import { backUp } from "../../src/backups/back-up.ts";
import { verifyBackup } from "../../src/backups/format.ts";
import { restore } from "../../src/backups/restore.ts";
import { MIGRATIONS, readFormatVersion } from "../../src/store/engine/migrations.ts";
import { openStore } from "../../src/store/engine/open.ts";
import { listTables } from "../../src/store/engine/table-catalog.ts";
import {
  DATABASES,
  download,
  emptyTarget,
  inDatabase,
  rowsOf,
  succeeded,
} from "../support/backups.ts";
import { LOOPBACK, withConnections } from "../support/connections.ts";
import {
  ADMIN_TOKEN,
  ALL_OPERATIONS,
  MASTER_KEY,
  REPO,
  startCurrant,
  until,
} from "../support/currant.ts";
import { query } from "../support/databases.ts";
import { startEmbeddings } from "../support/embeddings.ts";
import { install, MANIFEST, nodeFile, packageOf } from "../support/packages.ts";
import { spawnCli } from "../support/process.ts";
import { startRemote } from "../support/remotes.ts";
import { postgresTest } from "../support/services.ts";
import { PASSWORD, startSignIn, visitor } from "../support/sign-in.ts";

const CREDENTIAL = "crm-credential";
const PHOTO = randomBytes(500_000);
const ODD_TEXT = "nul \0 one \x01 half \ud800 line\n 🫖";
const DRAFT = `/api/repository/${REPO}/draft/head/products`;

async function search(shop, query, mode) {
  const { hits } = await until(async () => {
    const found = await shop.call("all", "search_nodes", { query, mode });
    return !found.indexing && found;
  });
  return hits.map(({ path }) => path);
}

/** Puts a little of everything into the store, and returns what a user would hold afterwards. */
async function furnish(shop, remote) {
  await shop.ok("POST", "/api/repositories", { repo_id: "other" });
  await shop.server("all", { data: { workspaces: ["products"], operations: ALL_OPERATIONS } });
  await install(
    shop,
    await packageOf({
      ...MANIFEST,
      "content/products/kettle.yaml": nodeFile("shop:Item", { title: "Copper kettle" }),
    }),
  );
  await shop.add("products", "/bike", "shop:Item", { title: "Red bicycle" });
  await shop.add("products", "/odd", "shop:Item", { text: ODD_TEXT });
  await shop.upload("products", "/photo.png", PHOTO);
  await shop.upload("products", "/empty.txt", "");
  const crm = await shop.save("crm", remote);
  await crm.ok("PUT", "/credential", { value: CREDENTIAL });
  await crm.hasTools(1);
  await shop.ok("POST", `/api/branches/${REPO}`, { name: "draft" });
  await shop.ok("PATCH", `${DRAFT}/mug`, { properties: { color: "blue" } });
  await shop.patch("products", "/mug", { price: 7 });
  assert.equal((await search(shop, "brew", "vector"))[0], "/kettle");
  const { token: key } = await shop.ok("POST", `/api/keys/${REPO}`, { user: "ann" });
  const revoked = await shop.ok("POST", `/api/keys/${REPO}`, { user: "ann" });
  await shop.ok("DELETE", `/api/keys/${REPO}/${revoked.id}`);
  return { key, revoked: revoked.token, tokens: await shop.tokens() };
}

async function bytesAt(shop, path) {
  const headers = { authorization: `Bearer ${ADMIN_TOKEN}` };
  return (await fetch(`${shop.url + shop.nodeUrl("products", path)}?command=download`, { headers }))
    .bytes();
}

async function assertWorks(shop, { key, revoked, tokens }, embeddings) {
  assert.equal((await shop.ok("GET", "/api/repositories")).length, 2);
  assert.equal(await shop.statusWith({ access_token: key }), 200);
  assert.equal(await shop.statusWith({ access_token: revoked }), 401);
  assert.equal((await visitor(shop).logIn("ann", PASSWORD)).status, 303);
  assert.equal((await visitor(shop).logIn("ann", "wrong horse")).status, 400);
  assert.equal(await shop.statusWith(tokens), 200);
  assert.equal(await shop.statusWith((await shop.refresh(tokens)).body), 200);
  assert.deepEqual((await shop.invoke("crm__echo", { said: "hi" })).result, { said: "hi" });
  assert.equal((await shop.ok("GET", shop.nodeUrl("products", "/odd"))).properties.text, ODD_TEXT);
  assert.ok(PHOTO.equals(await bytesAt(shop, "/photo.png")));
  assert.equal((await bytesAt(shop, "/empty.txt")).length, 0);

  embeddings.requests.length = 0;
  assert.deepEqual(await search(shop, "copper", "fulltext"), ["/kettle"]);
  assert.equal((await search(shop, "pedal", "vector"))[0], "/bike");
  assert.deepEqual(embeddings.texts(), ["pedal"], "the vectors came along");

  await shop.ok("POST", `/api/branches/${REPO}/draft/merge`);
  const { properties } = await shop.ok("GET", shop.nodeUrl("products", "/mug"));
  assert.deepEqual(properties, { title: "Mug", color: "blue", price: 7 });
  assert.equal((await install(shop, await packageOf(MANIFEST))).deleted, 1);
  await shop.workspace("later");
  await shop.add("products", "/pan", "shop:Item", { title: "Copper pan" });
  assert.deepEqual(await search(shop, "copper", "fulltext"), ["/pan"]);
}

for (
  const [from, to] of [["SQLite", "SQLite"], ["SQLite", "PostgreSQL"], ["PostgreSQL", "SQLite"], [
    "PostgreSQL",
    "PostgreSQL",
  ]]
) {
  const test = from === "SQLite" && to === "SQLite" ? Deno.test : postgresTest;
  test(`a backup of a running ${from} restores everything into ${to}`, async () => {
    await using source = await emptyTarget(from);
    await using target = await emptyTarget(to);
    await using embeddings = startEmbeddings();
    await using remote = startRemote({
      requiredHeaders: { authorization: `Bearer ${CREDENTIAL}` },
    });
    await using shop = withConnections(
      await startSignIn({ mcp_client: LOOPBACK, embeddings: embeddings.settings }),
    );
    const secrets = { masterKey: MASTER_KEY };
    const serve = ({ store }) => shop.restart({ store: { url: undefined, ...store } }, secrets);
    // What the helper has set up so far has no secret yet, and moves to the store under test.
    await inDatabase(
      source.store,
      async ({ writer }) => restore(writer, await download(shop, source.file())),
    );
    await serve(source);
    const held = await furnish(shop, remote);

    const saved = await spawnCli(["backup", target.file(), "--url", shop.url]).ended;
    assert.match(
      succeeded(saved),
      /repositories: 2, branches: 3.*\nThe master key is not in this backup/,
    );
    const text = gunzipSync(await Deno.readFile(target.file())).toString();
    for (const secret of [MASTER_KEY, CREDENTIAL, PASSWORD, held.key, held.tokens.refresh_token]) {
      assert.ok(!text.includes(secret));
    }
    assert.equal(Deno.statSync(target.file()).mode & 0o777, 0o600);
    const restored = await target.cli(["restore", target.file()]);
    assert.match(succeeded(restored), /secrets need the master key/);
    await serve(target);
    await assertWorks(shop, held, embeddings);

    // And with no server: the copy of a store has the same rows in every table.
    await using copy = await emptyTarget(to);
    succeeded(await source.cli(["backup", copy.file()]));
    await inDatabase(copy.store, ({ writer }) => restore(writer, copy.file()));
    assert.deepEqual(await rowsOf(copy.store), await rowsOf(source.store));
  });
}

postgresTest("a backup knows every table and column but those that are derived", async () => {
  await using target = await emptyTarget("PostgreSQL");
  await (await openStore(target.store)).close();
  const actual = await query(
    target.store.url,
    `SELECT table_name || '.' || column_name AS name FROM information_schema.columns
     WHERE table_schema = 'public' AND is_generated = 'NEVER'
       AND table_name NOT IN ('search_index', 'property_indexes', 'index_entries')`,
  );
  const known = (await listTables()).flatMap(({ name, columns }) =>
    columns.map((column) => `${name}.${column.name}`)
  );
  assert.deepEqual(known.sort(), actual.map(({ name }) => name).sort());
});

for (const [kind, test] of DATABASES) {
  test(`a backup of ${kind} is of one moment, while writes go on`, async () => {
    await using source = await emptyTarget(kind);
    await using shop = await startCurrant({ store: source.store });
    await shop.upload("products", "/photo.png", PHOTO);
    const chunks = backUp(shop.currant.store);
    const { value: first } = await chunks.next();
    assert.ok(!gunzipSync(first).includes('"table":"nodes"'), "the nodes are still to be read");
    await shop.ok("DELETE", shop.nodeUrl("products", "/photo.png"));
    await shop.ok("POST", "/api/repositories", { repo_id: "late" });
    await Deno.writeFile(
      source.file(),
      await new Blob([first, ...await Array.fromAsync(chunks)]).bytes(),
    );
    const [, rows] = await verifyBackup(source.file());
    assert.deepEqual(["blobs", "nodes", "repos"].map((table) => rows.get(table)), [1, 1, 1]);
  });

  test(`a backup of an older format goes through the later migrations on ${kind}`, async () => {
    await using target = await emptyTarget(kind);
    await using shop = await startCurrant();
    const later = () =>
      `ALTER TABLE repos RENAME COLUMN created_at TO born;
       CREATE TABLE labels (label TEXT); INSERT INTO labels SELECT upper(id) FROM repos`;
    await inDatabase(target.store, async ({ writer, reader }) => {
      await restore(writer, await download(shop, target.file()), [...MIGRATIONS, later]);
      assert.equal(await readFormatVersion(reader), MIGRATIONS.length + 1);
      assert.deepEqual(await reader.all("SELECT label FROM labels"), [["SHOP"]]);
    });
  });
}
