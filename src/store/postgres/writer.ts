import { clearInterval, setInterval } from "node:timers";
// @ts-types="@types/pg"
import pg from "pg";
import { CurrantError } from "../../platform/errors.ts";
import { LAST_SEQUENCE } from "../engine/changes.ts";
import { UncertainCommit, type WriteConnection } from "../engine/database.ts";
import type { SqlValue } from "../engine/query-runner.ts";
import type { Dialect } from "../engine/dialect.ts";
import { ALL_PARTITIONS } from "../engine/partitions.ts";
import { CHANNEL, type LogRange, type PostgresFeed } from "./feed.ts";
import { revokeDataApiAccess } from "./privileges.ts";
import { describeNameConflict } from "./schema.ts";
import { type Line, type Session, Unreachable } from "./session.ts";
import { Statements } from "./statements.ts";

const HEARTBEAT_MS = 1000;
const MAX_UNANSWERED = 256;
const CREATED_TABLE = /CREATE (?:UNLOGGED )?TABLE (?:IF NOT EXISTS )?"?(\w+)/gi;
/** The SQLSTATEs `duplicate_table`, which covers indexes and views too, and `duplicate_object`. */
const NAME_CONFLICTS = ["42P07", "42710"];
const INSUFFICIENT_PRIVILEGE = "42501";

/**
 * The server ends the transaction of a node that has been silent for five seconds, which frees the
 * lock. A commit waits for the disk even where the server's default is not to.
 */
export const WRITER_SETTINGS = `SET idle_in_transaction_session_timeout = '5s';
  SET tcp_user_timeout = '5s';
  SELECT set_config('synchronous_commit', 'on', false)
    WHERE current_setting('synchronous_commit') = 'off'`;

const SCHEMA = "coalesce(current_schema(), '')";
/** Every transaction shares this lock, unless it excludes all others. The number spells "curr". */
const STORE_LOCK_KEY = `1668641394, hashtext(${SCHEMA})`;
const LOCK_STORE = `SELECT pg_advisory_xact_lock(${STORE_LOCK_KEY})`;
const LOCK_PARTITION = `SELECT pg_advisory_xact_lock_shared(${STORE_LOCK_KEY}),
  pg_advisory_xact_lock(hashtextextended(${SCHEMA} || ' ' || ?, 0))`;
/** The number spells "comm". */
const LOCK_COMMITS = `SELECT pg_advisory_xact_lock(1668246893, hashtext(${SCHEMA}))`;

const ANNOUNCE =
  `SELECT seq, pg_notify('${CHANNEL}', seq::text) FROM (${LAST_SEQUENCE}) last (seq)`;

const RESERVE_NODE_KEYS = `SELECT nextval(pg_get_serial_sequence('nodes', 'key')) AS key
  FROM generate_series(1, 500) ORDER BY key DESC`;

function translateMigrationError(error: unknown): never {
  if (!(error instanceof pg.DatabaseError)) throw error;
  const isConflict = NAME_CONFLICTS.includes(error.code!);
  if (!isConflict && error.code !== INSUFFICIENT_PRIVILEGE) throw error;
  const cause = isConflict ? describeNameConflict(error.message) : `${error.message}.`;
  throw new CurrantError("STORE_UNAVAILABLE", `Cannot create the tables in PostgreSQL: ${cause}`);
}

/**
 * A transaction holds its partition's lock throughout. It takes the store-wide commit lock only for
 * its last statements, which are sent together with COMMIT, so that lock spans no round trip.
 */
export class PostgresWriter extends Statements implements WriteConnection {
  partition?: string;
  /** The open transaction's. A statement must never carry on in a session that replaced it. */
  #session: Session | undefined;
  #heartbeat: ReturnType<typeof setInterval> | undefined;
  /** The first error of a statement whose reply nobody awaits. */
  #failure: unknown;
  /** Set in the commit section: the end of the log before this transaction's entries. */
  #logStart: Promise<[number] | undefined> | undefined;

