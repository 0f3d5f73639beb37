/** Builds the tool that a server entry or an `mcp` block declares, over a function or a proxy. */
import { z } from "zod";
import type { Connection } from "../../connections/definition.ts";
import type { StoredFeatures } from "../../connections/discovery/features.ts";
import type { ProxyDefinition } from "../../connections/discovery/proxy-definition.ts";
import { type FunctionDefinition, scopesOf } from "../../functions/definition.ts";
import type { FunctionRef } from "../../functions/invocation.ts";
import { compileSchema } from "../../functions/json-schema.ts";
import { invalid, messageOf } from "../../platform/errors.ts";
import { isObject, type JsonObject, readingsOf } from "../../platform/json.ts";
import { parse } from "../../platform/validation/schema.ts";
import { getOutput, type ToolResult } from "../../protocol/tool-result.ts";
import {
  coerceUpstreamArguments,
  compileArgumentCoercion,
} from "../../tools/arguments/coercion.ts";
import { createFunctionTool } from "../../tools/function-tool.ts";
import { resultSchema } from "../../tools/result-schema.ts";
import type { ToolDefinition } from "../../tools/tool.ts";
import { createUpstreamTool, needsAllowAnonymous } from "../../tools/upstream-tool.ts";
import { VIA_KEY } from "../../upstreams/loops.ts";
import { parseHeaderParameters } from "../../protocol/header-parameters.ts";
import { mapWidgetUris } from "../../protocol/widget-meta.ts";
import { isWidgetAccepted } from "../features/feature-source.ts";
import { formatLinkSource, type LinkSettings, translateUris } from "../features/resource-links.ts";
import { toPublicUri } from "../features/uri-prefix.ts";
import type { CatalogTool, RemoteWidgetRef } from "./catalog.ts";
import {
  type ToolDeclaration,
  toolNameSchema,
  type UiBinding,
  visibilitySchema,
} from "./tool-declaration.ts";
import { buildWidgetMeta, createWidget, type Widget } from "./widgets.ts";

export interface DeclaredTool<Definition> {
  ref: FunctionRef;
  definition: Definition;
  declaration: ToolDeclaration;
  /** The workspace of a widget that names none. */
  defaultWorkspace: string | undefined;
}

/** The connection of a proxy, and how the server names its URIs. */
export interface ProxySource {
  connection: Connection;
  stored: StoredFeatures;
  settings: LinkSettings;
}

const BOOLEAN_HINTS = ["readOnlyHint", "destructiveHint", "idempotentHint", "openWorldHint"];

/** The protocol forbids an icon from any other kind of URL. */
const iconSchema = z.object({
  src: z.string().regex(/^(https:\/\/|data:)/i),
  mimeType: z.string().optional().catch(undefined),
  sizes: z.array(z.string()).optional().catch(undefined),
  theme: z.enum(["light", "dark"]).optional().catch(undefined),
});

const executionSchema = z.object({
  taskSupport: z.enum(["forbidden", "optional", "required"]).optional(),
});

/** The result throws `VALIDATION_FAILED`, starting with `subject`, for a value that does not fit. */
function compileValidator(
  schema: JsonObject | undefined,
  key: string,
  subject: string,
): ((value: unknown) => Promise<void>) | undefined {
  if (!schema) return undefined;
  try {
    const findErrors = compileSchema(schema);
    return async (value) => {
      const errors = await findErrors(value);
      if (errors) throw invalid(`${subject}: ${errors}`);
    };
  } catch (error) {
    throw invalid(`${key}: ${messageOf(error)}`);
  }
}

/** The checks for a declaration's own schemas. A function or a remote checks its own. */
function compileDeclaredSchemas({ inputSchema, outputSchema }: ToolDeclaration): {
  checkInput?(input: unknown): Promise<void>;
  checkResult?(result: ToolResult): Promise<void>;
} {
  const checkInput = compileValidator(inputSchema, "inputSchema", "Invalid arguments");
  const checkOutput = compileValidator(
    outputSchema,
    "outputSchema",
    "The result does not match the output schema",
  );
  return {
    checkInput,
    checkResult: checkOutput && (async (result) => {
      const described = getOutput(result);
      if (described) await checkOutput(described.output);
    }),
  };
}

/** The parts that the declaration gives, with the node's own as defaults. */
function mergeDeclaration(
  { ref, definition, declaration, defaultWorkspace }: DeclaredTool<
    FunctionDefinition | ProxyDefinition
  >,
): Pick<CatalogTool, "definition" | "scopes" | "allowAnonymous" | "widget" | "headerParameters"> {
  const name = declaration.name ?? parse(toolNameSchema, definition.name, "The function's name");
  const inputSchema = { type: "object", ...declaration.inputSchema ?? definition.input_schema };
  return {
    definition: {
      name,
      title: declaration.title ?? definition.title,
      description: declaration.description ?? definition.description,
      inputSchema,
      outputSchema: declaration.outputSchema ?? definition.output_schema,
    } as ToolDefinition,
    scopes: declaration.scopes ?? scopesOf(ref.path, definition.mcp),
    allowAnonymous: declaration.allow_anonymous,
    widget: declaration.ui && createWidget(ref, declaration.ui, name, defaultWorkspace),
    headerParameters: parseHeaderParameters(inputSchema),
  };
}

