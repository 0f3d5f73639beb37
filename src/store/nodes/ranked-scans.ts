import { pacer } from "../../platform/pace.ts";
import { buildPlaceholders, type Sql } from "../engine/database.ts";
import { type Field, type Fragment, raw, sql } from "../engine/dialect.ts";
import { BATCH_FIELDS, loadLargeRows } from "./large-rows.ts";
import type { WorkspaceRecord } from "./workspaces.ts";
import type { NodeRow } from "./nodes.ts";
import {
  buildSelectionSql,
  buildSourceSql,
  type Scan,
  type ScanCursor,
  Scanned,
  type Selection,
} from "./scans.ts";
import { compilePrefilter, type Predicate } from "./predicate.ts";
import type { VectorSet } from "./vectors.ts";

/** Keys are ranked on `scanner`, and their nodes are then read from `db`. */
export interface RankSource {
  readonly db: Sql;
  readonly scanner: Sql;
  readonly space: WorkspaceRecord;
  /** Nodes that fail it may be left out. */
  readonly prefilter: Predicate;
}

export type SortOrder = { field: Field; descending: boolean };

interface Ranking {
  /** An ordered query for `(key, score)`, without a limit. */
  keys: Fragment;
  /** Replaces `keys` after the first query, and excludes more rows. */
  narrowed?(): Fragment;
  /** An expression that is NULL for a node that does not belong, as when it has just changed. */
  value: Fragment;
  getCursor(path: string, value: string | number, score: number): ScanCursor;
}

/** Every read names this many keys, so one prepared statement serves them all. */
const KEYS_PER_READ = 64;
const KEY_LIST = buildPlaceholders(KEYS_PER_READ);
const GROWTH = 32;

/**
 * A caller who may read few rows walks far down a ranking. It is redone with a limit that grows
 * geometrically and carries only keys, so the whole walk costs a few sorts and little memory.
 */
async function* scanRanking(
  { db, scanner, space }: RankSource,
  ranking: Ranking,
  first: number,
): Scan {
  const { value, getCursor } = ranking;
  const read = `SELECT ${BATCH_FIELDS}, ${value.text} FROM nodes n WHERE n.key IN (${KEY_LIST})`;
  const seen = new Set<number>();
  const pace = pacer();
  for (let size = first;; size *= GROWTH) {
    const keys = size > first && ranking.narrowed?.() || ranking.keys;
    const ranked = await scanner.all<[number, number]>(`${keys.text} LIMIT ? + 0`, [
      ...keys.params,
      size,
    ]);
    for (let start = 0; start < ranked.length; start += KEYS_PER_READ) {
      const unseen = ranked.slice(start, start + KEYS_PER_READ).filter(([key]) => !seen.has(key));
      const boundKeys = Array.from(
        { length: KEYS_PER_READ },
        (_, index) => unseen[index]?.[0] ?? null,
      );
      const rows = await db.all<NodeRow>(read, [...value.params, ...boundKeys]);
      const byKey = new Map(rows.map((row) => [row[0], row]));
      const scores = new Map(unseen);
      for (const key of scores.keys()) seen.add(key);
      const selectedRows = unseen.map(([key]) => byKey.get(key)!).filter((row) =>
        row && row[15] !== null
      );
      for await (const run of loadLargeRows(db, selectedRows, () => value, pace)) {
        yield run.map((row) => {
          const cursor = getCursor(row[5], row[15] as string | number, scores.get(row[0])!);
          return new Scanned(row, space, cursor);
        });
      }
      await pace();
    }
    if (ranked.length < size) return;
  }
}

export function buildPrefilteredSql(
  { db, space, prefilter }: RankSource,
  selection: Selection,
): Fragment {
  return sql`${buildSelectionSql(db, space, selection)} AND ${
    compilePrefilter(db.dialect, prefilter)
  }`;
}

/** The selected nodes that have `field`, by its value and then by path. */
export function scanSorted(
  source: RankSource,
  selection: Selection,
  order: SortOrder,
  first: number,
  after?: ScanCursor,
): Scan {
  const value = source.db.dialect.sortValue(order.field);
  const selected = buildSelectionSql(source.db, source.space, selection);
  const [beyond, direction] = (order.descending ? ["<", "DESC"] : [">", "ASC"]).map(raw);
  const resume = after
    ? sql`${value} ${beyond}= ${after[0]} AND (n.path > ${after[1] ?? ""} OR ${value} <> ${
      after[0]
    })`
    : source.db.dialect.compare(order.field, { op: "ne", value: null });
  return scanRanking(source, {
    keys: sql`SELECT n.key, 0 FROM ${buildSourceSql(source.db, selection)}
      WHERE ${buildPrefilteredSql(source, selection)} AND (${resume})
      ORDER BY ${value} ${direction}, n.path`,
    value: sql`CASE WHEN ${selected} THEN ${value} END`,
    getCursor: (path, sorted) => [sorted, path],
  }, first);
}

/** The selected nodes whose indexed text has all `terms`, best first. A cursor is the score. */
export function scanMatches(
  source: RankSource,
  selection: Selection,
  terms: string[],
  first: number,
): Scan {
  const { db, space } = source;
  const matches = db.dialect.search.matching(terms);
  const rankMatches = (test: Fragment): Fragment =>
    sql`SELECT m.key, m.score FROM (${matches}) m WHERE ${test} ORDER BY m.score DESC, m.key`;
  const selectKeys = (): Fragment =>
    sql`SELECT n.key FROM ${buildSourceSql(db, selection)}
      WHERE ${buildPrefilteredSql(source, selection)}`;
  return scanRanking(source, {
    ...selection.candidates
      // Adding zero keeps SQLite from repeating the full-text query for each key.
      ? { keys: rankMatches(sql`m.key + 0 IN (${selectKeys()})`) }
      : {
        keys: sql`${matches} ORDER BY score DESC, key`,
        narrowed: () => rankMatches(sql`EXISTS (${selectKeys()} AND n.key = m.key)`),
      },
    value: sql`CASE WHEN ${buildSelectionSql(db, space, selection)} THEN 1 END`,
    getCursor: (_path, _value, score) => [score],
  }, first);
}

/** The selected nodes by their passage nearest to `vector`. A cursor is its cosine similarity. */
export function scanNearest(
  source: RankSource,
  selection: Selection,
  { set, vector }: { set: VectorSet; vector: Float32Array },
  first: number,
): Scan {
  const { db, space } = source;
  const selected = buildSelectionSql(db, space, selection);
  const similarity = db.dialect.vectors.similarity(raw("p.vector"), vector);
  // As a join with GROUP BY, the planner may sort the vectors themselves.
  const ofNode = sql`FROM passages p
    WHERE p.space = n.space AND p.node_key = n.key AND p.model = ${set.model}`;
  return scanRanking(source, {
    keys: sql`SELECT n.key, (SELECT max(${similarity}) ${ofNode}) AS score
      FROM ${buildSourceSql(db, selection)} WHERE ${buildPrefilteredSql(source, selection)}
      AND EXISTS (SELECT 1 ${ofNode}) ORDER BY score DESC, n.key`,
    value: sql`CASE WHEN ${selected} THEN 1 END`,
    getCursor: (_path, _value, score) => [score],
  }, first);
}
