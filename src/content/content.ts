import { z } from "zod";
import { type Principal, requireAdmin, requireWritable } from "../access/principal.ts";
import type { AuditedWrite } from "../audit/entry.ts";
import { CurrantError, quote } from "../platform/errors.ts";
import { Memo } from "../platform/memo.ts";
import { getCancellationSignal } from "../platform/scheduling/requester.ts";
import { parse } from "../platform/validation/schema.ts";
import type { StoreWriteOptions } from "../store/engine/batch-runner.ts";
import type { Change } from "../store/engine/changes.ts";
import {
  type BranchRef,
  getBranchKey,
  hasRepo,
  insertRepo,
  putWorkspace,
  type WorkspaceRef,
  type WorkspaceSettings,
} from "../store/nodes/workspaces.ts";
import type { Store, Transaction } from "../store/engine/store.ts";
import { type BranchLayout, loadLayout, spaceIn } from "./branch-layout.ts";
import { requireBranchAccess } from "./branches/branch-access.ts";
import { NODE_TYPE_TYPE } from "./built-in-types.ts";
import { Editor } from "./editor.ts";
import { prefetchWrite, type WriteHint } from "./prefetch.ts";
import { IndexManager } from "./indexes/index-manager.ts";
import { Reader } from "./reader.ts";
import { Backfill } from "./search/backfill.ts";
import { SearchIndexer } from "./search/indexer.ts";
import { searchNodes, type SearchRequest, type SearchResult } from "./search/search.ts";
import type { Embedder } from "./search/vector/embedder.ts";
import { VectorIndex } from "./search/vector/vector-index.ts";
import { reclaimUniqueValues } from "./uniqueness.ts";
import type { WriteOptions, WriteRules } from "./write-rules.ts";

/** A repo, branch or server name. It stands in URLs as it is. */
export const urlNameSchema: z.ZodString = z.string().regex(
  /^[A-Za-z0-9][\w.-]{0,63}$/,
  'Use 1 to 64 letters, digits, "-", "_" or ".", starting with a letter or digit',
);

export const workspaceNameSchema: z.ZodString = z.string().regex(
  /^[A-Za-z0-9][\w.:-]{0,63}$/,
  'Use 1 to 64 letters, digits, "-", "_", "." or ":", starting with a letter or digit',
);

/** Writes to one branch that all take effect, or none. An error that is caught undoes nothing. */
export interface BranchTransaction {
  readonly transaction: Transaction;
  /** The workspaces and node types, with what this transaction has changed so far. */
  layout(): Promise<BranchLayout>;
  /** An editor knows the node types as they were when it was made. */
  editor(workspace: string): Promise<Editor>;
  /** Creates a workspace or replaces its settings. False if they are `main`'s to replace. For admins. */
  putWorkspace(name: string, settings: WorkspaceSettings): Promise<boolean>;
}

export interface TransactionOptions extends WriteOptions {
  audit?: AuditedWrite;
  /** For `edit`. */
  hint?: WriteHint;
  /** Shares its commit with no other write. For a long one. */
  isIsolated?: boolean;
  /** Whether a disconnect of the requester cancels it while it waits. The default is whether it has `audit`. */
  isCancellable?: boolean;
}

export function changesLayout(change: Change): boolean {
  return change.kind === "signal" ? change.topic === "layout" : change.nodeType === NODE_TYPE_TYPE;
}

/** The one door to nodes. Every interface comes through it with a principal. */
export class Content {
  readonly indexer: SearchIndexer;
  readonly backfill: Backfill;
  readonly vectors: VectorIndex;
  readonly indexes: IndexManager;
  readonly #layouts = new Memo<BranchLayout>(1000);

  constructor(readonly store: Store, embedder: Embedder, readonly rules: WriteRules) {
    this.indexer = new SearchIndexer(store);
    this.backfill = new Backfill(store);
    this.vectors = new VectorIndex(store, embedder);
    this.indexes = new IndexManager(store, (ref) => this.layout(ref));
    store.onChange((changes) => {
      if (changes.some(changesLayout)) this.#layouts.clear();
    });
  }

  layout(ref: BranchRef): Promise<BranchLayout> {
    return this.#layouts.get(getBranchKey(ref), () => loadLayout(this.store.reader, ref));
  }

  async read(principal: Principal, place: WorkspaceRef): Promise<Reader> {
    const layout = await this.layout(place);
    requireBranchAccess(principal, place, layout);
    const space = spaceIn(layout, place.workspace);
    const { reader, scanner } = this.store;
    const indexes = this.indexes.getWorkspaceIndexes(space);
    return new Reader(reader, scanner, space, principal.rightsIn(space), layout.types, indexes);
  }

  search(reader: Reader, request: SearchRequest): Promise<SearchResult> {
    return searchNodes(this, reader, request);
  }

  edit<T>(
    principal: Principal,
    place: WorkspaceRef,
    work: (editor: Editor) => Promise<T>,
    options?: TransactionOptions,
  ): Promise<T> {
    return this.transact(
      principal,
      place,
      async ({ editor }) => work(await editor(place.workspace)),
      options,
    );
  }

  async transact<T>(
    principal: Principal,
    ref: BranchRef | WorkspaceRef,
    work: (branch: BranchTransaction) => Promise<T>,
    options?: TransactionOptions,
  ): Promise<T> {
    requireWritable(principal);
    return await this.store.writeIn(ref.repo, async (write) => {
      let current = await this.layout(ref);
      requireBranchAccess(principal, ref, current);
      let stale = false;
      const transaction: Transaction = {
        ...write,
        record(change) {
          stale ||= changesLayout(change);
          return write.record(change);
        },
      };
      async function layout(): Promise<BranchLayout> {
        if (!stale) return current;
        const before = current.types;
        [current, stale] = [await loadLayout(write.db, ref), false];
        write.endBatch();
        await reclaimUniqueValues(write.db, before, current);
        return current;
      }
      const result = await work({
        transaction,
        layout,
        editor: async (workspace) =>
          new Editor(
            transaction,
            principal,
            await layout(),
            spaceIn(current, workspace),
            this.rules,
            options,
          ),
        putWorkspace(name, settings) {
          requireAdmin(principal, ref.repo);
          parse(workspaceNameSchema, name, `The workspace name ${quote(name)}`);
          return putWorkspace(transaction, { ...ref, workspace: name }, settings);
        },
      });
      await layout();
      await options?.audit?.addToTransaction(write.db);
      return result;
    }, this.#buildStoreOptions(ref, options));
  }

  #buildStoreOptions(
    ref: BranchRef | WorkspaceRef,
    { hint, isIsolated, audit, isCancellable = audit !== undefined }: TransactionOptions = {},
  ): StoreWriteOptions {
    return {
      isIsolated,
      signal: isCancellable ? getCancellationSignal() : undefined,
      prefetch: hint && "workspace" in ref
        ? async (db) => {
          const layout = await this.layout(ref);
          prefetchWrite(db, spaceIn(layout, ref.workspace), layout.types, hint);
        }
        : undefined,
    };
  }

  async createRepo(repo: string): Promise<void> {
    parse(urlNameSchema, repo, `The repository id ${quote(repo)}`);
    await this.store.writeIn(repo, async (transaction) => {
      if (await hasRepo(transaction.db, repo)) {
        throw new CurrantError("REPOSITORY_EXISTS", `The repository ${quote(repo)} exists.`);
      }
      await insertRepo(transaction, repo);
    });
  }

  close(): Promise<void> {
    this.indexer.stop();
    this.backfill.stop();
    this.indexes.stop();
    return this.vectors.close();
  }
}
