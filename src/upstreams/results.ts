/** Repairs the errors in a `tools/call` result for which a strict client would reject all of it. */
import type { JsonObject } from "../platform/json.ts";
import { isRelayedObject, RawJson, stringifyRelayed } from "../protocol/relayed-json.ts";
import { isEmptyArray } from "../protocol/tool-schemas.ts";

function isString(value: unknown): boolean {
  return typeof value === "string" || (value instanceof RawJson && !value.isNumber);
}

function toText(value: unknown): unknown {
  return isString(value) ? value : String(stringifyRelayed(value));
}

/** Deletes the members that a serializer wrote as `null`, or as `[]` for an empty object. */
export function deleteEmptyMembers(object: JsonObject): void {
  for (const key in object) {
    const isObjectMember = key === "_meta" || key === "annotations";
    if (object[key] === null || (isObjectMember && isEmptyArray(object[key]))) delete object[key];
  }
}

function repairBlock(block: unknown): JsonObject {
  if (!isRelayedObject(block)) return { type: "text", text: toText(block) };
  if (typeof block.type !== "string") {
    return { type: "text", text: isString(block.text) ? block.text : toText(block) };
  }
  deleteEmptyMembers(block);
  if (isRelayedObject(block.annotations)) deleteEmptyMembers(block.annotations);
  if (isRelayedObject(block.resource)) deleteEmptyMembers(block.resource);
  if (block.type === "text") block.text = toText(block.text ?? "");
  else if (block.type === "resource_link") block.name ??= block.uri;
  else if (block.mime_type) block.mimeType ??= block.mime_type;
  return block;
}

/** Modifies `result`, unless it is valid. `outputSchema` is that of the tool. */
export function repairToolResult(result: JsonObject, outputSchema: unknown): void {
  const { structuredContent, isError } = result;
  deleteEmptyMembers(result);
  // Since 2026-07-28, `null` is a valid output.
  if (structuredContent === null) result.structuredContent = null;
  else if (isEmptyArray(structuredContent) && (outputSchema as JsonObject)?.type === "object") {
    result.structuredContent = {};
  }
  if ("isError" in result) result.isError = Boolean(isError) && isError !== "false";
  if (result.resultType === "input_required") return;
  // Version 2024-10-07 has `toolResult` instead, and some servers send only `structuredContent`.
  const content = result.content ?? result.toolResult ?? [];
  result.content = (Array.isArray(content) ? content : [content])
    .filter((block) => block !== null).map(repairBlock);
}