/** Throws `VALIDATION_FAILED` if the function and its declaration do not make a usable tool. */
export function declareFunctionTool(declared: DeclaredTool<FunctionDefinition>): CatalogTool {
  const { ref, definition: { input_schema, output_schema }, declaration } = declared;
  const merged = mergeDeclaration(declared);
  if (merged.definition.inputSchema.type !== "object") {
    throw invalid('The input schema must have the type "object".');
  }
  const { checkInput, checkResult } = compileDeclaredSchemas(declaration);
  compileValidator(input_schema, "input_schema", "");
  compileValidator(output_schema, "output_schema", "");
  const coerce = compileArgumentCoercion(merged.definition.inputSchema);
  const readOnlyHint = declaration.annotations?.readOnlyHint === true;
  const definition = {
    ...merged.definition,
    annotations: { readOnlyHint, destructiveHint: !readOnlyHint, ...declaration.annotations },
    _meta: buildWidgetMeta(merged.widget, declaration.ui?.visibility),
  };
  return {
    ...createFunctionTool(ref, definition),
    ...merged,
    definition,
    async parseInput(input) {
      const coerced = coerce(input);
      await checkInput?.(coerced);
      return coerced;
    },
    async checkResult(result) {
      if (result.kind === "result") parse(resultSchema, result.result, "raisin.mcp.result");
      await checkResult?.(result);
    },
  };
}

/** Whom the remote intends the tool for: `model`, `app` (its widget), or both. */
function getRemoteVisibility(
  { mcp_proxy: { extra: { _meta } } }: ProxyDefinition,
): UiBinding["visibility"] {
  return visibilitySchema.safeParse(isObject(_meta) && isObject(_meta.ui) && _meta.ui.visibility)
    .data;
}

/** Drops hints of the wrong type, for which a strict client would drop every tool of the server. */
function sanitizeAnnotations(annotations: unknown): JsonObject {
  return Object.fromEntries(
    Object.entries(isObject(annotations) ? annotations : {}).filter(([key, value]) =>
      key === "title"
        ? typeof value === "string"
        : !BOOLEAN_HINTS.includes(key) || typeof value === "boolean"
    ),
  );
}

/** A proxy's `_meta`, in which the remote's widgets have the URIs that clients can read. */
function buildProxyMeta(
  { definition: proxy, declaration }: DeclaredTool<ProxyDefinition>,
  { connection, stored, settings }: ProxySource,
  widget: Widget | undefined,
): Pick<CatalogTool, "remoteWidgets"> & { _meta?: JsonObject } {
  const { _meta } = proxy.mcp_proxy.extra;
  const { [VIA_KEY]: _, ...remoteMeta } = isObject(_meta) ? _meta : {} as JsonObject;
  const remoteWidgets = new Map<string, RemoteWidgetRef>();
  const { ui, ...meta } = mapWidgetUris(remoteMeta, (uri) => {
    const isReadable = stored.capabilities.resources && isWidgetAccepted(connection, stored, uri);
    if (widget || !isReadable) return undefined;
    const publicUri = toPublicUri(settings, uri);
    remoteWidgets.set(uri, { publicUri, resource: stored.widgets.get(uri) });
    return publicUri;
  });
  const visibility = declaration.ui?.visibility ?? getRemoteVisibility(proxy);
  const merged = widget
    ? { ...meta, ...buildWidgetMeta(widget, visibility) }
    : { ...meta, ...isObject(ui) && { ui: { ...ui, visibility } } };
  return {
    _meta: Object.keys(merged).length > 0 ? merged : undefined,
    remoteWidgets: remoteWidgets.size > 0 ? [...remoteWidgets.values()] : undefined,
  };
}

export function declareUpstreamTool(
  declared: DeclaredTool<ProxyDefinition>,
  source: ProxySource,
): CatalogTool {
  const { ref, definition: proxy, declaration } = declared;
  const { connection, settings } = source;
  const { extra, remote_name: remoteName } = proxy.mcp_proxy;
  const merged = mergeDeclaration(declared);
  const { checkInput, checkResult } = compileDeclaredSchemas(declaration);
  const icons = [extra.icons ?? []].flat().flatMap((icon) => iconSchema.safeParse(icon).data ?? []);
  const { _meta, remoteWidgets } = buildProxyMeta(declared, source, merged.widget);
  const definition = {
    ...merged.definition,
    annotations: {
      readOnlyHint: false,
      ...sanitizeAnnotations(extra.annotations),
      ...declaration.annotations,
    },
    icons: icons.length > 0 ? icons : undefined,
    execution: executionSchema.safeParse(extra.execution).data,
    _meta,
  };
  const tool = createUpstreamTool(ref, definition, connection, proxy);
  const linkSource = formatLinkSource(connection.id, "tool", remoteName);
  return {
    ...tool,
    ...merged,
    definition,
    remoteName,
    remoteWidgets,
    isPrefixed: settings.prefix,
    linkSource,
    execute: translateUris(tool.execute, settings, linkSource),
    isVisibleTo: needsAllowAnonymous(connection) && !declaration.allow_anonymous
      ? ({ kind }) => kind !== "anonymous"
      : undefined,
    parseInput: checkInput && (async (input) => {
      coerceUpstreamArguments(merged.definition.inputSchema, input);
      await Promise.all(readingsOf(input).map((variant) => checkInput(variant)));
      return input;
    }),
    checkResult,
  };
}
