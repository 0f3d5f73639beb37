/** Prefixes the URIs in an upstream's result, and records its links for the caller to read. */
import { isObject, type JsonObject } from "../../platform/json.ts";
import { logger } from "../../platform/log.ts";
import { sha256 } from "../../platform/secrets/tokens.ts";
import type { Store } from "../../store/engine/store.ts";
import type { BranchRef } from "../../store/nodes/workspaces.ts";
import { listRecentLinks, putLinks } from "../../store/tables/resource-links.ts";
import type { Principal } from "../../access/principal.ts";
import type { Tool } from "../../tools/tool.ts";
import { getSessionOwner } from "../../tools/upstream-tool.ts";
import type { ConnectionEntry } from "../catalog/server-definition.ts";
import { addUriPrefix, removeUriPrefixes } from "./uri-prefix.ts";

const log = logger("mcp");

const MAX_LINKS_PER_RESULT = 10_000;
/** In hexadecimal digits. Each key is stored twice, in its row and in an index. */
const KEY_LENGTH = 32;
/** A client may fetch such a link itself, so it keeps its form. */
const FETCHABLE_URL = /^(https?|data):/i;

export type LinkSettings = Pick<ConnectionEntry, "slug" | "prefix" | "resources">;

/** Who a link was returned to, and by which server. */
export interface LinkRecipient {
  server: BranchRef & { slug: string };
  principal: Principal;
  clientSessionId: string | undefined;
}

export function computeLinkKey(recipient: LinkRecipient, remoteUri: string): string {
  const { repo, branch, slug } = recipient.server;
  const text = JSON.stringify([repo, branch, slug, getSessionOwner(recipient), remoteUri]);
  return sha256(text).slice(0, KEY_LENGTH);
}

/** Identifies the tool or prompt that returned a link, whose access rules the link inherits. */
export function formatLinkSource(
  connectionId: string,
  type: "tool" | "prompt",
  remoteName: string,
): string {
  return `${connectionId} ${type} ${remoteName}`;
}

/** Rewrites the content blocks of `result` in place. Returns the remote URIs of its links. */
function prefixBlocks({ slug, prefix, resources }: LinkSettings, result: JsonObject): string[] {
  const { content, messages } = result;
  const blocks = Array.isArray(messages) ? messages.map((message) => message?.content) : content;
  const linkUris: string[] = [];
  for (const block of Array.isArray(blocks) ? blocks : []) {
    const isLink = block?.type === "resource_link";
    // Without `resources: true`, the URI of an embedded resource cannot be read, and is only a label.
    const holder = isLink ? block : resources && block?.type === "resource" && block.resource;
    if (!isObject(holder) || typeof holder.uri !== "string") continue;
    if (isLink) linkUris.push(holder.uri);
    if (prefix && !FETCHABLE_URL.test(holder.uri)) holder.uri = addUriPrefix(slug, holder.uri);
  }
  return linkUris;
}

async function recordLinks(store: Store, keys: string[], source: string): Promise<void> {
  const recorded = await listRecentLinks(store.reader, keys, source);
  const newKeys = keys.filter((key) => !recorded.has(key));
  if (newKeys.length > 0) await store.write(({ db }) => putLinks(db, newKeys, source));
}

/** Wraps `execute` of a tool or a prompt, so that URIs have the client's form on the outside. */
export function translateUris(
  execute: Tool["execute"],
  settings: LinkSettings,
  source: string,
): Tool["execute"] {
  return async (call, services) => {
    if (settings.prefix) call.input = removeUriPrefixes(settings.slug, call.input);
    const result = await execute(call, services);
    const uris = result.kind === "result" ? prefixBlocks(settings, result.result) : [];
    if (uris.length === 0) return result;
    const { ref, trail, principal, clientSessionId } = call;
    const recipient = { server: { ...ref, slug: trail.server! }, principal, clientSessionId };
    const keys = [...new Set(uris)].slice(0, MAX_LINKS_PER_RESULT)
      .map((uri) => computeLinkKey(recipient, uri));
    // The call has had its effect, so the caller gets its result in any case.
    await recordLinks(services.content.store, keys, source)
      .catch((error) => log.warn("Cannot record the links of a result: {error}", { error }));
    return result;
  };
}
