import type { JsonObject } from "../platform/json.ts";
import type { WriteSql } from "../store/engine/database.ts";
import { getNodeCache } from "../store/nodes/node-cache.ts";
import type { WorkspaceRecord } from "../store/nodes/workspaces.ts";
import type { NodeTypes } from "./node-types.ts";
import { nameOf, tidyPath } from "./paths.ts";
import { prefetchUniqueValues } from "./uniqueness.ts";

/**
 * The arguments of an `Editor` operation that is about to run, so that its reads can share a query
 * with those of other writes. A wrong or missing hint only costs round trips.
 */
export type WriteHint =
  | { path: string; parentPath?: string }
  | { parentPath: string; node: { name: string; node_type: string; properties?: JsonObject } };

export function prefetchWrite(
  db: WriteSql,
  space: WorkspaceRecord,
  types: NodeTypes,
  hint: WriteHint,
): void {
  const cache = getNodeCache(db, space);
  if ("path" in hint) cache.prefetchNode(tidyPath(hint.path));
  else prefetchUniqueValues(db, space, types, { properties: {}, ...hint.node });
  if (hint.parentPath === undefined) return;
  const parentPath = tidyPath(hint.parentPath);
  cache.prefetchSummary(parentPath);
  cache.prefetchSummary(
    tidyPath(`${parentPath}/${"path" in hint ? nameOf(hint.path) : hint.node.name}`),
  );
}
