import { clientName } from "../audit/trail.ts";
import { quote } from "../platform/errors.ts";
import { digitsOf, isObject, type JsonObject } from "../platform/json.ts";
import { META, type RequestId, RPC } from "./constants.ts";
import { NAME_PARAMETERS, requireExactHeader, requireMatchingHeader } from "./header-parameters.ts";
import { type Message, RpcError } from "./json-rpc.ts";
import { parseLogLevel } from "./logging.ts";
import { parseSessionId } from "./session.ts";
import { findCodec, LATEST_CODEC, SUPPORTED_VERSIONS, UNVERSIONED_CODEC } from "./versions.ts";

export function getRequestId(body: unknown): RequestId | undefined {
  const id = isObject(body) ? body.id : undefined;
  // A long integer is kept as its digits, and an id is only ever serialized again.
  return typeof id === "string" || Number.isInteger(id) || digitsOf(id)
    ? id as RequestId
    : undefined;
}

export function isResponse(body: unknown): boolean {
  return isObject(body) && body.method === undefined && ("result" in body || "error" in body);
}

function createMalformedError(cause: string): RpcError {
  return new RpcError(RPC.invalidRequest, `Not a JSON-RPC 2.0 message: ${cause}.`, 400);
}

function createVersionError(requested: string): RpcError {
  const message = `Unsupported protocol version ${quote(requested)}.`;
  const data = { supported: SUPPORTED_VERSIONS, requested };
  return new RpcError(RPC.unsupportedVersion, message, 400, data);
}

function getClientName(clientInfo: unknown): string | undefined {
  const name = isObject(clientInfo) && clientInfo.name;
  return typeof name === "string" ? clientName(name) : undefined;
}

/** Validates a request's `_meta` envelope and its headers, and copies the envelope to `message`. */
function applyEnvelope(message: Message, meta: JsonObject, headers: Headers): Message {
  const [version, capabilities] = [meta[META.protocolVersion], meta[META.clientCapabilities]];
  if (typeof version !== "string" || !isObject(capabilities)) {
    const keys = `${META.protocolVersion} and ${META.clientCapabilities}`;
    const cause = `On ${LATEST_CODEC.version}, params._meta needs ${keys}.`;
    throw new RpcError(RPC.invalidParams, cause, 400);
  }
  requireExactHeader(headers, "MCP-Protocol-Version", version);
  const codec = findCodec(version);
  if (!codec) throw createVersionError(version);
  requireExactHeader(headers, "Mcp-Method", message.method);
  const name = message.params[NAME_PARAMETERS.get(message.method) ?? ""];
  if (typeof name === "string") requireMatchingHeader(headers, "Mcp-Name", name);
  message.codec = codec;
  message.capabilities = capabilities;
  message.client = getClientName(meta[META.clientInfo]);
  const logLevel = meta[META.logLevel];
  if (logLevel !== undefined) message.logLevel = parseLogLevel(logLevel, META.logLevel, 400);
  return message;
}

/** The client details of a request without an envelope. */
export function parseSessionHeaders(
  headers: Headers,
): Pick<Message, "codec" | "capabilities" | "sessionId" | "client"> {
  const [version, sessionId] = [headers.get("mcp-protocol-version"), headers.get("mcp-session-id")];
  const codec = findCodec(version);
  if (version !== null && !codec) throw createVersionError(version);
  const session = sessionId ? parseSessionId(sessionId) : undefined;
  return {
    codec: codec ?? session?.codec ?? UNVERSIONED_CODEC,
    capabilities: session?.capabilities ?? {},
    sessionId: session?.id,
    client: session?.client,
  };
}

/** Validates a message and selects its codec. Returns undefined for a response. */
export function parseMessage(body: unknown, headers: Headers): Message | undefined {
  if (!isObject(body)) throw createMalformedError("expected an object");
  if (body.jsonrpc !== "2.0") throw createMalformedError('"jsonrpc" must be "2.0"');
  if (isResponse(body)) return undefined;
  const { method, params = {} } = body;
  if (typeof method !== "string") throw createMalformedError('"method" must be a string');
  if (!isObject(params)) throw createMalformedError('"params" must be an object');
  const id = getRequestId(body);
  if (id === undefined && "id" in body) {
    throw createMalformedError('"id" must be a string or an integer');
  }

  const message: Message = { id, method, params, codec: UNVERSIONED_CODEC, capabilities: {} };
  const meta = isObject(params._meta) ? params._meta : {};
  const metaVersion = meta[META.protocolVersion];
  const headerCodec = findCodec(headers.get("mcp-protocol-version"));
  // A client may retry with any version that an error listed, and keep its envelope.
  const isConsistent = metaVersion === undefined || metaVersion === headerCodec?.version;
  if (headerCodec?.handshake === "server/discover" || !isConsistent) {
    // The protocol has no rules for a notification's envelope or headers.
    if (id === undefined) return { ...message, codec: LATEST_CODEC };
    return applyEnvelope(message, meta, headers);
  }
  if (method === "initialize") return { ...message, client: getClientName(params.clientInfo) };
  return Object.assign(message, parseSessionHeaders(headers));
}
