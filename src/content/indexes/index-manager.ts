import { LRUCache } from "lru-cache";
import { ROLE_TYPE } from "../../access/definitions.ts";
import { messageOf } from "../../platform/errors.ts";
import { logger } from "../../platform/log.ts";
import { pacer } from "../../platform/pace.ts";
import { runInBackground } from "../../platform/scheduling/requester.ts";
import type { Change } from "../../store/engine/changes.ts";
import type { Store } from "../../store/engine/store.ts";
import {
  advanceBuild,
  createIndex,
  dropIndex,
  getDefinitionKey,
  type IndexDefinition,
  listIndexes,
  type PropertyIndex,
  purgeIndex,
} from "../../store/indexes/definitions.ts";
import type { WorkspaceIndexes } from "../../store/indexes/planner.ts";
import { listBranches } from "../../store/nodes/branches.ts";
import { hasMinimumNodeCount } from "../../store/nodes/nodes.ts";
import {
  type BranchRef,
  listRepos,
  MAIN,
  type WorkspaceRecord,
} from "../../store/nodes/workspaces.ts";
import type { BranchLayout } from "../branch-layout.ts";
import { NODE_TYPE_TYPE } from "../built-in-types.ts";
import { listDeclaredIndexes, loadGrantFields } from "./declared-indexes.ts";
import { STEP_MS, StepSize } from "./step-size.ts";

const log = logger("indexes");

/** A smaller workspace gets no index on demand, as a scan of it takes about a millisecond. */
export const MIN_ON_DEMAND_NODES = 1000;
/** Changes that come this close together share one reconciliation. */
const DELAY_MS = 100;
/** After a failure, and before a request that was declined is considered again. */
const RETRY_MS = 5000;

function affectsIndexes(change: Change): boolean {
  return change.kind === "signal"
    ? change.topic === "layout"
    : change.nodeType === NODE_TYPE_TYPE || change.nodeType === ROLE_TYPE;
}

/**
 * Keeps the stored indexes in line with the declarations, in short background writes. All progress
 * is stored, so any instance of a cluster continues a build, and so does a restarted one.
 */
export class IndexManager {
  #readyBySpace = new Map<number, PropertyIndex[]>();
  /** The repositories to reconcile, each with its requested indexes. "" stands for all of them. */
  readonly #pending = new Map<string, IndexDefinition[]>();
  readonly #recentRequests = new LRUCache<string, true>({ max: 1000, ttl: RETRY_MS });
  readonly #timers = new Map<string, ReturnType<typeof setTimeout>>();
  readonly #stepSizes = new WeakMap<PropertyIndex, StepSize>();
  #running: Promise<void> | undefined;
  #isStopped = false;

  constructor(
    private readonly store: Store,
    private readonly getLayout: (ref: BranchRef) => Promise<BranchLayout>,
  ) {
    store.onChange((changes) => {
      for (const change of changes) if (affectsIndexes(change)) this.#enqueue(change.repo);
    });
    this.#enqueue("");
  }

  getWorkspaceIndexes(workspace: WorkspaceRecord): WorkspaceIndexes {
    return {
      ready: this.#readyBySpace.get(workspace.id) ?? [],
      request: (field, byType) => this.#request(workspace, { space: workspace.id, field, byType }),
    };
  }

  /** Resolves once every index that is declared or requested is ready, and no other is left. */
  async catchUp(): Promise<void> {
    do await (this.#running ??= this.#run().finally(() => this.#running = undefined)); while (
      this.#pending.size > 0 && !this.#isStopped
    );
  }

