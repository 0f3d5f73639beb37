import { useEffect, useState } from "preact/hooks";
import type { ActorDetail, Transition } from "../../../platform/actor-directory.ts";
import { api, type ApiError, path, watch } from "../api.ts";
import { visible } from "./attention.ts";

/** However busy an actor is, it is read no more often than this. */
const SPACING_MS = 100;
/** A timer can be set again with no change of state, and so with no event. */
const RECHECK_MS = 5000;
const MIN_RECHECK_MS = 1000;

export interface LiveActor {
  /** The last that was known of it. */
  actor?: ActorDetail;
  status: "connecting" | "live" | "lost" | "ended";
}

function untilRecheck({ kind, timers: [next] }: ActorDetail): number {
  // A process writes to standard error without any event.
  if (kind === "process") return MIN_RECHECK_MS;
  const wait = next ? Date.parse(next.due) - Date.now() + SPACING_MS : RECHECK_MS;
  return Math.min(Math.max(wait, MIN_RECHECK_MS), RECHECK_MS);
}

/** An event is only a cue to read the actor again, so one that is missed leaves no gap. */
function follow(id: string, show: (change: (old: LiveActor) => LiveActor) => void): () => void {
  let timer: ReturnType<typeof setTimeout> | undefined;
  let cued = false;
  /** Counts reads and stops, so that an answer that has been overtaken is dropped. */
  let turn = 0;

  function cue(): void {
    if (cued) return;
    clearTimeout(timer);
    cued = true;
    timer = setTimeout(read, SPACING_MS);
  }
  async function read(): Promise<void> {
    cued = false;
    const mine = ++turn;
    const reply = await api.get<ActorDetail>(path`/api/actors/${id}`).catch((error) => error);
    if (mine !== turn) return;
    if (reply instanceof Error) {
      const gone = (reply as ApiError).code === "NOT_FOUND";
      show((old) => ({ ...old, status: gone ? "ended" : "lost" }));
      if (!gone && !cued) timer = setTimeout(read, RECHECK_MS);
      return;
    }
    show(() => ({ actor: reply, status: "live" }));
    if (!cued) timer = setTimeout(read, untilRecheck(reply));
  }
  function rest(): void {
    clearTimeout(timer);
    cued = false;
    turn++;
  }

  const stop = watch<Transition>(path`/api/actors/events?id=${id}`, {
    onOpen: read,
    onEvent(last): void {
      if (!last.ended) return cue();
      rest();
      show(({ actor }) => ({
        actor: actor &&
          { ...actor, state: last.state, history: [...actor.history, last], timers: [] },
        status: "ended",
      }));
    },
    onLost(): void {
      rest();
      show((old) => ({ ...old, status: "lost" }));
    },
  });
  return () => (stop(), rest());
}

export function useLiveActor(id: string): LiveActor {
  const [live, setLive] = useState<LiveActor>({ status: "connecting" });
  const watched = visible.use();
  useEffect(() => watched ? follow(id, setLive) : undefined, [id, watched]);
  return live;
}
