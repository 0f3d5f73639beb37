/** Validates and repairs the tool definitions that an upstream lists. */
import { z } from "zod";
import {
  findJsonIssue,
  isObject,
  type JsonObject,
  MAX_NESTING,
  parseIfJson,
} from "../platform/json.ts";
import { checkSchema, describeIssues, jsonObject } from "../platform/validation/schema.ts";
import { findHeaderSchemaIssue } from "../protocol/header-parameters.ts";
import { isEmptyArray, repairSchema } from "../protocol/tool-schemas.ts";
import type { RemoteTool } from "./upstream.ts";

const MAX_NAME_LENGTH = 512;
/** In characters of JSON. Both limits leave room for the node that stores a definition. */
export const MAX_DEFINITION_SIZE = 1024 * 1024;
export const MAX_DEFINITION_NESTING = MAX_NESTING - 8;

export const annotationsShape = {
  title: z.string(),
  readOnlyHint: z.boolean(),
  destructiveHint: z.boolean(),
  idempotentHint: z.boolean(),
  openWorldHint: z.boolean(),
};

/** What a client checks. It drops a whole list for one definition that fails. */
const toolSchema = z.object({
  name: z.string().min(1).max(MAX_NAME_LENGTH).regex(/^[^\p{Cc}\p{Cs}]*$/u, "Not printable text"),
  title: z.string().optional(),
  description: z.string().optional(),
  inputSchema: z.object({
    type: z.literal("object"),
    properties: jsonObject.optional(),
    required: z.array(z.string()).optional(),
  }),
  outputSchema: jsonObject.optional(),
  annotations: z.object(annotationsShape).partial().optional(),
  icons: z.array(z.object({ src: z.string() })).optional(),
  _meta: jsonObject.optional(),
});

/** A tool for which the upstream cannot provide a definition. */
export class UnusableTool {
  constructor(readonly name: string, readonly reason: string) {}
}

/** The name of a definition that may be invalid, truncated for display. */
export function getToolName(definition: unknown): string {
  const name = isObject(definition) ? definition.name : undefined;
  return typeof name === "string" ? name.slice(0, MAX_NAME_LENGTH + 1).toWellFormed() : "";
}

export function findNestingIssue(definition: unknown): string | undefined {
  return findJsonIssue(definition, MAX_NESTING - MAX_DEFINITION_NESTING + 1) &&
    `It nests over ${MAX_DEFINITION_NESTING} levels deep, or holds a number out of range.`;
}

/** Returns the tool, or the reason why it cannot be used. No `$ref` is resolved. */
export function parseDefinition(definition: unknown): RemoteTool | string {
  if (definition instanceof UnusableTool) return definition.reason;
  if (!isObject(definition)) return "A definition must be an object.";
  const nestingIssue = findNestingIssue(definition);
  if (nestingIssue) return nestingIssue;
  if (JSON.stringify(definition).length > MAX_DEFINITION_SIZE) {
    return `It is longer than ${MAX_DEFINITION_SIZE} characters.`;
  }
  const tool = omitNulls(definition);
  const { inputSchema = {}, annotations } = tool;
  if (isObject(inputSchema)) tool.inputSchema = { type: "object", ...omitNulls(inputSchema) };
  if (isObject(annotations)) tool.annotations = omitNulls(annotations);
  // A valid definition is never repaired, because that would change the hash that pins it.
  if (!toolSchema.safeParse(tool).success) {
    repairDefinition(tool);
    const issue = findNestingIssue(tool);
    if (issue) return issue;
    const { faults } = checkSchema(toolSchema, tool);
    if (faults) return describeIssues(faults);
  }
  return findHeaderSchemaIssue(tool.inputSchema as JsonObject) ?? tool as RemoteTool;
}

/** Corrects, in place, the errors that leave no doubt about how the tool is called. */
function repairDefinition(tool: JsonObject): void {
  const { inputSchema, annotations } = tool;
  const schema = typeof inputSchema === "string" ? parseIfJson(inputSchema) : inputSchema;
  if (isEmptyArray(schema)) tool.inputSchema = { type: "object" };
  else if (isObject(schema) && !findNestingIssue(schema)) {
    const { type = "object", ...keywords } = repairSchema(schema);
    tool.inputSchema = { type: [type].flat().includes("object") ? "object" : type, ...keywords };
  }
  if (isObject(annotations)) deleteInvalidMembers(annotations, annotationsShape);
  const { name: _name, inputSchema: _inputSchema, ...optionalShape } = toolSchema.shape;
  deleteInvalidMembers(tool, optionalShape);
}

function deleteInvalidMembers(object: JsonObject, shape: Record<string, z.ZodType>): void {
  for (const key in shape) if (!shape[key].safeParse(object[key]).success) delete object[key];
}

/** Many serialisers write an absent field as null. */
function omitNulls(object: JsonObject): JsonObject {
  return Object.fromEntries(Object.entries(object).filter(([, value]) => value !== null));
}
