import { CurrantError, messageOf } from "../../platform/errors.ts";
import type { Database, Snapshot, Sql } from "../engine/database.ts";
import type { Dialect } from "../engine/dialect.ts";
import { FairScanner, type ScanConnection } from "../engine/fair-scanner.ts";
import type { SqlValue } from "../engine/query-runner.ts";
import { createWriterPool, MAX_WRITERS } from "../engine/writer-pool.ts";
import { postgresDialect } from "./dialect.ts";
import { CHANNEL, PostgresFeed } from "./feed.ts";
import { checkSessionPooling } from "./pooling.ts";
import { checkSettingsTable } from "./schema.ts";
import { Line, Session, type SessionOptions } from "./session.ts";
import { Statements } from "./statements.ts";
import { ANALYZE_STALE } from "./statistics.ts";
import { createVectorDialect } from "./vectors.ts";
import { PostgresWriter, WRITER_SETTINGS } from "./writer.ts";

const POOL_SIZE = 4;
const SCAN_CONNECTIONS_PER_CALLER = 2;

/** A plan is kept while its table grows, so one made for a small table must use the index too. */
const BY_INDEX = `SET plan_cache_mode = force_generic_plan; SET enable_seqscan = off;
  SET enable_bitmapscan = off; SET enable_sort = off`;
const BY_STATISTICS = "SET plan_cache_mode = force_custom_plan";

function leastBusy(dialect: Dialect, lines: Line[]): Sql {
  return new Statements(
    dialect,
    () => lines.reduce((best, line) => line.pending < best.pending ? line : best).session(),
  );
}

function createScanner(dialect: Dialect, lines: Line[]): Sql {
  const connections = lines.map((line): ScanConnection => ({
    query: async (text, params) => (await line.session().query(text, params)).rows,
  }));
  return new FairScanner(dialect, connections, SCAN_CONNECTIONS_PER_CALLER);
}

function refusal(url: string, error: unknown): CurrantError {
  const { host, pathname } = new URL(url);
  const reason = messageOf((error as Error).cause ?? error);
  const message = `Cannot open the PostgreSQL database ${host}${pathname}: ${reason}`;
  return new CurrantError("STORE_UNAVAILABLE", message);
}

const BEGIN = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; SELECT";

async function openSnapshot(url: string, dialect: Dialect): Promise<Snapshot> {
  const session = new Session(url, "SET idle_in_transaction_session_timeout = 0");
  await session.script(BEGIN).catch((error) => {
    session.destroy();
    throw error;
  });
  return {
    db: new Statements(dialect, () => session),
    async *rows(text, atOnce) {
      await session.script(`DECLARE walk NO SCROLL CURSOR FOR ${text}`);
      while (true) {
        const { rows } = await session.script(`FETCH ${atOnce} FROM walk`);
        yield* rows as SqlValue[][];
        if (rows.length < atOnce) break;
      }
      await session.script("CLOSE walk");
    },
    close: () => session.close(),
  };
}

/** Connects to the database at `url`, which other nodes may share. */
export async function openPostgres(url: string): Promise<Database> {
  const dialect = { ...postgresDialect, vectors: createVectorDialect() };
  const lines: Line[] = [];
  function line(settings: string, options?: SessionOptions): Line {
    lines.push(new Line(() => new Session(url, settings, options)));
    return lines.at(-1)!;
  }
  const pool = (settings: string): Line[] =>
    Array.from({ length: POOL_SIZE }, () => line(settings));

  const listening = line(`${BY_INDEX}; LISTEN ${CHANNEL}`, {
    onNotification: (seq) => feed.notified(Number(seq)),
  });
  const log = leastBusy(dialect, [listening]);
  const feed = new PostgresFeed(log, () => lines.forEach((line) => line.hangUp()));
  const nodeKeys: number[] = [];
  const writers = Array.from({ length: MAX_WRITERS }, () => {
    const writing = line(`${BY_INDEX}; ${WRITER_SETTINGS}`, { beforeReplanning: ANALYZE_STALE });
    return new PostgresWriter(dialect, writing, feed, nodeKeys);
  });
  const database: Database = {
    reader: leastBusy(dialect, pool(BY_INDEX)),
    scanner: createScanner(dialect, pool(BY_STATISTICS)),
    writer: writers[0],
    writerPool: createWriterPool(writers),
    feed,
    snapshot: () => openSnapshot(url, dialect),
    async close() {
      feed.stop();
      await Promise.all(lines.map((line) => line.close()));
    },
  };
  try {
    await checkSessionPooling(url);
    const [encoding] = (await log.get<[string]>("SHOW server_encoding"))!;
    if (encoding !== "UTF8") throw new Error(`its encoding is ${encoding}, and must be UTF8.`);
    await checkSettingsTable(log);
  } catch (error) {
    await database.close();
    throw refusal(url, error);
  }
  return database;
}
