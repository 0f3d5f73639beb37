import type { Connection } from "../../connections/definition.ts";
import type { StoredFeatures } from "../../connections/discovery/features.ts";
import { compileToolFilter, type ToolNames } from "../../connections/tool-filter.ts";
import { functionName } from "../../connections/tool-names.ts";
import { isWidgetUri } from "../../protocol/widget-meta.ts";
import type { RemotePrompt } from "../../upstreams/features.ts";
import type { ConnectionEntry } from "../catalog/server-definition.ts";
import { compileUriFilter, type UriFilter } from "./uri-filter.ts";

/** What one entry of a server's `connections` offers beside tools. */
export interface FeatureSource extends UriFilter {
  entry: ConnectionEntry;
  connection: Connection;
  stored: StoredFeatures;
  /** The permitted prompts, by remote name. */
  prompts: Map<string, RemotePrompt>;
}

/** Whether the widget at `uri` may be served: on a pinned connection, only an accepted one may. */
export function isWidgetAccepted(
  { tool_approval }: Connection,
  { widgets }: StoredFeatures,
  uri: string,
): boolean {
  return tool_approval !== "pinned" || !isWidgetUri(uri) || widgets.has(uri);
}

export function getPromptName({ entry: { slug, prefix } }: FeatureSource, name: string): string {
  return prefix ? functionName(slug, name) : name;
}

/** The remote URIs and templates that discovery found, before any filter. */
export function listKnownUris({ stored: { resources, templates } }: FeatureSource): string[] {
  return [...resources.map(({ uri }) => uri), ...templates.map(({ uriTemplate }) => uriTemplate)];
}

export function listPromptNames(slug: string, { prompts }: StoredFeatures): ToolNames[] {
  return prompts.map(({ name }) => ({ remoteName: name, functionName: functionName(slug, name) }));
}

/** `knownNames` are the connection's tools and prompts, against which `deny` is spell-checked. */
export function createFeatureSource(
  entry: ConnectionEntry,
  connection: Connection,
  stored: StoredFeatures,
  knownNames: ToolNames[],
): FeatureSource {
  const isPermitted = compileToolFilter(entry.slug, entry, knownNames);
  const names = entry.prompts ? listPromptNames(entry.slug, stored) : [];
  const prompts = new Map(
    names.flatMap((name, index) =>
      isPermitted(name) ? [[name.remoteName, stored.prompts[index]]] : []
    ),
  );
  return { entry, connection, stored, prompts, ...compileUriFilter(entry) };
}
