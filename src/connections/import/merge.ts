/** The three-way merge of a file's settings with an admin's edits. */
import { sameJson } from "../../platform/json.ts";

/** `current` if an admin has changed it from `base`, and otherwise the file's `next`. */
export function mergeValue<T>(base: T, current: T, next: T): T {
  return sameJson(base, current) ? next : current;
}

/** `current` with the additions and removals that lead from `base` to `next`. */
export function mergeList(base: string[], current: string[], next: string[]): string[] {
  const [baseSet, nextSet] = [new Set(base), new Set(next)];
  return [
    ...new Set(current).difference(baseSet.difference(nextSet)).union(nextSet.difference(baseSet)),
  ];
}
