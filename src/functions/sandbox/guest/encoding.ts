import type { Host } from "./host.ts";

/** How bytes are represented in the JSON that the sandbox and the server exchange. */
export interface Base64Codec {
  encodeBase64(data: ArrayBuffer | ArrayBufferView): string;
  decodeBase64(base64: string): Uint8Array<ArrayBuffer>;
}

export function createEncoding({ call }: Host): Record<string, unknown> & Base64Codec {
  function toBytes(text: string): Uint8Array<ArrayBuffer> {
    const bytes = new Uint8Array(text.length);
    for (let at = 0; at < text.length; at++) bytes[at] = text.charCodeAt(at);
    return bytes;
  }

  function viewOf(data: ArrayBuffer | ArrayBufferView): Uint8Array {
    return ArrayBuffer.isView(data)
      ? new Uint8Array(data.buffer, data.byteOffset, data.byteLength)
      : new Uint8Array(data);
  }

  function fromBytes(bytes: Uint8Array): string {
    const parts = [];
    for (let at = 0; at < bytes.length; at += 4096) {
      parts.push(Reflect.apply(String.fromCharCode, null, bytes.subarray(at, at + 4096)));
    }
    return parts.join("");
  }

  class TextEncoder {
    readonly encoding = "utf-8";

    encode(text = ""): Uint8Array {
      return toBytes(call("text.encode", String(text)));
    }
  }

  class TextDecoder {
    readonly encoding: string;
    readonly fatal: boolean;
    readonly ignoreBOM: boolean;
    #streamId: string | undefined;

    constructor(label = "utf-8", { fatal = false, ignoreBOM = false } = {}) {
      this.encoding = call("text.encoding", label);
      [this.fatal, this.ignoreBOM] = [fatal, ignoreBOM];
    }

    decode(
      data: ArrayBuffer | ArrayBufferView = new Uint8Array(),
      { stream = false } = {},
    ): string {
      const { encoding, fatal, ignoreBOM } = this;
      const previousId = this.#streamId;
      // A call that throws ends the stream.
      this.#streamId = undefined;
      const { text, streamId } = call<{ text: string; streamId?: string }>(
        "text.decode",
        fromBytes(viewOf(data)),
        encoding,
        { fatal, ignoreBOM, stream },
        previousId,
      );
      this.#streamId = streamId;
      return text;
    }
  }

  function clone(value: unknown, seen: Map<unknown, unknown>): unknown {
    if (typeof value === "function") throw new TypeError("A function cannot be cloned.");
    if (typeof value !== "object" || value === null) return value;
    if (seen.has(value)) return seen.get(value);
    if (value instanceof ArrayBuffer) return value.slice(0);
    if (value instanceof Error) return new Error(value.message);
    const Kind = value.constructor as new (from?: unknown) => object;
    if (value instanceof Date || value instanceof RegExp || ArrayBuffer.isView(value)) {
      return new Kind(value);
    }
    const isCollection = value instanceof Map || value instanceof Set || Array.isArray(value);
    const copy = isCollection ? new Kind() : {};
    seen.set(value, copy);
    for (const [key, child] of isCollection ? value.entries() : Object.entries(value)) {
      const item = clone(child, seen);
      if (copy instanceof Map) copy.set(clone(key, seen), item);
      else if (copy instanceof Set) copy.add(item);
      else Reflect.set(copy, key, item);
    }
    return copy;
  }

  return {
    encodeBase64: (data) => call("btoa", fromBytes(viewOf(data))),
    decodeBase64: (base64) => toBytes(call("atob", base64)),
    TextEncoder,
    TextDecoder,
    atob: (text: unknown) => call("atob", String(text)),
    btoa: (text: unknown) => call("btoa", String(text)),
    structuredClone: (value: unknown) => clone(value, new Map()),
    crypto: {
      randomUUID: () => call("uuid"),
      getRandomValues(array: ArrayBufferView): ArrayBufferView {
        viewOf(array).set(toBytes(call("random", array.byteLength)));
        return array;
      },
    },
  };
}
