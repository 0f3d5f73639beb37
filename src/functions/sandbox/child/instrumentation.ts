/**
 * Makes QuickJS preemptible. Its own interrupt handler runs only between bytecodes, and so never
 * inside a built-in such as `sort`. Here every loop iteration of the compiled C code consumes fuel,
 * as does every bulk memory operation by its length, and an import is called when none is left.
 */
import { Buffer } from "node:buffer";
import {
  appendEntries,
  BinaryReader,
  concatBytes,
  decodeSections,
  encodeExport,
  encodeLeb128,
  encodeSections,
  KIND,
  prefixLength,
  SECTION,
  VALUE_TYPE,
} from "./wasm-binary.ts";

/** The exports that `instrumentModule` adds. */
export interface InstrumentedExports {
  functionTable: WebAssembly.Table;
  stackPointer: WebAssembly.Global;
  fuel: WebAssembly.Global;
}

const OP = {
  loop: 0x03,
  if: 0x04,
  end: 0x0b,
  brTable: 0x0e,
  call: 0x10,
  globalGet: 0x23,
  globalSet: 0x24,
  i32Const: 0x41,
  f32Const: 0x43,
  f64Const: 0x44,
  i32LtS: 0x48,
  i32Sub: 0x6b,
  i32ShrU: 0x76,
  prefix: 0xfc,
};
const PREFIXED_OP = { lastTruncation: 7, memoryCopy: 10, memoryFill: 11 };
const EMPTY_BLOCK_TYPE = 0x40;
/** The initial fuel, and that of a synchronous call, which cannot be suspended. */
export const UNLIMITED_FUEL = 2 ** 31 - 1;
/** Copying 2^5 bytes takes about as long as one loop iteration. */
const BYTES_PER_FUEL_LOG2 = 5;

/** For each opcode with a fixed number of LEB128 immediates, that number. */
const IMMEDIATE_COUNTS: (number | undefined)[] = [];
for (
  const [first, last, count] of [
    [0x00, 0x01, 0], // unreachable, nop
    [0x02, 0x04, 1], // block, loop, if
    [0x05, 0x05, 0], // else
    [0x0b, 0x0b, 0], // end
    [0x0c, 0x0d, 1], // br, br_if
    [0x0f, 0x0f, 0], // return
    [0x10, 0x10, 1], // call
    [0x11, 0x11, 2], // call_indirect
    [0x1a, 0x1b, 0], // drop, select
    [0x20, 0x24, 1], // locals and globals
    [0x28, 0x3e, 2], // loads and stores
    [0x3f, 0x42, 1], // memory.size, memory.grow, integer constants
    [0x45, 0xc4, 0], // arithmetic
  ]
) for (let opcode = first; opcode <= last; opcode++) IMMEDIATE_COUNTS[opcode] = count;

/** Advances `reader` past one instruction. */
function readInstruction(reader: BinaryReader): "loop" | "bulk" | "other" {
  const opcode = reader.readByte();
  if (opcode === OP.f32Const || opcode === OP.f64Const) {
    reader.offset += opcode === OP.f32Const ? 4 : 8;
    return "other";
  }
  if (opcode === OP.prefix) {
    const operation = reader.readLeb128();
    if (operation <= PREFIXED_OP.lastTruncation) return "other";
    if (operation === PREFIXED_OP.memoryCopy || operation === PREFIXED_OP.memoryFill) {
      reader.offset += operation === PREFIXED_OP.memoryCopy ? 2 : 1;
      return "bulk";
    }
  }
  const count = opcode === OP.brTable ? reader.readLeb128() + 1 : IMMEDIATE_COUNTS[opcode];
  if (count === undefined) throw new Error(`The QuickJS build has the unknown opcode ${opcode}.`);
  for (let index = 0; index < count; index++) reader.readLeb128();
  return opcode === OP.loop ? "loop" : "other";
}

