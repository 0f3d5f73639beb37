/** Decides which transitions are worth an arrow. The rest are notes, or a chart is a tangle. */
import type { Chart, ChartState, ChartTransition } from "./chart.ts";

/** Why a transition is taken. An `always` transition has no trigger. */
export type Cause = Pick<ChartTransition, "trigger" | "condition">;

/** Every transition from one child of a state to another. */
export interface Arrow {
  from: string;
  to: string;
  causes: Cause[];
}

export function phraseOf({ trigger, condition }: Cause): string {
  return [trigger, condition].filter(Boolean).join(" ") || "at once";
}

const within = (id: string, state: ChartState): boolean =>
  state.id === "" || id === state.id || id.startsWith(`${state.id}.`);

function labelOf(id: string, state: ChartState): string {
  const child = state.states.find((each) => within(id, each));
  return child ? labelOf(id, child) : state.label;
}

/** Where every choice for an event leads to one state, their guards decide nothing that is drawn. */
function essentials({ transitions }: Chart): ChartTransition[] {
  const byEvent = Map.groupBy(transitions, ({ source, event }) => `${source} ${event}`);
  return [...byEvent.values()].flatMap((choices) => {
    const fallback = choices.at(-1)!;
    const alike = !fallback.guard && choices.every(({ target }) => target === fallback.target);
    return alike ? { ...fallback, condition: undefined } : choices;
  });
}

/** One that starts or ends deeper down is drawn between the children, and says so. */
export function arrowsIn(chart: Chart, parent: ChartState): Arrow[] {
  const arrows = new Map<string, Arrow>();
  const childWith = (id: string): ChartState | undefined =>
    parent.states.find((child) => within(id, child));
  for (const { source, target = source, trigger, condition } of essentials(chart)) {
    const to = childWith(target);
    // Between just two states, a handler of the parent's is one arrow rather than many.
    const from = source === parent.id && parent.states.length === 2
      ? parent.states.find((child) => child !== to)
      : childWith(source);
    if (!from || !to || from === to) continue;
    const key = `${from.id} ${to.id}`;
    const arrow = arrows.get(key) ?? { from: from.id, to: to.id, causes: [] };
    const remarks = [
      condition,
      source.startsWith(`${from.id}.`) && `from ${labelOf(source, from)}`,
      target !== to.id && `to ${labelOf(target, to)}`,
    ];
    arrow.causes.push({ trigger, condition: remarks.filter(Boolean).join(", ") });
    arrows.set(key, arrow);
  }
  return [...arrows.values()];
}

/** A line for each of the state's effects, and for each outcome that does not leave the state. */
export function notesOn(chart: Chart, state: ChartState): string[] {
  const outcomeOf = ({ target }: ChartTransition): string => {
    if (target === undefined) return "stays";
    return target === state.id ? "restarts" : `→ ${labelOf(target, state)}`;
  };
  const inner = essentials(chart).filter(({ source, target = source }) =>
    source === state.id && within(target, state)
  );
  return [
    ...state.invokes.map((effect) => `runs ${effect}`),
    ...[...Map.groupBy(inner, outcomeOf)].map(([outcome, group]) => {
      const causes = group.map(phraseOf).join(", ");
      if (outcome.startsWith("→")) return `${causes} ${outcome}`;
      return `${outcome}${group[0].delay || !group[0].event ? "" : " on"} ${causes}`;
    }),
  ];
}
