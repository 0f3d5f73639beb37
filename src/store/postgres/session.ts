import { nextTick } from "node:process";
// @ts-types="@types/pg"
import pg from "pg";
import { CurrantError, invalid } from "../../platform/errors.ts";
import type { SqlValue } from "../engine/query-runner.ts";
import { isDiskError } from "../engine/disk-errors.ts";
import { CONNECT_TIMEOUT_MS, connectClient, destroyClient } from "./connect.ts";
import { selectSchema } from "./schema.ts";
import { toParameter } from "./values.ts";

/** Filters make statements without end, and the server keeps each until its session ends. */
const MAX_STATEMENTS = 500;
/**
 * On a nearly empty table every index looks as good as any other, and the server would keep its
 * pick until the next ANALYZE, however far the table has grown.
 */
const PLAN_LIFE_MS = 1000;
const PLACEHOLDER = /'[^']*'|--.*|\?/g;

/** What the code takes for granted, whatever the server's own defaults are. */
const SETTINGS = `SET standard_conforming_strings = on; SET bytea_output = hex; SET jit = off;
  SET extra_float_digits = 1; SET client_encoding = 'UTF8'`;

/** The SQLSTATE classes of a broken connection, exhausted resources and a shutdown. */
const OUTAGE = /^(08|53|57|25P03|25006)/;
const PROGRAM_LIMIT_EXCEEDED = "54000";

export interface SessionOptions {
  onNotification?: (payload: string) => void;
  /** Runs each time before the session's plans are made again. */
  beforeReplanning?: string;
}

export type Result = pg.QueryArrayResult;

/** Its message is for any caller, so it leaves out the cause, which may name hosts and users. */
export class Unreachable extends CurrantError {
  constructor(override readonly cause: unknown) {
    super(
      "STORE_UNAVAILABLE",
      isDiskError(cause)
        ? "The database's disk is full. Try again once there is room."
        : "The database is not available. Try again shortly.",
    );
  }
}

function translate(error: unknown): never {
  if (!(error instanceof pg.DatabaseError) || OUTAGE.test(error.code!)) {
    throw new Unreachable(error);
  }
  if (error.code !== PROGRAM_LIMIT_EXCEEDED) throw error;
  throw invalid(`A name or path is too long for PostgreSQL: ${error.message}.`);
}

/** Statements that are submitted without I/O between them leave in one system call. */
function coalesceWrites({ connection: { stream } }: pg.Client): void {
  if (stream.writableCorked > 0) return;
  stream.cork();
  nextTick(() => stream.uncork());
}

/** One connection. Statements run in the order given, and none waits for the reply to another. */
export class Session {
  /** How many statements have not been answered. */
  pending = 0;
  ended = false;
  /** The client of the latest connection attempt. */
  #client: pg.Client | undefined;
  readonly #opened: Promise<pg.Client>;
  readonly #statements = new Map<string, { name: string; text: string }>();
  readonly #replan: string;
  #plannedAt = performance.now();

  constructor(url: string, settings: string, options: SessionOptions = {}) {
    this.#replan = `${options.beforeReplanning ?? ""}; DISCARD PLANS`;
    this.#opened = this.#open(url, settings, options).catch((error) => {
      this.destroy();
      throw new Unreachable(error);
    });
  }

  get usable(): boolean {
    return !this.ended && this.#statements.size < MAX_STATEMENTS;
  }

  /** Runs one statement, which is prepared the first time. */
  query(text: string, params: SqlValue[] = []): Promise<Result> {
    if (performance.now() - this.#plannedAt > PLAN_LIFE_MS) {
      this.#plannedAt = performance.now();
      // Whatever fails this one fails the statement after it too.
      this.script(this.#replan).catch(() => {});
    }
    const statement = this.#statements.getOrInsertComputed(text, () => {
      let count = 0;
      return {
        name: `s${this.#statements.size}`,
        text: text.replace(PLACEHOLDER, (found) => found === "?" ? `$${++count}` : found),
      };
    });
    return this.#submit({ ...statement, values: params.map(toParameter), rowMode: "array" });
  }

  script(text: string): Promise<Result> {
    return this.#submit({ text, rowMode: "array" });
  }

  /** Lets the statements under way finish. */
  async close(): Promise<void> {
    if (this.ended) return;
    await this.#opened.then((client) => client.end()).catch(() => {});
    this.ended = true;
  }

  /** Fails the statements under way. */
  destroy(): void {
    this.ended = true;
    if (this.#client) destroyClient(this.#client);
  }

  async #open(url: string, settings: string, options: SessionOptions): Promise<pg.Client> {
    const client = await connectClient(url, (client) => {
      if (this.ended) throw new Error("The connection attempt was cancelled.");
      this.#client = client;
      client.on("error", () => client === this.#client && this.destroy());
      client.on("notification", ({ payload }) => options.onNotification?.(payload!));
    });
    await selectSchema(client, url);
    await client.query(`${SETTINGS}; ${settings}`);
    return client;
  }

  async #submit(query: pg.QueryArrayConfig): Promise<Result> {
    this.pending++;
    try {
      const client = await this.#opened;
      coalesceWrites(client);
      return await client.query(query).catch(translate);
    } finally {
      this.pending--;
    }
  }
}

/** A place for one session, which is opened when it is needed and replaced once it is spent. */
export class Line {
  #session: Session | undefined;
  #closed = false;

  constructor(private readonly open: () => Session) {}

  get pending(): number {
    return this.#session?.pending ?? 0;
  }

  session(): Session {
    if (this.#closed) throw new CurrantError("STORE_UNAVAILABLE", "The store is closed.");
    if (this.#session?.usable) return this.#session;
    this.#session?.close();
    return this.#session = this.open();
  }

  hangUp(): void {
    this.#session?.destroy();
  }

  async close(): Promise<void> {
    this.#closed = true;
    const deadline = setTimeout(() => this.hangUp(), CONNECT_TIMEOUT_MS);
    await this.#session?.close();
    clearTimeout(deadline);
  }
}
