import { pacer } from "../../platform/pace.ts";
import { buildPlaceholders, type WriteConnection, type WriteSql } from "./database.ts";
import type { Dialect } from "./dialect.ts";
import type { RowInsert, SqlValue } from "./query-runner.ts";

/** The buffer is flushed once it holds this many statements, or this many bytes of parameters. */
const MAX_STATEMENTS = 512;
const MAX_BYTES = 1024 * 1024;
/** Row counts are powers of two up to this, so that a table needs few prepared statements. */
const MAX_ROWS_PER_INSERT = 64;

const CLOSED = Promise.reject<void>(new Error("The transaction has ended."));
CLOSED.catch(() => {});

type Statement = [source: string | RowInsert, params: SqlValue[] | undefined, partition?: string];

const insertTexts = new WeakMap<RowInsert, string[]>();

function getInsertText(dialect: Dialect, insert: RowInsert, rowCount: number): string {
  const { table, columns, onConflict = "" } = insert;
  const texts = insertTexts.getOrInsertComputed(insert, () => []);
  return dialect.insert +
    (texts[rowCount] ??= ` INTO ${table} (${columns}) VALUES ${
      Array(rowCount).fill(`(${buildPlaceholders(columns.split(",").length)})`)
    } ${onConflict}`);
}

/** Combines the rows that each run of consecutive inserts adds to one table. */
function* combineInserts(
  dialect: Dialect,
  statements: Statement[],
): Generator<[text: string, params: SqlValue[] | undefined]> {
  const inserts = new Map<RowInsert, SqlValue[][]>();
  function* takeInserts(): Generator<[string, SqlValue[]]> {
    for (const [insert, rows] of inserts) {
      for (let start = 0, count = MAX_ROWS_PER_INSERT; start < rows.length; start += count) {
        while (start + count > rows.length) count /= 2;
        const params = ([] as SqlValue[]).concat(...rows.slice(start, start + count));
        yield [getInsertText(dialect, insert, count), params];
      }
    }
    inserts.clear();
  }
  for (const [source, params] of statements) {
    if (typeof source === "string") {
      yield* takeInserts();
      yield [source, params];
    } else inserts.getOrInsertComputed(source, () => []).push(params!);
  }
  yield* takeInserts();
}

function estimateBytes(params: SqlValue[] = []): number {
  let bytes = 0;
  for (const value of params) {
    if (typeof value === "string" || value instanceof Uint8Array) bytes += value.length;
  }
  return bytes;
}

/** What undoing the running write takes. */
interface UndoState {
  /** The index of its first buffered statement. */
  start: number;
  commitStart: number;
  hasSavepoint: boolean;
  /** Whether caches may hold its changes. */
  hasWritten: boolean;
}

/**
 * One transaction, which several writes use in turn. Statements whose result nobody needs stay in
 * memory until the next query or the commit. A write that runs no query therefore costs no round
 * trip and no savepoint, and shares its inserts with its neighbours.
 */
export class WriteBuffer implements WriteSql {
  readonly dialect: Dialect;
  readonly partition: string | undefined;
  readonly #caches = new Map<string, unknown>();
  readonly #commitStatements: Statement[] = [];
  #statements: Statement[] = [];
  #bytes = 0;
  #undo: UndoState | undefined;
  /** Stays rejected after a failure, as the statement may belong to any write of the batch. */
  #flushed = Promise.resolve();

  constructor(private readonly connection: WriteConnection) {
    this.dialect = connection.dialect;
    this.partition = connection.partition;
  }

  async all<Row extends unknown[]>(text: string, params?: SqlValue[]): Promise<Row[]> {
    await this.#flush();
    return this.connection.all(text, params);
  }

  async get<Row extends unknown[]>(text: string, params?: SqlValue[]): Promise<Row | undefined> {
    await this.#flush();
    return this.connection.get(text, params);
  }

  async run(text: string, params?: SqlValue[]): Promise<number> {
    await this.#flush();
    return this.connection.run(text, params);
  }

  send(text: string, params?: SqlValue[]): Promise<void> {
    return this.#append([text, params]);
  }

  insert(insert: RowInsert, row: SqlValue[]): Promise<void> {
    return this.#append([insert, row]);
  }

  sendAtCommit(source: string | RowInsert, params: SqlValue[], partition?: string): void {
    this.#commitStatements.push([source, params, partition]);
  }

  getCache<T>(key: string, create: () => T): T {
    return this.#caches.getOrInsertComputed(key, create) as T;
  }

  reserveNodeKey(): Promise<number> | undefined {
    return this.connection.reserveNodeKey?.();
  }

  async runAndUndo<T>(work: () => Promise<T>): Promise<T> {
    const commitStart = this.#commitStatements.length;
    await this.send("SAVEPOINT nested");
    try {
      return await work();
    } finally {
      await this.run("ROLLBACK TO nested");
      this.#commitStatements.length = commitStart;
      this.#caches.clear();
      await this.send("RELEASE nested");
    }
  }

  /** Starts a write that `undoWrite` can undo without affecting earlier ones. */
  startWrite(): void {
    const [start, commitStart] = [this.#statements.length, this.#commitStatements.length];
    this.#undo = { start, commitStart, hasSavepoint: false, hasWritten: false };
  }

  finishWrite(): void {
    if (this.#undo?.hasSavepoint) this.#statements.push(["RELEASE write", undefined]);
    this.#undo = undefined;
  }

  async undoWrite(): Promise<void> {
    const { start, commitStart, hasSavepoint, hasWritten } = this.#undo!;
    this.#statements.length = start;
    this.#commitStatements.length = commitStart;
    if (hasSavepoint) await this.run("ROLLBACK TO write");
    if (hasSavepoint || hasWritten) this.#caches.clear();
    this.finishWrite();
  }

  async commit(announce: () => void): Promise<void> {
    this.#flush();
    await this.close();
    if (this.#commitStatements.length > 0) {
      for (const partition of new Set(this.#commitStatements.map(([, , owner]) => owner))) {
        // Awaited, because the lock's holder may wait for the commits that this instance has sent.
        if (partition) await this.connection.lockPartition?.(partition);
      }
      this.connection.enterCommitSection?.();
      await this.#sendAll(this.#commitStatements);
    }
    await this.connection.commit(announce);
  }

  /** Waits for the flush in progress. Later use fails, as the connection will serve another batch. */
  close(): Promise<void> {
    const flushed = this.#flushed;
    this.#statements = [];
    this.#flushed = CLOSED;
    return flushed;
  }

  #append(statement: Statement): Promise<void> {
    if (this.#undo) this.#undo.hasWritten = true;
    this.#bytes += estimateBytes(statement[1]);
    const isFull = this.#statements.push(statement) >= MAX_STATEMENTS || this.#bytes >= MAX_BYTES;
    return isFull ? this.#flush() : this.#flushed;
  }

  #flush(): Promise<void> {
    const [statements, undo] = [this.#statements, this.#undo];
    if (undo && !undo.hasSavepoint) {
      statements.splice(undo.start, 0, ["SAVEPOINT write", undefined]);
      [undo.start, undo.hasSavepoint] = [0, true];
    }
    if (statements.length === 0) return this.#flushed;
    [this.#statements, this.#bytes] = [[], 0];
    return this.#flushed = this.#flushed.then(() => this.#sendAll(statements));
  }

  async #sendAll(statements: Statement[]): Promise<void> {
    const pace = pacer();
    for (const [text, params] of combineInserts(this.dialect, statements)) {
      await this.connection.send(text, params);
      await pace();
    }
  }
}
