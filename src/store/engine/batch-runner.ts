import { CurrantError } from "../../platform/errors.ts";
import { logger } from "../../platform/log.ts";
import { giveWay, nextTurn } from "../../platform/pace.ts";
import { refreshIndexEntries } from "../indexes/definitions.ts";
import { buildChangeRow, type Change, CHANGE_INSERT } from "./changes.ts";
import { type Database, UncertainCommit, type WriteConnection, type WriteSql } from "./database.ts";
import { createNotSavedError, isDiskError } from "./disk-errors.ts";
import { WriteBuffer } from "./write-buffer.ts";
import { WriteQueue } from "./write-queue.ts";

const log = logger("store");

/** A batch stops taking in writes after this long, so that those in it are not kept waiting. */
const BATCH_MS = 10;
/** The number of waiting writes for which a batch prefetches at a time. */
const PREFETCH_COUNT = 128;

/** One write's view of the store. All of it takes effect, or none. */
export interface Transaction {
  readonly db: WriteSql;
  /** Logs a change, which listeners hear of once it is committed. */
  record(change: Change): Promise<void>;
  /** Commits before any later write starts. For changes that later writes read from a cache. */
  endBatch(): void;
  /**
   * Starts the write again with a commit to itself, unless it has one. For a write that turns out
   * to be vast: under a savepoint, SQLite keeps every page that it changes in memory.
   */
  requireOwnCommit(): void;
}

export interface StoreWriteOptions {
  /** Cancels the write, unless it has started. */
  signal?: AbortSignal;
  /** Shares its commit with no other write, and therefore runs at most once. */
  isIsolated?: boolean;
  /** Starts to load what the write will read into the caches of `db`. Must not await those loads. */
  prefetch?(db: WriteSql): Promise<void>;
}

export interface Write extends StoreWriteOptions {
  work(transaction: Transaction): Promise<unknown>;
  outcome: PromiseWithResolvers<unknown>;
}

class NeedsOwnCommit extends Error {}

interface Batch {
  db: WriteBuffer;
  /** Writes that have started, each with the function that settles it if the batch commits. */
  started: Map<Write, () => void>;
  changes: Change[][];
  isEnded: boolean;
}

/** The prefetches that have started. They are dropped together with the caches that they fill. */
function getPrefetches({ db }: Batch): Map<Write, Promise<void>> {
  return db.getCache("prefetches", () => new Map());
}

async function rollBack({ db }: Batch, writer: WriteConnection): Promise<void> {
  await db.close().catch(() => {});
  await writer.rollback();
}

/** Whether the database would fail any other write too. */
function isOutage(error: unknown): boolean {
  return isDiskError(error) ||
    error instanceof CurrantError && error.code === "STORE_UNAVAILABLE";
}

/** Runs one partition's writes one after another. Those that arrive together share a commit. */
export class BatchRunner {
  /** Resolves once no write is left. The runner must not be used after `onIdle`. */
  readonly drained: Promise<void>;
  readonly #queue = new WriteQueue<Write>();
  /** Writes that have left the queue and need a commit of their own. They run first. */
  readonly #isolated: Write[] = [];
  /** The batch that still takes in writes. */
  #openBatch: Batch | undefined;
  #isPrefetchScheduled = false;

  constructor(
    private readonly database: Database,
    private readonly partition: string,
    private readonly publish: (changes: Change[]) => void,
    onIdle: () => void,
  ) {
    this.drained = this.#drain(onIdle);
  }

