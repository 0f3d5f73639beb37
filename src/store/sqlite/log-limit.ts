import { messageOf } from "../../platform/errors.ts";
import { logger } from "../../platform/log.ts";

const log = logger("store");

const MIB = 1024 * 1024;
/** Twice the size at which SQLite resets the log by itself, if no reader is in the way. */
const RESET_BYTES = 32 * MIB;
/** From this size, a write waits for the reset. */
const BLOCK_BYTES = 80 * MIB;
/** The growth after which a reset is tried again. Another process may be holding the log. */
const RETRY_BYTES = 16 * MIB;

/**
 * Bounds the write-ahead log. SQLite resets it only at a moment without readers, which never comes
 * while scans overlap.
 */
export class LogLimit {
  #sizeBytes = 0;
  #resetAtBytes = RESET_BYTES;
  #resetting: Promise<void> | undefined;

  /** `resetLog` ends the reads that hold the log, and truncates it. */
  constructor(private readonly resetLog: () => Promise<void>) {}

  /** Call it after each commit. */
  checkSize(sizeBytes: number): void {
    if (sizeBytes < this.#sizeBytes) this.#resetAtBytes = RESET_BYTES;
    this.#sizeBytes = sizeBytes;
    if (sizeBytes >= this.#resetAtBytes) this.#resetting ??= this.#reset();
  }

  /** Await it before each transaction. */
  waitForSpace(): Promise<void> | undefined {
    return this.#sizeBytes >= BLOCK_BYTES ? this.#resetting : undefined;
  }

  async waitForReset(): Promise<void> {
    await this.#resetting;
  }

  async #reset(): Promise<void> {
    await this.resetLog().catch((error) =>
      log.warn("Cannot reset the write-ahead log yet: {cause}", { cause: messageOf(error) })
    );
    this.#resetAtBytes = Math.max(RESET_BYTES, this.#sizeBytes + RETRY_BYTES);
    this.#resetting = undefined;
  }
}
