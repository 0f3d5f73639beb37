import { logger } from "../../platform/log.ts";
import { pacer } from "../../platform/pace.ts";
import { getLastSequence, listChangedNodeKeys, trimChanges } from "../../store/engine/changes.ts";
import type { Sql, WriteSql } from "../../store/engine/database.ts";
import { ignoreNotSavedError } from "../../store/engine/disk-errors.ts";
import { readIndexableNodes } from "../../store/nodes/search-index.ts";
import { SEARCH_PARTITION } from "../../store/engine/partitions.ts";
import type { WriteRunner } from "../../store/engine/query-runner.ts";
import { readSetting, writeSetting } from "../../store/engine/settings.ts";
import type { Store } from "../../store/engine/store.ts";
import { inSpace, termsOf, textOf } from "./terms.ts";

const log = logger("search");

const POSITION = "search_indexed_up_to";
const BATCH = 1000;
const DELAY_MS = 250;

export interface Progress {
  done: number;
  total: number;
}

async function positionOf(db: Sql): Promise<number> {
  return Number(await readSetting(db, POSITION) ?? 0);
}

/** Brings the index in line with these rows, which may have been deleted. */
export async function indexNodes(db: Sql & WriteRunner, touched: number[]): Promise<void> {
  const keys = [...new Set(touched)].sort((a, b) => a - b);
  const pace = pacer();
  for (const key of keys) await db.dialect.search.remove(db, key);
  for (let start = 0; start < keys.length; start += 100) {
    for await (const node of readIndexableNodes(db, keys.slice(start, start + 100))) {
      const { title, body } = textOf(node.name, node.properties);
      const terms = (texts: string[]): string =>
        inSpace(node.space, termsOf(texts.join("\n"), "index")).join(" ");
      await db.dialect.search.put(db, { key: node.key, title: terms(title), body: terms(body) });
      await pace();
    }
  }
}

/** Indexes the next stretch of the change log, and returns how far the index now reaches. */
async function indexBatch(db: WriteSql): Promise<number> {
  const from = await positionOf(db);
  const entries = await listChangedNodeKeys(db, from, BATCH);
  if (entries.length === 0) return from;
  await indexNodes(db, entries.flatMap(([, key]) => key ?? []));
  const reached = entries.at(-1)![0];
  await writeSetting(db, POSITION, String(reached));
  await trimChanges(db, reached);
  return reached;
}

/**
 * Keeps the full-text index current from the change log. Indexing in batches costs a fraction of
 * indexing inside each write, and a search waits for it, so nobody sees the lag.
 */
export class SearchIndexer {
  #timer: ReturnType<typeof setTimeout> | undefined;
  #step: Promise<number | undefined> | undefined;
  /** Counts commits, to tell without a query that the index has seen them all. */
  #commits = 1;
  #commitsIndexed = 0;
  #stopped = false;

  constructor(private readonly store: Store) {
    store.onChange((_changes, origin) => {
      this.#commits++;
      // The node that wrote does the indexing. If it dies first, the next search or write does.
      if (origin === "here") this.#schedule();
    });
    this.#schedule();
  }

  /** Indexes what is committed now. Returns the progress so far if that takes over `waitMs`. */
  async catchUp(waitMs = Infinity): Promise<Progress | undefined> {
    const commits = this.#commits;
    if (commits === this.#commitsIndexed) return undefined;
    const deadline = performance.now() + waitMs;
    const target = await getLastSequence(this.store.reader);
    const start = await positionOf(this.store.reader);
    const pace = pacer();
    for (let reached = start; reached < target && !this.#stopped;) {
      const next = performance.now() > deadline ? undefined : await this.#advance();
      if (next === undefined) return { done: reached - start, total: target - start };
      reached = next;
      await pace();
    }
    this.#commitsIndexed = Math.max(commits, this.#commitsIndexed);
  }

  stop(): void {
    this.#stopped = true;
    clearTimeout(this.#timer);
  }

  /** Undefined while the store takes no writes. A search then answers from what there is. */
  #advance(): Promise<number | undefined> {
    return this.#step ??= this.store.writeIn(SEARCH_PARTITION, ({ db }) => indexBatch(db)).catch(
      ignoreNotSavedError,
    )
      .finally(() => this.#step = undefined);
  }

  #schedule(): void {
    if (this.#stopped) return;
    this.#timer ??= setTimeout(() => {
      this.#timer = undefined;
      this.catchUp().catch((error) => {
        if (!this.#stopped) log.error("Indexing failed: {error}", { error });
      });
    }, DELAY_MS);
  }
}