function findFunctionImport(section: Uint8Array, name: string): number {
  const reader = new BinaryReader(section);
  for (let count = reader.readLeb128(), functionIndex = 0; count > 0; count--) {
    reader.readLengthPrefixed();
    if (Buffer.from(reader.readLengthPrefixed()).toString() === name) return functionIndex;
    const isFunction = reader.readByte() === KIND.function;
    reader.readLeb128();
    if (isFunction) functionIndex++;
    else [reader.readLeb128(), reader.readLeb128()]; // The minimum and maximum of the memory.
  }
  throw new Error(`The QuickJS build does not import "${name}".`);
}

/** The instructions to insert. They leave the operand stack as it was. */
function encodeFuelChecks(
  refuelIndex: number,
  fuelIndex: number,
  scratchIndex: number,
): Record<"loop" | "bulk", Uint8Array> {
  const [getFuel, setFuel] = [[OP.globalGet, fuelIndex], [OP.globalSet, fuelIndex]];
  const consumeFuel = (amount: number[]): number[] => [getFuel, amount, OP.i32Sub, setFuel].flat();
  const refuelIfEmpty = [
    [...getFuel, OP.i32Const, 0, OP.i32LtS],
    [OP.if, EMPTY_BLOCK_TYPE, OP.i32Const, 0, OP.call, refuelIndex, ...setFuel, OP.end],
  ].flat();
  // The length is the top operand of `memory.copy` and `memory.fill`.
  const getLength = [OP.globalGet, scratchIndex];
  return {
    loop: concatBytes([consumeFuel([OP.i32Const, 1]), refuelIfEmpty]),
    bulk: concatBytes([
      [OP.globalSet, scratchIndex, ...getLength],
      consumeFuel([...getLength, OP.i32Const, BYTES_PER_FUEL_LOG2, OP.i32ShrU]),
      refuelIfEmpty,
    ]),
  };
}

function instrumentFunction(
  body: Uint8Array,
  checks: Record<"loop" | "bulk", Uint8Array>,
): Uint8Array {
  const reader = new BinaryReader(body);
  // Each declaration of locals is a count and a type.
  for (let count = 2 * reader.readLeb128(); count > 0; count--) reader.readLeb128();
  const parts: Uint8Array[] = [];
  let copiedOffset = 0;
  while (reader.hasMore) {
    const startOffset = reader.offset;
    const kind = readInstruction(reader);
    if (kind === "other") continue;
    const insertOffset = kind === "loop" ? reader.offset : startOffset;
    parts.push(body.subarray(copiedOffset, insertOffset), checks[kind]);
    copiedOffset = insertOffset;
  }
  return concatBytes([...parts, body.subarray(copiedOffset)]);
}

/** `refuelImport` names an import of type `(i32) -> i32`, which returns the new fuel. */
export function instrumentModule(
  binary: Uint8Array,
  refuelImport: string,
): Uint8Array<ArrayBuffer> {
  const sections = decodeSections(binary);
  const mutableI32 = [VALUE_TYPE.i32, 1, OP.i32Const, ...encodeLeb128(UNLIMITED_FUEL), OP.end];
  const fuelIndex = appendEntries(sections, SECTION.global, [mutableI32, mutableI32]);
  appendEntries(sections, SECTION.export, [
    encodeExport("functionTable", KIND.table, 0),
    encodeExport("stackPointer", KIND.global, 0),
    encodeExport("fuel", KIND.global, fuelIndex),
  ]);
  const refuelIndex = findFunctionImport(sections.get(SECTION.import)!, refuelImport);
  const checks = encodeFuelChecks(refuelIndex, fuelIndex, fuelIndex + 1);
  const code = new BinaryReader(sections.get(SECTION.code)!);
  const bodies = Array.from(
    { length: code.readLeb128() },
    () => prefixLength(instrumentFunction(code.readLengthPrefixed(), checks)),
  );
  sections.set(SECTION.code, concatBytes([encodeLeb128(bodies.length), ...bodies]));
  return encodeSections(sections);
}