  constructor(
    dialect: Dialect,
    private readonly line: Line,
    private readonly feed: PostgresFeed,
    /** The keys that this instance has taken from the sequence, the next one last. */
    private readonly nodeKeys: number[],
  ) {
    super(dialect, () => this.#open(), (error) => Promise.reject(this.#failure ?? error));
  }

  async begin(partition = ALL_PARTITIONS): Promise<void> {
    const session = this.#session = this.line.session();
    [this.partition, this.#failure, this.#logStart] = [partition, undefined, undefined];
    this.#heartbeat = setInterval(() => {
      if (session.pending === 0) session.script("SELECT").catch(() => {});
    }, HEARTBEAT_MS).unref();
    const [, , last] = await Promise.all([
      this.run("BEGIN ISOLATION LEVEL READ COMMITTED"),
      partition === ALL_PARTITIONS ? this.run(LOCK_STORE) : this.lockPartition(partition),
      // A statement of its own, as it must see what was committed during the wait for the lock.
      this.feed.started ? this.get<[number]>(LAST_SEQUENCE) : undefined,
    ]);
    if (last) await this.feed.waitForPosition(last[0]);
  }

  async send(text: string, params?: SqlValue[]): Promise<void> {
    const answered = this.#recordFailure(this.run(text, params));
    if (!this.#logStart && this.line.pending > MAX_UNANSWERED) await answered;
  }

  lockPartition(partition: string): Promise<unknown> {
    return this.run(LOCK_PARTITION, [partition]);
  }

  enterCommitSection(): void {
    this.#recordFailure(this.run(LOCK_COMMITS));
    this.#logStart = this.#recordFailure(this.get<[number]>(LAST_SEQUENCE));
  }

  async reserveNodeKey(): Promise<number> {
    if (this.nodeKeys.length === 0) {
      const rows = await this.all<[number]>(RESERVE_NODE_KEYS);
      this.nodeKeys.unshift(...rows.flat());
    }
    return this.nodeKeys.pop()!;
  }

  async script(text: string): Promise<void> {
    await this.#open().script(text).catch(translateMigrationError);
  }

  restrictTableAccess(schemaSql: string): Promise<void> {
    const tableNames = schemaSql.matchAll(CREATED_TABLE).map(([, name]) => name);
    return revokeDataApiAccess(this, ["settings", ...tableNames]);
  }

  async commit(announce: () => void): Promise<void> {
    // Rolling back to a savepoint may have hidden the failure from the server.
    if (this.#failure) throw this.#failure;
    if (this.#open().ended) throw new Unreachable("The session has ended.");
    await (this.#logStart ? this.feed.includeOwn(this.#commit(), announce) : this.#commit());
    this.#finish();
  }

  async rollback(): Promise<void> {
    const session = this.#finish();
    await session?.script("ROLLBACK").catch(() => session.destroy());
  }

  /** Returns the part of the log that the transaction has added, if any. */
  async #commit(): Promise<LogRange | undefined> {
    const [start, end, { command }] = await Promise.all([
      this.#logStart,
      this.#logStart && this.#recordFailure(this.get<[number]>(ANNOUNCE)),
      this.#open().query("COMMIT").catch((error) => {
        throw error instanceof Unreachable ? new UncertainCommit() : error;
      }),
    ]);
    // PostgreSQL answers the COMMIT of a failed transaction with ROLLBACK, and no error.
    if (command !== "COMMIT") throw this.#failure ?? new Error("A statement failed.");
    return start && end && end[0] > start[0] ? { after: start[0], last: end[0] } : undefined;
  }

  #recordFailure<T>(result: Promise<T>): Promise<T | undefined> {
    return result.catch((error) => void (this.#failure ??= error));
  }

  #open(): Session {
    if (this.#session) return this.#session;
    throw new CurrantError("STORE_UNAVAILABLE", "The transaction has ended.");
  }

  #finish(): Session | undefined {
    const session = this.#session;
    clearInterval(this.#heartbeat);
    this.#session = undefined;
    return session;
  }
}
