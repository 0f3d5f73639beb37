/** Translates a comparison into the sort keys that its matches can have. */
import { normalizeTimestamp, parseEpochSeconds } from "../../platform/dates.ts";
import {
  type Comparison,
  type Field,
  type Scalar,
  SORTED_CHARACTERS,
  type SortKey,
} from "../engine/dialect.ts";
import { isBytewiseLess } from "../nodes/scans.ts";

/** Inclusive. An absent bound is infinite. */
export interface KeyRange {
  min?: SortKey;
  max?: SortKey;
}

/** An offset moves a timestamp by less than a day. */
const DATE_MARGIN_SECONDS = 2 * 24 * 60 * 60;
const SORTED_PREFIX = new RegExp(`^[^\\0]{0,${SORTED_CHARACTERS}}`, "u");
/** Every number sorts below this key, and no string does. */
const MIN_STRING = "";

export function isSingleKey({ min, max }: KeyRange): boolean {
  return min !== undefined && min === max;
}

export function isKeyLess(a: SortKey, b: SortKey): boolean {
  if (typeof a === "number") return typeof b === "string" || a < b;
  return typeof b === "string" && isBytewiseLess(a, b);
}

/** Undefined if the ranges are disjoint. */
export function intersectKeyRanges(a: KeyRange, b: KeyRange): KeyRange | undefined {
  const min = a.min === undefined || b.min !== undefined && isKeyLess(a.min, b.min) ? b.min : a.min;
  const max = a.max === undefined || b.max !== undefined && isKeyLess(b.max, a.max) ? b.max : a.max;
  return min !== undefined && max !== undefined && isKeyLess(max, min) ? undefined : { min, max };
}

function getSortedPrefix(text: string): string {
  return SORTED_PREFIX.exec(text.toWellFormed())![0];
}

/** Undefined for a truncated string that may be a date, which each database reads its own way. */
function computeSortKey(field: Field, value: Exclude<Scalar, null>): SortKey | undefined {
  if (typeof value !== "string") return Number(value);
  if ("column" in field) return value.toWellFormed();
  const prefix = getSortedPrefix(value);
  if (!/^\d{4}-\d\d-\d\d/.test(prefix)) return prefix;
  if (prefix !== value) return undefined;
  const seconds = field.isDate ? parseEpochSeconds(value) : null;
  return seconds ?? (value[10] === "T" ? normalizeTimestamp(value) : value);
}

/** Moves a bound outwards until no timestamp within it can sort beyond it once it is in UTC. */
function widenTextBound(text: string, direction: -1 | 1): string {
  if (!/^\d/.test(text)) return getSortedPrefix(text);
  const year = Number(/^\d{4}/.exec(text)?.[0]);
  if (!(year > 1 && year < 9998)) return direction < 0 ? "0" : ":";
  const seconds = parseEpochSeconds(text.slice(0, 10));
  return seconds === null
    ? String(year + 2 * direction).padStart(4, "0")
    : new Date((seconds + direction * DATE_MARGIN_SECONDS) * 1000).toISOString().slice(0, 10);
}

function listBoundedRanges(field: Field, bound: SortKey, isLower: boolean): KeyRange[] {
  const limitNumbers = (limit?: number): KeyRange =>
    isLower ? { min: limit, max: MIN_STRING } : { max: limit ?? MIN_STRING };
  if ("column" in field) return [{ [isLower ? "min" : "max"]: computeSortKey(field, bound) }];
  if (typeof bound === "number") return [limitNumbers(bound)];
  const widened = widenTextBound(bound, isLower ? -1 : 1);
  const strings = isLower ? { min: widened } : { min: MIN_STRING, max: widened };
  // In a date index, a string that is a date has a numeric key.
  return field.isDate
    ? [limitNumbers(parseEpochSeconds(widened) ?? undefined), strings]
    : [strings];
}

/**
 * The keys, in an index of `field`, of a superset of the values that pass `comparison`. Undefined
 * if any node may pass it.
 */
export function listKeyRanges(field: Field, { op, value }: Comparison): KeyRange[] | undefined {
  switch (op) {
    case "eq":
    case "in": {
      const keys = [value].flat().map((item) =>
        item === null ? undefined : computeSortKey(field, item)
      );
      if (keys.includes(undefined)) return undefined;
      return [...new Set(keys)].map((key) => ({ min: key, max: key }));
    }
    case "lt":
    case "lte":
      return listBoundedRanges(field, value, false);
    case "gt":
    case "gte":
      return listBoundedRanges(field, value, true);
  }
}
