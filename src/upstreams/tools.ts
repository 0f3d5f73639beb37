/** Lists and calls the tools of any upstream. */
import type { JsonObject } from "../platform/json.ts";
import { pacer } from "../platform/pace.ts";
import { getToolName, parseDefinition } from "./definitions.ts";
import type {
  RemoteCall,
  RemoteTool,
  RequestOptions,
  ToolListing,
  Upstream,
  UpstreamInfo,
} from "./upstream.ts";

/** Validates each definition, and skips an invalid one without failing the listing. */
export async function listTools(upstream: Upstream, options: RequestOptions): Promise<ToolListing> {
  const result = await upstream.sendRequest("tools/list", {}, options);
  const { tools: definitions, ...info } = result as JsonObject & UpstreamInfo;
  const tools = new Map<string, RemoteTool>();
  const skipped: ToolListing["skipped"] = [];
  const yieldIfDue = pacer();
  for (const definition of definitions as unknown[]) {
    const name = getToolName(definition);
    const tool = tools.has(name)
      ? "An earlier tool has the same name."
      : parseDefinition(definition);
    if (typeof tool === "string") skipped.push({ name, reason: tool });
    else tools.set(name, tool);
    await yieldIfDue();
  }
  return { ...info, tools: [...tools.values()], skipped };
}

/** Returns the upstream's result, which may be an input-required result and contain `RawJson`. */
export function callTool(upstream: Upstream, call: RemoteCall): Promise<JsonObject> {
  const params = { name: call.tool.name, arguments: call.args ?? {} };
  return upstream.sendRequest("tools/call", params, call);
}
