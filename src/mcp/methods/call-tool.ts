import { isObject, type JsonObject } from "../../platform/json.ts";
import { RPC } from "../../protocol/constants.ts";
import { requireHeaderParameters } from "../../protocol/header-parameters.ts";
import { requireStringParam, RpcError } from "../../protocol/json-rpc.ts";
import { type JsonText, stringifyRelayed } from "../../protocol/relayed-json.ts";
import { toMcpResult, type ToolResult } from "../../protocol/tool-result.ts";
import { auditUnresolvedCall } from "../../tools/pipeline.ts";
import type { CatalogTool } from "../catalog/catalog.ts";
import { createMcpAuditContext, type McpRequestContext } from "../request-context.ts";
import { isCallerError, type ToolRunner } from "./tool-runner.ts";

/** The tool that the request names. For `call_tool`, the context is as if the client had named it. */
function resolveTool(
  context: McpRequestContext,
): { tool: CatalogTool; context: McpRequestContext } {
  const { server, message, principal } = context;
  try {
    const found = server.search?.resolve(message.params, principal);
    if (found) {
      const { tool, params } = found;
      return { tool, context: { ...context, message: { ...message, params } } };
    }
    return { tool: server.catalog.find(requireStringParam(message, "name"), principal), context };
  } catch (error) {
    const { method, params: { name, arguments: input } } = message;
    auditUnresolvedCall(
      { ref: server, principal, trail: createMcpAuditContext(context) },
      { name: typeof name === "string" ? name : "", input, method },
      error,
    );
    throw error;
  }
}

function validateArguments(
  { message, request }: McpRequestContext,
  tool: CatalogTool,
  args: unknown,
): void {
  if (!isObject(args)) throw new RpcError(RPC.invalidParams, "params.arguments must be an object.");
  if (tool.headerParameters && message.codec.validatesHeaders) {
    requireHeaderParameters(tool.headerParameters, args, request.headers);
  }
}

function encodeToolResult(
  { server, message: { codec } }: McpRequestContext,
  tool: CatalogTool,
  toolResult: ToolResult,
): JsonObject {
  const result = toMcpResult(toolResult, tool.definition.outputSchema !== undefined);
  if (result.resultType === "input_required") {
    return codec.encodeToolResult(result, server.definition);
  }
  const complete: JsonObject = { resultType: "complete", ...result };
  if (!Array.isArray(complete.content)) complete.content = [];
  if (complete.isError && complete.structuredContent !== undefined) {
    // Some clients check it against the output schema even on an error, and hide the message.
    const text = String(stringifyRelayed(complete.structuredContent));
    if ((complete.content as unknown[]).length === 0) complete.content = [{ type: "text", text }];
    delete complete.structuredContent;
  }
  return codec.encodeToolResult(complete, server.definition);
}

/** Handles `tools/call`. Returns the result as JSON text. */
export async function callTool(
  runner: ToolRunner,
  requestContext: McpRequestContext,
): Promise<JsonText> {
  const { tool, context } = resolveTool(requestContext);
  const args = context.message.params.arguments ?? {};
  let result: ToolResult;
  try {
    result = await runner.run(context, tool, args, () => validateArguments(context, tool, args));
  } catch (error) {
    // A call that a queue refused has not run, so its client gets HTTP 429 and can repeat it.
    if (!isCallerError(error) || error.code === "RATE_LIMITED") throw error;
    result = { kind: "error", error: `${error.code}: ${error.message}` };
  }
  return stringifyRelayed(encodeToolResult(context, tool, result));
}
