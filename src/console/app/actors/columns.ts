import type { ActorSummary } from "../../../platform/actor-directory.ts";
import { Time } from "../components/status.ts";
import type { Column } from "../components/table.ts";
import { href } from "../router.ts";
import { ui } from "../view.ts";
import { StateBadges } from "./state-badges.ts";

/** The list is polled: a stream of every transition would grow with the number of actors. */
export const POLL_MS = 2000;

function describeActor({ kind, repo, server, caller }: ActorSummary): string {
  if (kind === "listen-stream") return `${caller} on ${repo}/${server}`;
  if (kind === "account") return `${caller}'s own account in ${repo}`;
  if (kind === "process") return `${caller ? `${caller}'s` : "shared"} process in ${repo}`;
  return repo ? `connection in ${repo}` : "starts and stops the others";
}

export const ACTOR_COLUMNS: Column<ActorSummary>[] = [{
  title: "Actor",
  cell: (actor) =>
    ui`<a class="actor-name" href=${href(["actors", actor.id])}>${actor.slug ?? actor.id}</a>
      <small>${describeActor(actor)}</small>`,
}, {
  title: "State",
  cell: ({ state, error_code }) =>
    ui`<${StateBadges} state=${state} />${
      error_code && ui`<small class="error">${error_code}</small>`
    }`,
}, {
  title: "Changed",
  kind: "wide",
  cell: ({ since }) => ui`<${Time} at=${since} />`,
}];
