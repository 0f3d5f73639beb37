/**
 * Adapts a tool's JSON Schemas for a listing. A model API rejects a whole request for one schema
 * that it does not accept. Stored definitions, their hashes and validation use the original.
 */
import { canonicalJson, isObject, type JsonObject } from "../platform/json.ts";

const SUBSCHEMA_KEYWORDS = new Set([
  ...["items", "additionalItems", "unevaluatedItems", "contains", "not", "if", "then", "else"],
  ...["additionalProperties", "unevaluatedProperties", "propertyNames"],
]);
const SUBSCHEMA_LIST_KEYWORDS = new Set(["allOf", "anyOf", "oneOf", "prefixItems", "items"]);
const SUBSCHEMA_MAP_KEYWORDS = new Set(
  ["properties", "patternProperties", "dependentSchemas", "$defs", "definitions"],
);
/** The keywords for which `null` is a value, and not a serializer's way to omit one. */
const NULLABLE_KEYWORD = /^(const|default|example|x-.*)$/;

/** The keywords that the Anthropic and OpenAI APIs reject at the root of an input schema. */
export const REJECTED_ROOT_KEYWORDS = ["$ref", "allOf", "anyOf", "oneOf", "not", "enum"];
/** The entry of `$defs` that holds the keywords removed from the root. */
const ORIGINAL_ROOT = "originalRoot";
/** Bounds the work for branches that refer to each other. */
const MAX_MERGED_BRANCHES = 256;

/** PHP and Lua serialize an empty object as `[]`. */
export function isEmptyArray(value: unknown): boolean {
  return Array.isArray(value) && value.length === 0;
}

function mapValues(object: JsonObject, map: (value: unknown, key: string) => unknown): JsonObject {
  return Object.fromEntries(Object.entries(object).map(([key, value]) => [key, map(value, key)]));
}

/** Copies `schema`. `update` may modify the copy of each subschema, parents before children. */
function mapSchema(schema: JsonObject, update: (subschema: JsonObject) => void): JsonObject {
  const mapChild = (child: unknown): unknown =>
    isObject(child) ? mapSchema(child, update) : child === null || isEmptyArray(child) ? {} : child;
  const copy = { ...schema };
  update(copy);
  return mapValues(copy, (value, keyword) => {
    if (SUBSCHEMA_MAP_KEYWORDS.has(keyword)) {
      return isObject(value) ? mapValues(value, mapChild) : isEmptyArray(value) ? {} : value;
    }
    if (SUBSCHEMA_LIST_KEYWORDS.has(keyword) && Array.isArray(value) && value.length > 0) {
      return value.map(mapChild);
    }
    return SUBSCHEMA_KEYWORDS.has(keyword) ? mapChild(value) : value;
  });
}

function listRequired({ required }: JsonObject): string[] {
  return [required].flat().filter((name) => typeof name === "string");
}

function listProperties({ properties }: JsonObject): [string, unknown][] {
  return isObject(properties) ? Object.entries(properties) : [];
}

function repairKeywords(schema: JsonObject): void {
  for (const keyword in schema) {
    if (schema[keyword] === null && !NULLABLE_KEYWORD.test(keyword)) delete schema[keyword];
  }
  // Gemini's schema format has upper-case type names.
  if (typeof schema.type === "string") schema.type = schema.type.toLowerCase();
  // In draft 3, `required` is a boolean in the property's own schema.
  const flaggedNames = listProperties(schema)
    .flatMap(([name, property]) => isObject(property) && property.required === true ? [name] : []);
  const required = [...new Set([...listRequired(schema), ...flaggedNames])];
  if (required.length > 0 || Array.isArray(schema.required)) schema.required = required;
  else delete schema.required;
}

/** Corrects the serialization errors that make `schema` invalid. A valid one is copied unchanged. */
export function repairSchema(schema: JsonObject): JsonObject {
  return mapSchema(schema, repairKeywords);
}

/** The target of a `$ref` that is a JSON Pointer into `root`. */
export function resolveReference(reference: string, root: JsonObject): unknown {
  const [base, ...segments] = reference.split("/");
  if (base !== "#") return undefined;
  return segments.reduce<unknown>(
    (parent, segment) =>
      (parent as JsonObject | undefined)?.[segment.replaceAll("~1", "/").replaceAll("~0", "~")],
    root,
  );
}

/**
 * The parameters of `root` and of its branches under `keywords`, as one object schema. It accepts
 * all that `root` does. `notes` has the requirements that it cannot express.
 */
