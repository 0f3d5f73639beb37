import { type Principal, SYSTEM_PRINCIPAL } from "../../access/principal.ts";
import { FOLDER_TYPE, FUNCTION_TYPE } from "../../content/built-in-types.ts";
import type { BranchTransaction } from "../../content/content.ts";
import type { Editor } from "../../content/editor.ts";
import { nameOf, parentOf } from "../../content/paths.ts";
import { getProxyBlock } from "./proxy-definition.ts";
import { type JsonObject, sameJson } from "../../platform/json.ts";
import { pacer } from "../../platform/pace.ts";
import {
  type ConnectionRef,
  listToolRecords,
  putToolRecord,
  type ToolRecord,
} from "../../store/tables/connection-tools.ts";
import type { Sql } from "../../store/engine/database.ts";
import { deletePendingTool } from "../../store/tables/pending-tools.ts";
import { FUNCTIONS, type WorkspaceRecord } from "../../store/nodes/workspaces.ts";
import { findNodeByPath, type Node } from "../../store/nodes/nodes.ts";
import { getDescendantRange, selectAll } from "../../store/nodes/scans.ts";
import { PROXIES_PATH } from "../../store/nodes/shared-paths.ts";
import type { Connection } from "../definition.ts";
import { RemoteError } from "../../upstreams/errors.ts";
import { listLocalFunctionNames } from "./local-names.ts";
import { computeSchemaHash, type Review, type ReviewResult } from "./pinning.ts";
import type { RemoteTool } from "../../upstreams/upstream.ts";
import {
  compileToolFilter,
  listToolNames,
  mapSlugsToNames,
  type ToolNames,
} from "../tool-filter.ts";
import { assignSlugs, functionName, proxyFolder, proxyPath } from "../tool-names.ts";

/** The one principal that may write a proxy. */
export const DISCOVERY_PRINCIPAL: Principal = { ...SYSTEM_PRINCIPAL };

/** Missing tools are never dropped unasked, so a remote that keeps renaming them needs a bound. */
const MAX_KEPT_TOOLS = 20_000;

function proxyProperties(connection: string, record: ToolRecord, tool: RemoteTool): JsonObject {
  const { name, title, description, inputSchema, outputSchema, ...extra } = tool;
  return {
    name: functionName(connection, record.toolSlug),
    title: typeof title === "string" ? title : undefined,
    description: typeof description === "string" ? description : undefined,
    enabled: record.enabled,
    input_schema: inputSchema,
    output_schema: outputSchema,
    mcp_proxy: {
      connection,
      remote_name: name,
      schema_hash: record.schemaHash,
      state: record.state,
      extra,
    },
  };
}

/** The remote's definition that `proxy` was written from. */
function getRemoteDefinition(proxy: Node | undefined): JsonObject {
  if (!proxy) return {};
  const { title, description, input_schema, output_schema } = proxy.properties;
  const { remote_name: name, extra } = getProxyBlock(proxy.properties)!;
  const [inputSchema, outputSchema] = [input_schema, output_schema];
  return { name, title, description, inputSchema, outputSchema, ...extra };
}

function switchedOff({ properties }: Node, state: ToolRecord["state"]): JsonObject {
  return { ...properties, enabled: false, mcp_proxy: { ...getProxyBlock(properties), state } };
}

/** The proxies that a connection has now, by remote name. */
export async function listProxies(
  db: Sql,
  space: WorkspaceRecord,
  slug: string,
): Promise<Map<string, Node>> {
  const nodes = await selectAll(db, space, {
    nodeType: FUNCTION_TYPE,
    ranges: [getDescendantRange(proxyFolder(slug))],
  });
  return new Map(nodes.flatMap((node) => {
    const proxy = getProxyBlock(node.properties);
    return proxy?.connection === slug ? [[proxy.remote_name, node]] : [];
  }));
}

async function createProxy(
  editor: Editor,
  slug: string,
  path: string,
  properties: JsonObject,
): Promise<void> {
  for (const folder of [PROXIES_PATH, proxyFolder(slug)]) {
    if (await findNodeByPath(editor.reader.db, editor.space, folder)) continue;
    await editor.create(parentOf(folder), { name: nameOf(folder), node_type: FOLDER_TYPE });
  }
  await editor.create(parentOf(path), { name: nameOf(path), node_type: FUNCTION_TYPE, properties });
}

/** Writes a tool's proxy and record where they are not as they should be, and says if it did. */
type ProxyWriter = (
  input: { remoteName: string; known?: ToolRecord; proxy?: Node; tool?: RemoteTool },
  toolSlug: string,
  verdict: ReviewResult,
) => Promise<boolean>;

