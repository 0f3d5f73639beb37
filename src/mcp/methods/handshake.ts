/** `initialize` and `server/discover`. */
import type { JsonObject } from "../../platform/json.ts";
import { createSessionId } from "../../protocol/session.ts";
import { negotiateCodec, SUPPORTED_VERSIONS } from "../../protocol/versions.ts";
import { listConnectionSlugs } from "../catalog/server-definition.ts";
import type { LoadedServer } from "../catalog/servers.ts";
import { APPS_EXTENSION, WIDGET_TYPE } from "../catalog/widgets.ts";
import type { McpRequestContext } from "../request-context.ts";

export function getCapabilities({ definition, catalog: { hasWidgets } }: LoadedServer): JsonObject {
  const { data, connections } = definition;
  const hasUpstreams = listConnectionSlugs(definition).length > 0;
  const hasPrompts = connections.some(({ prompts }) => prompts);
  const hasRemoteResources = connections.some(({ resources }) => resources);
  const subscribe = data.resources || hasRemoteResources;
  return {
    tools: { listChanged: true },
    ...(hasPrompts && { prompts: {} }),
    // Any proxy may return a link.
    ...((subscribe || hasWidgets || hasUpstreams) && { resources: { subscribe } }),
    ...((hasPrompts || hasRemoteResources) && { completions: {} }),
    ...(hasUpstreams && { logging: {} }),
    ...(hasWidgets && { extensions: { [APPS_EXTENSION]: { mimeTypes: [WIDGET_TYPE] } } }),
  };
}

function describeServer(server: LoadedServer): JsonObject {
  const instructions = server.definition.instructions ?? undefined;
  return { capabilities: getCapabilities(server), instructions };
}

export function initializeSession(context: McpRequestContext): string {
  const { server, message: { params, client } } = context;
  const { name, version } = server.definition;
  const protocolVersion = negotiateCodec(params.protocolVersion).version;
  const sessionId = createSessionId(protocolVersion, params.capabilities, client);
  context.responseHeaders = { "mcp-session-id": sessionId };
  return JSON.stringify({
    protocolVersion,
    serverInfo: { name, version },
    ...describeServer(server),
  });
}

export function discoverServer({ server, message }: McpRequestContext): string {
  const result = { supportedVersions: SUPPORTED_VERSIONS, ...describeServer(server) };
  const members = JSON.stringify(result).slice(1, -1);
  return message.codec.encodeCacheableResult(members, server.definition);
}
