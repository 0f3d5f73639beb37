import { invalid, quote } from "../platform/errors.ts";
import { canonicalJson } from "../platform/json.ts";
import { sha256 } from "../platform/secrets/tokens.ts";
import type { WriteSql } from "../store/engine/database.ts";
import type { WorkspaceRecord } from "../store/nodes/workspaces.ts";
import type { Node } from "../store/nodes/nodes.ts";
import { scan } from "../store/nodes/scans.ts";
import { claimValue, prefetchValue, releaseValues } from "../store/nodes/unique-values.ts";
import type { BranchLayout } from "./branch-layout.ts";
import { type NodeTypes, type Property, valueOf } from "./node-types.ts";

export function uniqueProperties(types: NodeTypes, nodeType: string): Property[] {
  return [...types.get(nodeType)?.properties.values() ?? []].filter(({ unique }) => unique);
}

function ruleOf({ owner, name }: Property): string {
  return `${owner}/${name}`;
}

/** A value that no other node may have. */
export interface Claim {
  property: Property;
  rule: string;
  value: string;
}

export function claimsOf(types: NodeTypes, node: Pick<Node, "node_type" | "properties">): Claim[] {
  return uniqueProperties(types, node.node_type).flatMap((property) => {
    const held = valueOf(node.properties, property.name);
    if (held === undefined) return [];
    return { property, rule: ruleOf(property), value: sha256(canonicalJson(held)) };
  });
}

type Claimant = Pick<Node, "node_type" | "properties">;

export function haveSameClaims(types: NodeTypes, before: Claimant, after: Claimant): boolean {
  const [first, second] = [before, after]
    .map((node) => claimsOf(types, node).map(({ rule, value }) => rule + value).join());
  return first === second;
}

/** Starts the queries that `claimUniqueValues` needs, which concurrent calls share. */
export function prefetchUniqueValues(
  db: WriteSql,
  space: WorkspaceRecord,
  types: NodeTypes,
  node: Claimant,
): void {
  for (const claim of claimsOf(types, node)) prefetchValue(db, space, claim);
}

export async function claimUniqueValues(
  db: WriteSql,
  space: WorkspaceRecord,
  types: NodeTypes,
  node: Pick<Node, "id" | "path" | "node_type" | "properties">,
): Promise<void> {
  for (const { property, rule, value } of claimsOf(types, node)) {
    if (await claimValue(db, space, { rule, value, nodeId: node.id })) continue;
    const message = `Must be unique, and another ${property.owner} has the same value`;
    throw invalid(`${node.path}: ${quote(property.name)}: ${message}.`, {
      faults: [{ path: [property.name], message }],
    });
  }
}

export async function releaseUniqueValues(
  db: WriteSql,
  space: WorkspaceRecord,
  types: NodeTypes,
  node: Node,
): Promise<void> {
  if (uniqueProperties(types, node.node_type).length > 0) await releaseValues(db, space, node.id);
}

export function typesWithOtherUniqueness(before: NodeTypes, after: NodeTypes): string[] {
  const rules = (of: NodeTypes, name: string): string =>
    uniqueProperties(of, name).map(ruleOf).sort().join("\n");
  return [...new Set([...before.keys(), ...after.keys()])]
    .filter((name) => rules(before, name) !== rules(after, name));
}

/** After declarations change, holds the nodes that already exist to the new rules. */
export async function reclaimUniqueValues(
  db: WriteSql,
  before: NodeTypes,
  { spaces, types }: BranchLayout,
): Promise<void> {
  for (const nodeType of typesWithOtherUniqueness(before, types)) {
    for (const space of spaces.values()) {
      for await (const batch of scan(db, space, { nodeType })) {
        for (const { node } of batch) await releaseValues(db, space, node.id);
        for (const { node } of batch) prefetchUniqueValues(db, space, types, node);
        for (const { node } of batch) await claimUniqueValues(db, space, types, node);
      }
    }
  }
}
