import { narrowSearch } from "../../../store/indexes/planner.ts";
import type { StoredNode } from "../../../store/nodes/nodes.ts";
import { scanNearest } from "../../../store/nodes/ranked-scans.ts";
import { readNodeVectors } from "../../../store/nodes/vectors.ts";
import { pickFields, type Reader } from "../../reader.ts";
import { type Hit, hitOf, type Search, snippetOf } from "../fulltext.ts";
import { extractPassages } from "./passages.ts";
import type { VectorQuery } from "./vector-index.ts";

/** The share of a score that the best passage decides. The rest tells like nodes apart. */
const BEST_PASSAGE_SHARE = 0.7;
/** Ranking reads every vector whatever its limit, so the first one is made to suffice. */
const FIRST_RANKING = 4096;
/** The database sums in single precision. */
const ROUNDING = 1e-4;

export interface Match {
  hit: Hit;
  score: number;
}

function cosine(a: Float32Array, b: Float32Array): number {
  let [product, aSquared, bSquared] = [0, 0, 0];
  for (let at = 0; at < a.length; at++) {
    product += a[at] * b[at];
    aSquared += a[at] * a[at];
    bSquared += b[at] * b[at];
  }
  return product / Math.sqrt(aSquared * bSquared) || 0;
}

/** Scores the text that the caller may see now. Any other stored vector is passed over. */
async function match(
  { db, rights }: Reader,
  query: VectorQuery,
  node: StoredNode,
): Promise<Match | undefined> {
  const decision = rights.decide("read", node);
  if (!decision) return undefined;
  const vectors = await readNodeVectors(db, query.set, node.key);
  let [best, passage, weighted, length] = [-Infinity, "", 0, 0];
  const properties = pickFields(node.properties, decision.fields);
  for (const [hash, { text, readable }] of extractPassages(query.embedder, node.name, properties)) {
    const vector = vectors.get(hash);
    if (!vector) continue;
    const unweighted = cosine(query.vector, vector);
    // A weight must not raise a negative cosine, as the database's cosine is an upper bound.
    const similarity = Math.min(unweighted, unweighted * readable.weight);
    if (similarity > best) [best, passage] = [similarity, text];
    weighted += similarity * text.length;
    length += text.length;
  }
  if (length === 0) return undefined;
  const score = BEST_PASSAGE_SHARE * best + (1 - BEST_PASSAGE_SHARE) * weighted / length;
  const snippet = snippetOf({ title: [], body: [passage] }, []);
  return { hit: hitOf(node, score * query.weight, snippet), score };
}

function outranks(a: Match, b: Match): boolean {
  return a.score > b.score || a.score === b.score && a.hit.path < b.hit.path;
}

/**
 * Returns the readable nodes that are nearest in meaning to the query.
 * Nodes arrive by their nearest passage, hidden or not, which no score of theirs can exceed. The
 * walk ends once that ceiling is below the last place, so hidden text cannot change the outcome.
 */
export async function findNearest(
  reader: Reader,
  search: Search,
  query: VectorQuery,
): Promise<Match[]> {
  const best: Match[] = [];
  const selection = await narrowSearch(reader, {
    nodeType: search.node_type || undefined,
    ranges: reader.rights.readRanges,
  });
  for await (const batch of scanNearest(reader, selection, query, FIRST_RANKING)) {
    for (const { node, cursor: [ceiling] } of batch) {
      const last = best.at(search.limit - 1);
      if (last && Number(ceiling) + ROUNDING < last.score) return best;
      const found = await match(reader, query, node);
      if (!found) continue;
      best.splice(best.findLastIndex((other) => outranks(other, found)) + 1, 0, found);
      best.splice(search.limit);
    }
  }
  return best;
}
