import { z } from "zod";
import { type Principal, requireAdmin, requireWritable } from "../../access/principal.ts";
import { CurrantError, invalid, messageOf, quote } from "../../platform/errors.ts";
import { logger } from "../../platform/log.ts";
import * as rows from "../../store/nodes/branches.ts";
import type { Sql } from "../../store/engine/database.ts";
import { type BranchRef, MAIN, SYSTEM } from "../../store/nodes/workspaces.ts";
import { purgeWorkspace } from "../../store/nodes/workspace-copies.ts";
import type { Store, Transaction } from "../../store/engine/store.ts";
import { SEARCH_PARTITION } from "../../store/engine/partitions.ts";
import { loadLayout, spaceIn } from "../branch-layout.ts";
import { type Content, urlNameSchema } from "../content.ts";
import { type Conflict, SIDES } from "./conflicts.ts";
import { type DiffMark, diffPage, MAX_REPLY_SIZE, type NodeDiff } from "./diff.ts";
import { Conflicted, mergeBranch } from "./merge.ts";
import { runSlice } from "./slices.ts";
import { Snapshot } from "./snapshot.ts";

const log = logger("branches");

const COPY_ATTEMPTS = 5;
const MAX_LISTED_CONFLICTS = 1000;

const allowListSchema = z.array(z.string().min(1).max(255)).max(1000)
  .describe("The ids of the roles and groups that the branch admits.");

export const newBranchSchema = z.strictObject({
  name: urlNameSchema,
  from: urlNameSchema.default(MAIN),
  allow: allowListSchema.default([]),
});

export const branchUpdateSchema = z.strictObject({ allow: allowListSchema });

export const mergeSchema = z.strictObject({
  /** From the diff. The merge is refused if the branch has changed since. */
  token: z.string().optional(),
  resolutions: z.record(z.string(), z.enum(SIDES)).default({}),
  otherwise: z.enum(SIDES).optional(),
});

export interface Diff {
  target: string;
  token: string;
  changes: NodeDiff[];
  next?: DiffMark;
}

export type MergeOutcome =
  | { merged: true; target: string; changed: number; conflicts: [] }
  | { merged: false; target: string; conflict_count: number; conflicts: Conflict[] };

/** The branch that `ref` merges into, and a token that any change to `ref` outdates. */
async function standingOf(db: Sql, ref: BranchRef): Promise<{ target: string; token: string }> {
  const { id } = spaceIn(await loadLayout(db, ref), SYSTEM);
  const found = await rows.findBranch(db, ref);
  if (!found?.from) throw invalid(`${quote(ref.branch)} was not made from another branch.`);
  return { target: found.from, token: `${id}-${found.revision}` };
}

async function requireFree(db: Sql, ref: BranchRef): Promise<void> {
  if (!await rows.findBranch(db, ref)) return;
  throw new CurrantError("BRANCH_EXISTS", `The branch ${quote(ref.branch)} exists.`);
}

function firstOf(conflicts: Conflict[]): Conflict[] {
  let size = 0;
  return conflicts.slice(0, MAX_LISTED_CONFLICTS).filter((conflict) =>
    size <= MAX_REPLY_SIZE && (size += JSON.stringify(conflict).length)
  );
}

/** Makes, compares, merges and deletes branches, for a repo's admins. */
export class Branches {
  readonly #store: Store;
  #sweeping: Promise<void>;
  #closed = false;

  constructor(private readonly content: Content) {
    this.#store = content.store;
    this.#sweeping = this.#discardDrafts().catch((error) => this.#warn(error));
    this.#sweep();
  }

