/**
 * QuickJS reports unhandled rejections to `JSRuntime.host_promise_rejection_tracker`. This build
 * does not export `JS_SetHostPromiseRejectionTracker`, so the field is written directly.
 */
import type { Context } from "./context.ts";
import type { Pointer } from "./engine.ts";
import { compileCallbackAdapter } from "./wasm-binary.ts";

/** Byte offsets in `JSRuntime`, for the build that `import_map.json` pins. */
const TRACKER_OFFSET = 160;
const JOB_LIST_OFFSET = TRACKER_OFFSET + 8;
/** Bounds the memory that one call uses outside the function's own `max_memory_bytes`. */
const MAX_TRACKED_REASONS = 10_000;

const adapter = compileCallbackAdapter(["i32", "i64", "i64", "i32", "i32"]);

/** Tracks the rejections of one QuickJS instance. */
export class RejectionTracker {
  /**
   * Keyed by the reason's 64-bit `JSValue`, not by the promise: a module that throws also rejects
   * an internal promise, which stays unhandled even if the importer catches the error.
   */
  readonly #reasons = new Map<bigint, Pointer>();

  readonly #functionPointer: number;

  constructor(private readonly context: Context) {
    const { engine } = context;
    const callback = (
      _context: Pointer,
      _promise: bigint,
      reason: bigint,
      isHandled: number,
    ): void =>
      engine.runWithoutPreemption(() =>
        isHandled ? this.#removeReason(reason) : this.#addReason(reason)
      );
    const { exports } = new WebAssembly.Instance(adapter, { callback: { callback } });
    this.#functionPointer = engine.exports.functionTable.grow(1);
    engine.exports.functionTable.set(this.#functionPointer, exports.callback as () => void);
  }

  /** Call it on a newly loaded snapshot, in which the pointers to earlier reasons are invalid. */
  install(): void {
    const { engine: { memory: { view } }, addresses: { runtime } } = this.context;
    // The head of an empty job list points to itself.
    if (view.getUint32(runtime + JOB_LIST_OFFSET, true) !== runtime + JOB_LIST_OFFSET) {
      throw new Error("TRACKER_OFFSET does not match the JSRuntime of this QuickJS build.");
    }
    view.setUint32(runtime + TRACKER_OFFSET, this.#functionPointer, true);
    this.#reasons.clear();
  }

  /** Clears all rejections, and returns the first unhandled reason, which the caller frees. */
  takeFirstReason(): Pointer | undefined {
    const [first, ...others] = this.#reasons.values();
    this.#reasons.clear();
    for (const value of others) this.context.free(value);
    return first;
  }

  #addReason(reason: bigint): void {
    if (this.#reasons.has(reason) || this.#reasons.size >= MAX_TRACKED_REASONS) return;
    const { engine, addresses: { scratch } } = this.context;
    engine.memory.view.setBigInt64(scratch, reason, true);
    this.#reasons.set(reason, this.context.duplicate(scratch));
  }

  #removeReason(reason: bigint): void {
    const value = this.#reasons.get(reason);
    if (value) this.context.free(value);
    this.#reasons.delete(reason);
  }
}
