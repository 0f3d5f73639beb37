import type { Completion } from "../../operations.ts";
import type { Host } from "./host.ts";

/** Timers, and the asynchronous operations that the server runs. */
export interface EventLoop {
  /** Waits for one event and runs it. Once the handler has returned, false means the call can end. */
  runNextEvent(hasHandlerReturned: boolean): boolean;
  /** Forgets the events of the previous call. */
  reset(): void;
  /** Calls the host's `method` without waiting for it. */
  startOperation<T>(method: string, args: unknown[], signal?: AbortSignal): Promise<T>;
  /** A timeout that is dropped without a warning when the handler returns. */
  setBackgroundTimeout(callback: () => void, ms: number): void;
  /** The ID of the latest timer or operation. IDs only increase. */
  getLastEventId(): number;
  /**
   * Once no promise job is pending, and before any other event, cancels the timers and operations
   * that started after `eventId`. Their promises never settle, so no code that awaits one resumes.
   */
  cancelEventsAfter(eventId: number): Promise<void>;
}

interface Timer {
  dueAt: number;
  intervalMs?: number;
  isBackground?: boolean;
  run(): void;
}

interface Operation {
  method: string;
  argsJson: string;
  settle(answerJson: string): void;
  reject(reason: unknown): void;
}

export function createEventLoop(host: Host): Record<string, unknown> & EventLoop {
  const { call, now, fail } = host;
  const { parse } = JSON;
  /** A later timeout is typically the uncleared loser of a `Promise.race`, and must not delay the reply. */
  const DRAIN_WINDOW_MS = 100;
  const timers = new Map<number, Timer>();
  /** Operations that wait for the server's limit on running ones. */
  const queuedOperations = new Map<number, Operation>();
  /** An aborted operation stays, as null, until the server reports its completion. */
  const runningOperations = new Map<number, Operation | null>();
  let hasFreeSlot = true;
  let lastId = 0;
  let drainDeadline: number | undefined;
  /** Due timers and completions alternate, so that neither starves the other. */
  let isTimerTurn = false;
  let pendingCancellation: { eventId: number; resolve(): void } | undefined;

  function createScheduler(repeats: boolean, isBackground = false): typeof setTimeout {
    return ((callback: (...args: unknown[]) => void, ms = 0, ...args: unknown[]): number => {
      const delayMs = Math.max(Number(ms) || 0, 0);
      const intervalMs = repeats ? delayMs : undefined;
      const run = (): void => callback(...args);
      timers.set(++lastId, { dueAt: now() + delayMs, intervalMs, isBackground, run });
      return lastId;
    }) as unknown as typeof setTimeout;
  }

  function clearTimer(id: number): void {
    timers.delete(id);
  }

  function findNextTimer(): [id: number, timer: Timer] | undefined {
    let next: [number, Timer] | undefined;
    for (const entry of timers) if (!next || entry[1].dueAt < next[1].dueAt) next = entry;
    return next;
  }

  function runTimer(id: number, timer: Timer): void {
    if (timer.intervalMs === undefined) timers.delete(id);
    else timer.dueAt = now() + Math.max(timer.intervalMs, 1);
    timer.run();
  }

  function startQueuedOperations(): void {
    for (const [id, operation] of queuedOperations) {
      if (!hasFreeSlot) return;
      queuedOperations.delete(id);
      try {
        hasFreeSlot = call<number>("operation.start", id, operation.method, operation.argsJson) > 0;
        runningOperations.set(id, operation);
      } catch (error) {
        operation.reject(error);
      }
    }
  }

  /** Returns false if the operation has already completed or been cancelled. */
  function cancelOperation(id: number): boolean {
    if (!runningOperations.get(id)) return queuedOperations.delete(id);
    runningOperations.set(id, null);
    call("operation.abort", id);
    return true;
  }

  function runPendingCancellation(): void {
    const { eventId, resolve } = pendingCancellation!;
    pendingCancellation = undefined;
    for (const id of [...timers.keys(), ...queuedOperations.keys(), ...runningOperations.keys()]) {
      if (id > eventId && !timers.delete(id)) cancelOperation(id);
    }
    resolve();
  }

  function startOperation<T>(method: string, args: unknown[], signal?: AbortSignal): Promise<T> {
    const id = ++lastId;
    return new Promise<string>((settle, reject) => {
      signal?.throwIfAborted();
      queuedOperations.set(id, { method, argsJson: host.serialize(args, method), settle, reject });
      signal?.addEventListener("abort", () => {
        if (cancelOperation(id)) reject(signal.reason);
      });
      startQueuedOperations();
    }).then((answerJson) => host.unwrapAnswer(parse(answerJson)));
  }

  function waitForCompletion(timeoutMs?: number): void {
    const completion = call<Completion | undefined>("operation.wait", timeoutMs);
    if (!completion) return;
    runningOperations.get(completion.id)?.settle(completion.json);
    runningOperations.delete(completion.id);
    hasFreeSlot = true;
    startQueuedOperations();
  }

  function hasTimeoutToDrain(): boolean {
    drainDeadline ??= now() + DRAIN_WINDOW_MS;
    return timers.values().some(({ dueAt, intervalMs, isBackground }) =>
      !isBackground && intervalMs === undefined && dueAt <= drainDeadline!
    );
  }

  function warnOfPendingEvents(): void {
    const timerCount = [...timers.values()].filter(({ isBackground }) => !isBackground).length;
    if (timerCount > 0) {
      const message = `The call ended with ${timerCount} pending timer(s), which did not run. ` +
        "Await or clear each timer before the handler returns.";
      call("log", "warn", message);
    }
    const operationCount = [...runningOperations.values()].filter(Boolean).length +
      queuedOperations.size;
    if (operationCount > 0) {
      const message = `The call ended with ${operationCount} pending fetch or callAsync ` +
        "operation(s), which were cancelled. Await each one before the handler returns.";
      call("log", "warn", message);
    }
  }

  function runNextEvent(hasHandlerReturned: boolean): boolean {
    if (pendingCancellation) {
      runPendingCancellation();
      return true;
    }
    if (hasHandlerReturned && !hasTimeoutToDrain()) {
      warnOfPendingEvents();
      return false;
    }
    const next = findNextTimer();
    const hasOperations = runningOperations.size > 0;
    if (!next && !hasOperations) {
      throw new Error("The function waits for a promise that nothing can settle.");
    }
    const delayMs = next && Math.min(Math.max(next[1].dueAt - now(), 0), Number.MAX_SAFE_INTEGER);
    const runsTimer = delayMs === 0 && (isTimerTurn || !hasOperations);
    isTimerTurn = !runsTimer;
    if (runsTimer) runTimer(...next!);
    else waitForCompletion(delayMs);
    return true;
  }

  function reset(): void {
    for (const events of [timers, queuedOperations, runningOperations]) events.clear();
    hasFreeSlot = true;
    drainDeadline = pendingCancellation = undefined;
  }

  return {
    runNextEvent,
    reset,
    startOperation,
    getLastEventId: () => lastId,
    cancelEventsAfter: (eventId) =>
      new Promise((resolve) => pendingCancellation = { eventId, resolve }),
    setBackgroundTimeout: createScheduler(false, true),
    setTimeout: createScheduler(false),
    setInterval: createScheduler(true),
    clearTimeout: clearTimer,
    clearInterval: clearTimer,
    queueMicrotask: (callback: () => void) => void Promise.resolve().then(callback).catch(fail),
    performance: { now: () => now() - host.timeOrigin },
  };
}
