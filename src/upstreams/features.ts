/** Lists and requests what an upstream has beside tools: prompts, resources and widgets. */
import pLimit from "p-limit";
import { z } from "zod";
import { isObject, type JsonObject } from "../platform/json.ts";
import { pacer } from "../platform/pace.ts";
import { checkSchema, describeIssues, jsonObject } from "../platform/validation/schema.ts";
import { decodeRawJson } from "../protocol/relayed-json.ts";
import { isWidgetUri, listWidgetUris } from "../protocol/widget-meta.ts";
import { MAX_DEFINITION_SIZE, UnusableTool } from "./definitions.ts";
import { LIST_METHODS } from "./list-methods.ts";
import { createProtocolError } from "./mcp/error-responses.ts";
import { deleteEmptyMembers } from "./results.ts";
import type { RequestOptions, ToolListing, Upstream } from "./upstream.ts";

const MAX_WIDGETS = 100;
/** In characters of JSON, for all widgets of one upstream. */
const MAX_WIDGETS_SIZE = 64 * 1024 * 1024;
/** A name or a URI that is stored must fit a database index. */
const MAX_KEY_LENGTH = 512;
const WIDGET_READ_CONCURRENCY = 4;

/** A member of the wrong type is omitted, because a client rejects a whole list for it. */
function omitIfInvalid<Schema extends z.ZodType>(
  schema: Schema,
): z.ZodCatch<z.ZodOptional<Schema>> {
  return schema.optional().catch(undefined);
}

const printableText = z.string().min(1).regex(/^[^\p{Cc}\p{Cs}]*$/u, "Not printable text");
const storedKey = printableText.max(MAX_KEY_LENGTH);
const descriptionShape = {
  title: omitIfInvalid(z.string()),
  description: omitIfInvalid(z.string()),
};
const commonShape = {
  ...descriptionShape,
  icons: omitIfInvalid(z.array(z.looseObject({ src: z.string().regex(/^(https:\/\/|data:)/i) }))),
  _meta: omitIfInvalid(jsonObject),
};
const resourceShape = {
  ...commonShape,
  name: z.string().catch(""),
  mimeType: omitIfInvalid(z.string()),
  annotations: omitIfInvalid(z.looseObject({
    audience: omitIfInvalid(z.array(z.enum(["user", "assistant"]))),
    priority: omitIfInvalid(z.number().min(0).max(1)),
    lastModified: omitIfInvalid(z.iso.datetime({ offset: true })),
  })),
};
const argumentSchema = z.looseObject({
  ...descriptionShape,
  name: z.string(),
  required: omitIfInvalid(z.boolean()),
});

const ITEM_SCHEMAS = {
  "prompts/list": z.looseObject({
    ...commonShape,
    name: storedKey,
    arguments: z.array(argumentSchema).nullish().transform((list) => list ?? undefined),
  }),
  "resources/list": z.looseObject({
    ...resourceShape,
    uri: printableText,
    size: omitIfInvalid(z.number()),
  }),
  "resources/templates/list": z.looseObject({ ...resourceShape, uriTemplate: storedKey }),
};

type FeatureListMethod = keyof typeof ITEM_SCHEMAS;
type Item<Method extends FeatureListMethod> = z.output<(typeof ITEM_SCHEMAS)[Method]>;
export type RemotePrompt = Item<"prompts/list">;
export type RemoteResource = Item<"resources/list">;
export type RemoteTemplate = Item<"resources/templates/list">;

export interface RemoteWidget extends JsonObject {
  uri: string;
  /** Its entry in `resources/list`, which a server may omit. */
  resource?: RemoteResource;
  contents: JsonObject[];
}

/** A list is undefined if its request failed. `skipped` then has the cause. */
export interface FeatureListing {
  prompts?: RemotePrompt[];
  templates?: RemoteTemplate[];
  resources?: RemoteResource[];
  /** By URI. A value is undefined if that widget could not be read. Needs `resources`. */
  widgets?: Map<string, RemoteWidget | undefined>;
  skipped: ToolListing["skipped"];
}

/** The list that a complete result of each method must have. */
const RESULT_LISTS = {
  "prompts/get": (result: JsonObject) => result.messages,
  "resources/read": (result: JsonObject) => result.contents,
  "completion/complete": ({ completion }: JsonObject) => isObject(completion) && completion.values,
};

export type FeatureMethod = keyof typeof RESULT_LISTS;

/** Returns the upstream's result, which may be an input-required result and contain `RawJson`. */
export async function sendFeatureRequest(
  upstream: Upstream,
  method: FeatureMethod,
  params: JsonObject,
  options: RequestOptions,
): Promise<JsonObject> {
  const result = await upstream.sendRequest(method, params, options);
  deleteEmptyMembers(result);
  const list = RESULT_LISTS[method](result);
  const isValid = Array.isArray(list) && (method === "completion/complete" || list.every(isObject));
  if (isValid || result.resultType === "input_required") return result;
  throw createProtocolError(`The result of ${method} from ${upstream.name} is malformed.`);
}

