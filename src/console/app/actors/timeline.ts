import { useState } from "preact/hooks";
import type { ActorDetail, Transition } from "../../../platform/actor-directory.ts";
import type { Chart } from "../../charts/chart.ts";
import { Badge } from "../components/status.ts";
import { ui, type View } from "../view.ts";
import { useWhileVisible } from "./attention.ts";
import { nameOf, spoken } from "./spoken.ts";
import { type Move, movesBetween, parentOf, toneOf } from "./states.ts";

const LIFE_EVENTS: Record<string, string> = {
  "xstate.init": "started",
  "xstate.stop": "stopped",
  end: "ended",
  crash: "crashed",
};

/** A transition, with the one before it. */
export interface Step {
  now: Transition;
  before?: Transition;
}

export const clockTime = (at: string): string =>
  new Date(at).toLocaleTimeString([], { hourCycle: "h23", timeStyle: "medium" });

const keyOf = ({ at, state }: Transition): string => at + JSON.stringify(state);

function inWords(event: string, chart?: Chart): string {
  return LIFE_EVENTS[event] ?? chart?.events[event] ?? spoken(event);
}

function Countdown({ due }: { due: string }): View {
  const [, tick] = useState(0);
  useWhileVisible(1000, () => tick(Date.now()));
  const seconds = Math.ceil((Date.parse(due) - Date.now()) / 1000);
  const [size, unit] = seconds > 7200 ? [3600, "h"] : seconds > 120 ? [60, "min"] : [1, "s"];
  const text = seconds > 0 ? `in ${Math.round(seconds / size)} ${unit}` : "now";
  return ui`<time datetime=${due} title=${new Date(due).toLocaleString()}>${text}</time>`;
}

export function Timers({ actor, chart }: { actor: ActorDetail; chart?: Chart }): View {
  const rows = actor.timers.map(({ event, due }) =>
    ui`<li key=${event}><span>${
      inWords(event, chart).replace(/ timer$/, "")
    }</span><${Countdown} due=${due} /></li>`
  );
  return rows.length > 0
    ? ui`<ul class="timers" aria-label="Timers">${rows}</ul>`
    : ui`<p class="soft">No timer is running.</p>`;
}

function MoveLine({ from, to }: Move): View {
  const region = parentOf(to);
  return ui`<span class="move">${region && `${nameOf(region)}: `}${from && `${nameOf(from)} → `}<b
    class=${toneOf(to)}>${nameOf(to)}</b></span>`;
}

export interface TimelineProps {
  history: Transition[];
  chart?: Chart;
  chosen?: Step;
  onChoose(step: Step | undefined): void;
}

/** The transitions, newest first. Choosing one shows the chart as it was then. */
export function Timeline({ history, chart, chosen, onChoose }: TimelineProps): View {
  const rows = history.map((now, index) => {
    const before = history[index - 1];
    const pressed = chosen !== undefined && keyOf(chosen.now) === keyOf(now);
    const moves = before ? movesBetween(before.state, now.state) : [];
    // The code holds until recovery, so it is shown only where it is news.
    const failed = now.error_code !== before?.error_code || /error|failed/.test(now.event);
    return ui`
      <li key=${keyOf(now)}>
        <button type="button" aria-pressed=${pressed}
          onClick=${() => onChoose(pressed ? undefined : { now, before })}>
          <strong>${inWords(now.event, chart)}</strong>
          <time datetime=${now.at} title=${now.at}>${clockTime(now.at)}</time>
          ${moves.map((move) => ui`<${MoveLine} ...${move} />`)}
          ${failed && now.error_code && ui`<${Badge} tone="bad">${now.error_code}<//>`}
        </button>
      </li>`;
  });
  return ui`<ol class="timeline" aria-label="Recent transitions">${rows.reverse()}</ol>`;
}
