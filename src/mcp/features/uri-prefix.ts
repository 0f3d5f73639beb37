/** The prefix that names a connection in a resource URI or template, such as `currant://crm/`. */
import { isObject } from "../../platform/json.ts";
import { isWidgetUri } from "../../protocol/widget-meta.ts";

/** A widget keeps the scheme `ui`, which hosts require. */
const PREFIXED_URI = /^(?:currant:\/\/([a-z0-9-]+)\/|ui:\/\/([a-z0-9-]+)\/(?=[uU][iI]:\/\/))/;

/** How a server names what it takes from one connection. */
export interface Namespace {
  slug: string;
  prefix: boolean;
}

export function addUriPrefix(slug: string, remoteUri: string): string {
  return `${isWidgetUri(remoteUri) ? "ui" : "currant"}://${slug}/${remoteUri}`;
}

/** The URI or template that clients see. */
export function toPublicUri({ slug, prefix }: Namespace, remoteUri: string): string {
  return prefix ? addUriPrefix(slug, remoteUri) : remoteUri;
}

export function parsePrefixedUri(uri: string): { slug: string; remoteUri: string } | undefined {
  const match = PREFIXED_URI.exec(uri);
  return match ? { slug: match[1] ?? match[2], remoteUri: uri.slice(match[0].length) } : undefined;
}

/** Restores each string in `value` that is a URI with the prefix of `slug`. Copies only on change. */
export function removeUriPrefixes(slug: string, value: unknown): unknown {
  if (typeof value === "string") {
    const parsed = parsePrefixedUri(value);
    return parsed?.slug === slug ? parsed.remoteUri : value;
  }
  if (!isObject(value) && !Array.isArray(value)) return value;
  let result = value as Record<string, unknown>;
  for (const [key, child] of Object.entries(value)) {
    const restored = removeUriPrefixes(slug, child);
    if (restored === child) continue;
    if (result === value) result = (Array.isArray(value) ? [...value] : { ...value }) as never;
    result[key] = restored;
  }
  return result;
}
