/** The queries on indexes. Their arguments bound the cost of each. */
import type { Sql } from "../engine/database.ts";
import { type Fragment, join, raw, type SortKey, sql } from "../engine/dialect.ts";
import type { PathRange, ScanCursor } from "../nodes/scans.ts";
import type { PropertyIndex } from "./definitions.ts";
import { isKeyLess, isSingleKey } from "./key-ranges.ts";
import type { IndexRange, Lookup, UniqueLookup } from "./lookups.ts";

export interface EntryScope {
  db: Sql;
  /** Required for an index that is `byType`. */
  nodeType?: string;
}

const SELECT_ENTRIES = raw("SELECT value, path, node_key FROM index_entries");
/** SQL limits the terms of a compound query. */
const MAX_PROBED_RANGES = 32;

/** Adding zero keeps SQLite from planning the statement again for each new limit. */
function limitRows(query: Fragment, limit: number): Fragment {
  return sql`SELECT * FROM (${query} LIMIT ${limit} + 0) limited`;
}

function matchIndex({ nodeType }: EntryScope, { id, byType }: PropertyIndex): Fragment {
  return sql`index_id = ${id} AND node_type = ${byType ? nodeType! : ""}`;
}

function encodeKey({ db }: EntryScope, { field }: PropertyIndex, key: SortKey): SortKey {
  return db.dialect.indexes.encodeSortKey(field, key);
}

/** Empty if `range` lacks the bound, and otherwise a test that starts with AND. */
function matchBound(scope: EntryScope, range: IndexRange, bound: "min" | "max"): Fragment {
  const key = range[bound];
  if (key === undefined) return raw("");
  return sql`AND value ${raw(bound === "min" ? ">=" : "<=")} ${encodeKey(scope, range.index, key)}`;
}

/**
 * True if an index of `lookup` may lack entries: it was dropped since it was cached, or it has the
 * marker of an entry that was too large. Testing this in the same statement leaves no race.
 */
function matchIncompleteIndex(lookup: Lookup): Fragment {
  const tests = [...new Set(lookup.map(({ index }) => index.id))].map((id) =>
    sql`NOT EXISTS (SELECT 1 FROM property_indexes WHERE id = ${id} AND state = 'ready')
      OR (SELECT min(node_type) FROM index_entries WHERE index_id = ${-id}) IS NOT NULL`
  );
  return sql`(${join(tests, " OR ")})`;
}

/** The first `limit` entries of `parts`, and a row of NULLs if they cannot be relied on. */
function mergeParts(parts: Fragment[], orderBy: string, limit: number, lookup: Lookup): Fragment {
  const entries = parts.length === 1
    ? parts[0]
    : limitRows(sql`${join(parts, " UNION ")} ORDER BY ${raw(orderBy)}`, limit);
  return sql`${entries} UNION ALL SELECT NULL, NULL, NULL WHERE ${matchIncompleteIndex(lookup)}`;
}

/** The first `limit` entries after the path `after`. Each range of `lookup` is a single key. */
export function selectEntriesByPath(
  scope: EntryScope,
  lookup: Lookup,
  { from, to }: PathRange,
  limit: number,
  after?: ScanCursor,
): Fragment {
  const start = after ? sql`path > ${String(after[0])}` : sql`path >= ${from}`;
  const parts = lookup.map(({ index, min }) =>
    limitRows(
      sql`SELECT '' AS value, path, node_key FROM index_entries e
        WHERE ${matchIndex(scope, index)} AND e.value = ${encodeKey(scope, index, min!)}
        AND ${start} AND path < ${to} ORDER BY path`,
      limit,
    )
  );
  return mergeParts(parts, "path", limit, lookup);
}

