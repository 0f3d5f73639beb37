import { Buffer } from "node:buffer";
import { unescape } from "node:querystring";
import type { Principal } from "../../access/principal.ts";
import { recording } from "../../audit/trail.ts";
import type { Content } from "../../content/content.ts";
import { cleanPath } from "../../content/paths.ts";
import { childrenSchema, listChildren } from "../../content/query/query.ts";
import { CurrantError, quote } from "../../platform/errors.ts";
import type { JsonObject } from "../../platform/json.ts";
import { admitCall, readWithinBudget } from "../../platform/memory/results.ts";
import { RPC } from "../../protocol/constants.ts";
import { requireStringParam, RpcError } from "../../protocol/json-rpc.ts";
import type { JsonText } from "../../protocol/relayed-json.ts";
import { isWidgetUri } from "../../protocol/widget-meta.ts";
import type { LoadedServer, Server } from "../catalog/servers.ts";
import { readWidget, type Widget } from "../catalog/widgets.ts";
import { readRemoteResource } from "../features/read-remote-resource.ts";
import { findResourceRoute } from "../features/resource-routes.ts";
import { createMcpAuditContext, type McpRequestContext } from "../request-context.ts";
import type { ToolRunner } from "./tool-runner.ts";

export const JSON_TYPE = "application/json";

export interface NodeAddress {
  workspace: string;
  path: string;
}

export function getResourceWorkspaces({ definition: { data } }: LoadedServer): string[] {
  return data.resources ? data.workspaces : [];
}

/** The node that a `raisin://` URI names, if the server exposes its workspace as resources. */
function parseResourceUri(server: LoadedServer, uri: string): NodeAddress | undefined {
  // Not `new URL`: a `{+path}` expansion leaves "?" and "#" as they are, and names may have them.
  const [, host, path = "/"] = /^raisin:\/\/([^/]+)(\/.*)?$/is.exec(uri) ?? [];
  const workspace = host && unescape(host);
  if (!getResourceWorkspaces(server).includes(workspace)) return undefined;
  return { workspace, path: cleanPath(unescape(path)) };
}

/** The node to watch for `uri`. Undefined for any URI that could never change. */
export function findSubscribableResource(server: Server, uri: string): NodeAddress | undefined {
  try {
    return server.error === undefined ? parseResourceUri(server, uri) : undefined;
  } catch {
    return undefined;
  }
}

function findOwnWidget(
  server: LoadedServer,
  principal: Principal,
  uri: string,
): Widget | undefined {
  return isWidgetUri(uri) ? server.catalog.widgetsOf(principal).get(uri) : undefined;
}

export async function readResource(
  content: Content,
  runner: ToolRunner,
  context: McpRequestContext,
): Promise<JsonText> {
  const { server, principal, message } = context;
  const { repo, branch, definition } = server;
  const { codec, method: name } = message;
  const uri = requireStringParam(message, "uri");
  const route = !findSubscribableResource(server, uri) && !findOwnWidget(server, principal, uri) &&
    await findResourceRoute(content.store.reader, server, principal, message.sessionId, uri);
  if (route) return readRemoteResource(runner, context, route, uri);
  try {
    const contents = await recording(
      createMcpAuditContext(context),
      { kind: "read", repo, branch, principal, name, known: true, target: () => uri },
      () => admitCall(undefined, () => loadContents(content, server, principal, uri)),
    );
    return codec.encodeCacheableResult(`"contents":[${JSON.stringify(contents)}]`, definition);
  } catch (error) {
    if (!(error instanceof CurrantError) || error.status >= 500) throw error;
    const code = error.status === 404 ? codec.resourceNotFoundCode : RPC.invalidParams;
    throw new RpcError(code, error.message, 200, { uri });
  }
}

async function loadContents(
  content: Content,
  server: LoadedServer,
  principal: Principal,
  uri: string,
): Promise<JsonObject> {
  const widget = findOwnWidget(server, principal, uri);
  if (widget) return readWidget(content, widget);
  const address = parseResourceUri(server, uri);
  if (!address) throw new CurrantError("NOT_FOUND", `This server has no resource ${quote(uri)}.`);
  const { repo, branch } = server;
  const reader = await content.read(principal, { repo, branch, workspace: address.workspace });
  const createJsonContents = (value: unknown): JsonObject => ({
    uri,
    mimeType: JSON_TYPE,
    text: JSON.stringify(value),
  });
  if (address.path === "/") {
    return createJsonContents(await listChildren(reader, childrenSchema.parse({})));
  }
  const file = await reader.findFile(address.path, readWithinBudget);
  return file
    ? { uri, mimeType: file.mimeType, blob: Buffer.from(file.bytes).toString("base64") }
    : createJsonContents(await reader.get(address.path));
}
