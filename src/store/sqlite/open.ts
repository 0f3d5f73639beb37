import { rmSync } from "node:fs";
import { join } from "node:path";
import { CurrantError, messageOf } from "../../platform/errors.ts";
import type { Database, Snapshot } from "../engine/database.ts";
import { SqliteReader } from "./reader.ts";
import { SqliteScanner } from "./scanner.ts";
import { SqliteSnapshot } from "./snapshot.ts";
import { SqliteWriter } from "./writer.ts";

export const DATABASE_FILE = "currant.db";

/** The operating system drops this lock when its holder dies, so it is never stale. */
function lockFolder(dataDir: string): Deno.FsFile {
  Deno.mkdirSync(dataDir, { recursive: true, mode: 0o700 });
  const lock = Deno.openSync(join(dataDir, "lock"), { create: true, write: true });
  if (lock.tryLockSync(true)) return lock;
  lock.close();
  throw new Error("another Currant process is using it. Stop that one, or choose another --data.");
}

export function openSqlite(dataDir: string): Database {
  const file = join(dataDir, DATABASE_FILE);
  let lock: Deno.FsFile | undefined;
  try {
    const held = lock = lockFolder(dataDir);
    Deno.openSync(file, { create: true, write: true, mode: 0o600 }).close();
    const copiesDirectory = join(dataDir, "snapshot-copies");
    // A process that was killed may have left some.
    rmSync(copiesDirectory, { recursive: true, force: true });
    const snapshots = new Set<SqliteSnapshot>();
    const writer = new SqliteWriter(file, {
      beforeCommit: () => reader.letGo(),
      async runWithoutReaders(work): Promise<void> {
        for (const snapshot of snapshots) await snapshot.detach();
        await scanner.runExclusively(work);
      },
    });
    const reader: SqliteReader = new SqliteReader(file);
    const scanner: SqliteScanner = new SqliteScanner(file);
    const settle = (): Promise<void> => writer.checkpoint();
    const openSnapshot = async (): Promise<Snapshot> => {
      const snapshot: SqliteSnapshot = new SqliteSnapshot(
        file,
        join(copiesDirectory, crypto.randomUUID()),
        () => snapshots.delete(snapshot),
      );
      await snapshot.begin((work) => writer.runWithoutCommits(work))
        .catch((error) => snapshot.close().then(() => Promise.reject(error)));
      snapshots.add(snapshot);
      return snapshot;
    };
    const close = async (): Promise<void> => {
      await writer.stopUpkeep();
      for (const part of [scanner, reader, writer, held]) part.close();
    };
    return { reader, scanner: scanner.sql, writer, settle, snapshot: openSnapshot, close };
  } catch (error) {
    lock?.close();
    const message = `Cannot open the data folder ${dataDir}: ${messageOf(error)}`;
    throw new CurrantError("STORE_UNAVAILABLE", message);
  }
}
