import { type Actor, fromPromise } from "xstate";
import type { ConnectionFailure } from "../../machines/connection-context.ts";
import { type ProcessEvent, processMachine } from "../../machines/process.ts";
import type { Command } from "../../src/platform/config.ts";
import { logger } from "../../src/platform/log.ts";
import { getRequester } from "../../src/platform/scheduling/requester.ts";
import type { SessionOwner } from "../../src/upstreams/caller-sessions.ts";
import { type FailureCode, RemoteError } from "../../src/upstreams/errors.ts";
import type { MessageStream, MessageStreamListener } from "../../src/upstreams/stdio/connector.ts";
import { type ProcessOptions, ServerProcess } from "../../src/upstreams/stdio/server-process.ts";
import type { Credential } from "../../src/upstreams/upstream.ts";
import { classifyFailure } from "../supervisor/failure-policy.ts";
import type { Registry } from "../supervisor/registry.ts";
import { DEADLINES } from "../supervisor/timeout-policy.ts";
import { ActivityTracker } from "./activity.ts";
import type { CapacityUser, ProcessCapacity } from "./capacity.ts";

const log = logger("connections");

/** A request waits for a back-off that ends this soon. Otherwise it fails at once. */
const MAX_BACKOFF_WAIT_MS = 2000;

export interface ProcessHandleOptions
  extends Pick<ProcessOptions, "name" | "command" | "maxLineBytes"> {
  registry: Registry;
  capacity: ProcessCapacity;
  id: string;
  repo: string;
  owner: SessionOwner | undefined;
  /** Shown to operators beside the state. */
  facts: Record<string, unknown>;
  getSandbox(): Promise<ProcessOptions["sandbox"]>;
}

/** One session's request for a process, and then its use of that process. */
interface Run extends PromiseWithResolvers<MessageStream> {
  credential: Credential | undefined;
  listener: MessageStreamListener;
  activity: ActivityTracker;
  spawning?: Promise<ServerProcess>;
}

/** A process actor, with the process and the credential that must stay out of its context. */
export class ProcessHandle implements CapacityUser {
  readonly name: string;
  readonly command: Command;
  readonly isAnonymous: boolean;
  readonly caller: string = getRequester().key;
  /** Resolves when the actor has ended and its process is gone. */
  readonly ended: Promise<void>;
  readonly #actor: Actor<typeof processMachine>;
  /** The run that waits for a back-off or for capacity. */
  #nextRun: Run | undefined;
  #run: Run | undefined;
  /** The latest process. It is kept after a failure, for its output. */
  #process: ServerProcess | undefined;
  #isSandboxed: boolean | undefined;
  #terminating: Promise<void> = Promise.resolve();

