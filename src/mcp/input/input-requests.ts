/** Which input requests a client can receive, and the form in which it receives them. */
import { isObject, type JsonObject } from "../../platform/json.ts";
import { RPC } from "../../protocol/constants.ts";
import { RpcError } from "../../protocol/json-rpc.ts";
import type { InputRequest, ToolResult } from "../../protocol/tool-result.ts";
import type { Tool } from "../../tools/tool.ts";
import type { McpRequestContext } from "../request-context.ts";

export const MAX_REQUESTS_PER_ROUND = 32;
export const ELICITATION = "elicitation/create";
export const SAMPLING = "sampling/createMessage";
export const ROOTS = "roots/list";
const CONNECTION_KEY = "currant/connection";
/** The specification forbids an input-required result for any other method. */
const INPUT_REQUIRED_METHODS = new Set(["tools/call", "prompts/get", "resources/read"]);

/** A client's request, and the tool that runs for it. */
export interface CallScope {
  context: McpRequestContext;
  tool: Tool;
}

export interface InputRequiredResult extends JsonObject {
  inputRequests?: Record<string, InputRequest>;
  requestState?: string;
}

export function getInputRequiredResult(result: ToolResult): InputRequiredResult | undefined {
  const isInputRequired = result.kind === "result" && result.result.resultType === "input_required";
  return isInputRequired ? result.result : undefined;
}

export function acceptsInputRequired({ message }: McpRequestContext): boolean {
  return message.codec.supportsInputRequired && INPUT_REQUIRED_METHODS.has(message.method);
}

export function hasInputCapability({ message: { capabilities } }: McpRequestContext): boolean {
  return !!(capabilities.elicitation || capabilities.sampling || capabilities.roots);
}

export function isUrlElicitation({ method, params }: InputRequest): boolean {
  return method === ELICITATION && params?.mode === "url";
}

/** The client capability that an input request needs, and the feature within it, if any. */
function getRequiredCapability(
  request: unknown,
): [capability: string, feature?: string] | undefined {
  const { method, params } = isObject(request) ? request : {} as JsonObject;
  const { mode, tools, toolChoice } = isObject(params) ? params : {} as JsonObject;
  if (method === ELICITATION) return ["elicitation", mode === "url" ? "url" : "form"];
  if (method === SAMPLING) return ["sampling", tools || toolChoice ? "tools" : undefined];
  if (method === ROOTS) return ["roots"];
}

/** The error for `requests` if the client has not declared all the capabilities that they need. */
export function findCapabilityError(
  { message: { capabilities } }: McpRequestContext,
  requests: InputRequest[],
): RpcError | undefined {
  const missing: Record<string, JsonObject> = {};
  for (const [capability, feature] of requests.map((request) => getRequiredCapability(request)!)) {
    const declared = capabilities[capability];
    // An empty `elicitation` means forms, as it did before modes existed.
    const isImplied = feature === undefined ||
      (feature === "form" && !(isObject(declared) && declared.url));
    if (isObject(declared) && (isImplied || declared[feature])) continue;
    missing[capability] = { ...missing[capability], ...(!isImplied && { [feature]: {} }) };
  }
  const names = Object.entries(missing).flatMap(([capability, features]) => {
    const featureNames = Object.keys(features).map((feature) => `${capability}.${feature}`);
    return featureNames.length > 0 ? featureNames : capability;
  });
  if (names.length === 0) return undefined;
  const message = `This tool needs the client capability ${names.join(" and ")}.`;
  return new RpcError(RPC.missingCapability, message, 400, { requiredCapabilities: missing });
}

/** Why no client could continue from `result`, if none could. */
export function findMalformedRound(result: InputRequiredResult): string | undefined {
  const requests = Object.values(result.inputRequests ?? {});
  if (requests.length > MAX_REQUESTS_PER_ROUND) {
    return `The tool sent ${requests.length} inputRequests. The limit is ${MAX_REQUESTS_PER_ROUND}.`;
  }
  const isEmpty = requests.length === 0 && result.requestState === undefined;
  if (!isEmpty && requests.every(getRequiredCapability)) return undefined;
  return "The tool asked for input, but not with a requestState or with inputRequests for " +
    `${ELICITATION}, ${SAMPLING} or ${ROOTS}.`;
}

/** Throws the error that an upstream gets for a request that the client cannot receive. */
export function requireSupportedRequest(context: McpRequestContext, request: InputRequest): void {
  const cause = getRequiredCapability(request)
    ? findCapabilityError(context, [request])?.message
    : `A client receives only ${ELICITATION}, ${SAMPLING} and ${ROOTS}.`;
  if (cause) throw new RpcError(RPC.methodNotFound, cause);
}

/** Names the connection that sent `request`, and adapts it to the client's protocol version. */
export function encodeInputRequest(
  { context, tool: { connection } }: CallScope,
  request: InputRequest,
): InputRequest {
  const { method } = request;
  const params = { ...request.params };
  if (connection) {
    params._meta = { ...isObject(params._meta) && params._meta, [CONNECTION_KEY]: connection.slug };
    if (method === ELICITATION) params.message = `[${connection.slug}] ${params.message ?? ""}`;
  }
  if (isUrlElicitation(request)) {
    if (context.message.codec.supportsInputRequired) delete params.elicitationId;
    else params.elicitationId ??= crypto.randomUUID();
  }
  return { method, params };
}