/** Validates each item, and adds an invalid one to `skipped` without failing the listing. */
export async function listItems<Method extends FeatureListMethod>(
  upstream: Upstream,
  method: Method,
  options: RequestOptions,
  skipped: ToolListing["skipped"] = [],
): Promise<Item<Method>[]> {
  const { member, key } = LIST_METHODS[method];
  const items = new Map<unknown, JsonObject>();
  const yieldIfDue = pacer();
  for (const definition of (await upstream.sendRequest(method, {}, options))[member] as unknown[]) {
    const item = parseItem(method, definition);
    if (typeof item !== "string") items.getOrInsert(item[key], item);
    else {
      const name = isObject(definition) ? definition[key] ?? definition.name : "";
      skipped.push({ name: `${method}: ${String(name).slice(0, MAX_KEY_LENGTH)}`, reason: item });
    }
    await yieldIfDue();
  }
  return [...items.values()] as Item<Method>[];
}

/** Returns the item, or the reason why it cannot be used. */
function parseItem(method: FeatureListMethod, definition: unknown): JsonObject | string {
  if (definition instanceof UnusableTool) return definition.reason;
  const { value, faults } = checkSchema<JsonObject>(ITEM_SCHEMAS[method], definition);
  if (faults) return describeIssues(faults);
  const text = JSON.stringify(value);
  // Parsed again, so that an omitted member is absent and not undefined.
  return text.length <= MAX_DEFINITION_SIZE
    ? JSON.parse(text)
    : `It is longer than ${MAX_DEFINITION_SIZE} characters.`;
}

/** Never rejects, so that a broken prompt or resource leaves the tools usable. */
export async function listFeatures(
  upstream: Upstream,
  { tools, capabilities = {} }: ToolListing,
  options: RequestOptions,
  describeError: (error: unknown) => string,
): Promise<FeatureListing> {
  const skipped: ToolListing["skipped"] = [];
  const skip = (name: string, error: unknown): undefined =>
    void skipped.push({ name: name.slice(0, MAX_KEY_LENGTH), reason: describeError(error) });
  const list = async <Method extends FeatureListMethod>(
    method: Method,
    capability: unknown,
  ): Promise<Item<Method>[] | undefined> =>
    capability
      ? await listItems(upstream, method, options, skipped).catch((error) => skip(method, error))
      : [];
  const [prompts, templates, resources] = await Promise.all([
    list("prompts/list", capabilities.prompts),
    list("resources/templates/list", capabilities.resources),
    list("resources/list", capabilities.resources),
  ]);
  const boundUris = capabilities.resources
    ? tools.flatMap(({ _meta }) => listWidgetUris(_meta))
    : [];
  const widgets = resources && await readWidgets(upstream, boundUris, resources, options, skip);
  return { prompts, templates, resources, widgets, skipped };
}

/** Reads the widgets at `boundUris` and those among `resources`, within one timeout. */
async function readWidgets(
  upstream: Upstream,
  boundUris: string[],
  resources: RemoteResource[],
  options: RequestOptions,
  skip: (uri: string, error: unknown) => undefined,
): Promise<FeatureListing["widgets"]> {
  const listed = new Map(
    resources.filter(({ uri }) => isWidgetUri(uri)).map((item) => [item.uri, item]),
  );
  const deadline = Date.now() + options.timeoutMs;
  let size = 0;
  const readWidget = async (uri: string, index: number): Promise<RemoteWidget> => {
    const { faults } = checkSchema(storedKey, uri);
    if (faults) throw createProtocolError(describeIssues(faults));
    if (index >= MAX_WIDGETS) {
      throw createProtocolError(`There are more than ${MAX_WIDGETS} widgets.`);
    }
    const timeoutMs = Math.max(deadline - Date.now(), 1);
    const result = await sendFeatureRequest(upstream, "resources/read", { uri }, {
      ...options,
      timeoutMs,
    });
    if (!Array.isArray(result.contents)) throw createProtocolError("The widget requires input.");
    const contents = decodeRawJson(result.contents);
    size += JSON.stringify(contents).length;
    if (size <= MAX_WIDGETS_SIZE) return { uri, resource: listed.get(uri), contents };
    throw createProtocolError(`The widgets are longer than ${MAX_WIDGETS_SIZE} characters in all.`);
  };
  const entries = await pLimit(WIDGET_READ_CONCURRENCY).map(
    new Set([...boundUris, ...listed.keys()]),
    async (uri, index) =>
      [uri, await readWidget(uri, index).catch((error) => skip(uri, error))] as const,
  );
  return new Map(entries);
}
