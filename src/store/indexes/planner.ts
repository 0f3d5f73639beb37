/**
 * Chooses how to read a selection. An index only narrows or orders the rows that are tested, so
 * every plan gives the same nodes and cursors.
 */
import type { Sql } from "../engine/database.ts";
import { type Field, type Fragment, sql } from "../engine/dialect.ts";
import { hasMoreChildren } from "../nodes/nodes.ts";
import { allOf } from "../nodes/predicate.ts";
import { type RankSource, scanSorted, type SortOrder } from "../nodes/ranked-scans.ts";
import {
  buildSourceSql,
  getDescendantRange,
  getEnclosingRange,
  MAX_BATCH_SIZE,
  type Scan,
  scan,
  type ScanCursor,
  type Selection,
} from "../nodes/scans.ts";
import type { WorkspaceRecord } from "../nodes/workspaces.ts";
import type { PropertyIndex } from "./definitions.ts";
import {
  listKeysByColumn,
  listNodeKeys,
  selectEntriesByPath,
  selectEntriesByValue,
} from "./entries.ts";
import { hasLightPredicate, MAX_INLINE_NODES, scanIndex } from "./index-scan.ts";
import { isSingleKey } from "./key-ranges.ts";
import {
  findSortIndex,
  findUniqueLookup,
  getSoleIndex,
  listComparedFields,
  listLookups,
  type Lookup,
} from "./lookups.ts";

/** The indexes of one workspace. */
export interface WorkspaceIndexes {
  /** Those that are `byType` come first. It may be stale. */
  readonly ready: readonly PropertyIndex[];
  /** Reports a scan that an index of `field` might have avoided. It also reloads `ready`. */
  request(field: Field, byType: boolean): void;
}

export const NO_INDEXES: WorkspaceIndexes = { ready: [], request() {} };

export interface QuerySource extends RankSource {
  readonly indexes: WorkspaceIndexes;
}

/** Candidates with more JSON than this are tested on the scanner. */
const MAX_INLINE_BYTES = 1024 * 1024;
/** One window merges the entries of at most this many ranges. */
const MAX_MERGED_RANGES = 16;
const MAX_SEARCH_CANDIDATES = 20_000;

function listUsableIndexes({ indexes }: QuerySource, { nodeType }: Selection): PropertyIndex[] {
  return indexes.ready.filter(({ byType }) => !byType || nodeType !== undefined);
}

function planLookups(source: QuerySource, selection: Selection): Lookup[] {
  const indexes = listUsableIndexes(source, selection);
  if (indexes.length === 0) return [];
  return listLookups(indexes, allOf([selection.predicate ?? true, source.prefilter]));
}

/** Requests indexes for the prefilter's fields, and for the columns that the query uses. */
function requestIndexes(source: QuerySource, selection: Selection, order?: SortOrder): void {
  const { indexes, prefilter } = source;
  const byType = selection.nodeType !== undefined;
  for (const field of listComparedFields(prefilter, ["AND", "OR"])) {
    if (!("column" in field && field.column === "node_type")) indexes.request(field, false);
  }
  const filtered = listComparedFields(selection.predicate ?? true, ["AND"]);
  for (const field of order ? [order.field, ...filtered] : filtered) {
    if ("column" in field) indexes.request(field, byType);
  }
}

/** The node keys of a unique lookup, or of the first of `lookups` with at most `limit` entries. */
async function findCandidates(
  db: Sql,
  space: WorkspaceRecord,
  { nodeType, predicate }: Selection,
  lookups: Lookup[],
  limit = MAX_INLINE_NODES,
): Promise<number[] | undefined> {
  const unique = findUniqueLookup(predicate);
  if (unique) return listKeysByColumn(db, space.id, unique);
  for (const lookup of lookups) {
    const keys = await listNodeKeys({ db, nodeType }, lookup, limit);
    if (keys) return keys;
  }
}

/** Where to test the `candidates` of `selection`. */
async function chooseCandidateConnection(
  { db, scanner }: RankSource,
  selection: Selection,
): Promise<Sql> {
  if (!hasLightPredicate(selection)) return scanner;
  const { text, params } = sql`SELECT sum(octet_length(n.properties))
    FROM ${buildSourceSql(db, selection)}`;
  const [bytes] = (await db.get<[number | null]>(text, params))!;
  return (bytes ?? 0) > MAX_INLINE_BYTES ? scanner : db;
}

/** Whether `selection` is the children of a node that has so few that testing each is cheap. */
async function hasFewChildren(
  { db, space }: RankSource,
  { parentId }: Selection,
): Promise<boolean> {
  return parentId !== undefined && !await hasMoreChildren(db, space, parentId, MAX_INLINE_NODES);
}

