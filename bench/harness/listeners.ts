/** Many listen streams, each on a socket of its own. `fetch` would cost more than the server does. */
import { Buffer } from "node:buffer";
import { type Endpoint, headersFor, requestBody } from "./calls.ts";

const METHOD = "subscriptions/listen";
const OPENING_AT_ONCE = 100;

export interface Listener extends Disposable {
  /** Reads until `text` arrives. */
  hear(text: string): Promise<void>;
}

function requestFor(endpoint: Endpoint, notifications: object): Uint8Array {
  const { host, pathname } = new URL(endpoint.url);
  const body = requestBody(METHOD, 1, { notifications });
  const headers = {
    ...headersFor(endpoint, { method: METHOD }),
    "Host": host,
    "Content-Length": Buffer.byteLength(body),
  };
  const lines = Object.entries(headers).map(([name, value]) => `${name}: ${value}`);
  return Buffer.from([`POST ${pathname} HTTP/1.1`, ...lines, "", body].join("\r\n"));
}

async function open({ hostname, port }: URL, request: Uint8Array): Promise<Listener> {
  const socket = await Deno.connect({ hostname, port: Number(port) });
  const buffer = Buffer.alloc(1024);
  async function hear(text: string): Promise<void> {
    for (let heard = ""; !heard.includes(text);) {
      const length = await socket.read(buffer);
      heard += buffer.toString("latin1", 0, length ?? 0);
      if (length === null || /^HTTP\/1.1 [^2]/.test(heard)) {
        throw new Error(`A stream ended before ${text}: ${heard}`);
      }
    }
  }
  for (let sent = 0; sent < request.length;) sent += await socket.write(request.subarray(sent));
  await hear("subscriptions/acknowledged");
  return { hear, [Symbol.dispose]: () => socket.close() };
}

/** Resolves once every stream is acknowledged. */
export async function openListeners(
  endpoint: Endpoint,
  notifications: object,
  count: number,
): Promise<Listener[]> {
  const [url, request] = [new URL(endpoint.url), requestFor(endpoint, notifications)];
  const listeners: Listener[] = [];
  while (listeners.length < count) {
    const length = Math.min(OPENING_AT_ONCE, count - listeners.length);
    listeners.push(...await Promise.all(Array.from({ length }, () => open(url, request))));
  }
  return listeners;
}
