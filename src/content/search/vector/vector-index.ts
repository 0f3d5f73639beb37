import { messageOf } from "../../../platform/errors.ts";
import { logger } from "../../../platform/log.ts";
import { runInBackground } from "../../../platform/scheduling/requester.ts";
import { type Change, isBranchDeletion, isGapSignal } from "../../../store/engine/changes.ts";
import {
  type BranchRef,
  getBranchKey,
  type WorkspaceRef,
} from "../../../store/nodes/workspaces.ts";
import type { ChangeOrigin, Store } from "../../../store/engine/store.ts";
import {
  type EmbeddedWorkspace,
  listEmbeddedWorkspaces,
  listStaleNodeKeys,
  putEmbeddedWorkspace,
  type VectorSet,
} from "../../../store/nodes/vectors.ts";
import { SEARCH_PARTITION } from "../../../store/engine/partitions.ts";
import type { Progress } from "../indexer.ts";
import { Backlog } from "./backlog.ts";
import { Batcher } from "./batcher.ts";
import { embedNodes, modelName } from "./embed-nodes.ts";
import type { Embedder } from "./embedder.ts";

const log = logger("search");

interface Followed {
  set: VectorSet;
  backlog: Backlog;
  /** Settles once the backlog holds what changed before the space was followed. */
  surveyed: Promise<void>;
}

export interface VectorQuery {
  vector: Float32Array;
  /** The `weight` of the query's readable text. */
  weight: number;
  embedder: Embedder;
  /** The stored vectors that it can be compared with. */
  set: VectorSet;
  indexing?: Progress;
}

function placeKey(place: WorkspaceRef): string {
  return `${place.workspace}/${getBranchKey(place)}`;
}

/**
 * Embeds each space from its first vector query on. It never reads the change log, which may be
 * trimmed long before a model gets there: it compares node versions once, then hears of commits.
 */
export class VectorIndex {
  readonly #followed = new Map<string, Followed>();
  readonly #batcher: Batcher;
  #closed = false;

  constructor(private readonly store: Store, private readonly embedder: Embedder) {
    this.#batcher = new Batcher(embedder);
    store.onChange((changes, origin) => {
      if (this.#followed.size > 0) this.#hear(changes, origin);
    });
    this.#resume().catch((error) => this.#warn("any workspace", error));
  }

  /**
   * Embeds `text`, and gives the space's vectors what is left of `waitMs` to catch up. Undefined if
   * the model can read none of `text`.
   */
  async prepare(
    space: EmbeddedWorkspace,
    text: string,
    waitMs: number,
  ): Promise<VectorQuery | undefined> {
    const { embedder } = this;
    const readable = embedder.extractReadable(text);
    if (!readable) return undefined;
    const deadline = performance.now() + waitMs;
    const [exact] = await embedder.embed([readable.text], deadline);
    // Rounded as stored vectors are, so that the database and the scoring agree on each cosine.
    const { encode, decode } = this.store.reader.dialect.vectors;
    const vector = decode(encode(exact));
    const { set, backlog, surveyed } = this.#follow(space, modelName(embedder, vector.length));
    await surveyed;
    const indexing = await backlog.catchUp(deadline - performance.now());
    return { vector, weight: readable.weight, embedder, set, indexing };
  }

  close(): Promise<void> {
    this.#closed = true;
    for (const { backlog } of this.#followed.values()) backlog.stop();
    return this.embedder.close();
  }

  /** A space that another model embedded waits for a query, which tells the new vectors' length. */
  async #resume(): Promise<void> {
    for (const [space, model] of await listEmbeddedWorkspaces(this.store.reader)) {
      if (this.#closed || this.#followed.has(placeKey(space))) continue;
      if (model.startsWith(modelName(this.embedder, ""))) await this.#follow(space, model).surveyed;
    }
  }

  #follow(space: EmbeddedWorkspace, model: string): Followed {
    const { store } = this;
    const earlier = this.#followed.get(placeKey(space));
    if (earlier?.set.model === model && earlier.set.space === space.id) return earlier;
    earlier?.backlog.stop();
    const set = { space: space.id, model };
    const backlog = new Backlog(
      (keys) => runInBackground(() => embedNodes(store, this.#batcher, set, keys)),
      (error) => this.#warn(`${space.repo}/${space.branch}/${space.workspace}`, error),
    );
    if (this.#closed) backlog.stop();
    const surveyed = store.writeIn(SEARCH_PARTITION, ({ db }) => putEmbeddedWorkspace(db, set))
      .then(() => runInBackground(() => listStaleNodeKeys(store.scanner, set)))
      .then((keys) => keys.forEach((key) => backlog.add(key)), (error) => {
        backlog.stop();
        this.#followed.delete(placeKey(space));
        throw error;
      });
    const followed = { set, backlog, surveyed };
    this.#followed.set(placeKey(space), followed);
    return followed;
  }

  #hear(changes: readonly Change[], origin: ChangeOrigin): void {
    for (const change of changes) {
      if (isGapSignal(change)) this.#surveyAgain();
      if (isBranchDeletion(change)) this.#unfollow({ repo: change.repo, branch: change.subject });
      if (change.kind === "signal" || change.kind === "reordered") continue;
      const backlog = this.#followed.get(placeKey(change))?.backlog;
      if (origin === "here") backlog?.add(change.key);
      else backlog?.addLater(change.key);
    }
  }

  #unfollow(ref: BranchRef): void {
    for (const [key, { backlog }] of this.#followed) {
      if (!key.endsWith(`/${getBranchKey(ref)}`)) continue;
      backlog.stop();
      this.#followed.delete(key);
    }
  }

  #surveyAgain(): void {
    for (const { backlog } of this.#followed.values()) backlog.stop();
    this.#followed.clear();
    this.#resume().catch((error) => this.#warn("any workspace", error));
  }

  #warn(where: string, error: unknown): void {
    if (!this.#closed) {
      log.warn("Cannot embed {where}: {cause}", { where, cause: messageOf(error) });
    }
  }
}
