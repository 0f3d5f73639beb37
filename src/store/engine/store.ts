import { CurrantError } from "../../platform/errors.ts";
import { logger } from "../../platform/log.ts";
import { giveWay } from "../../platform/pace.ts";
import { runInBackground } from "../../platform/scheduling/requester.ts";
import { BatchRunner, type StoreWriteOptions, type Transaction } from "./batch-runner.ts";
import type { Change } from "./changes.ts";
import type { ChangeFeed, Database, Snapshot, Sql } from "./database.ts";
import { FORMAT_VERSION, migrate, prepareFormat } from "./migrations.ts";
import { ALL_PARTITIONS, DEFAULT_PARTITION } from "./partitions.ts";

export type { Transaction };

const log = logger("store");

/** Which node committed a change. */
export type ChangeOrigin = "here" | "elsewhere";

export type ChangeListener = (changes: readonly Change[], origin: ChangeOrigin) => void;

/** An instance that starts must not block the others' writes unless it has to change the schema. */
async function getMigrationPartition({ writer, writerPool }: Database): Promise<string> {
  if (!writerPool) return ALL_PARTITIONS;
  try {
    await writer.begin(DEFAULT_PARTITION);
    return await prepareFormat(writer) < FORMAT_VERSION ? ALL_PARTITIONS : DEFAULT_PARTITION;
  } finally {
    await writer.rollback();
  }
}

/** The database, with the writes of each partition run one after another. */
export class Store {
  readonly reader: Sql;
  readonly scanner: Sql;
  /** Present where other nodes may share the store. */
  readonly feed: Pick<ChangeFeed, "requireCurrent"> | undefined;
  readonly #listeners = new Set<ChangeListener>();
  /** The partitions that have writes. */
  readonly #runners = new Map<string, BatchRunner>();
  #closed = false;

  private constructor(private readonly database: Database) {
    this.reader = database.reader;
    this.scanner = database.scanner;
    this.feed = database.feed;
  }

  static async open(database: Database): Promise<Store> {
    const store = new Store(database);
    try {
      await migrate(database.writer, await getMigrationPartition(database));
      await database.feed?.start((changes) => store.#publish(changes, "elsewhere"));
    } catch (error) {
      await database.close();
      throw error;
    }
    return store;
  }

  /** Listeners hear of a commit before its writers do, so no reply can outrun a cache. */
  onChange(listener: ChangeListener): () => void {
    this.#listeners.add(listener);
    return () => void this.#listeners.delete(listener);
  }

  /** `writeIn` for `DEFAULT_PARTITION`. It does not exclude the writes of any repository. */
  write<T>(work: (transaction: Transaction) => Promise<T>): Promise<T> {
    return this.writeIn(DEFAULT_PARTITION, work);
  }

  /**
   * Resolves once the work is on disk. `work` must not wait for another write, and may be undone
   * and run again. Rejects with `RATE_LIMITED` if it cannot start within `WRITE_WAIT_LIMITS`.
   */
  writeIn<T>(
    partition: string,
    work: (transaction: Transaction) => Promise<T>,
    options?: StoreWriteOptions,
  ): Promise<T> {
    if (this.#closed) {
      return Promise.reject(new CurrantError("STORE_UNAVAILABLE", "The store is closed."));
    }
    const outcome = Promise.withResolvers<unknown>();
    this.#getRunner(this.database.writerPool ? partition : ALL_PARTITIONS)
      .add({ work, outcome, ...options });
    return outcome.promise as Promise<T>;
  }

  snapshot(): Promise<Snapshot> {
    return this.database.snapshot();
  }

  /** Await it between the writes of a long job, so that no other request pays for their size. */
  async rest(): Promise<void> {
    await (this.#closed ? undefined : this.database.settle?.() ?? giveWay());
  }

  async close(): Promise<void> {
    this.#closed = true;
    await Promise.all(this.#runners.values().map(({ drained }) => drained));
    await this.database.close();
  }

  #getRunner(partition: string): BatchRunner {
    return this.#runners.getOrInsertComputed(partition, () =>
      runInBackground(() =>
        new BatchRunner(
          this.database,
          partition,
          (changes) => this.#publish(changes, "here"),
          () => this.#runners.delete(partition),
        )
      ));
  }

  #publish(changes: Change[], origin: ChangeOrigin): void {
    if (changes.length === 0) return;
    for (const listener of this.#listeners) {
      try {
        listener(changes, origin);
      } catch (error) {
        log.error("A change listener failed: {error}", { error });
      }
    }
  }
}
