import type { Command } from "../../src/platform/config.ts";

/** Anyone can open anonymous sessions, so one address may fill only this much of a limit. */
const ANONYMOUS_SHARE = 0.75;

/** What the limits need to know of a process. */
export interface CapacityUser {
  /** Identifies its command, whose definition a reload may replace. */
  readonly name: string;
  readonly command: Command;
  readonly isAnonymous: boolean;
  /** The key of the requester that it was started for. */
  readonly caller: string;
  /** When its last request ended. */
  readonly lastUsedAt: number;
  getUsage(): "busy" | "subscribed" | "idle" | "stopping";
  evict(): void;
}

/** Keeps the number of processes within the node's limit and each command's. */
export class ProcessCapacity {
  readonly #holders = new Set<CapacityUser>();
  readonly #waiters = new Map<CapacityUser, () => void>();

  constructor(private readonly maxProcesses: number) {}

  /** Never settles if `release` is called first. */
  acquire(user: CapacityUser): Promise<void> {
    return new Promise((resolve) => {
      this.#waiters.set(user, resolve);
      this.schedule();
    });
  }

  release(user: CapacityUser): void {
    this.#holders.delete(user);
    this.#waiters.delete(user);
    this.schedule();
  }

  /** Must be called when a holder's usage changes. Deferred, because it sends events to actors. */
  schedule(): void {
    if (this.#waiters.size > 0) queueMicrotask(() => this.#serveWaiters());
  }

  #serveWaiters(): void {
    const claimed = new Set<CapacityUser>();
    const holdersByCaller = Map.groupBy(this.#holders, ({ caller }) => caller);
    const countHeld = ({ caller }: CapacityUser): number =>
      holdersByCaller.get(caller)?.length ?? 0;
    const waiters = [...this.#waiters].sort(([a], [b]) => countHeld(a) - countHeld(b));
    for (const [waiter, grant] of waiters) {
      const competitors = this.#findCompetitors(waiter);
      if (!competitors) {
        this.#waiters.delete(waiter);
        this.#holders.add(waiter);
        grant();
        continue;
      }
      const victim = selectVictim(
        waiter,
        competitors.filter((holder) => !claimed.has(holder)),
        countHeld,
      );
      if (!victim) continue;
      claimed.add(victim);
      if (victim.getUsage() !== "stopping") victim.evict();
    }
  }

  /** The holders that fill a limit which applies to `waiter`. Undefined if no limit is reached. */
  #findCompetitors(
    { name, command, caller, isAnonymous }: CapacityUser,
  ): CapacityUser[] | undefined {
    const holders = [...this.#holders];
    const sameCommand = holders.filter((holder) => holder.name === name);
    const limits: [CapacityUser[], number][] = [
      [sameCommand, command.max_processes ?? Infinity],
      [holders, this.maxProcesses],
    ];
    const shares = limits.map(([members, limit]): [CapacityUser[], number] => [
      members.filter((holder) => holder.caller === caller),
      isAnonymous ? Math.ceil(limit * ANONYMOUS_SHARE) : Infinity,
    ]);
    return [shares[0], limits[0], shares[1], limits[1]]
      .find(([members, limit]) => members.length >= limit)?.[0];
  }
}

const EVICTION_ORDER = ["stopping", "idle", "subscribed"];

/** The longest idle. Anonymous callers displace each other first, from the largest holder down. */
function selectVictim(
  waiter: CapacityUser,
  holders: CapacityUser[],
  countHeld: (holder: CapacityUser) => number,
): CapacityUser | undefined {
  const countAnonymous = (holder: CapacityUser): number =>
    holder.isAnonymous ? countHeld(holder) : 0;
  const getRank = (holder: CapacityUser): number => EVICTION_ORDER.indexOf(holder.getUsage());
  return holders.filter((holder) => getRank(holder) >= 0).sort((a, b) =>
    getRank(a) - getRank(b) ||
    (waiter.isAnonymous ? countAnonymous(b) - countAnonymous(a) : 0) ||
    a.lastUsedAt - b.lastUsedAt
  )[0];
}
