/**
 * Changes that are sound one by one can together break a tree. Each check here lists such clashes,
 * applies the sides that were chosen, and says whether that changed anything.
 */
import { quote } from "../../platform/errors.ts";
import type { StoredNode } from "../../store/nodes/nodes.ts";
import { samePlace } from "./diff.ts";
import { type Entry, type Live, type MergedTree, shown } from "./merged-tree.ts";

/** `kept` are nodes that were chosen to stay, which settles that their parents do. */
export async function settleOrphans(tree: MergedTree, kept: Set<Entry>): Promise<boolean> {
  const orphans: [child: Live, parent: Entry][] = [];
  for await (const entry of tree.live()) await tree.parentOf(entry);
  for (const parent of tree.entries.values()) {
    for (const child of parent.merged ? [] : await tree.childrenOf(parent)) {
      orphans.push([child, parent]);
    }
    await tree.pace();
  }
  let changed = false;
  for (const [child, parent] of orphans) {
    await tree.pace();
    const [holder, deleter] = parent.branch
      ? ["branch", "target"] as const
      : ["target", "branch"] as const;
    const side = kept.delete(child) ? holder : tree.decide(child, {
      kind: "parent_deleted",
      message: `The ${holder} put it under ${quote(parent[holder]!.path)}, which the ${deleter} ` +
        "deleted.",
      branch: shown(child.branch),
      target: shown(child.target),
    });
    if (!side || !child.merged) continue;
    await (side === holder ? tree.reviveAbove(child) : tree.yieldTo(child, side));
    changed = true;
  }
  return changed;
}

/** A later choice may have taken away what a deleted parent was brought back for. */
export async function dropEmptyShelters(tree: MergedTree): Promise<boolean> {
  let changed = false;
  for (const shelter of tree.shelters) {
    await tree.pace();
    if ((await tree.childrenOf(shelter)).length > 0) continue;
    tree.shelters.delete(shelter);
    tree.set(shelter, undefined);
    changed = true;
  }
  return changed;
}

export async function settleCycles(tree: MergedTree): Promise<boolean> {
  const visited = new Set<Entry>();
  let changed = false;
  for await (const start of tree.live()) {
    const trail: Live[] = [];
    let at: Entry | undefined = start;
    for (; at?.merged && !visited.has(at); at = await tree.parentOf(at as Live)) {
      visited.add(at);
      trail.push(at as Live);
    }
    if (!trail.includes(at as Live)) continue;
    const cycle = trail.slice(trail.indexOf(at as Live)).sort((a, b) => a.id < b.id ? -1 : 1);
    const moved = cycle.find(({ merged, target }) => merged.parentId !== target?.parentId)!;
    const side = tree.decide(moved, {
      kind: "cycle",
      message: "The two sides' moves together would put it beneath itself.",
      branch: cycle.flatMap(({ branch }) => branch?.path ?? []),
      target: cycle.flatMap(({ target }) => target?.path ?? []),
    });
    if (!side) continue;
    for (const entry of cycle) tree.placeAs(entry, side);
    changed = true;
  }
  return changed;
}

/** The target's node under the parent and name that the merge gives `entry`. */
async function findTargetAtLocation(
  tree: MergedTree,
  { merged }: Live,
): Promise<StoredNode | undefined> {
  const parent = tree.entries.get(merged.parentId);
  if (parent && !parent.target) return undefined;
  return await tree.findTargetNode(`${parent?.target?.path ?? ""}/${merged.name}`);
}

/** The target's node under the same parent and name, if the merge leaves it there. */
async function incumbent(tree: MergedTree, entry: Live): Promise<Live | undefined> {
  await tree.parentOf(entry);
  const target = await findTargetAtLocation(tree, entry);
  const found = target && await tree.entry(target.id, { target });
  return found && samePlace(entry.merged, found.merged) ? found as Live : undefined;
}

async function settleName(
  tree: MergedTree,
  pair: Record<"branch" | "target", Live>,
): Promise<boolean> {
  const side = tree.decide(pair.branch, {
    kind: "same_name",
    message: `Each side has its own node named ${quote(pair.branch.merged.name)} here.`,
    branch: shown(pair.branch.branch ?? pair.branch.target),
    target: shown(pair.target.target ?? pair.target.branch),
  });
  if (!side) return false;
  const other = pair[side === "branch" ? "target" : "branch"];
  for (const entry of [pair[side], other]) {
    if (!samePlace(entry.merged, entry[side])) tree.placeAs(entry, side);
  }
  if (!samePlace(pair[side].merged, other.merged)) return true;
  // No side has two nodes in one place, so one of them is not the chosen side's.
  const [winner, loser] = other[side] ? [other, pair[side]] : [pair[side], other];
  // Two folders of one name are usually meant as one, so no child is lost with the loser.
  for (const child of await tree.childrenOf(loser)) {
    tree.set(child, { ...child.merged, parentId: winner.id });
  }
  tree.set(loser, undefined);
  tree.shelters.delete(winner);
  return true;
}

/** How far a node's place is the branch's doing, and not the target's. */
function leaning({ merged, branch, target }: Live): number {
  const claim = (node: Entry["branch"]): number => !node ? 0 : samePlace(merged, node) ? 2 : 1;
  return claim(branch) - claim(target);
}

export async function settleNames(tree: MergedTree): Promise<boolean> {
  await tree.prefetch(async (entry) =>
    samePlace(entry.merged, entry.target) || await findTargetAtLocation(tree, entry)
  );
  const arrivals = new Map<string, Live>();
  let changed = false;
  for await (const entry of tree.live()) {
    if (samePlace(entry.merged, entry.target)) continue;
    const earlier = arrivals.getOrInsert(`${entry.merged.parentId}/${entry.merged.name}`, entry);
    const clashes = earlier !== entry && samePlace(entry.merged, earlier.merged);
    const other = clashes ? earlier : await incumbent(tree, entry);
    if (!other) continue;
    const [target, branch] = [other, entry].sort((a, b) => leaning(a) - leaning(b));
    changed = await settleName(tree, { branch, target }) || changed;
  }
  return changed;
}
