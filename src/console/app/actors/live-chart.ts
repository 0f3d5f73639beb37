import { useState } from "preact/hooks";
import type { Chart } from "../../charts/chart.ts";
import { path } from "../api.ts";
import { Button } from "../components/buttons.ts";
import { Empty, Notice, Progress } from "../components/status.ts";
import { useApi } from "../loading.ts";
import { ui, type View } from "../view.ts";
import { useLiveActor } from "./live-actor.ts";
import { Picture } from "./picture.ts";
import { ProcessDetails } from "./process-details.ts";
import { StateBadges } from "./state-badges.ts";
import { clockTime, type Step, Timeline, Timers } from "./timeline.ts";

const STATUSES = {
  connecting: { tone: "neutral", text: "Connecting" },
  live: { tone: "good", text: "Live" },
  lost: { tone: "warn", text: "Reconnecting" },
  ended: { tone: "neutral", text: "Ended" },
};

export interface LiveChartProps {
  actorId: string;
  /** Puts the actor's fault above the chart, for a page that does not say it elsewhere. */
  withFault?: boolean;
}

function Inspector({ actorId, withFault }: LiveChartProps): View {
  const { actor, status } = useLiveActor(actorId);
  const chart = useApi<Chart>(actor && path`/api/machines/${actor.kind}`).data;
  const [chosen, choose] = useState<Step>();
  const { tone, text } = STATUSES[status];
  if (!actor && status !== "ended") return ui`<${Progress} label=${text} />`;
  if (!actor) {
    return ui`<div class="card"><${Empty} icon="activity" title="This actor is not running">
      Its chart appears here if it starts.<//></div>`;
  }
  const state = chosen?.now.state ?? actor.state;
  const previous = (chosen ? chosen.before : actor.history.at(-2))?.state;
  const mode = chosen
    ? ui`<span class="pulse accent" role="status">As at ${clockTime(chosen.now.at)}</span>
      <${Button} onClick=${() => choose(undefined)}>Back to now<//>`
    : ui`<span class="pulse ${tone}" role="status">${text}</span>`;
  return ui`
    ${
    withFault && actor.error_code &&
    ui`<${Notice} tone="bad" title=${actor.error_code}>${actor.error}<//>`
  }
    ${actor.kind === "process" && ui`<${ProcessDetails} actor=${actor} />`}
    <section class="live-chart ${status}" aria-label="State chart">
      <div class="chart-head"><${StateBadges} state=${state} /><div class="row">${mode}</div></div>
      <div class="chart-body">
        <${Picture} kind=${actor.kind} state=${state} previous=${previous} />
        <div class="chart-side">
          <div>
            <h2>Timers</h2>
            <${Timers} actor=${actor} chart=${chart} />
            <h2>Timeline</h2>
            <${Timeline} history=${actor.history} chart=${chart} chosen=${chosen} onChoose=${choose} />
          </div>
        </div>
      </div>
    </section>`;
}

/** An actor's chart with its active states lit, its timers and its recent transitions. */
export function LiveChart(props: LiveChartProps): View {
  return ui`<${Inspector} key=${props.actorId} ...${props} />`;
}
