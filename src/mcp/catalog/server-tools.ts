import type { ConnectionDirectory } from "../../connections/directory.ts";
import { findDisabledReason } from "../../connections/proxy-status.ts";
import { listProxies } from "../../connections/discovery/proxies.ts";
import {
  compileToolFilter,
  describeNearDenial,
  findNearDenials,
  type ToolNames,
} from "../../connections/tool-filter.ts";
import { spaceIn } from "../../content/branch-layout.ts";
import { FUNCTION_TYPE } from "../../content/built-in-types.ts";
import type { Content } from "../../content/content.ts";
import { cleanPath } from "../../content/paths.ts";
import { definitionOf } from "../../functions/definition.ts";
import { isProxyDefinition } from "../../connections/discovery/proxy-definition.ts";
import { PROXY_PATH } from "../../packages/validation/check-servers.ts";
import { CurrantError, invalid, quote } from "../../platform/errors.ts";
import { isObject } from "../../platform/json.ts";
import { pacer } from "../../platform/pace.ts";
import { parse } from "../../platform/validation/schema.ts";
import { hasVisibility } from "../../protocol/widget-meta.ts";
import { type BranchRef, FUNCTIONS } from "../../store/nodes/workspaces.ts";
import { findNodeByPath, type Node } from "../../store/nodes/nodes.ts";
import type { Predicate } from "../../store/nodes/predicate.ts";
import { selectAll } from "../../store/nodes/scans.ts";
import {
  createFeatureSource,
  type FeatureSource,
  listPromptNames,
} from "../features/feature-source.ts";
import { listWidgetClashes, requireNoClash } from "../features/name-clashes.ts";
import { listFunctionWorkspaces } from "../subscriptions/topics.ts";
import { createDataTool } from "../../tools/data/data-tool.ts";
import { declareFunctionTool, declareUpstreamTool } from "./declared-tools.ts";
import type { Reexports } from "./reexports.ts";
import { buildRootUri, type ConnectionEntry, type ServerDefinition } from "./server-definition.ts";
import type { CatalogTool } from "./catalog.ts";
import { mcpBlockSchema, type ToolDeclaration } from "./tool-declaration.ts";
import { readWidget } from "./widgets.ts";

const HAS_BLOCK: Predicate = { field: { keys: ["mcp"] }, comparison: { op: "ne", value: null } };

export interface CatalogContext {
  content: Content;
  directory: ConnectionDirectory;
  reexports: Reexports;
  ref: BranchRef;
  definition: ServerDefinition;
  /** Receives each asset that the tools depend on, whether or not it is there yet. */
  onWidget(path: string): void;
  /** Receives each function that is left out, and why. */
  onWarning(message: string): void;
}

/** The tool for a function or a proxy, unless it or its declaration is disabled. */
async function buildTool(
  context: CatalogContext,
  node: Node,
  declaration: ToolDeclaration,
  entry?: ConnectionEntry,
): Promise<CatalogTool | undefined> {
  if (!declaration.enabled) return undefined;
  const { content, directory, reexports, ref: { repo, branch } } = context;
  const { data, connections } = context.definition;
  const { workspace, path, properties } = node;
  const declared = {
    ref: { repo, branch, workspace, path },
    declaration,
    defaultWorkspace: data.workspaces[0],
  };
  let tool: CatalogTool;
  if (isProxyDefinition(properties)) {
    const connection = await directory.find(repo, properties.mcp_proxy.connection);
    if (!connection || connection.invalid) return undefined;
    if (await findDisabledReason(directory, connection, properties)) return undefined;
    const { slug } = connection;
    const settings = entry ?? connections.find((other) => other.slug === slug) ??
      { slug, prefix: true, resources: false };
    const stored = await reexports.getFeatures(content.store.reader, connection);
    const source = { connection, stored, settings };
    tool = declareUpstreamTool({ ...declared, definition: properties }, source);
  } else {
    const definition = definitionOf(node);
    if (!definition.enabled) return undefined;
    tool = declareFunctionTool({ ...declared, definition });
  }
  if (tool.widget) {
    context.onWidget(tool.widget.path);
    await readWidget(context.content, tool.widget);
  }
  return tool;
}

/** Tools from functions' own `mcp` blocks. They are on every server, so a broken one is skipped. */
async function buildBlockTools(context: CatalogContext): Promise<CatalogTool[]> {
  const { content, ref, definition, onWarning } = context;
  const { spaces } = await content.layout(ref);
  const tools = new Map<string, CatalogTool>();
  const pace = pacer();
  for (
    const space of listFunctionWorkspaces(definition.data.workspaces).flatMap((name) =>
      spaces.get(name) ?? []
    )
  ) {
    for (
      const node of await selectAll(content.store.reader, space, {
        nodeType: FUNCTION_TYPE,
        predicate: HAS_BLOCK,
      })
    ) {
      const { mcp } = node.properties;
      if (mcp === false || (isObject(mcp) && mcp.enabled === false)) continue;
      try {
        const tool = await buildTool(
          context,
          node,
          parse(mcpBlockSchema, mcp, "mcp"),
        );
        const name = tool?.definition.name ?? "";
        if (tools.has(name)) throw invalid(`Another function has the tool name ${quote(name)}.`);
        if (tool) tools.set(name, tool);
      } catch (error) {
        if (!(error instanceof CurrantError)) throw error;
        onWarning(`The function ${quote(node.path)} is not offered. ${error.message}`);
      }
      await pace();
    }
  }
  return [...tools.values()];
}

