import type { Call } from "../harness/calls.ts";
import type { Target, Workload } from "../harness/comparison.ts";
import {
  item,
  ITEM_TYPES,
  ITEMS_A_SHELF,
  makerName,
  MAKERS,
  pathOf,
  shelfName,
  typeName,
} from "./rows.ts";

export const QUERY_LIMIT = 50;
export const CHILDREN_LIMIT = 100;
export const SEARCH_LIMIT = 20;

/** A target that serves the shop's rows. */
export interface Shop extends Target {
  size: number;
  /** Set where a tool cannot take an object as an argument. */
  propertiesAsText?: boolean;
}

function below(limit: number): number {
  return Math.floor(Math.random() * limit);
}

function toolCall(tool: string, draw: (shop: Shop) => Call): Workload<Shop> {
  return { method: "tools/call", tool, draw };
}

function shelfListing(tool: string, times: number): Workload<Shop> {
  return toolCall(tool, ({ size }) => {
    const parent_path = `/${shelfName(below(size / ITEMS_A_SHELF))}`;
    return { arguments: { parent_path }, expect: { text: `${parent_path}/item-`, times } };
  });
}

export const getNode = toolCall("get_node", ({ size }) => {
  const row = item(below(size), size);
  return { arguments: { path: pathOf(row) }, expect: { text: `${row.properties.sku}`, times: 1 } };
});

export const listChildren = shelfListing("list_children", CHILDREN_LIMIT);

export const queryByParent = shelfListing("query_nodes", QUERY_LIMIT);

export const queryByType = toolCall("query_nodes", () => {
  const node_type = typeName(below(ITEM_TYPES));
  return { arguments: { node_type }, expect: { text: node_type, times: QUERY_LIMIT } };
});

/** One item in a thousand matches. Its path, a string in JSON in JSON, ends with the word. */
export const searchNodes = toolCall("search_nodes", () => {
  const query = makerName(below(MAKERS));
  return { arguments: { query }, expect: { text: `-${query}\\"`, times: SEARCH_LIMIT } };
});

let created = 0;

/** Adds to a random shelf, after the items that the other workloads expect to come first. */
export const createNode = toolCall("create_node", ({ size, propertiesAsText }) => {
  const row = { ...item(below(size), size), name: `new-${created++}` };
  const properties = propertiesAsText ? JSON.stringify(row.properties) : row.properties;
  return { arguments: { ...row, properties }, expect: { text: pathOf(row), times: 1 } };
});
