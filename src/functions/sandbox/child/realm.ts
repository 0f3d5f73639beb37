import { Buffer } from "node:buffer";
import { messageOf } from "../../../platform/errors.ts";
import {
  type Answer,
  describeOutOfMemory,
  type Done,
  type Failure,
  INITIAL_MEMORY_BYTES,
} from "../messages.ts";
import { Context, EVAL } from "./context.ts";
import type { Engine, EngineHost, Pointer } from "./engine.ts";
import { NATIVES, type NativeState } from "./natives.ts";
import { RejectionTracker } from "./rejections.ts";
import type { RunningCall } from "./running-call.ts";
import { GUEST_FILE, HOST_FUNCTIONS, loadPart, type Snapshot } from "./snapshot.ts";
import { type CompiledProgram, loadImport } from "./sources.ts";

export type Verdict = Pick<Done, "kind" | "json">;

/** Bounds the memory that one native call uses outside the function's own `max_memory_bytes`. */
const MAX_NATIVE_ARGUMENT_BYTES = 64 * 1024 * 1024;
const MAX_NAME_BYTES = 256;
/** The longest kind that precedes the JSON in the driver's state, with its space. */
const MAX_KIND_BYTES = "unloaded ".length;

export function createFailure(message: string): Verdict {
  return { kind: "error", json: JSON.stringify({ message } satisfies Failure) };
}

/** One set of globals, in a QuickJS instance and a memory of its own. It runs one call at a time. */
export class Realm implements EngineHost {
  /** Set once the realm must not take another call, even after `reset`. */
  isBroken = false;
  /** Whether the handler has been found, so that the globals are worth keeping. */
  isLoaded = false;
  readonly #context: Context;
  readonly #rejections: RejectionTracker;
  #nativeState: NativeState = {};
  #running!: RunningCall;
  #program!: CompiledProgram;
  /** The module that `resolveModule` last found, which QuickJS loads next, or the error. */
  #resolved: string | Error = "";

  constructor(
    readonly engine: Engine,
    private readonly snapshot: Snapshot,
    private readonly maxPayloadBytes: number,
  ) {
    engine.host = this;
    this.#context = new Context(engine, snapshot.addresses);
    this.#rejections = new RejectionTracker(this.#context);
    this.#loadSnapshot();
  }

  /** Erases all that earlier calls left, so that any function and caller can use the realm. */
  reset(): void {
    this.engine.memory.erase(this.engine.layout, this.snapshot.memory);
    this.#loadSnapshot();
    this.#nativeState = {};
    this.isLoaded = false;
  }

