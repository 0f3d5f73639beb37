import type { Config } from "../../platform/config.ts";
import { logger } from "../../platform/log.ts";
import { runInBackground } from "../../platform/scheduling/requester.ts";
import { Admission } from "./admission.ts";
import { type Conclusion, Job, type Task } from "./job.ts";
import { Lane, MAX_LOAD_MS, NO_SANDBOX } from "./lane.ts";

const log = logger("functions");

/** One timer looks after every deadline and cancellation, so that a call needs none of its own. */
const SWEEP_MS = 10;
const CLOSING = "The server is shutting down.";

export interface PoolLoad {
  busy: number;
  idle: number;
  queued: number;
}

/** Sandbox processes: none at first, up to one for each core under load, and fewer when idle. */
export class Pool {
  readonly #lanes: Lane[] = [];
  readonly #admission: Admission;
  /** The jobs that are not yet assigned to a lane. */
  readonly #queuedJobs = new Set<Job>();
  #timer: ReturnType<typeof setTimeout> | undefined;
  #isSweepImminent = false;
  #closed = false;

  constructor(private readonly settings: Config["functions"]) {
    this.#admission = new Admission(settings);
  }

  /** The number of processes. */
  get size(): number {
    return this.#lanes.length;
  }

  get load(): PoolLoad {
    const idle = this.#lanes.filter(({ isIdle }) => isIdle).length;
    return { busy: this.size - idle, idle, queued: this.#queuedJobs.size };
  }

  /** Rejects with `RATE_LIMITED` if the caller is past its share, and cannot wait any longer. */
  run(task: Task): Promise<Conclusion> {
    const job = new Job(task, this.#admission.acquireMemory);
    if (this.#closed) job.stop(CLOSING);
    else this.#admitAndAssign(job).catch((error) => job.reject(error));
    return job.conclusion;
  }

  async close(): Promise<void> {
    this.#closed = true;
    clearTimeout(this.#timer);
    for (const job of this.#queuedJobs) job.stop(CLOSING);
    for (const lane of this.#lanes) lane.close(CLOSING);
    await Promise.all(this.#lanes.map(({ exited }) => exited));
  }

  async #admitAndAssign(job: Job): Promise<void> {
    if (!this.#isSweepImminent) this.#scheduleSweep(SWEEP_MS);
    const hasSlot = this.#admission.tryAcquireSlot(job);
    const inputLength = job.task.input.length;
    if (!hasSlot || inputLength > job.reservedBytes) {
      this.#queuedJobs.add(job);
      try {
        if (!hasSlot) await this.#admission.acquireSlot(job);
        await this.#admission.acquireMemory(job, inputLength);
      } finally {
        this.#queuedJobs.delete(job);
      }
    }
    if (job.isOver()) return;
    const lane = this.#selectLane(job);
    if (lane) lane.assign(job);
    else job.stop(NO_SANDBOX);
  }

  /** Earlier lanes are preferred, which lets later ones fall idle and go. */
  #selectLane(job: Job): Lane | undefined {
    const spare = this.#lanes.find(({ state, loadMs }) => state === "open" && loadMs < MAX_LOAD_MS);
    if (spare) return spare;
    this.#growIfLoaded();
    const lanes = this.#lanes.filter(({ state }) => state !== "closed")
      .sort((left, right) => left.loadMs - right.loadMs);
    const open = lanes.find(({ state }) => state === "open");
    // Only a caller who adds to their own load waits for a process to start.
    return open && open !== lanes[0] && !open.hasJobOfCaller(job.requester.key) ? open : lanes[0];
  }

  /** A call that waits holds no process, so more processes than cores would not help. */
  #growIfLoaded(): void {
    const { max_processes, max_result_bytes, max_memory_bytes } = this.settings;
    const lanes = this.#lanes.filter(({ state }) => state !== "closed");
    if (lanes.length >= Math.min(max_processes, navigator.hardwareConcurrency)) return;
    if (lanes.some(({ loadMs }) => loadMs < MAX_LOAD_MS)) return;
    const limits = { maxPayloadBytes: max_result_bytes, maxMemoryBytes: max_memory_bytes };
    const removeLane = (lane: Lane): void => void this.#lanes.splice(this.#lanes.indexOf(lane), 1);
    try {
      this.#lanes.push(runInBackground(() => new Lane(limits, removeLane)));
    } catch (error) {
      log.error("A sandbox process could not start: {error}", { error });
    }
  }

  #scheduleSweep(delayMs: number): void {
    clearTimeout(this.#timer);
    this.#isSweepImminent = delayMs <= SWEEP_MS;
    this.#timer = runInBackground(() => setTimeout(() => this.#sweep(), delayMs));
  }

  #sweep(): void {
    const { idle_timeout_ms } = this.settings;
    for (const job of this.#queuedJobs) job.isOver();
    for (const lane of this.#lanes) {
      lane.sweep();
      if (lane.isIdle && performance.now() - lane.idleSince >= idle_timeout_ms) lane.close();
    }
    const { busy, idle, queued } = this.load;
    this.#isSweepImminent = false;
    if (busy + queued > 0) this.#scheduleSweep(SWEEP_MS);
    else if (idle > 0) this.#scheduleSweep(Math.max(SWEEP_MS, idle_timeout_ms / 4));
  }
}
