import type { Chart, ChartState } from "./chart.ts";
import { arrowsIn, notesOn, phraseOf } from "./outline.ts";

const nameOf = (id: string): string => id.replace(/\W/g, "_") || "machine";
const indent = (line: string): string => `  ${line}`;
const text = (lines: string[]): string => lines.join("<br>");

function declaration(chart: Chart, state: ChartState): string[] {
  const name = nameOf(state.id);
  const notes = notesOn(chart, state);
  const title = `state "${state.label}" as ${name}`;
  if (state.states.length === 0) {
    return [title, ...notes.map((note) => `${name} : ${note}`)];
  }
  return [
    `${title} {`,
    ...contents(chart, state).map(indent),
    "}",
    ...notes.length > 0 ? [`note right of ${name} : ${text(notes)}`] : [],
  ];
}

function contents(chart: Chart, state: ChartState): string[] {
  const { type, states, initial } = state;
  const children = states.map((child) => declaration(chart, child));
  if (type === "parallel") return children.flatMap((lines) => ["--", ...lines]).slice(1);
  return [
    ...children.flat(),
    `[*] --> ${nameOf(initial!)}`,
    ...arrowsIn(chart, state).map(({ from, to, causes }) =>
      `${nameOf(from)} --> ${nameOf(to)} : ${text(causes.map(phraseOf))}`
    ),
    ...states.filter((child) => child.type === "final").map(({ id }) => `${nameOf(id)} --> [*]`),
  ];
}

export function toMermaid(chart: Chart): string {
  return ["stateDiagram-v2", ...declaration(chart, chart.root).map(indent)].join("\n");
}
