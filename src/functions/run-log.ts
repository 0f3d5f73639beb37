import { logger } from "../platform/log.ts";
import type { FunctionRef, LogEntry } from "./invocation.ts";

const serverLog = logger("functions");

const MAX_ENTRIES = 10_000;
const MAX_LOG_LENGTH = 1024 * 1024;
export const LOG_FULL =
  `The function logged over ${MAX_ENTRIES} entries or ${MAX_LOG_LENGTH} characters.`;

/** What one call logs: kept for its reply up to a limit, and passed to the server's log. */
export class RunLog {
  readonly entries: LogEntry[] = [];
  #room = MAX_LOG_LENGTH;

  constructor(private readonly ref: FunctionRef, private readonly requestId?: string) {}

  write(entry: LogEntry): void {
    this.#keep(entry);
    if (!this.full) this.#report(entry);
  }

  /** Takes in the log of a nested call, which the server's log already has. */
  adopt(entries: LogEntry[]): void {
    for (const entry of entries) this.#keep(entry);
  }

  /** The cause of a failure is kept even when the log is full. */
  fail(cause: string): void {
    const entry: LogEntry = { level: "error", message: cause.slice(0, MAX_LOG_LENGTH) };
    this.entries.push(entry);
    this.#report(entry);
  }

  get full(): boolean {
    return this.#room < 0;
  }

  #keep({ level, message }: LogEntry): void {
    if (this.full) return;
    this.entries.push({ level, message: message.slice(0, this.#room) });
    this.#room = this.entries.length <= MAX_ENTRIES ? this.#room - message.length : -1;
  }

  #report({ level, message }: LogEntry): void {
    const { repo, path } = this.ref;
    serverLog[level]("{repo} {path}: {message}", {
      repo,
      path,
      message,
      request_id: this.requestId,
    });
  }
}
