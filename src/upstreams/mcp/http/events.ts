/** Reads JSON-RPC messages from server-sent events. */
import { Buffer } from "node:buffer";
import { setTimeout as delay } from "node:timers/promises";
import { createParser } from "eventsource-parser";
import { appendChunk, decodeLatin1, getByteLength } from "../../../platform/chunks.ts";
import { EgressError } from "../../../platform/egress/errors.ts";
import type { JsonObject } from "../../../platform/json.ts";
import { pacer } from "../../../platform/pace.ts";
import { MAX_RETRY_AFTER_MS } from "../../../platform/retry-after.ts";
import { LONG_STRING_BYTES, parseMessages } from "../../../protocol/relayed-json.ts";
import { RemoteError } from "../../errors.ts";
import type { Subscription } from "../../upstream.ts";
import { createProtocolError, type HttpResponse } from "../error-responses.ts";
import type { MessageHandler } from "../transport.ts";

/** How long a stream may take to end after its response. If it ends, its socket can be reused. */
const LINGER_MS = 500;
/** A held-open stream has no deadline to end a flood. This is about 10,000 notifications. */
const MAX_BYTES_PER_SECOND = 1024 * 1024;

const [LF, CR] = [0x0a, 0x0d];
const DATA_PREFIX = "data:";
/** Replaces a long line. No UTF-8 decodes to a lone surrogate, so no server can send it. */
const PLACEHOLDER = "\udc00";

/** The last `id` and `retry` fields of a stream, for resuming it. */
export interface StreamPosition {
  lastEventId?: string;
  retryMs?: number;
}

/** Resolves with the message that `onMessage` accepts, or with undefined if the stream ends first. */
export function readUntilResponse(
  { body, source }: HttpResponse,
  onMessage: MessageHandler,
  position: StreamPosition,
): Promise<JsonObject | undefined> {
  return new Promise((resolve, reject) => {
    let timer: ReturnType<typeof setTimeout> | undefined;
    const onEndpoint = (): void => {
      // An HTTP+SSE server that ignores the method has opened its stream, instead of answering 405.
      reject(
        new RemoteError(`${source.name} answered a POST with an endpoint event`, { status: 405 }),
      );
      body.cancel();
    };
    readEvents(body, (message) => {
      if (!onMessage(message, source)) return;
      resolve(message);
      timer ??= setTimeout(() => body.cancel(), LINGER_MS);
    }, { position, onEndpoint }).then(() => resolve(undefined), reject).then(() =>
      clearTimeout(timer)
    );
  });
}

/** With `honorsRetry`, the subscription ends only after the stream's `retry` delay has elapsed. */
export function holdStreamOpen(
  response: HttpResponse,
  onMessage: MessageHandler,
  honorsRetry: boolean,
): Subscription {
  const position: StreamPosition = {};
  const controller = new AbortController();
  function close(): void {
    controller.abort();
    response.body.cancel();
  }
  const ended = readEvents(limitRate(response), (message) => {
    if (onMessage(message, response.source)) close();
  }, { position }).catch((error) => {
    if (!(error instanceof EgressError && error.reason === "aborted")) throw error;
  }).finally(async () => {
    const delayMs = honorsRetry ? Math.min(position.retryMs ?? 0, MAX_RETRY_AFTER_MS) : 0;
    if (delayMs > 0) await delay(delayMs, null, { signal: controller.signal }).catch(() => {});
  });
  // The stream may fail before the caller awaits `ended`.
  ended.catch(() => {});
  return { ended, close };
}

/** Returns a function that counts a chunk, and tests the current second against the limit. */
export function createRateMeter(): (chunk: Uint8Array) => boolean {
  let [windowStart, byteCount] = [0, 0];
  return (chunk) => {
    const now = performance.now();
    if (now - windowStart >= 1000) [windowStart, byteCount] = [now, 0];
    return (byteCount += chunk.length) > MAX_BYTES_PER_SECOND;
  };
}

