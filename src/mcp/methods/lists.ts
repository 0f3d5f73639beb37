/** `tools/list`, `prompts/list`, `resources/list` and `resources/templates/list`. */
import type { Resource, ResourceTemplateType } from "@modelcontextprotocol/server";
import { isObject } from "../../platform/json.ts";
import { RPC } from "../../protocol/constants.ts";
import { RpcError } from "../../protocol/json-rpc.ts";
import type { ToolPipeline } from "../../tools/pipeline.ts";
import { LOOP_MESSAGE } from "../../upstreams/loops.ts";
import { buildRootUri } from "../catalog/server-definition.ts";
import { APPS_EXTENSION } from "../catalog/widgets.ts";
import { listRemoteResources, listRemoteTemplates } from "../features/list-remote-resources.ts";
import { type McpRequestContext, parseViaHeader } from "../request-context.ts";
import { getResourceWorkspaces, JSON_TYPE } from "./resources.ts";

/** Every list fits one page, so any cursor is invalid. `items` is a JSON array. */
function encodePage({ server, message }: McpRequestContext, name: string, items: string): string {
  if (message.params.cursor) {
    throw new RpcError(RPC.invalidParams, "Invalid cursor: this list has a single page.");
  }
  return message.codec.encodeCacheableResult(`"${name}":${items}`, server.definition);
}

export function listTools(context: McpRequestContext): string {
  const { server, principal, message: { codec, capabilities: { extensions } }, request } = context;
  const via = parseViaHeader(request);
  if (via?.some((id) => server.reexports.includes(id))) {
    throw new RpcError(RPC.invalidRequest, LOOP_MESSAGE, 409);
  }
  const supportsApps = isObject(extensions) && APPS_EXTENSION in extensions;
  const options = { codec, supportsApps, includesVia: via !== undefined };
  const tools = (server.search ?? server.catalog).serializeTools(principal, options);
  return encodePage(context, "tools", tools);
}

export function listPrompts(context: McpRequestContext): string {
  const prompts = context.server.catalog.features.listPrompts(context.principal)
    .map(({ name, prompt }) => ({ ...prompt, name }));
  return encodePage(context, "prompts", JSON.stringify(prompts));
}

export async function listResources(
  pipeline: ToolPipeline,
  context: McpRequestContext,
): Promise<string> {
  const { server, principal } = context;
  const roots = getResourceWorkspaces(server).map((workspace): Resource => ({
    uri: buildRootUri(workspace),
    name: workspace,
    description: `The nodes at the top of the ${workspace} workspace.`,
    mimeType: JSON_TYPE,
  }));
  const widgets = server.catalog.widgetsOf(principal).values().map(({ resource }) => resource);
  const remoteResources = await listRemoteResources(pipeline, context);
  return encodePage(
    context,
    "resources",
    JSON.stringify([...roots, ...widgets, ...remoteResources]),
  );
}

export function listResourceTemplates(context: McpRequestContext): string {
  const templates: ResourceTemplateType[] = getResourceWorkspaces(context.server).map((name) => ({
    uriTemplate: `${buildRootUri(name)}{+path}`,
    name,
    description: `A node of the ${name} workspace, as JSON, or an asset's bytes.`,
  }));
  const items = JSON.stringify([...templates, ...listRemoteTemplates(context)]);
  return encodePage(context, "resourceTemplates", items);
}
