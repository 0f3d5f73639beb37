import { z } from "zod";
import type { FieldRule } from "../../access/grants.ts";
import type { Decision } from "../../access/rights.ts";
import { jsonObject } from "../../platform/validation/schema.ts";
import type { Field } from "../../store/engine/dialect.ts";
import { findNodeByPath, type Node, ROOT_ID } from "../../store/nodes/nodes.ts";
import type { NodeView } from "../../store/nodes/node-view.ts";
import { allOf } from "../../store/nodes/predicate.ts";
import { scanSelectionSorted } from "../../store/indexes/planner.ts";
import type { SortOrder } from "../../store/nodes/ranked-scans.ts";
import type { Scan, ScanCursor, Selection } from "../../store/nodes/scans.ts";
import { checkArrayPath } from "../array-paths.ts";
import { decodeCursor, encodeCursor } from "./cursor.ts";
import {
  acceptsAbsent,
  getNestedValue,
  getPropertyName,
  parseField,
  parseWhere,
  type WhereTest,
} from "./filters.ts";
import { cleanPath } from "../paths.ts";
import { compileWhere, createContainsMatcher } from "./predicates.ts";
import { checkDeclaredOperands, checkNodeType, QueryKeyCheck } from "./query-checks.ts";
import {
  formatAsJson,
  formatAsObject,
  type NodeFormat,
  nodeNotFound,
  pickFields,
  type Reader,
  showsProperty,
} from "../reader.ts";
import { groupTypesByKind } from "./visible-types.ts";

export const MAX_PAGE = 500;
/** A page ends early once its large nodes take this much. All its small ones take no more. */
const MAX_PAGE_SIZE = 4 * 1024 * 1024;
const SMALL_SIZE = 8 * 1024;

export function limitSchema(fallback: number, max: number): z.ZodDefault<z.ZodNumber> {
  return z.number().min(1).default(fallback).meta({
    type: "integer",
    description: `At most ${max}.`,
  });
}

const cursorSchema = z.string().max(16_384).optional()
  .describe("The next_cursor of the previous page.");

export const querySchema = z.strictObject({
  node_type: z.string().optional().describe("Only nodes of exactly this type."),
  parent_path: z.string().optional().describe("Only direct children of this node."),
  where: jsonObject.optional().describe(
    'Tests that must all hold, such as {"price": {"lt": 50}, "color": "red"}. Operators: ne, lt, ' +
      "lte, gt, gte, in, contains (part of a string or an item of an array, in any case). " +
      "Dates are ISO 8601. A key is a property, or one of the node's own fields (name, path, " +
      "created_at…); write properties.name for a property that shares such a name.",
  ),
  order_by: z.string().optional().describe('A field to sort by. "-price" sorts descending.'),
  fields: z.array(z.string()).optional().describe("The properties to return. Default: all."),
  limit: limitSchema(50, MAX_PAGE),
  cursor: cursorSchema,
});

export type Query = z.output<typeof querySchema>;

export interface Page<T = Node> {
  nodes: T[];
  next_cursor?: string;
}

/** A segment of the result: what to scan, and which of the readable nodes in it belong. */
interface Segment {
  scan(size: number, after?: ScanCursor): Scan;
  accepts(view: NodeView, decision: Decision): boolean;
}

function parseOrder(reader: Reader, nodeType: string | undefined, orderBy: string): SortOrder {
  const field = parseField(orderBy.replace(/^[-+]/, ""));
  const isDate = "keys" in field && groupTypesByKind(reader, nodeType, field).has("date");
  return { field: isDate ? { ...field, isDate } : field, descending: orderBy[0] === "-" };
}

/**
 * A node whose filtered field is hidden never matches. One whose sort field is hidden goes last,
 * among those that lack it. So neither membership nor order tells anything of a hidden value.
 */
