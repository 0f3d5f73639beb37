import { CurrantError } from "../../platform/errors.ts";
import type { Change } from "./changes.ts";
import type { Dialect } from "./dialect.ts";
import type { QueryRunner, RowInsert, SqlValue, WriteRunner } from "./query-runner.ts";

/** A connection, with the dialect of its database. */
export interface Sql extends QueryRunner {
  readonly dialect: Dialect;
  /** Set only in a transaction that those of other partitions may run beside. */
  readonly partition?: string;
}

/** A connection inside a transaction. A query sees every earlier `send` and `insert`. */
export interface WriteSql extends Sql, WriteRunner {
  /** Like `send`. Consecutive inserts into different tables may be reordered. */
  insert(insert: RowInsert, row: SqlValue[]): Promise<void>;
  /**
   * Runs a statement just before the commit, when no other transaction is committing. For short
   * statements on rows that partitions share, or that belong to `partition`. The commit then takes
   * that partition's lock, whose holder must never wait for this transaction's.
   */
  sendAtCommit(statement: string | RowInsert, params: SqlValue[], partition?: string): void;
  /** A value that is kept until the transaction ends, or a write of it is undone. */
  getCache<T>(key: string, create: () => T): T;
  /** Undoes the statements of `work`, whether it returns or throws. */
  runAndUndo<T>(work: () => Promise<T>): Promise<T>;
  reserveNodeKey(): Promise<number> | undefined;
}

/** A connection that writes. */
export interface WriteConnection extends Sql, WriteRunner {
  /**
   * Starts a transaction that excludes the other writers of `partition`, once every earlier commit
   * is delivered. The default is `ALL_PARTITIONS`.
   */
  begin(partition?: string): Promise<void>;
  /** Excludes the writers of a second partition too, until the transaction ends. */
  lockPartition?(partition: string): Promise<unknown>;
  /** From here to its end, the transaction excludes every other that has called this. */
  enterCommitSection?(): void;
  /** An unused value of `nodes.key`. Absent where no other transaction can run. */
  reserveNodeKey?(): Promise<number>;
  /** Calls `announce` in commit order among those that the feed delivers. */
  commit(announce: () => void): Promise<void>;
  /** Undoes the open transaction, if the database has not already done so itself. */
  rollback(): Promise<void>;
  /** Runs several statements, such as a migration. */
  script(text: string): Promise<void>;
  /** Closes the tables that `schemaSql` creates to any HTTP API that the database's host serves. */
  restrictTableAccess?(schemaSql: string): Promise<void>;
}

export interface WriterPool {
  /** Lends `work` a connection that nothing else uses. */
  use(partition: string, work: (writer: WriteConnection) => Promise<void>): Promise<void>;
}

/** The commits of the other instances that share a database. */
export interface ChangeFeed {
  /** Delivers each later commit once, in order. */
  start(deliver: (changes: Change[]) => void): Promise<void>;
  /** Undefined if the feed is current. Otherwise it waits briefly for that, and then fails. */
  requireCurrent(): Promise<void> | undefined;
}

export class UncertainCommit extends CurrantError {
  constructor() {
    super(
      "STORE_UNAVAILABLE",
      "The connection to the database broke during the commit, so the change may or may not have " +
        "been saved. Check before you repeat it.",
      { outcome: "unknown" },
    );
  }
}

/** The committed data at one moment, on a connection of its own. Writes go on beside it. */
export interface Snapshot {
  readonly db: Sql;
  /** A query's rows, of which at most `batchSize` are in memory. One query at a time. */
  rows(text: string, batchSize: number): Iterable<SqlValue[]> | AsyncIterable<SqlValue[]>;
  close(): Promise<void>;
}

/** What a database backend provides to the store. */
export interface Database {
  /** Reads committed data. For statements whose cost an index bounds. */
  readonly reader: Sql;
  /** Reads committed data without holding up other requests. For scans, sorts and ranking. */
  readonly scanner: Sql;
  readonly writer: WriteConnection;
  /** Present where partitions write concurrently. It includes `writer`. */
  readonly writerPool?: WriterPool;
  /** Does off this thread the housekeeping that a large write would leave to a later commit. */
  settle?(): Promise<void>;
  /** Absent where no other process can write. */
  readonly feed?: ChangeFeed;
  snapshot(): Promise<Snapshot>;
  close(): Promise<void>;
}

export function buildPlaceholders(count: number): string {
  return Array(count).fill("?").join(", ");
}
