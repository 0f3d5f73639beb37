import type { Tool as ToolDefinition } from "@modelcontextprotocol/server";
import { isObject, type JsonObject } from "../platform/json.ts";
import type { Implementation, VersionedCodec } from "./codec.ts";
import { CLIENT_INFO, META, RPC } from "./constants.ts";
import {
  adaptInputSchema,
  createDefinitionEncoder,
  REJECTED_ROOT_KEYWORDS,
  repairSchema,
} from "./tool-schemas.ts";

/** The conformance suite of this version requires that a root `allOf` is listed (SEP-2106). */
const FLATTENED_KEYWORDS = REJECTED_ROOT_KEYWORDS.filter((keyword) => keyword !== "allOf");
export const ROOT_ALL_OF_WARNING = "Its input schema has allOf at the root. " +
  "Clients on 2026-07-28 receive that unchanged, and some model APIs reject it.";

/** A result's `_meta`, which names this server even if an upstream supplied the other members. */
export function buildResultMeta({ name, version }: Implementation, meta?: unknown): JsonObject {
  return { ...isObject(meta) && meta, [META.serverInfo]: { name, version } };
}

/** Has no sessions: every request carries the client's version, identity and capabilities. */
export const CODEC_2026_07_28: VersionedCodec = {
  version: "2026-07-28",
  handshake: "server/discover",
  excludedMethods: new Set([
    "initialize",
    "ping",
    "logging/setLevel",
    "resources/subscribe",
    "resources/unsubscribe",
  ]),
  allowsBatches: false,
  cancelsOnDisconnect: true,
  sendsCancelNotification: false,
  resumesStreams: false,
  allowsServerRequests: false,
  listensWithGet: false,
  supportsInputRequired: true,
  supportsExtendedInput: true,
  validatesHeaders: true,
  urlElicitationErrorCode: undefined,
  resourceNotFoundCode: RPC.invalidParams,
  methodNotFoundStatus: 404,

  encodeRequestMeta: (meta, capabilities = {}) => ({
    [META.protocolVersion]: CODEC_2026_07_28.version,
    [META.clientInfo]: CLIENT_INFO,
    [META.clientCapabilities]: capabilities,
    ...meta,
  }),
  // Edits apply to the next request and rights differ by caller, so no cache may keep or share it.
  encodeCacheableResult(members, server): string {
    const meta = JSON.stringify(buildResultMeta(server));
    return `{"resultType":"complete",${members},"ttlMs":0,"cacheScope":"private","_meta":${meta}}`;
  },
  encodeToolDefinition: createDefinitionEncoder((definition: ToolDefinition) => ({
    ...definition,
    inputSchema: adaptInputSchema(definition.inputSchema, FLATTENED_KEYWORDS),
    outputSchema: definition.outputSchema && repairSchema(definition.outputSchema),
  })),
  encodeToolResult(result, server): JsonObject {
    // A result without `_meta` keeps its documented shape. One with it may name an upstream there.
    if (result._meta) result._meta = buildResultMeta(server, result._meta);
    return result;
  },
};
