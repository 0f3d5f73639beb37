/** The operations of one attempt at a transaction, and the dependencies between them. */
import { v7 as createTimeOrderedId } from "uuid";
import { isWithin } from "../../content/paths.ts";
import type { WriteStamp } from "../../content/write-rules.ts";
import type { StoredNode } from "../../store/nodes/nodes.ts";
import { SYSTEM } from "../../store/nodes/workspaces.ts";
import type { Operation } from "./operation.ts";

export interface LogEntry {
  readonly operation: Operation;
  readonly stamp: WriteStamp;
  /** The hash of the outcome that the function observed. */
  outcomeHash?: string;
  /** It is a write that succeeded, and so takes effect at the commit. */
  isPendingWrite?: boolean;
  /** It is a slow read that precedes every pending write. */
  isSlowRead?: boolean;
  /** The unique values of the node that it wrote. */
  uniqueValues?: string[];
  /** The node as an update left it, until a later update of that node. */
  updatedNode?: StoredNode;
  /** A later entry's `updatedNode` includes this update. */
  isSuperseded?: boolean;
}

export function createLogEntry(operation: Operation): LogEntry {
  const ids = new Map<string, string>();
  const getNodeId = (path: string): string =>
    ids.getOrInsertComputed(path, () => createTimeOrderedId());
  return { operation, stamp: { time: new Date().toISOString(), getNodeId } };
}

/**
 * The pending writes that `operation` is likely to observe: those above or beneath its paths,
 * transitively, and those to node types. An omission causes a retry, and never a wrong commit.
 */
export function selectDependencies(log: LogEntry[], operation: Operation): LogEntry[] {
  const roots = [...operation.paths];
  const isCovered = (path: string): boolean => roots.some((root) => isWithin(path, root));
  const overlaps = (path: string): boolean =>
    isCovered(path) || roots.some((root) => isWithin(root, path));
  return log.toReversed().filter(({ operation: { workspace, paths }, ...entry }) => {
    if (!entry.isPendingWrite || entry.isSuperseded) return false;
    if (workspace !== operation.workspace) return workspace === SYSTEM;
    if (!paths.some(overlaps)) return false;
    // An update does not depend on the nodes beneath it.
    if (!entry.updatedNode) roots.push(...paths.filter((path) => !isCovered(path)));
    return true;
  }).reverse();
}

/** Appends `entry`, whose `updatedNode` replaces that of an earlier update of the same node. */
export function appendEntry(log: LogEntry[], entry: LogEntry): void {
  const { updatedNode: node } = entry;
  const previous = node &&
    log.findLast(({ updatedNode }) =>
      updatedNode?.id === node.id && updatedNode.workspace === node.workspace
    );
  if (previous) Object.assign(previous, { updatedNode: undefined, isSuperseded: true });
  log.push(entry);
}
