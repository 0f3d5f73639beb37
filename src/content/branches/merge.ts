import type { Principal } from "../../access/principal.ts";
import { pipelineQueries } from "../../store/engine/pipeline.ts";
import { resetMergeBases } from "../../store/nodes/merge-bases.ts";
import { findNodeById } from "../../store/nodes/nodes.ts";
import { mergeInstalled } from "../../store/tables/installed.ts";
import { type BranchRef, SYSTEM, type WorkspaceRecord } from "../../store/nodes/workspaces.ts";
import { loadLayout, spaceIn } from "../branch-layout.ts";
import type { BranchTransaction } from "../content.ts";
import type { NodeTypes } from "../node-types.ts";
import { typesWithOtherUniqueness } from "../uniqueness.ts";
import type { WriteRules } from "../write-rules.ts";
import { type Choices, type Conflict, Conflicts } from "./conflicts.ts";
import { changedNodes } from "./diff.ts";
import { mergeNode } from "./merge-node.ts";
import { filesInUse, newPowers } from "./merge-powers.ts";
import { settleFaults, settleUniqueValues } from "./merge-rules.ts";
import { dropEmptyShelters, settleCycles, settleNames, settleOrphans } from "./merge-shape.ts";
import { writeTree } from "./merge-write.ts";
import { type Entry, MergedTree } from "./merged-tree.ts";

export interface Merge {
  principal: Principal;
  rules: WriteRules;
  branch: BranchRef;
  target: BranchRef;
  choices: Choices;
}

/** Thrown to undo what a merge has written. */
export class Conflicted extends Error {
  constructor(readonly conflicts: Conflict[]) {
    super("The merge has conflicts.");
  }
}

/** Works out the merged tree, and returns the conflicts that no side has been chosen for. */
async function settle(
  tree: MergedTree,
  conflicts: Conflicts,
  types: NodeTypes | undefined,
): Promise<Conflict[]> {
  const kept = new Set<Entry>();
  const changes = pipelineQueries(
    changedNodes(tree.db, tree.spaces.branch),
    ([{ id }]) => findNodeById(tree.db, tree.spaces.target, id),
  );
  for await (const [[base, branch], target] of changes) {
    const entry = await tree.entry(base.id, { branch, target });
    if (await mergeNode(tree, entry, base.state)) kept.add(entry);
  }
  const ofNodes = [...conflicts.open.values()];
  // A choice can mend one clash and cause another, so only the last round's are real.
  for (let changed = true; changed;) {
    conflicts.open.clear();
    changed = await settleOrphans(tree, kept);
    changed = await dropEmptyShelters(tree) || changed;
    changed = await settleCycles(tree) || changed;
    changed = await settleNames(tree) || changed;
    if (changed || !types) continue;
    changed = await settleFaults(tree, types) || await settleUniqueValues(tree, types);
  }
  return [...ofNodes, ...conflicts.open.values()];
}

/** Merges all of a branch in `into`'s transaction, and returns how many nodes that changed. */
export async function mergeBranch(into: BranchTransaction, merge: Merge): Promise<number> {
  const [{ transaction }, { principal, rules }] = [into, merge];
  const { db } = transaction;
  const [{ spaces: known }, { spaces }] = [await into.layout(), await loadLayout(db, merge.branch)];
  for (const [name, settings] of spaces) {
    if (!known.has(name)) await into.putWorkspace(name, settings);
  }
  const before = await into.layout();
  const sides = [await filesInUse(db, merge.branch), await filesInUse(db, merge.target)];
  const open: Conflict[][] = [];
  let count = 0;

  async function mergeSpace(branch: WorkspaceRecord, types: NodeTypes | undefined): Promise<void> {
    const space = spaceIn(before, branch.workspace);
    const conflicts = new Conflicts(merge.choices);
    const tree = new MergedTree(db, { branch, target: space }, conflicts);
    for (const nodeType of types ? typesWithOtherUniqueness(before.types, types) : []) {
      await tree.include({ nodeType });
    }
    const found = await settle(tree, conflicts, types);
    if (found.length > 0) open.push(found);
    if (open.length > 0 || !types) return;
    count += await writeTree(tree, { transaction, principal, space, types, rules });
    await resetMergeBases(transaction, branch);
    await mergeInstalled(db, branch, space);
  }

  // Node types are merged first. The rest is held to them, unless they are still in dispute.
  await mergeSpace(spaces.get(SYSTEM)!, before.types);
  const types = open.length > 0 ? undefined : (await loadLayout(db, merge.target)).types;
  for (const space of spaces.values()) {
    if (space.workspace !== SYSTEM) await mergeSpace(space, types);
  }
  if (open.length > 0) throw new Conflicted(open.flat());
  const powers = await newPowers(db, merge, sides, merge.choices);
  if (powers.length > 0) throw new Conflicted(powers);
  return count;
}
