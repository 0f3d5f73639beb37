import { spoken } from "../app/actors/spoken.ts";

/** What XState's `and`, `or`, `not` and `stateIn` return: functions that carry their operands. */
interface Combinator {
  name: string;
  guards?: unknown[];
  stateValue?: unknown;
}

function innermost(stateValue: unknown): string {
  return typeof stateValue === "string" ? stateValue : innermost(Object.values(stateValue!)[0]);
}

/** Stands for a guard that is written in place, and so has no name to be read by. */
export const UNNAMED_GUARD = "a condition holds";

export function guardInWords(guard: unknown): string {
  if (typeof guard === "string") return spoken(guard).replace(/^is /, "");
  if (typeof guard === "object") return guardInWords((guard as { type: string }).type);
  const { name, guards, stateValue } = guard as Combinator;
  if (stateValue) return spoken(innermost(stateValue));
  if (!guards) return UNNAMED_GUARD;
  const operands = guards.map(guardInWords);
  return name === "not" ? negated(operands[0]) : operands.join(` ${name} `);
}

function negated(words: string): string {
  if (words.includes(" no ")) return words.replace(" no ", " ");
  if (words.startsWith("may ")) return words.replace("may ", "may not ");
  const [, verb, object] = words.match(/^(needs|wants|has|holds|owes) (.+)/) ?? [];
  return verb ? `${verb} no ${object}` : `not ${words}`;
}