  async run(running: RunningCall, program: CompiledProgram): Promise<Verdict> {
    [this.#running, this.#program] = [running, program];
    const { memory } = this.engine;
    const { input, memoryBytes } = running.call;
    memory.limitBytes = Math.max(memoryBytes, INITIAL_MEMORY_BYTES);
    let verdict: Verdict;
    try {
      verdict = this.#parseState(await this.#runHandler(input));
    } catch (error) {
      this.isBroken = true;
      verdict = createFailure(`The function broke down: ${messageOf(error).slice(0, 200)}`);
    }
    // The bindings write on after a failed allocation, so nothing that follows one is believed.
    if (!memory.exhausted) return verdict;
    this.isBroken = true;
    return createFailure(describeOutOfMemory(memoryBytes));
  }

  passCheckpoint(): Promise<void> {
    return this.#running.passCheckpoint(this.engine.heapBytes);
  }

  async callFunction(functionId: number, args: Pointer[]): Promise<Pointer> {
    const context = this.#context;
    const hostFunction = HOST_FUNCTIONS[functionId];
    if (hostFunction === "load") return this.#loadEntry();
    if (hostFunction === "getHandlerName") return context.createString(this.#program.handler);
    const name = context.readString(args[0], MAX_NAME_BYTES) ?? "";
    if (hostFunction === "compile") return loadPart(context, this.snapshot, name);
    return context.createString(await this.#callMethod(name, args[1]));
  }

  /** QuickJS loses an error thrown while a name is resolved, so `loadModule` throws it instead. */
  async resolveModule(importer: string, specifier: string): Promise<string> {
    try {
      const { path, code } = await loadImport(this.#running, importer, specifier);
      this.#resolved = code;
      return path;
    } catch (error) {
      this.#resolved = error as Error;
      return "<missing>";
    }
  }

  loadModule(): string | undefined {
    if (typeof this.#resolved === "string") return this.#resolved;
    this.#context.throwError(this.#resolved);
  }

  #loadSnapshot(): void {
    this.engine.memory.loadSnapshot(this.engine.layout, this.snapshot.memory);
    this.#context.seedRandom();
    this.#rejections.install();
  }

  /** Returns the driver's final state, or undefined if that is too long. */
  async #runHandler(input: string): Promise<string | undefined> {
    const { start, step, reportRejection } = this.snapshot.driver;
    let state = await this.#callDriver(start, this.#context.createString(input));
    while (true) {
      if (this.#context.hasPendingJobs) await this.#context.runPendingJobs();
      if (state !== "") break;
      state = await this.#callDriver(step);
    }
    const reason = this.#rejections.takeFirstReason();
    return reason ? this.#callDriver(reportRejection, reason) : state;
  }

  /** Frees `args`. */
  async #callDriver(method: Pointer, ...args: Pointer[]): Promise<string | undefined> {
    const context = this.#context;
    const result = await context.call(method, ...args);
    const state = context.readString(result, this.maxPayloadBytes + MAX_KIND_BYTES);
    for (const value of [result, ...args]) context.free(value);
    return state;
  }

  #parseState(state: string | undefined): Verdict {
    const kind = state?.slice(0, state.indexOf(" "));
    const json = state?.slice(kind!.length + 1);
    // Code that failed half-way through loading would fail differently the second time.
    this.isLoaded = kind !== "unloaded";
    if (json === undefined || Buffer.byteLength(json) > this.maxPayloadBytes) {
      return createFailure(`The result is over ${this.maxPayloadBytes} bytes.`);
    }
    return { kind: kind === "value" || kind === "result" ? kind : "error", json };
  }

  /** Returns the JSON of an `Answer`. */
  #callMethod(method: string, argsValue: Pointer): string | Promise<string> {
    if (this.engine.memory.exhausted) throw new RangeError("Out of memory.");
    const native = NATIVES.get(method);
    const maxBytes = native ? MAX_NATIVE_ARGUMENT_BYTES : this.maxPayloadBytes;
    const args = this.#context.readString(argsValue, maxBytes);
    try {
      if (args === undefined) {
        throw new Error(`The arguments of ${method} are over ${maxBytes} bytes.`);
      }
      if (!native) return this.#running.request(method, args);
      return JSON.stringify({ value: native.apply(this.#nativeState, JSON.parse(args)) });
    } catch (error) {
      const name = error instanceof RangeError ? error.name : undefined;
      return JSON.stringify({ error: { message: messageOf(error), name } } satisfies Answer);
    }
  }

  /** Gives the entry's exports, or a promise of them. What does not parse as a script is a module. */
  async #loadEntry(): Promise<Pointer> {
    const context = this.#context;
    const { entry: { path, code }, handler } = this.#program;
    if (this.#program.isModule === undefined) {
      const parsed = await context.evaluate(code, path, EVAL.compileOnly);
      // Other callers rely on the result, and lack of memory says nothing about the syntax.
      if (this.engine.memory.exhausted) return parsed;
      this.#program.isModule = context.catchException(parsed);
      context.free(parsed);
    }
    if (this.#program.isModule) return context.evaluate(code, path, EVAL.module);
    const result = await context.evaluate(code, path, EVAL.script);
    if (context.isException(result)) return result;
    context.free(result);
    const exports = `typeof ${handler} === "undefined" ? {} : { ${handler} }`;
    return context.evaluate(exports, GUEST_FILE, EVAL.script);
  }
}