async function* limitRate({ body, url }: HttpResponse): AsyncGenerator<Uint8Array> {
  const exceedsRate = createRateMeter();
  for await (const chunk of body) {
    if (exceedsRate(chunk)) {
      throw createProtocolError(
        `${url.host} sends over ${MAX_BYTES_PER_SECOND} bytes of events a second`,
      );
    }
    yield chunk;
  }
}

/** The start of the first line break in `chunk` and the end of the last, if it has any. */
function findLineBreaks(chunk: Uint8Array): [number, number] | undefined {
  const text = decodeLatin1(chunk);
  const found = ["\n", "\r"].filter((end) => text.includes(end));
  if (found.length === 0) return undefined;
  return [
    Math.min(...found.map((end) => text.indexOf(end))),
    Math.max(...found.map((end) => text.lastIndexOf(end))) + 1,
  ];
}

function isLongDataLine(line: Uint8Array[]): boolean {
  return getByteLength(line) >= LONG_STRING_BYTES &&
    decodeLatin1(line[0].subarray(0, DATA_PREFIX.length)) === DATA_PREFIX;
}

/**
 * Reads a stream to its end, and ignores events without JSON, such as keep-alives. The parser takes
 * text, so a long data line bypasses it as bytes. Decoding it would add about 25% to a 1 MB call.
 */
export async function readEvents(
  chunks: AsyncIterable<Uint8Array>,
  onMessage: (message: JsonObject) => void,
  { position = {}, onEndpoint }: { position?: StreamPosition; onEndpoint?(url: string): void } = {},
): Promise<void> {
  const decoder = new TextDecoder();
  const yieldIfDue = pacer();
  const partialLine: Uint8Array[] = [];
  /** Those of the current event. */
  const longLines: Uint8Array[][] = [];
  const parser = createParser({
    onRetry: (retryMs) => position.retryMs = retryMs,
    onEvent({ id, event, data }): void {
      if (id !== undefined) position.lastEventId = id;
      const lines = longLines.splice(0);
      if (event === "endpoint") onEndpoint?.(data.trim());
      else if (lines.length > 0) {
        const json = data.split(new RegExp(PLACEHOLDER, "u"))
          .flatMap((text, index) => [Buffer.from(text), ...lines[index] ?? []]);
        parseMessages(json)?.forEach(onMessage);
      } else if (/^\s*[[{]/.test(data)) parseMessages(data)?.forEach(onMessage);
    },
  });
  const feed = (bytes: Uint8Array): void => parser.feed(decoder.decode(bytes, { stream: true }));
  function endLine(line: Uint8Array[]): void {
    if (!isLongDataLine(line)) return line.forEach(feed);
    parser.feed(DATA_PREFIX + PLACEHOLDER);
    // A result's buffers are freed once it is sent, and the last one may contain the next event.
    const sharedBuffer = line.at(-1)!.buffer;
    longLines.push(
      line.with(0, line[0].subarray(DATA_PREFIX.length))
        .map((chunk) => chunk.buffer === sharedBuffer ? new Uint8Array(chunk) : chunk),
    );
  }

  let isAfterCr = false;
  for await (const received of chunks) {
    const chunk: Uint8Array = isAfterCr && received[0] === LF ? received.subarray(1) : received;
    if (received.length > 0) isAfterCr = received.at(-1) === CR;
    const breaks = findLineBreaks(chunk);
    if (breaks) {
      const [first, last] = breaks;
      const endsInCr = chunk[last - 1] === CR;
      if (partialLine.length > 0) endLine([...partialLine.splice(0), chunk.subarray(0, first)]);
      else if (first > 0) feed(chunk.subarray(0, first));
      feed(chunk.subarray(first, last));
      // The parser would wait for a possible LF, which on an idle stream never arrives.
      if (endsInCr) parser.feed("\n");
    }
    const rest = chunk.subarray(breaks?.[1]);
    if (rest.length > 0) appendChunk(partialLine, rest);
    await yieldIfDue();
  }
  // Some servers close the stream without the empty line that ends the last event.
  endLine(partialLine);
  parser.feed("\n\n");
}
