import { z } from "zod";
import type { Diff, MergeOutcome } from "../../../content/branches/branches.ts";
import { conflictSchema } from "../../../content/branches/conflicts.ts";
import { nodeDiffSchema } from "../../../content/branches/diff.ts";
import { logEntrySchema } from "../../../functions/invocation.ts";
import { defineSchemaFor } from "../../../platform/validation/schema-type-check.ts";
import { branchSchema } from "../../../store/nodes/branches.ts";
import { nodeSchema } from "../../../store/nodes/nodes.ts";
import type { listRepos } from "../../../store/nodes/workspaces.ts";

const time = z.iso.datetime();
const anything = z.unknown().optional();

export const nodeReply = nodeSchema.meta({ id: "Node" });

/** The fields of every reply that ran a function. */
export const runSchema = z.object({
  logs: z.array(logEntrySchema),
  duration_ms: z.int(),
});

export const invocationReply = z.union([
  runSchema.extend({ result: anything }),
  runSchema.extend({ error: z.string() }),
]);

export const repositoriesReply = z.array(
  defineSchemaFor<Awaited<ReturnType<typeof listRepos>>[number]>()(
    z.object({ repo_id: z.string(), created_at: time }),
  ),
);

export const branchReply = branchSchema.meta({ id: "Branch" });

export const diffReply = defineSchemaFor<Omit<Diff, "next">>()(
  z.object({ target: z.string(), token: z.string(), changes: z.array(nodeDiffSchema) }),
).extend({ next_cursor: z.string().optional() });

/** A side that has no such value is undefined, which JSON omits. */
const conflict = conflictSchema.partial({ branch: true, target: true });

export const mergedReply = defineSchemaFor<Omit<MergeOutcome & { merged: true }, "conflicts">>()(
  z.object({ merged: z.literal(true), target: z.string(), changed: z.int() }),
).extend({ conflicts: z.array(conflict).max(0) });

export const conflictsReply = defineSchemaFor<
  Omit<MergeOutcome & { merged: false }, "conflicts">
>()(
  z.object({ merged: z.literal(false), target: z.string(), conflict_count: z.int() }),
).extend({ conflicts: z.array(conflict), code: z.literal("MERGE_CONFLICT"), message: z.string() });