  list(principal: Principal, repo: string): Promise<rows.Branch[]> {
    requireAdmin(principal, repo);
    return rows.listBranches(this.#store.reader, repo);
  }

  async create(
    principal: Principal,
    repo: string,
    { name, from, allow = [] }: z.output<typeof newBranchSchema>,
  ): Promise<rows.Branch> {
    requireAdmin(principal, repo);
    requireWritable(principal);
    for (let attempt = 0; attempt < COPY_ATTEMPTS; attempt++) {
      const branch = await this.#copy({ repo, branch: from }, name, allow);
      if (branch) return branch;
    }
    const message = `The workspaces or node types of ${quote(from)} keep changing. Try again.`;
    throw new CurrantError("BRANCH_CHANGED", message);
  }

  async update(
    principal: Principal,
    ref: BranchRef,
    { allow }: z.output<typeof branchUpdateSchema>,
  ): Promise<rows.Branch> {
    requireAdmin(principal, ref.repo);
    if (ref.branch === MAIN) {
      throw invalid(`The branch ${MAIN} admits everyone, so it has no allow list.`);
    }
    return await this.content.transact(principal, ref, async ({ transaction }) => {
      await rows.updateAllowList(transaction, ref, allow);
      const { revision: _revision, ...branch } = (await rows.findBranch(transaction.db, ref))!;
      return branch;
    });
  }

  /** The branch is gone at once. Its rows are deleted in the background. */
  async delete(principal: Principal, ref: BranchRef): Promise<void> {
    requireAdmin(principal, ref.repo);
    requireWritable(principal);
    if (ref.branch === MAIN) throw invalid(`The branch ${MAIN} cannot be deleted.`);
    await this.#store.writeIn(ref.repo, async (transaction) => {
      await loadLayout(transaction.db, ref);
      const branches = (await rows.listBranches(transaction.db, ref.repo))
        .filter(({ from }) => from === ref.branch).map(({ name }) => name);
      if (branches.length > 0) {
        const message = `Delete the branches that merge into it first: ${branches.join(", ")}.`;
        throw new CurrantError("BRANCH_IN_USE", message, { branches });
      }
      await rows.discardBranch(transaction, ref);
    });
    this.#sweep();
  }

  async diff(principal: Principal, ref: BranchRef, limit: number, after?: DiffMark): Promise<Diff> {
    requireAdmin(principal, ref.repo);
    const db = this.#store.reader;
    // The token is read first, so a write that lands while the page is read outdates it.
    const standing = await standingOf(db, ref);
    const { spaces } = await loadLayout(db, ref);
    return { ...standing, ...await diffPage(db, [...spaces.values()], limit, after) };
  }

  async merge(
    principal: Principal,
    branch: BranchRef,
    { token, ...choices }: z.output<typeof mergeSchema>,
  ): Promise<MergeOutcome> {
    requireAdmin(principal, branch.repo);
    const { target } = await standingOf(this.#store.reader, branch);
    const ref = { repo: branch.repo, branch: target };
    try {
      const changed = await this.content.transact(principal, ref, async (into) => {
        const now = await standingOf(into.transaction.db, branch);
        if (now.target !== target || (token ?? now.token) !== now.token) {
          const message = `${quote(branch.branch)} has changed since that diff. Review it again.`;
          throw new CurrantError("BRANCH_CHANGED", message);
        }
        const { rules } = this.content;
        return mergeBranch(into, { principal, rules, branch, target: ref, choices });
      }, { isCancellable: true });
      return { merged: true, target, changed, conflicts: [] };
    } catch (error) {
      if (!(error instanceof Conflicted)) throw error;
      const { conflicts } = error;
      const listed = firstOf(conflicts);
      return { merged: false, target, conflict_count: conflicts.length, conflicts: listed };
    }
  }

  close(): Promise<void> {
    this.#closed = true;
    return this.#sweeping;
  }

  /** Undefined if the copy has to begin again. */
  async #copy(source: BranchRef, name: string, allow: string[]): Promise<rows.Branch | undefined> {
    const ref = { repo: source.repo, branch: name };
    const [draft, snapshot] = await this.#store.writeIn(ref.repo, async ({ db }) => {
      await loadLayout(db, source);
      await requireFree(db, ref);
      const draft = await rows.createDraft(db, source);
      return [draft, await Snapshot.begin(db, source, draft)] as const;
    });
    let branch: rows.Branch | undefined;
    const advance = async (transaction: Transaction): Promise<rows.Branch | "partial" | "lost"> => {
      await requireFree(transaction.db, ref);
      const outcome = await snapshot.advance(transaction.db);
      if (outcome !== "complete") return outcome;
      const made = { name, from: source.branch, created_at: new Date().toISOString(), allow };
      await rows.publishDraft(transaction, draft, made);
      return made;
    };
    try {
      let outcome;
      // `advance` changes the snapshot's state, so it must not be undone and repeated.
      const options = { isIsolated: true };
      while ((outcome = await this.#store.writeIn(ref.repo, advance, options)) === "partial") {
        await this.#store.rest();
      }
      return branch = outcome === "lost" ? undefined : outcome;
    } finally {
      if (!branch) {
        await this.#store.writeIn(draft.repo, ({ db }) => rows.discardDraft(db, draft));
        this.#sweep();
      }
    }
  }

  /** What a crash left half copied. If another node is still at work on one, it begins again. */
  async #discardDrafts(): Promise<void> {
    for (const draft of await rows.listDrafts(this.#store.reader)) {
      await this.#store.writeIn(draft.repo, ({ db }) => rows.discardDraft(db, draft));
    }
  }

  #sweep(): void {
    this.#sweeping = this.#sweeping.then(async () => {
      for (
        const space of this.#closed ? [] : await rows.listDiscardedWorkspaceIds(this.#store.reader)
      ) {
        const purge = ({ db }: Transaction): Promise<boolean> =>
          runSlice((count) => purgeWorkspace(db, space, count));
        while (!this.#closed && !await this.#store.writeIn(SEARCH_PARTITION, purge)) {
          await this.#store.rest();
        }
      }
    }).catch((error) => this.#warn(error));
  }

  #warn(error: unknown): void {
    log.warn("Cannot clear away a deleted branch yet: {cause}", { cause: messageOf(error) });
  }
}
