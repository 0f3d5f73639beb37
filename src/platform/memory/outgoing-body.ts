/** Large response content, which counts against the result budget until the client has read it. */
import { Buffer } from "node:buffer";
import type { Release } from "../scheduling/fair-queue.ts";
import { getRequester } from "../scheduling/requester.ts";
import { getResultBudget, type Transfer } from "./budget.ts";
import { getResultKey } from "./results.ts";

/** Deno keeps the chunk that it is writing to a stalled client, even after the stream has failed. */
const MAX_CHUNK_BYTES = 128 * 1024;

export type BodyPart = string | Uint8Array;

const encoder = new TextEncoder();

export function createSlowReaderError(): Error {
  return new Error("The client stopped reading.");
}

/** A string counts one byte for each character. */
export function getPartsLength(parts: readonly BodyPart[]): number {
  return parts.reduce((total, { length }) => total + length, 0);
}

/** A chunk of a long part is a copy, as a view would keep the whole part in memory. */
function* splitParts(parts: Iterable<BodyPart>): Generator<Uint8Array, undefined> {
  for (const part of parts) {
    if (part.length <= MAX_CHUNK_BYTES) {
      yield typeof part === "string" ? Buffer.from(part) : part;
      continue;
    }
    for (let offset = 0; offset < part.length;) {
      if (typeof part === "string") {
        const chunk = new Uint8Array(MAX_CHUNK_BYTES);
        // If the slice splits a surrogate pair, `chunk` is full before that.
        const { read, written } = encoder.encodeInto(
          part.slice(offset, offset + MAX_CHUNK_BYTES),
          chunk,
        );
        offset += read;
        yield chunk.subarray(0, written);
      } else yield new Uint8Array(part.subarray(offset, offset += MAX_CHUNK_BYTES));
    }
  }
}

export class OutgoingBody {
  #chunks: Iterator<Uint8Array, undefined> | undefined;
  readonly #release: Release;
  readonly #transfer: Transfer;

  /** `onTimeout` is called if the client reads too slowly, after the content is discarded. */
  constructor(parts: Iterable<BodyPart>, byteCount: number, onTimeout: () => void) {
    const requester = getRequester();
    const budget = getResultBudget(requester.hopCount);
    this.#chunks = splitParts(parts);
    this.#release = budget.hold(getResultKey(requester), byteCount);
    this.#transfer = budget.startTransfer(() => {
      this.discard();
      onTimeout();
    });
  }

  /** Returns undefined at the end. */
  readChunk(): Uint8Array | undefined {
    const chunk = this.#chunks?.next().value;
    if (chunk) this.recordProgress(chunk.length);
    else this.discard();
    return chunk;
  }

  /** For content that is queued behind what the client is reading. */
  recordProgress(byteCount: number): void {
    this.#transfer.recordProgress(byteCount);
  }

  discard(): void {
    this.#chunks = undefined;
    this.#transfer.end();
    this.#release();
  }
}

/** The next part is requested only once the previous one has been written. */
export function createBodyStream(
  parts: Iterable<BodyPart>,
  byteCount: number,
): ReadableStream<Uint8Array> {
  let streamController: ReadableStreamDefaultController<Uint8Array>;
  const body = new OutgoingBody(
    parts,
    byteCount,
    () => streamController.error(createSlowReaderError()),
  );
  return new ReadableStream({
    start: (controller) => void (streamController = controller),
    pull(controller): void {
      const chunk = body.readChunk();
      if (chunk) controller.enqueue(chunk);
      else controller.close();
    },
    cancel: () => body.discard(),
  }, { highWaterMark: 0 });
}
