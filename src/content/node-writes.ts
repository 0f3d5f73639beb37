import type { Principal } from "../access/principal.ts";
import { PREFETCH_PAGE_SIZE } from "../store/engine/batch-loader.ts";
import { putBlob, releaseBlob } from "../store/nodes/blobs.ts";
import { listWorkspaceCopies } from "../store/nodes/branches.ts";
import { type RowWrite, type RowWriteContext, writeRows } from "../store/nodes/row-writes.ts";
import { releaseValues } from "../store/nodes/unique-values.ts";
import { createReplicaWrite, writesSharedNode } from "./branches/shared-nodes.ts";
import type { NodeTypes } from "./node-types.ts";
import {
  claimUniqueValues,
  haveSameClaims,
  prefetchUniqueValues,
  releaseUniqueValues,
} from "./uniqueness.ts";
import type { WriteOptions, WriteRules } from "./write-rules.ts";

export interface NodeWrite extends RowWrite {
  /** The uploaded bytes whose hash is `after.blob`. */
  bytes?: Uint8Array;
}

export interface WriteContext extends RowWriteContext {
  principal: Principal;
  /** Absent where no rule applies: to a reorder, a replica or Currant's own maintenance. */
  rules?: WriteRules;
  options?: WriteOptions;
  /** Absent where the writes claim no unique values. */
  types?: NodeTypes;
  /** Other declarations than `types` may have made the nodes' claims, so all are made again. */
  hasStaleClaims?: boolean;
  /** The caller writes each branch's replica of a shared node itself. */
  skipsReplicas?: boolean;
}

/** Releases every value before it claims any, because two nodes of a batch may swap theirs. */
async function updateUniqueValues(context: WriteContext, writes: NodeWrite[]): Promise<void> {
  const { transaction: { db }, space, types, hasStaleClaims, pace } = context;
  const affected = writes.filter(({ before, after, updatesContent }) =>
    hasStaleClaims || !before || !after ||
    updatesContent && types && !haveSameClaims(types, before, after)
  );
  for (const { before } of affected) {
    if (before && hasStaleClaims) await releaseValues(db, space, before.id);
    else if (before && types) await releaseUniqueValues(db, space, types, before);
    if (pace) await pace();
  }
  if (!types) return;
  const claimants = affected.flatMap(({ after }) => after ?? []);
  for (let start = 0; start < claimants.length; start += PREFETCH_PAGE_SIZE) {
    const page = claimants.slice(start, start + PREFETCH_PAGE_SIZE);
    for (const node of page) prefetchUniqueValues(db, space, types, node);
    for (const node of page) await claimUniqueValues(db, space, types, node);
    if (pace) await pace();
  }
}

/**
 * The one path of every node write, which the caller has authorized and validated. `writes` are
 * in one workspace, and share statements where they can.
 */
export async function writeNodes(context: WriteContext, writes: NodeWrite[]): Promise<void> {
  const { transaction, principal, space, rules, options = {}, skipsReplicas, pace } = context;
  const { db } = transaction;
  await updateUniqueValues(context, writes);
  const rowWrites = writes.filter((write) =>
    !write.before || !write.after || write.relocates || write.movedAncestor || write.updatesContent
  );
  for (const { before, after, bytes } of rowWrites) {
    if (bytes) await putBlob(db, after!.blob!, bytes);
    const write = { transaction, principal, space, options, before, after };
    const [oldType, newType] = [before?.node_type, after?.node_type];
    if (oldType && rules?.has(oldType)) await rules.get(oldType)!(write);
    if (newType && newType !== oldType && rules?.has(newType)) await rules.get(newType)!(write);
    if (pace) await pace();
  }
  await writeRows(context, rowWrites);
  const shared = rowWrites.filter((write) => !skipsReplicas && writesSharedNode(space, write));
  for (const copy of shared.length > 0 ? await listWorkspaceCopies(db, space) : []) {
    const repeated = await Array.fromAsync(shared, (write) => createReplicaWrite(db, copy, write));
    await writeNodes({ transaction, principal, space: copy, hasStaleClaims: true }, repeated);
  }
  for (const { before, after } of rowWrites) {
    if (before?.blob && before.blob !== after?.blob) releaseBlob(db, before.blob);
  }
}
