import { Buffer } from "node:buffer";
import { DATE_PATTERN, MAX_TIMESTAMP, MIN_TIMESTAMP } from "../../platform/dates.ts";
import {
  type Comparison,
  type Field,
  type Fragment,
  join,
  NODE_COLUMNS,
  ORDERINGS,
  raw,
  type Scalar,
  SORTED_CHARACTERS,
  type SortKey,
  sql,
} from "../engine/dialect.ts";
import { buildFoldedPattern } from "../nodes/folded-pattern.ts";
import { storableJson } from "./values.ts";

/** `properties` stays text, as jsonb would reorder its keys. Filters read this copy. */
export const DOCUMENT_COLUMN: string = `document JSONB
  GENERATED ALWAYS AS ((${storableJson("properties")})::jsonb) STORED`;

/** With a text key, `->` never indexes an array, as `#>` would. */
function descend(root: string, keys: string[]): Fragment {
  return sql`(${join([raw(root), ...keys.map((key) => sql`${key}::text`)], " -> ")})`;
}

function jsonOf(field: Field): Fragment {
  return "column" in field ? raw(`to_jsonb(n.${field.column})`) : descend("n.document", field.keys);
}

function textOf(json: Fragment): Fragment {
  return sql`(${json} #>> '{}') COLLATE "C"`;
}

function literal(value: Scalar): Fragment {
  return typeof value === "string"
    ? sql`to_jsonb(${value}::text)`
    : sql`${JSON.stringify(value)}::jsonb`;
}

/** Compared as it stands, such a column can use its index. */
function textColumn(field: Field): Fragment | undefined {
  return "column" in field && field.column !== "version" ? raw(`n.${field.column}`) : undefined;
}

function isOneOf(field: Field, candidates: Scalar[]): Fragment {
  const column = textColumn(field);
  const list = column
    ? candidates.filter((value) => typeof value === "string").map((value) => sql`${value}`)
    : candidates.map(literal);
  if (list.length === 0) return raw("false");
  return sql`${column ?? sql`coalesce(${jsonOf(field)}, 'null')`} IN (${join(list, ", ")})`;
}

/** Evaluates `value` once, as `name` in `body`. OFFSET keeps the planner from inlining it. */
function bindValue(name: string, value: Fragment, body: Fragment): Fragment {
  return sql`(SELECT ${body} FROM (SELECT ${value} AS ${raw(name)} OFFSET 0) binding)`;
}

function contains(json: Fragment, expected: string): Fragment {
  return sql`(${json} @> jsonb_build_array(${literal(expected)})
    OR jsonb_typeof(${json}) = 'string' AND strpos(${textOf(json)}, ${expected}) > 0)`;
}

/** In the "C" collation, `lower` folds exactly the ASCII letters. */
function containsFolded(json: Fragment, substring: string): Fragment {
  return bindValue(
    "content",
    textOf(json),
    sql`CASE WHEN octet_length(content) > length(content)
      THEN content ~ ${buildFoldedPattern(substring)}
      ELSE strpos(lower(content), ${substring}) > 0 END`,
  );
}

/** These two read a value bound as `date`. */
const IS_DATE = raw(`date ~ '${DATE_PATTERN.source}' AND date >= '0001'`);
/** Avoids `timestamptz`, which reads the session's time zone and refuses offsets over 15:59. */
const UTC_TIMESTAMP = raw(`CASE WHEN date LIKE '%T%+__:__' OR date LIKE '%T%-__:__'
  THEN left(left(date, -6), 26)::timestamp - right(date, 6)::interval
  ELSE left(date, 26)::timestamp END`);

function parseEpochSecondsSql(json: Fragment): Fragment {
  return bindValue(
    "date",
    textOf(json),
    sql`CASE WHEN ${IS_DATE} THEN date_part('epoch', ${UTC_TIMESTAMP}) END`,
  );
}

export function extractEpochSeconds(keys: string[]): Fragment {
  return parseEpochSecondsSql(jsonOf({ keys }));
}

/** The SQL equivalent of `normalizeTimestamp`. */
function normalizeTimestamp(text: Fragment): Fragment {
  const clamped = sql`least(greatest(${UTC_TIMESTAMP}, ${raw(`'${MIN_TIMESTAMP}'`)}),
    ${raw(`'${MAX_TIMESTAMP}'`)})`;
  return bindValue(
    "date",
    text,
    sql`CASE WHEN ${IS_DATE} THEN to_char(${clamped}, 'YYYY-MM-DD"T"HH24:MI:SS.US') ELSE date END`,
  );
}

