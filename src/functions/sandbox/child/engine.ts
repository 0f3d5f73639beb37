/**
 * One instance of QuickJS, whose calls can be suspended through WebAssembly's JavaScript Promise
 * Integration (JSPI). JSPI cannot suspend across a JavaScript frame, so this uses the C interface
 * of quickjs-emscripten without its wrappers.
 */
import { Buffer } from "node:buffer";
import release from "@jitl/quickjs-wasmfile-release-sync";
import { type InstrumentedExports, instrumentModule, UNLIMITED_FUEL } from "./instrumentation.ts";
import { CappedMemory, type MemoryLayout } from "./memory.ts";

/** An address in the engine's memory. For a value, that of a boxed `JSValue`. */
export type Pointer = number;

/** The minified names of imports, in the build that `import_map.json` pins. */
const IMPORT = {
  module: "a",
  callFunction: "s",
  shouldInterrupt: "i",
  loadModuleSource: "h",
  normalizeModule: "g",
};
/** The loop iterations between two checkpoints: under a millisecond's worth. */
const FUEL_QUANTUM = 50_000;
/** A longer module name is read as the empty string. */
const MAX_NAME_BYTES = 4096;
export const JS_VALUE_BYTES = 8;

/** The exports that can run a function's code. */
type SuspendingExport = "QTS_Call" | "QTS_Eval" | "QTS_ExecutePendingJob";
type CFunction = (...args: number[]) => number;

/** What the running code calls. A rejection unwinds the C stack, and leaves the engine unusable. */
export interface EngineHost {
  passCheckpoint(): Promise<void>;
  /** Returns a value that the engine then owns. */
  callFunction(functionId: number, args: Pointer[]): Promise<Pointer>;
  resolveModule(importer: string, specifier: string): Promise<string>;
  /** The code of the module that was last resolved. Undefined if an exception is pending. */
  loadModule(): string | undefined;
}

const { Suspending, promising } = WebAssembly as unknown as {
  Suspending: new (callback: (...args: number[]) => Promise<number>) => WebAssembly.ImportValue;
  promising(exported: CFunction): (...args: number[]) => Promise<number>;
};

// The package's types describe its CommonJS build, which nests the default export.
const createEmscriptenModule = await (release as unknown as {
  importModuleLoader(): Promise<(options: object) => Promise<Engine["c"]>>;
}).importModuleLoader();
const encoder = new TextEncoder();
const decoder = new TextDecoder("utf-8", { ignoreBOM: true });

export function compileEngine(binary: Uint8Array): WebAssembly.Module {
  // The interrupt handler is never enabled, which leaves its import free to refuel.
  return new WebAssembly.Module(instrumentModule(binary, IMPORT.shouldInterrupt));
}

export class Engine {
  /** The C functions. Only `enter` may call one that can run a function's code. */
  c!: Record<`_${string}`, CFunction>;
  exports!: InstrumentedExports;
  layout!: MemoryLayout;
  host!: EngineHost;
  readonly #entryPoints: Partial<Record<SuspendingExport, ReturnType<typeof promising>>> = {};

  private constructor(readonly memory: CappedMemory) {}

  static async create(wasmModule: WebAssembly.Module, maxMemoryBytes: number): Promise<Engine> {
    const engine = new Engine(new CappedMemory(maxMemoryBytes));
    engine.c = await createEmscriptenModule({
      wasmMemory: engine.memory,
      callbacks: { freeHostRef(): void {} },
      instantiateWasm(
        imports: WebAssembly.Imports,
        onSuccess: (instance: WebAssembly.Instance) => void,
      ): void {
        Object.assign(imports[IMPORT.module], engine.#createImports());
        const instance = new WebAssembly.Instance(wasmModule, imports);
        engine.exports = instance.exports as unknown as InstrumentedExports;
        engine.layout = engine.memory.findLayout(engine.exports.stackPointer.value);
        onSuccess(instance);
      },
    });
    return engine;
  }

  get heapBytes(): number {
    return this.memory.getHeapBytes(this.layout);
  }

  /** Calls the export `name` on a stack of its own, with preemption. */
  async enter(name: SuspendingExport, ...args: number[]): Promise<Pointer> {
    this.exports.fuel.value = await this.#refuel();
    const result = await (this.#entryPoints[name] ??= promising(this.c[`_${name}`]))(...args);
    this.exports.fuel.value = UNLIMITED_FUEL;
    return result;
  }

  /** For a synchronous callback from the engine that calls back into it. */
  runWithoutPreemption<T>(work: () => T): T {
    const { fuel } = this.exports;
    const remainingFuel = fuel.value;
    fuel.value = UNLIMITED_FUEL;
    const result = work();
    fuel.value = remainingFuel;
    return result;
  }

  allocate(byteCount: number): Pointer {
    const pointer = this.c._malloc(byteCount);
    if (pointer === 0) throw new RangeError(`Cannot allocate ${byteCount} bytes.`);
    return pointer;
  }

  /** The caller frees the copy. */
  writeCString(text: string): Pointer {
    const length = Buffer.byteLength(text);
    const pointer = this.allocate(length + 1);
    encoder.encodeInto(text, this.memory.bytes.subarray(pointer, pointer + length));
    this.memory.bytes[pointer + length] = 0;
    return pointer;
  }

  /** Returns undefined if the string is longer than `maxBytes`. */
  readCString(pointer: Pointer, maxBytes: number): string | undefined {
    const bytes = this.memory.bytes.subarray(pointer, pointer + maxBytes + 1);
    const length = bytes.indexOf(0);
    return length < 0 ? undefined : decoder.decode(bytes.subarray(0, length));
  }

  async #refuel(): Promise<number> {
    await this.host.passCheckpoint();
    return FUEL_QUANTUM;
  }

  #createImports(): WebAssembly.ModuleImports {
    const createSuspending = (
      callback: (...args: number[]) => Promise<number>,
    ): WebAssembly.ImportValue =>
      new Suspending(async (...args) => {
        this.exports.fuel.value = UNLIMITED_FUEL;
        const result = await callback(...args);
        this.exports.fuel.value = await this.#refuel();
        return result;
      });
    const readName = (pointer: Pointer): string => this.readCString(pointer, MAX_NAME_BYTES) ?? "";
    return {
      [IMPORT.shouldInterrupt]: new Suspending(() => this.#refuel()),
      [IMPORT.callFunction]: createSuspending((_context, _this, argc, argv, functionId) =>
        this.host.callFunction(
          functionId,
          Array.from({ length: argc }, (_, index) => argv + index * JS_VALUE_BYTES),
        )
      ),
      [IMPORT.normalizeModule]: createSuspending(async (_runtime, _context, importer, specifier) =>
        this.writeCString(await this.host.resolveModule(readName(importer), readName(specifier)))
      ),
      [IMPORT.loadModuleSource]: () =>
        this.runWithoutPreemption(() => {
          const code = this.host.loadModule();
          return code === undefined ? 0 : this.writeCString(code);
        }),
    };
  }
}