function planSegments(
  reader: Reader,
  selection: Selection,
  tests: WhereTest[],
  order?: SortOrder,
): Segment[] {
  const shows = (decision: Decision, field: Field): boolean =>
    showsProperty(decision, getPropertyName(field));
  const matchers = tests.filter(({ operator }) => operator === "contains").map(
    createContainsMatcher,
  );
  const matches = (view: NodeView, decision: Decision): boolean =>
    tests.every(({ field }) => shows(decision, field)) &&
    tests.every((test) =>
      !checkArrayPath("where", test.field, view.properties) || acceptsAbsent(test)
    ) && matchers.every((match) => match(view.node));
  if (!order) {
    return [{ scan: (size, after) => reader.scan(selection, size, after), accepts: matches }];
  }
  const { field } = order;
  const sorted: Segment = {
    scan: (size, after) => scanSelectionSorted(reader, selection, order, size, after),
    accepts: (node, decision) => matches(node, decision) && shows(decision, field),
  };
  if ("column" in field) return [sorted];
  const { keys } = field;
  const isAbsent = { field: { keys }, comparison: { op: "eq", value: null } } as const;
  const rest: Selection = reader.rights.mayHide(keys[0])
    ? selection
    : { ...selection, predicate: allOf([selection.predicate ?? true, isAbsent]) };
  return [sorted, {
    scan: (size, after) => reader.scan(rest, size, after),
    accepts: (node, decision) =>
      matches(node, decision) &&
      (!shows(decision, field) || checkArrayPath("order_by", field, node.properties) ||
        getNestedValue(node.properties, keys) === null),
  }];
}

/** Returns the function that narrows a grant's field rule to the properties that `fields` names. */
function createFieldSelector(
  fields: string[] | undefined,
): (visible: FieldRule | undefined) => FieldRule | undefined {
  if (!fields?.length) return (visible) => visible;
  const requested = new Set(
    fields.flatMap((name) => [name, name.replace(/^properties\./, "").split(".")[0]]),
  );
  return (visible) => (key) => requested.has(key) && visible?.(key) !== false;
}

/** Only what is shown counts, so that where a page ends reveals nothing of a hidden field. */
function measureLargeNode(view: NodeView, shown: FieldRule | undefined): number {
  const { length } = shown && view.propertiesJson.length > SMALL_SIZE
    ? JSON.stringify(pickFields(view.properties, shown))
    : view.propertiesJson;
  return length > SMALL_SIZE ? length : 0;
}

/**
 * Reads one node past the page, so that a cursor is given only where more follows. `keyCheck`
 * receives the visible properties of each node in the page, before `fields` is applied.
 */
async function fillPage<T>(
  reader: Reader,
  segments: Segment[],
  listing: string,
  { limit, cursor, fields }: Query,
  format: NodeFormat<T>,
  keyCheck: QueryKeyCheck | undefined,
): Promise<Page<T>> {
  const size = Math.min(Math.floor(limit), MAX_PAGE);
  const nodes: T[] = [];
  const resume = cursor ? decodeCursor(listing, cursor) : undefined;
  // Only the first of two segments has cursors of two parts.
  const first = resume?.length === 1 ? segments.length - 1 : 0;
  const selectFields = createFieldSelector(fields);
  let last: ScanCursor = [];
  let taken = 0;
  for (const [index, { scan, accepts }] of segments.slice(first).entries()) {
    for await (const batch of scan(size + 1 - nodes.length, index === 0 ? resume : undefined)) {
      for (const view of batch) {
        const decision = reader.rights.decide("read", view);
        if (!decision || !accepts(view, decision)) continue;
        if (nodes.length === size || taken >= MAX_PAGE_SIZE) {
          return { nodes, next_cursor: encodeCursor(listing, last) };
        }
        keyCheck?.inspect(pickFields(view.properties, decision.fields));
        const shown = selectFields(decision.fields);
        const formatted = reader.formatNode(view, shown, format);
        nodes.push(formatted instanceof Promise ? await formatted : formatted);
        taken += measureLargeNode(view, shown);
        last = view.cursor;
      }
    }
  }
  return { nodes };
}

