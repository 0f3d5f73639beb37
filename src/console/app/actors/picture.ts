import { h } from "preact";
import type { StateValue } from "../../../platform/actor-directory.ts";
import type { Element } from "../../charts/element.ts";
import { path } from "../api.ts";
import { Loaded } from "../components/status.ts";
import { type Loading, useApi } from "../loading.ts";
import { shared } from "../shared-state.ts";
import { ui, type View } from "../view.ts";
import { activeStates, type Move, movesBetween, toneOf } from "./states.ts";

const PHONE = matchMedia("(max-width: 48rem)");
const screen = shared(PHONE.matches ? "phone" : "laptop");
PHONE.addEventListener("change", () => screen.set(PHONE.matches ? "phone" : "laptop"));

export interface PictureProps {
  kind: string;
  state: StateValue;
  /** The state before, by which the arrows that led here are lit. */
  previous?: StateValue;
}

function lit(element: Element | string, active: string[], moves: Move[]): View {
  if (typeof element === "string") return element;
  const { name, attributes, children } = element;
  const { "data-state": id, "data-from": from, "data-to": to } = attributes;
  const classes = [
    attributes.class,
    active.includes(id as string) && `active ${toneOf(id as string)}`,
    moves.some((move) => move.from && move.from === from && move.to === to) && "taken",
  ];
  return h(
    name,
    { ...attributes, class: classes.filter(Boolean).join(" ") || undefined },
    children.map((child) => lit(child, active, moves)),
  );
}

/** A chart's first layout is slow, so a list that leads to one asks for it ahead of the click. */
export function usePicture(kind: string): Loading<Element> {
  return useApi(path`/api/machines/${kind}/picture?screen=${screen.use()}`);
}

/** A machine's chart, with one state value lit. */
export function Picture({ kind, state, previous }: PictureProps): View {
  const picture = usePicture(kind);
  const draw = (svg: Element): View => lit(svg, activeStates(state), movesBetween(previous, state));
  return ui`<div class="picture"><${Loaded} from=${picture}>${draw}<//></div>`;
}
