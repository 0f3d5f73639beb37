import { runInBackground } from "../../platform/scheduling/requester.ts";
import { ignoreNotSavedError } from "../../store/engine/disk-errors.ts";
import { getBackfillProgress, takeUnindexedKeys } from "../../store/nodes/search-index.ts";
import type { Store } from "../../store/engine/store.ts";
import { SEARCH_PARTITION } from "../../store/engine/partitions.ts";
import { runSlice } from "../branches/slices.ts";
import { indexNodes, type Progress } from "./indexer.ts";

/**
 * Indexes nodes that are not in the change log: those that a branch was made with, and those whose
 * terms a migration outdated. It starts at a workspace's first search, so a workspace that nobody
 * searches costs no indexing.
 */
export class Backfill {
  readonly #running = new Map<number, Promise<void>>();
  readonly #complete = new Set<number>();
  #stopped = false;

  constructor(private readonly store: Store) {}

  /** Returns the progress so far if it takes over `waitMs`, and then goes on in the background. */
  async catchUp(space: number, waitMs: number): Promise<Progress | undefined> {
    if (this.#complete.has(space)) return undefined;
    const running = this.#running.getOrInsertComputed(
      space,
      () =>
        runInBackground(() => this.#fill(space)).catch(ignoreNotSavedError).finally(() =>
          this.#running.delete(space)
        ),
    );
    const late = Promise.withResolvers<void>();
    const timer = setTimeout(late.resolve, waitMs);
    await Promise.race([running, late.promise]).finally(() => clearTimeout(timer));
    return this.#complete.has(space) ? undefined : getBackfillProgress(this.store.scanner, space);
  }

  stop(): void {
    this.#stopped = true;
  }

  async #fill(space: number): Promise<void> {
    let done = !await getBackfillProgress(this.store.scanner, space);
    while (!done) {
      if (this.#stopped) return;
      done = await this.store.writeIn(SEARCH_PARTITION, ({ db }) =>
        runSlice(async (count) => {
          const keys = await takeUnindexedKeys(db, space, count);
          await indexNodes(db, keys);
          return keys.length === 0;
        }));
      if (!done) await this.store.rest();
    }
    this.#complete.add(space);
  }
}
