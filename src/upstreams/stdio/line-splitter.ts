import { appendChunk } from "../../platform/chunks.ts";
import { LONG_STRING_BYTES } from "../../protocol/relayed-json.ts";

const LINE_FEED = 10;

/** Splits bytes into lines without decoding or joining them, in time linear in their length. */
export class LineSplitter {
  #chunks: Uint8Array[] = [];
  #byteCount = 0;

  constructor(
    private readonly maxLineBytes: number,
    private readonly onLine: (line: Uint8Array[]) => void,
  ) {}

  /** The size of the unfinished line. */
  get byteCount(): number {
    return this.#byteCount;
  }

  /** Returns false, without buffering more, as soon as a line exceeds `maxLineBytes`. */
  push(chunk: Uint8Array): boolean {
    for (let start = 0; start < chunk.length;) {
      const index = chunk.indexOf(LINE_FEED, start);
      const end = index < 0 ? chunk.length : index;
      this.#byteCount += end - start;
      if (this.#byteCount > this.maxLineBytes) return false;
      // A long result's buffers are freed once it is sent, so it must share none with the next line.
      const isShared = index >= 0 && this.#byteCount >= LONG_STRING_BYTES;
      const piece = chunk.subarray(start, end);
      if (end > start) appendChunk(this.#chunks, isShared ? new Uint8Array(piece) : piece);
      if (index >= 0) this.endLine();
      start = end + 1;
    }
    return true;
  }

  endLine(): void {
    const line = this.#chunks;
    this.#chunks = [];
    this.#byteCount = 0;
    if (line.length > 0) this.onLine(line);
  }
}