function mergeBranches(
  root: JsonObject,
  keywords: string[],
): { properties: JsonObject; required: string[]; notes: string[] } {
  const variantsByName = new Map<string, Map<string, unknown>>();
  const notes: string[] = [];
  const visitedSchemas = new Set<JsonObject>();
  let branchCount = 0;

  /** Collects the properties of `schema`, and returns the names that it always requires. */
  function visitBranch(schema: unknown): string[] {
    if (!isObject(schema) || ++branchCount > MAX_MERGED_BRANCHES) return [];
    for (const [name, property] of visitedSchemas.has(schema) ? [] : listProperties(schema)) {
      variantsByName.getOrInsertComputed(name, () => new Map())
        .set(canonicalJson(property), property);
    }
    visitedSchemas.add(schema);
    return listRequired(schema).concat(keywords.flatMap((keyword) => {
      const value = schema[keyword];
      if (typeof value === "string") return visitBranch(resolveReference(value, root));
      if (!Array.isArray(value) || keyword === "enum") return [];
      const sets = value.slice(0, MAX_MERGED_BRANCHES).map((branch) =>
        new Set(visitBranch(branch))
      );
      if (keyword === "allOf" || sets.length === 0) return sets.flatMap((set) => [...set]);
      const common = sets.reduce((all, set) => all.intersection(set));
      const choices = sets.map((set) => [...set.difference(common)].join(" and "));
      if (choices.every(Boolean)) notes.push(`Requires one of: ${choices.join("; ")}.`);
      return [...common];
    }));
  }

  const required = [...new Set(visitBranch(root))];
  const entries = variantsByName.entries().map(([name, variantsByJson]) => {
    const variants = [...variantsByJson.values()];
    return [name, variants.length === 1 ? variants[0] : { anyOf: variants }];
  });
  // The root's own schema of a property holds in every branch.
  const properties = Object.fromEntries([...entries, ...listProperties(root)]);
  return { properties, required, notes };
}

/** Replaces `keywords` at the root of `schema` with the parameters that they declare. */
function flattenRoot(schema: JsonObject, keywords: string[]): JsonObject {
  const { properties, required, notes } = mergeBranches(schema, keywords);
  const { removed = [], kept = [] } = Object.groupBy(
    Object.entries(schema),
    ([keyword]) => keywords.includes(keyword) ? "removed" : "kept",
  );
  const flattened: JsonObject = { ...Object.fromEntries(kept), properties };
  if (required.length > 0) flattened.required = required;
  if (notes.length > 0) {
    flattened.description = [schema.description ?? [], [...new Set(notes)]].flat().join(" ");
  }
  const pointsIntoRemoved = (reference: unknown): reference is string =>
    typeof reference === "string" && removed.some(([key]) => reference.startsWith(`#/${key}/`));
  let isReferenced = false;
  const redirectReference = (subschema: JsonObject): void => {
    if (!pointsIntoRemoved(subschema.$ref)) return;
    subschema.$ref = `#/$defs/${ORIGINAL_ROOT}${subschema.$ref.slice(1)}`;
    isReferenced = true;
  };
  const result = mapSchema(flattened, redirectReference);
  if (!isReferenced) return result;
  const original = mapSchema(Object.fromEntries(removed), redirectReference);
  return { ...result, $defs: { ...result.$defs as object, [ORIGINAL_ROOT]: original } };
}

/**
 * An input schema that model APIs accept: repaired, with `properties`, with `items` for every
 * array, and without `rootKeywords` at its root.
 */
export function adaptInputSchema(
  schema: JsonObject,
  rootKeywords = REJECTED_ROOT_KEYWORDS,
): JsonObject {
  const adapted = mapSchema(schema, (subschema) => {
    repairKeywords(subschema);
    if ([subschema.type].flat().includes("array")) subschema.items ??= {};
  });
  adapted.properties ??= {};
  const needsFlattening = rootKeywords.some((keyword) => keyword in adapted);
  return needsFlattening ? flattenRoot(adapted, rootKeywords) : adapted;
}

/** Returns an encoder that adapts a definition's schemas once, for every list that contains it. */
export function createDefinitionEncoder<Definition extends object>(
  encode: (definition: Definition) => object,
): (definition: Definition) => object {
  const encodedDefinitions = new WeakMap<Definition, object>();
  return (definition) => encodedDefinitions.getOrInsertComputed(definition, encode);
}
