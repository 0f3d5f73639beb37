/** Headers that repeat a value of the body, so that a proxy can route without parsing it. */
import { Buffer } from "node:buffer";
import { invalid, quote } from "../platform/errors.ts";
import { digitsOf, isObject, type JsonObject } from "../platform/json.ts";
import { RPC } from "./constants.ts";
import { RpcError } from "./json-rpc.ts";

/** The parameter that the `Mcp-Name` header mirrors, by method. */
export const NAME_PARAMETERS: ReadonlyMap<string, string> = new Map([
  ["tools/call", "name"],
  ["resources/read", "uri"],
  ["prompts/get", "name"],
]);

/** An argument that a 2026-07-28 client must repeat in a header, by `x-mcp-header` in its schema. */
export interface HeaderParameter {
  header: string;
  keys: string[];
  schema: JsonObject;
}

export type HeaderValue = string | number | boolean;

const HEADER_KEYWORD = "x-mcp-header";

const HEADER_TOKEN = /^[\w!#$%&'*+.^`|~-]+$/;

const HEADER_TYPES = new Set<unknown>(["string", "integer", "boolean"]);
/** Keywords whose value is data, and keywords whose value maps names to schemas. */
const DATA_KEYWORDS = new Set(["const", "default", "enum", "example", "examples"]);
const MAP_KEYWORDS = /^(properties|patternProperties|dependentSchemas|definitions|\$defs)$/;

export function listHeaderParameters(schema: JsonObject, keys: string[] = []): HeaderParameter[] {
  return Object.entries(isObject(schema.properties) ? schema.properties : {}).flatMap(
    ([key, property]) => {
      if (!isObject(property)) return [];
      const name = property[HEADER_KEYWORD];
      return typeof name === "string" && HEADER_TOKEN.test(name)
        ? [{ header: `Mcp-Param-${name}`, keys: [...keys, key], schema: property }]
        : listHeaderParameters(property, [...keys, key]);
    },
  );
}

/** The argument to repeat. Undefined if it is absent or its type has no header form. */
export function getParameterValue(
  { keys }: HeaderParameter,
  args: unknown,
): HeaderValue | undefined {
  const value = keys.reduce((parent, key) => isObject(parent) ? parent[key] : undefined, args);
  if (typeof value === "string" || typeof value === "number" || typeof value === "boolean") {
    return value;
  }
  return digitsOf(value);
}

/** Encodes a body value for the header that repeats it: as Base64, unless HTTP preserves it. */
export function encodeHeaderValue(value: HeaderValue): string {
  const text = String(value);
  const isPlain = !/[^ -~]|^ | $|^=\?base64\?.*\?=$/.test(text);
  return isPlain ? text : `=?base64?${Buffer.from(text).toString("base64")}?=`;
}

function createMismatchError(name: string, header: string | null, value: HeaderValue): RpcError {
  const found = header === null ? "is missing" : `says ${quote(header)}`;
  const message = `The ${name} header ${found}, but the body says ${quote(String(value))}.`;
  return new RpcError(RPC.headerMismatch, message, 400);
}

/** For the headers that have no Base64 form, which a proxy therefore reads literally. */
export function requireExactHeader(headers: Headers, name: string, value: string): void {
  if (headers.get(name) !== value) throw createMismatchError(name, headers.get(name), value);
}

function decodeHeaderValue(name: string, header: string): string {
  const encoded = /^=\?base64\?(.*)\?=$/.exec(header)?.[1];
  if (encoded === undefined && !/[^\t -~]/.test(header)) return header;
  const text = Buffer.from(encoded ?? "", "base64").toString();
  if (Buffer.from(text).toString("base64") === encoded) return text;
  const message = `The ${name} header must be plain ASCII, or UTF-8 in the form =?base64?...?=.`;
  throw new RpcError(RPC.headerMismatch, message, 400);
}

/** Requires the header `name` to repeat a value of the body, so that no proxy is misled. */
export function requireMatchingHeader(headers: Headers, name: string, value: HeaderValue): void {
  const header = headers.get(name);
  const text = header && decodeHeaderValue(name, header);
  if (text === String(value)) return;
  if (!/^-?\d+(\.\d+)?$/.test(text ?? "") || Number(text) !== value) {
    throw createMismatchError(name, text, value);
  }
}

/** Why a client must reject a tool with the input schema `schema`. Undefined if it is valid. */
export function findHeaderSchemaIssue(schema: JsonObject): string | undefined {
  const parameters = listHeaderParameters(schema);
  if (countHeaderKeywords(schema) > parameters.length) {
    return `An ${HEADER_KEYWORD} is no header name, or is not reached through "properties" alone.`;
  }
  if (new Set(parameters.map(({ header }) => header.toLowerCase())).size < parameters.length) {
    return `Two parameters have the same ${HEADER_KEYWORD}.`;
  }
  if (!parameters.every(({ schema }) => hasHeaderType(schema))) {
    return `An ${HEADER_KEYWORD} is on a parameter that is not a string, integer or boolean.`;
  }
}

/** A nullable parameter qualifies: for null, its header is omitted. */
function hasHeaderType({ type, anyOf }: JsonObject): boolean {
  const declared = type ?? (Array.isArray(anyOf) ? anyOf.map((option) => option?.type) : []);
  const types = [declared].flat().filter((name) => name !== "null");
  return types.length > 0 && types.every((name) => HEADER_TYPES.has(name));
}

function countHeaderKeywords(schema: unknown): number {
  if (typeof schema !== "object" || schema === null) return 0;
  let count = 0;
  for (const [keyword, value] of Object.entries(schema)) {
    if (keyword === HEADER_KEYWORD) count++;
    else if (DATA_KEYWORDS.has(keyword)) continue;
    else {count += countHeaderKeywords(
        MAP_KEYWORDS.test(keyword) && value ? Object.values(value) : value,
      );}
  }
  return count;
}

/** Throws `VALIDATION_FAILED` for a schema whose tool a client would silently drop. */
export function parseHeaderParameters(inputSchema: JsonObject): HeaderParameter[] {
  const issue = findHeaderSchemaIssue(inputSchema);
  if (issue) throw invalid(`The input schema is not usable. ${issue}`);
  return listHeaderParameters(inputSchema);
}

/** An object that comes as JSON text is parsed only later, so its members would go unchecked. */
function isInsideText(parameter: HeaderParameter, args: JsonObject): boolean {
  return parameter.keys.some((_, depth, keys) =>
    typeof getParameterValue({ ...parameter, keys: keys.slice(0, depth) }, args) === "string"
  );
}

export function requireHeaderParameters(
  parameters: readonly HeaderParameter[],
  args: JsonObject,
  headers: Headers,
): void {
  for (const parameter of parameters) {
    const { header, keys } = parameter;
    const value = getParameterValue(parameter, args);
    if (value !== undefined) requireMatchingHeader(headers, header, value);
    else if (isInsideText(parameter, args)) {
      const message = `To match ${header}, send ${keys.join(".")} in an object, not in text.`;
      throw new RpcError(RPC.headerMismatch, message, 400);
    }
  }
}
