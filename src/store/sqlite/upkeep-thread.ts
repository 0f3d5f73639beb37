import { answerQuestions } from "../../platform/thread.ts";
import { SqliteConnection } from "./connection.ts";
import type { Upkeep } from "./writer.ts";

/**
 * FTS5 bounds a merge by the pages that it writes, so one that drops many documents runs long.
 * With `deletemerge` at 0 outside this script, removals no longer start one in a commit.
 */
const COMPACT = `BEGIN IMMEDIATE;
  INSERT INTO search_index (search_index, rank)
    VALUES ('deletemerge', 10), ('merge', 1000), ('deletemerge', 0);
  COMMIT;`;

const CHECKPOINT = "PRAGMA wal_checkpoint(PASSIVE)";
const SCRIPTS: Record<Upkeep["task"], string> = {
  checkpoint: CHECKPOINT,
  compact: `${COMPACT} ${CHECKPOINT}`,
  // Scans and writes wait meanwhile, so it gives up soon on a transaction that stays open.
  truncate: "PRAGMA busy_timeout = 250; PRAGMA wal_checkpoint(TRUNCATE)",
};

answerQuestions(async ({ file, task }: Upkeep) => {
  const connection = new SqliteConnection(file, "write");
  await connection.script(SCRIPTS[task])
    .finally(() => connection.close());
});