async function proxyWriter(
  branch: BranchTransaction,
  connection: Connection,
  toolNames: ToolNames[],
): Promise<ProxyWriter> {
  const [{ db }, { slug }] = [branch.transaction, connection];
  const editor = await branch.editor(FUNCTIONS);
  const localNames = await listLocalFunctionNames(db, editor.space);
  const isPermitted = compileToolFilter(slug, connection.tool_filter, toolNames);
  return async ({ remoteName, known, tool, proxy }, toolSlug, { hash, held }) => {
    const path = proxyPath(slug, toolSlug);
    const name = functionName(slug, toolSlug);
    const collides = localNames.has(name) ||
      (!proxy && await findNodeByPath(db, editor.space, path));
    const state = !tool ? "missing" : collides ? "conflict" : "active";
    const usable = state === "active" && !held;
    const enabled = usable && isPermitted({ remoteName, functionName: name });
    const record: ToolRecord = { remoteName, toolSlug, schemaHash: hash, state, enabled };
    const properties = usable
      ? proxyProperties(slug, record, tool!)
      : proxy && switchedOff(proxy, state);

    let changed = false;
    if (properties && !sameJson(properties, proxy?.properties)) {
      if (proxy) await editor.update(path, { properties, replace: true });
      else await createProxy(editor, slug, path, properties);
      changed = true;
    }
    if (!sameJson(record, known)) {
      await putToolRecord(db, connection, record);
      changed = true;
    }
    return changed;
  };
}

/**
 * Makes a connection's proxies agree with `listed`, and says whether that changed anything. One
 * that is as it should be is not written, and none is ever deleted.
 */
export async function syncProxies(
  branch: BranchTransaction,
  connection: Connection,
  review: Review,
  listed: RemoteTool[],
): Promise<boolean> {
  const { db } = branch.transaction;
  const { slug } = connection;
  const editor = await branch.editor(FUNCTIONS);
  const records = new Map(
    (await listToolRecords(db, connection)).map((record) => [record.remoteName, record]),
  );
  const tools = new Map(listed.map((tool) => [tool.name, tool]));
  const kept = records.values().filter(({ state }) => state !== "pruned").map(({ remoteName }) =>
    remoteName
  );
  const names = new Set([...tools.keys(), ...kept]);
  if (names.size > MAX_KEPT_TOOLS) {
    const message = `A connection keeps at most ${MAX_KEPT_TOOLS} tools. Prune the missing ones.`;
    throw new RemoteError(message, { code: "protocol_error" });
  }
  const toolSlugs = assignSlugs(slug, [...names], [...records.values()]);
  const proxies = await listProxies(db, editor.space, slug);
  const write = await proxyWriter(branch, connection, mapSlugsToNames(slug, toolSlugs));
  const pace = pacer();
  let changed = false;

  for (const remoteName of names) {
    const [known, tool] = [records.get(remoteName), tools.get(remoteName)];
    const [proxy, toolSlug] = [proxies.get(remoteName), toolSlugs.get(remoteName)!];
    const loadAccepted = (): JsonObject => getRemoteDefinition(proxy);
    const verdict = await review.judge({ remoteName, known, listed: tool, loadAccepted });
    if (await write({ remoteName, known, tool, proxy }, toolSlug, verdict)) changed = true;
    await pace();
  }
  return changed;
}

/** Finishes the discovery of a tool that it held, with the very definition that it found. */
export async function applyPendingTool(
  branch: BranchTransaction,
  connection: Connection,
  known: ToolRecord,
  tool: RemoteTool,
): Promise<void> {
  const [{ db }, { remoteName, toolSlug }] = [branch.transaction, known];
  const { space } = await branch.editor(FUNCTIONS);
  const node = await findNodeByPath(db, space, proxyPath(connection.slug, toolSlug));
  const proxy = node && getProxyBlock(node.properties) && node;
  const write = await proxyWriter(branch, connection, await listToolNames(db, connection));
  await write({ remoteName, known, tool, proxy }, toolSlug, {
    hash: computeSchemaHash(tool),
    held: false,
  });
  await deletePendingTool(db, connection, remoteName);
}

/** Deletes these tools' proxies, and the connection's folder if that leaves it empty. */
export async function removeProxies(
  editor: Editor,
  connection: ConnectionRef,
  tools: ToolRecord[],
): Promise<void> {
  const { db } = editor.reader;
  const proxies = await listProxies(db, editor.space, connection.slug);
  const pace = pacer();
  for (const tool of tools) {
    const proxy = proxies.get(tool.remoteName);
    if (proxy) await editor.delete(proxy.path);
    await deletePendingTool(db, connection, tool.remoteName);
    await putToolRecord(db, connection, { ...tool, state: "pruned", enabled: false });
    await pace();
  }
  const folder = await findNodeByPath(db, editor.space, proxyFolder(connection.slug));
  if (folder?.node_type === FOLDER_TYPE && !folder.has_children) await editor.delete(folder.path);
}
