import { Thread } from "../../platform/thread.ts";
import { FairScanner } from "../engine/fair-scanner.ts";
import type { SqlValue } from "../engine/query-runner.ts";
import { sqliteDialect } from "./dialect.ts";

const THREAD_COUNT = 4;

export interface ScanRequest {
  file: string;
  text: string;
  params: SqlValue[];
  /** A value of `Date.now()`, after which the statement is skipped. */
  startBy: number;
}

type ScanThread = Thread<ScanRequest, unknown[][] | undefined>;

/** Runs reads on worker threads, one for each caller. A thread starts with its first read. */
export class SqliteScanner {
  readonly #threads: ScanThread[] = Array.from(
    { length: THREAD_COUNT },
    () => new Thread(new URL("./scanner-thread.ts", import.meta.url)),
  );
  readonly sql: FairScanner = new FairScanner(
    sqliteDialect,
    this.#threads.map((thread) => ({ query: this.#query.bind(this, thread) })),
    1,
  );
  /** Set while new statements must wait. It never rejects. */
  #pause: Promise<unknown> | undefined;
  #isClosed = false;

  constructor(private readonly file: string) {}

  /** Runs `work` once the running statements have ended. New ones wait until it settles. */
  runExclusively(work: () => Promise<void>): Promise<void> {
    const result = Promise.all(this.#threads.map((thread) => thread.waitForAnswers())).then(work);
    this.#pause = result.catch(() => {}).then(() => this.#pause = undefined);
    return result;
  }

  close(): void {
    this.#isClosed = true;
    for (const thread of this.#threads) thread.stop("The store is closed.");
  }

  async #query(
    thread: ScanThread,
    text: string,
    params: SqlValue[],
    startWithinMs: number,
  ): Promise<unknown[][] | undefined> {
    if (this.#pause) await this.#pause;
    if (this.#isClosed) throw new Error("The store is closed.");
    return thread.ask({ file: this.file, text, params, startBy: Date.now() + startWithinMs });
  }
}
