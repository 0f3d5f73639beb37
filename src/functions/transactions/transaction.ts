import { codeOf, outcomeOfError, Step, type Trail } from "../../audit/trail.ts";
import { invalid } from "../../platform/errors.ts";
import type { AdvisoryLock, ConflictQueues } from "./conflict-queues.ts";
import { appendEntry, createLogEntry, type LogEntry, selectDependencies } from "./log.ts";
import { hashOutcome, type Operation, type Outcome } from "./operation.ts";
import { previewEntry, readCommitted, type ReplayContext, validateLog } from "./replay.ts";

const MAX_OPERATION_COUNT = 2000;
const MAX_SIZE_MIB = 32;
const SLOW_READ_MS = 20;

/**
 * An optimistic transaction. Each operation is executed against the committed nodes and the
 * earlier writes of the transaction, rolled back, and logged with its outcome. The commit executes
 * the log again in one write, and takes effect only if every outcome is the same.
 */
export class OptimisticTransaction {
  #log: LogEntry[] = [];
  #argumentSize = 0;
  #lock: AdvisoryLock | undefined;
  /** Where attempts have failed validation, perhaps because a dependency was omitted. */
  readonly #conflictIndexes = new Set<number>();

  constructor(
    private readonly context: ReplayContext,
    private readonly queues: ConflictQueues,
    private readonly trail: Trail | undefined,
  ) {}

  async execute(operation: Operation): Promise<unknown> {
    this.#reserveCapacity(operation);
    const key = this.#getLockKey(operation);
    if (!this.#lock && this.queues.isContended(key)) await this.#acquireLock(key);
    const entry = createLogEntry(operation);
    const outcome = await this.#preview(entry);
    entry.outcomeHash = hashOutcome(outcome);
    entry.isPendingWrite = "write" in operation && !outcome.error;
    appendEntry(this.#log, entry);
    if (!outcome.error) return outcome.value;
    // A refusal is audited even if the transaction never ends.
    this.#startStep(operation)?.end(outcomeOfError(outcome.error), outcome.error.code);
    throw outcome.error;
  }

  /**
   * Returns false after a conflict, when the next attempt may start. An attempt that does not
   * commit is validated too, as inconsistent reads may be what made its callback throw.
   */
  async finishAttempt(shouldCommit: boolean): Promise<boolean> {
    const log = this.#log;
    [this.#log, this.#argumentSize] = [[], 0];
    if (log.length === 0) return true;
    const index = await (shouldCommit ? this.#commit(log) : validateLog(this.context, log));
    if (index === undefined) return true;
    this.#conflictIndexes.add(index);
    await this.#acquireLock(this.#getLockKey(log[index].operation));
    return false;
  }

  releaseLock(): void {
    this.#lock?.release();
  }

  #reserveCapacity({ args }: Operation): void {
    if (this.#log.length >= MAX_OPERATION_COUNT) {
      throw invalid(`A transaction may make at most ${MAX_OPERATION_COUNT} raisin.nodes calls.`);
    }
    const argumentSize = this.#argumentSize + JSON.stringify(args).length;
    if (argumentSize > MAX_SIZE_MIB * 1024 * 1024) {
      throw invalid(`The arguments of a transaction's calls may take at most ${MAX_SIZE_MIB} MiB.`);
    }
    this.#argumentSize = argumentSize;
  }

  /** Replays only the writes that `entry` depends on, so that unrelated writes take linear time. */
  async #preview(entry: LogEntry): Promise<Outcome> {
    const { context } = this;
    const { operation } = entry;
    const isExact = this.#conflictIndexes.has(this.#log.length);
    const allWrites = this.#log.filter(({ isPendingWrite }) => isPendingWrite);
    const writes = isExact ? allWrites : selectDependencies(this.#log, operation);
    if ("read" in operation && writes.length === 0) {
      const startTime = performance.now();
      const outcome = await readCommitted(context, operation);
      entry.isSlowRead = allWrites.length === 0 && performance.now() - startTime > SLOW_READ_MS;
      return outcome;
    }
    const outcome = await previewEntry(context, writes, entry, isExact);
    if (writes.length === allWrites.length) return outcome;
    // An omitted write may have claimed or released a unique value.
    const claimsSameValue = (other: LogEntry): boolean =>
      other.uniqueValues!.some((value) => entry.uniqueValues?.includes(value)) &&
      !other.isSuperseded && !writes.includes(other);
    const mayDiffer = outcome.error
      ? outcome.error.code === "VALIDATION_FAILED"
      : allWrites.some(claimsSameValue);
    return mayDiffer ? previewEntry(context, allWrites, entry, true) : outcome;
  }

  async #commit(log: LogEntry[]): Promise<number | undefined> {
    let steps: Step[] | undefined;
    try {
      const index = await validateLog(this.context, log, async ({ db }) => {
        steps ??= log.flatMap(({ operation, isPendingWrite }) =>
          isPendingWrite && this.#startStep(operation) || []
        );
        for (const step of steps) await step.addToTransaction(db);
      });
      for (const step of steps ?? []) step.end(index === undefined ? "ok" : "error");
      return index;
    } catch (error) {
      for (const step of steps ?? []) step.end(outcomeOfError(error), codeOf(error));
      throw error;
    }
  }

  #startStep(operation: Operation): Step | undefined {
    return this.trail && "action" in operation ? new Step(this.trail, operation.action) : undefined;
  }

  #getLockKey({ workspace, paths }: Operation): string {
    const { repo, branch } = this.context.ref;
    return JSON.stringify([repo, branch, workspace, paths[0]]);
  }

  /** A transaction holds at most one lock, so there is no deadlock. */
  async #acquireLock(key: string): Promise<void> {
    if (this.#lock?.isHeld && this.#lock.key === key) return;
    this.releaseLock();
    this.#lock = await this.queues.acquireLock(key, this.context.signal);
  }
}
