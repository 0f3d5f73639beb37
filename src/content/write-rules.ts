import type { Principal } from "../access/principal.ts";
import type { WorkspaceRecord } from "../store/nodes/workspaces.ts";
import type { Node } from "../store/nodes/nodes.ts";
import type { Transaction } from "../store/engine/store.ts";

/** The generated values of a write, fixed so that executing it again gives the same nodes. */
export interface WriteStamp {
  /** In ISO 8601. */
  time: string;
  /** The id of the node that the write creates at `path`. */
  getNodeId(path: string): string;
}

/** `force` and `inherit` are the caller's confirmations of writes that a rule refuses by default. */
export interface WriteOptions {
  /** Deletes a connection that still has tools. */
  force?: boolean;
  /** Gives a new user the id of a deleted one. */
  inherit?: boolean;
  stamp?: WriteStamp;
}

/** One node's creation (no `before`), update, move or deletion (no `after`). */
export interface Write {
  transaction: Transaction;
  principal: Principal;
  space: WorkspaceRecord;
  options: WriteOptions;
  before?: Node;
  after?: Node;
}

/**
 * What a part above this one requires of writes to its node type, by whatever route they come.
 * It runs in the write's transaction: it may throw to refuse, and may change what goes with it.
 */
export type WriteRule = (write: Write) => Promise<void> | void;

export type WriteRules = ReadonlyMap<string, WriteRule>;

/** Where several sets have a rule for one node type, all of them run, in order. */
export function combineRules(...sets: WriteRules[]): WriteRules {
  const nodeTypes = new Set(sets.flatMap((rules) => [...rules.keys()]));
  return new Map(
    nodeTypes.values().map((nodeType) => [nodeType, async (write) => {
      for (const rules of sets) await rules.get(nodeType)?.(write);
    }]),
  );
}
