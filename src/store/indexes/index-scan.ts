/** Reads nodes in the order of an index, one bounded window of entries at a time. */
import { pacer } from "../../platform/pace.ts";
import { type Fragment, raw, sql } from "../engine/dialect.ts";
import { BATCH_FIELDS, LARGE_BYTES, loadLargeRows } from "../nodes/large-rows.ts";
import type { NodeRow } from "../nodes/nodes.ts";
import { computeWeight } from "../nodes/predicate.ts";
import { buildPrefilteredSql, type RankSource, type SortOrder } from "../nodes/ranked-scans.ts";
import {
  hasMoreNodes,
  MAX_BATCH_SIZE,
  type Scan,
  type ScanCursor,
  Scanned,
  type Selection,
} from "../nodes/scans.ts";

/** A query that tests more nodes, or has a heavier predicate, waits for the scanner. */
export const MAX_INLINE_NODES = 1000;
const MAX_INLINE_WEIGHT = 100;
/**
 * A scan gives up its index once it has rejected one entry for this many nodes that it would read
 * without it. That bounds what a wrong choice of plan can add.
 */
const NODES_PER_REJECTED_ENTRY = 10;

export interface IndexScan {
  /** Undefined for path order. */
  order?: SortOrder;
  /** A query for `(value, path, node_key)`. A row of NULLs means that the index is unusable. */
  selectEntries(limit: number, after?: ScanCursor): Fragment;
  /** The same scan without the index. */
  fallBack(after?: ScanCursor): Scan;
}

export function hasLightPredicate({ predicate = true }: Selection): boolean {
  return computeWeight(predicate) <= MAX_INLINE_WEIGHT;
}

export async function* scanIndex(
  source: RankSource,
  selection: Selection,
  { order, selectEntries, fallBack }: IndexScan,
  first: number,
  after?: ScanCursor,
): Scan {
  const { db, scanner, space } = source;
  const isSelected = buildPrefilteredSql(source, selection);
  const orderBy = order ? `e.value ${order.descending ? "DESC" : ""}, e.path` : "e.path";
  // The row of NULLs joins any node, so that it reaches the result.
  const joinNode = db.dialect.indexes.joinNode(
    "coalesce(e.node_key, (SELECT max(key) FROM nodes))",
  );
  // A rejected entry gives a row too, which advances the cursor. A large node is tested later.
  const readWindow = (entries: Fragment): Fragment =>
    sql`SELECT ${raw(BATCH_FIELDS)}, e.value, CASE WHEN e.node_key IS NULL THEN NULL
        WHEN octet_length(n.properties) > ${raw(String(LARGE_BYTES))} THEN 1
        WHEN ${isSelected} THEN 1 ELSE 0 END
      FROM (${entries}) e ${raw(joinNode)} ORDER BY ${raw(orderBy)}`;
  const getCursor = (row: NodeRow): ScanCursor => order ? [row[15] as string, row[5]] : [row[5]];
  const getValueIfSelected = (row: NodeRow): Fragment => {
    const value = order ? db.dialect.sortValue(order.field) : raw("''");
    return sql`CASE WHEN n.path = ${row[5]} AND ${value} = ${row[15] as string} AND ${isSelected}
      THEN ${value} END`;
  };
  // An update can move a node from one window to a later one.
  const seenKeys = new Set<number>();
  const isLight = hasLightPredicate(selection);
  const pace = pacer();
  let [cursor, readCount, rejectedCount, nextCheckAt] = [after, 0, 0, MAX_BATCH_SIZE / 2];
  for (let size = first;; size = Math.min(size * 8, MAX_BATCH_SIZE)) {
    const { text, params } = readWindow(selectEntries(size, cursor));
    const connection = isLight && readCount < MAX_INLINE_NODES ? db : scanner;
    const rows = await connection.all<[...Required<NodeRow>, passes: 0 | 1 | null]>(text, params);
    if (rows.some((row) => row[16] === null)) break;
    const nodeRows = rows as unknown[] as NodeRow[];
    const selected = nodeRows.filter((row, index) => rows[index][16] && !seenKeys.has(row[0]));
    for await (const run of loadLargeRows(db, selected, getValueIfSelected, pace)) {
      yield run.map((row) => new Scanned(row, space, getCursor(row)));
    }
    if (rows.length < size) return;
    for (const [key] of selected) seenKeys.add(key);
    cursor = getCursor(nodeRows.at(-1)!);
    readCount += rows.length;
    rejectedCount += rows.length - selected.length;
    if (rejectedCount >= nextCheckAt) {
      const nodeCount = rejectedCount * NODES_PER_REJECTED_ENTRY;
      if (!await hasMoreNodes(connection, space, selection, nodeCount)) break;
      nextCheckAt = rejectedCount * 2;
    }
    await pace();
  }
  yield* fallBack(cursor);
}
