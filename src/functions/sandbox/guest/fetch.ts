/** `fetch`, `Request` and `Response` of the Fetch Standard. A body is always held whole. */
import type { WebFetchResponse } from "../../http-fetch.ts";
import type { BlobsPart } from "./blobs.ts";
import type { Base64Codec } from "./encoding.ts";
import type { EventLoop } from "./event-loop.ts";
import type { Host } from "./host.ts";

/** A string stands for its UTF-8 encoding. */
type Content = string | Uint8Array<ArrayBuffer> | null;

export function createFetch({ call, loadPart }: Host): Record<string, unknown> {
  const NULL_BODY_STATUSES = [101, 103, 204, 205, 304];

  function encodeBody(body: unknown): [content: Content, type?: string] {
    if (body === undefined || body === null) return [null];
    if (typeof body !== "object") return [String(body), "text/plain;charset=UTF-8"];
    if (body instanceof ArrayBuffer || ArrayBuffer.isView(body)) return [copyBytes(body)];
    if (body instanceof BodyStream) return [takeContent(body.owner)];
    if (body instanceof URLSearchParams) {
      return [String(body), "application/x-www-form-urlencoded;charset=UTF-8"];
    }
    return loadPart<BlobsPart>("blobs").encodeBlobBody(body) ?? encodeBody(String(body));
  }

  function copyBytes(content: unknown): Uint8Array<ArrayBuffer> {
    return loadPart<BlobsPart>("blobs").concatParts([content ?? ""]);
  }

  /** The content of each `Body`. Reading a body that is not null removes it. */
  const contents = new WeakMap<Body, Content>();

  function getContent(body: Body): Content {
    if (body.bodyUsed) throw new TypeError("The body has already been read.");
    return contents.get(body)!;
  }

  function takeContent(body: Body): Content {
    const content = getContent(body);
    if (content !== null) contents.delete(body);
    return content;
  }

  /** The reading side of a `ReadableStream` with one chunk. It is its own reader. */
  class BodyStream {
    constructor(readonly owner: Body) {}

    getReader(): this {
      return this;
    }
    releaseLock(): void {}
    async read(): Promise<{ done: boolean; value?: Uint8Array }> {
      const value = this.owner.bodyUsed ? undefined : await this.owner.bytes();
      return value?.length ? { done: false, value } : { done: true };
    }
    cancel(): Promise<void> {
      contents.delete(this.owner);
      return Promise.resolve();
    }
    [Symbol.asyncIterator](): { next: BodyStream["read"] } {
      return { next: () => this.read() };
    }
  }

  class Body {
    readonly #headers: Headers;

    constructor([content, type]: [Content, string?], headers?: HeadersInit) {
      contents.set(this, content);
      this.#headers = new Headers(headers);
      if (type && !this.#headers.has("content-type")) this.#headers.set("content-type", type);
    }
    get headers(): Headers {
      return this.#headers;
    }
    get body(): BodyStream | null {
      return contents.get(this) === null ? null : new BodyStream(this);
    }
    get bodyUsed(): boolean {
      return !contents.has(this);
    }
    bytes(): Promise<Uint8Array<ArrayBuffer>> {
      return Promise.try(() => copyBytes(takeContent(this)));
    }
    async arrayBuffer(): Promise<ArrayBuffer> {
      return (await this.bytes()).buffer;
    }
    async blob(): Promise<Blob> {
      return new Blob([await this.bytes()], { type: this.#headers.get("content-type") ?? "" });
    }
    text(): Promise<string> {
      return Promise.try(() => {
        const content = takeContent(this) ?? "";
        if (typeof content !== "string") return new TextDecoder().decode(content);
        return content.startsWith("\ufeff") ? content.slice(1) : content;
      });
    }
    async json(): Promise<unknown> {
      return JSON.parse(await this.text());
    }
  }

  class Request extends Body {
    readonly url: string;
    readonly method: string;
    readonly redirect: string;
    #signal: AbortSignal | undefined;

    constructor(input: unknown, init?: RequestInit | Request | null) {
      const source = input instanceof Request ? input : undefined;
      const body = encodeBody(init?.body ?? source?.body);
      super(body, init?.headers ?? source?.headers);
      const method = String(init?.method ?? source?.method ?? "GET");
      const isStandard = /^(delete|get|head|options|post|put)$/i.test(method);
      this.method = isStandard ? method.toUpperCase() : method;
      if (body[0] !== null && /^(GET|HEAD)$/.test(this.method)) {
        throw new TypeError(`A ${this.method} request cannot have a body.`);
      }
      this.url = source?.url ?? normalizeUrl(input);
      this.redirect = init?.redirect ?? source?.redirect ?? "follow";
      this.#signal = init?.signal === undefined
        ? source && source.#signal
        : init.signal ?? undefined;
    }
    get [Symbol.toStringTag](): string {
      return "Request";
    }
    get signal(): AbortSignal {
      return this.#signal ??= new AbortController().signal;
    }
    clone(): Request {
      const content = getContent(this);
      const copy = new Request(this);
      contents.set(this, content);
      return copy;
    }

    static async fetch(input: unknown, init?: RequestInit): Promise<Response> {
      const request = new Request(input, init);
      const { url, method, redirect } = request;
      const content = takeContent(request) ?? undefined;
      const body = typeof content === "object"
        ? { base64: loadPart<Base64Codec>("encoding").encodeBase64(content) }
        : { text: content };
      const headers = { accept: "*/*", ...Object.fromEntries(request.headers) };
      const signal = request.#signal;
      try {
        const args = [url, { method, headers, redirect, ...body }];
        const received = await loadPart<EventLoop>("eventLoop")
          .startOperation<WebFetchResponse>("fetch", args, signal);
        return createResponse(request, received);
      } catch (error) {
        if (signal?.aborted) throw signal.reason;
        throw Object.assign(new TypeError((error as Error).message), error);
      }
    }
  }

  class Response extends Body {
    readonly status: number;
    readonly statusText: string;
    readonly type: string = "default";
    readonly url: string = "";
    readonly redirected: boolean = false;

    constructor(body?: unknown, { status = 200, statusText = "", headers }: ResponseInit = {}) {
      super(encodeBody(body), headers);
      if (!(status >= 200 && status <= 599)) {
        throw new RangeError(`The status ${status} is not between 200 and 599.`);
      }
      if (NULL_BODY_STATUSES.includes(status) && this.body) {
        throw new TypeError(`A response with the status ${status} cannot have a body.`);
      }
      [this.status, this.statusText] = [status, statusText];
    }
    static json(value: unknown, init: ResponseInit = {}): Response {
      const headers = new Headers(init.headers);
      if (!headers.has("content-type")) headers.set("content-type", "application/json");
      return new Response(JSON.stringify(value), { ...init, headers });
    }
    static redirect(url: unknown, status = 302): Response {
      return new Response(null, { status, headers: { location: normalizeUrl(url) } });
    }
    static error(): Response {
      return Object.assign(new Response(), { status: 0, type: "error" });
    }
    get [Symbol.toStringTag](): string {
      return "Response";
    }
    get ok(): boolean {
      return this.status >= 200 && this.status <= 299;
    }
    clone(): Response {
      const copy = Object.assign(new Response(null, { headers: this.headers }), this);
      contents.set(copy, getContent(this));
      return copy;
    }
  }

  function normalizeUrl(url: unknown): string {
    return call<{ href: string }>("url.parse", String(url), null).href;
  }

  function createResponse(
    request: Request,
    { headers, text, base64, status, statusText, url: finalUrl }: WebFetchResponse,
  ): Response {
    const [url] = finalUrl.split("#");
    const redirected = url !== request.url.split("#")[0];
    const response = new Response(null, { headers });
    if (request.method !== "HEAD" && !NULL_BODY_STATUSES.includes(status)) {
      contents.set(response, text ?? loadPart<Base64Codec>("encoding").decodeBase64(base64!));
    }
    return Object.assign(response, { status, statusText, url, redirected, type: "basic" });
  }

  return { fetch: Request.fetch, Request, Response };
}
