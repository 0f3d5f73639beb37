import { missingScopes, type Principal } from "../../access/principal.ts";
import { quote } from "../../platform/errors.ts";
import { RPC } from "../../protocol/constants.ts";
import { didYouMean } from "../../platform/suggest.ts";
import type { Codec } from "../../protocol/codec.ts";
import { RpcError } from "../../protocol/json-rpc.ts";
import type { HeaderParameter } from "../../protocol/header-parameters.ts";
import { hasVisibility } from "../../protocol/widget-meta.ts";
import type { Tool, ToolDefinition } from "../../tools/tool.ts";
import type { RemoteResource } from "../../upstreams/features.ts";
import { getViaChain, VIA_KEY } from "../../upstreams/loops.ts";
import type { FeatureCatalog } from "../features/feature-catalog.ts";
import type { Widget } from "./widgets.ts";

export interface RemoteWidgetRef {
  publicUri: string;
  /** Its entry in the remote's `resources/list`, if it has one. */
  resource?: RemoteResource;
}

/** What a `tools/list` result depends on, beside its caller. */
export interface ListingOptions {
  codec: Codec;
  supportsApps: boolean;
  /** Whether each proxy names the connections that it came through, for loop detection. */
  includesVia: boolean;
}

/** A tool, with what a server needs to list it and to check an MCP request for it. */
export interface CatalogTool extends Tool {
  readonly widget?: Widget;
  readonly headerParameters?: readonly HeaderParameter[];
  /** A proxy's name at its remote, with the letter case that its own name has lost. */
  readonly remoteName?: string;
  /** For a proxy: whether its name and URIs have the connection's prefix. */
  readonly isPrefixed?: boolean;
  /** For a proxy: identifies it in the record of a link that it returned. */
  readonly linkSource?: string;
  /** The remote's own widgets that a proxy is bound to. Absent if there are none. */
  readonly remoteWidgets?: readonly RemoteWidgetRef[];
  /** Left out of the list of a client without MCP Apps, which would show it to its model. */
  readonly isAppOnly?: boolean;
  /** Where false, the caller is answered as if the tool did not exist. */
  isVisibleTo?(principal: Principal): boolean;
}

/** Whether `tool` is in the list that `principal` gets. */
export function isOffered(tool: CatalogTool, principal: Principal): boolean {
  return (tool.readOnly || !principal.readOnly) && tool.isVisibleTo?.(principal) !== false &&
    missingScopes(principal, tool.scopes).length === 0;
}

function addViaChain({ definition, connection, proxy }: CatalogTool): ToolDefinition {
  if (!proxy) return definition;
  const via = [...getViaChain(proxy.mcp_proxy.extra), connection!.id];
  return { ...definition, _meta: { ...definition._meta, [VIA_KEY]: via } };
}

/** A server's tools, sorted by name, its other features, and what each caller is offered. */
export class Catalog {
  readonly hasWidgets: boolean;
  readonly hasUpstreams: boolean;
  /** The connections whose URIs have a prefix. */
  readonly prefixedSlugs: ReadonlySet<string>;
  readonly remoteWidgetTools: readonly CatalogTool[];
  /** Every scope that some tool or entry needs. */
  readonly scopes: string[];
  readonly #tools: Map<string, CatalogTool>;
  /** Serialized lists, by their options. A principal's scopes never change. */
  readonly #listings = new Map<
    unknown,
    { full?: string; byPrincipal: WeakMap<Principal, string> }[]
  >();

