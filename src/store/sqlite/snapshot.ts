import { mkdir, rm } from "node:fs/promises";
import { join } from "node:path";
import { messageOf } from "../../platform/errors.ts";
import { logger } from "../../platform/log.ts";
import { Thread } from "../../platform/thread.ts";
import type { Snapshot, Sql } from "../engine/database.ts";
import type { SqlValue } from "../engine/query-runner.ts";
import { SqliteConnection } from "./connection.ts";
import { sqliteDialect } from "./dialect.ts";

const log = logger("store");

export type SnapshotCommand =
  | { type: "open" | "copy"; file: string }
  | { type: "begin" | "close" };

/**
 * A read transaction, which keeps the write-ahead log from being reset. A worker thread holds the
 * same transaction, so that it can copy the snapshot to a file without blocking requests.
 */
export class SqliteSnapshot implements Snapshot {
  readonly db: Sql = {
    dialect: sqliteDialect,
    all: (text, params) => this.#connection.all(text, params),
    get: (text, params) => this.#connection.get(text, params),
    run: (text, params) => this.#connection.run(text, params),
  };
  readonly #thread = new Thread<SnapshotCommand, void>(
    new URL("./snapshot-thread.ts", import.meta.url),
  );
  #connection: SqliteConnection;
  #detaching: Promise<void> | undefined;
  #closing: Promise<void> | undefined;

  /** `copyDirectory` is this snapshot's own, and exists only from `detach` until `close`. */
  constructor(
    private readonly file: string,
    private readonly copyDirectory: string,
    private readonly onClose: () => void,
  ) {
    this.#connection = new SqliteConnection(file, "read");
  }

  async begin(runWithoutCommits: (work: () => Promise<void>) => Promise<void>): Promise<void> {
    await this.#thread.ask({ type: "open", file: this.file });
    await runWithoutCommits(async () => {
      await this.#thread.ask({ type: "begin" });
      await this.#connection.beginSnapshot();
    });
  }

  /** The copy has the same pages, so a query resumes on it in the same order. */
  *rows(text: string): Iterable<SqlValue[]> {
    let source: SqliteConnection | undefined, iterator!: Iterator<SqlValue[]>;
    for (let rowCount = 0;; rowCount++) {
      if (source !== this.#connection) {
        source = this.#connection;
        iterator = source.iterate(`${text} LIMIT -1 OFFSET ${rowCount}`)[Symbol.iterator]();
      }
      const { done, value } = iterator.next();
      if (done) return;
      yield value;
    }
  }

  /** Continues on a copy, and releases the log. If that fails, it continues as it was. */
  detach(): Promise<void> {
    return this.#closing ?? (this.#detaching ??= this.#switchToCopy().catch(async (error) => {
      log.warn("Cannot copy a snapshot, so the write-ahead log grows until it ends: {cause}", {
        cause: messageOf(error),
      });
      await this.#removeCopy();
    }));
  }

  close(): Promise<void> {
    return this.#closing ??= Promise.resolve(this.#detaching).then(async () => {
      this.#connection.close();
      if (!this.#detaching) await this.#stopThread();
      else await this.#removeCopy();
    }).finally(this.onClose);
  }

  async #switchToCopy(): Promise<void> {
    const file = join(this.copyDirectory, "snapshot.db");
    await mkdir(this.copyDirectory, { recursive: true, mode: 0o700 })
      .then(() => this.#thread.ask({ type: "copy", file }))
      .finally(() => this.#stopThread());
    const copy = new SqliteConnection(file, "read");
    await copy.beginSnapshot();
    this.#connection.close();
    this.#connection = copy;
  }

  /** A terminated thread would release its lock only some time later. */
  async #stopThread(): Promise<void> {
    await this.#thread.ask({ type: "close" }).catch(() => {});
    this.#thread.stop("The snapshot is closed.");
  }

  /** What cannot be removed now is removed at the next start. */
  #removeCopy(): Promise<void> {
    return rm(this.copyDirectory, { recursive: true, force: true }).catch(() => {});
  }
}
