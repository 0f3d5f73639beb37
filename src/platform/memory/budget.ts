/** Bounds the bytes of large request bodies and results that the process holds at once. */
import { giveWay } from "../pace.ts";
import { FairQueue, type Release } from "../scheduling/fair-queue.ts";

const MIB = 1024 * 1024;

/** A body up to this size is not counted, and never waits. */
export const SMALL_BODY_BYTES = 64 * 1024;

/** Parsing this much takes several times as long as the wait for the next tick. */
const MIN_PACED_BYTES = 2 * MIB;
const MAX_WAITING_PER_CALLER = 2000;
const WAIT_TIMEOUT_MS = 60_000;
const MAX_HOP_COUNT = 8;

/** Transfers are timed in ticks, so that a blocked event loop does not count against them. */
const TICK_MS = 100;
const IDLE_TIMEOUT_TICKS = 60_000 / TICK_MS;
const MIN_BYTES_PER_TICK = 256 * 1024 * TICK_MS / 1000;
/** How far a transfer may lag behind the minimum rate while the capacity is exhausted. */
const MAX_LAG_TICKS = 5000 / TICK_MS;
/** The same while results that could not wait have exceeded `OVERLOAD_FACTOR` times the capacity. */
const MAX_OVERLOAD_LAG_TICKS = 2;
const OVERLOAD_FACTOR = 2;

export interface Transfer {
  recordProgress(byteCount: number): void;
  end(): void;
}

interface TransferState {
  idleTicks: number;
  lagTicks: number;
  onTimeout(): void;
}

let lastTurn: Promise<unknown> = Promise.resolve();

/** Lets one job on many bytes start in each event-loop tick, as several would delay small calls. */
export function waitForTurn(byteCount: number): Promise<unknown> | undefined {
  return byteCount < MIN_PACED_BYTES ? undefined : lastTurn = lastTurn.then(giveWay);
}

/** A fair queue of bytes, which takes them back from a peer that transfers them too slowly. */
export class MemoryBudget {
  readonly #queue: FairQueue;
  readonly #transfers = new Set<TransferState>();
  #ticker: ReturnType<typeof setInterval> | undefined;

  constructor(name: string, readonly capacity: number, readonly share: number) {
    this.#queue = new FairQueue({
      name,
      capacity,
      share,
      maxWaitingPerCaller: MAX_WAITING_PER_CALLER,
      timeoutMs: WAIT_TIMEOUT_MS,
    });
  }

  get isIdle(): boolean {
    return this.#queue.isIdle;
  }

  /** Whether a caller that is within its share waits. */
  get isContended(): boolean {
    return this.#queue.isWaitingForCapacity;
  }

  isOverShare(key: string): boolean {
    return this.#queue.getHeldUnits(key) > this.share;
  }

  /** At most one share is reserved, so that a huge body does not wait for every other caller. */
  reserve(key: string, byteCount: number, signal?: AbortSignal): Promise<Release> {
    return this.#queue.acquire(key, { units: Math.min(byteCount, this.share), signal });
  }

  /** Counts bytes that are already in memory. */
  hold(key: string, byteCount: number): Release {
    return this.#queue.forceAcquire(key, byteCount);
  }

  /** `onTimeout` must abort the transfer, and release its bytes. */
  startTransfer(onTimeout: () => void): Transfer {
    const state = { idleTicks: 0, lagTicks: 0, onTimeout };
    this.#transfers.add(state);
    this.#ticker ??= setInterval(() => this.#abortSlowTransfers(), TICK_MS);
    return {
      recordProgress(byteCount): void {
        state.idleTicks = 0;
        state.lagTicks = Math.max(0, state.lagTicks - byteCount / MIN_BYTES_PER_TICK);
      },
      end: () => this.#removeTransfer(state),
    };
  }

  #removeTransfer(state: TransferState): void {
    this.#transfers.delete(state);
    if (this.#transfers.size > 0) return;
    clearInterval(this.#ticker);
    this.#ticker = undefined;
  }

  #abortSlowTransfers(): void {
    for (const state of [...this.#transfers]) {
      const hasTimedOut = ++state.idleTicks > IDLE_TIMEOUT_TICKS ||
        ++state.lagTicks > this.#getMaxLagTicks();
      if (!hasTimedOut) continue;
      this.#removeTransfer(state);
      state.onTimeout();
    }
  }

  /** A slow transfer that delays only its own caller may continue. */
  #getMaxLagTicks(): number {
    const heldBytes = this.#queue.getHeldUnits();
    if (heldBytes > OVERLOAD_FACTOR * this.capacity) return MAX_OVERLOAD_LAG_TICKS;
    return this.isContended ? MAX_LAG_TICKS : Infinity;
  }
}

/**
 * A call through a connection to this same server holds memory while the next hop needs some. With
 * a budget for each hop, they cannot deadlock. Each has half of the previous one, to bound the sum.
 */
function createBudgetsByHop(
  name: string,
  capacity: number,
  share: number,
): (hopCount?: number) => MemoryBudget {
  const budgets: MemoryBudget[] = [];
  return (hopCount = 0) => {
    const index = Math.min(hopCount, MAX_HOP_COUNT);
    return budgets[index] ??= new MemoryBudget(name, capacity >> index, share >> index);
  };
}

/** A request holds its body while it waits for its result, so the two have separate budgets. */
export const getRequestBudget = createBudgetsByHop("memory for its body", 96 * MIB, 32 * MIB);
export const getResultBudget = createBudgetsByHop("memory for its result", 96 * MIB, 32 * MIB);
