/** Failures that the client's user can fix on a web page: Currant's own, or an upstream's. */
import { isObject, type JsonObject } from "../../platform/json.ts";
import { RPC } from "../../protocol/constants.ts";
import { RpcError } from "../../protocol/json-rpc.ts";
import type { InputRequest, ToolResult } from "../../protocol/tool-result.ts";
import { auditInputRequest } from "./input-audit.ts";
import {
  acceptsInputRequired,
  type CallScope,
  ELICITATION,
  encodeInputRequest,
  findCapabilityError,
  MAX_REQUESTS_PER_ROUND,
} from "./input-requests.ts";

const KEY_PREFIX = "currant-visit";

type Failure = ToolResult & { kind: "error" };

function listUrlElicitations(scope: CallScope, { elicitation, rpc }: Failure): InputRequest[] {
  const createRequest = (params: object): InputRequest => ({
    method: ELICITATION,
    params: { ...params, mode: "url" },
  });
  if (elicitation) {
    // Currant wrote this message, so it gets no connection's prefix.
    const tool = { ...scope.tool, connection: undefined };
    return [encodeInputRequest({ ...scope, tool }, createRequest(elicitation))];
  }
  const listed = rpc?.code === RPC.urlElicitationRequired && isObject(rpc.data) &&
    rpc.data.elicitations;
  return (Array.isArray(listed) ? listed : []).filter(isObject).slice(0, MAX_REQUESTS_PER_ROUND)
    .map((params) => encodeInputRequest(scope, createRequest(params)));
}

function isOwnResponse([key]: [string, unknown]): boolean {
  return key.startsWith(KEY_PREFIX);
}

/**
 * Turns a failure that names pages into an input-required result, or throws if the client's version
 * elicits with an error. A client that lacks the capability, or has declined, gets the URLs as text.
 */
export function mapFailureToUrlElicitation(scope: CallScope, failure: Failure): ToolResult {
  const requests = listUrlElicitations(scope, failure);
  if (requests.length === 0) return failure;
  const { context } = scope;
  const { codec: { urlElicitationErrorCode }, params: { inputResponses } } = context.message;
  const elicitations = requests.map(({ params }) => params!);
  const isDeclined = Object.entries(inputResponses ?? {}).filter(isOwnResponse)
    .some(([, { action }]) => action !== "accept");
  const isSupported = urlElicitationErrorCode || acceptsInputRequired(context);
  if (!isSupported || isDeclined || findCapabilityError(context, requests)) {
    if (failure.elicitation) return failure;
    const lines = elicitations.map(({ message, url }) => `${message} Open ${url}`);
    return { kind: "error", error: [failure.error, ...lines].join("\n") };
  }
  for (const { method } of requests) auditInputRequest(scope, method);
  if (urlElicitationErrorCode) {
    const message = String(elicitations[0].message);
    throw new RpcError(urlElicitationErrorCode, message, 200, { elicitations });
  }
  const inputRequests = Object.fromEntries(
    requests.map((request, index) => [index ? `${KEY_PREFIX}-${index}` : KEY_PREFIX, request]),
  );
  return { kind: "result", result: { resultType: "input_required", inputRequests } };
}

/** Removes the responses to the requests above, which an upstream does not expect. */
export function omitUrlElicitationResponses(
  responses: JsonObject | undefined,
): JsonObject | undefined {
  if (!responses || !Object.entries(responses).some(isOwnResponse)) return responses;
  const others = Object.entries(responses).filter((entry) => !isOwnResponse(entry));
  return others.length > 0 ? Object.fromEntries(others) : undefined;
}
