/** Reads and writes the WebAssembly binary format (WebAssembly Core Specification, section 5). */
import { Buffer } from "node:buffer";

export const HEADER = [0x00, 0x61, 0x73, 0x6d, 1, 0, 0, 0];
export const SECTION = { type: 1, import: 2, global: 6, export: 7, code: 10 };
export const KIND = { function: 0, table: 1, global: 3 };
export const VALUE_TYPE = { i32: 0x7f, i64: 0x7e };
const FUNCTION_TYPE = 0x60;

export type Bytes = number[] | Uint8Array;

export function encodeLeb128(value: number): number[] {
  return value < 0x80 ? [value] : [value & 0x7f | 0x80, ...encodeLeb128(value >>> 7)];
}

export function concatBytes(parts: Bytes[]): Uint8Array<ArrayBuffer> {
  return Buffer.concat(parts.map((part) => Array.isArray(part) ? Uint8Array.from(part) : part));
}

export function prefixLength(bytes: Bytes): Uint8Array {
  return concatBytes([encodeLeb128(bytes.length), bytes]);
}

export class BinaryReader {
  offset = 0;

  constructor(readonly bytes: Uint8Array) {}

  get hasMore(): boolean {
    return this.offset < this.bytes.length;
  }

  readByte(): number {
    return this.bytes[this.offset++];
  }

  /** Also skips a signed or 64-bit integer, whose value it does not decode. */
  readLeb128(): number {
    const byte = this.readByte();
    return byte < 0x80 ? byte : this.readLeb128() << 7 | byte & 0x7f;
  }

  readLengthPrefixed(): Uint8Array {
    const length = this.readLeb128();
    return this.bytes.subarray(this.offset, this.offset += length);
  }
}

/** The contents of each section by its ID, in the order of the module. */
export function decodeSections(binary: Uint8Array): Map<number, Uint8Array> {
  const reader = new BinaryReader(binary.subarray(HEADER.length));
  const sections = new Map<number, Uint8Array>();
  while (reader.hasMore) sections.set(reader.readByte(), reader.readLengthPrefixed());
  return sections;
}

export function encodeSections(sections: Iterable<[number, Bytes]>): Uint8Array<ArrayBuffer> {
  return concatBytes([
    HEADER,
    ...[...sections].flatMap(([id, body]) => [[id], prefixLength(body)]),
  ]);
}

/** Appends `entries` to the vector that is section `id`. Returns the index of the first. */
export function appendEntries(
  sections: Map<number, Uint8Array>,
  id: number,
  entries: Bytes[],
): number {
  const reader = new BinaryReader(sections.get(id)!);
  const entryCount = reader.readLeb128();
  const existing = reader.bytes.subarray(reader.offset);
  sections.set(id, concatBytes([encodeLeb128(entryCount + entries.length), existing, ...entries]));
  return entryCount;
}

export function encodeExport(name: string, kind: number, index: number): Bytes {
  return [...prefixLength(Buffer.from(name)), kind, ...encodeLeb128(index)];
}

/**
 * A table holds only WebAssembly functions. This module imports `callback.callback`, a JavaScript
 * function with `parameterTypes`, and exports it again as `callback`.
 */
export function compileCallbackAdapter(
  parameterTypes: (keyof typeof VALUE_TYPE)[],
): WebAssembly.Module {
  const name = prefixLength(Buffer.from("callback"));
  const parameters = prefixLength(parameterTypes.map((type) => VALUE_TYPE[type]));
  return new WebAssembly.Module(encodeSections([
    [SECTION.type, [1, FUNCTION_TYPE, ...parameters, 0]],
    [SECTION.import, [1, ...name, ...name, KIND.function, 0]],
    [SECTION.export, [1, ...encodeExport("callback", KIND.function, 0)]],
  ]));
}
