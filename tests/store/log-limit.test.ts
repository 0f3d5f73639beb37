import assert from "node:assert/strict";
import { existsSync, readdirSync, statSync } from "node:fs";
import { join } from "node:path";
import { openStore } from "../../src/store/engine/open.ts";
import { startSlowScans } from "../support/fairness.ts";
import { folderOf } from "../support/packages.ts";

const MIB = 1024 * 1024;
const TOTAL_MIB = 160;

async function openScratchStore() {
  const directory = folderOf();
  const store = await openStore({ data: directory.path });
  await store.write(async ({ db }) => {
    await db.run("CREATE TABLE scratch (key INTEGER PRIMARY KEY, value BLOB)");
    for (const key of [1, 2, 3]) await db.run("INSERT INTO scratch VALUES (?, 'old')", [key]);
  });
  return {
    store,
    copiesDirectory: join(directory.path, "snapshot-copies"),
    /** Writes `TOTAL_MIB` to the log, and returns its largest size in MiB. */
    async fillLog() {
      let maxBytes = 0;
      for (let count = 0; count < TOTAL_MIB; count += 3) {
        await store.write(({ db }) => db.run("UPDATE scratch SET value = randomblob(?)", [MIB]));
        maxBytes = Math.max(maxBytes, statSync(join(directory.path, "currant.db-wal")).size);
      }
      return maxBytes / MIB;
    },
    async [Symbol.asyncDispose]() {
      await store.close();
      directory[Symbol.dispose]();
    },
  };
}

Deno.test("the write-ahead log stays bounded while two callers' scans overlap", async () => {
  await using scratch = await openScratchStore();
  await using ann = startSlowScans(scratch.store, "ann", 500);
  await using _bob = startSlowScans(scratch.store, "bob", 500);
  const maxMib = await scratch.fillLog();
  assert.ok(maxMib < 90, `The log reached ${maxMib} MiB`);
  assert.ok(ann.countOutcomes("ok") > 0);
});

Deno.test("an open snapshot does not hold the log, and still reads its own moment", async () => {
  await using scratch = await openScratchStore();
  const snapshot = await scratch.store.snapshot();
  try {
    const rows = snapshot.rows("SELECT key, value FROM scratch", 1);
    assert.deepEqual(rows.next().value, [1, "old"]);
    assert.ok(!existsSync(scratch.copiesDirectory));
    const maxMib = await scratch.fillLog();
    assert.ok(maxMib < 90, `The log reached ${maxMib} MiB`);
    assert.deepEqual([...rows], [[2, "old"], [3, "old"]]);
    assert.deepEqual(await snapshot.db.get("SELECT value FROM scratch WHERE key = 1"), ["old"]);
  } finally {
    await snapshot.close();
  }
  assert.deepEqual(readdirSync(scratch.copiesDirectory), []);
});

Deno.test("a snapshot that cannot be copied stays usable, and writes go on", async () => {
  await using scratch = await openScratchStore();
  Deno.writeTextFileSync(scratch.copiesDirectory, "Not a directory.");
  const snapshot = await scratch.store.snapshot();
  try {
    assert.ok(await scratch.fillLog() > TOTAL_MIB);
    assert.deepEqual(await snapshot.db.get("SELECT value FROM scratch WHERE key = 1"), ["old"]);
  } finally {
    await snapshot.close();
  }
});
