import { backup, DatabaseSync, type StatementSync } from "node:sqlite";
import { LRUCache } from "lru-cache";
import type { WriteConnection } from "../engine/database.ts";
import type { SqlValue } from "../engine/query-runner.ts";
import { SQL_FUNCTIONS, sqliteDialect } from "./dialect.ts";

export const CHECKPOINT_PAGES = 4000;
export const WRITER_CACHE = "PRAGMA cache_size = -32768";

/** Deno has this method, but its bundled type definitions do not list it. */
type ArrayStatement = StatementSync & { setReturnArrays(enabled: boolean): void };

/** One synchronous SQLite connection behind the store's asynchronous interface. */
export class SqliteConnection implements WriteConnection {
  readonly dialect = sqliteDialect;
  readonly #db: DatabaseSync;
  readonly #statements = new LRUCache<string, StatementSync>({ max: 300 });

  constructor(file: string, mode: "read" | "write", extension?: string) {
    this.#db = new DatabaseSync(file, { readOnly: mode === "read", allowExtension: !!extension });
    if (extension) this.#db.loadExtension(extension);
    for (const [name, implementation] of Object.entries(SQL_FUNCTIONS)) {
      this.#db.function(name, { deterministic: true }, implementation);
    }
    this.#db.exec("PRAGMA busy_timeout = 5000");
    this.#db.exec(
      mode === "read"
        // A commit empties a reader's page cache, but not a memory map.
        ? "PRAGMA mmap_size = 2147418112"
        // On macOS, fsync leaves data in the drive's cache.
        : `PRAGMA fullfsync = ON; PRAGMA checkpoint_fullfsync = ON;
           PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA temp_store = MEMORY;
           ${WRITER_CACHE}; PRAGMA wal_autocheckpoint = ${CHECKPOINT_PAGES};
           PRAGMA journal_size_limit = 67108864`,
    );
  }

  #prepare(text: string): StatementSync {
    let statement = this.#statements.get(text);
    if (!statement) {
      statement = this.#db.prepare(text);
      (statement as ArrayStatement).setReturnArrays(true);
      this.#statements.set(text, statement);
    }
    return statement;
  }

  all<Row extends unknown[]>(text: string, params: SqlValue[] = []): Promise<Row[]> {
    return Promise.try(() => this.#prepare(text).all(...params) as unknown as Row[]);
  }

  get<Row extends unknown[]>(text: string, params: SqlValue[] = []): Promise<Row | undefined> {
    return Promise.try(() => this.#prepare(text).get(...params) as Row | undefined);
  }

  iterate(text: string): Iterable<SqlValue[]> {
    return this.#prepare(text).iterate() as Iterable<unknown> as Iterable<SqlValue[]>;
  }

  run(text: string, params: SqlValue[] = []): Promise<number> {
    return Promise.try(() => Number(this.#prepare(text).run(...params).changes));
  }

  async send(text: string, params?: SqlValue[]): Promise<void> {
    await this.run(text, params);
  }

  script(text: string): Promise<void> {
    return Promise.try(() => this.#db.exec(text));
  }

  async begin(): Promise<void> {
    await this.run("BEGIN IMMEDIATE");
  }

  /** Starts a long read transaction. */
  beginSnapshot(): Promise<void> {
    // Mapped, every page that is read would stay resident. The first read fixes the moment.
    return this.script("PRAGMA mmap_size = 0; BEGIN; SELECT count(*) FROM sqlite_schema");
  }

  /** Writes the database, as the open transaction sees it, to a new file. It blocks the thread. */
  async copyTo(file: string): Promise<void> {
    await backup(this.#db, file, { rate: 2 ** 31 - 1 });
  }

  async commit(announce: () => void): Promise<void> {
    await this.run("COMMIT");
    announce();
  }

  async rollback(): Promise<void> {
    if (this.#db.isTransaction) await this.run("ROLLBACK");
  }

  close(): void {
    this.#statements.clear();
    this.#db.close();
  }
}
