export interface Size {
  width: number;
  height: number;
}

export interface Point {
  x: number;
  y: number;
}

export type Rect = Point & Size;

/** One way to set things out: the least room that it needs, and how it fills the room it gets. */
export interface Option<Placed> extends Size {
  place(room: Rect): Placed[];
}

const GAP = 10;

/** Drops each option that is both wider and taller than another. */
function leanest<Placed>(options: Option<Placed>[]): Option<Placed>[] {
  let lowest = Infinity;
  return options.toSorted((a, b) => a.width - b.width || a.height - b.height)
    .filter(({ height }) => height < lowest && (lowest = height));
}

function joined<Placed>(a: Option<Placed>, b: Option<Placed>, axis: "x" | "y"): Option<Placed> {
  const [along, across] = axis === "x"
    ? ["width", "height"] as const
    : ["height", "width"] as const;
  const size = { width: 0, height: 0 };
  size[along] = a[along] + GAP + b[along];
  size[across] = Math.max(a[across], b[across]);
  return {
    ...size,
    place(room): Placed[] {
      const share = Math.round((room[along] - GAP) * a[along] / (a[along] + b[along]));
      return [
        ...a.place({ ...room, [along]: share }),
        ...b.place({
          ...room,
          [axis]: room[axis] + share + GAP,
          [along]: room[along] - share - GAP,
        }),
      ];
    },
  };
}

/**
 * Both lists run from thick to thin across `axis`. Thinning the thinner of a pair gains nothing,
 * so most pairs are never made.
 */
function* joinings<Placed>(
  a: Option<Placed>[],
  b: Option<Placed>[],
  axis: "x" | "y",
): Generator<Option<Placed>> {
  const across = axis === "x" ? "height" : "width";
  for (let i = 0, j = 0; i < a.length && j < b.length; a[i][across] >= b[j][across] ? i++ : j++) {
    yield joined(a[i], b[j], axis);
  }
}

/** The ways to tile a rectangle with `tiles`, given the options for each. The first is top left. */
export function tilings<Placed>(tiles: Option<Placed>[][]): Option<Placed>[] {
  // Indexed by a set of tiles, with a bit for each, so that every part comes before its whole.
  const ways: Option<Placed>[][] = [];
  for (let set = 1; set < 2 ** tiles.length; set++) {
    const first = set & -set;
    const options = set === first ? [...tiles[Math.log2(set)]] : [];
    for (let part = first; part < set; part++) {
      if ((part & set) !== part || !(part & first)) continue;
      const [a, b] = [ways[part], ways[set - part]];
      options.push(...joinings(a, b, "x"), ...joinings(a.toReversed(), b.toReversed(), "y"));
    }
    ways[set] = leanest(options);
  }
  return ways.at(-1)!;
}

/** The option that has to shrink least to fit `frame`, or that leaves most room in it. */
export function bestFor<Choice extends Size>(frame: Size, options: Choice[]): Choice {
  const excess = ({ width, height }: Size): number =>
    Math.max(width / frame.width, height / frame.height);
  return options.reduce((best, option) => excess(option) < excess(best) ? option : best);
}
