/** Lists the resources, widgets and templates that a server's connections offer to a caller. */
import type { Principal } from "../../access/principal.ts";
import { isWidgetUri } from "../../protocol/widget-meta.ts";
import type { ToolPipeline } from "../../tools/pipeline.ts";
import { createRequestTool, forwardRequest } from "../../tools/upstream-tool.ts";
import { listItems, type RemoteResource, type RemoteTemplate } from "../../upstreams/features.ts";
import { isOffered } from "../catalog/catalog.ts";
import type { LoadedServer } from "../catalog/servers.ts";
import type { McpRequestContext } from "../request-context.ts";
import { createRequestSender, type SendRequest } from "./feature-requests.ts";
import type { FeatureSource } from "./feature-source.ts";
import { getSourceAccess } from "./resource-routes.ts";
import { toPublicUri } from "./uri-prefix.ts";

/** How long a list waits for a remote. A personal account has no stored list to fall back on. */
const LIST_TIMEOUTS_MS = { shared: 2000, user: 5000 };

function listResourceSources(
  { catalog: { features } }: LoadedServer,
  principal: Principal,
): FeatureSource[] {
  return features.listSources(principal).filter((source) =>
    source.stored.capabilities.resources && features.hasResources(source, principal)
  );
}

/** Asks the remote, because its resources may depend on the caller's account and session. */
async function fetchResources(send: SendRequest, source: FeatureSource): Promise<RemoteResource[]> {
  const { connection, stored } = source;
  const tool = createRequestTool(
    getSourceAccess(source),
    "resources/list",
    connection.slug,
    (call, services) =>
      forwardRequest(call, services, async (requests, connection, options) => ({
        resources: await requests.run(
          connection,
          (upstream, timeoutMs) => listItems(upstream, "resources/list", { ...options, timeoutMs }),
          options.signal,
        ),
      })),
  );
  const signal = AbortSignal.timeout(LIST_TIMEOUTS_MS[connection.identity]);
  // A request that waits for a token refresh does not observe `signal`.
  const timeout = new Promise<undefined>((resolve) => signal.onabort = () => resolve(undefined));
  const result = await Promise.race([send({ ...tool, kind: "read" }, signal), timeout]);
  if (result?.kind === "result") return result.result.resources as RemoteResource[];
  // Discovery listed these with the shared credential, which a personal account must not inherit.
  return connection.identity === "shared" ? stored.resources : [];
}

export async function listRemoteResources(
  pipeline: ToolPipeline,
  context: McpRequestContext,
): Promise<RemoteResource[]> {
  const { server, server: { catalog }, principal } = context;
  const send = createRequestSender(pipeline, context, context.message);
  const lists = await Promise.all(
    listResourceSources(server, principal).map(async (source) => {
      const { entry, connection, stored } = source;
      return (await fetchResources(send, source)).flatMap((listed) => {
        if (!catalog.features.hasResource(source, principal, listed.uri)) return [];
        // A host may take a widget's content security policy from this entry.
        const isPinned = connection.tool_approval === "pinned" && isWidgetUri(listed.uri);
        const resource = isPinned ? stored.widgets.get(listed.uri) : listed;
        return resource ? { ...resource, uri: toPublicUri(entry, resource.uri) } : [];
      });
    }),
  );
  const widgets = catalog.remoteWidgetTools.filter((tool) => isOffered(tool, principal))
    .flatMap(({ remoteWidgets, connection }) =>
      remoteWidgets!.flatMap(({ publicUri, resource }) =>
        resource && !catalog.features.isDenied(principal, connection!.id, resource.uri)
          ? { ...resource, uri: publicUri }
          : []
      )
    );
  return keepFirst([...lists.flat(), ...widgets], ({ uri }) => uri);
}

export function listRemoteTemplates({ server, principal }: McpRequestContext): RemoteTemplate[] {
  const templates = listResourceSources(server, principal).flatMap((source) =>
    source.stored.templates
      .filter(({ uriTemplate }) =>
        server.catalog.features.hasResource(source, principal, uriTemplate)
      )
      .map((template) => ({
        ...template,
        uriTemplate: toPublicUri(source.entry, template.uriTemplate),
      }))
  );
  return keepFirst(templates, ({ uriTemplate }) => uriTemplate);
}

function keepFirst<Item>(items: Item[], getKey: (item: Item) => string): Item[] {
  return [...Map.groupBy(items, getKey).values()].map(([first]) => first);
}
