/** A name without a prefix must have one owner: a connection, or the server itself. */
import { invalid, quote } from "../../platform/errors.ts";
import { hasVisibility } from "../../protocol/widget-meta.ts";
import type { CatalogTool } from "../catalog/catalog.ts";
import { type FeatureSource, getPromptName, listKnownUris } from "./feature-source.ts";
import { toPublicUri } from "./uri-prefix.ts";

interface Claim {
  name: string;
  /** The connection, or undefined for what the server itself defines. */
  slug?: string;
}

function describeOwner({ slug }: Claim): string {
  return slug === undefined ? "the server itself" : `the connection ${quote(slug)}`;
}

function getToolClaim({ definition: { name }, connection }: CatalogTool): Claim {
  return { name, slug: connection?.slug };
}

function requireUnique(type: string, claims: Claim[], unprefixedSlugs: Set<unknown>): void {
  for (const [name, group] of Map.groupBy(claims, ({ name }) => name)) {
    const claim = group.find(({ slug }) => unprefixedSlugs.has(slug));
    const other = claim && group.find(({ slug }) => slug !== claim.slug);
    if (!other) continue;
    throw invalid(
      `Both ${describeOwner(claim)} and ${describeOwner(other)} have the ${type} ${quote(name)}. ` +
        `Remove \`prefix: false\` from ${
          quote(claim.slug!)
        }, or add the name to its \`deny\` list.`,
    );
  }
}

/** Throws `VALIDATION_FAILED`. `ownUris` are the server's `raisin://` resources. */
export function requireNoClash(
  tools: CatalogTool[],
  sources: FeatureSource[],
  ownUris: string[],
): void {
  const unprefixedSlugs = new Set(sources.flatMap(({ entry }) => entry.prefix ? [] : entry.slug));
  if (unprefixedSlugs.size === 0) return;
  const promptClaims = sources.flatMap((source) =>
    [...source.prompts.keys()]
      .map((name) => ({ name: getPromptName(source, name), slug: source.entry.slug }))
  );
  const uriClaims: Claim[] = [
    ...ownUris.map((name) => ({ name })),
    ...tools.flatMap(({ widget }) => widget ? { name: widget.resource.uri } : []),
    ...tools.flatMap(({ remoteWidgets = [], connection }) =>
      remoteWidgets.map(({ publicUri }) => ({ name: publicUri, slug: connection!.slug }))
    ),
    ...sources.filter(({ entry }) => entry.resources).flatMap((source) =>
      listKnownUris(source).filter((uri) => source.isAllowed(uri) && !source.isDenied(uri))
        .map((uri) => ({ name: toPublicUri(source.entry, uri), slug: source.entry.slug }))
    ),
  ];
  requireUnique("tool", tools.map(getToolClaim), unprefixedSlugs);
  requireUnique("prompt", promptClaims, unprefixedSlugs);
  requireUnique("resource", uriClaims, unprefixedSlugs);
}

/** One warning for each connection whose widgets may call a name that has another owner too. */
export function listWidgetClashes(tools: CatalogTool[]): string[] {
  const slugs = new Set(tools.flatMap((tool) => tool.remoteWidgets ? tool.connection!.slug : []));
  if (slugs.size === 0) return [];
  const aliases: Claim[] = tools.flatMap(({ connection, remoteName, isPrefixed, definition }) =>
    isPrefixed && slugs.has(connection!.slug) && hasVisibility(definition._meta, "app")
      ? { name: remoteName!, slug: connection!.slug }
      : []
  );
  const claimsByName = Map.groupBy([...tools.map(getToolClaim), ...aliases], ({ name }) => name);
  const warnings = new Map<unknown, string>();
  for (const { name, slug } of aliases) {
    const other = claimsByName.get(name)!.find((claim) => claim.slug !== slug);
    if (!other) continue;
    const message = `A widget of ${quote(slug!)} cannot call its tool ${quote(name)}, because ` +
      `${describeOwner(other)} has that name too. Offer the connection on a server of its own.`;
    warnings.getOrInsert(slug, message);
  }
  return [...warnings.values()];
}
