import process from "node:process";
import {
  type Document,
  isMap,
  isNode,
  isPair,
  isScalar,
  isSeq,
  LineCounter,
  type Pair,
  parseDocument,
  type Scalar,
  stringify,
  visit,
} from "yaml";
import { SERVER_TYPE } from "../content/built-in-types.ts";
import { messageOf, quote } from "../platform/errors.ts";
import {
  checkJson,
  exactNumber,
  isObject,
  type JsonObject,
  MAX_NESTING,
  sameJson,
} from "../platform/json.ts";
import type { ValidationIssue } from "../platform/validation/schema.ts";
import { pasteHint, typedText } from "../platform/typed-text.ts";
import type { Finding, Origin } from "./findings.ts";
import { findScalarProblem } from "./yaml-scalars.ts";

const MAX_ALIASES = 100;

/** Where the parser speaks to programmers. */
const REWORDED: Record<string, string> = {
  MULTIPLE_DOCS: "A file holds one YAML document, and a second one starts here.",
  RESOURCE_EXHAUSTION: `Values may nest at most ${MAX_NESTING} levels deep.`,
};

interface Parsed {
  document: Document;
  lineAt(offset: number): number;
}

/** The library looks for a debugging switch at each token, which in Deno is a fifth of its time. */
function withoutEnvironment<T>(work: () => T): T {
  const { env } = process;
  process.env = {};
  try {
    return work();
  } finally {
    process.env = env;
  }
}

function parse(text: string): Parsed {
  const lineCounter = new LineCounter();
  const document = withoutEnvironment(() =>
    parseDocument(text, {
      lineCounter,
      prettyErrors: false,
      // JSON's types and no others, whatever version or tag the file names.
      schema: "core",
      resolveKnownTags: false,
      stringKeys: true,
      merge: true,
      // The library's check takes quadratic time.
      uniqueKeys: false,
    })
  );
  return { document, lineAt: (offset) => Math.max(1, lineCounter.linePos(offset).line) };
}

/** Syntax trees are large and faults are rare, so a file is parsed again when a line is asked for. */
function lineFinder(text: string): (path: ValidationIssue["path"]) => number {
  let kept: WeakRef<Parsed> | undefined;
  return (path) => {
    const parsed = kept?.deref() ?? parse(text);
    kept = new WeakRef(parsed);
    let [value, offset]: [unknown, number] = [parsed.document.contents, 0];
    for (const step of path) {
      const pair: Pair | undefined = isMap(value)
        ? value.items.find(({ key }) => isScalar(key) && key.value === step)
        : undefined;
      const start: unknown = isSeq(value) ? value.items[Number(step)] : pair?.key;
      if (!isNode(start)) break;
      [value, offset] = [pair ? pair.value : start, start.range![0]];
    }
    return parsed.lineAt(offset);
  };
}

/** `version: 1.10` and `name: 007` are text that happens to look like a number. */
function keepAsTyped(document: Document): void {
  const paths = [["name"], ["version"]];
  if (document.get("node_type") === SERVER_TYPE) {
    paths.push(...["name", "slug", "version"].map((key) => ["properties", key]));
  }
  for (const path of paths) {
    const scalar = document.getIn(path, true);
    if (isScalar(scalar) && typeof scalar.value === "number") scalar.value = scalar.source;
  }
}

/** What parses, but would be stored as something other than what was written. */
function silentLosses(document: Document, text: string): [offset: number, cause: string][] {
  const losses: [number, string][] = [];
  visit(document, {
    Map(_, { items }) {
      const seen = new Set<unknown>();
      for (const { value, source, range } of items.map(({ key }) => key as Scalar)) {
        if (seen.has(value)) losses.push([range![0], `The key ${quote(source!)} is given twice.`]);
        seen.add(value);
      }
    },
    Scalar(_, scalar, ancestors) {
      const cause = typeof scalar.value !== "string" &&
        findScalarProblem(scalar, (ancestors.findLast(isPair)?.key as Scalar)?.value, text);
      if (cause) losses.push([scalar.range![0], cause]);
    },
  });
  return losses;
}

function unseenCause(line: string, firstTab: number): string {
  return firstTab > 0 ? ` (line ${firstTab} is indented with a tab: use spaces)` : pasteHint(line);
}

/** Returns the file's mapping, or adds to `findings` why it has none. */
export function readYaml(
  file: string,
  bytes: Uint8Array,
  findings: Finding[],
): { value: JsonObject; origin: Origin } | undefined {
  const fail = (line: number, message: string): undefined =>
    void findings.push({ severity: "error", file, line, message });
  try {
    const text = typedText(bytes);
    const { document, lineAt } = parse(text);
    const problems = [...document.errors, ...document.warnings].map(
      ({ pos, code, message }): [number, string] => [pos[0], REWORDED[code] ?? message],
    );
    if (problems.length === 0) {
      keepAsTyped(document);
      problems.push(...silentLosses(document, text));
    }
    // One slip sets off several of the parser's errors. The first on a line is the cause.
    const lines = problems.length > 0 ? text.split("\n") : [];
    const firstTab = lines.findIndex((line) => /^ *\t/.test(line)) + 1;
    for (const [line, [[, cause]]] of Map.groupBy(problems, ([at]) => lineAt(at))) {
      fail(line, cause + unseenCause(lines[line - 1], firstTab));
    }
    if (problems.length > 0) return;
    // The parser counts the anchor itself as a use.
    const value: unknown = document.toJS({ maxAliasCount: MAX_ALIASES + 1 }) ?? {};
    checkJson(value);
    if (!isObject(value)) return fail(1, "Expected keys and values, such as `name: shop`.");
    // The parser concatenates a double-quoted string by character, and V8 retains about 32 bytes
    // for each concatenation. A clone's strings are flat.
    return { value: structuredClone(value), origin: { file, lineOf: lineFinder(text) } };
  } catch (error) {
    const tooMany = `An anchor may be expanded at most ${MAX_ALIASES} times, by all its aliases.`;
    return fail(1, messageOf(error).replace(/^Excessive alias count.*/, tooMany));
  }
}

/** Reading refuses such an integer in digits, as whoever typed them would mean every one. */
function withExponent(_key: string, value: unknown): unknown {
  const inexact = Number.isInteger(value) && !Number.isSafeInteger(value);
  return inexact ? exactNumber((value as number).toExponential()) : value;
}

/** A list under one key, with an item of JSON on each line. `writeYaml` takes seconds over a long one. */
export function writeYamlList(key: string, items: unknown[]): Uint8Array {
  const lines = items.map((item) => `  - ${JSON.stringify(item, withExponent)}\n`);
  return new TextEncoder().encode(`${key}:\n${lines.join("")}`);
}

/**
 * In a value's JSON, the signs of what plain YAML may not carry: an escape other than a quote's, a
 * character that does not print, a merge key or a vast number.
 */
const DELICATE = /\\[^"]|[\p{C}\p{Zl}\p{Zp}]|<<|\d{16}|\de\+/u;

/** A file that `readYaml` reads as `value`. Where plain YAML would not do that, it is JSON. */
export function writeYaml(value: JsonObject): Uint8Array {
  const encoder = new TextEncoder();
  const plain = encoder.encode(stringify(value, { aliasDuplicateObjects: false, lineWidth: 0 }));
  const delicate = DELICATE.test(JSON.stringify(value));
  if (!delicate || sameJson(readYaml("", plain, [])?.value, value)) return plain;
  return encoder.encode(`${JSON.stringify(value, withExponent, 2)}\n`);
}
