import { assign, fromPromise, setup } from "xstate";
import type { ConnectionFailure } from "./connection-context.ts";
import { getBackoffMs, throwNotImplemented } from "./effects.ts";

export interface ProcessContext {
  /** Failures since the process last ran for `STABLE_MS`. */
  failureCount: number;
  /** Why the last process failed, until the next one responds. */
  failure?: ConnectionFailure;
  /** Whether a request is waiting for the restart. */
  isRequested: boolean;
  /** When the back-off ends. */
  restartAt: number;
}

export type ProcessEvent =
  /** A request needs the process that has failed. */
  | { type: "requested" }
  /** The process sent its first message. */
  | { type: "responded" }
  | { type: "busy" | "subscribed" | "idle" }
  /** It exited, or its output cannot be used. */
  | { type: "crashed"; error: ConnectionFailure }
  /** Another process needs its capacity. */
  | { type: "evicted" }
  /** Its session has ended. */
  | { type: "closed" }
  | { type: "shutdown" };

export const STABLE_MS = 60_000;
export const MAX_BACKOFF_MS = 30_000;

/** The process of one session with a stdio server, and the processes that replace it if it fails. */
export const processMachine = setup({
  types: {} as { context: ProcessContext; events: ProcessEvent },
  actors: {
    /** Resolves when the process is within the limits, for which it may evict another. */
    acquireCapacity: fromPromise<void>(throwNotImplemented),
    spawn: fromPromise<void>(throwNotImplemented),
    /** Fails the running requests, and resolves when the process and its descendants are gone. */
    terminate: fromPromise<void>(throwNotImplemented),
  },
  actions: {
    releaseCapacity: throwNotImplemented,
    rejectOverload: throwNotImplemented,
    recordRequest: assign({ isRequested: true }),
    recordFailure: assign(({ context, event }) => ({
      failure: (event as { error: ConnectionFailure }).error,
      failureCount: context.failureCount + 1,
      // The first back-off is a quarter of a second.
      restartAt: Date.now() + getBackoffMs(context.failureCount - 2, MAX_BACKOFF_MS),
    })),
  },
  guards: { isRequested: ({ context }) => context.isRequested },
  delays: {
    queueTimeout: throwNotImplemented,
    idleTimeout: throwNotImplemented,
    failureRetention: throwNotImplemented,
    stablePeriod: STABLE_MS,
    restartBackoff: ({ context }) => Math.max(context.restartAt - Date.now(), 0),
  },
}).createMachine({
  id: "process",
  context: { failureCount: 0, isRequested: false, restartAt: 0 },
  initial: "queued",
  states: {
    queued: {
      entry: assign({ isRequested: false }),
      invoke: { id: "acquireCapacity", src: "acquireCapacity", onDone: "starting" },
      after: { queueTimeout: { target: "stopped", actions: "rejectOverload" } },
      on: { shutdown: "stopped" },
    },
    starting: {
      invoke: {
        id: "spawn",
        src: "spawn",
        onError: { target: "failed", actions: "recordFailure" },
      },
      on: {
        responded: "running",
        crashed: { target: "failed", actions: "recordFailure" },
        closed: "stopping",
        shutdown: "stopping",
      },
    },
    running: {
      entry: assign({ failure: undefined }),
      after: { stablePeriod: { actions: assign({ failureCount: 0 }) } },
      on: {
        busy: ".busy",
        subscribed: ".subscribed",
        idle: ".idle",
        crashed: { target: "failed", actions: "recordFailure" },
        closed: "stopping",
        shutdown: "stopping",
      },
      initial: "busy",
      states: {
        busy: {},
        subscribed: { on: { evicted: "#process.stopping" } },
        idle: { after: { idleTimeout: "#process.stopping" }, on: { evicted: "#process.stopping" } },
      },
    },
    failed: {
      on: { requested: { actions: "recordRequest" }, shutdown: "stopping" },
      initial: "cleaningUp",
      states: {
        cleaningUp: {
          invoke: {
            id: "cleanUp",
            src: "terminate",
            onDone: { target: "backingOff", actions: "releaseCapacity" },
          },
        },
        backingOff: { after: { restartBackoff: "awaitingRequest" } },
        // The actor remains for a while, so that an operator can read the error output.
        awaitingRequest: {
          always: { guard: "isRequested", target: "#process.queued" },
          after: { failureRetention: "#process.stopped" },
        },
      },
    },
    stopping: { invoke: { id: "terminate", src: "terminate", onDone: "stopped" } },
    stopped: { type: "final" },
  },
});
