import { generateKeyBetween } from "fractional-indexing";
import { findAdjacentPosition, isTaken, type StoredNode } from "../../store/nodes/nodes.ts";
import { type NodeWrite, type WriteContext, writeNodes } from "../node-writes.ts";
import { childPath } from "../paths.ts";
import { sameContent, samePlace, sameState } from "./diff.ts";
import type { Entry, Live, MergedTree } from "./merged-tree.ts";

/** Sets each node's path, and loads the descendants of moved nodes into `tree`. */
async function assignPaths(tree: MergedTree): Promise<void> {
  const done = new Set<Entry>();
  async function assign(entry: Live): Promise<string> {
    if (done.has(entry)) return entry.merged.path;
    const parent = await tree.parentOf(entry);
    entry.merged.path = childPath(parent ? await assign(parent as Live) : "/", entry.merged.name);
    done.add(entry);
    if (entry.target && entry.target.path !== entry.merged.path) await tree.childrenOf(entry);
    return entry.merged.path;
  }
  for await (const entry of tree.live()) await assign(entry);
}

/**
 * The merged position, or if the target has taken it, one just after. That one is free on the
 * branch too and is written there as well, so both sides keep the same position for the node.
 */
async function findFreePosition(
  tree: MergedTree,
  { transaction, principal }: WriteContext,
  entry: Live,
): Promise<string> {
  const { db, spaces } = tree;
  const { merged: { parentId, position }, branch } = entry;
  if (!await isTaken(db, spaces.target, parentId, position)) return position;
  const following = [
    await findAdjacentPosition(db, spaces.target, parentId, "after", position),
    await findAdjacentPosition(db, spaces.branch, parentId, "after", position),
  ];
  const free = generateKeyBetween(position, following.filter((next) => next !== null).sort()[0]);
  if (branch?.parentId === parentId && branch.position === position) {
    const write = { before: branch, after: { ...branch, position: free }, relocates: true };
    await writeNodes({ transaction, principal, space: spaces.branch }, [write]);
  }
  return free;
}

/** The row to store. `updated_by` stays the author of the change on the branch. */
function buildRow({ merged, branch, target }: Live): StoredNode {
  const { parentId, position, name, path, node_type, blob, properties } = merged;
  const state = { parentId, position, name, path, node_type, blob, properties };
  if (!target) return { ...branch!, ...state };
  if (sameContent(merged, target) && samePlace(merged, target)) return { ...target, ...state };
  const { updated_by, updated_at } = branch ?? target;
  return {
    ...target,
    ...state,
    version: target.version + 1,
    updated_by,
    updated_at: updated_at > target.updated_at ? updated_at : target.updated_at,
  };
}

function isRelocated({ merged, target }: Live): boolean {
  return merged.path !== target?.path || merged.parentId !== target.parentId ||
    merged.position !== target.position;
}

type PositionResolver = (entry: Live) => Promise<string>;

/** Finds the free positions in advance, so that only one that is in use costs a round trip. */
async function createPositionResolver(
  tree: MergedTree,
  context: WriteContext,
): Promise<PositionResolver> {
  const freeSlots = new Set<string>();
  await tree.prefetch(async (entry) => {
    const { parentId, position } = entry.merged;
    if (!isRelocated(entry) || await isTaken(tree.db, tree.spaces.target, parentId, position)) {
      return;
    }
    freeSlots.add(`${parentId} ${position}`);
  });
  return async (entry) => {
    const { parentId, position } = entry.merged;
    if (freeSlots.delete(`${parentId} ${position}`)) return position;
    const free = await findFreePosition(tree, context, entry);
    freeSlots.delete(`${parentId} ${free}`);
    return free;
  };
}

function createWrite(entry: Live, resolvePosition: PositionResolver): NodeWrite {
  const [before, after, relocates] = [entry.target, buildRow(entry), isRelocated(entry)];
  return {
    before,
    after,
    relocates,
    // A getter, because a write rule may still change `after.properties`.
    get updatesContent() {
      return before && !sameContent(after, before);
    },
    resolvePosition: relocates ? () => resolvePosition(entry) : undefined,
  };
}

/** Writes a tree without conflicts to the target, and returns the number of changed nodes. */
export async function writeTree(tree: MergedTree, context: WriteContext): Promise<number> {
  await assignPaths(tree);
  const resolvePosition = await createPositionResolver(tree, context);
  let changedCount = 0;
  const [deletions, writes]: NodeWrite[][] = [[], []];
  for (const entry of tree.entries.values()) {
    const { merged, target } = entry;
    if (!sameState(merged, target)) changedCount++;
    if (merged) writes.push(createWrite(entry as Live, resolvePosition));
    else if (target) deletions.push({ before: target });
    await tree.pace();
  }
  // The merge may have changed the node types, so unchanged nodes renew their claims too.
  const mergeContext = { ...context, hasStaleClaims: true, pace: () => tree.pace() };
  await writeNodes(mergeContext, deletions.concat(writes));
  return changedCount;
}
