/**
 * Parses and serializes JSON that is mostly forwarded. Decoding a megabyte of text and encoding it
 * again costs several times the rest of a proxied call, so a long string stays as its bytes. A
 * number that a double cannot hold stays as its digits. Both are `RawJson` leaves of the value.
 */
import { Buffer, isAscii } from "node:buffer";
import { getByteLength } from "../platform/chunks.ts";
import {
  exactNumber,
  isObject,
  type JsonObject,
  MAX_NESTING,
  parseExactly,
} from "../platform/json.ts";
import { compileTermSearch } from "../platform/term-search.ts";
import { findLongStrings, splitChunks } from "./json-spans.ts";

export const LONG_STRING_BYTES = 16 * 1024;
/** Bounds recursion. A deeper value fails `checkJson`, wherever it starts in a message. */
const MAX_MAPPED_DEPTH = 2 * MAX_NESTING;
/** Marks a long string in serialized text. It never leaves the process, so no input contains it. */
const PLACEHOLDER = crypto.randomUUID();

type Chunks = Uint8Array[];

const utf8 = new TextDecoder();
/** Collects the long strings, in order, while `stringifyRelayed` runs. */
let splicedStrings: Chunks[] | undefined;

/**
 * An immutable string or number in its source form. It is a leaf, so every copy of the enclosing
 * value keeps it, and `JSON.stringify` writes it exactly. `decodeRawJson` reads it.
 */
export class RawJson {
  /** The digits of a number, or the bytes of a string literal with its quotes. */
  readonly #source: string | Chunks;

  constructor(source: string | Chunks) {
    this.#source = source;
  }

  get isNumber(): boolean {
    return typeof this.#source === "string";
  }

  /** The decoded string, or the number's digits. */
  toString(): string {
    return typeof this.#source === "string" ? this.#source : JSON.parse(decodeUtf8(this.#source));
  }

