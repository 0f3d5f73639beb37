/** The members of a tool's `_meta` that bind it to a widget of the MCP Apps extension. */
import { isObject, type JsonObject } from "../platform/json.ts";

/** Predecessors of `ui.resourceUri`, which some hosts still read. */
const FLAT_URI_KEYS = ["ui/resourceUri", "openai/outputTemplate"];

export function isWidgetUri(uri: unknown): uri is string {
  return typeof uri === "string" && /^ui:\/\//i.test(uri);
}

/** Whether the tool may be called by the model, or by a widget. By default, both may. */
export function hasVisibility(meta: unknown, caller: "model" | "app"): boolean {
  const visibility = isObject(meta) && isObject(meta.ui) && meta.ui.visibility;
  return !Array.isArray(visibility) || visibility.includes(caller);
}

export function listWidgetUris(meta: unknown): string[] {
  if (!isObject(meta)) return [];
  const nestedUri = isObject(meta.ui) ? meta.ui.resourceUri : undefined;
  return [nestedUri, ...FLAT_URI_KEYS.map((key) => meta[key])].filter(isWidgetUri);
}

/** A copy of `meta` with each widget URI replaced, or removed if `mapUri` returns undefined. */
export function mapWidgetUris(
  meta: JsonObject,
  mapUri: (uri: string) => string | undefined,
): JsonObject {
  const mapMembers = (object: JsonObject, keys: string[]): JsonObject =>
    Object.fromEntries(
      Object.entries(object).flatMap(([key, value]) => {
        if (!keys.includes(key)) return [[key, value]];
        const uri = isWidgetUri(value) && mapUri(value);
        return uri ? [[key, uri]] : [];
      }),
    );
  const mapped = mapMembers(meta, FLAT_URI_KEYS);
  if (isObject(meta.ui)) mapped.ui = mapMembers(meta.ui, ["resourceUri"]);
  return mapped;
}