/** Whether discovery may yet write `path`. A remote that is down must not fail the whole server. */
async function isUndiscoveredProxy(
  { directory, ref }: CatalogContext,
  path: string,
): Promise<boolean> {
  const slug = PROXY_PATH.exec(path)?.[1];
  return slug !== undefined && await directory.find(ref.repo, slug) !== undefined;
}

/** Tools from the server's own list. A broken entry fails the server, by `VALIDATION_FAILED`. */
async function buildEntryTools(context: CatalogContext): Promise<CatalogTool[]> {
  const { content, ref, definition } = context;
  const space = spaceIn(await content.layout(ref), FUNCTIONS);
  const tools = new Map<string, CatalogTool>();
  for (const [index, entry] of definition.tools.entries()) {
    try {
      const node = await findNodeByPath(content.store.reader, space, cleanPath(entry.function));
      if (!node && await isUndiscoveredProxy(context, entry.function)) {
        context.onWarning(`tools.${index}: No tool is discovered at ${quote(entry.function)}.`);
        continue;
      }
      if (node?.node_type !== FUNCTION_TYPE) {
        throw invalid(
          `There is no function at ${quote(entry.function)} in the functions workspace.`,
        );
      }
      const tool = await buildTool(context, node, entry);
      const name = tool?.definition.name ?? "";
      if (tools.has(name)) throw invalid(`An earlier entry has the name ${quote(name)}.`);
      if (tool) tools.set(name, tool);
    } catch (error) {
      throw error instanceof CurrantError ? invalid(`tools.${index}: ${error.message}`) : error;
    }
  }
  return [...tools.values()];
}

async function buildConnectionTools(
  context: CatalogContext,
  entry: ConnectionEntry,
  knownNames: ToolNames[],
): Promise<CatalogTool[]> {
  const { content, ref } = context;
  const { slug, scopes, allow_anonymous, prefix } = entry;
  const space = spaceIn(await content.layout(ref), FUNCTIONS);
  const isPermitted = compileToolFilter(slug, entry, knownNames);
  const tools: CatalogTool[] = [];
  const pace = pacer();
  for (const [remoteName, node] of await listProxies(content.store.reader, space, slug)) {
    const name = prefix ? undefined : remoteName;
    const tool = isPermitted({ remoteName, functionName: String(node.properties.name) }) &&
      await buildTool(context, node, { enabled: true, name, scopes, allow_anonymous }, entry);
    const isAppOnly = tool && !hasVisibility(tool.definition._meta, "model");
    if (tool) tools.push(isAppOnly ? { ...tool, isAppOnly } : tool);
    await pace();
  }
  const hasWidget = tools.some(({ remoteWidgets, isAppOnly }) => remoteWidgets && !isAppOnly);
  return hasWidget ? tools : tools.filter(({ isAppOnly }) => !isAppOnly);
}

/** What one entry of `connections` offers. A connection that is absent or disabled offers nothing. */
async function buildReexport(
  context: CatalogContext,
  entry: ConnectionEntry,
): Promise<{ tools: CatalogTool[]; source: FeatureSource } | undefined> {
  const { content, directory, reexports, ref, definition, onWarning } = context;
  const { slug, deny } = entry;
  const connection = await directory.find(ref.repo, slug);
  if (!connection) onWarning(`There is no connection ${quote(slug)}.`);
  if (!connection || connection.invalid || !connection.enabled) return undefined;
  const stored = await reexports.getFeatures(content.store.reader, connection);
  const knownNames = deny.length === 0 ? [] : [
    ...await directory.listToolNames(connection),
    ...entry.prompts ? listPromptNames(slug, stored) : [],
  ];
  const nearDenials = findNearDenials(slug, deny, knownNames);
  for (const near of nearDenials) onWarning(`${quote(slug)}: ${describeNearDenial(near)}`);
  const settings = [entry, definition.data.workspaces[0], nearDenials];
  const buildTools = (): Promise<CatalogTool[]> => buildConnectionTools(context, entry, knownNames);
  return {
    tools: await reexports.getTools(ref, slug, settings, buildTools),
    source: createFeatureSource(entry, connection, stored, knownNames),
  };
}

/** Where prefixed tool names clash the later wins, so what the server itself defines does. */
export async function assembleCatalog(
  context: CatalogContext,
): Promise<{ tools: CatalogTool[]; sources: FeatureSource[] }> {
  const { data, connections } = context.definition;
  const reexports = [];
  for (const entry of connections) reexports.push(await buildReexport(context, entry));
  const sources = reexports.flatMap((reexport) => reexport?.source ?? []);
  const tools = [
    ...reexports.flatMap((reexport) => reexport?.tools ?? []),
    ...await buildBlockTools(context),
    ...data.operations.map((name) => createDataTool(name, data.workspaces)),
    ...await buildEntryTools(context),
  ];
  requireNoClash(tools, sources, data.resources ? data.workspaces.map(buildRootUri) : []);
  listWidgetClashes(tools).forEach((message) => context.onWarning(message));
  return { tools, sources };
}
