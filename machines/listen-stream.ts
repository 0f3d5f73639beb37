import { assign, enqueueActions, fromPromise, setup } from "xstate";
import { getDelayUntil, throwNotImplemented } from "./effects.ts";

export interface StreamContext {
  id: string;
  /** When the caller's credential expires, or a subscription at a connection is retried. */
  refreshAt: number | undefined;
  /** What could not be sent yet. Repeats collapse, so it is no larger than the subscription. */
  held: { tools: boolean; uris: string[] };
  /** Rights changed again while they were being checked. */
  stale: boolean;
}

/** Why a stream ends. Only where the server ends it can the client be told. */
export type CloseReason =
  | "disconnected"
  | "shutdown"
  | "replaced"
  | "evicted"
  | "revoked"
  | "stalled";

export type StreamEvent =
  | { type: "tools.changed" }
  | { type: "resource.updated"; uri: string }
  | { type: "rights.changed" }
  | { type: "reader.stalled" }
  | { type: "reader.drained" }
  | { type: "close"; reason: CloseReason };

export const KEEP_ALIVE_MS = 20_000;

const NOTHING: StreamContext["held"] = { tools: false, uris: [] };

function withEvent(
  { tools, uris }: StreamContext["held"],
  event: StreamEvent,
): StreamContext["held"] {
  if (event.type !== "resource.updated") return { tools: true, uris };
  return { tools, uris: uris.includes(event.uri) ? uris : [...uris, event.uri] };
}

/** One stream of notifications that a client holds open, in any revision. */
export const listenStreamMachine = setup({
  types: {} as { context: StreamContext; events: StreamEvent; input: { id: string } },
  actors: {
    /** Rejects if the caller may no longer open the server. */
    authorize: fromPromise<{ refreshAt: number | undefined }, { id: string }>(throwNotImplemented),
  },
  actions: {
    acknowledge: throwNotImplemented,
    keepAlive: throwNotImplemented,
    notify: (_, _notice: StreamContext["held"]) => throwNotImplemented(),
    end: (_, _params: { reason: CloseReason }) => throwNotImplemented(),
    hold: assign({ held: ({ context, event }) => withEvent(context.held, event) }),
    markStale: assign({ stale: true }),
  },
  guards: {
    isStale: ({ context }) => context.stale,
    isRefreshDue: ({ context }) => getDelayUntil(context.refreshAt) === 0,
    holdsEvents: ({ context }) => context.held.tools || context.held.uris.length > 0,
    readerIsBehind: (): boolean => throwNotImplemented(),
  },
  delays: {
    // One timer serves the keep-alive and `refreshAt`: streams are many.
    keepAlive: ({ context }) => Math.min(KEEP_ALIVE_MS, getDelayUntil(context.refreshAt)),
    stallLimit: throwNotImplemented,
  },
}).createMachine({
  id: "listen-stream",
  context: ({ input }) => ({ id: input.id, refreshAt: undefined, held: NOTHING, stale: false }),
  initial: "authorizing",
  on: {
    "tools.changed": { actions: "hold" },
    "resource.updated": { actions: "hold" },
    "rights.changed": { actions: "markStale" },
    close: {
      target: ".closed",
      actions: { type: "end", params: ({ event }) => ({ reason: event.reason }) },
    },
  },
  states: {
    authorizing: {
      invoke: {
        id: "authorize",
        src: "authorize",
        input: ({ context }) => ({ id: context.id }),
        onDone: { target: "acknowledging", actions: assign(({ event }) => event.output) },
        onError: { target: "closed", actions: { type: "end", params: { reason: "revoked" } } },
      },
    },
    acknowledging: {
      entry: "acknowledge",
      after: { 0: "listening" },
    },
    listening: {
      always: [
        { guard: "isStale", target: "refreshing" },
        {
          guard: "holdsEvents",
          actions: enqueueActions(({ context, enqueue }) => {
            enqueue({ type: "notify", params: context.held });
            enqueue.assign({ held: NOTHING });
          }),
        },
      ],
      on: { "reader.stalled": "degraded" },
      after: {
        keepAlive: [
          { guard: "isRefreshDue", target: "refreshing" },
          { target: "listening", reenter: true, actions: "keepAlive" },
        ],
      },
    },
    refreshing: {
      entry: assign({ stale: false }),
      invoke: {
        id: "reauthorize",
        src: "authorize",
        input: ({ context }) => ({ id: context.id }),
        onDone: [
          {
            guard: "readerIsBehind",
            target: "degraded",
            actions: assign(({ event }) => event.output),
          },
          { target: "listening", actions: assign(({ event }) => event.output) },
        ],
        onError: { target: "closed", actions: { type: "end", params: { reason: "revoked" } } },
      },
    },
    degraded: {
      // What was held goes out only after rights are checked again.
      on: { "reader.drained": "refreshing" },
      after: {
        stallLimit: { target: "closed", actions: { type: "end", params: { reason: "stalled" } } },
      },
    },
    closed: { type: "final" },
  },
});
