import { Buffer } from "node:buffer";
import { z } from "zod";
import { invalid } from "../../platform/errors.ts";
import { foldText } from "../../platform/fold.ts";
import { narrowSearch } from "../../store/indexes/planner.ts";
import type { Node } from "../../store/nodes/nodes.ts";
import { scanMatches } from "../../store/nodes/ranked-scans.ts";
import { scan } from "../../store/nodes/scans.ts";
import { pickFields, type Reader } from "../reader.ts";
import { countTerms, inSpace, type NodeText, termsOf, textOf } from "./terms.ts";

const MAX_TERMS = 100;
const SNIPPET_LENGTH = 160;
/** How many more matches than asked for are ranked again when fields are hidden. */
const RERANK_FACTOR = 3;

export const hitSchema = z.object({
  node_id: z.string(),
  path: z.string(),
  node_type: z.string(),
  score: z.number(),
  snippet: z.string().optional(),
});

export type Hit = z.output<typeof hitSchema>;

export interface Search {
  query: string;
  node_type?: string;
  limit: number;
}

export function hitOf(node: Node, score: number, snippet: string | undefined): Hit {
  const { id, path, node_type } = node;
  return { node_id: id, path, node_type, score: Number(score.toPrecision(4)), snippet };
}

/** The text around the first match, or with no `terms` the start of the text. */
export function snippetOf({ title, body }: NodeText, terms: string[]): string | undefined {
  // A stem may end otherwise than its word does, as "cherri" and "cherry" do.
  const needles = terms.map((term) => term.replace(/(?<=[a-z]{2})[ie]$/, ""));
  for (const text of [...body, ...title.toReversed()]) {
    const folded = foldText(text);
    const at = terms.length ? needles.map((n) => folded.indexOf(n)).find((at) => at >= 0) : 0;
    if (at === undefined) continue;
    if (text.length <= SNIPPET_LENGTH) return text.toWellFormed();
    const start = Math.max(0, Math.min(at - SNIPPET_LENGTH / 4, text.length - SNIPPET_LENGTH));
    const end = start + SNIPPET_LENGTH;
    // A slice alone would keep the whole text in memory.
    const part = Buffer.from(text.slice(start, end)).toString();
    return `${start > 0 ? "…" : ""}${part}${end < text.length ? "…" : ""}`;
  }
}

/** BM25's saturation of term counts, on visible text alone. Zero if a term is not in it. */
function visibleScore({ title, body }: NodeText, terms: string[]): number {
  const [inTitle, inBody] = [countTerms(title, terms), countTerms(body, terms)];
  const damping = 0.3 + 0.02 * (inTitle.all + inBody.all);
  let score = 0;
  for (const at of terms.keys()) {
    const weight = 3 * inTitle.each[at] + inBody.each[at];
    if (weight === 0) return 0;
    score += weight / (weight + damping);
  }
  return score;
}

/**
 * Finds the nodes that have every word of the query. The index holds hidden fields too, and its
 * scores tell how many nodes have a word. So for a caller from whom anything is hidden, each match
 * is checked and scored again on the text that they may see.
 */
export async function searchText(reader: Reader, search: Search): Promise<Hit[]> {
  const { space, rights } = reader;
  const terms = [...new Set(termsOf(search.query, "query"))];
  if (terms.length > MAX_TERMS) throw invalid(`A search may have at most ${MAX_TERMS} words.`);
  if (terms.length === 0 || rights.readRanges?.length === 0) return [];
  const rescore = rights.mayHide() || !rights.readsEveryNode;
  const wanted = search.limit * (rights.mayHide() ? RERANK_FACTOR : 1);

  const found: { hit: Hit; score: number }[] = [];
  const selection = await narrowSearch(reader, {
    nodeType: search.node_type || undefined,
    ranges: rights.readRanges,
  });
  // Candidates imply `rescore`, so if all of them fit in the result, they need no ranking.
  const matches = selection.candidates && selection.candidates.length <= wanted
    ? scan(reader.db, space, selection)
    : scanMatches(reader, selection, inSpace(space.id, terms), wanted);
  for await (const batch of matches) {
    for (const { node, cursor } of batch) {
      if (found.length === wanted) break;
      const decision = rights.decide("read", node);
      if (!decision) continue;
      const text = textOf(node.name, pickFields(node.properties, decision.fields));
      const score = rescore ? visibleScore(text, terms) : Number(cursor[0]);
      if (score > 0) found.push({ hit: hitOf(node, score, snippetOf(text, terms)), score });
    }
    if (found.length === wanted) break;
  }
  if (rescore) found.sort((a, b) => b.score - a.score || (a.hit.path < b.hit.path ? -1 : 1));
  return found.slice(0, search.limit).map(({ hit }) => hit);
}
