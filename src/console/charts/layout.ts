import type { ELK, ElkNode } from "elkjs/lib/elk-api.js";
import type { Chart, ChartState } from "./chart.ts";
import { type Arrow, arrowsIn, notesOn, phraseOf } from "./outline.ts";
import { bestFor, type Option, type Point, type Rect, type Size, tilings } from "./packing.ts";
import { SMALL, TITLE, widthOf, wrap } from "./text.ts";

export interface Line {
  text: string;
  isCondition: boolean;
}

/** What is drawn, in the order in which to draw it. */
export type Shape =
  | { is: "state"; state: ChartState; region: boolean; box: Rect; notes: string[] }
  | { is: "start"; box: Rect }
  | { is: "arrow"; arrow?: Arrow; points: Point[] }
  | { is: "label"; arrow: Arrow; box: Rect; lines: Line[] };

export const PADDING = 10;
export const HEADER = 30;
const START = { id: "(start)", width: 10, height: 10 };
const NOTE_WIDTH = 160;
const LABEL_WIDTHS = [85, 115, 150];
/** What a state that holds others is fitted to inside its parent, in a wide picture and a tall one. */
const NESTED_FRAMES = [{ width: 900, height: 500 }, { width: 300, height: Infinity }];

const LAYERED = {
  "elk.algorithm": "layered",
  "elk.padding": "[top=0,left=0,bottom=0,right=0]",
  "elk.spacing.nodeNode": "16",
  "elk.spacing.edgeNode": "12",
  "elk.spacing.edgeEdge": "10",
  "elk.layered.spacing.nodeNodeBetweenLayers": "14",
  "elk.layered.spacing.edgeNodeBetweenLayers": "12",
  "elk.layered.spacing.edgeEdgeBetweenLayers": "7",
  "elk.layered.nodePlacement.strategy": "NETWORK_SIMPLEX",
  "elk.layered.thoroughness": "30",
};

/** Each is tried, since which is leanest depends on the states and on their neighbours. */
const VARIANTS = ["DOWN", "RIGHT"].flatMap((direction) =>
  ["MODEL_ORDER", "DEPTH_FIRST"].flatMap((cycles) =>
    LABEL_WIDTHS.map((labelWidth) => ({
      labelWidth,
      options: { "elk.direction": direction, "elk.layered.cycleBreaking.strategy": cycles },
    }))
  )
);

const widest = (lines: string[]): number =>
  Math.max(0, ...lines.map((line) => widthOf(line, SMALL)));

function linesOf({ causes }: Arrow, width: number): Line[] {
  return causes.flatMap((cause, index) => {
    const parts = cause.trigger ? [cause.trigger, cause.condition] : [phraseOf(cause)];
    if (index > 0) parts[0] = `or ${parts[0]}`;
    return parts.flatMap((part, place) =>
      wrap(part ?? "", width).filter(Boolean)
        .map((text) => ({ text, isCondition: place > 0 || !cause.trigger }))
    );
  });
}

function leaf(chart: Chart, state: ChartState): Option<Shape> {
  const notes = notesOn(chart, state).flatMap((note) => wrap(note, NOTE_WIDTH));
  return {
    width: Math.max(widthOf(state.label, TITLE), widest(notes), 44) + 2 * PADDING,
    height: HEADER + 2 + notes.length * SMALL.leading,
    place: (box) => [{ is: "state", state, region: false, box, notes }],
  };
}

/** Puts a title above `inside`, and the state's notes below it. */
function framed(
  chart: Chart,
  state: ChartState,
  region: boolean,
  inside: Option<Shape>,
): Option<Shape> {
  const width = Math.max(inside.width, widthOf(state.label, TITLE), NOTE_WIDTH) + 2 * PADDING;
  const notesFor = (room: number): string[] =>
    notesOn(chart, state).flatMap((note) => wrap(`In any state: ${note}`, room - 2 * PADDING));
  const footer = (notes: string[]): number =>
    notes.length && notes.length * SMALL.leading + 1.5 * PADDING;
  return {
    width,
    height: HEADER + inside.height + footer(notesFor(width)) + PADDING,
    place(box): Shape[] {
      const notes = notesFor(box.width);
      return [
        { is: "state", state, region, box, notes },
        ...inside.place({
          x: box.x + PADDING,
          y: box.y + HEADER,
          width: box.width - 2 * PADDING,
          height: box.height - HEADER - footer(notes) - PADDING,
        }),
      ];
    },
  };
}