/** The id of the node at `path`. One that is unreadable still counts if a child is readable. */
async function resolveParentId(reader: Reader, path: string): Promise<string> {
  if (path === "/") return ROOT_ID;
  const parent = await findNodeByPath(reader.db, reader.space, path);
  if (parent && (reader.rights.decide("read", parent) || await reader.hasReadableChild(parent))) {
    return parent.id;
  }
  throw nodeNotFound(path, reader.space);
}

export const childrenSchema = z.strictObject({
  parent_path: z.string().default("/").describe("The parent. Default: the top of the workspace."),
  limit: limitSchema(100, MAX_PAGE),
  cursor: cursorSchema,
});

export interface Children {
  parent_path: string;
  children: Node[];
  next_cursor?: string;
}

type ChildrenRequest = z.output<typeof childrenSchema>;

export async function listChildren(reader: Reader, request: ChildrenRequest): Promise<Children> {
  const { nodes, next_cursor } = await queryNodes(reader, request);
  return { parent_path: cleanPath(request.parent_path), children: nodes, next_cursor };
}

export function queryNodes(reader: Reader, query: Query): Promise<Page> {
  return readPage(reader, query, formatAsObject);
}

/** The members of a JSON object: the nodes under `key`, and the cursor if there is one. */
function serializePage(key: string, { nodes, next_cursor }: Page<string>): string {
  const cursor = next_cursor ? `,"next_cursor":${JSON.stringify(next_cursor)}` : "";
  return `"${key}":[${nodes.join()}]${cursor}`;
}

/** The JSON text of what `listChildren` returns. */
export async function listChildrenAsJson(
  reader: Reader,
  request: ChildrenRequest,
): Promise<string> {
  const members = serializePage("children", await readPage(reader, request, formatAsJson));
  return `{"parent_path":${JSON.stringify(cleanPath(request.parent_path))},${members}}`;
}

/** The JSON text of what `queryNodes` returns. */
export async function queryNodesAsJson(reader: Reader, query: Query): Promise<string> {
  return `{${serializePage("nodes", await readPage(reader, query, formatAsJson))}}`;
}

/** Children come in editorial order and anything else in path order, unless `order_by` says. */
export async function readPage<T>(
  reader: Reader,
  query: Query,
  format: NodeFormat<T>,
): Promise<Page<T>> {
  const { node_type, parent_path, where, order_by } = query;
  const parentPath = parent_path === undefined ? undefined : cleanPath(parent_path);
  const nodeType = node_type || undefined;
  const scope: Selection = {
    ...(parentPath === undefined
      ? { ranges: reader.rights.readRanges }
      : reader.childrenOf({ id: await resolveParentId(reader, parentPath), path: parentPath })),
    nodeType,
  };
  const tests = parseWhere(where ?? {});
  const order = order_by ? parseOrder(reader, nodeType, order_by) : undefined;
  const fields = query.fields?.filter((name) => name !== "");
  await checkDeclaredOperands(reader, scope, tests);

  const selection = { ...scope, predicate: compileWhere(reader, nodeType, tests) };
  // A cursor holds a sort key, whose form changes when the property is declared a Date.
  const sortKind = order && "keys" in order.field && order.field.isDate ? "\ndate" : "";
  const listing = `${reader.space.workspace}\n${parentPath}\n${order_by}${sortKind}`;
  const keyCheck = tests.length > 0 || order || fields?.length
    ? new QueryKeyCheck(reader, scope, { tests, sortField: order?.field, fields })
    : undefined;
  const page = await fillPage(
    reader,
    planSegments(reader, selection, tests, order),
    listing,
    { ...query, fields },
    format,
    keyCheck,
  );
  if (page.nodes.length === 0) await checkNodeType(reader, nodeType);
  await keyCheck?.finish(!query.cursor);
  return page;
}