export function expandKeys(keys: string[]): Fragment {
  const json = jsonOf({ keys });
  return sql`jsonb_object_keys(CASE jsonb_typeof(${json}) WHEN 'object' THEN ${json} END) entry (key)`;
}

export function compare(field: Field, { op, value }: Comparison): Fragment {
  const json = jsonOf(field);
  switch (op) {
    case "eq":
      return isOneOf(field, [value]);
    case "ne":
      return sql`NOT (${isOneOf(field, [value])})`;
    case "in":
      return isOneOf(field, value);
    case "contains":
      return contains(json, value);
    case "containsFolded":
      return containsFolded(json, value);
    case "hasType":
      return sql`jsonb_typeof(${json}) = ${value}`;
  }
  const ordering = raw(ORDERINGS[op]);
  if (typeof value === "number") {
    return sql`jsonb_typeof(${json}) = 'number' AND ${json} ${ordering} ${literal(value)}`;
  }
  const column = textColumn(field);
  return column
    ? sql`${column} ${ordering} ${value}`
    : sql`jsonb_typeof(${json}) = 'string' AND ${textOf(json)} ${ordering} ${value}`;
}

/** The bits of a double sort as the number does, once those of a negative one are inverted. */
function numberKey(number: Fragment): Fragment {
  const bits = sql`encode(float8send(${number}::float8), 'hex')`;
  return sql`CASE WHEN ${number}::float8 >= 0 THEN '1' || ${bits}
    ELSE '0' || translate(${bits}, '0123456789abcdef', 'fedcba9876543210') END`;
}

/** Ends at the first U+0000, as in SQLite, and never in the middle of an escape. */
function textKey(text: Fragment): Fragment {
  const plain = sql`replace(split_part(${text}, E'\\x01\\x01', 1), E'\\x01\\x02', E'\\x01')`;
  const prefix = sql`left(${plain}, ${raw(String(SORTED_CHARACTERS))})`;
  return sql`'2' || replace(${prefix}, E'\\x01', E'\\x01\\x02')`;
}

/** The properties with their keys in the order in which they were written. */
const WRITTEN_PROPERTIES = `(${storableJson("n.properties")})::json`;

/** A column has one type, so numbers and strings both become text, with the numbers first. */
function buildSortKey(json: Fragment, asWritten: Fragment): Fragment {
  return sql`(CASE coalesce(jsonb_typeof(${json}), 'null') WHEN 'null' THEN NULL
    WHEN 'number' THEN ${numberKey(json)}
    WHEN 'boolean' THEN ${numberKey(sql`${json}::boolean::integer`)}
    WHEN 'string' THEN CASE WHEN ${textOf(json)} LIKE '____-__-__T%'
      THEN ${textKey(normalizeTimestamp(textOf(json)))} ELSE ${textKey(textOf(json))} END
    ELSE ${textKey(textOf(asWritten))} END COLLATE "C")`;
}

/** NULL unless `json` is a date. */
function buildDateKey(json: Fragment): Fragment {
  return bindValue("seconds", parseEpochSecondsSql(json), numberKey(raw("seconds")));
}

export function sortValue(field: Field): Fragment {
  if ("column" in field) return textColumn(field) ?? sql`(${numberKey(raw("n.version"))})`;
  const json = jsonOf(field);
  const sortKey = buildSortKey(json, descend(WRITTEN_PROPERTIES, field.keys));
  return field.isDate ? sql`(coalesce(${buildDateKey(json)}, ${sortKey}) COLLATE "C")` : sortKey;
}

/** `sortValue` for the field of the index aliased `i`. */
export function buildIndexedSortValue(): string {
  const json = raw("(n.document -> i.property)");
  const columns = NODE_COLUMNS.map((column) =>
    `WHEN '${column}' THEN ${sortValue({ column }).text}`
  );
  return `CASE i.column_name ${columns.join(" ")} ELSE coalesce(
    CASE WHEN i.is_date = 1 THEN ${buildDateKey(json).text} END,
    ${buildSortKey(json, raw(`(${WRITTEN_PROPERTIES} -> i.property)`)).text}) END`;
}

/** The JavaScript equivalent of `numberKey` and of the prefix that `textKey` adds. */
export function encodeSortKey(field: Field, key: SortKey): string {
  if (typeof key === "string") return "column" in field ? key : `2${key}`;
  const bits = Buffer.alloc(8);
  // Adding zero turns -0 into 0, as JSON does.
  bits.writeDoubleBE(key + 0);
  if (key < 0) bits.set(bits.map((byte) => ~byte));
  return `${key < 0 ? 0 : 1}${bits.toString("hex")}`;
}
