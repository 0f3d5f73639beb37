import { CurrantError } from "../../../platform/errors.ts";
import { isLiveWorkspace } from "../../../store/nodes/branches.ts";
import type { Store } from "../../../store/engine/store.ts";
import {
  type Embeddable,
  findVectorsByHash,
  listStoredPassages,
  markNodeEmbedded,
  putPassage,
  readEmbeddableNodes,
  type VectorSet,
} from "../../../store/nodes/vectors.ts";
import { SEARCH_PARTITION } from "../../../store/engine/partitions.ts";
import type { Batcher } from "./batcher.ts";
import type { Embedder } from "./embedder.ts";
import { digest, extractPassages } from "./passages.ts";

/** The most passages in one write. */
const PASSAGES_PER_WRITE = 256;

interface MissingPassage {
  key: number;
  hash: string;
  /** The model's input. */
  text: string;
}

/** The length is part of the name, as a server can swap its model and keep the model's name. */
export function modelName(embedder: Embedder, dimensions: number | string): string {
  return `${digest(embedder.identity).slice(0, 8)}:${dimensions}`;
}

/**
 * Stores each batch as soon as it is embedded, so that a later failure loses none. A text that the
 * workspace already has a vector for is not embedded again. Returns the rejected passages.
 */
async function addPassages(
  store: Store,
  batcher: Batcher,
  set: VectorSet,
  passages: MissingPassage[],
): Promise<MissingPassage[]> {
  const unsaved = Map.groupBy(passages, ({ hash }) => hash);
  async function saveVectors(vectors: [hash: string, Float32Array][]): Promise<void> {
    if (vectors.length === 0) return;
    await store.writeIn(SEARCH_PARTITION, async ({ db }) => {
      if (!await isLiveWorkspace(db, set.space)) return;
      for (const [hash, vector] of vectors) {
        for (const { key } of unsaved.get(hash)!) await putPassage(db, set, key, hash, vector);
      }
    });
    for (const [hash] of vectors) unsaved.delete(hash);
  }

  await saveVectors([...await findVectorsByHash(store.reader, set, [...unsaved.keys()])]);
  for await (const batch of batcher.embedAll([...unsaved.values()].map(([first]) => first))) {
    if (batch.some(([, { length }]) => modelName(batcher.embedder, length) !== set.model)) {
      throw new CurrantError("EMBEDDINGS_UNAVAILABLE", "The model's vectors changed in length.");
    }
    await saveVectors(batch.map(([{ hash }, vector]) => [hash, vector]));
  }
  return [...unsaved.values()].flat();
}

/**
 * Brings the vectors of these rows in line with their nodes, which may have been deleted. Returns
 * the keys of the nodes with a passage that the model rejected. Their other passages are stored.
 */
export async function embedNodes(
  store: Store,
  batcher: Batcher,
  set: VectorSet,
  keys: number[],
): Promise<Set<number>> {
  const missing: MissingPassage[] = [];
  const outcomes: { key: number; node: Embeddable | undefined; lost: string[] }[] = [];
  for (const key of keys) {
    const node = await readEmbeddableNodes(store.reader, set, key);
    const current = node && extractPassages(batcher.embedder, node.name, node.properties);
    const stored = await listStoredPassages(store.reader, set, key);
    for (const [hash, { readable }] of current ?? []) {
      if (!stored.get(hash)) missing.push({ key, hash, text: readable.text });
    }
    outcomes.push({ key, node, lost: [...stored.keys()].filter((hash) => !current?.has(hash)) });
  }
  const rejectedKeys = new Set<number>();
  for (let start = 0; start < missing.length; start += PASSAGES_PER_WRITE) {
    const passages = missing.slice(start, start + PASSAGES_PER_WRITE);
    for (const { key } of await addPassages(store, batcher, set, passages)) rejectedKeys.add(key);
  }
  await store.writeIn(SEARCH_PARTITION, async ({ db }) => {
    if (!await isLiveWorkspace(db, set.space)) return;
    for (const { key, node, lost } of outcomes) {
      // A node that is not recorded as embedded is tried again after a restart.
      await markNodeEmbedded(db, set, key, rejectedKeys.has(key) ? undefined : node, lost);
    }
  });
  return rejectedKeys;
}
