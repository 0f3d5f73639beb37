import type { JsonObject } from "../platform/json.ts";
import type { Codec } from "./codec.ts";
import { type RequestId, RPC } from "./constants.ts";
import type { JsonText } from "./relayed-json.ts";

/** A JSON-RPC error, with the HTTP status of the response that carries it. */
export class RpcError extends Error {
  override readonly name = "RpcError";

  constructor(
    readonly code: number,
    message: string,
    readonly status: number = 200,
    readonly data?: unknown,
  ) {
    super(message);
  }
}

/** A request or notification, with the client details from its envelope or session. */
export interface Message {
  /** Absent on a notification. */
  id?: RequestId;
  method: string;
  params: JsonObject;
  /** For the client's protocol version. */
  codec: Codec;
  capabilities: JsonObject;
  /** The id of the session that `initialize` created, if any. */
  sessionId?: string;
  /** The client's self-reported name. */
  client?: string;
  /** The lowest level of log messages that the request's envelope asks for. */
  logLevel?: string;
}

export function requireStringParam({ params }: Message, name: string): string {
  const value = params[name];
  if (typeof value === "string") return value;
  throw new RpcError(RPC.invalidParams, `params.${name} must be a string.`);
}

export function encodeNotification(method: string, params: JsonObject): string {
  return JSON.stringify({ jsonrpc: "2.0", method, params });
}

/** `result` is JSON text, so that a result serialized in advance is sent unchanged. */
export function encodeResult<Text extends JsonText>(id: RequestId, result: Text): Text {
  const start = `{"jsonrpc":"2.0","id":${JSON.stringify(id)},"result":`;
  return (typeof result === "string" ? `${start}${result}}` : result.between(start, "}")) as Text;
}

/** An id that could not be read is null, as in JSON-RPC, but 2025-11-25 and later forbid null. */
export function encodeError(
  id: RequestId | undefined,
  { code, message, data }: RpcError,
  headers: Headers,
): string {
  const unknownId = (headers.get("mcp-protocol-version") ?? "") < "2025-11-25" ? null : undefined;
  return JSON.stringify({ jsonrpc: "2.0", id: id ?? unknownId, error: { code, message, data } });
}