/** The children of a compound state, joined by their arrows. */
async function flow(
  elk: ELK,
  state: ChartState,
  children: Option<Shape>[],
  arrows: Arrow[],
  { labelWidth, options }: typeof VARIANTS[number],
): Promise<Option<Shape>> {
  const texts = arrows.map((arrow) => linesOf(arrow, labelWidth));
  const graph: ElkNode = await elk.layout({
    id: "graph",
    layoutOptions: { ...LAYERED, ...options },
    children: [
      START,
      ...children.map(({ width, height }, index) => ({
        id: state.states[index].id,
        width,
        height,
      })),
    ],
    edges: [
      ...arrows.map(({ from, to }, index) => ({
        id: `arrow ${index}`,
        sources: [from],
        targets: [to],
        labels: [{
          text: `${from} to ${to}`,
          width: widest(texts[index].map(({ text }) => text)) + PADDING,
          height: texts[index].length * SMALL.leading + 4,
          layoutOptions: { "elk.edgeLabels.inline": "true" },
        }],
      })),
      { id: "initial", sources: [START.id], targets: [state.initial!] },
    ],
  });
  const { width, height } = graph as Size;
  return {
    width,
    height,
    place(room): Shape[] {
      const moved = ({ x, y }: Partial<Point>): Point => ({
        x: room.x + (room.width - width) / 2 + x!,
        y: room.y + (room.height - height) / 2 + y!,
      });
      const boxOf = (part: Partial<Rect>): Rect => ({
        ...moved(part),
        width: part.width!,
        height: part.height!,
      });
      const [start, ...boxes] = graph.children!.map(boxOf);
      return [
        { is: "start", box: start },
        ...children.flatMap((child, index) => child.place(boxes[index])),
        ...graph.edges!.map(({ sections }, index): Shape => {
          const { startPoint, bendPoints = [], endPoint } = sections![0];
          const points = [startPoint, ...bendPoints, endPoint].map(moved);
          return { is: "arrow", arrow: arrows[index], points };
        }),
        ...arrows.map((arrow, index): Shape => {
          const box = boxOf(graph.edges![index].labels![0]);
          return { is: "label", arrow, box, lines: texts[index] };
        }),
      ];
    },
  };
}

async function optionsFor(
  elk: ELK,
  chart: Chart,
  state: ChartState,
  region: boolean,
): Promise<Option<Shape>[]> {
  if (state.states.length === 0) return [leaf(chart, state)];
  const parallel = state.type === "parallel";
  const children = await Promise.all(
    state.states.map((child) => optionsFor(elk, chart, child, parallel)),
  );
  // The regions of the whole chart need no frame around them.
  if (parallel && state === chart.root && notesOn(chart, state).length === 0) {
    return tilings(children);
  }
  const flows = (frame: Size): Promise<Option<Shape>>[] => {
    const fitted = children.map((options) => bestFor(frame, options));
    return VARIANTS.map((variant) => flow(elk, state, fitted, arrowsIn(chart, state), variant));
  };
  const frames = children.some(({ length }) => length > 1) ? NESTED_FRAMES : [NESTED_FRAMES[0]];
  const insides = parallel ? tilings(children) : await Promise.all(frames.flatMap(flows));
  return insides.map((inside) => framed(chart, state, region, inside));
}

/** The ways to lay a chart out, from tall to wide. ELK works in a thread, which then ends. */
export async function layOut(chart: Chart): Promise<Option<Shape>[]> {
  const { default: Elk } = await import("elkjs/lib/elk-api.js");
  const worker = new Worker(new URL("./elk-thread.ts", import.meta.url), { type: "module" });
  const failed = Promise.withResolvers<never>();
  worker.onerror = (event) => {
    event.preventDefault();
    failed.reject(new Error(`The chart could not be laid out: ${event.message}`));
  };
  try {
    const elk = new (Elk as unknown as typeof Elk.default)({ workerFactory: () => worker });
    return await Promise.race([optionsFor(elk, chart, chart.root, false), failed.promise]);
  } finally {
    worker.terminate();
  }
}
