/** The one result type of every tool, and its conversions for callers that do and do not speak MCP. */
import { isObject, type JsonObject, parseIfJson } from "../platform/json.ts";
import { decodeRawJson } from "./relayed-json.ts";

export interface Progress {
  progress: number;
  total?: number;
  message?: string;
}

/** What a tool learns of the MCP request that calls it, and how it reports progress. */
export interface McpRequest {
  clientCapabilities: JsonObject;
  /**
   * Equal for requests of one principal, credential and session. It decides whether a remote's
   * request that names no call can be forwarded. Absent, the request has a caller of its own.
   */
  callerKey?: string;
  inputResponses?: JsonObject;
  /** What the previous round returned. It is verified: the client cannot have altered it. */
  requestState?: string;
  /** Absent if the client did not ask for progress. */
  onProgress?(progress: Progress): void;
  /** Absent if the client does not receive log messages with this request. */
  logging?: { level: string; onMessage(params: JsonObject): void };
  /**
   * Sends a request to the client while the call keeps running, and resolves with the client's
   * result. It rejects with an `RpcError` if the client cannot be asked or returns an error. It may
   * outlive the call, until `signal` aborts. Absent if the client has no input capability.
   */
  requestInput?(request: InputRequest, signal: AbortSignal): Promise<JsonObject>;
  /** Reports the end of a URL elicitation. An id that this call did not send is ignored. */
  onElicitationComplete?(elicitationId: unknown): void;
}

/** `elicitation/create`, `sampling/createMessage` or `roots/list`. */
export interface InputRequest {
  method: string;
  params?: JsonObject;
}

/** A page where the caller can fix the cause of a failed call. */
export interface UrlElicitation {
  url: string;
  message: string;
}

export type ToolResult =
  /** A function's return value. */
  | { kind: "value"; value: unknown }
  /** A complete MCP result, which may be an input-required result. */
  | { kind: "result"; result: JsonObject }
  /** A failure, with a message for the caller. `rpc` is the error that an upstream returned. */
  | {
    kind: "error";
    error: string;
    elicitation?: UrlElicitation;
    rpc?: { code: number; message: string; data?: unknown };
  };

export function createTextResult(text: string, isError = false): JsonObject {
  return { content: [{ type: "text", text }], isError };
}

export function isFailure(result: ToolResult): boolean {
  return result.kind === "error" || (result.kind === "result" && result.result.isError === true);
}

/** The value that an output schema describes. A failure or an input-required result has none. */
export function getOutput(result: ToolResult): { output: unknown } | undefined {
  if (result.kind === "value") return { output: result.value ?? null };
  if (result.kind === "error" || isFailure(result)) return undefined;
  const { resultType, structuredContent = null } = result.result;
  return resultType === "input_required" ? undefined : { output: decodeRawJson(structuredContent) };
}

/** The `tools/call` result. With `hasOutputSchema`, a value is also its `structuredContent`. */
export function toMcpResult(result: ToolResult, hasOutputSchema: boolean): JsonObject {
  if (result.kind === "error") return createTextResult(result.error, true);
  if (result.kind === "result") return result.result;
  const value = result.value ?? null;
  const text = createTextResult(typeof value === "string" ? value : JSON.stringify(value, null, 2));
  return hasOutputSchema ? { ...text, structuredContent: value } : text;
}

/** The result for a caller that does not speak MCP: a REST client, or a function. */
export function toPlainResult(result: ToolResult): { result: unknown } | { error: string } {
  if (result.kind === "value") return { result: result.value };
  if (result.kind === "error") return { error: result.error };
  const { resultType, isError, structuredContent, content: blocks } = result.result;
  const content = Array.isArray(blocks) ? blocks : [];
  const texts = content.flatMap((block) =>
    isObject(block) && block.type === "text" ? [String(block.text)] : []
  );
  if (resultType === "input_required") {
    return { error: "The function asks for input, which only an MCP client can give." };
  }
  if (isError === true) return { error: texts.join("\n") || "The function failed." };
  // Many serializers write null for an absent value, so null counts only where `content` is empty.
  const isStructured = structuredContent === null
    ? content.length === 0
    : structuredContent !== undefined;
  if (isStructured) return { result: decodeRawJson(structuredContent, String) };
  const isSingleText = content.length === 1 && texts.length === 1;
  return { result: isSingleText ? parseIfJson(texts[0]) : { content: decodeRawJson(content) } };
}
