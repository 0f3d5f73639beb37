import { pacer } from "../../platform/pace.ts";
import { pipelineQueries } from "../../store/engine/pipeline.ts";
import type { NodeState } from "../../store/nodes/merge-bases.ts";
import type { Sql } from "../../store/engine/database.ts";
import type { WorkspaceRecord } from "../../store/nodes/workspaces.ts";
import { findNodeById, findNodeByPath, ROOT_ID, type StoredNode } from "../../store/nodes/nodes.ts";
import { scan, type Selection } from "../../store/nodes/scans.ts";
import { findValueOwner } from "../../store/nodes/unique-values.ts";
import type { Claim } from "../uniqueness.ts";
import type { Clash, Conflicts, Side } from "./conflicts.ts";

/** One node on both sides, and what the merge makes of it. Its `merged.path` is set last. */
export interface Entry extends Record<Side, StoredNode | undefined> {
  readonly id: string;
  merged: NodeState | undefined;
}

export type Live = Entry & { merged: NodeState };

/** A node as a conflict shows it. */
export function shown(node: StoredNode | undefined): object | undefined {
  if (!node) return undefined;
  const { id, path, node_type, properties } = node;
  return { id, path, node_type, properties };
}

/** One workspace as a merge would leave it: the target, overlaid with the nodes that matter. */
export class MergedTree {
  readonly entries = new Map<string, Entry>();
  /** Deleted nodes that are back only because something beneath them stays. */
  readonly shelters = new Set<Entry>();
  readonly pace = pacer();
  readonly #children = new Map<string, Set<Entry>>();
  readonly #listed = new Set<string>();
  readonly #targetNodes = new Map<string, Promise<StoredNode | undefined>>();
  readonly #targetOwners = new Map<string, Promise<string | undefined>>();

  constructor(
    readonly db: Sql,
    readonly spaces: Record<Side, WorkspaceRecord>,
    private readonly conflicts: Conflicts,
  ) {}

  /** A node starts as the target has it. `known` saves reading a side again. */
  async entry(id: string, known: Partial<Entry> = {}): Promise<Entry> {
    let entry = this.entries.get(id);
    if (entry) return entry;
    const read = (side: Side): Promise<StoredNode | undefined> | StoredNode | undefined =>
      side in known ? known[side] : findNodeById(this.db, this.spaces[side], id);
    entry = { id, branch: await read("branch"), target: await read("target"), merged: undefined };
    this.entries.set(id, entry);
    this.set(entry, entry.target);
    await this.pace();
    return entry;
  }

  /** Brings in the target's nodes that a selection names. */
  async include(selection: Selection): Promise<void> {
    for await (const batch of scan(this.db, this.spaces.target, selection)) {
      for (const { node } of batch) await this.entry(node.id, { target: node });
    }
  }

  set(entry: Entry, merged: NodeState | undefined): void {
    if (entry.merged) this.#children.get(entry.merged.parentId)!.delete(entry);
    entry.merged = merged && { ...merged };
    if (merged) this.#children.getOrInsertComputed(merged.parentId, () => new Set()).add(entry);
  }

  /** Nodes that are brought in meanwhile are visited too. */
  async *live(): AsyncGenerator<Live, void> {
    for (const entry of this.entries.values()) {
      if (entry.merged) yield entry as Live;
      await this.pace();
    }
  }

  /** Runs `query` for every live entry, in few round trips. */
  async prefetch(query: (entry: Live) => Promise<unknown>): Promise<void> {
    for await (const _ of pipelineQueries(this.live(), query)) await this.pace();
  }

  /** The target's node at `path`. The target does not change until the tree is written. */
  findTargetNode(path: string): Promise<StoredNode | undefined> {
    return this.#targetNodes.getOrInsertComputed(
      path,
      () => findNodeByPath(this.db, this.spaces.target, path),
    );
  }

  /** The id of the target's node that has a unique value. */
  findTargetOwner(claim: Claim): Promise<string | undefined> {
    return this.#targetOwners.getOrInsertComputed(
      claim.value + claim.rule,
      () => findValueOwner(this.db, this.spaces.target, claim),
    );
  }

  async parentOf({ merged }: Live): Promise<Entry | undefined> {
    return merged.parentId === ROOT_ID ? undefined : await this.entry(merged.parentId);
  }

  async childrenOf({ id, target }: Entry): Promise<Live[]> {
    if (target?.has_children && !this.#listed.has(id)) {
      this.#listed.add(id);
      await this.include({ parentId: id });
    }
    return [...this.#children.get(id) ?? []] as Live[];
  }

  /** Puts a node where `side` has it. False if that side does not have it. */
  placeAs(entry: Live, side: Side): boolean {
    if (!entry[side]) return false;
    const { parentId, name, position } = entry[side];
    this.set(entry, { ...entry.merged, parentId, name, position });
    return true;
  }

  /** As `placeAs`, but a node that `side` does not have goes, and its children likewise. */
  async yieldTo(entry: Live, side: Side): Promise<void> {
    if (this.placeAs(entry, side)) return;
    this.set(entry, undefined);
    for (const child of await this.childrenOf(entry)) await this.yieldTo(child, side);
  }

  /** Brings back the deleted nodes above one that is to stay. */
  async reviveAbove(entry: Live): Promise<void> {
    const parent = await this.parentOf(entry);
    if (!parent || parent.merged) return;
    this.set(parent, parent.branch ?? parent.target);
    this.shelters.add(parent);
    await this.reviveAbove(parent as Live);
  }

  decide(entry: Entry, clash: Omit<Clash, "workspace" | "node_id" | "path">): Side | undefined {
    const { workspace, path } = (entry.branch ?? entry.target)!;
    return this.conflicts.decide({ workspace, node_id: entry.id, path, ...clash });
  }
}