  /** Of two tools with one name, the later wins. */
  constructor(tools: CatalogTool[], readonly features: FeatureCatalog) {
    const named = new Map(tools.map((tool) => [tool.definition.name, tool]));
    this.#tools = new Map([...named].sort(([a], [b]) => a < b ? -1 : 1));
    const entries = features.sources.map(({ entry }) => entry);
    const featureEntries = entries.filter(({ prompts, resources }) => prompts || resources);
    this.scopes = [...new Set([...this.tools, ...featureEntries].flatMap(({ scopes }) => scopes))];
    this.remoteWidgetTools = this.tools.filter(({ remoteWidgets }) => remoteWidgets);
    this.hasWidgets = this.tools.some(({ widget, remoteWidgets }) => widget ?? remoteWidgets);
    this.hasUpstreams = entries.length > 0 || this.tools.some(({ connection }) => connection);
    this.prefixedSlugs = new Set([
      ...entries.flatMap(({ slug, prefix }) => prefix ? slug : []),
      ...this.tools.flatMap(({ isPrefixed, connection }) => isPrefixed ? connection!.slug : []),
    ]);
  }

  get tools(): CatalogTool[] {
    return [...this.#tools.values()];
  }

  offeredTo(principal: Principal): CatalogTool[] {
    return this.tools.filter((tool) => isOffered(tool, principal));
  }

  /** The definitions of the tools that `principal` is offered, as a JSON array. */
  serializeTools(principal: Principal, options: ListingOptions): string {
    const { codec: { encodeToolDefinition }, includesVia } = options;
    const supportsApps = options.supportsApps && this.remoteWidgetTools.length > 0;
    const variants = this.#listings.getOrInsertComputed(encodeToolDefinition, () => []);
    const listings = variants[2 * Number(supportsApps) + Number(includesVia)] ??= {
      byPrincipal: new WeakMap(),
    };
    return listings.byPrincipal.getOrInsertComputed(principal, () => {
      const offered = this.offeredTo(principal);
      const serialize = (): string =>
        JSON.stringify(
          offered.filter(({ isAppOnly }) => supportsApps || !isAppOnly)
            .map((tool) => encodeToolDefinition(includesVia ? addViaChain(tool) : tool.definition)),
        );
      return offered.length === this.#tools.size ? listings.full ??= serialize() : serialize();
    });
  }

  /** The ids of the connections of which `principal` is offered a tool with a widget. */
  listWidgetConnectionIds(principal: Principal): Set<string> {
    const offered = this.remoteWidgetTools.filter((tool) => isOffered(tool, principal));
    return new Set(offered.map(({ connection }) => connection!.id));
  }

  /** The widgets of the tools that `principal` is offered, each once, by URI. */
  widgetsOf(principal: Principal): Map<string, Widget> {
    const widgets = new Map<string, Widget>();
    for (const { widget } of this.hasWidgets ? this.offeredTo(principal) : []) {
      if (widget) widgets.getOrInsert(widget.resource.uri, widget);
    }
    return widgets;
  }

  /** The tool of that name, whatever its scopes. An error suggests only what `principal` is offered. */
  find(
    name: string,
    principal: Principal,
    counts = (_: CatalogTool): boolean => true,
  ): CatalogTool {
    const tool = this.#tools.get(name) ?? this.#findForWidget(name, principal);
    if (!tool || !counts(tool) || tool.isVisibleTo?.(principal) === false) {
      const offered = this.offeredTo(principal).filter(counts).map(({ definition }) =>
        definition.name
      );
      const message = `Unknown tool ${quote(name)}.${didYouMean(name, offered)}`;
      throw new RpcError(RPC.invalidParams, message);
    }
    return tool;
  }

  /** A remote's widget calls that remote's tools by their names there. */
  #findForWidget(remoteName: string, principal: Principal): CatalogTool | undefined {
    const connectionIds = this.listWidgetConnectionIds(principal);
    if (connectionIds.size === 0) return undefined;
    const tools = this.tools.filter((tool) =>
      tool.remoteName === remoteName && connectionIds.has(tool.connection!.id) &&
      hasVisibility(tool.definition._meta, "app") && isOffered(tool, principal)
    );
    if (tools.every(({ connection }) => connection!.id === tools[0].connection!.id)) {
      return tools[0];
    }
    const names = tools.map(({ definition }) => quote(definition.name)).join(" or ");
    throw new RpcError(
      RPC.invalidParams,
      `The tool ${quote(remoteName)} may be ${names}. A widget does not name its connection, so ` +
        "these connections need separate servers.",
    );
  }
}
