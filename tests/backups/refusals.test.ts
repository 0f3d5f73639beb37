import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { existsSync, readdirSync } from "node:fs";
import { dirname } from "node:path";
import { gunzipSync, gzipSync } from "node:zlib";
import { backUp } from "../../src/backups/back-up.ts";
import { encodeBackup, readEntries, readHeader, verifyBackup } from "../../src/backups/format.ts";
import { restore } from "../../src/backups/restore.ts";
import {
  DATABASES,
  download,
  emptyTarget,
  inDatabase,
  refused,
  rowsOf,
  succeeded,
} from "../support/backups.ts";
import { startCurrant, until } from "../support/currant.ts";
import { archiveOf, MANIFEST } from "../support/packages.ts";
import { spawnCli } from "../support/process.ts";
import { serveLocally } from "../support/sign-in.ts";

async function sampleBackup(file) {
  await using shop = await startCurrant();
  await shop.add("products", "/mug", "shop:Item", { title: "Mug" });
  await shop.upload("products", "/photo.png", randomBytes(400_000));
  return await Deno.readFile(await download(shop, file));
}

/** Writes a backup that is intact, but has another header or other entries. */
async function rewrite(from, to, header, change = (entries) => entries) {
  const entries = change(await Array.fromAsync(readEntries(from)));
  await Deno.writeFile(
    to,
    ReadableStream.from(encodeBackup({ ...await readHeader(from), ...header }, entries)),
  );
  return to;
}

Deno.test("a backup that is cut short, altered, or no backup is refused with the cause", async () => {
  await using target = await emptyTarget("SQLite");
  const good = await sampleBackup(target.file());
  const text = gunzipSync(good).toString();
  const firstLine = gzipSync(text.slice(0, text.indexOf("\n") + 1));
  const gigabyte = (byte) => Array(64).fill(gzipSync(new Uint8Array(16 << 20).fill(byte)));
  const cases = [
    [[], /cut short|not a backup/],
    ...[30, 1000, good.length >> 1, -1, -9].map((end) => [[good.subarray(0, end)], /cut short/]),
    [[gzipSync(text.slice(0, text.indexOf('{"sha256"')))], /cut short/],
    [[good.with(good.length >> 1, good[good.length >> 1] ^ 1)], /damaged/],
    [[gzipSync(text.replace("Mug", "Jug"))], /does not match its checksum/],
    [
      [gzipSync(text.replace(/"created_at":"20/, '"created_at":"19'))],
      /does not match its checksum/,
    ],
    [[good, good], /follows its end/],
    [[gzipSync(text.replace('"version":1', '"version":2'))], /newer Currant wrote this backup/],
    [[archiveOf(MANIFEST)], /not a backup/],
    [gigabyte(0), /not a backup/],
    [[firstLine, ...gigabyte(32)], /unpacks to over 64 MiB/],
    [[firstLine, ...gigabyte(10)], /line that Currant did not write/],
  ];
  for (const [parts, cause] of cases) {
    await Deno.writeFile(target.file("bad"), await new Blob(parts).bytes());
    await assert.rejects(verifyBackup(target.file("bad")), cause);
  }
  refused(await target.cli(["restore", target.file("bad")]), /damaged/);
  refused(await target.cli(["restore", target.file("missing")]), /Cannot read/);
  assert.match(succeeded(await target.cli(["restore", target.file(), "--check"])), /is intact/);
  assert.ok(!existsSync(target.store.data));
});

for (const [kind, test] of DATABASES) {
  test(`a restore into ${kind} that fails can be repeated, but not one that worked`, async () => {
    await using target = await emptyTarget(kind);
    const [good, bad] = [target.file(), target.file("bad")];
    const bytes = await sampleBackup(good);
    const attempt = (file) => inDatabase(target.store, ({ writer }) => restore(writer, file));
    await Deno.writeFile(bad, bytes.subarray(0, -20));
    await assert.rejects(attempt(bad), /cut short.\nNothing was restored/);
    await assert.rejects(attempt(await rewrite(good, bad, { store_format: 999 })), /newer Currant/);
    const twice = (entries) => [...entries, entries.findLast(Array.isArray)];
    await assert.rejects(attempt(await rewrite(good, bad, {}, twice)), /Nothing was restored/);
    const foreign = (entries) => [...entries, { table: "x; --", columns: [] }];
    await assert.rejects(attempt(await rewrite(good, bad, {}, foreign)), /not one that its format/);
    const lacking = (entries) => entries.filter(({ table }) => table !== "api_keys");
    await assert.rejects(attempt(await rewrite(good, bad, {}, lacking)), /lacks the table/);
    refused(await target.cli(["backup", target.file("none")]), /no store of Currant's/);

    await attempt(good);
    const before = await rowsOf(target.store);
    assert.equal(before.nodes.length, 2);
    refused(await target.cli(["restore", good]), /already holds a store/);
    assert.deepEqual(await rowsOf(target.store), before);
  });
}

Deno.test("an unreachable database is named, without its password", async () => {
  await using target = await emptyTarget("SQLite");
  await sampleBackup(target.file());
  using listener = Deno.listen({ hostname: "127.0.0.1", port: 0 });
  Array.fromAsync(listener, (connection) => connection.close());
  const env = { CURRANT_DATABASE_URL: `postgres://ann:hunter2@127.0.0.1:${listener.addr.port}/db` };
  for (const words of [["restore", target.file()], ["backup", target.file("new")]]) {
    const outcome = await spawnCli(words, { env }).ended;
    refused(outcome, /Cannot open the PostgreSQL database 127.0.0.1:\d+\/db/);
    assert.doesNotMatch(outcome.stderr, /hunter2/);
  }
});

Deno.test("a backup that breaks off leaves the earlier file, and nothing else", async () => {
  await using target = await emptyTarget("SQLite");
  const good = await sampleBackup(target.file());
  await using server = serveLocally(() => new Response(good.subarray(0, 5000)));
  const backup = (...more) =>
    spawnCli(["backup", target.file(), "--url", server.url, ...more]).ended;
  refused(await backup(), /exists.*--force/);
  refused(await backup("--force"), /was not written.*cut short/);
  refused(await target.cli(["backup", target.file("new")]), /There is no store in/);
  assert.deepEqual(readdirSync(dirname(target.file())), ["currant.backup"]);
  assert.deepEqual(await Deno.readFile(target.file()), good);
});

Deno.test("only the admin token gets a backup, and a held folder points to --url", async () => {
  await using target = await emptyTarget("SQLite");
  await using shop = await startCurrant({ store: target.store });
  const repoAdmin = await shop.user("ann", { roles: ["system_admin"] });
  assert.equal((await shop.request("GET", "/api/backup", undefined, repoAdmin)).status, 403);
  assert.equal((await shop.request("GET", "/api/backup", undefined, null)).status, 401);
  refused(await target.cli(["backup", target.file()]), /another Currant process[^]*--url/);
  refused(await target.cli(["restore", await download(shop, target.file())]), /another Currant/);
});

Deno.test("a backup that nobody reads lets go of its snapshot", async () => {
  await using shop = await startCurrant();
  await shop.upload("products", "/photo.png", randomBytes(800_000));
  const snapshot = await shop.currant.store.snapshot();
  const chunks = backUp({ snapshot: () => snapshot }, 10);
  await chunks.next();
  await until(() => snapshot.db.get("SELECT 1").then(() => false, () => true), "it to close");
  await assert.rejects(chunks.next(), /nothing was reading it/);
});
