import type { Config } from "../../platform/config.ts";
import { FairQueue } from "../../platform/scheduling/fair-queue.ts";
import type { Job } from "./job.ts";
import { INITIAL_MEMORY_BYTES } from "./messages.ts";

const QUEUE_TIMEOUT_MS = 30_000;

/**
 * A job acquires these in order, and each at most once, so no two jobs can wait for each other.
 * Most calls need only a slot.
 */
interface Queues {
  slots: FairQueue;
  /** `INITIAL_MEMORY_BYTES` for a call whose heap exceeds `UNRESERVED_MEMORY_BYTES`. */
  initialMemory: FairQueue;
  /** Its whole memory limit for a call whose heap exceeds that too. */
  grownMemory: FairQueue;
}

/**
 * Shares the pool's call slots and memory among callers. Each depth of nesting has its own queues,
 * with half the capacity of the depth above, so a call never waits for what its parent holds.
 */
export class Admission {
  readonly #queuesByDepth: Queues[] = [];

  constructor(private readonly settings: Config["functions"]) {}

  /** Returns false if the job would have to wait. */
  tryAcquireSlot(job: Job): boolean {
    const release = this.#getQueues(job).slots.tryAcquire(job.requester.key);
    if (release) job.hold(release);
    return release !== undefined;
  }

  acquireSlot(job: Job): Promise<void> {
    return acquireUnits(this.#getQueues(job).slots, job, 1);
  }

  /** Raises `job.reservedBytes` to at least `bytes`. */
  readonly acquireMemory = async (job: Job, bytes: number): Promise<void> => {
    const { initialMemory, grownMemory } = this.#getQueues(job);
    if (bytes > job.reservedBytes && job.reservedBytes < INITIAL_MEMORY_BYTES) {
      await acquireUnits(initialMemory, job, INITIAL_MEMORY_BYTES);
      job.reservedBytes = INITIAL_MEMORY_BYTES;
    }
    if (bytes > job.reservedBytes) {
      await acquireUnits(grownMemory, job, job.task.memoryBytes);
      job.reservedBytes = Number.MAX_SAFE_INTEGER;
    }
  };

  #getQueues({ task: { depth } }: Job): Queues {
    const { max_concurrent_calls, max_total_memory_bytes, max_queue } = this.settings;
    const createQueue = (name: string, totalCapacity: number, shareRatio: number): FairQueue => {
      const capacity = totalCapacity / 2 ** depth;
      return new FairQueue({
        name,
        capacity,
        share: capacity * shareRatio,
        maxWaitingPerCaller: max_queue,
        timeoutMs: QUEUE_TIMEOUT_MS,
      });
    };
    return this.#queuesByDepth[depth] ??= {
      slots: createQueue("a function call slot", max_concurrent_calls, 1 / 4),
      initialMemory: createQueue("function memory", max_total_memory_bytes / 2, 1 / 2),
      grownMemory: createQueue("function memory", max_total_memory_bytes / 2, 1 / 2),
    };
  }
}

async function acquireUnits(queue: FairQueue, job: Job, units: number): Promise<void> {
  job.hold(await queue.acquire(job.requester.key, { units, signal: job.signal }));
}
