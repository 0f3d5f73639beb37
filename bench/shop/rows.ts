/** The data that every target serves: shelves of items, each a function of its number alone. */

export const WORKSPACE = "products";
export const SHELF_TYPE = "shop:Shelf";
export const ITEMS_A_SHELF = 100;
export const ITEM_TYPES = 100;
/** Each maker's items are scattered over all the shelves. */
export const MAKERS = 1000;
export const TEAM = "buyers";

const SYLLABLES = ["ka", "lo", "mi", "nu", "po", "ra", "tu", "vo", "xa", "zu"];
const COLORS = ["red", "green", "blue", "black", "white", "amber", "grey"];
const MATERIALS = ["oak", "steel", "linen", "glass", "clay", "wool", "copper", "cork", "slate"];
const GOODS = [
  "mug",
  "lamp",
  "bowl",
  "stool",
  "tray",
  "vase",
  "clock",
  "rug",
  "jar",
  "hook",
  "box",
];

export interface Row {
  parent_path: string;
  name: string;
  node_type: string;
  properties: Record<string, string | number | string[]>;
}

function padded(number: number, digits: number): string {
  return String(number).padStart(digits, "0");
}

export function shelfName(shelf: number): string {
  return `shelf-${padded(shelf, 5)}`;
}

export function typeName(type: number): string {
  return `shop:Item${padded(type, 2)}`;
}

/** An invented word, which neither stemming nor folding confuses with another. */
export function makerName(maker: number): string {
  return `${[...padded(maker, 3)].map((digit) => SYLLABLES[Number(digit)]).join("")}k`;
}

export function pathOf({ parent_path, name }: Row): string {
  return `${parent_path === "/" ? "" : parent_path}/${name}`;
}

/** Item `number` of a shop with `size` items. A larger shop has more shelves and larger types. */
export function item(number: number, size: number): Row {
  const maker = makerName(number % MAKERS);
  const [color, material, good] = [COLORS, MATERIALS, GOODS]
    .map((words) => words[number % words.length]);
  return {
    parent_path: `/${shelfName(Math.floor(number / ITEMS_A_SHELF))}`,
    name: `item-${padded(number, 7)}-${maker}`,
    node_type: typeName(Math.floor(number * ITEM_TYPES / size)),
    properties: {
      title: `${color} ${material} ${good}`,
      description: `A ${good} in ${color} ${material}, made by ${maker} and packed by hand.`,
      sku: `SKU${padded(number, 7)}`,
      price: 5 + number % 200 + 0.5,
      stock: number % 37,
      tags: [material, good],
      status: "published",
      team: TEAM,
    },
  };
}

/** The items numbered `from` up to `to`, each shelf coming just before its first item. */
export function* rows(size: number, from = 0, to = size): Generator<Row> {
  for (let number = from; number < to; number++) {
    if (number % ITEMS_A_SHELF === 0) {
      const name = shelfName(number / ITEMS_A_SHELF);
      const properties = { status: "published", team: TEAM };
      yield { parent_path: "/", name, node_type: SHELF_TYPE, properties };
    }
    yield item(number, size);
  }
}

export type Rows = typeof rows;

export const BIN = "/bin";
/** One item in this many is Bob's. */
export const BOBS_SHARE = 1000;

/** The same items, all children of one node. Bob's have names that start with his. */
export function* binned(size: number, from = 0, to = size): Generator<Row> {
  if (from === 0) {
    yield { parent_path: "/", name: "bin", node_type: SHELF_TYPE, properties: { owner: "bob" } };
  }
  for (let number = from; number < to; number++) {
    const { name, node_type, properties } = item(number, size);
    const owner = (number + 1) % BOBS_SHARE === 0 ? "bob" : "ann";
    yield {
      parent_path: BIN,
      name: `${owner}-${name}`,
      node_type,
      properties: { ...properties, owner },
    };
  }
}