  stop(): void {
    this.#isStopped = true;
    for (const timer of this.#timers.values()) clearTimeout(timer);
  }

  #request({ repo }: WorkspaceRecord, definition: IndexDefinition): void {
    const key = getDefinitionKey(definition);
    if (this.#recentRequests.has(key)) return;
    this.#recentRequests.set(key, true);
    this.#enqueue(repo, [definition]);
  }

  #enqueue(repo: string, requested: IndexDefinition[] = []): void {
    this.#pending.getOrInsert(repo, []).push(...requested);
    this.#startTimer("run", DELAY_MS, () => {
      this.catchUp().catch((error) => this.#retryLater("", error));
    });
  }

  #retryLater(repo: string, error: unknown): void {
    if (this.#isStopped) return;
    log.warn("Cannot update the property indexes yet: {cause}", { repo, cause: messageOf(error) });
    this.#startTimer(`retry ${repo}`, RETRY_MS, () => this.#enqueue(repo));
  }

  /** Does nothing if the timer `name` is running. */
  #startTimer(name: string, delayMs: number, callback: () => void): void {
    if (this.#isStopped) return;
    this.#timers.getOrInsertComputed(name, () =>
      runInBackground(() =>
        setTimeout(() => {
          this.#timers.delete(name);
          callback();
        }, delayMs)
      ));
  }

  /** Repositories take turns, so that a long build delays no other repository's. */
  async #run(): Promise<void> {
    let indexes = await this.#reloadIndexes();
    while (!this.#isStopped) {
      if (this.#pending.size > 0) {
        await this.#reconcilePending();
        indexes = await this.#reloadIndexes();
      }
      const unfinished = indexes.filter(({ state }) => state !== "ready");
      if (unfinished.length === 0) return;
      for (const [repo, queue] of Map.groupBy(unfinished, ({ repo }) => repo)) {
        if (await this.#advance(repo, queue)) indexes = await this.#reloadIndexes();
        await this.store.rest();
      }
    }
  }

  async #reloadIndexes(): Promise<PropertyIndex[]> {
    const indexes = await listIndexes(this.store.reader);
    const ready = indexes.filter(({ state }) => state === "ready")
      .sort((a, b) => Number(b.byType) - Number(a.byType));
    this.#readyBySpace = Map.groupBy(ready, ({ space }) => space);
    return indexes;
  }

  /** Builds or purges the indexes of `queue` for one write. Returns whether it finished any. */
  #advance(repo: string, queue: PropertyIndex[]): Promise<boolean> {
    return this.store.writeIn(repo, async ({ db }) => {
      const deadline = performance.now() + STEP_MS / 2;
      let finishedCount = 0;
      do {
        const index = queue[finishedCount];
        const step = index.state === "building" ? advanceBuild : purgeIndex;
        const size = this.#stepSizes.getOrInsertComputed(index, () => new StepSize());
        if (await size.runStep((rowCount) => step(db, index, rowCount))) finishedCount++;
      } while (finishedCount < queue.length && performance.now() < deadline);
      return finishedCount > 0;
    });
  }

  async #reconcilePending(): Promise<void> {
    const pending = new Map(this.#pending);
    this.#pending.clear();
    if (pending.delete("")) {
      for (const { repo_id } of await listRepos(this.store.reader)) {
        pending.getOrInsert(repo_id, []);
      }
    }
    const indexes = await listIndexes(this.store.reader);
    const existing = Map.groupBy(indexes.filter(({ state }) => state !== "dropped"), (i) => i.repo);
    const pace = pacer();
    for (const [repo, requested] of pending) {
      await this.#reconcile(repo, existing.get(repo) ?? [], requested)
        .catch((error) => this.#retryLater(repo, error));
      await pace();
    }
  }

  async #reconcile(
    repo: string,
    existing: PropertyIndex[],
    requested: IndexDefinition[],
  ): Promise<void> {
    const db = this.store.reader;
    const grantFields = await loadGrantFields(db, await this.getLayout({ repo, branch: MAIN }));
    const workspaces = new Map<number, WorkspaceRecord>();
    const declared = [];
    for (const { name } of await listBranches(db, repo)) {
      const { spaces, types } = await this.getLayout({ repo, branch: name });
      for (const workspace of spaces.values()) {
        workspaces.set(workspace.id, workspace);
        declared.push(...listDeclaredIndexes(workspace, types, grantFields));
      }
    }
    const declaredKeys = new Set(declared.map(getDefinitionKey));
    const isAllowed = (index: IndexDefinition): boolean =>
      "column" in index.field
        ? workspaces.has(index.space)
        : declaredKeys.has(getDefinitionKey(index));
    const required: IndexDefinition[] = declared.filter(({ isOnDemand }) => !isOnDemand);
    for (const index of requested.filter(isAllowed)) {
      const isLarge = await hasMinimumNodeCount(
        db,
        [workspaces.get(index.space)!],
        MIN_ON_DEMAND_NODES,
      );
      if (isLarge) required.push(index);
    }
    const missing = new Map(required.map((index) => [getDefinitionKey(index), index]));
    for (const index of existing) missing.delete(getDefinitionKey(index));
    const obsolete = existing.filter((index) => !isAllowed(index));
    if (missing.size === 0 && obsolete.length === 0) return;
    await this.store.writeIn(repo, async ({ db }) => {
      for (const index of obsolete) await dropIndex(db, index);
      for (const index of missing.values()) await createIndex(db, repo, index);
    });
  }
}
