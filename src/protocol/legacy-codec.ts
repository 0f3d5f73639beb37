/** The protocol versions with `initialize`. Each states its differences from the next newer one. */
import type { Tool as ToolDefinition } from "@modelcontextprotocol/server";
import { isObject, type JsonObject } from "../platform/json.ts";
import type { Codec, VersionedCodec } from "./codec.ts";
import { RPC } from "./constants.ts";
import { isRelayedObject, stringifyRelayed } from "./relayed-json.ts";
import { adaptInputSchema, createDefinitionEncoder, repairSchema } from "./tool-schemas.ts";

/** Replaces boolean property schemas with objects. 2025 clients otherwise reject the tool list. */
function expandBooleanProperties(schema: JsonObject): JsonObject {
  if (!isObject(schema.properties)) return schema;
  const entries = Object.entries(schema.properties)
    .map(([name, property]) => [name, isObject(property) ? property : property ? {} : { not: {} }]);
  return { ...schema, properties: Object.fromEntries(entries) };
}

/** Carries a value that the version has no field for, so that the model still receives it. */
function createJsonBlock(value: unknown): JsonObject {
  return { type: "text", text: String(stringifyRelayed(value)) };
}

/** Removes `resultType`, and `structuredContent` unless it is an object. */
function encodeToolResult({ resultType: _, ...result }: JsonObject): JsonObject {
  const { structuredContent, content } = result;
  if (structuredContent === undefined || isRelayedObject(structuredContent)) return result;
  if ((content as unknown[]).length === 0) result.content = [createJsonBlock(structuredContent)];
  result.structuredContent = undefined;
  return result;
}

export const CODEC_2025_11_25: VersionedCodec = {
  version: "2025-11-25",
  handshake: "initialize",
  excludedMethods: new Set(["server/discover", "subscriptions/listen"]),
  allowsBatches: false,
  cancelsOnDisconnect: false,
  sendsCancelNotification: true,
  resumesStreams: true,
  allowsServerRequests: true,
  listensWithGet: true,
  supportsInputRequired: false,
  supportsExtendedInput: true,
  validatesHeaders: false,
  urlElicitationErrorCode: RPC.urlElicitationRequired,
  resourceNotFoundCode: RPC.resourceNotFound,
  // A 404 would tell the client that its session has ended.
  methodNotFoundStatus: 200,

  encodeRequestMeta: (meta) => meta,
  encodeCacheableResult: (members) => `{${members}}`,
  encodeToolDefinition: createDefinitionEncoder((definition: ToolDefinition) => {
    const { inputSchema, outputSchema } = definition;
    return {
      ...definition,
      inputSchema: expandBooleanProperties(adaptInputSchema(inputSchema)),
      outputSchema: outputSchema?.type === "object"
        ? expandBooleanProperties(repairSchema(outputSchema))
        : undefined,
    };
  }),
  encodeToolResult,
};

export const CODEC_2025_06_18: VersionedCodec = {
  ...CODEC_2025_11_25,
  version: "2025-06-18",
  supportsExtendedInput: false,
  urlElicitationErrorCode: undefined,
};

/**
 * For a version that lacks `structuredContent` and some content types. An object is sent in
 * `structuredContent` all the same, because a client that has read the output schema requires it.
 */
function createResultEncoder(
  encodeBlock: (block: JsonObject) => JsonObject,
): Codec["encodeToolResult"] {
  return (result) => {
    const content = (result.content as JsonObject[]).map(encodeBlock);
    if (content.length === 0 && result.structuredContent !== undefined) {
      content.push(createJsonBlock(result.structuredContent));
    }
    return encodeToolResult({ ...result, content });
  };
}

function replaceResourceLink(block: JsonObject): JsonObject {
  return block?.type === "resource_link" ? createJsonBlock(block) : block;
}

export const CODEC_2025_03_26: VersionedCodec = {
  ...CODEC_2025_06_18,
  version: "2025-03-26",
  allowsBatches: true,
  encodeToolResult: createResultEncoder(replaceResourceLink),
};

export const CODEC_2024_11_05: VersionedCodec = {
  ...CODEC_2025_03_26,
  version: "2024-11-05",
  // It has no audio content, but an embedded resource can hold the same bytes.
  encodeToolResult: createResultEncoder((block) => {
    if (block?.type !== "audio") return replaceResourceLink(block);
    const { data: blob, mimeType, ...rest } = block;
    return { ...rest, type: "resource", resource: { uri: "attachment://audio", mimeType, blob } };
  }),
};

/** The pre-release of 2024-11-05, which the SDKs still negotiate. */
export const CODEC_2024_10_07: VersionedCodec = { ...CODEC_2024_11_05, version: "2024-10-07" };
