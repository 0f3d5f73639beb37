/** Holds a merged tree to its node types, in the manner of the checks on its shape. */
import { CurrantError, quote } from "../../platform/errors.ts";
import type { NodeState } from "../../store/nodes/merge-bases.ts";
import { ASSET_TYPE } from "../built-in-types.ts";
import type { NodeTypes } from "../node-types.ts";
import { type Claim, claimsOf } from "../uniqueness.ts";
import { placementFault, validateNode } from "../validation.ts";
import { ownValue, sameContent } from "./diff.ts";
import { type Live, type MergedTree, shown } from "./merged-tree.ts";

/** What a write of the same change would be refused for. */
async function faultOf(
  tree: MergedTree,
  types: NodeTypes,
  entry: Live,
): Promise<string | undefined> {
  const { merged, target } = entry;
  if (merged.parentId !== target?.parentId || merged.node_type !== target.node_type) {
    const parentType = (await tree.parentOf(entry))?.merged?.node_type;
    const fault = placementFault(types, tree.spaces.target, parentType, merged.node_type);
    if (fault) return fault;
  }
  if (target && merged.name === target.name && sameContent(merged, target)) return undefined;
  if (merged.blob && merged.node_type !== ASSET_TYPE) return `Only a ${ASSET_TYPE} holds a file.`;
  try {
    validateNode(types, merged);
  } catch (error) {
    if (!(error instanceof CurrantError)) throw error;
    return error.message;
  }
}

export async function settleFaults(tree: MergedTree, types: NodeTypes): Promise<boolean> {
  let changed = false;
  for await (const entry of tree.live()) {
    const message = await faultOf(tree, types, entry);
    const side = message && tree.decide(entry, {
      kind: "invalid",
      message,
      branch: shown(entry.branch),
      target: shown(entry.target),
      choices: ["target"],
    });
    if (!side) continue;
    await (entry.target ? tree.set(entry, entry.target) : tree.yieldTo(entry, side));
    changed = true;
  }
  return changed;
}

function holds(types: NodeTypes, node: NodeState | undefined, { rule, value }: Claim): boolean {
  return !!node && claimsOf(types, node).some((own) => own.rule === rule && own.value === value);
}

async function settleClaim(
  tree: MergedTree,
  types: NodeTypes,
  claim: Claim,
  pair: Record<"branch" | "target", Live>,
): Promise<boolean> {
  const { property } = claim;
  const side = tree.decide(pair.branch, {
    kind: "unique",
    property: property.name,
    message: `${
      quote(property.name)
    } must be unique, and each side gave the value to another node.`,
    branch: shown(pair.branch.branch ?? pair.branch.target),
    target: shown(pair.target.target ?? pair.target.branch),
  });
  if (!side) return false;
  const loser = pair[side === "branch" ? "target" : "branch"];
  const version = loser[side];
  if (!version) return await tree.yieldTo(loser, side), true;
  const properties = { ...loser.merged.properties };
  properties[property.name] = ownValue(version.properties, property.name);
  const mended = { ...loser.merged, properties };
  tree.set(
    loser,
    holds(types, mended, claim) ? { ...mended, node_type: version.node_type } : mended,
  );
  return true;
}

export async function settleUniqueValues(tree: MergedTree, types: NodeTypes): Promise<boolean> {
  await tree.prefetch(({ merged }) =>
    Promise.all(claimsOf(types, merged).map((claim) => tree.findTargetOwner(claim)))
  );
  const holders = new Map<string, Live>();
  let changed = false;
  for await (const entry of tree.live()) {
    for (const claim of claimsOf(types, entry.merged)) {
      // Once the target's holder is brought in, this loop comes to it too.
      const holder = await tree.findTargetOwner(claim);
      if (holder) await tree.entry(holder);
      const other = holders.getOrInsert(`${claim.value}${claim.rule}`, entry);
      const clashes = other !== entry && [other, entry].every((e) => holds(types, e.merged, claim));
      if (!clashes) continue;
      const [branch, target] = holds(types, other.branch, claim) ? [other, entry] : [entry, other];
      changed = await settleClaim(tree, types, claim, { branch, target }) || changed;
    }
  }
  return changed;
}
