import type { FunctionRef } from "../functions/invocation.ts";
import type { ToolResult } from "../protocol/tool-result.ts";
import type { Tool, ToolCall, ToolDefinition, ToolServices } from "./tool.ts";

function executeFunction(call: ToolCall, services: ToolServices): Promise<ToolResult> {
  const { tool, ref, principal, input, trail, mcp, signal, depth, onLogs } = call;
  return services.executor.run(tool.functionRef!, {
    principal,
    input,
    trail,
    mcp,
    signal,
    depth,
    onLogs,
    callFunction(nameOrPath, nestedInput, options) {
      const { requestUrl, via, entryTool = tool, clientCapabilities = mcp?.clientCapabilities } =
        call;
      // The calls of one run share a remote's state, even for a client that has no session.
      const clientSessionId = call.clientSessionId ??= crypto.randomUUID();
      const context = { ref, principal, trail, requestUrl, via, clientSessionId, entryTool };
      return services.invoke(
        { ...context, clientCapabilities, ...options },
        nameOrPath,
        nestedInput,
      );
    },
  });
}

/** A tool that runs the function at `ref` in the sandbox. */
export function createFunctionTool(ref: FunctionRef, definition: ToolDefinition): Tool {
  return {
    definition,
    kind: "function",
    scopes: [],
    readOnly: definition.annotations?.readOnlyHint === true,
    functionRef: ref,
    execute: executeFunction,
  };
}