  add(write: Write): void {
    this.#queue.add(write, write.outcome.reject, write.signal);
    if (!this.#openBatch || !write.prefetch || this.#isPrefetchScheduled) return;
    // Its reads then overlap the round trip that the batch is waiting for.
    this.#isPrefetchScheduled = true;
    nextTurn().then(() => {
      this.#isPrefetchScheduled = false;
      if (this.#openBatch) this.#prefetch(this.#openBatch);
    });
  }

  get #hasWrites(): boolean {
    return this.#isolated.length > 0 || this.#queue.waiting.size > 0;
  }

  async #drain(onIdle: () => void): Promise<void> {
    await nextTurn();
    while (this.#hasWrites) {
      const { writer, writerPool } = this.database;
      await (writerPool?.use(this.partition, (writer) => this.#commitBatch(writer)) ??
        this.#commitBatch(writer)).catch((error) => this.#rejectWaiting(error));
      // A local database answers without I/O, so only this lets new requests in.
      if (this.#hasWrites && !writerPool) await giveWay();
    }
    onIdle();
  }

  async #rejectWaiting(error: unknown): Promise<void> {
    for (const { outcome } of this.#isolated.splice(0)) outcome.reject(error);
    // A write that arrives meanwhile gets an attempt of its own.
    for (let count = this.#queue.waiting.size; count > 0; count--) {
      (await this.#queue.take())?.outcome.reject(error);
    }
  }

  /** Rejects only if no write could start. */
  async #commitBatch(writer: WriteConnection): Promise<void> {
    const begun = writer.begin(this.partition);
    const batch: Batch = {
      db: new WriteBuffer(writer),
      started: new Map(),
      changes: [],
      isEnded: false,
    };
    try {
      // Only a pooled connection pipelines queries behind its `begin`.
      if (this.database.writerPool && this.#isolated.length === 0) {
        this.#prefetch(this.#openBatch = batch);
      }
      await begun;
      const shouldCommit = await this.#runWrites(batch);
      this.#openBatch = undefined;
      if (shouldCommit) {
        const changes = batch.changes.flat();
        await refreshIndexEntries(batch.db, changes);
        await batch.db.commit(() => this.publish(changes));
      } else await rollBack(batch, writer);
    } catch (error) {
      this.#openBatch = undefined;
      await rollBack(batch, writer).catch(() => {});
      return this.#handleFailure([...batch.started.keys()], error);
    }
    for (const settle of batch.started.values()) settle();
  }

  #handleFailure(writes: Write[], error: unknown): void {
    if (writes.length > 1 && !isOutage(error)) {
      // A buffered statement failed. Repeating each write separately fails only its own.
      return void this.#isolated.unshift(...writes);
    }
    log.error("A commit failed: {error}", { error });
    const isExplained = error instanceof UncertainCommit ||
      error instanceof CurrantError && !isOutage(error);
    const failure = isExplained ? error : createNotSavedError(error);
    if (writes.length === 0) throw failure;
    for (const { outcome } of writes) outcome.reject(failure);
  }

  /** Returns false if the transaction must be rolled back. */
  async #runWrites(batch: Batch): Promise<boolean> {
    // From here, or a wait for another instance's lock would leave every write a commit to itself.
    const deadline = performance.now() + BATCH_MS;
    if (this.#isolated.length > 0) return this.#run(batch, this.#isolated.shift()!, true);
    do {
      const write = await this.#queue.take();
      if (!write) break;
      if (write.isIsolated) {
        if (batch.started.size === 0) return this.#run(batch, write, true);
        this.#isolated.push(write);
        break;
      }
      if (write.prefetch) {
        const prefetches = getPrefetches(batch);
        if (!prefetches.has(write)) this.#prefetch(batch, write);
        await prefetches.get(write);
      }
      await this.#run(batch, write, false);
    } while (!batch.isEnded && performance.now() < deadline);
    return true;
  }

  #prefetch(batch: Batch, ...taken: Write[]): void {
    const prefetches = getPrefetches(batch);
    for (const write of [...taken, ...this.#queue.waiting.values().take(PREFETCH_COUNT)]) {
      // The write itself reports whatever makes its prefetch fail.
      if (write.prefetch && !prefetches.has(write)) {
        prefetches.set(write, write.prefetch(batch.db).catch(() => {}));
      }
    }
  }

  /** Returns whether `write` succeeded. Unless it is isolated, a failure has been undone. */
  async #run(batch: Batch, write: Write, isIsolated: boolean): Promise<boolean> {
    const { db } = batch;
    const changes: Change[] = [];
    batch.started.set(write, () => {});
    if (isIsolated) this.#openBatch = undefined;
    else db.startWrite();
    try {
      const value = await write.work({
        db,
        record(change) {
          changes.push(change);
          // At the commit, so that the order of the log is the order of commits.
          db.sendAtCommit(CHANGE_INSERT, buildChangeRow(change));
          return Promise.resolve();
        },
        endBatch: () => void (batch.isEnded = true),
        requireOwnCommit() {
          if (!isIsolated) throw new NeedsOwnCommit();
        },
      });
      db.finishWrite();
      batch.changes.push(changes);
      batch.started.set(write, () => write.outcome.resolve(value));
      return true;
    } catch (error) {
      if (isDiskError(error)) throw error;
      // With the savepoint gone, the database has dropped the whole batch.
      if (!isIsolated) await db.undoWrite().catch(() => Promise.reject(error));
      if (error instanceof NeedsOwnCommit) {
        batch.isEnded = true;
        batch.started.set(write, () => this.#isolated.push(write));
      } else batch.started.set(write, () => write.outcome.reject(error));
      return false;
    }
  }
}
