import { existsSync } from "node:fs";
import { messageOf } from "../../platform/errors.ts";
import { logger } from "../../platform/log.ts";
import { Thread } from "../../platform/thread.ts";
import type { SqlValue } from "../engine/query-runner.ts";
import { CHECKPOINT_PAGES, SqliteConnection, WRITER_CACHE } from "./connection.ts";
import { REMOVE_DOCUMENT } from "./dialect.ts";
import { LogLimit } from "./log-limit.ts";

const log = logger("store");

/** A write of this many rows leaves a log that takes too long to flush between two requests. */
const LARGE_WRITE = 10_000;
/** So does a file of this size. */
const LARGE_BYTES = 4 * 1024 * 1024;
const REMOVALS_PER_COMPACTION = 1000;
/** FTS5 merges in proportion to a write's removals, so past this many it is told not to. */
const MANY_REMOVALS = 64;
/** This mode only reports. Each frame of the log holds one page. */
const COUNT_LOG_FRAMES = "PRAGMA wal_checkpoint(NOOP)";
const PAGE_BYTES = 4096;
const AUTOMERGE = "INSERT INTO search_index (search_index, rank) VALUES ('automerge', ";
const [PAUSE_MERGES, RESUME_MERGES] = [`${AUTOMERGE}0)`, `${AUTOMERGE}4)`];

export interface Upkeep {
  file: string;
  /** Each ends with a checkpoint. `compact` clears removed documents out of the full-text index. */
  task: "checkpoint" | "compact" | "truncate";
}

/** How the writer ends the read transactions of other connections. */
export interface ReaderControl {
  beforeCommit(): void;
  /** Runs `work` at a moment when no long read holds the write-ahead log. */
  runWithoutReaders(work: () => Promise<void>): Promise<void>;
}

function isLargeFile(value: SqlValue): boolean {
  return value instanceof Uint8Array && value.length >= LARGE_BYTES;
}

/**
 * The one connection that writes. It runs on the thread that serves requests, so what follows from
 * bulk work goes to another thread. Writes wait for that, and reads do not.
 */
export class SqliteWriter extends SqliteConnection {
  readonly #thread = new Thread<Upkeep, void>(new URL("./upkeep-thread.ts", import.meta.url));
  #upkeep: Promise<void> | undefined;
  /** Of the open transaction. */
  #changed = { rows: 0, documents: 0, largeFile: false };
  #uncompacted = 0;
  readonly #logLimit: LogLimit;
  readonly #commitBlockers = new Set<Promise<unknown>>();

  constructor(private readonly file: string, private readonly readers: ReaderControl) {
    super(file, "write");
    this.#logLimit = new LogLimit(
      () => readers.runWithoutReaders(() => this.#startUpkeep("truncate")),
    );
  }

  override async run(text: string, params?: SqlValue[]): Promise<number> {
    if (text === "COMMIT") {
      for (const blocker of this.#commitBlockers) await blocker;
      this.readers.beforeCommit();
    }
    const changed =
      await (params?.some(isLargeFile) ? this.#runSpilling(text, params) : super.run(text, params));
    // A statement without parameters, such as SAVEPOINT, repeats the count of the one before.
    if (params) this.#changed.rows += changed;
    if (text === REMOVE_DOCUMENT && changed && ++this.#changed.documents === MANY_REMOVALS) {
      await this.script(PAUSE_MERGES);
    }
    return changed;
  }

  override async begin(): Promise<void> {
    await this.#logLimit.waitForSpace();
    while (this.#upkeep) await this.#upkeep;
    this.#changed = { rows: 0, documents: 0, largeFile: false };
    await super.begin();
  }

  override async commit(announce: () => void): Promise<void> {
    const { rows, documents, largeFile } = this.#changed;
    if (documents >= MANY_REMOVALS) await this.script(RESUME_MERGES);
    const large = rows >= LARGE_WRITE || largeFile;
    await (large ? this.#commitLarge(announce) : super.commit(announce));
    const compact = (this.#uncompacted += documents) >= REMOVALS_PER_COMPACTION;
    if (compact) this.#uncompacted = 0;
    if (large || compact) this.#startUpkeep(compact ? "compact" : "checkpoint");
    const [, frameCount] = (await this.get<number[]>(COUNT_LOG_FRAMES))!;
    this.#logLimit.checkSize(frameCount * PAGE_BYTES);
  }

  /** Delays commits until `work` settles. */
  runWithoutCommits(work: () => Promise<void>): Promise<void> {
    const result = work();
    const blocker: Promise<unknown> = result.catch(() => {})
      .then(() => this.#commitBlockers.delete(blocker));
    this.#commitBlockers.add(blocker);
    return result;
  }

  checkpoint(): Promise<void> {
    return this.#thread.ask({ file: this.file, task: "checkpoint" });
  }

  async stopUpkeep(): Promise<void> {
    await this.#logLimit.waitForReset();
    await this.#upkeep;
    this.#thread.stop("The store is closed.");
  }

  /** New transactions wait until `task` ends. Never rejects. */
  #startUpkeep(task: Upkeep["task"]): Promise<void> {
    const upkeep: Promise<void> = this.#thread.ask({ file: this.file, task }).catch((error) =>
      log.warn("Cannot tidy the database yet: {cause}", { cause: messageOf(error) })
    ).then(() => {
      if (this.#upkeep === upkeep) this.#upkeep = undefined;
    });
    return this.#upkeep = upkeep;
  }

  /** With a small cache, pages go to the log at once, where `#commitLarge` can flush them. */
  async #runSpilling(text: string, params: SqlValue[]): Promise<number> {
    this.#changed.largeFile = true;
    await this.script("PRAGMA cache_size = -512");
    return super.run(text, params).finally(() => this.script(WRITER_CACHE));
  }

  async #commitLarge(announce: () => void): Promise<void> {
    // Where the database is a link, its log lies elsewhere, and is left for the commit to flush.
    if (existsSync(`${this.file}-wal`)) {
      // SQLite locks other files, so closing this one drops no lock. The commit flushes the rest.
      using journal = await Deno.open(`${this.file}-wal`, { write: true });
      await journal.syncData();
    }
    await this.script("PRAGMA wal_autocheckpoint = 0");
    await super.commit(announce)
      .finally(() => this.script(`PRAGMA wal_autocheckpoint = ${CHECKPOINT_PAGES}`));
  }
}
