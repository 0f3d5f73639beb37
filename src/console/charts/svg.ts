/** Draws with attributes and `currentColor` alone, which a strict content security policy allows. */
import { type Attributes, type Element, markupOf, tag, tidy } from "./element.ts";
import { HEADER, PADDING, type Shape } from "./layout.ts";
import type { Option, Point, Rect } from "./packing.ts";
import { FONT, SMALL, TITLE } from "./text.ts";

const MARGIN = 6;
const CORNER = 7;
const HEAD = { length: 7, halfWidth: 3.5 };

/** A file has no page to take its colours from. */
const OWN_COLOURS = "svg{color:#1f2328;background:#fff}" +
  "@media(prefers-color-scheme:dark){svg{color:#e6e8eb;background:#14171c}.paper{fill:#14171c}}";

const pair = ({ x, y }: Point): string => `${tidy(x)} ${tidy(y)}`;

const outline = (opacity: number): Attributes => ({
  stroke: "currentColor",
  "stroke-opacity": opacity,
});

function line(text: string, index: number, { x, y }: Point, attributes: Attributes): Element {
  return tag("text", { x, y: y + (index + 0.78) * SMALL.leading, ...attributes }, text);
}

function inset({ x, y, width, height }: Rect, by: number): Rect {
  return { x: x + by, y: y + by, width: width - 2 * by, height: height - 2 * by };
}

function drawState({ state, region, box, notes }: Shape & { is: "state" }): Element {
  const holdsOthers = state.states.length > 0;
  const x = holdsOthers ? box.x + PADDING : box.x + box.width / 2;
  const anchor = { "text-anchor": holdsOthers ? undefined : "middle" };
  const notesTop = box.y + box.height - notes.length * SMALL.leading - (holdsOthers ? 8 : 6);
  const rule = `M${pair({ x: box.x, y: notesTop - 7 })}h${tidy(box.width)}`;
  return tag(
    "g",
    { class: holdsOthers ? "group" : "state", "data-state": state.id },
    tag("rect", {
      ...box,
      rx: holdsOthers ? 10 : CORNER,
      "fill-opacity": holdsOthers ? 0 : 0.1,
      "stroke-dasharray": region ? "5 3" : undefined,
      ...outline(holdsOthers ? 0.3 : 0.4),
    }),
    state.type === "final" &&
      tag("rect", { ...inset(box, 3), rx: CORNER - 3, fill: "none", ...outline(0.6) }),
    tag("text", {
      x,
      y: box.y + HEADER - (holdsOthers || notes.length > 0 ? 11 : 9),
      "font-size": TITLE.size,
      "font-weight": "bold",
      ...anchor,
    }, state.label),
    holdsOthers && notes.length > 0 && tag("path", { d: rule, ...outline(0.1) }),
    ...notes.map((note, index) =>
      line(note, index, { x, y: notesTop }, { "fill-opacity": 0.8, ...anchor })
    ),
  );
}

/** The point `distance` from `from` on the way to `to`, but not past the middle. */
function towards(from: Point, to: Point, distance: number): Point {
  const share = Math.min(distance / Math.hypot(to.x - from.x, to.y - from.y), 0.5);
  return { x: from.x + (to.x - from.x) * share, y: from.y + (to.y - from.y) * share };
}

function drawArrow({ arrow, points }: Shape & { is: "arrow" }): Element {
  const [before, tip] = points.slice(-2);
  const bends = points.slice(1, -1).map((bend, index) =>
    `L${pair(towards(bend, points[index], CORNER))}` +
    `Q${pair(bend)} ${pair(towards(bend, points[index + 2], CORNER))}`
  );
  const angle = Math.round(Math.atan2(tip.y - before.y, tip.x - before.x) * 180 / Math.PI);
  return tag(
    "g",
    { class: "arrow", "data-from": arrow?.from, "data-to": arrow?.to, opacity: 0.6 },
    tag("path", {
      d: `M${pair(points[0])}${bends.join("")}L${pair(towards(tip, before, 2))}`,
      fill: "none",
      stroke: "currentColor",
      "stroke-dasharray": arrow?.causes.every(({ trigger }) => !trigger) ? "3 3" : undefined,
    }),
    tag("path", {
      d: `M0 0l${-HEAD.length} ${HEAD.halfWidth}v${-2 * HEAD.halfWidth}z`,
      transform: `translate(${pair(tip)}) rotate(${angle})`,
    }),
  );
}

function draw(shape: Shape): Element {
  if (shape.is === "state") return drawState(shape);
  if (shape.is === "arrow") return drawArrow(shape);
  const { box } = shape;
  if (shape.is === "start") return tag("rect", { class: "start", ...box, rx: box.width / 2 });
  return tag(
    "g",
    { class: "label", "data-from": shape.arrow.from, "data-to": shape.arrow.to },
    tag("rect", { class: "paper", ...box, rx: 5, fill: "#fff" }),
    ...shape.lines.map(({ text, isCondition }, index) =>
      line(text, index, { x: box.x + box.width / 2, y: box.y + 2 }, {
        "text-anchor": "middle",
        ...isCondition && { "font-style": "italic", "fill-opacity": 0.75 },
      })
    ),
  );
}

export function pictureOf(name: string, layout: Option<Shape>): Element {
  const [width, height] = [layout.width, layout.height].map((side) => Math.ceil(side) + 2 * MARGIN);
  return tag("svg", {
    xmlns: "http://www.w3.org/2000/svg",
    viewBox: `0 0 ${width} ${height}`,
    width,
    height,
    role: "img",
    "aria-label": `The ${name} state chart`,
    fill: "currentColor",
    "font-family": FONT,
    "font-size": SMALL.size,
  }, ...layout.place(inset({ x: 0, y: 0, width, height }, MARGIN)).map(draw));
}

export function toSvgFile(picture: Element): string {
  return markupOf({ ...picture, children: [tag("style", {}, OWN_COLOURS), ...picture.children] });
}
