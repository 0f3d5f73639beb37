/** Decides which connection serves a URI, and on whose authority the caller may read it. */
import type { Principal } from "../../access/principal.ts";
import type { Sql } from "../../store/engine/database.ts";
import { listLinkSources } from "../../store/tables/resource-links.ts";
import type { UpstreamAccess } from "../../tools/upstream-tool.ts";
import { isWidgetUri } from "../../protocol/widget-meta.ts";
import { type CatalogTool, isOffered } from "../catalog/catalog.ts";
import type { LoadedServer } from "../catalog/servers.ts";
import { hasScopes } from "./feature-catalog.ts";
import { type FeatureSource, listKnownUris } from "./feature-source.ts";
import { computeLinkKey } from "./resource-links.ts";
import { parsePrefixedUri } from "./uri-prefix.ts";

export interface ResourceRoute {
  access: UpstreamAccess;
  remoteUri: string;
}

export interface EntryRoute extends ResourceRoute {
  source: FeatureSource;
}

/** A URI at the connection `slug`, or at any connection if it came without a prefix. */
interface Address {
  slug?: string;
  remoteUri: string;
}

export function getSourceAccess({ connection, entry }: FeatureSource): UpstreamAccess {
  return { connection, scopes: entry.scopes, allowAnonymous: entry.allow_anonymous };
}

function getToolAccess({ connection, scopes, allowAnonymous }: CatalogTool): UpstreamAccess {
  return { connection: connection!, scopes, allowAnonymous };
}

/** A prefix counts only if it is this server's: the remote may be a Currant that has others. */
function parseAddress({ catalog }: LoadedServer, uri: string): Address {
  const parsed = parsePrefixedUri(uri);
  return parsed && catalog.prefixedSlugs.has(parsed.slug) ? parsed : { remoteUri: uri };
}

function countSharedPrefix(a: string, b: string): number {
  let length = 0;
  while (length < a.length && a[length] === b[length]) length++;
  return length;
}

/** Ranks a listed `uri` first, then the literal start of a template, then the longest shared prefix. */
function scoreSource(source: FeatureSource, uri: string): number {
  const knownUris = listKnownUris(source);
  if (knownUris.includes(uri)) return Infinity;
  return knownUris.reduce((best, known) => {
    const length = countSharedPrefix(uri, known);
    return Math.max(best, known[length] === "{" ? uri.length + length : length);
  }, 0);
}

/** The sources of the one connection that an unprefixed `uri` belongs to, if there is only one. */
function selectUnprefixed(
  server: LoadedServer,
  principal: Principal,
  uri: string,
): FeatureSource[] {
  const { catalog } = server;
  // A widget knows only its remote's own URIs.
  const widgetConnectionIds = catalog.listWidgetConnectionIds(principal);
  const sources = catalog.features.sources.filter(({ entry, connection }) =>
    entry.resources && (!entry.prefix || widgetConnectionIds.has(connection.id))
  );
  const hasOneConnection = (list: FeatureSource[]): boolean =>
    list.every(({ connection }) => connection === list[0].connection);
  if (hasOneConnection(sources)) return sources;
  const scores = sources.map((source) => scoreSource(source, uri));
  const best = sources.filter((_, index) => scores[index] === Math.max(...scores));
  const unprefixed = best.filter(({ entry }) => !entry.prefix);
  return [best, unprefixed].find(hasOneConnection) ?? [];
}

/** The route through an entry with `resources: true`. `principal` may lack its scopes. */
export function findEntryRoute(
  server: LoadedServer,
  principal: Principal,
  uri: string,
): EntryRoute | undefined {
  const { features } = server.catalog;
  const { slug, remoteUri } = parseAddress(server, uri);
  const sources = slug === undefined
    ? selectUnprefixed(server, principal, uri)
    : features.sources.filter(({ entry }) => entry.slug === slug);
  const permitted = sources.filter((source) => features.hasResource(source, principal, remoteUri));
  const source = permitted.find((source) => hasScopes(source, principal)) ?? permitted[0];
  return source && { access: getSourceAccess(source), remoteUri, source };
}

/** The access of each tool that `principal` is offered and that has the widget at `uri`. */
function listWidgetAccess(
  { catalog }: LoadedServer,
  principal: Principal,
  uri: string,
): UpstreamAccess[] {
  return catalog.remoteWidgetTools
    .filter((tool) =>
      tool.remoteWidgets!.some((widget) => widget.publicUri === uri) && isOffered(tool, principal)
    )
    .map(getToolAccess);
}

/** The access of each tool or prompt that returned `remoteUri`, and that is still offered. */
async function listLinkAccess(
  db: Sql,
  server: LoadedServer,
  principal: Principal,
  clientSessionId: string | undefined,
  remoteUri: string,
): Promise<UpstreamAccess[]> {
  const { catalog } = server;
  const key = computeLinkKey({ server, principal, clientSessionId }, remoteUri);
  return (await listLinkSources(db, key)).flatMap((linkSource) => [
    ...catalog.tools.filter((tool) => tool.linkSource === linkSource && isOffered(tool, principal))
      .map(getToolAccess),
    ...catalog.features.listPrompts(principal).filter((prompt) => prompt.linkSource === linkSource)
      .map(({ source }) => getSourceAccess(source)),
  ]);
}

/** The route to a widget of a tool, to a link that the caller was given, or through an entry. */
export async function findResourceRoute(
  db: Sql,
  server: LoadedServer,
  principal: Principal,
  clientSessionId: string | undefined,
  uri: string,
): Promise<ResourceRoute | undefined> {
  const { features, hasUpstreams } = server.catalog;
  if (!hasUpstreams) return undefined;
  const { slug, remoteUri } = parseAddress(server, uri);
  const access = [
    ...isWidgetUri(uri) ? listWidgetAccess(server, principal, uri) : [],
    ...await listLinkAccess(db, server, principal, clientSessionId, remoteUri),
  ].find(({ connection }) =>
    (slug ?? connection.slug) === connection.slug &&
    !features.isDenied(principal, connection.id, remoteUri)
  );
  return access ? { access, remoteUri } : findEntryRoute(server, principal, uri);
}
