import { LRUCache } from "lru-cache";
import { normalizeTimestamp, parseEpochSeconds } from "../../platform/dates.ts";
import type { SqlValue } from "../engine/query-runner.ts";
import {
  type Comparison,
  type Dialect,
  type Field,
  type Fragment,
  type IndexDialect,
  join,
  type JsonType,
  NODE_COLUMNS,
  ORDERINGS,
  quantize,
  raw,
  type Scalar,
  SORTED_CHARACTERS,
  sql,
} from "../engine/dialect.ts";
import { buildIndexTables } from "../indexes/schema.ts";
import { buildFoldedPattern } from "../nodes/folded-pattern.ts";

/** A JSON value in SQL: its content, and the name of its JSON type. */
interface Operand {
  value: Fragment;
  type: Fragment;
}

/** SQLite would read a lone surrogate as bytes that no parameter equals, and no cursor can carry. */
function wellFormedJson(json: unknown): string {
  return String(json).replace(/\\\\|(\\ud[89a-f]..)/g, (found, lone) => lone ? "\\ufffd" : found);
}

const foldedPatterns = new LRUCache<string, RegExp>({
  max: 32,
  memoMethod: (substring) => new RegExp(buildFoldedPattern(substring), "u"),
});

/** The user-defined functions that this dialect's SQL calls. */
export const SQL_FUNCTIONS: Record<string, (...args: unknown[]) => SqlValue> = {
  well_formed_json: wellFormedJson,
  epoch_seconds: (value) => typeof value === "string" ? parseEpochSeconds(value) : null,
  normalize_timestamp: (text) => normalizeTimestamp(String(text)),
  matches_folded: (text, substring) =>
    Number(foldedPatterns.memo(String(substring)).test(String(text))),
};

/** The results of `json_type` and `typeof`. */
const TYPE_NAMES: Record<JsonType, string> = {
  string: "'text'",
  number: "'integer', 'real'",
  boolean: "'true', 'false'",
  array: "'array'",
  object: "'object'",
};

const PROPERTIES = raw(
  "iif(instr(n.properties, '\\ud'), well_formed_json(n.properties), n.properties)",
);

function jsonPath(keys: string[]): string {
  return `$${keys.map((key) => `.${JSON.stringify(key.toWellFormed())}`).join("")}`;
}

function operand(field: Field): Operand {
  if ("column" in field) {
    return { value: raw(`n.${field.column}`), type: raw(`typeof(n.${field.column})`) };
  }
  const path = jsonPath(field.keys);
  return { value: sql`(${PROPERTIES} ->> ${path})`, type: sql`json_type(${PROPERTIES}, ${path})` };
}

/**
 * `subject` passes `test` and has the type of `sample`: SQLite reads `true` as 1 and an array as
 * text. Numbers compare as doubles, which is what they were when they were written.
 */
function typed({ value, type }: Operand, sample: string | number, test: Fragment): Fragment {
  return typeof sample === "string"
    ? sql`${value} ${test} AND ${type} = 'text'`
    : sql`${value} + 0.0 ${test} AND ${type} IN ('integer', 'real')`;
}

function isOneOf(subject: Operand, candidates: Scalar[]): Fragment {
  const tests: Fragment[] = [];
  const strings = candidates.filter((value) => typeof value === "string");
  for (const values of [strings, candidates.filter((value) => typeof value === "number")]) {
    if (values.length === 0) continue;
    const list = join(values.map((value) => sql`${value}`), ", ");
    tests.push(typed(subject, values[0], sql`IN (${list})`));
  }
  for (const flag of [true, false]) {
    if (candidates.includes(flag)) tests.push(sql`${subject.type} = ${String(flag)}`);
  }
  if (candidates.includes(null)) tests.push(sql`${subject.value} IS NULL`);
  return tests.length === 0 ? raw("0") : sql`(${join(tests, " OR ")})`;
}

function contains(field: Field, expected: string): Fragment {
  const { value, type } = operand(field);
  const inText = sql`${type} = 'text' AND instr(${value}, ${expected}) > 0`;
  if ("column" in field) return inText;
  return sql`(${inText} OR ${type} = 'array' AND EXISTS (
    SELECT 1 FROM json_each(${PROPERTIES}, ${jsonPath(field.keys)}) item
    WHERE item.value = ${expected}))`;
}

/** ASCII text, which has as many bytes as characters, needs no call into JavaScript. */
function containsFolded({ value }: Operand, substring: string): Fragment {
  return sql`(SELECT CASE WHEN octet_length(text) > length(text)
    THEN matches_folded(text, ${substring}) ELSE instr(lower(text), ${substring}) END
    FROM (SELECT ${value} AS text LIMIT 1 OFFSET 0))`;
}

function compare(field: Field, { op, value }: Comparison): Fragment {
  const subject = operand(field);
  switch (op) {
    case "eq":
      return isOneOf(subject, [value]);
    case "ne":
      return sql`${isOneOf(subject, [value])} IS NOT TRUE`;
    case "in":
      return isOneOf(subject, value);
    case "contains":
      return contains(field, value);
    case "containsFolded":
      return containsFolded(subject, value);
    case "hasType":
      return sql`${subject.type} IN (${raw(TYPE_NAMES[value])})`;
    default:
      return typed(subject, value, sql`${raw(ORDERINGS[op])} ${value}`);
  }
}

