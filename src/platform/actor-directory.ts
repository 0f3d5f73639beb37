import type { AnyStateMachine } from "xstate";

export const ACTOR_KINDS = [
  "supervisor",
  "connection",
  "listen-stream",
  "account",
  "process",
] as const;
export type ActorKind = (typeof ACTOR_KINDS)[number];

/** An XState state value: a state's name, or for nested and parallel states an object of them. */
export type StateValue = string | { [region: string]: StateValue | undefined };

export interface ActorSummary {
  id: string;
  kind: ActorKind;
  /** The supervisor has none. */
  repo?: string;
  state: StateValue;
  since: string;
  /** Facts particular to the kind, such as a stream's server. Never a secret. */
  [fact: string]: unknown;
}

export interface Transition {
  id: string;
  kind: ActorKind;
  repo?: string;
  state: StateValue;
  event: string;
  at: string;
  error_code?: string;
  /** This is the actor's last. */
  ended?: true;
}

export interface ActorDetail extends ActorSummary {
  /** The latest transitions, oldest first. */
  history: Transition[];
  /** The delays that are running, soonest first. */
  timers: { event: string; due: string }[];
}

/** For each kind, how many actors there are, and how many are in each innermost state. */
export type ActorCounts = Record<ActorKind, { total: number; states: Record<string, number> }>;

/** What routes may know of the running actors. */
export interface ActorDirectory {
  /** The chart that each kind of actor runs. */
  machines: Record<ActorKind, AnyStateMachine>;
  /** In the order in which they started. */
  list(): Iterable<ActorSummary & { sequence: number }>;
  detail(id: string): ActorDetail | undefined;
  /** Returns the function that ends the watch. `onEnd` is called at shutdown. */
  watch(onTransition: (transition: Transition) => void, onEnd: () => void): () => void;
}
