import type { ActorCounts, ActorKind } from "../../../platform/actor-directory.ts";
import { href } from "../router.ts";
import { ui, type View } from "../view.ts";
import { nameOf } from "./spoken.ts";
import { parentOf, toneOf } from "./states.ts";

const KIND_TITLES: Record<ActorKind, string> = {
  supervisor: "Supervisor",
  connection: "Connections",
  "listen-stream": "Listen streams",
  account: "Accounts",
  process: "Processes",
};

export interface TreeProps {
  counts: ActorCounts;
  /** The filter in force. */
  chosen: { kind?: string; state?: string };
}

function Branch({ kind, counts, chosen }: TreeProps & { kind: ActorKind }): View {
  const { total, states } = counts[kind];
  const toggle = (state?: string): Record<string, unknown> => {
    const current = chosen.kind === kind && chosen.state === state;
    return { href: href(["actors"], current ? {} : { kind, state }), "aria-current": current };
  };
  const chip = (id: string): View =>
    ui`<a key=${id} class="badge ${toneOf(id)}" ...${toggle(id)}>${nameOf(id)} <b>${
      states[id].toLocaleString("en")
    }</b></a>`;
  const regions = [...Map.groupBy(Object.keys(states), parentOf)].map(([region, ids]) =>
    ui`<div key=${region}><dt>${nameOf(region) || "state"}</dt>
      <dd class="row">${ids.toSorted().map(chip)}</dd></div>`
  );
  return ui`
    <li>
      <a class="branch" ...${toggle()}>${KIND_TITLES[kind]} <b>${total.toLocaleString("en")}</b></a>
      ${total > 0 ? ui`<dl>${regions}</dl>` : ui`<p class="soft">None is running.</p>`}
    </li>`;
}

/** The supervisor and what it watches over, counted by state. Each count filters the list. */
export function Tree(props: TreeProps): View {
  const states = Object.keys(props.counts.supervisor.states);
  const summary = states.map((id) => [parentOf(id), id].filter(Boolean).map(nameOf).join(": "));
  return ui`
    <nav class="card actor-tree" aria-label="Actors by state">
      <div class="row">
        <a class="branch" href=${href(["actors", "supervisor"])}>${KIND_TITLES.supervisor}</a>
        <small class="soft">${summary.join(" · ")}</small>
      </div>
      <ul>
        <${Branch} kind="connection" ...${props} />
        <${Branch} kind="listen-stream" ...${props} />
        <${Branch} kind="account" ...${props} />
        <${Branch} kind="process" ...${props} />
      </ul>
    </nav>`;
}
