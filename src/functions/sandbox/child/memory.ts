/**
 * An engine's linear memory. Emscripten lays out static data, then a stack that grows downwards,
 * then the heap.
 */
import { INITIAL_MEMORY_BYTES } from "../messages.ts";

const PAGE_BYTES = 64 * 1024;
/** The `STACK_SIZE` of the build that `import_map.json` pins. */
const STACK_REGION_BYTES = 5 * 1024 * 1024;
/** The part of the stack region that QuickJS may use. */
export const STACK_LIMIT_BYTES = 512 * 1024;
/** QuickJS checks its limit only between calls, so a frame may extend past it. */
const STACK_SLACK_BYTES = 64 * 1024;

export interface MemoryLayout {
  heapStart: number;
  /** The address of the variable in which `sbrk` keeps the end of the heap. */
  heapEndPointer: number;
}

/** The whole state of an engine that is not running. */
export interface MemorySnapshot {
  staticData: Uint8Array;
  heap: Uint8Array;
}

/** QuickJS's own memory limit misses most allocations. The size of its memory cannot be passed. */
export class CappedMemory extends WebAssembly.Memory {
  limitBytes = INITIAL_MEMORY_BYTES;
  /** Whether the last attempt to grow was refused. */
  exhausted = false;
  bytes = new Uint8Array(this.buffer);
  view = new DataView(this.buffer);

  constructor(maxBytes: number) {
    super({
      initial: INITIAL_MEMORY_BYTES / PAGE_BYTES,
      maximum: Math.floor(Math.max(INITIAL_MEMORY_BYTES, maxBytes) / PAGE_BYTES),
    });
  }

  /** It never shrinks. */
  get hasGrown(): boolean {
    return this.bytes.length > INITIAL_MEMORY_BYTES;
  }

  /** The module cannot grow its memory by itself: `sbrk` calls this through an import. */
  override grow(pageCount: number): number {
    this.exhausted = true;
    if (this.bytes.length + Math.floor(pageCount) * PAGE_BYTES > this.limitBytes) {
      throw new RangeError(`The memory would exceed ${this.limitBytes} bytes.`);
    }
    const previousPageCount = super.grow(pageCount);
    [this.bytes, this.view] = [new Uint8Array(this.buffer), new DataView(this.buffer)];
    this.exhausted = false;
    return previousPageCount;
  }

  /** Call it before the first allocation, while the heap ends at `heapStart`. */
  findLayout(heapStart: number): MemoryLayout {
    const words = new Uint32Array(this.buffer, 0, (heapStart - STACK_REGION_BYTES) / 4);
    const index = words.indexOf(heapStart);
    if (index < 0 || index !== words.lastIndexOf(heapStart)) {
      throw new Error("STACK_REGION_BYTES does not match this QuickJS build.");
    }
    return { heapStart, heapEndPointer: index * 4 };
  }

  /** The peak size, as the allocator never lowers the end of the heap. */
  getHeapBytes({ heapStart, heapEndPointer }: MemoryLayout): number {
    return this.view.getUint32(heapEndPointer, true) - heapStart;
  }

  takeSnapshot(layout: MemoryLayout): MemorySnapshot {
    const { heapStart } = layout;
    return {
      staticData: this.bytes.slice(0, heapStart - STACK_REGION_BYTES),
      heap: this.bytes.slice(heapStart, heapStart + this.getHeapBytes(layout)),
    };
  }

  /** Zeroes the used stack, and the heap above `snapshot`, which `loadSnapshot` would leave. */
  erase(layout: MemoryLayout, snapshot: MemorySnapshot): void {
    const { heapStart } = layout;
    this.bytes.fill(0, heapStart - STACK_LIMIT_BYTES - STACK_SLACK_BYTES, heapStart);
    this.bytes.fill(0, heapStart + snapshot.heap.length, heapStart + this.getHeapBytes(layout));
  }

  loadSnapshot({ heapStart }: MemoryLayout, { staticData, heap }: MemorySnapshot): void {
    this.bytes.set(staticData);
    this.bytes.set(heap, heapStart);
  }
}
