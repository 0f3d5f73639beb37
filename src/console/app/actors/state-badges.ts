import type { StateValue } from "../../../platform/actor-directory.ts";
import { Badge } from "../components/status.ts";
import { ui, type View } from "../view.ts";
import { nameOf } from "./spoken.ts";
import { activeStates, parentOf, toneOf } from "./states.ts";

/** A badge for each active state, named with its region if it has one. */
export function StateBadges({ state }: { state: StateValue }): View {
  const badges = activeStates(state).map((id) => {
    const region = parentOf(id) && ui`<span class="region">${nameOf(parentOf(id))} </span>`;
    return ui`<${Badge} tone=${toneOf(id)}>${region}${nameOf(id)}<//>`;
  });
  return ui`<div class="row state-badges">${badges}</div>`;
}
