import { RE2JS } from "re2js";
import { isEmptyArgument } from "../../platform/validation/empty-arguments.ts";
import { digitsOf, isObject, type JsonObject, keepDigits, parseJson } from "../../platform/json.ts";
import { adaptInputSchema, resolveReference } from "../../protocol/tool-schemas.ts";
import { createInjectedKeyRemover } from "./injected-keys.ts";

/** Resolves `$ref`, `anyOf` and `oneOf`. An alternative that cannot be resolved is `{}`. */
function listAlternatives(schema: unknown, root: JsonObject, depth = 0): JsonObject[] {
  if (!isObject(schema) || depth > 4) return [{}];
  if (schema.type !== undefined) return [schema];
  if (typeof schema.$ref === "string") {
    return listAlternatives(resolveReference(schema.$ref, root), root, depth + 1);
  }
  // Generators for draft 7 wrap a `$ref` in `allOf`, to give it a description.
  const { anyOf, oneOf, allOf } = schema;
  const choices = anyOf ?? oneOf ?? (Array.isArray(allOf) && allOf.length === 1 && allOf);
  return Array.isArray(choices) && choices.length <= 8
    ? choices.flatMap((choice) => listAlternatives(choice, root, depth + 1))
    : [schema];
}

function acceptsEmpty(schema: JsonObject, value: "" | null): boolean {
  const { type, enum: choices, minLength, pattern, format } = schema;
  if (type !== undefined && ![type].flat().includes(value === null ? "null" : "string")) {
    return false;
  }
  if (Array.isArray(choices)) return choices.includes(value);
  if ("const" in schema) return schema.const === value;
  if (value === null) return true;
  return !minLength && !format && (typeof pattern !== "string" || matchesEmpty(pattern));
}

/** RE2 cannot backtrack on this thread. A `pattern` that it refuses is left to validation. */
function matchesEmpty(pattern: string): boolean {
  try {
    return RE2JS.compile(pattern).matcher("").find();
  } catch {
    return true;
  }
}

interface Parameter {
  alternatives: JsonObject[];
  types: Set<unknown>;
  isRequired: boolean;
}

/** Returns the lookup of a parameter by name. It analyzes each on first use, as `schema` is listed. */
function createParameterLookup(schema: JsonObject): (name: string) => Parameter | undefined {
  const parameters = new Map<string, Parameter>();
  let root: JsonObject | undefined;
  function analyzeParameter(name: string): Parameter {
    const { properties, required } = root!;
    const alternatives = listAlternatives((properties as JsonObject)[name], root!);
    const types = new Set(alternatives.flatMap(({ type = "string" }) => type));
    return { alternatives, types, isRequired: Array.isArray(required) && required.includes(name) };
  }
  return (name) => {
    root ??= adaptInputSchema(schema);
    if (!Object.hasOwn(root.properties as JsonObject, name)) return undefined;
    return parameters.getOrInsertComputed(name, analyzeParameter);
  };
}

/** `text` parsed, if `parameter` accepts its JSON type and no string. Otherwise `text` itself. */
function parseJsonArgument(
  text: string,
  parameter: Parameter | undefined,
  parseLongNumber?: (digits: string) => unknown,
): unknown {
  if (!parameter || parameter.types.has("string")) return text;
  try {
    const value = parseJson(text, parseLongNumber);
    const type = getJsonType(value);
    const { types } = parameter;
    return types.has(type) || (type === "number" && types.has("integer")) ? value : text;
  } catch {
    return text;
  }
}

function getJsonType(value: unknown): string {
  if (digitsOf(value)) return "number";
  return Array.isArray(value) ? "array" : value === null ? "null" : typeof value;
}

/**
 * Returns a function that undoes, in place, what clients do to arguments. It removes injected
 * keys, and an empty optional argument that `schema` does not accept. It parses an object, array,
 * number or boolean that was sent as a string of JSON, where `schema` does not accept a string.
 */
export function compileArgumentCoercion(schema: JsonObject): (args: JsonObject) => JsonObject {
  const removeInjectedKeys = createInjectedKeyRemover(schema);
  const findParameter = createParameterLookup(schema);
  return (args) => {
    removeInjectedKeys(args);
    for (const name in args) {
      const [value, parameter] = [args[name], findParameter(name)];
      if (isEmptyArgument(value) && parameter?.isRequired === false) {
        if (!parameter.alternatives.some((alternative) => acceptsEmpty(alternative, value))) {
          delete args[name];
        }
      } else if (typeof value === "string") args[name] = parseJsonArgument(value, parameter);
    }
    return args;
  };
}

const parameterLookups = new WeakMap<JsonObject, ReturnType<typeof createParameterLookup>>();

/**
 * Parses, in place, the arguments of an upstream's tool that were sent as strings of JSON. It
 * removes none: an upstream may accept more than `schema` declares, such as `null` to clear a field.
 */
export function coerceUpstreamArguments<T>(schema: JsonObject, args: T): T {
  if (!isObject(args)) return args;
  const findParameter = parameterLookups.getOrInsertComputed(schema, createParameterLookup);
  for (const name in args) {
    const value = args[name];
    if (typeof value !== "string") continue;
    (args as JsonObject)[name] = parseJsonArgument(value, findParameter(name), keepDigits);
  }
  return args;
}
