/** Input requests for the versions whose codec lacks `supportsExtendedInput`. */
import { isObject, type JsonObject } from "../platform/json.ts";
import type { InputRequest } from "./tool-result.ts";

export interface BasicInputRequest {
  request: InputRequest;
  /** Converts the client's result to the one that the original request expects. */
  decodeResult(result: JsonObject): JsonObject;
}

/** The options of an enum schema, with or without titles. */
function listOptions(schema: unknown): JsonObject[] {
  const { oneOf, anyOf, enum: values } = isObject(schema) ? schema : {} as JsonObject;
  const options = Array.isArray(values)
    ? values.map((value) => ({ const: value }))
    : oneOf ?? anyOf;
  return Array.isArray(options) ? options.filter(isObject) : [];
}

function convertSingleSelect(property: unknown): unknown {
  if (!isObject(property) || !property.oneOf) return property;
  const options = listOptions(property);
  const enumNames = options.map((option) => option.title ?? option.const);
  return { ...property, oneOf: undefined, enum: options.map((option) => option.const), enumNames };
}

/** Titled enums get `enumNames`, and a multi-select becomes one boolean field for each option. */
function convertForm({ method, params }: InputRequest, schema: JsonObject): BasicInputRequest {
  const fields: [name: string, schema: unknown][] = [];
  const multiSelects = new Map<string, JsonObject[]>();
  const getFieldName = (name: string, index: number): string => `${name}[${index}]`;
  for (const [name, property] of Object.entries(schema.properties ?? {})) {
    if (property?.type !== "array") {
      fields.push([name, convertSingleSelect(property)]);
      continue;
    }
    const options = listOptions(property.items);
    const defaults = new Set([property.default].flat());
    multiSelects.set(name, options);
    options.forEach((option, index) =>
      fields.push([getFieldName(name, index), {
        type: "boolean",
        title: `${property.title ?? name}: ${option.title ?? option.const}`,
        description: property.description,
        default: defaults.has(option.const),
      }])
    );
  }
  const required = Array.isArray(schema.required)
    ? schema.required.filter((name) => !multiSelects.has(name))
    : undefined;
  const requestedSchema = { ...schema, properties: Object.fromEntries(fields), required };
  return {
    request: { method, params: { ...params, requestedSchema } },
    decodeResult(result): JsonObject {
      if (result.action !== "accept" || !isObject(result.content)) return result;
      const content = new Map(Object.entries(result.content));
      for (const [name, options] of multiSelects) {
        const selected = options.filter((_, index) => content.get(getFieldName(name, index)));
        options.forEach((_, index) => content.delete(getFieldName(name, index)));
        content.set(name, selected.map((option) => option.const));
      }
      return { ...result, content: Object.fromEntries(content) };
    },
  };
}

/** A sampling message with a list of content blocks becomes one message for each. */
function splitMessage(message: unknown): unknown {
  if (!isObject(message) || !Array.isArray(message.content)) return message;
  return message.content.map((content) => ({ ...message, content }));
}

export function toBasicInputRequest(request: InputRequest): BasicInputRequest {
  const { method, params = {} } = request;
  if (isObject(params.requestedSchema)) return convertForm(request, params.requestedSchema);
  const messages = Array.isArray(params.messages)
    ? params.messages.flatMap(splitMessage)
    : undefined;
  return { request: { method, params: { ...params, messages } }, decodeResult: (result) => result };
}
