import type { QueryRunner, SqlValue, WriteRunner } from "./query-runner.ts";

export interface Fragment {
  text: string;
  params: SqlValue[];
}

export type Scalar = string | number | boolean | null;

export type JsonType = "string" | "number" | "boolean" | "array" | "object";

export type Comparison =
  | { op: "eq" | "ne"; value: Scalar }
  | { op: keyof typeof ORDERINGS; value: string | number }
  | { op: "in"; value: Scalar[] }
  | { op: "hasType"; value: JsonType }
  | TextPrefilter;

/**
 * These accept a superset, so the caller tests each node again. `contains` accepts a string that
 * has the substring `value`, and an array that has the item. `containsFolded` accepts a string, or
 * the JSON of an array, whose `foldText` has the substring `value`.
 */
type TextPrefilter = { op: "contains" | "containsFolded"; value: string };

export const ORDERINGS = { lt: "<", lte: "<=", gt: ">", gte: ">=" };

export const NODE_COLUMNS = [
  "id",
  "name",
  "path",
  "node_type",
  "version",
  "created_at",
  "updated_at",
  "created_by",
  "updated_by",
] as const;

/**
 * One of a node's own fields, or a property reached by a list of keys. With `isDate`, the
 * property's value is the number that `parseEpochSeconds` returns.
 */
export type Field =
  | { column: (typeof NODE_COLUMNS)[number] }
  | { keys: string[]; isDate?: boolean };

/** A string sorts by this many characters. A cursor carries them, and must fit in a URL. */
export const SORTED_CHARACTERS = 256;

export interface SearchDocument {
  key: number;
  /** Terms separated by spaces. A match in the title ranks higher than one in the body. */
  title: string;
  body: string;
}

/** A result of `sortValue`, before the dialect encodes it. Numbers sort below strings. */
export type SortKey = string | number;

export interface IndexDialect {
  /** Creates `property_indexes` and `index_entries`. Both are derived, so no backup has them. */
  readonly schema: string;
  /**
   * The rows of `index_entries` for `source`, which joins nodes aliased `n` with indexes aliased
   * `i`. An entry's `value` is the `sortValue` of its index's field.
   */
  selectEntries(source: string): string;
  /** If false, the store must call `refreshIndexEntries` before each commit. */
  readonly hasTriggers: boolean;
  /** Deletes entries. Its parameters are an `index_id` and the maximum number of rows. */
  readonly deleteEntries: string;
  encodeSortKey(field: Field, key: SortKey): SortKey;
  /** A table aliased `k`, whose `value` column lists `keys`. */
  expandNodeKeys(keys: number[]): Fragment;
  /** Joins the node aliased `n` by the expression `key`. The planner may use no other index. */
  joinNode(key: string): string;
}

/** The little that cannot be said in portable SQL: column types, JSON access and search. */
export interface Dialect {
  readonly types: { serialKey: string; bytewiseText: string; bytes: string };
  /** Ends the column list of `nodes`. The database fills these, for filters and sorts. */
  readonly derivedNodeColumns: string;
  /** Begins an insert with RETURNING or SELECT that one write may repeat many times. */
  readonly insert: string;
  /** The same for an update of several rows. */
  readonly update: string;
  /** Follows a table's alias to pick its index. Empty where the planner needs no help. */
  usingIndex(name: string): string;
  /** True where `field` of the node aliased `n` satisfies `comparison`. */
  compare(field: Field, comparison: Comparison): Fragment;
  /**
   * An expression that orders numbers as numbers and strings bytewise, NULL if absent. A timestamp
   * in a property sorts as the text that `normalizeTimestamp` returns. Index entries store it, so
   * a change to it needs a migration that drops every index.
   */
  sortValue(field: Field): Fragment;
  /** `parseEpochSeconds` of the property at `keys`, as an expression. */
  extractEpochSeconds(keys: string[]): Fragment;
  /** A table aliased `entry`, whose `key` column lists the keys of the object at `keys`. */
  expandKeys(keys: string[]): Fragment;
  /** Follows the loading of a table whose rows came with their `serial` column filled in. */
  afterLoad?(sql: QueryRunner, table: string, serial?: string): Promise<void>;
  readonly indexes: IndexDialect;
  readonly search: {
    readonly schema: string;
    put(sql: WriteRunner, document: SearchDocument): Promise<void>;
    remove(sql: WriteRunner, key: number): Promise<void>;
    /** A query for `(key, score)` of every document that has all `terms`. Higher is better. */
    matching(terms: string[]): Fragment;
  };
  readonly vectors: {
    /** The type of a column that holds vectors of any length. */
    readonly type: string;
    /** Makes `similarity` work, or throws `EMBEDDINGS_UNAVAILABLE` saying what it lacks. */
    enable?(sql: QueryRunner): Promise<void>;
    /** May round, and may scale the vector. A decoded vector encodes as it did before. */
    encode(vector: Float32Array): SqlValue;
    decode(stored: SqlValue): Float32Array;
    /** The cosine similarity of a column and a vector as long as its own. For the scanner only. */
    similarity(column: Fragment, vector: Float32Array): Fragment;
  };
}

/** One signed byte a dimension. Scaling a vector to fill that range leaves its cosines alone. */
export function quantize(vector: Float32Array): Int8Array {
  const largest = vector.reduce((most, value) => Math.max(most, Math.abs(value)), 0);
  return new Int8Array(vector.map((value) => Math.round(127 * value / largest)));
}

/** Builds a fragment. Interpolated fragments are spliced in; anything else is a parameter. */
export function sql(strings: TemplateStringsArray, ...values: (Fragment | SqlValue)[]): Fragment {
  const built: Fragment = { text: strings[0], params: [] };
  values.forEach((value, index) => {
    const nested = typeof value === "object" && value !== null && "params" in value;
    built.text += (nested ? value.text : "?") + strings[index + 1];
    built.params.push(...(nested ? value.params : [value]));
  });
  return built;
}

/** SQL that the program itself wrote. Never pass it anyone else's text. */
export function raw(text: string): Fragment {
  return { text, params: [] };
}

export function join(fragments: Fragment[], separator: string): Fragment {
  return {
    text: fragments.map(({ text }) => text).join(separator),
    params: fragments.flatMap(({ params }) => params),
  };
}
