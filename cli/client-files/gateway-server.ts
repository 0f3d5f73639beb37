/** The node of the server that offers every connection of the client files. */
import { mergeList } from "../../src/connections/import/merge.ts";
import { spaceIn } from "../../src/content/branch-layout.ts";
import { SERVER_TYPE } from "../../src/content/built-in-types.ts";
import type { Editor } from "../../src/content/editor.ts";
import { isObject, sameJson } from "../../src/platform/json.ts";
import { stringList } from "../../src/platform/validation/schema.ts";
import { findNodeByPath, type Node } from "../../src/store/nodes/nodes.ts";
import { selectAll } from "../../src/store/nodes/scans.ts";
import { type BranchRef, SERVERS } from "../../src/store/nodes/workspaces.ts";
import type { Currant } from "../server/currant.ts";

export const GATEWAY_SLUG = "gateway";

/** Marks the node as the files', and lists the slugs that they last put in `connections`. */
const BASE_PROPERTY = "client_entries";

/** The server with the gateway's slug, or else whatever node is at its path. */
export async function findGatewayNode(
  { content }: Currant,
  ref: BranchRef,
): Promise<Node | undefined> {
  const [db, space] = [content.store.reader, spaceIn(await content.layout(ref), SERVERS)];
  const servers = await selectAll(db, space, { nodeType: SERVER_TYPE });
  return servers.find(({ properties }) => properties.slug === GATEWAY_SLUG) ??
    findNodeByPath(db, space, `/${GATEWAY_SLUG}`);
}

export function isManagedGateway({ properties }: Node): boolean {
  return Array.isArray(properties[BASE_PROPERTY]);
}

export function hasCurrentSlugs({ properties }: Node, slugs: string[]): boolean {
  return sameJson(properties[BASE_PROPERTY], slugs);
}

function createEntry(slug: string): unknown {
  return { slug, prompts: true, resources: true };
}

/** An admin's additions, removals and edits in `connections` survive, as do other properties. */
export async function writeGatewayNode(
  editor: Editor,
  path: string | undefined,
  slugs: string[],
): Promise<void> {
  const node = await editor.reader.find(path ?? `/${GATEWAY_SLUG}`);
  if (!node || !isManagedGateway(node)) {
    const connections = slugs.map(createEntry);
    await editor.create("/", {
      name: GATEWAY_SLUG,
      node_type: SERVER_TYPE,
      properties: { name: "Gateway", slug: GATEWAY_SLUG, connections, [BASE_PROPERTY]: slugs },
    });
    return;
  }
  const entriesBySlug = Map.groupBy(
    [node.properties.connections ?? []].flat(),
    (entry) => String(isObject(entry) ? entry.slug : entry),
  );
  const base = stringList.parse(node.properties[BASE_PROPERTY]);
  const connections = mergeList(base, [...entriesBySlug.keys()], slugs)
    .flatMap((slug): unknown => entriesBySlug.get(slug) ?? createEntry(slug));
  await editor.update(node.path, { properties: { connections, [BASE_PROPERTY]: slugs } });
}
