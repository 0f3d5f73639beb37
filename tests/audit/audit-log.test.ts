import assert from "node:assert/strict";
import { AuditLog } from "../../src/audit/audit-log.ts";
import { auditQuerySchema } from "../../src/audit/query.ts";
import { PER_ADDRESS } from "../../src/audit/ration.ts";
import { insertAuditRow, listPrunableAuditRows } from "../../src/store/tables/audit.ts";
import { entriesOf } from "../support/audit.ts";
import { REPO, startCurrant, until } from "../support/currant.ts";
import { spawnCli } from "../support/process.ts";

const CALL = { user: "ann", kind: "function", name: "ship", outcome: "ok", duration_ms: 1 };
const countRows = async ({ currant }, where) =>
  (await currant.store.reader.get(`SELECT count(*) FROM audit WHERE ${where}`))[0];
const storeRow = ({ currant }, row) =>
  currant.store.write(({ db }) =>
    insertAuditRow(db, { ...CALL, repo: REPO, details: ["[0,1,null]"], rationed: false, ...row })
  );

Deno.test("pages give each entry once, newest first, though entries share rows", async () => {
  await using app = await startCurrant();
  for (let n = 0; n < 3000; n++) {
    app.currant.audit.add(REPO, { ...CALL, user: `user${n % 100}`, target: String(n) });
    if (n % 1000 === 0) await app.currant.audit.flush();
  }
  const targets = [];
  let cursor = "";
  do {
    const page = await app.ok("GET", `/api/audit/${REPO}?tool=ship&limit=700&cursor=${cursor}`);
    targets.push(...page.entries.map(({ target }) => Number(target)));
    cursor = page.next_cursor;
  } while (cursor);
  assert.deepEqual(targets, Array.from({ length: 3000 }, (_, n) => 2999 - n));
  assert.ok(await countRows(app, "name = 'ship'") < 700);
  assert.equal((await entriesOf(app, { user: "user7", outcome: "ok" })).length, 30);
});

Deno.test("entries are found by time, and a bad filter is named", async () => {
  await using app = await startCurrant({ audit: { retention_days: 0 } });
  for (const day of ["01", "02", "03"]) {
    await storeRow(app, { second: Date.parse(`2020-01-${day}`) / 1000 });
  }
  const found = await entriesOf(app, { since: "2020-01-02", until: "2020-01-03T01:00:00+01:00" });
  assert.deepEqual(found.map(({ at }) => at), ["2020-01-02T00:00:00.000Z"]);
  for (const query of ["since=yesterday", "outcome=fine", "usr=ann", "cursor=x", "limit=0"]) {
    const { status, body } = await app.request("GET", `/api/audit/${REPO}?${query}`);
    assert.equal(status, 400);
    assert.match(body.message, new RegExp(query.split("=")[0]));
  }
});

Deno.test("entries past their retention are hidden, then dropped", async () => {
  await using app = await startCurrant({ audit: { retention_days: 2 } });
  const now = Math.floor(Date.now() / 1000);
  for (const days of [1, 3]) await storeRow(app, { second: now - days * 86_400 });
  assert.equal((await entriesOf(app, { user: "ann" })).length, 1);
  await app.currant.audit.prune();
  assert.equal(await countRows(app, "user_id = 'ann'"), 1);
  assert.equal((await entriesOf(app, { user: "ann" })).length, 1);
});

Deno.test("a flood of anonymous denials is counted, not stored, and hides no user's", async () => {
  await using app = await startCurrant();
  const key = await app.user("ann");
  await app.server("desk", { scopes: ["staff"] });
  for (let n = 0; n < 200; n++) await app.rpc("desk", "ping", {}, "bad", { "user-agent": `c${n}` });
  await app.rpc("desk", "ping", {}, key);
  const entries = await entriesOf(app, { outcome: "denied" });
  assert.equal(entries.length, PER_ADDRESS + 2);
  assert.deepEqual([entries.at(-2).user, entries.at(-1).count], ["ann", 200 - PER_ADDRESS]);
  const surplus = await listPrunableAuditRows(app.currant.store.reader, 0, 5, 100);
  assert.equal(surplus.length, PER_ADDRESS + 1 - 5);
});

Deno.test("entries are stored unasked, and at shutdown", async () => {
  await using app = await startCurrant();
  app.currant.audit.add(REPO, CALL);
  await until(() => countRows(app, "user_id = 'ann'"), "the timed flush");
  app.currant.audit.add(REPO, CALL);
  await app.restart();
  assert.equal((await entriesOf(app, { user: "ann" })).length, 2);
});

Deno.test("entries outlast a store that refuses writes for a while", async () => {
  await using app = await startCurrant();
  const { store, audit: { settings } } = app.currant;
  let down = true;
  const writeIn = (...args) =>
    down ? Promise.reject(new Error("disk full")) : store.writeIn(...args);
  const audit = new AuditLog({ scanner: store.scanner, writeIn }, settings);
  audit.add(REPO, CALL);
  await audit.flush();
  down = false;
  const { entries } = await audit.find(REPO, auditQuerySchema.parse({ user: "ann" }));
  await audit.close();
  assert.equal(entries.length, 1);
});

Deno.test("currant audit lists entries, with callers' text made inert", async () => {
  await using app = await startCurrant();
  app.currant.audit.add(REPO, CALL);
  app.currant.audit.add(REPO, { ...CALL, client: "red\x1b[31m", outcome: "error" });
  const words = ["audit", "--url", app.url, "--repo", REPO, "--user", "ann", "--limit", "1"];
  const { code, stdout, stderr } = await spawnCli(words).ended;
  assert.equal(code, 0, stderr);
  assert.match(stdout, /^TIME .*\n\S+Z +ann +red \[31m +ship +error +1\.0\n$/);
  const cursor = /--cursor (\S+)/.exec(stderr)[1];
  const older = await spawnCli([...words, "--cursor", cursor, "--json"]).ended;
  assert.equal(JSON.parse(older.stdout).entries[0].outcome, "ok");
});
