import { Buffer } from "node:buffer";
import { pacer } from "../../platform/pace.ts";
import type { Sql } from "../engine/database.ts";
import { type Fragment, join, raw, sql } from "../engine/dialect.ts";
import { BATCH_FIELDS, loadLargeRows } from "./large-rows.ts";
import type { WorkspaceRecord } from "./workspaces.ts";
import { NodeView } from "./node-view.ts";
import { hasMoreChildren, type NodeRow, type StoredNode } from "./nodes.ts";
import { compilePredicate, compilePrefilter, type Predicate } from "./predicate.ts";

/** Paths from `from` up to, but not including, `to`. */
export interface PathRange {
  from: string;
  to: string;
}

export interface Selection {
  parentId?: string;
  nodeType?: string;
  predicate?: Predicate;
  /** Sorted and disjoint. Left out, it means every path. */
  ranges?: PathRange[];
  /** The keys of the only rows to test. */
  candidates?: number[];
}

/**
 * Skips rows that the caller would reject. The first batch fills most pages, so only later
 * batches evaluate `predicate`.
 */
export interface Prefilter {
  predicate: Predicate;
  /** Where to run a query that may skip many rows. */
  chooseConnection(): Promise<Sql>;
}

/** The keyset position after which a scan resumes. */
export type ScanCursor = (string | number)[];

export class Scanned extends NodeView {
  constructor(row: NodeRow, space: WorkspaceRecord, readonly cursor: ScanCursor) {
    super(row, space);
  }

  /** The length of its properties as JSON. */
  get size(): number {
    return this.propertiesJson.length;
  }
}

/** Batches of nodes. The first has at most the size asked for; later ones grow. */
export type Scan = AsyncGenerator<Scanned[], void>;

const FIELDS = raw(BATCH_FIELDS);
/** Few enough rows that reading them does not hold up other requests. */
export const MAX_BATCH_SIZE = 256;
/** Past this many, one enclosing range replaces them: SQL limits how deep a test may nest. */
const MAX_RANGE_TESTS = 100;

/** The paths strictly beneath `path`. In bytewise order, "0" follows "/". */
export function getDescendantRange(path: string): PathRange {
  const stem = path === "/" ? "" : path;
  return { from: `${stem}/`, to: `${stem}0` };
}

/** The parts of `ranges` that lie in `outer`. Undefined where they leave out none of it. */
export function intersectRanges(
  ranges: PathRange[] | undefined,
  outer: PathRange,
): PathRange[] | undefined {
  const parts = ranges?.filter(({ from, to }) =>
    isBytewiseLess(from, outer.to) && isBytewiseLess(outer.from, to)
  );
  const whole = parts?.some(({ from, to }) =>
    !isBytewiseLess(outer.from, from) && !isBytewiseLess(to, outer.to)
  );
  return whole ? undefined : parts;
}

export function isPathInRanges(ranges: PathRange[] | undefined, path: string): boolean {
  return ranges?.some(({ from, to }) => !isBytewiseLess(path, from) && isBytewiseLess(path, to)) ??
    true;
}

/** `ranges` must not be empty. */
export function getEnclosingRange(ranges: PathRange[]): PathRange {
  return { from: ranges[0].from, to: ranges.at(-1)!.to };
}

function limitRanges(ranges: PathRange[]): PathRange[] {
  return ranges.length > MAX_RANGE_TESTS ? [getEnclosingRange(ranges)] : ranges;
}

function buildRangesSql(ranges: PathRange[]): Fragment {
  const tests = limitRanges(ranges).map(({ from, to }) =>
    sql`n.path >= ${from} AND n.path < ${to}`
  );
  return tests.length === 0 ? raw("1 = 0") : sql`(${join(tests, " OR ")})`;
}

/** Follows FROM. The nodes, aliased `n`, that `buildSelectionSql` must test. */
export function buildSourceSql({ dialect }: Sql, { candidates }: Selection): Fragment {
  if (!candidates) return raw("nodes n");
  const { expandNodeKeys, joinNode } = dialect.indexes;
  return sql`${expandNodeKeys(candidates)} ${raw(joinNode("k.value"))}`;
}

/** True of the node aliased `n` if it is selected. */
export function buildSelectionSql(db: Sql, space: WorkspaceRecord, selection: Selection): Fragment {
  const { parentId, nodeType, ranges, predicate = true } = selection;
  const all = [sql`n.space = ${space.id}`];
  if (parentId !== undefined) all.push(sql`n.parent_id = ${parentId}`);
  if (ranges) all.push(buildRangesSql(ranges));
  // Under a parent, the concatenation keeps the planner off the index by type, which is wider.
  if (nodeType !== undefined) {
    all.push(
      sql`${raw(parentId === undefined ? "n.node_type" : "n.node_type || ''")} = ${nodeType}`,
    );
  }
  if (predicate !== true) all.push(compilePredicate(db.dialect, predicate));
  return join(all, " AND ");
}

