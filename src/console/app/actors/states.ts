import type { StateValue } from "../../../platform/actor-directory.ts";

/** The ids of the innermost active states, such as `health.degraded`: one for each region. */
export function activeStates(value: StateValue, prefix = ""): string[] {
  if (typeof value === "string") return [prefix + value];
  return Object.entries(value).flatMap(([key, inner = {}]) => {
    const deeper = activeStates(inner, `${prefix}${key}.`);
    return deeper.length > 0 ? deeper : prefix + key;
  });
}

const TONES: Record<string, "good" | "warn" | "bad"> = {
  authorized: "good",
  healthy: "good",
  listening: "good",
  watching: "good",
  unauthorized: "warn",
  backingOff: "warn",
  queued: "warn",
  refused: "warn",
  draining: "warn",
  degraded: "bad",
  expired: "bad",
  awaitingRequest: "bad",
};

/** Whether being in a state is good news or bad. Most are neither. */
export function toneOf(id: string): "good" | "warn" | "bad" | "neutral" {
  return TONES[id.split(".").at(-1)!] ?? "neutral";
}

/** The id of the state that holds this one. */
export const parentOf = (id: string): string => id.split(".").slice(0, -1).join(".");

export interface Move {
  /** Absent if the state's parent was not active before. */
  from?: string;
  to: string;
}

/** What changed between two state values, region by region. */
export function movesBetween(before: StateValue | undefined, after: StateValue): Move[] {
  const earlier = before ? activeStates(before) : [];
  return activeStates(after).filter((id) => !earlier.includes(id))
    .map((to) => ({ from: earlier.find((id) => parentOf(id) === parentOf(to)), to }));
}
