import {
  type Actor,
  type AnyStateMachine,
  createActor,
  type InputFrom,
  type SnapshotFrom,
} from "xstate";
import type {
  ActorDetail,
  ActorDirectory,
  ActorKind,
  ActorSummary,
  Transition,
} from "../../src/platform/actor-directory.ts";
import { sameJson } from "../../src/platform/json.ts";
import { logger } from "../../src/platform/log.ts";
import { MACHINES } from "./machines.ts";

const log = logger("actors");

/** There may be tens of thousands of streams, and little happens to each. */
const HISTORY: Record<ActorKind, number> = {
  supervisor: 50,
  connection: 50,
  "listen-stream": 8,
  account: 8,
  process: 20,
};

export interface Registration<Machine extends AnyStateMachine> {
  id: string;
  kind: ActorKind;
  repo?: string;
  input: InputFrom<Machine>;
  /** What operators see beside the state. An `error_code` in it also goes into the history. */
  describe(snapshot: SnapshotFrom<Machine>): Record<string, unknown>;
  /** Additional facts that are too large or too slow for a list. */
  describeDetail?(): Record<string, unknown>;
  /** The actor has reached a final state, or with `crashed` has thrown. */
  onEnd(crashed: boolean): void;
}

interface Entry {
  registration: Registration<AnyStateMachine>;
  actor: Actor<AnyStateMachine>;
  sequence: number;
  history: (Pick<Transition, "state" | "event" | "error_code" | "ended"> & { at: number })[];
}

/**
 * Every running actor. Each is a root of its own: spawning children costs quadratic time in
 * XState, and a child's error would climb to its parent.
 */
export class Registry implements ActorDirectory {
  readonly machines = MACHINES;
  readonly #entries = new Map<string, Entry>();
  readonly #watchers = new Map<(transition: Transition) => void, () => void>();
  #sequence = 0;
  #closing = false;

  /** Registers an actor, which the caller then starts. */
  create<Machine extends AnyStateMachine>(
    machine: Machine,
    registration: Registration<Machine>,
  ): Actor<Machine> {
    const actor: Actor<AnyStateMachine> = createActor(machine as AnyStateMachine, {
      input: registration.input,
      inspect: (inspected) => {
        if (inspected.type === "@xstate.snapshot" && inspected.actorRef === actor) {
          this.#recordTransition(entry, inspected.event.type);
        }
      },
    });
    const entry: Entry = { registration, actor, sequence: this.#sequence++, history: [] };
    const end = (crashed: boolean): void => {
      if (this.#entries.get(registration.id) === entry) this.#entries.delete(registration.id);
      registration.onEnd(crashed);
    };
    actor.subscribe({
      complete: () => {
        this.#recordTransition(entry, "end");
        end(false);
      },
      error: (error) => {
        log.error("The actor {id} crashed: {error}", { id: registration.id, error });
        this.#recordTransition(entry, "crash");
        end(true);
      },
    });
    this.#entries.delete(registration.id);
    this.#entries.set(registration.id, entry);
    return actor as Actor<Machine>;
  }

  *list(): Iterable<ActorSummary & { sequence: number }> {
    for (const entry of this.#entries.values()) {
      yield { ...toSummary(entry), sequence: entry.sequence };
    }
  }

  detail(id: string): ActorDetail | undefined {
    const entry = this.#entries.get(id);
    if (!entry) return undefined;
    const timers = Object.values(entry.actor.system.getSnapshot()._scheduledEvents)
      .map(({ event, startedAt, delay }) => ({
        event: event.type,
        due: new Date(startedAt + delay).toISOString(),
      }))
      .sort((a, b) => a.due.localeCompare(b.due));
    return {
      ...toSummary(entry),
      ...entry.registration.describeDetail?.(),
      history: entry.history.map((step) => toTransition(entry, step)),
      timers,
    };
  }

  watch(onTransition: (transition: Transition) => void, onEnd: () => void): () => void {
    this.#watchers.set(onTransition, onEnd);
    if (this.#closing) queueMicrotask(onEnd);
    return () => void this.#watchers.delete(onTransition);
  }

  stopAll(): void {
    for (const { actor, registration } of this.#entries.values()) {
      if (registration.kind !== "supervisor") actor.stop();
    }
    this.endWatches();
  }

  endWatches(): void {
    this.#closing = true;
    for (const onEnd of this.#watchers.values()) onEnd();
  }

  #recordTransition(entry: Entry, event: string): void {
    const { actor, history, registration } = entry;
    const snapshot = actor.getSnapshot();
    const error_code = registration.describe(snapshot).error_code as string | undefined;
    const last = history.at(-1);
    const ended = snapshot.status === "active" ? undefined : true as const;
    const same = error_code === last?.error_code && ended === last?.ended;
    if (same && sameJson(snapshot.value, last?.state)) return;
    const step = { state: snapshot.value, event, at: Date.now(), error_code, ended };
    if (history.push(step) > HISTORY[registration.kind]) history.shift();
    for (const watcher of this.#watchers.keys()) watcher(toTransition(entry, step));
  }
}

function toSummary(
  { registration: { id, kind, repo, describe }, actor, history }: Entry,
): ActorSummary {
  const snapshot = actor.getSnapshot();
  const since = new Date(history.at(-1)?.at ?? Date.now()).toISOString();
  return { id, kind, repo, state: snapshot.value, since, ...describe(snapshot) };
}

function toTransition(
  { registration: { id, kind, repo } }: Entry,
  step: Entry["history"][number],
): Transition {
  return { id, kind, repo, ...step, at: new Date(step.at).toISOString() };
}
