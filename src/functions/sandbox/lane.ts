import { logger } from "../../platform/log.ts";
import { runAsRequester } from "../../platform/scheduling/requester.ts";
import type { Job } from "./job.ts";
import type { Control, Done, FromProcess, Setup } from "./messages.ts";
import { type Ending, SandboxProcess } from "./process.ts";

const log = logger("functions");

/** A function whose cost is unknown, or higher, counts as this much load. */
export const MAX_LOAD_MS = 20;
/** Time spent waiting for the CPU extends a timeout by its own length or by this, at most. */
const MIN_EXTENSION_LIMIT_MS = 5000;
/** A process preempts its calls, so it ignores a control message this long only if it is broken. */
const UNRESPONSIVE_MS = 15_000;

export const NO_SANDBOX = "The sandbox could not start. The server's log has the cause.";

interface Assignment {
  id: number;
  job: Job;
  loadMs: number;
  startedAt: number;
  /** How long it has waited for the CPU, as last reported. */
  cpuDelayMs: number;
  /** The control message that the process has yet to respond to. */
  pendingControl?: { type: Control["type"]; sentAt: number };
}

/** One process and the jobs that it runs. A job stays until the process reports its end. */
export class Lane {
  state: "starting" | "open" | "closed" = "starting";
  /** When the process became able to take calls. */
  readyAt: number | undefined;
  idleSince = performance.now();
  /** The expected CPU time of its jobs. */
  loadMs = 0;
  readonly exited: Promise<void>;
  readonly #process: SandboxProcess;
  readonly #assignments = new Map<number, Assignment>();
  #lastId = 0;

  constructor(limits: Omit<Setup, "wasm">, private readonly onExit: (lane: Lane) => void) {
    this.#process = new SandboxProcess(limits, (message) => this.#handleMessage(message));
    this.exited = this.#process.exited.then((ending) => this.#handleExit(ending));
  }

  get isIdle(): boolean {
    return this.state === "open" && this.#assignments.size === 0;
  }

  hasJobOfCaller(key: string): boolean {
    return this.#assignments.values().some(({ job }) => job.requester.key === key);
  }

  assign(job: Job): void {
    const { program, credentialKey, memoryBytes, input, cost } = job.task;
    const id = ++this.#lastId;
    const loadMs = Math.min(cost.ms ?? Infinity, MAX_LOAD_MS);
    const startedAt = performance.now();
    this.#assignments.set(id, { id, job, loadMs, startedAt, cpuDelayMs: 0 });
    this.loadMs += loadMs;
    this.#process.send({
      type: "call",
      id,
      program,
      credentialKey,
      callerKey: job.requester.key,
      memoryBytes,
      reservedBytes: job.reservedBytes,
      input,
    });
  }

  /** Cancels the jobs that are over, and asks how long those that seem late have been delayed. */
  sweep(): void {
    if (this.state !== "open") return;
    const now = performance.now();
    for (const assignment of this.#assignments.values()) {
      const { id, job, pendingControl } = assignment;
      if (pendingControl && now - pendingControl.sentAt > UNRESPONSIVE_MS) {
        return this.#process.kill();
      }
      const type = job.isOver() ? "cancel" : this.#isLate(assignment, now) && "probe";
      if (!type || pendingControl) continue;
      assignment.pendingControl = { type, sentAt: now };
      this.#process.send({ type, id });
    }
  }

  close(reason?: string): void {
    if (reason) { for (const { job } of this.#assignments.values()) job.stop(reason); }
    this.state = "closed";
    this.#process.kill();
  }

  #isLate({ job, startedAt, cpuDelayMs }: Assignment, now: number): boolean {
    const { timeoutMs } = job.task;
    const extensionMs = Math.min(cpuDelayMs, Math.max(timeoutMs, MIN_EXTENSION_LIMIT_MS));
    return now - Math.max(startedAt, this.readyAt!) > timeoutMs + extensionMs + job.memoryDelayMs;
  }

  #handleMessage(message: FromProcess): void {
    if (message.type === "ready") {
      if (this.state === "starting") [this.state, this.readyAt] = ["open", performance.now()];
      return;
    }
    const assignment = this.#assignments.get(message.id);
    if (!assignment) return;
    const { job, pendingControl } = assignment;
    if (message.type === "done") return this.#finish(assignment, message);
    if (message.type === "delay") {
      if (pendingControl?.type !== "probe") return;
      assignment.pendingControl = undefined;
      assignment.cpuDelayMs = message.ms;
      if (this.#isLate(assignment, pendingControl.sentAt)) {
        job.stop(`The function timed out after ${job.task.timeoutMs} ms.`);
      }
      return;
    }
    // A job that is over gets no reply, so it can do no more.
    if (job.isOver()) return;
    runAsRequester(job.requester, async () => {
      if (message.type === "reserve") return await this.#reply(assignment, "", message.bytes);
      const json = await job.task.answer(message.method, message.args, job);
      await this.#reply(assignment, json, json.length);
    }).catch((error) => job.reject(error));
  }

  /** Sends `json` once the job has reserved `neededBytes`. */
  async #reply({ id, job }: Assignment, json: string, neededBytes: number): Promise<void> {
    await job.reserveMemory(neededBytes);
    const { concluded, reservedBytes } = job;
    if (!concluded) this.#process.send({ type: "reply", id, json, reservedBytes });
  }

  #finish({ id, job, loadMs }: Assignment, done: Done): void {
    const { cost } = job.task;
    cost.ms = 0.8 * (cost.ms ?? done.cpuMs) + 0.2 * done.cpuMs;
    this.#assignments.delete(id);
    this.loadMs -= loadMs;
    if (this.#assignments.size === 0) [this.loadMs, this.idleSince] = [0, performance.now()];
    job.conclude(done);
  }

  #handleExit({ cause, lastWords }: Ending): void {
    if (this.state !== "closed") {
      log.error("A sandbox process ended with {cause}, and wrote {lastWords}", {
        cause,
        lastWords,
      });
    }
    this.state = "closed";
    this.onExit(this);
    const reason = this.readyAt === undefined
      ? NO_SANDBOX
      : "The function's process ended before the function did.";
    for (const { job } of this.#assignments.values()) job.stop(reason);
  }
}
