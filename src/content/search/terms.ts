import { stemmer } from "stemmer";
import { foldText } from "../../platform/fold.ts";
import type { JsonObject } from "../../platform/json.ts";

/** Scripts written without spaces between words, or with endings joined on, as Korean is. */
const UNSPACED = "[\\p{sc=Han}\\p{sc=Hira}\\p{sc=Kana}\\p{sc=Hang}\\p{sc=Thai}\\p{sc=Lao}" +
  "\\p{sc=Khmr}\\p{sc=Mymr}ー]";
const RUNS = new RegExp(`${UNSPACED}+|[[\\p{L}\\p{N}\\p{M}]--${UNSPACED}]+`, "gv");
/** What `RUNS` finds in folded ASCII, several times faster. */
const ASCII_RUNS = /[a-z0-9]+/g;
const BEYOND_ASCII = /[^ -~\s]/;
const IS_UNSPACED = new RegExp(`^${UNSPACED}`, "v");
const MAX_TERM_LENGTH = 64;
const TITLE_PROPERTIES = ["title", "name", "display_name"];

type Purpose = "index" | "query";

const MAX_STEMS = 50_000;
const stems = new Map<string, string>();

function termOf(word: string): string {
  const known = stems.get(word);
  if (known !== undefined) return known;
  const cut = word.slice(0, MAX_TERM_LENGTH).toWellFormed();
  if (!/^[a-z]+$/.test(cut)) return cut;
  if (stems.size >= MAX_STEMS) stems.clear();
  // A copy, since a substring would keep the whole text that it came from in memory.
  return stems.getOrInsertComputed([...cut].join(""), stemmer);
}

/** An unspaced run is indexed by each character and each pair, and searched by its pairs. */
function wordsOf(text: string, purpose: Purpose): string[] {
  const folded = foldText(text);
  if (!BEYOND_ASCII.test(folded)) return folded.match(ASCII_RUNS) ?? [];
  const words: string[] = [];
  for (const run of folded.match(RUNS) ?? []) {
    if (!IS_UNSPACED.test(run)) {
      words.push(run);
      continue;
    }
    const characters = [...run];
    characters.forEach((character, index) => {
      if (purpose === "index" || characters.length === 1) words.push(character);
      if (index > 0) words.push(characters[index - 1] + character);
    });
  }
  return words;
}

/** Cuts text into search terms. English words are stemmed, and any part of a run is found. */
export function termsOf(text: string, purpose: Purpose): string[] {
  return wordsOf(text, purpose).map(termOf);
}

/** Whether `ASCII_RUNS` matches the character `code`. */
function isAsciiWordCode(code: number): boolean {
  return code >= 0x61 && code <= 0x7a || code >= 0x30 && code <= 0x39;
}

/** How many terms the index makes of `texts`, and how many of them are each of `terms`. */
export function countTerms(texts: string[], terms: string[]): { all: number; each: number[] } {
  const text = texts.join("\n");
  const each = terms.map(() => 0);
  function countWord(word: string): void {
    const index = terms.indexOf(termOf(word));
    if (index >= 0) each[index]++;
  }
  // A stem begins as its word does, which rules out most words without extracting or stemming them.
  const initials = terms.map((term) => term.charCodeAt(0));
  if (BEYOND_ASCII.test(text)) {
    const words = wordsOf(text, "index");
    for (const word of words) if (initials.includes(word.charCodeAt(0))) countWord(word);
    return { all: words.length, each };
  }
  const folded = foldText(text);
  let all = 0;
  for (let end = 0; end < folded.length; end++) {
    const start = end;
    while (end < folded.length && isAsciiWordCode(folded.charCodeAt(end))) end++;
    if (end === start) continue;
    all++;
    if (initials.includes(folded.charCodeAt(start))) countWord(folded.slice(start, end));
  }
  return { all, each };
}

function collect(value: unknown, into: string[]): void {
  if (typeof value === "string") into.push(value);
  else if (typeof value === "number") into.push(String(value));
  else if (typeof value === "object" && value) {
    for (const child of Array.isArray(value) ? value : Object.values(value)) collect(child, into);
  }
}

export interface NodeText {
  title: string[];
  body: string[];
}

/** The searchable strings of a node: its name, and its property values at any depth. */
export function textOf(name: string, properties: JsonObject): NodeText {
  const text: NodeText = { title: [name], body: [] };
  for (const key in properties) {
    collect(properties[key], TITLE_PROPERTIES.includes(key) ? text.title : text.body);
  }
  return text;
}

/** Each space has terms of its own, so a search never reads another's entries. */
export function inSpace(space: number, terms: string[]): string[] {
  return terms.map((term) => `${space}_${term}`);
}