  toJSON(): unknown {
    if (typeof this.#source === "string") return exactNumber(this.#source);
    if (!splicedStrings) return this.toString();
    splicedStrings.push(this.#source);
    return PLACEHOLDER;
  }
}

/** `isObject` for a relayed value, where a `RawJson` is a string or a number. */
export function isRelayedObject(value: unknown): value is JsonObject {
  return isObject(value) && !(value instanceof RawJson);
}

export function decodeUtf8(chunks: Chunks): string {
  return utf8.decode(chunks.length === 1 ? chunks[0] : Buffer.concat(chunks));
}

/** Joining the chunks for `isUtf8`, or always decoding them, slows a 1 MB call by over 5%. */
function isValidUtf8(chunks: Chunks): boolean {
  if (chunks.every((chunk) => isAscii(chunk))) return true;
  const decoder = new TextDecoder("utf-8", { fatal: true });
  try {
    for (const chunk of chunks) decoder.decode(chunk, { stream: true });
    return true;
  } catch {
    return false;
  }
}

/** Replaces the strings that are keys of `rawStrings`, and deletes each one that it finds. */
function replacePlaceholders(parent: unknown, rawStrings: Map<unknown, RawJson>, depth = 0): void {
  if (typeof parent !== "object" || parent === null || depth > MAX_NESTING) return;
  for (const [key, child] of Object.entries(parent)) {
    if (rawStrings.size === 0) return;
    const raw = rawStrings.get(child);
    if (rawStrings.delete(child)) (parent as JsonObject)[key] = raw;
    else replacePlaceholders(child, rawStrings, depth + 1);
  }
}

function parseText(text: string): unknown {
  return parseExactly(text, (digits) => new RawJson(digits));
}

/** Accepts and rejects what `JSON.parse` does, for a text that is or was decoded from UTF-8. */
export function parseRelayed(json: string | Chunks): unknown {
  if (typeof json === "string" && json.length < LONG_STRING_BYTES) return parseText(json);
  const chunks = typeof json === "string" ? [Buffer.from(json)] : json;
  if (getByteLength(chunks) < LONG_STRING_BYTES) return parseText(decodeUtf8(chunks));
  const rawStrings = new Map<unknown, RawJson>();
  const segments = splitChunks(chunks, findLongStrings(chunks, LONG_STRING_BYTES));
  const value = parseText(decodeUtf8(segments.flatMap((segment, index) => {
    if (index % 2 === 0 || !isValidUtf8(segment)) return segment;
    const placeholder = crypto.randomUUID();
    rawStrings.set(placeholder, new RawJson(segment));
    return Buffer.from(`"${placeholder}"`);
  })));
  replacePlaceholders(value, rawStrings);
  // A remaining placeholder was an object key, for example, which must be a real string.
  return rawStrings.size === 0 ? value : parseText(decodeUtf8(chunks));
}

/** The JSON-RPC messages in `json`, which may be a batch. Undefined if it is not JSON. */
export function parseMessages(json: string | Chunks): JsonObject[] | undefined {
  try {
    const value = parseRelayed(json);
    return (Array.isArray(value) ? value : [value]).filter(isRelayedObject);
  } catch {
    return undefined;
  }
}

function mapJson(
  root: unknown,
  mapLeaf: (leaf: unknown) => unknown,
  mapKey: (key: string) => string = String,
): unknown {
  function visit(value: unknown, depth: number): unknown {
    if (depth > MAX_MAPPED_DEPTH) return value;
    if (Array.isArray(value)) return value.map((item) => visit(item, depth + 1));
    if (!isRelayedObject(value)) return mapLeaf(value);
    return Object.fromEntries(
      Object.entries(value).map(([key, child]) => [mapKey(key), visit(child, depth + 1)]),
    );
  }
  return visit(root, 0);
}

/** A copy without `RawJson`, for code that reads the value. The default rounds large numbers. */
export function decodeRawJson<T>(value: T, parseDigits: (digits: string) => unknown = Number): T {
  return mapJson(value, (leaf) => {
    if (!(leaf instanceof RawJson)) return leaf;
    return leaf.isNumber ? parseDigits(String(leaf)) : String(leaf);
  }) as T;
}

/** A copy with `transform` applied to every string and key. `value` must pass `checkJson`. */
export function mapStrings(value: unknown, transform: (text: string) => string): unknown {
  return mapJson(value, (leaf) => {
    const isString = typeof leaf === "string" || (leaf instanceof RawJson && !leaf.isNumber);
    return isString ? transform(String(leaf)) : leaf;
  }, transform);
}

/** Tests whether a value's JSON contains one of `terms`: ASCII text that JSON never escapes. */
export function compileJsonSearch(terms: string[]): (value: unknown) => boolean {
  const searchText = (text: string): boolean => terms.some((term) => text.includes(term));
  const searchBytes = compileTermSearch(terms);
  const overlap = Math.max(0, ...terms.map(({ length }) => length));
  return (value) => {
    const json = stringifyRelayed(value);
    if (typeof json === "string") return searchText(json);
    let tail = "";
    return json.chunks.some((chunk) => {
      const boundary = tail + utf8.decode(chunk.subarray(0, overlap));
      tail = (tail + utf8.decode(chunk.subarray(-overlap))).slice(-overlap);
      return searchText(boundary) || searchBytes(chunk);
    });
  };
}

/** Single-line JSON text, as chunks that are ready to send. */
export class SplicedJson {
  constructor(readonly chunks: Chunks) {}

  between(prefix: string, suffix: string): SplicedJson {
    return new SplicedJson([Buffer.from(prefix), ...this.chunks, Buffer.from(suffix)]);
  }

  /**
   * Yields the chunks and then frees them, which invalidates the value that they came from. Left to
   * the garbage collector, they would trigger a full collection every hundred megabytes.
   */
  *spend(): Generator<Uint8Array> {
    yield* this.chunks;
    for (const { buffer } of this.chunks) {
      // A smaller buffer may be a pool that other buffers share.
      if (buffer.byteLength > Buffer.poolSize) (buffer as ArrayBuffer).transfer(0);
    }
  }

  toString(): string {
    return decodeUtf8(this.chunks);
  }
}

export type JsonText = string | SplicedJson;

/** The text in parts, so that spliced bytes need not be decoded. */
export function getJsonParts(text: JsonText): (string | Uint8Array)[] {
  return typeof text === "string" ? [text] : text.chunks;
}

/** Like `JSON.stringify`, but long strings are spliced in as bytes, without being decoded. */
export function stringifyRelayed(value: unknown): JsonText {
  const strings: Chunks[] = splicedStrings = [];
  try {
    const text = JSON.stringify(value);
    if (strings.length === 0) return text;
    return new SplicedJson(
      text.split(`"${PLACEHOLDER}"`)
        .flatMap((part, index) => [Buffer.from(part), ...strings[index] ?? []]),
    );
  } finally {
    splicedStrings = undefined;
  }
}
