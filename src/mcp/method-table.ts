/** Every MCP method that Currant serves. A codec's `excludedMethods` removes some from its version. */
import { quote } from "../platform/errors.ts";
import { RPC } from "../protocol/constants.ts";
import { RpcError } from "../protocol/json-rpc.ts";
import { callTool } from "./methods/call-tool.ts";
import { discoverServer, getCapabilities, initializeSession } from "./methods/handshake.ts";
import { listPrompts, listResources, listResourceTemplates, listTools } from "./methods/lists.ts";
import { complete, getPrompt } from "./methods/prompts.ts";
import { readResource } from "./methods/resources.ts";
import { listen, setSubscribed, type SubscriptionDependencies } from "./methods/subscribe.ts";
import type { ToolRunner } from "./methods/tool-runner.ts";
import type { McpRequestContext, MethodResult } from "./request-context.ts";

export interface MethodDependencies extends SubscriptionDependencies {
  toolRunner: ToolRunner;
}

type RequestHandler = (context: McpRequestContext) => MethodResult | Promise<MethodResult>;
type NotificationHandler = (context: McpRequestContext) => Promise<void>;

export interface MethodTable {
  requests: ReadonlyMap<string, RequestHandler>;
  /** Any other notification is accepted and ignored. */
  notifications: ReadonlyMap<string, NotificationHandler>;
}

/** A server that does not declare `capability` does not have its methods. */
function requireCapability(capability: string, handler: RequestHandler): RequestHandler {
  return (context) => {
    if (capability in getCapabilities(context.server)) return handler(context);
    const { method, codec } = context.message;
    const message = `Method not found: ${quote(method)}. This server has no ${capability}.`;
    throw new RpcError(RPC.methodNotFound, message, codec.methodNotFoundStatus);
  };
}

export function createMethodTable(dependencies: MethodDependencies): MethodTable {
  const { content, pipeline, toolRunner } = dependencies;
  return {
    requests: new Map<string, RequestHandler>([
      ["initialize", initializeSession],
      ["server/discover", discoverServer],
      ["ping", () => "{}"],
      ["tools/list", listTools],
      ["tools/call", (context) => callTool(toolRunner, context)],
      ["logging/setLevel", (context) => toolRunner.logLevels.setLevel(context)],
      ["prompts/list", requireCapability("prompts", listPrompts)],
      ["prompts/get", requireCapability("prompts", (context) => getPrompt(toolRunner, context))],
      [
        "completion/complete",
        requireCapability("completions", (context) => complete(toolRunner, context)),
      ],
      ["resources/list", (context) => listResources(pipeline, context)],
      ["resources/templates/list", listResourceTemplates],
      ["resources/read", (context) => readResource(content, toolRunner, context)],
      ["resources/subscribe", (context) => setSubscribed(dependencies, context, true)],
      ["resources/unsubscribe", (context) => setSubscribed(dependencies, context, false)],
      ["subscriptions/listen", (context) => listen(dependencies, context)],
    ]),
    notifications: new Map([[
      "notifications/cancelled",
      (context) => toolRunner.cancellable.cancel(context),
    ]]),
  };
}
