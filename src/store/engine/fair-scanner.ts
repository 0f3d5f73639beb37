import { LRUCache } from "lru-cache";
import { getRequester } from "../../platform/scheduling/requester.ts";
import { RequesterQueue } from "../../platform/scheduling/requester-queue.ts";
import type { Sql } from "./database.ts";
import type { Dialect } from "./dialect.ts";
import type { SqlValue } from "./query-runner.ts";

/** How much estimated work is sent to a connection in advance. A slower statement is sent alone. */
const PIPELINE_MS = 64;
const MAX_WAITING_PER_CALLER = 1000;
const QUEUE_TIMEOUT_MS = 120_000;

/** A connection that runs its statements in order. */
export interface ScanConnection {
  /**
   * May skip a statement that has not started within `startWithinMs`, and then resolves with
   * undefined.
   */
  query(text: string, params: SqlValue[], startWithinMs: number): Promise<unknown[][] | undefined>;
}

interface Pipeline {
  connection: ScanConnection;
  /** The estimated duration of each caller's unanswered statements, and their sum. */
  pendingMsByCaller: Map<string, number>;
  pendingMs: number;
  answeredAt: number;
}

/**
 * Shares the connections for scans and sorts among callers. Each caller is confined to a few of
 * them, so that another finds one idle. Quick statements are pipelined. Slow ones wait here, where
 * they can time out or be cancelled.
 */
export class FairScanner implements Sql {
  readonly #pipelines: Pipeline[];
  /** Its unit is a millisecond of estimated work. */
  readonly #queue: RequesterQueue;
  /** The latest duration, by caller and statement. */
  readonly #estimates = new LRUCache<string, number>({
    max: 2000,
    maxSize: 2 ** 21,
    sizeCalculation: (_estimateMs, key) => key.length,
  });

  constructor(
    readonly dialect: Dialect,
    connections: ScanConnection[],
    private readonly connectionsPerCaller: number,
  ) {
    this.#pipelines = connections.map((connection) => (
      { connection, pendingMsByCaller: new Map(), pendingMs: 0, answeredAt: 0 }
    ));
    this.#queue = new RequesterQueue({
      name: "a query connection",
      capacity: connections.length * PIPELINE_MS,
      share: connectionsPerCaller * PIPELINE_MS,
      maxWaitingPerCaller: MAX_WAITING_PER_CALLER,
      timeoutMs: QUEUE_TIMEOUT_MS,
    });
  }

  async all<Row extends unknown[]>(text: string, params: SqlValue[] = []): Promise<Row[]> {
    const caller = getRequester().key;
    const estimateMs = this.#estimates.get(`${caller} ${text}`) ?? PIPELINE_MS;
    // A statement is skipped if the estimate of one before it was too low.
    const rows = estimateMs < PIPELINE_MS && await this.#send(caller, text, params, estimateMs);
    return (rows || await this.#send(caller, text, params, PIPELINE_MS)) as Row[];
  }

  async get<Row extends unknown[]>(text: string, params?: SqlValue[]): Promise<Row | undefined> {
    return (await this.all<Row>(text, params))[0];
  }

  /** For maintenance, such as PostgreSQL's `ANALYZE`. It counts no changed rows. */
  async run(text: string, params?: SqlValue[]): Promise<number> {
    await this.all(text, params);
    return 0;
  }

  async #send(
    caller: string,
    text: string,
    params: SqlValue[],
    estimateMs: number,
  ): Promise<unknown[][] | undefined> {
    const isQuick = estimateMs < PIPELINE_MS;
    const release = isQuick && this.#queue.tryAcquire(estimateMs) ||
      await this.#queue.acquire(estimateMs);
    const pipeline = this.#selectPipeline(caller);
    addPendingMs(pipeline, caller, estimateMs);
    const sentAt = performance.now();
    try {
      const rows = await pipeline.connection.query(text, params, isQuick ? PIPELINE_MS : Infinity);
      const durationMs = performance.now() - Math.max(sentAt, pipeline.answeredAt);
      if (rows) this.#estimates.set(`${caller} ${text}`, Math.floor(durationMs) + 1);
      return rows;
    } finally {
      pipeline.answeredAt = performance.now();
      addPendingMs(pipeline, caller, -estimateMs);
      release();
    }
  }

  /** The least busy one that `caller` may use. */
  #selectPipeline(caller: string): Pipeline {
    const used = this.#pipelines.filter(({ pendingMsByCaller }) => pendingMsByCaller.has(caller));
    return (used.length < this.connectionsPerCaller ? this.#pipelines : used)
      .reduce((best, pipeline) => pipeline.pendingMs < best.pendingMs ? pipeline : best);
  }
}

function addPendingMs(pipeline: Pipeline, caller: string, deltaMs: number): void {
  pipeline.pendingMs += deltaMs;
  const callerMs = (pipeline.pendingMsByCaller.get(caller) ?? 0) + deltaMs;
  if (callerMs > 0) pipeline.pendingMsByCaller.set(caller, callerMs);
  else pipeline.pendingMsByCaller.delete(caller);
}
