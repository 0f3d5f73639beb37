import { Buffer } from "node:buffer";
import { pipeline, Readable, type Transform } from "node:stream";
import { createBrotliDecompress, createUnzip } from "node:zlib";
import { appendChunk, decodeLatin1 } from "../chunks.ts";
import { CurrantError } from "../errors.ts";
import { getResultBudget, SMALL_BODY_BYTES, type Transfer, waitForTurn } from "../memory/budget.ts";
import { getResultKey, releaseAfterTick } from "../memory/results.ts";
import { getRequester } from "../scheduling/requester.ts";
import type { Deadline } from "./deadline.ts";
import { asEgressError, EgressError } from "./errors.ts";
import type { ResponseHandler } from "./response-handler.ts";

const utf8 = new TextDecoder();

const DECOMPRESSORS = new Map<string, () => Transform>([
  ["gzip", createUnzip],
  ["x-gzip", createUnzip],
  ["deflate", createUnzip],
  ["br", createBrotliDecompress],
]);

export interface BodyOptions {
  host: string;
  encoding: string | undefined;
  isEventStream: boolean;
  /** All callers may share a stream that is held open. */
  isHeldOpen: boolean;
  /** The `Content-Length` header, if any. */
  declaredBytes: number | undefined;
  maxBytes: number;
  deadline: Deadline;
  pauseTimeout?: () => () => void;
}

/** A reply's decompressed bytes. Read it once, whole or with `for await`, or cancel it. */
export class EgressBody implements AsyncIterable<Uint8Array> {
  #used = false;

  constructor(private readonly handler: ResponseHandler, private readonly options: BodyOptions) {}

  /** The limit holds for the whole body here, even that of an event stream. */
  async chunks(): Promise<Uint8Array[]> {
    const { encoding, maxBytes, deadline } = this.options;
    // A small body usually arrives with its headers, and then needs no iteration.
    const whole = !encoding && !this.#used &&
      this.handler.takeBody(Math.min(SMALL_BODY_BYTES, maxBytes));
    if (whole) {
      this.#used = true;
      deadline.release();
      return whole;
    }
    const chunks: Uint8Array[] = [];
    for await (const chunk of this.#read(new TotalMeter())) appendChunk(chunks, chunk);
    return chunks;
  }

  async bytes(): Promise<Uint8Array> {
    return Buffer.concat(await this.chunks());
  }

  async text(): Promise<string> {
    return utf8.decode(await this.bytes());
  }

  [Symbol.asyncIterator](): AsyncGenerator<Uint8Array, void> {
    return this.#read(this.options.isEventStream ? new EventMeter() : new TotalMeter());
  }

  /** Drops what is unread. The connection is kept if the whole reply had already arrived. */
  cancel(): void {
    this.options.deadline.cancel();
  }

  async *#read(meter: Meter): AsyncGenerator<Uint8Array, void> {
    const { host, encoding, maxBytes, deadline } = this.options;
    if (this.#used) throw new Error("The body was used");
    this.#used = true;
    let complete = false;
    let reservation: Transfer | undefined;
    try {
      for await (const chunk of decompressed(this.handler, encoding, deadline)) {
        const byteCount = meter.add(chunk);
        if (byteCount > maxBytes) {
          const message = `The reply from ${host} is larger than ${maxBytes} bytes`;
          throw new EgressError("too_large", message);
        }
        if (meter.byteCount > SMALL_BODY_BYTES) reservation ??= await this.#reserveMemory();
        reservation?.recordProgress(chunk.length);
        if (reservation && meter.byteCount < byteCount) await waitForTurn(byteCount);
        yield chunk;
        if (meter.byteCount > SMALL_BODY_BYTES) continue;
        reservation?.end();
        reservation = undefined;
      }
      // A decompressor may end before the reply does.
      complete = this.handler.complete;
      if (reservation) await waitForTurn(meter.byteCount);
    } catch (error) {
      throw asEgressError(error, host);
    } finally {
      reservation?.end();
      if (complete) deadline.release();
      else this.cancel();
    }
  }

  /** Waits until the result budget has room for the rest of a large body or event. */
  async #reserveMemory(): Promise<Transfer> {
    const { host, encoding, isHeldOpen, declaredBytes, maxBytes, deadline } = this.options;
    const requester = getRequester();
    const budget = getResultBudget(requester.hopCount);
    const key = isHeldOpen ? host : getResultKey(requester);
    const byteCount = Math.min((!encoding && declaredBytes) || maxBytes, maxBytes);
    const resumeTimeout = this.options.pauseTimeout?.();
    const release = await deadline.pause((signal) => budget.reserve(key, byteCount, signal))
      .finally(resumeTimeout)
      .catch((error) => {
        throw error instanceof CurrantError ? new EgressError("busy", error.message) : error;
      });
    const transfer = budget.startTransfer(() => {
      release();
      deadline.fail(new EgressError("timeout", `${host} sent its reply too slowly`));
    });
    return {
      recordProgress: transfer.recordProgress,
      end(): void {
        transfer.end();
        releaseAfterTick(release);
      },
    };
  }
}

function decompressed(
  handler: ResponseHandler,
  encoding: string | undefined,
  deadline: Deadline,
): AsyncIterable<Uint8Array> {
  const decompressor = encoding && DECOMPRESSORS.get(encoding.toLowerCase())?.();
  if (!decompressor) return handler;
  // The reader gets any error from the decompressor.
  pipeline(Readable.from(handler), decompressor, () => {});
  // A few bytes from the socket can take long to inflate, so the deadline must stop both.
  deadline.guard((error) => {
    decompressor.destroy(error);
    handler.destroy(error);
  });
  return decompressor;
}

interface Meter {
  /** The size of the unfinished body or event. */
  readonly byteCount: number;
  /** Takes each chunk in turn, and returns the size to compare with the limit. */
  add(chunk: Uint8Array): number;
}

class TotalMeter implements Meter {
  byteCount = 0;

  add(chunk: Uint8Array): number {
    return this.byteCount += chunk.length;
  }
}

/** An empty line ends an event, and a line ends in CR, LF or both. */
class EventMeter implements Meter {
  byteCount = 0;
  #previous = "\n";

  /** Returns the size of the largest event that `chunk` has a part of. */
  add(chunk: Uint8Array): number {
    const text = decodeLatin1(chunk);
    const { length } = text;
    const findNext = (character: string, start: number): number =>
      (text.indexOf(character, start) + 1 || length + 1) - 1;
    let maxByteCount = 0;
    for (let index = 0, cr = -1, lf = -1; index < length; this.#previous = text[index - 1]) {
      if (cr < index) cr = findNext("\r", index);
      if (lf < index) lf = findNext("\n", index);
      const previous = this.#previous;
      const endsLine = index === cr || (index === lf && previous !== "\r");
      const step = Math.min(cr, lf) - index || 1;
      const endsEvent = endsLine && (previous === "\r" || previous === "\n");
      this.byteCount = endsEvent ? 0 : this.byteCount + step;
      maxByteCount = Math.max(maxByteCount, this.byteCount);
      index += step;
    }
    return maxByteCount;
  }
}