/** `after` must not precede `range`. */
function selectRangeByValue(
  scope: EntryScope,
  range: IndexRange,
  descending: boolean,
  limit: number,
  after?: ScanCursor,
): Fragment {
  const select = sql`${SELECT_ENTRIES} WHERE ${matchIndex(scope, range.index)}`;
  const start = after
    ? sql`AND value ${raw(descending ? "<" : ">")} ${after[0]}`
    : matchBound(scope, range, descending ? "max" : "min");
  const remaining = sql`${select} ${start} ${matchBound(scope, range, descending ? "min" : "max")}`;
  const selectTies = (test: Fragment): Fragment =>
    limitRows(sql`${select} AND ${test} ORDER BY path`, limit);
  // Read backwards, the index gives equal values in reverse. So the lowest value in the window,
  // whose entries may be many, is read again forwards.
  const lowest = raw("(SELECT min(value) FROM backwards)");
  const parts = descending
    ? [sql`SELECT * FROM backwards WHERE value > ${lowest}`, selectTies(sql`value = ${lowest}`)]
    : [limitRows(sql`${remaining} ORDER BY value, path`, limit)];
  if (after) parts.push(selectTies(sql`value = ${after[0]} AND path > ${after[1] ?? ""}`));
  const union = join(parts, " UNION ALL ");
  const entries = descending
    ? sql`WITH backwards AS MATERIALIZED (${
      limitRows(sql`${remaining} ORDER BY value DESC`, limit)
    }) ${union} ORDER BY value DESC, path`
    : sql`${union} ORDER BY value, path`;
  return limitRows(entries, limit);
}

/**
 * The first `limit` entries after the value and path `after`. Equal values go by ascending path in
 * either direction. All of `lookup` is in one index.
 */
export function selectEntriesByValue(
  scope: EntryScope,
  lookup: Lookup,
  descending: boolean,
  limit: number,
  after?: ScanCursor,
): Fragment {
  const parts = lookup.map((range) => {
    const bound = descending ? range.max : range.min;
    const start = bound === undefined ? undefined : encodeKey(scope, range.index, bound);
    const isAhead = after && start !== undefined &&
      (descending ? isKeyLess(start, after[0]) : isKeyLess(after[0], start));
    return selectRangeByValue(scope, range, descending, limit, isAhead ? undefined : after);
  });
  return mergeParts(parts, descending ? "value DESC, path" : "value, path", limit, lookup);
}

/** The keys of the nodes of `space` whose `id` or `path` is one of `values`. */
export async function listKeysByColumn(
  db: Sql,
  space: number,
  { column, values }: UniqueLookup,
): Promise<number[]> {
  const list = join(values.map((value) => sql`${String(value)}`), ", ");
  const { text, params } = sql`SELECT key FROM nodes
    WHERE space = ${space} AND ${raw(column)} IN (${list})`;
  return (await db.all<[number]>(text, params)).flat();
}

/** The keys of the nodes in `lookup`. Undefined if it has over `limit` entries, or is unusable. */
export async function listNodeKeys(
  scope: EntryScope,
  lookup: Lookup,
  limit: number,
): Promise<number[] | undefined> {
  if (lookup.length === 0) return [];
  const select = (index: PropertyIndex, test: Fragment): Fragment =>
    sql`SELECT node_key FROM index_entries WHERE ${matchIndex(scope, index)} ${test}`;
  const keysByIndex = Map.groupBy(lookup.filter(isSingleKey), ({ index }) => index);
  const parts = [
    ...keysByIndex.entries().map(([index, ranges]) => {
      const keys = ranges.map(({ min }) => sql`${encodeKey(scope, index, min!)}`);
      return select(index, sql`AND value IN (${join(keys, ", ")})`);
    }),
    ...lookup.filter((range) => !isSingleKey(range)).map((range) =>
      select(
        range.index,
        sql`${matchBound(scope, range, "min")} ${matchBound(scope, range, "max")}`,
      )
    ),
  ];
  if (parts.length > MAX_PROBED_RANGES) return undefined;
  const { text, params } = sql`SELECT CASE
      WHEN count(*) <= ${limit} AND NOT ${matchIncompleteIndex(lookup)}
      THEN '[' || coalesce(string_agg(CAST(node_key AS TEXT), ','), '') || ']' END
    FROM (${limitRows(join(parts, " UNION ALL "), limit + 1)}) entries`;
  const [keys] = (await scope.db.get<[string | null]>(text, params))!;
  return keys === null ? undefined : [...new Set<number>(JSON.parse(keys))];
}
