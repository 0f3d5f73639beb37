import type { AnyStateMachine } from "xstate";
import { type Chart, chartOf } from "./chart.ts";
import type { Element } from "./element.ts";
import { layOut, type Shape } from "./layout.ts";
import { toMermaid } from "./mermaid.ts";
import { bestFor, type Option } from "./packing.ts";
import { pictureOf, toSvgFile } from "./svg.ts";

export const FORMATS = ["mermaid", "json", "svg"] as const;
export type Format = (typeof FORMATS)[number];

/** The room that a picture is arranged for. */
const SCREENS = {
  laptop: { width: 1000, height: 950 },
  phone: { width: 360, height: Infinity },
};

/** One machine, in each format. It is laid out once, when a picture is first asked for. */
export class Drawings {
  readonly #chart: Chart;
  #layouts: Promise<Option<Shape>[]> | undefined;

  constructor(machine: AnyStateMachine) {
    this.#chart = chartOf(machine);
  }

  async as(format: Format): Promise<string> {
    if (format === "json") return JSON.stringify(this.#chart, null, 2);
    if (format === "mermaid") return toMermaid(this.#chart);
    return toSvgFile(await this.pictureFor("laptop"));
  }

  async pictureFor(screen: keyof typeof SCREENS): Promise<Element> {
    this.#layouts ??= layOut(this.#chart).catch((error) => {
      this.#layouts = undefined;
      throw error;
    });
    return pictureOf(this.#chart.name, bestFor(SCREENS[screen], await this.#layouts));
  }
}
