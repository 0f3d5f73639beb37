/** A tool's own input-required results, and the `inputResponses` of their retries. */
import { isObject, type JsonObject } from "../../platform/json.ts";
import type { Vault } from "../../platform/secrets/vault.ts";
import { RPC } from "../../protocol/constants.ts";
import { RpcError } from "../../protocol/json-rpc.ts";
import type { ToolResult } from "../../protocol/tool-result.ts";
import type { McpRequestContext } from "../request-context.ts";
import { auditInputRequest } from "./input-audit.ts";
import {
  acceptsInputRequired,
  type CallScope,
  encodeInputRequest,
  findCapabilityError,
  findMalformedRound,
  getInputRequiredResult,
  MAX_REQUESTS_PER_ROUND,
} from "./input-requests.ts";
import { encodeRequestState } from "./request-state.ts";

export function parseInputResponses(
  { message: { params: { inputResponses } } }: McpRequestContext,
): Record<string, JsonObject> | undefined {
  if (inputResponses === undefined) return undefined;
  const responses = isObject(inputResponses) && Object.values(inputResponses);
  if (responses && responses.length <= MAX_REQUESTS_PER_ROUND && responses.every(isObject)) {
    return inputResponses as Record<string, JsonObject>;
  }
  throw new RpcError(
    RPC.invalidParams,
    `params.inputResponses must be an object of results, at most ${MAX_REQUESTS_PER_ROUND}.`,
  );
}

/**
 * Replaces an input-required result that the client cannot answer with an error. For a client that
 * retries by itself, it also encodes the requests and encrypts `requestState`.
 */
export function finishRound(vault: Vault, scope: CallScope, result: ToolResult): ToolResult {
  const round = getInputRequiredResult(result);
  if (!round) return result;
  const { context } = scope;
  const error = findMalformedRound(round);
  if (error) return { kind: "error", error };
  const requests = Object.entries(round.inputRequests ?? {});
  const capabilityError = findCapabilityError(context, requests.map(([, request]) => request));
  if (!context.message.codec.supportsInputRequired) {
    return capabilityError ? { kind: "error", error: capabilityError.message } : result;
  }
  if (capabilityError) throw capabilityError;
  if (!acceptsInputRequired(context)) {
    return { kind: "error", error: `${context.message.method} cannot ask for input.` };
  }
  const { requestState: toolState } = round;
  const requestState = toolState === undefined
    ? undefined
    : encodeRequestState(vault, context, { toolState });
  for (const [, { method }] of requests) auditInputRequest(scope, method);
  const inputRequests = round.inputRequests && Object.fromEntries(
    requests.map(([key, request]) => [key, encodeInputRequest(scope, request)]),
  );
  return { kind: "result", result: { ...round, inputRequests, requestState } };
}
