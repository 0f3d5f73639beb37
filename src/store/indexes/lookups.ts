/** Finds the index lookups that can stand in for a predicate. */
import type { Field, Scalar } from "../engine/dialect.ts";
import type { Predicate } from "../nodes/predicate.ts";
import type { PropertyIndex } from "./definitions.ts";
import { intersectKeyRanges, isSingleKey, type KeyRange, listKeyRanges } from "./key-ranges.ts";

export interface IndexRange extends KeyRange {
  index: PropertyIndex;
}

/** Ranges that together have an entry for every node that passes a predicate, and maybe others. */
export type Lookup = IndexRange[];

/** A lookup that the table's own unique indexes serve. */
export interface UniqueLookup {
  column: "id" | "path";
  values: Scalar[];
}

type Joiner = "AND" | "OR";
type FieldTest = Extract<Predicate, { field: Field }>;

/** Intersecting two lists costs the product of their lengths. */
const MAX_INTERSECTED_PAIRS = 2000;

/** Whether the fields name the same value, however they compare it. */
function isSameField(a: Field, b: Field): boolean {
  if ("column" in a) return "column" in b && a.column === b.column;
  return "keys" in b && a.keys.length === b.keys.length && a.keys[0] === b.keys[0];
}

function isDateField(field: Field): boolean {
  return "keys" in field && field.isDate === true;
}

/** The first of `indexes` whose order is that of `field`. */
export function findSortIndex(
  indexes: readonly PropertyIndex[],
  field: Field,
): PropertyIndex | undefined {
  return indexes.find((index) =>
    isSameField(index.field, field) && isDateField(index.field) === isDateField(field)
  );
}

/** Undefined unless all of `lookup` is in one index. */
export function getSoleIndex(lookup: Lookup): PropertyIndex | undefined {
  return lookup.every(({ index }) => index === lookup[0].index) ? lookup[0]?.index : undefined;
}

/** Replaces the lookups in one index with their intersection. */
function intersectLookups(lookups: Lookup[]): Lookup[] {
  const groups = Map.groupBy(lookups, (lookup) => getSoleIndex(lookup) ?? lookup);
  return [...groups.values()].map((group) =>
    group.reduce((first, second) =>
      first.length * second.length > MAX_INTERSECTED_PAIRS
        ? first
        : first.flatMap((a) =>
          second.flatMap((b) => {
            const range = intersectKeyRanges(a, b);
            return range ? { ...range, index: a.index } : [];
          })
        )
    )
  );
}

/** Guesses which lookup has the fewest entries. A node type is the least selective test. */
function selectNarrowest(lookups: Lookup[]): Lookup {
  const selective = lookups.filter((lookup) =>
    !lookup.some(({ index }) => isSameField(index.field, { column: "node_type" }))
  );
  return selective.find((lookup) => lookup.every(isSingleKey)) ?? selective[0] ?? lookups[0];
}

/** Each of the lookups suffices alone. Of two `indexes` that fit a field, the first is used. */
export function listLookups(indexes: readonly PropertyIndex[], predicate: Predicate): Lookup[] {
  if (typeof predicate === "boolean") return predicate ? [] : [[]];
  if ("field" in predicate) {
    const { field, comparison } = predicate;
    // A comparison by time needs a date index. Either kind serves any other.
    const index = findSortIndex(indexes, "keys" in field ? { ...field, isDate: true } : field) ??
      findSortIndex(indexes, field);
    const ranges = index && listKeyRanges(index.field, comparison);
    return ranges ? [ranges.map((range) => ({ ...range, index }))] : [];
  }
  if (!("parts" in predicate)) return [];
  const alternatives = predicate.parts.map((part) => listLookups(indexes, part));
  if (predicate.joiner === "AND") return intersectLookups(alternatives.flat());
  if (alternatives.some((lookups) => lookups.length === 0)) return [];
  return [alternatives.flatMap(selectNarrowest)];
}

/** The comparisons that `predicate` reaches through `joiners` alone. */
function listComparisons(predicate: Predicate, joiners: Joiner[]): FieldTest[] {
  if (typeof predicate === "boolean") return [];
  if ("field" in predicate) return [predicate];
  return "parts" in predicate && joiners.includes(predicate.joiner)
    ? predicate.parts.flatMap((part) => listComparisons(part, joiners))
    : [];
}

function isUniqueColumn(field: Field): field is { column: UniqueLookup["column"] } {
  return "column" in field && (field.column === "id" || field.column === "path");
}

/** The fields whose comparisons in `predicate` an index could serve, but the table's own cannot. */
export function listComparedFields(predicate: Predicate, joiners: Joiner[]): Field[] {
  return listComparisons(predicate, joiners)
    .filter(({ field, comparison }) => !isUniqueColumn(field) && listKeyRanges(field, comparison))
    .map(({ field }) => field);
}

export function findUniqueLookup(predicate: Predicate = true): UniqueLookup | undefined {
  for (const { field, comparison: { op, value } } of listComparisons(predicate, ["AND"])) {
    if (op === "in" && isUniqueColumn(field)) return { column: field.column, values: value };
  }
}
