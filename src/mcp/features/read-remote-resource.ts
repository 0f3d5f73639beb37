/** `resources/read` for a resource or a widget of a connection. */
import { CurrantError, quote } from "../../platform/errors.ts";
import { isObject, type JsonObject } from "../../platform/json.ts";
import { RPC } from "../../protocol/constants.ts";
import { RpcError } from "../../protocol/json-rpc.ts";
import { type JsonText, stringifyRelayed } from "../../protocol/relayed-json.ts";
import { isWidgetUri } from "../../protocol/widget-meta.ts";
import { findAcceptedDefinition } from "../../store/tables/connection-features.ts";
import type { Tool } from "../../tools/tool.ts";
import type { RemoteWidget } from "../../upstreams/features.ts";
import type { ToolRunner } from "../methods/tool-runner.ts";
import type { McpRequestContext } from "../request-context.ts";
import { createFeatureTool, encodeFeatureResult } from "./feature-requests.ts";
import type { ResourceRoute } from "./resource-routes.ts";
import { addUriPrefix } from "./uri-prefix.ts";

/** A pinned connection's widget is its accepted copy, so a change at the remote reaches nobody. */
function createReadTool({ access, remoteUri }: ResourceRoute): Tool {
  const target = addUriPrefix(access.connection.slug, remoteUri);
  const tool = createFeatureTool(access, "resources/read", target, () => ({ uri: remoteUri }));
  const execute: Tool["execute"] = async (call, services) => {
    const connection = call.tool.connection!;
    if (connection.tool_approval !== "pinned" || !isWidgetUri(remoteUri)) {
      return tool.execute(call, services);
    }
    const key = { type: "widget", name: remoteUri } as const;
    const db = services.content.store.reader;
    const widget = await findAcceptedDefinition<RemoteWidget>(db, connection, key, "active");
    if (widget) return { kind: "result", result: { contents: widget.contents } };
    throw new CurrantError("NOT_FOUND", `The widget ${quote(remoteUri)} has not been approved.`);
  };
  return { ...tool, execute };
}

/** The message for the client, if `error` means that the remote has no resource `uri`. */
function describeMissingResource(error: unknown, uri: string): string | undefined {
  if (!(error instanceof RpcError)) return undefined;
  // A client would take this code to mean that the whole gateway has no resources.
  if (error.code === RPC.methodNotFound) return `This server has no resource ${quote(uri)}.`;
  // Each version has its own code for a missing resource.
  const isMissing = error.code === RPC.resourceNotFound ||
    (error.code === RPC.invalidParams && isObject(error.data) && "uri" in error.data);
  return isMissing ? error.message : undefined;
}

export async function readRemoteResource(
  runner: ToolRunner,
  context: McpRequestContext,
  route: ResourceRoute,
  uri: string,
): Promise<JsonText> {
  const { server, principal, message: { codec } } = context;
  const result = await runner.runOrThrow(context, createReadTool(route), {}).catch((error) => {
    const reason = describeMissingResource(error, uri);
    if (reason === undefined) throw error;
    throw new RpcError(codec.resourceNotFoundCode, reason, 200, { uri });
  });
  if (result.resultType === "input_required") {
    return stringifyRelayed(encodeFeatureResult(context, result));
  }
  const { id, slug } = route.access.connection;
  // A result may also contain other resources, such as the files of a directory.
  const contents = (result.contents as JsonObject[]).flatMap((item) => {
    const itemUri = String(item.uri ?? route.remoteUri);
    if (server.catalog.features.isDenied(principal, id, itemUri)) return [];
    return { ...item, uri: uri === route.remoteUri ? itemUri : addUriPrefix(slug, itemUri) };
  });
  const envelope = JSON.parse(codec.encodeCacheableResult('"contents":[]', server.definition));
  const _meta = result._meta
    ? { ...result._meta as JsonObject, ...envelope._meta }
    : envelope._meta;
  return stringifyRelayed({ ...envelope, contents, _meta });
}