/** Scans on `db` where the table's indexes bound each step, and on the scanner otherwise. */
function scanTable(
  source: QuerySource,
  selection: Selection,
  first: number,
  after?: ScanCursor,
): Scan {
  const { db, scanner, space, prefilter } = source;
  const { parentId, nodeType, ranges, predicate = true } = selection;
  const isFiltered = predicate !== true;
  async function chooseConnection(): Promise<Sql> {
    if (await hasFewChildren(source, selection)) return isFiltered ? scanner : db;
    requestIndexes(source, selection);
    return scanner;
  }
  const skipping = prefilter === true ? undefined : { predicate: prefilter, chooseConnection };
  const isBounded = !isFiltered &&
    (parentId === undefined || !ranges?.length && nodeType === undefined);
  if (isBounded) return scan(db, space, selection, first, after, skipping);
  return (async function* (): Scan {
    yield* scan(await chooseConnection(), space, selection, first, after, skipping);
  })();
}

/** Whether the entries of `lookup` can be read in path order. */
function isMergeable(lookup: Lookup): boolean {
  return lookup.length > 0 && lookup.length <= MAX_MERGED_RANGES && lookup.every(isSingleKey);
}

async function* scanLookups(
  source: QuerySource,
  selection: Selection,
  lookups: Lookup[],
  first: number,
  after?: ScanCursor,
): Scan {
  const { db, space } = source;
  const { parentId, nodeType, ranges = [getDescendantRange("/")] } = selection;
  function fallBack(cursor?: ScanCursor): Scan {
    for (const { index } of lookups.flat()) source.indexes.request(index.field, index.byType);
    return scanTable(source, selection, first, cursor);
  }
  if (ranges.length === 0) return;
  if (await hasFewChildren(source, selection)) {
    return yield* scanTable(source, selection, first, after);
  }
  const merged = parentId === undefined ? lookups.find(isMergeable) : undefined;
  const candidates = merged && lookups.length === 1 && !findUniqueLookup(selection.predicate)
    ? undefined
    : await findCandidates(db, space, selection, lookups);
  if (candidates) {
    const narrowed = { ...selection, candidates };
    const connection = await chooseCandidateConnection(source, narrowed);
    return yield* scan(connection, space, narrowed, first, after);
  }
  if (!merged) return yield* fallBack(after);
  const paths = getEnclosingRange(ranges);
  const selectEntries = (limit: number, cursor?: ScanCursor): Fragment =>
    selectEntriesByPath({ db, nodeType }, merged, paths, limit, cursor);
  yield* scanIndex(source, selection, { selectEntries, fallBack }, first, after);
}

/** The children of `selection.parentId` in editorial order, or else all nodes in path order. */
export function scanSelection(
  source: QuerySource,
  selection: Selection,
  first = MAX_BATCH_SIZE,
  after?: ScanCursor,
): Scan {
  const lookups = planLookups(source, selection);
  return lookups.length === 0 && !findUniqueLookup(selection.predicate)
    ? scanTable(source, selection, first, after)
    : scanLookups(source, selection, lookups, first, after);
}

/** The selected nodes that have `order.field`, by its value and then by path. */
export async function* scanSelectionSorted(
  source: QuerySource,
  selection: Selection,
  order: SortOrder,
  first: number,
  after?: ScanCursor,
): Scan {
  const { db, space, prefilter } = source;
  if (await hasFewChildren(source, selection)) {
    return yield* scanSorted(source, selection, order, first, after);
  }
  const index = findSortIndex(listUsableIndexes(source, selection), order.field);
  const lookups = planLookups(source, selection);
  const bounds = index &&
    lookups.find((lookup) => lookup.length <= MAX_MERGED_RANGES && getSoleIndex(lookup) === index);
  const others = lookups.filter((lookup) => lookup !== bounds);
  const candidates = await findCandidates(db, space, selection, others);
  if (candidates) {
    const narrowed = { ...selection, candidates };
    const scanner = await chooseCandidateConnection(source, narrowed);
    return yield* scanSorted({ db, scanner, space, prefilter }, narrowed, order, first, after);
  }
  function fallBack(cursor?: ScanCursor): Scan {
    if (index) source.indexes.request(index.field, index.byType);
    requestIndexes(source, selection, order);
    return scanSorted(source, selection, order, first, cursor);
  }
  if (!index) return yield* fallBack(after);
  const scope = { db, nodeType: selection.nodeType };
  const selectEntries = (limit: number, cursor?: ScanCursor): Fragment =>
    selectEntriesByValue(scope, bounds ?? [{ index }], order.descending, limit, cursor);
  yield* scanIndex(source, selection, { order, selectEntries, fallBack }, first, after);
}

/** Adds the `candidates` that the caller's grants confine a search to, if an index lists them. */
export async function narrowSearch(source: QuerySource, selection: Selection): Promise<Selection> {
  const { db, scanner, space } = source;
  const lookups = planLookups(source, selection);
  const candidates = await findCandidates(db, space, selection, lookups) ??
    await findCandidates(scanner, space, selection, lookups, MAX_SEARCH_CANDIDATES);
  return { ...selection, candidates };
}
