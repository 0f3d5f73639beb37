import { Buffer } from "node:buffer";
import { type Engine, JS_VALUE_BYTES, type Pointer } from "./engine.ts";
import { STACK_LIMIT_BYTES } from "./memory.ts";

/** The flags of `JS_Eval`. */
export const EVAL = { script: 0, module: 1, strict: 8, compileOnly: 32 };
/** `JSContext.random_state` is within this many bytes of its start. */
const CONTEXT_SEARCH_BYTES = 1024;
const MAX_MESSAGE_BYTES = 8192;

/** The addresses of a context. They hold in every copy of the memory that it was created in. */
export interface ContextAddresses {
  runtime: Pointer;
  context: Pointer;
  /** The state of `Math.random`. */
  randomState: Pointer;
  /** Room for one `JSValue`. */
  scratch: Pointer;
}

/** QuickJS seeds `Math.random` with the time in microseconds, which identifies the field. */
function findRandomState({ memory }: Engine, context: Pointer, createdAt: number): Pointer {
  for (let address = context; address < context + CONTEXT_SEARCH_BYTES; address += 8) {
    const timeMs = Number(memory.view.getBigUint64(address, true)) / 1000;
    if (Math.abs(timeMs - createdAt) < 60_000) return address;
  }
  throw new Error("The JSContext of this QuickJS build has no random_state.");
}

/** The operations on the values of an engine's only context. The caller frees what they return. */
export class Context {
  constructor(readonly engine: Engine, readonly addresses: ContextAddresses) {}

  static create(engine: Engine): Context {
    const { c } = engine;
    const runtime = c._QTS_NewRuntime();
    c._QTS_RuntimeSetMaxStackSize(runtime, STACK_LIMIT_BYTES);
    c._QTS_RuntimeEnableModuleLoader(runtime, 1);
    const context = c._QTS_NewContext(runtime, 0);
    const randomState = findRandomState(engine, context, Date.now());
    const scratch = engine.allocate(JS_VALUE_BYTES);
    return new Context(engine, { runtime, context, randomState, scratch });
  }

  /** Without this, every copy of a snapshot would give the same sequence. */
  seedRandom(): void {
    const { randomState } = this.addresses;
    crypto.getRandomValues(this.engine.memory.bytes.subarray(randomState, randomState + 8));
  }

  free(value: Pointer): void {
    this.engine.c._QTS_FreeValuePointer(this.addresses.context, value);
  }

  duplicate(value: Pointer): Pointer {
    return this.engine.c._QTS_DupValuePointer(this.addresses.context, value);
  }

  createString(text: string): Pointer {
    return this.#withCString(text, this.engine.c._QTS_NewString);
  }

  /** A function that calls `EngineHost.callFunction` with `functionId`. */
  createFunction(name: string, functionId: number): Pointer {
    return this.#withCString(
      name,
      (context, pointer) => this.engine.c._QTS_NewFunction(context, pointer, 0, 0, functionId),
    );
  }

  /** `value` must be a primitive. Returns undefined if it is longer than `maxBytes`. */
  readString(value: Pointer, maxBytes: number): string | undefined {
    const { engine, addresses: { context } } = this;
    const pointer = engine.c._QTS_GetString(context, value);
    if (pointer === 0) throw new RangeError("Cannot allocate a string.");
    const text = engine.readCString(pointer, maxBytes);
    engine.c._QTS_FreeCString(context, pointer);
    return text;
  }

  /** `name` must not be an accessor. */
  getProperty(object: Pointer, name: string): Pointer {
    const key = this.createString(name);
    const value = this.engine.c._QTS_GetProp(this.addresses.context, object, key);
    this.free(key);
    return value;
  }

  /** Makes an `Error` the pending exception. */
  throwError({ name, message }: Error): void {
    const { engine: { c }, addresses: { context } } = this;
    const error = c._QTS_NewError(context);
    const absent = c._QTS_GetUndefined();
    for (const entry of Object.entries({ name, message: message.slice(0, MAX_MESSAGE_BYTES) })) {
      const [key, value] = entry.map((text) => this.createString(text));
      // Unlike an assignment, a definition cannot run a setter of the function's.
      c._QTS_DefineProp(context, error, key, value, absent, absent, 1, 0, 1);
      for (const pointer of [key, value]) this.free(pointer);
    }
    this.free(c._QTS_Throw(context, error));
    this.free(error);
  }

  /** Whether `result` is an exception. If so, it is no longer pending. */
  catchException(result: Pointer): boolean {
    const error = this.engine.c._QTS_ResolveException(this.addresses.context, result);
    if (error) this.free(error);
    return error !== 0;
  }

  /** Whether `result` is an exception, which stays pending. */
  isException(result: Pointer): boolean {
    const { engine: { c }, addresses: { context } } = this;
    const error = c._QTS_ResolveException(context, result);
    if (error) { for (const value of [c._QTS_Throw(context, error), error]) this.free(value); }
    return error !== 0;
  }

  /** The result may be an exception. */
  async evaluate(code: string, path: string, flags: number): Promise<Pointer> {
    const { engine, addresses: { context } } = this;
    const [source, name] = [engine.writeCString(code), engine.writeCString(path)];
    const length = Buffer.byteLength(code);
    const result = await engine.enter("QTS_Eval", context, source, length, name, 0, flags);
    engine.c._free(source);
    engine.c._free(name);
    return result;
  }

  /** Throws if `callee` does. */
  async call(callee: Pointer, ...args: Pointer[]): Promise<Pointer> {
    const { engine, addresses: { context } } = this;
    const argv = engine.allocate(4 * args.length);
    args.forEach((value, index) => engine.memory.view.setUint32(argv + 4 * index, value, true));
    const receiver = engine.c._QTS_GetUndefined();
    const result = await engine.enter("QTS_Call", context, callee, receiver, args.length, argv);
    engine.c._free(argv);
    if (this.catchException(result)) throw new Error("The sandbox's driver threw an exception.");
    return result;
  }

  get hasPendingJobs(): boolean {
    return this.engine.c._QTS_IsJobPending(this.addresses.runtime) !== 0;
  }

  /** Runs promise jobs until none is pending. Only the engine's own failure ends one abruptly. */
  async runPendingJobs(): Promise<void> {
    const { runtime, scratch } = this.addresses;
    this.free(await this.engine.enter("QTS_ExecutePendingJob", runtime, -1, scratch));
    if (this.hasPendingJobs) throw new Error("A promise job threw an exception.");
  }

  #withCString(text: string, create: (context: Pointer, text: Pointer) => Pointer): Pointer {
    const pointer = this.engine.writeCString(text);
    const value = create(this.addresses.context, pointer);
    this.engine.c._free(pointer);
    return value;
  }
}
