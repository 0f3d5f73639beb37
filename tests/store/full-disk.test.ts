import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { REPO, startCurrant } from "../support/currant.ts";
import { freshDatabase, query } from "../support/databases.ts";
import { folderOf } from "../support/packages.ts";
import { limitFiles, spawnServe } from "../support/process.ts";
import { postgresTest } from "../support/services.ts";

Deno.test("a full disk refuses writes clearly, keeps reads, and recovers with nothing lost", {
  ignore: spawnSync("prlimit", ["--version"]).status !== 0,
}, async () => {
  using folder = folderOf();
  await using shop = await spawnServe(folder.path);
  await shop.workspace("products");
  const operations = ["create_node", "get_node", "query_nodes", "search_nodes"];
  await shop.server("desk", { data: { workspaces: ["products"], operations } });
  const item = { node_type: "Item", properties: { text: "mug ".repeat(5000) } };
  const create = (name) => shop.request("POST", shop.nodeUrl("products", `/${name}`), item);

  limitFiles(shop, Deno.statSync(`${folder.path}/currant.db-wal`).size + 500_000);
  const acknowledged = [];
  let refusal;
  while (!refusal) {
    const reply = await create(`n${acknowledged.length}`);
    if (reply.status === 201) acknowledged.push(reply.body.name);
    else refusal = reply;
  }
  assert.ok(acknowledged.length > 0);
  assert.equal(refusal.status, 503, refusal.text);
  assert.match(refusal.body.message, /could not save.*disk.*full/i);
  // That write may have shared its commit with the search index, and left room for one alone.
  limitFiles(shop, 0);
  const { error } = await shop.call("desk", "create_node", {
    parent_path: "/",
    name: "x",
    ...item,
  });
  assert.match(error, /disk.*full/i);
  // More than the page cache holds, so that it fails before its commit.
  const form = new FormData();
  form.set("file", new File([new Uint8Array(32_000_000)], "large"));
  const upload = await shop.request("POST", shop.nodeUrl("products", "/large"), form);
  assert.equal(upload.status, 503, upload.text);

  assert.equal((await shop.call("desk", "get_node", { path: "/n0" })).name, "n0");
  const sorted = await shop.call("desk", "query_nodes", { order_by: "text", limit: 500 });
  assert.equal(sorted.nodes.length, acknowledged.length);
  const found = await shop.call("desk", "search_nodes", { query: "mug" });
  assert.ok(found.hits, found.error);
  await shop.ok("GET", `/api/audit/${REPO}`);

  limitFiles(shop, "unlimited");
  acknowledged.push((await create("later")).body.name);
  const { hits } = await shop.call("desk", "search_nodes", { query: "mug", limit: 200 });
  assert.equal(hits.length, acknowledged.length);

  await shop.kill();
  await using again = await spawnServe(folder.path);
  const kept = await again.ok("GET", `${again.nodeUrl("products", "/")}?limit=500`);
  assert.deepEqual(kept.map(({ name }) => name), acknowledged);
});

// Filling a real disk needs a mount. A trigger raises the same error, from the same statements.
postgresTest("PostgreSQL's full disk is named as the cause, and writes recover", async () => {
  await using database = await freshDatabase();
  await using shop = await startCurrant({ store: { url: database.url } });
  await shop.server("metered", { rate_limit: { per_minute: 100 } });
  const create = (name) =>
    shop.request("POST", shop.nodeUrl("products", `/${name}`), { node_type: "Item" });
  const names = async () =>
    (await shop.ok("GET", shop.nodeUrl("products", "/"))).map(({ name }) => name);
  await create("before");
  await query(
    database.url,
    `CREATE FUNCTION no_room() RETURNS trigger LANGUAGE plpgsql
     AS $$ BEGIN RAISE disk_full USING MESSAGE = 'No space left on device'; END $$`,
  );
  async function whileFull(table, request) {
    const trigger = `CREATE TRIGGER no_room BEFORE INSERT ON ${table} EXECUTE FUNCTION no_room()`;
    await query(database.url, trigger);
    const { status, text } = await request();
    assert.equal(status, 503, text);
    assert.deepEqual(await names(), ["before"]);
    await query(database.url, `DROP TRIGGER no_room ON ${table}`);
    return text;
  }

  for (const table of ["nodes", "changes"]) {
    const refusal = await whileFull(table, () => create("refused"));
    assert.match(refusal, /could not save.*disk is full.*No space left on device/);
  }
  const counted = () => shop.rpc("metered", "tools/list");
  assert.match(await whileFull("rate_windows", counted), /disk is full/);
  await create("after");
  assert.deepEqual(await names(), ["before", "after"]);
  assert.equal((await counted()).status, 200);
});
