import { Buffer } from "node:buffer";
import { LRUCache } from "lru-cache";
import { INTL_NATIVES } from "./intl.ts";

const URL_PARTS = "href origin protocol username password host hostname port pathname search hash"
  .split(" ");

function partsOf(url: URL): Record<string, unknown> {
  return Object.fromEntries(URL_PARTS.map((part) => [part, url[part as keyof URL]]));
}

const MAX_STREAM_DECODERS = 1000;

/** What native methods keep for one realm. It is their `this`. */
export interface NativeState {
  /** Decoders that are between two chunks of a stream, by a random ID. A guest may abandon one. */
  streamDecoders?: LRUCache<string, TextDecoder>;
}

function decodeText(
  this: NativeState,
  bytes: string,
  label: string,
  options: TextDecoderOptions & { stream: boolean },
  streamId: string | null,
): { text: string; streamId?: string } {
  const decoder = streamId ? this.streamDecoders?.get(streamId) : new TextDecoder(label, options);
  if (!decoder) throw new Error(`More than ${MAX_STREAM_DECODERS} TextDecoder streams are open.`);
  if (streamId) this.streamDecoders!.delete(streamId);
  const text = decoder.decode(Buffer.from(bytes, "latin1"), { stream: options.stream });
  if (!options.stream) return { text };
  streamId = crypto.randomUUID();
  (this.streamDecoders ??= new LRUCache({ max: MAX_STREAM_DECODERS })).set(streamId, decoder);
  return { text, streamId };
}

/**
 * Pure computations behind the standard globals, done by this process without asking the server.
 * Bytes cross as strings of one character each.
 */
export const NATIVES = new Map<string, (...args: never[]) => unknown>(Object.entries({
  ...INTL_NATIVES,
  "url.parse": (url: string, base: string | null) => partsOf(new URL(url, base ?? undefined)),
  "url.set": (href: string, part: string, value: string) =>
    partsOf(Object.assign(new URL(href), { [part]: value })),
  "query.parse": (query: string) => [...new URLSearchParams(query)],
  "query.format": (pairs: string[][]) => new URLSearchParams(pairs).toString(),
  "text.encode": (text: string) => Buffer.from(text).toString("latin1"),
  "text.encoding": (label: string) => new TextDecoder(label).encoding,
  "text.decode": decodeText,
  "atob": (text: string) => atob(text),
  "btoa": (text: string) => btoa(text),
  "uuid": () => crypto.randomUUID(),
  "random": (count: number) =>
    crypto.getRandomValues(Buffer.alloc(Math.min(count, 65_537))).toString("latin1"),
}));
