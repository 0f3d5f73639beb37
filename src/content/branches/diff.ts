import { z } from "zod";
import { type JsonObject, sameJson } from "../../platform/json.ts";
import { pacer } from "../../platform/pace.ts";
import { pipelineQueries } from "../../store/engine/pipeline.ts";
import {
  type BranchMergeBase,
  listMergeBases,
  type NodeState,
} from "../../store/nodes/merge-bases.ts";
import type { Sql } from "../../store/engine/database.ts";
import type { WorkspaceRecord } from "../../store/nodes/workspaces.ts";
import { findNodeById, type StoredNode } from "../../store/nodes/nodes.ts";

/** A reply stops growing at about this many characters, however few entries that is. */
export const MAX_REPLY_SIZE = 4 * 1024 * 1024;

export const nodeDiffSchema = z.object({
  workspace: z.string(),
  id: z.string(),
  path: z.string(),
  node_type: z.string(),
  /** The first that applies. The fields below tell what else changed. */
  kind: z.enum(["created", "deleted", "moved", "updated", "reordered"]),
  /** Where a moved or renamed node was. */
  from: z.string().optional(),
  previous_type: z.string().optional(),
  reordered: z.literal(true).optional(),
  properties: z.record(z.string(), z.object({ before: z.unknown(), after: z.unknown() }).partial()),
  updated_by: z.string().optional(),
});

export type NodeDiff = z.output<typeof nodeDiffSchema>;

/** The workspace, path and id of the base that a page ended at. */
export type DiffMark = [string, string, string];

export function ownValue(properties: JsonObject | undefined, name: string): unknown {
  return properties && Object.hasOwn(properties, name) ? properties[name] : undefined;
}

export function sameContent(a: NodeState, b: NodeState): boolean {
  return a.node_type === b.node_type && a.blob === b.blob && sameJson(a.properties, b.properties);
}

export function samePlace(a: NodeState, b: NodeState | undefined): boolean {
  return a.parentId === b?.parentId && a.name === b.name;
}

/** A node whose path changed only because an ancestor moved is the same as it was. */
export function sameState(a: NodeState | undefined, b: NodeState | undefined): boolean {
  return a && b ? samePlace(a, b) && a.position === b.position && sameContent(a, b) : a === b;
}

/** The nodes of a space that differ from their base, each as it is now. */
export async function* changedNodes(
  db: Sql,
  space: WorkspaceRecord,
  after?: Pick<BranchMergeBase, "path" | "id">,
): AsyncGenerator<[BranchMergeBase, StoredNode | undefined], void> {
  const pace = pacer();
  const bases = listMergeBases(db, space, after);
  for await (
    const [base, node] of pipelineQueries(bases, ({ id }) => findNodeById(db, space, id))
  ) {
    if (!sameState(base.state, node)) yield [base, node];
    await pace();
  }
}

function describe(
  workspace: string,
  { id, state }: BranchMergeBase,
  node: StoredNode | undefined,
): NodeDiff {
  const properties = Object.fromEntries(
    Object.keys({ ...state?.properties, ...node?.properties }).flatMap((name) => {
      const [before, after] = [state, node].map((side) => ownValue(side?.properties, name));
      return sameJson(before, after) ? [] : [[name, { before, after }]];
    }),
  );
  const { path, node_type } = (node ?? state)!;
  const common = { workspace, id, path, node_type, properties, updated_by: node?.updated_by };
  if (!state || !node) return { kind: node ? "created" : "deleted", ...common };
  const moved = !samePlace(state, node);
  return {
    kind: moved ? "moved" : sameContent(state, node) ? "reordered" : "updated",
    ...common,
    ...(moved ? { from: state.path } : state.position !== node.position && { reordered: true }),
    ...(state.node_type !== node_type && { previous_type: state.node_type }),
  };
}

/** What a branch has changed since it was made or last merged, by workspace and path. */
export async function diffPage(
  db: Sql,
  spaces: WorkspaceRecord[],
  limit: number,
  after?: DiffMark,
): Promise<{ changes: NodeDiff[]; next?: DiffMark }> {
  const changes: NodeDiff[] = [];
  let [size, last] = [0, after];
  const first = spaces.findIndex(({ workspace }) => workspace === after?.[0]);
  for (const space of spaces.slice(Math.max(first, 0))) {
    const resume = after?.[0] === space.workspace ? { path: after[1], id: after[2] } : undefined;
    for await (const [base, node] of changedNodes(db, space, resume)) {
      if (changes.length === limit || size > MAX_REPLY_SIZE) return { changes, next: last };
      changes.push(describe(space.workspace, base, node));
      size += JSON.stringify(changes.at(-1)).length;
      last = [space.workspace, base.path, base.id];
    }
  }
  return { changes };
}
