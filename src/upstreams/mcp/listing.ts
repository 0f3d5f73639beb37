/** Fetches every page of a list method, in one session because a cursor may be tied to it. */
import { isObject, type JsonObject } from "../../platform/json.ts";
import { pacer } from "../../platform/pace.ts";
import { RPC } from "../../protocol/constants.ts";
import { findNestingIssue, UnusableTool } from "../definitions.ts";
import { RemoteError } from "../errors.ts";
import { LIST_METHODS, type ListMethod } from "../list-methods.ts";
import { redactKeys } from "../redaction/redact-credential.ts";
import type { Credential } from "../upstream.ts";
import type { Channel } from "./channel.ts";
import { createProtocolError } from "./error-responses.ts";
import type { Session } from "./handshake.ts";
import type { RequestContext } from "./transport.ts";

/** Also the limit for each other list. */
export const MAX_TOOLS = 10_000;
const MAX_PAGES = 1000;
/** In characters of JSON, over all pages. */
const MAX_LISTING_SIZE = 64 * 1024 * 1024;
const MAX_CURSOR_LENGTH = 16 * 1024;

interface Page {
  items: unknown[];
  nextCursor?: string;
  credential?: Credential;
}

export async function fetchAllPages(
  channel: Channel,
  session: Session,
  method: string,
  context: RequestContext,
): Promise<JsonObject> {
  const { member, key } = LIST_METHODS[method as ListMethod];
  const items: unknown[] = [];
  const earlierKeys = new Set<string>();
  const cursors = new Set<string | undefined>();
  const yieldIfDue = pacer();
  const createError = (issue: string): RemoteError =>
    createProtocolError(`${channel.transport.name} ${issue}`);
  let [size, pageCount] = [0, 0];
  let cursor: string | undefined;
  while (true) {
    const page = await fetchPage(channel, session, method as ListMethod, cursor, context);
    const newItems = page.items.filter((item) => !earlierKeys.has(getKey(item, key)));
    for (const item of newItems.slice(0, MAX_TOOLS - items.length)) {
      earlierKeys.add(getKey(item, key));
      items.push(redactDefinition(item, key, page.credential));
      size += JSON.stringify(items.at(-1)).length;
      await yieldIfDue();
    }
    if (newItems.some((item) => !earlierKeys.has(getKey(item, key)))) {
      // A resource that is not listed can still be read.
      if (member === "resources") break;
      throw createError(`lists more than ${MAX_TOOLS} ${member}`);
    }
    if (size > MAX_LISTING_SIZE) {
      throw createError(`lists over ${MAX_LISTING_SIZE} characters of ${member}`);
    }
    const { nextCursor } = page;
    // Some servers ignore the cursor, and some start again after an empty one.
    const isRestarted = page.items.length > 0
      ? getKey(page.items[0], key) === getKey(items[0], key)
      : cursor === "";
    // A stateful server may return one cursor for every page, so a page with new items continues.
    const isRepeated = newItems.length === 0 && (isRestarted || cursors.has(nextCursor));
    if (nextCursor === undefined || isRepeated) break;
    cursors.add(cursor = nextCursor);
    if (++pageCount >= MAX_PAGES) throw createError(`lists over ${MAX_PAGES} pages of ${member}`);
  }
  const { codec, serverInfo, capabilities } = session;
  return { protocolVersion: codec.version, serverInfo, capabilities, [member]: items };
}

function getKey(item: unknown, key: string): string {
  return isObject(item) && typeof item[key] === "string" ? item[key] : "";
}

function redactDefinition(item: unknown, key: string, credential: Credential | undefined): unknown {
  const name = getKey(item, key);
  const redactedName = redactKeys(credential, name);
  const issue = findNestingIssue(item) ??
    (redactedName !== name && `Its ${key} holds the connection's credential.`);
  return issue ? new UnusableTool(redactedName, issue) : redactKeys(credential, item);
}

async function fetchPage(
  channel: Channel,
  session: Session,
  method: ListMethod,
  cursor: string | undefined,
  context: RequestContext,
): Promise<Page> {
  const { name } = channel.transport;
  try {
    const { result, source: { credential } } = await channel
      .sendRequest(session, method, { cursor }, context);
    const { [LIST_METHODS[method].member]: items, nextCursor } = result;
    if (!Array.isArray(items)) {
      throw createProtocolError(`${name} answered ${method} without a list`);
    }
    if (nextCursor === undefined || nextCursor === null) return { items, credential };
    if (typeof nextCursor === "string" && nextCursor.length <= MAX_CURSOR_LENGTH) {
      return { items, nextCursor, credential };
    }
    throw createProtocolError(`${name} gave a cursor that is not a short string`);
  } catch (error) {
    const code = error instanceof RemoteError ? error.evidence.rpc?.code : undefined;
    // Many servers declare `resources` and implement only one of its two lists.
    const isOptional = method !== "tools/list" || !session.capabilities.tools;
    const isAbsent = code === RPC.methodNotFound && isOptional && cursor === undefined;
    if (isAbsent || (code === RPC.invalidParams && cursor === "")) return { items: [] };
    throw error;
  }
}
