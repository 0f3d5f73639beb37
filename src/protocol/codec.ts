import type { Tool as ToolDefinition } from "@modelcontextprotocol/server";
import type { JsonObject } from "../platform/json.ts";

/**
 * Everything that differs between MCP protocol versions, for the server and the client alike.
 * Code outside this directory reads these members and never compares a version.
 */
export interface Codec {
  /** Undefined until a version is known: during `initialize`, or for a client that names none. */
  readonly version: string | undefined;
  /** The request that a client starts with. Only `initialize` can create a session. */
  readonly handshake: "server/discover" | "initialize";
  /** Methods that Currant serves in other versions only. */
  readonly excludedMethods: ReadonlySet<string>;
  readonly allowsBatches: boolean;
  /** Whether closing the response stream cancels a request. */
  readonly cancelsOnDisconnect: boolean;
  /** Whether a client that abandons a request sends `notifications/cancelled`. */
  readonly sendsCancelNotification: boolean;
  /** Whether a GET with `Last-Event-ID` continues a response stream that ended early. */
  readonly resumesStreams: boolean;
  /** Whether a server may send requests, such as `ping`, to the client. */
  readonly allowsServerRequests: boolean;
  /** Whether changes arrive on a GET stream, as opposed to a `subscriptions/listen` response. */
  readonly listensWithGet: boolean;
  /** Whether `input_required` results, `inputResponses` and `requestState` exist. */
  readonly supportsInputRequired: boolean;
  /** Whether forms have titled and multi-select enums, and sampling messages several blocks. */
  readonly supportsExtendedInput: boolean;
  /** Whether a server rejects a request whose `Mcp-*` headers differ from its body. */
  readonly validatesHeaders: boolean;
  /** The JSON-RPC error code that requests a URL elicitation, where an error does that. */
  readonly urlElicitationErrorCode: number | undefined;
  readonly resourceNotFoundCode: number;
  /** The HTTP status of a "method not found" error. */
  readonly methodNotFoundStatus: number;

  /** A request's `params._meta`: `meta`, plus the client's envelope if the version has one. */
  encodeRequestMeta(
    meta: JsonObject | undefined,
    capabilities?: JsonObject,
  ): JsonObject | undefined;
  /** A list, read or discovery result. `members` is the JSON text between an object's braces. */
  encodeCacheableResult(members: string, server: Implementation): string;
  encodeToolDefinition(definition: ToolDefinition): object;
  /** A `tools/call` result. May modify `result`. */
  encodeToolResult(result: JsonObject, server: Implementation): JsonObject;
}

export interface VersionedCodec extends Codec {
  readonly version: string;
}

/** The name and version of an MCP server or client. */
export interface Implementation {
  name: string;
  version: string;
}
