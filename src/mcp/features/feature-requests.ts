/** Builds the `Tool` as which a request for a prompt or a resource passes the tool pipeline. */
import { isObject, type JsonObject } from "../../platform/json.ts";
import type { Message } from "../../protocol/json-rpc.ts";
import type { ToolResult } from "../../protocol/tool-result.ts";
import { traceOfRequest } from "../../telemetry/tracing.ts";
import { auditUnresolvedCall, type ToolPipeline } from "../../tools/pipeline.ts";
import type { Tool } from "../../tools/tool.ts";
import {
  createRequestTool,
  forwardRequest,
  type UpstreamAccess,
} from "../../tools/upstream-tool.ts";
import { type FeatureMethod, sendFeatureRequest } from "../../upstreams/features.ts";
import {
  type AuthorizedRequest,
  createMcpAuditContext,
  type McpRequestContext,
  parseViaHeader,
} from "../request-context.ts";

/** Runs a request that Currant makes on a client's behalf, and that cannot ask it for input. */
export type SendRequest = (tool: Tool, signal: AbortSignal) => Promise<ToolResult>;

/** What selects the client's session at a remote, and names the client in the audit log. */
export type ClientDetails = Pick<Message, "capabilities" | "sessionId" | "client">;

export function createRequestSender(
  pipeline: ToolPipeline,
  { server, principal, request, origin }: AuthorizedRequest,
  { capabilities, sessionId, client }: ClientDetails,
): SendRequest {
  return (tool, signal) =>
    pipeline.call({
      ref: server,
      principal,
      trail: { origin, server: server.slug, client, trace: traceOfRequest(request.headers) },
      tool,
      input: {},
      mcp: { clientCapabilities: capabilities },
      requestUrl: request.url,
      via: parseViaHeader(request),
      clientSessionId: sessionId,
      signal,
    });
}

/** `target` is for the audit log. `buildParams` receives the call's input. */
export function createFeatureTool(
  access: UpstreamAccess,
  method: FeatureMethod,
  target: string,
  buildParams: (input: JsonObject) => JsonObject,
): Tool {
  return createRequestTool(
    access,
    method,
    target,
    (call, services) =>
      forwardRequest(
        call,
        services,
        (requests, connection, options) =>
          requests.run(connection, (upstream, timeoutMs) => {
            const params = buildParams(call.input as JsonObject);
            return sendFeatureRequest(upstream, method, params, { ...options, timeoutMs });
          }, options.signal),
      ),
  );
}

/** Runs `resolve`, and audits its failure, as the request then never enters the pipeline. */
export function resolveAudited<T>(context: McpRequestContext, name: string, resolve: () => T): T {
  try {
    return resolve();
  } catch (error) {
    const { server, principal, message: { method, params } } = context;
    const callContext = { ref: server, principal, trail: createMcpAuditContext(context) };
    auditUnresolvedCall(callContext, { name, input: params.arguments, method }, error);
    throw error;
  }
}

/**
 * Encodes `result` for the client's version, as a tool result is. The content blocks of its
 * `messages` get the same conversions.
 */
export function encodeFeatureResult(
  { server, message: { codec } }: McpRequestContext,
  result: JsonObject,
): JsonObject {
  const messages = Array.isArray(result.messages) ? result.messages.filter(isObject) : undefined;
  const { content, ...encoded } = codec.encodeToolResult(
    { resultType: "complete", ...result, content: messages?.map(({ content }) => content) ?? [] },
    server.definition,
  );
  const blocks = content as unknown[];
  return {
    ...encoded,
    messages: messages?.map((message, index) => ({ ...message, content: blocks[index] })),
  };
}
