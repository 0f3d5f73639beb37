/** Opens one subscription at a connection, through the tool pipeline. */
import type { Principal } from "../../access/principal.ts";
import type { ToolResult } from "../../protocol/tool-result.ts";
import { createRequestTool, forwardRequest } from "../../tools/upstream-tool.ts";
import type { ResourceSubscriptionOptions, Subscription } from "../../upstreams/upstream.ts";
import type { Server } from "../catalog/servers.ts";
import { hasScopes } from "./feature-catalog.ts";
import type { SendRequest } from "./feature-requests.ts";
import type { FeatureSource } from "./feature-source.ts";
import { type EntryRoute, findEntryRoute, getSourceAccess } from "./resource-routes.ts";
import { addUriPrefix } from "./uri-prefix.ts";

export interface SubscribeOptions
  extends Pick<ResourceSubscriptionOptions, "signal" | "onUpdated" | "onLog"> {
  remoteUris: string[];
  /** As a `read`, the request is by default left out of the audit log. */
  kind: "proxy" | "read";
}

/** The route of `uri`, if `principal` may read it and its remote reports updates. */
export function findSubscriptionRoute(
  server: Server,
  principal: Principal,
  uri: string,
): EntryRoute | undefined {
  const route = server.error === undefined ? findEntryRoute(server, principal, uri) : undefined;
  const capability = route?.source.stored.capabilities.resources as { subscribe?: unknown };
  return capability?.subscribe && hasScopes(route!.source, principal) ? route : undefined;
}

/** `subscription` is undefined after an error, and if the remote has no stream. */
export async function subscribeAtRemote(
  send: SendRequest,
  source: FeatureSource,
  { remoteUris, kind, ...callbacks }: SubscribeOptions,
): Promise<{ result: ToolResult; subscription?: Subscription }> {
  let subscription: Subscription | undefined;
  const tool = createRequestTool(
    getSourceAccess(source),
    "resources/subscribe",
    remoteUris.map((uri) => addUriPrefix(source.entry.slug, uri)).join(" "),
    (call, services) =>
      forwardRequest(call, services, async (requests, connection, { owner, mcp, signal }) => {
        const options = { ...callbacks, owner, clientCapabilities: mcp?.clientCapabilities };
        subscription = await requests.subscribe(
          connection,
          async (upstream) => await upstream.subscribeToResources?.(remoteUris, options),
          signal,
        );
        return {};
      }),
  );
  const result = await send({ ...tool, kind }, callbacks.signal);
  return { result, subscription };
}