/** Whether `selection` without its predicate has over `count` nodes. It counts no further. */
export async function hasMoreNodes(
  db: Sql,
  space: WorkspaceRecord,
  { parentId, nodeType, ranges = [getDescendantRange("/")] }: Selection,
  count: number,
): Promise<boolean> {
  if (parentId !== undefined) return hasMoreChildren(db, space, parentId, count);
  const index = db.dialect.usingIndex(nodeType === undefined ? "nodes_by_path" : "nodes_by_type");
  const parts = limitRanges(ranges).map((range) =>
    sql`SELECT 1 FROM nodes n ${raw(index)}
      WHERE ${buildSelectionSql(db, space, { nodeType, ranges: [range] })}`
  );
  const { text, params } = sql`${join(parts, " UNION ALL ")} LIMIT 1 OFFSET ${count} + 0`;
  return parts.length > 0 && await db.get(text, params) !== undefined;
}

/** One query for each stretch of `selection` that an index reads in order. */
function listQueries(
  db: Sql,
  space: WorkspaceRecord,
  selection: Selection,
): ((cursor?: ScanCursor) => Fragment)[] {
  // With no statistics, a planner takes any range of paths to be narrower than a type.
  const byType = selection.nodeType !== undefined && selection.parentId === undefined &&
    !selection.candidates;
  const index = raw(byType ? db.dialect.usingIndex("nodes_by_type") : "");
  const source = buildSourceSql(db, selection);
  const select = (selected: Selection): Fragment =>
    sql`SELECT ${FIELDS} FROM ${source} ${index} WHERE ${buildSelectionSql(db, space, selected)}`;
  if (selection.parentId !== undefined) {
    return [(cursor) => sql`${select(selection)} AND n.position > ${cursor?.[0] ?? ""}`];
  }
  const anywhere = select({ ...selection, ranges: undefined });
  return (selection.ranges ?? [getDescendantRange("/")]).map(({ from, to }) => (cursor) => {
    const start = cursor && !isBytewiseLess(String(cursor[0]), from)
      ? sql`n.path > ${cursor[0]}`
      : sql`n.path >= ${from}`;
    return sql`${anywhere} AND ${start} AND n.path < ${to}`;
  });
}

/** The children of `selection.parentId` in editorial order, or else all nodes in path order. */
export async function* scan(
  db: Sql,
  space: WorkspaceRecord,
  selection: Selection,
  first = MAX_BATCH_SIZE,
  after?: ScanCursor,
  prefilter?: Prefilter,
): Scan {
  const orderColumn = selection.parentId === undefined ? "path" : "position";
  const getCursor = (row: NodeRow): ScanCursor => [row[orderColumn === "position" ? 3 : 5]];
  const isStillSelected = (row: NodeRow): Fragment =>
    sql`CASE WHEN n.${raw(orderColumn)} = ${getCursor(row)[0]}
      AND ${buildSelectionSql(db, space, selection)} THEN 1 END`;
  const pace = pacer();
  for (const query of listQueries(db, space, selection)) {
    let prefiltered: { on: Sql; test: Fragment } | undefined;
    for (let size = first, cursor = after;; size = Math.min(size * 8, MAX_BATCH_SIZE)) {
      const { text, params } = prefiltered
        ? sql`${query(cursor)} AND ${prefiltered.test}`
        : query(cursor);
      // Adding zero keeps SQLite from planning the statement again for each new limit.
      const rows = await (prefiltered?.on ?? db).all<NodeRow>(
        `${text} ORDER BY n.${orderColumn} LIMIT ? + 0`,
        [...params, size],
      );
      for await (const run of loadLargeRows(db, rows, isStillSelected, pace)) {
        yield run.map((row) => new Scanned(row, space, getCursor(row)));
      }
      if (rows.length < size) break;
      cursor = getCursor(rows.at(-1)!);
      prefiltered ??= prefilter &&
        {
          on: await prefilter.chooseConnection(),
          test: compilePrefilter(db.dialect, prefilter.predicate),
        };
      await pace();
    }
  }
}

/** Whether the database sorts `a` first. It compares UTF-8 bytes, where `<` compares UTF-16. */
export function isBytewiseLess(a: string, b: string): boolean {
  return Buffer.compare(Buffer.from(a), Buffer.from(b)) < 0;
}

/** Every selected node. For selections known to be small, such as a repo's roles. */
export async function selectAll(
  db: Sql,
  space: WorkspaceRecord,
  selection: Selection,
): Promise<StoredNode[]> {
  const batches = await Array.fromAsync(scan(db, space, selection));
  return batches.flat().map(({ node }) => node);
}
