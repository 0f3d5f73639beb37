import { isObject, type JsonObject, sameJson } from "../../platform/json.ts";
import { readRecord, writeRecord } from "../../store/tables/connection-records.ts";
import type { Sql } from "../../store/engine/database.ts";
import type { Connection } from "../definition.ts";
import type { Difference, ToolChange } from "../replies.ts";

const MAX_CHANGES = 200;
/** In characters of JSON. Only the history leaves a diff out: one under review is always whole. */
const MAX_KEPT_DIFF = 16_384;
const DIFF_CONTEXT_LENGTH = 200;

export function computeDiff(before: JsonObject, after: JsonObject, prefix = ""): Difference[] {
  const [olds, news] = [new Map(Object.entries(before)), new Map(Object.entries(after))];
  return [...new Set([...news.keys(), ...olds.keys()])].flatMap((key) => {
    const [path, old, next] = [prefix + key, olds.get(key), news.get(key)];
    if (isObject(old) && isObject(next)) return computeDiff(old, next, `${path}.`);
    return sameJson(old, next) ? [] : [{ path, before: old, after: next }];
  });
}

/** A widget is often one line of 500 KB, so a changed text is cut to the range that differs. */
export function computeWidgetDiff(before: JsonObject, after: JsonObject): Difference[] {
  const indexContents = (widget: JsonObject): JsonObject =>
    Array.isArray(widget.contents) ? { ...widget, contents: { ...widget.contents } } : widget;
  return computeDiff(indexContents(before), indexContents(after)).map(trimDifference);
}

function trimDifference(difference: Difference): Difference {
  const { path, before, after } = difference;
  if (typeof before !== "string" || typeof after !== "string") return difference;
  const maxLength = Math.min(before.length, after.length);
  let [prefixLength, suffixLength] = [0, 0];
  while (prefixLength < maxLength && before[prefixLength] === after[prefixLength]) prefixLength++;
  while (
    prefixLength + suffixLength < maxLength &&
    before.at(-1 - suffixLength) === after.at(-1 - suffixLength)
  ) suffixLength++;
  const [start, endOffset] = [prefixLength, suffixLength]
    .map((length) => Math.max(length - DIFF_CONTEXT_LENGTH, 0));
  const trim = (text: string): string =>
    (start ? "…" : "") + text.slice(start, text.length - endOffset) + (endOffset ? "…" : "");
  return { path, before: trim(before), after: trim(after) };
}

/** Newest first. */
export async function listToolChanges(db: Sql, { id }: Connection): Promise<ToolChange[]> {
  return await readRecord<ToolChange[]>(db, id, "changes") ?? [];
}

export async function recordToolChanges(
  db: Sql,
  connection: Connection,
  changes: Omit<ToolChange, "at">[],
): Promise<void> {
  if (changes.length === 0) return;
  const at = new Date().toISOString();
  const added = changes.slice(0, MAX_CHANGES).map(({ diff, ...change }) =>
    diff && JSON.stringify(diff).length > MAX_KEPT_DIFF
      ? { at, ...change, diff_omitted: true }
      : { at, ...change, diff }
  );
  const kept = [...added, ...await listToolChanges(db, connection)].slice(0, MAX_CHANGES);
  await writeRecord(db, connection.id, "changes", kept);
}
