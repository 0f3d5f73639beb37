/**
 * Makes the producers of large results wait until the budget has room. A producer reserves only
 * while it reads, and waits for nothing else meanwhile, so nested calls cannot deadlock. The
 * response then holds the bytes (`outgoing-body.ts`).
 */
import { setImmediate } from "node:timers";
import type { Release } from "../scheduling/fair-queue.ts";
import { getCancellationSignal, getRequester, type Requester } from "../scheduling/requester.ts";
import { getResultBudget, SMALL_BODY_BYTES, waitForTurn } from "./budget.ts";

/** What a call reserves if its caller has too many unread results. */
const ESTIMATED_RESULT_BYTES = 8 * 1024 * 1024;
/** A call may be slow, or reserve again for a nested one, so that reservation expires. */
const ESTIMATE_TIMEOUT_MS = 100;

/** How many calls of each key wait in `admitCall`. Later ones must not overtake them. */
const waitingCallCounts = new Map<string, number>();

/** A caller has a share for each connection and function, so that a slow one delays no other. */
export function getResultKey({ key, resultSource = "" }: Requester): string {
  return `${key} ${resultSource}`;
}

/** Keeps the bytes until the response, which is built in the same tick, holds them. */
export function releaseAfterTick(release: Release): void {
  setImmediate(release);
}

/** Runs `read`, which loads `byteCount` bytes for the response, once they fit. */
export async function readWithinBudget<T>(byteCount: number, read: () => Promise<T>): Promise<T> {
  if (byteCount <= SMALL_BODY_BYTES) return read();
  const requester = getRequester();
  const release = await getResultBudget(requester.hopCount)
    .reserve(getResultKey(requester), byteCount, getCancellationSignal());
  await waitForTurn(byteCount);
  return read().finally(() => releaseAfterTick(release));
}

/** For a stream that all callers share, before it reads a large message. Never rejects. */
export async function waitForResultMemory(streamName: string, byteCount: number): Promise<void> {
  await getResultBudget().reserve(streamName, byteCount).then((release) => release(), () => {});
}

/** Runs `call`, whose result has an unknown size, once its caller has read enough earlier ones. */
export function admitCall<T>(source: string | undefined, call: () => Promise<T>): Promise<T> {
  const requester = getRequester();
  requester.resultSource = source;
  const budget = getResultBudget(requester.hopCount);
  if (budget.isIdle) return call();
  const key = getResultKey(requester);
  const mustWait = waitingCallCounts.has(key) || budget.isOverShare(key);
  return mustWait ? callAfterWaiting(requester, key, call) : call();
}

async function callAfterWaiting<T>(
  { hopCount }: Requester,
  key: string,
  call: () => Promise<T>,
): Promise<T> {
  addWaitingCalls(key, 1);
  const release = await getResultBudget(hopCount).reserve(
    key,
    ESTIMATED_RESULT_BYTES,
    getCancellationSignal(),
  )
    .finally(() => addWaitingCalls(key, -1));
  await waitForTurn(ESTIMATED_RESULT_BYTES);
  const timer = setTimeout(release, ESTIMATE_TIMEOUT_MS);
  try {
    return await call();
  } finally {
    clearTimeout(timer);
    releaseAfterTick(release);
  }
}

function addWaitingCalls(key: string, change: number): void {
  const count = (waitingCallCounts.get(key) ?? 0) + change;
  if (count > 0) waitingCallCounts.set(key, count);
  else waitingCallCounts.delete(key);
}
