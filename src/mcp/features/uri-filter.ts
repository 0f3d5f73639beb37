/** Applies an entry's `allow` and `deny` lists to resource URIs and templates. */
import { unescape } from "node:querystring";
import { compileToolFilter } from "../../connections/tool-filter.ts";
import type { ConnectionEntry } from "../catalog/server-definition.ts";
import { addUriPrefix } from "./uri-prefix.ts";

const TEMPLATE_EXPRESSION = /\{[^{}]*\}/g;
const DOT_SEGMENT = /(^|[/\\])\.\.?([/\\?#]|$)/;

export interface UriFilter {
  isAllowed(remoteUri: string): boolean;
  isDenied(remoteUri: string): boolean;
}

/** A URL parser drops tabs and line breaks, and outer spaces and control characters. */
function decodeUri(uri: string): string {
  return unescape(uri.replace(/\p{Cc}/gu, "")).trim();
}

/** `uri` as a URL parser reads it, such as without a default port, and without user information. */
function normalizeUri(uri: string): string {
  const url = URL.parse(uri);
  return url ? Object.assign(url, { username: "", password: "" }).href : uri;
}

/** The forms in which a server may interpret `uri`. */
function listUriForms(uri: string): string[] {
  return [...new Set([uri, decodeUri(uri), decodeUri(normalizeUri(uri))])];
}

/** An entry that is a template matches every URI that the template expands to. */
export function compileUriFilter({ slug, allow, deny }: ConnectionEntry): UriFilter {
  const toPatterns = (entries: string[]): string[] =>
    entries.map((entry) => entry.replace(TEMPLATE_EXPRESSION, "*"));
  const compile = (filter: { allow: string[]; deny: string[] }): (uri: string) => boolean => {
    const isPermitted = compileToolFilter(slug, filter, []);
    return (uri) => isPermitted({ remoteName: uri, functionName: addUriPrefix(slug, uri) });
  };
  const passesAllow = compile({ allow: toPatterns(allow), deny: [] });
  const passesDeny = compile({
    allow: [],
    deny: toPatterns(deny).flatMap(listUriForms),
  });
  // A server that resolves `..` could leave an allowed path, or enter a denied one.
  return {
    isAllowed: (uri) =>
      allow.length === 0 || (passesAllow(uri) && !DOT_SEGMENT.test(decodeUri(uri))),
    isDenied: (uri) =>
      deny.length > 0 &&
      listUriForms(uri).some((form) =>
        DOT_SEGMENT.test(form) || !passesDeny(form) || !passesDeny(form.replace(/[?#].*/s, ""))
      ),
  };
}
