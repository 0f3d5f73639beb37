/** The host half of `raisin.nodes.transaction`. The guest half runs the callback. */
import { z } from "zod";
import { invalid } from "../../platform/errors.ts";
import { type HostMethod, type HostServices, method, type Run } from "../host-method.ts";
import type { Invocation } from "../invocation.ts";
import { ConflictQueues } from "./conflict-queues.ts";
import { OptimisticTransaction } from "./transaction.ts";

/** An open transaction has stored nothing, so one whose call ends is only garbage collected. */
const openTransactions = new WeakMap<Invocation, OptimisticTransaction>();
const conflictQueues = new WeakMap<HostServices, ConflictQueues>();

export function getOpenTransaction({ invocation }: Run): OptimisticTransaction | undefined {
  return openTransactions.get(invocation);
}

/** `subject` names the call, and `reason` says why a transaction cannot include it. */
export function requireNoTransaction(run: Run, subject: string, reason: string): void {
  if (!getOpenTransaction(run)) return;
  throw invalid(`${subject} is not allowed while a transaction is open: ${reason}.`);
}

/** Aborts when the call ends or is cancelled, with an error that is not logged as a failure. */
function createCallSignal({ job, invocation }: Run): AbortSignal {
  const controller = new AbortController();
  const abort = (): void =>
    controller.abort(
      invalid("The transaction was rolled back: its call ended, or its client disconnected."),
    );
  // A 2025-era client's disconnect does not cancel its call, but no transaction commits after it.
  const { survivesDisconnect, signal: disconnectSignal } = job.requester;
  const signals = [
    job.signal,
    invocation.signal,
    survivesDisconnect ? disconnectSignal : undefined,
  ];
  for (const signal of signals) {
    if (signal?.aborted) abort();
    signal?.addEventListener("abort", abort, { signal: controller.signal });
  }
  return controller.signal;
}

const callSignals = new WeakMap<Invocation, AbortSignal>();

function beginTransaction(run: Run): void {
  requireNoTransaction(run, "raisin.nodes.transaction", "transactions cannot nest or overlap");
  const { services, invocation, loaded: { ref: { repo, branch } } } = run;
  const { principal, trail } = invocation;
  const signal = callSignals.getOrInsertComputed(invocation, () => createCallSignal(run));
  const context = { content: services.content, principal, ref: { repo, branch }, signal };
  const queues = conflictQueues.getOrInsertComputed(services, () => new ConflictQueues());
  openTransactions.set(invocation, new OptimisticTransaction(context, queues, trail));
}

/** Returns false if the transaction stays open for another attempt. */
async function finishAttempt(run: Run, shouldCommit: boolean): Promise<boolean> {
  const transaction = getOpenTransaction(run);
  if (!transaction) throw invalid("No transaction is open.");
  let isFinished = true;
  try {
    return isFinished = await transaction.finishAttempt(shouldCommit);
  } finally {
    if (isFinished) {
      transaction.releaseLock();
      openTransactions.delete(run.invocation);
    }
  }
}

export const TRANSACTION_METHODS: Record<string, HostMethod> = {
  "transaction.begin": beginTransaction,
  "transaction.finishAttempt": method(
    z.object({ shouldCommit: z.boolean() }),
    (run, { shouldCommit }) => finishAttempt(run, shouldCommit),
  ),
};