function parseEpochSecondsSql(value: Fragment): Fragment {
  return sql`epoch_seconds(${value} || '')`;
}

function buildSortKey(value: Fragment): Fragment {
  const prefix = sql`substr(${value}, 1, ${raw(String(SORTED_CHARACTERS))})`;
  // As a real, since the driver refuses to read an integer that a double cannot hold.
  return sql`CASE typeof(${value})
    WHEN 'text' THEN iif(${value} GLOB '????-??-??T*', normalize_timestamp(${prefix}), ${prefix})
    ELSE ${value} + 0.0 END`;
}

function buildDateSortKey(value: Fragment): Fragment {
  return sql`coalesce(${parseEpochSecondsSql(value)}, ${buildSortKey(value)})`;
}

function sortValue(field: Field): Fragment {
  const { value } = operand(field);
  if ("column" in field) return value;
  return field.isDate ? buildDateSortKey(value) : buildSortKey(value);
}

/** LIMIT and OFFSET keep a subquery from being flattened, so its expressions run once. */
function selectEntries(source: string): string {
  const columns = NODE_COLUMNS.map((column) => `WHEN '${column}' THEN n.${column}`).join(" ");
  const value = raw("value");
  return `SELECT * FROM (
      SELECT id, node_type, CASE WHEN column_name <> '' THEN value
        WHEN is_date THEN ${buildDateSortKey(value).text}
        ELSE ${buildSortKey(value).text} END AS sort_key, path, key
      FROM (
        SELECT i.id, i.column_name, i.is_date, iif(i.by_type, n.node_type, '') AS node_type,
          CASE i.column_name ${columns}
            ELSE ${PROPERTIES.text} ->> ('$.' || json_quote(i.property)) END AS value,
          n.path, n.key
        FROM ${source} LIMIT -1 OFFSET 0)
      LIMIT -1 OFFSET 0)
    WHERE sort_key IS NOT NULL`;
}

const indexes: IndexDialect = {
  schema: buildIndexTables({
    id: "INTEGER PRIMARY KEY AUTOINCREMENT",
    text: "TEXT",
    // This column affinity converts no value.
    sortKey: "BLOB",
    entryTableOptions: "WITHOUT ROWID",
  }),
  selectEntries,
  // A trigger that calls a function gives each statement a savepoint, even with OR FAIL.
  hasTriggers: false,
  deleteEntries: `DELETE FROM index_entries WHERE (index_id, node_type, value, path, node_key) IN (
    SELECT * FROM index_entries WHERE index_id = ? LIMIT ? + 0)`,
  encodeSortKey: (_field, key) => key,
  expandNodeKeys: (keys) => sql`json_each(${JSON.stringify(keys)}) k`,
  joinNode: (key) => `CROSS JOIN nodes n NOT INDEXED ON n.key = ${key}`,
};

/** A query that names this function needs sqlite-vec. */
export const VECTOR_DISTANCE = "vec_distance_cosine";

function encodeVector(vector: Float32Array): Uint8Array {
  return new Uint8Array(quantize(vector).buffer);
}

export const REMOVE_DOCUMENT = "DELETE FROM search_index WHERE rowid = ?";

export const sqliteDialect: Dialect = {
  types: { serialKey: "INTEGER PRIMARY KEY", bytewiseText: "TEXT", bytes: "BLOB" },
  derivedNodeColumns: "",
  // Otherwise each statement has a savepoint, whose release walks the write's whole journal.
  insert: "INSERT OR FAIL",
  update: "UPDATE OR FAIL",
  usingIndex: (name) => `INDEXED BY ${name}`,
  compare,
  sortValue,
  extractEpochSeconds: (keys) => parseEpochSecondsSql(operand({ keys }).value),
  expandKeys: (keys) => sql`json_each(${PROPERTIES}, ${jsonPath(keys)}) entry`,
  indexes,
  search: {
    // Terms arrive folded and split, so the tokenizer only has to cut at spaces.
    schema: `CREATE VIRTUAL TABLE search_index USING fts5(
      title, body, content = '', contentless_delete = 1, tokenize = "ascii tokenchars '_'")`,
    put: (db, { key, title, body }) =>
      db.send("INSERT INTO search_index (rowid, title, body) VALUES (?, ?, ?)", [key, title, body]),
    remove: (db, key) => db.send(REMOVE_DOCUMENT, [key]),
    matching: (terms) =>
      sql`SELECT rowid AS key, -bm25(search_index, 3, 1) AS score FROM search_index
        WHERE search_index MATCH ${terms.map((term) => `"${term}"`).join(" ")}`,
  },
  vectors: {
    type: "BLOB",
    encode: encodeVector,
    decode: (stored) => new Float32Array(new Int8Array(stored as Uint8Array)),
    similarity: (column, vector) =>
      sql`1 - ${raw(VECTOR_DISTANCE)}(vec_int8(${column}), vec_int8(${encodeVector(vector)}))`,
  },
};
