import { Buffer } from "node:buffer";
import { LRUCache } from "lru-cache";
import type { Call, Setup } from "../messages.ts";
import { compileEngine, Engine } from "./engine.ts";
import { Realm } from "./realm.ts";
import { createSnapshot, type Snapshot } from "./snapshot.ts";

/** For the realms that keep their globals, and again for those that await garbage collection. */
const MAX_IDLE_BYTES = 96 * 1024 * 1024;
/** An estimate of what an engine occupies besides its heap. */
const ENGINE_OVERHEAD_BYTES = 256 * 1024;
const MAX_SPARE_REALMS = 16;
/** A realm with a larger heap is dropped, since erasing it would not return its pages. */
const MAX_SPARE_HEAP_BYTES = 1024 * 1024;

declare function gc(): void;

function estimateBytes({ engine }: Realm): number {
  return engine.heapBytes + ENGINE_OVERHEAD_BYTES;
}

function getCacheKey({ program, credentialKey }: Call): string | undefined {
  return credentialKey && `${program} ${credentialKey}`;
}

/** The realms that run no call. */
export class RealmCache {
  /** Each keeps the globals of one function version for one credential. */
  readonly #loaded = new LRUCache<string, Realm>({
    maxSize: MAX_IDLE_BYTES,
    sizeCalculation: estimateBytes,
    dispose: (realm, _key, reason) => reason === "evict" && this.#recycle(realm),
  });
  /** Each has been reset. */
  readonly #spares: Realm[] = [];
  #droppedBytes = 0;

  private constructor(
    private readonly setup: Omit<Setup, "wasm">,
    private readonly wasmModule: WebAssembly.Module,
    private readonly snapshot: Snapshot,
  ) {}

  static async create({ wasm, ...setup }: Setup): Promise<RealmCache> {
    const wasmModule = compileEngine(Buffer.from(wasm, "base64"));
    const snapshot = await createSnapshot(await Engine.create(wasmModule, 0));
    return new RealmCache(setup, wasmModule, snapshot);
  }

  async take(call: Call): Promise<Realm> {
    const key = getCacheKey(call);
    const realm = (key && this.#loaded.get(key)) || this.#spares.pop();
    if (key) this.#loaded.delete(key);
    if (realm) return realm;
    const engine = await Engine.create(this.wasmModule, this.setup.maxMemoryBytes);
    return new Realm(engine, this.snapshot, this.setup.maxPayloadBytes);
  }

  put(call: Call, realm: Realm): void {
    const key = getCacheKey(call);
    const isReusable = key && realm.isLoaded && !realm.isBroken && !this.#loaded.has(key);
    if (isReusable && estimateBytes(realm) <= MAX_IDLE_BYTES) this.#loaded.set(key, realm);
    else this.#recycle(realm);
  }

  /** V8 is in no hurry to free the memory of a dropped realm. Call this once none is referenced. */
  collectGarbage(): void {
    if (this.#droppedBytes < MAX_IDLE_BYTES) return;
    this.#droppedBytes = 0;
    gc();
  }

  #recycle(realm: Realm): void {
    const { heapBytes, memory } = realm.engine;
    const isSmall = heapBytes <= MAX_SPARE_HEAP_BYTES && !memory.hasGrown;
    if (isSmall && !realm.isBroken && this.#spares.length < MAX_SPARE_REALMS) {
      realm.reset();
      this.#spares.push(realm);
    } else this.#droppedBytes += estimateBytes(realm);
  }
}