  constructor(private readonly options: ProcessHandleOptions) {
    const { registry, capacity, id, repo, name, command, facts } = options;
    this.name = name;
    this.command = command;
    this.isAnonymous = options.owner?.isAnonymous ?? false;
    const ended = Promise.withResolvers<void>();
    this.ended = ended.promise;
    const machine = processMachine.provide({
      delays: { ...DEADLINES, idleTimeout: command.idle_timeout_ms },
      actors: {
        acquireCapacity: fromPromise(() => capacity.acquire(this)),
        spawn: fromPromise(() =>
          this.#spawn().catch((error) => Promise.reject(classifyFailure(error, "call")))
        ),
        terminate: fromPromise(() => this.#terminate()),
      },
      actions: {
        releaseCapacity: () => capacity.release(this),
        rejectOverload: () => {
          const message = `${name} cannot start, because max_processes is reached and all are busy`;
          const evidence = {
            code: "transient_error",
            keepsHealth: true,
            retryAfterMs: 1000,
          } as const;
          this.#nextRun!.reject(new RemoteError(message, evidence));
        },
      },
    });
    this.#actor = registry.create(machine, {
      id,
      kind: "process",
      repo,
      input: undefined,
      describe: ({ context: { failure, failureCount } }) => ({
        ...facts,
        pid: this.#run && this.#process?.pid,
        sandboxed: this.#isSandboxed,
        failure_count: failureCount,
        error_code: failure?.code,
        error: failure?.message,
      }),
      describeDetail: () => ({
        stderr: this.#process?.stderr.getText() ?? "",
        stray_output: this.#process?.strayOutput.getText() ?? "",
      }),
      onEnd: () => {
        this.#nextRun?.reject(this.#createStopError());
        this.#terminate().then(() => capacity.release(this)).then(ended.resolve);
      },
    });
    this.#actor.subscribe({ next: () => capacity.schedule(), error() {} });
  }

  get lastUsedAt(): number {
    return this.#run?.activity.lastUsedAt ?? 0;
  }

  /** Whether its process has failed, and no session has asked for another yet. */
  get canRestart(): boolean {
    return !this.#nextRun && this.#actor.getSnapshot().matches("failed");
  }

  getUsage(): ReturnType<CapacityUser["getUsage"]> {
    const snapshot = this.#actor.getSnapshot();
    if (snapshot.matches({ running: "idle" })) return "idle";
    if (snapshot.matches({ running: "subscribed" })) return "subscribed";
    const isInUse = snapshot.matches("queued") || snapshot.matches("starting") ||
      snapshot.matches("running");
    return isInUse ? "busy" : "stopping";
  }

  /** Starts the actor, or if `canRestart` its next process. */
  start(
    credential: Credential | undefined,
    listener: MessageStreamListener,
  ): Promise<MessageStream> {
    const { failure, restartAt } = this.#actor.getSnapshot().context;
    const backoffMs = restartAt - Date.now();
    if (backoffMs > MAX_BACKOFF_WAIT_MS) {
      return Promise.reject(this.#createError(failure!, backoffMs));
    }
    const activity = new ActivityTracker((type) => this.#run === run && this.#send({ type }));
    const run: Run = { ...Promise.withResolvers(), credential, listener, activity };
    this.#nextRun = run;
    if (failure) this.#send({ type: "requested" });
    else this.#actor.start();
    return run.promise;
  }

  /** `error` with what is known of its cause. Undefined if no process is running. */
  explainTimeout(error: Error): Error | undefined {
    if (!this.#run || !this.#process) return undefined;
    const isStarting = this.#actor.getSnapshot().matches("starting");
    const message = isStarting ? `${error.message}, and is still starting` : error.message;
    const cause = this.#process.createError(message, "transient_error");
    return this.#createError(classifyFailure(cause, "call"));
  }

  evict(): void {
    this.#send({ type: "evicted" });
  }

  shutDown(): Promise<void> {
    this.#send({ type: "shutdown" });
    return this.ended;
  }

  #send(event: ProcessEvent): void {
    if (this.#actor.getSnapshot().status === "active") this.#actor.send(event);
  }

  async #spawn(): Promise<void> {
    const run = this.#run = this.#nextRun!;
    this.#nextRun = this.#process = undefined;
    run.spawning = this.#startProcess(run);
    const process = this.#process = await run.spawning;
    run.resolve({
      send: (message) => process.send(message),
      setBusy: (isBusy) => run.activity.setBusy(isBusy),
      setSubscribed: (isSubscribed) => run.activity.setSubscribed(isSubscribed),
      close: () => {
        if (this.#run !== run) return Promise.resolve();
        this.#send({ type: "closed" });
        return this.ended;
      },
    });
  }

  async #startProcess(run: Run): Promise<ServerProcess> {
    const { name, command, maxLineBytes, getSandbox } = this.options;
    const sandbox = await getSandbox();
    this.#isSandboxed = sandbox !== undefined;
    let hasResponded = false;
    return ServerProcess.start({
      name,
      command,
      maxLineBytes,
      sandbox,
      credential: run.credential,
      onMessage: (message, source) => {
        if (this.#run !== run) return;
        if (!hasResponded) this.#send({ type: "responded" });
        hasResponded = true;
        run.listener.onMessage(message, source);
      },
      onFailure: (error) => this.#run === run && this.#reportFailure(error),
    });
  }

  #reportFailure(cause: Error): void {
    const error = classifyFailure(cause, "call");
    log.warn("{id} failed: {message}", { id: this.options.id, message: error.message });
    this.#send({ type: "crashed", error });
  }

  /** May be called again for the same run. */
  #terminate(): Promise<void> {
    const run = this.#run;
    if (!run) return this.#terminating;
    this.#run = undefined;
    const error = this.#createStopError();
    run.reject(error);
    run.listener.onClose(error);
    run.activity.dispose();
    return this.#terminating = run.spawning!.then((process) => process.terminate(), () => {});
  }

  #createStopError(): Error {
    const message = `${this.name} was stopped`;
    const { failure = { code: "transient_error", message } } = this.#actor.getSnapshot().context;
    return this.#createError(failure);
  }

  /** One caller's process says nothing about the others', unless the command cannot run at all. */
  #createError({ code, message }: ConnectionFailure, retryAfterMs?: number): Error {
    const keepsHealth = this.options.owner !== undefined && code !== "config_error";
    return new RemoteError(message, { code: code as FailureCode, retryAfterMs, keepsHealth });
  }
}
