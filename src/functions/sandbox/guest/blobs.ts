import type { Host } from "./host.ts";

export interface BlobsPart {
  /** A copy of the bytes of `parts`, with each string as UTF-8. */
  concatParts(parts: Iterable<unknown>): Uint8Array<ArrayBuffer>;
  /** The content and content type of a `Blob` or a `FormData`. Undefined for anything else. */
  encodeBlobBody(body: unknown): [content: Uint8Array<ArrayBuffer>, type: string] | undefined;
}

export function createBlobs({ call }: Host): Record<string, unknown> & BlobsPart {
  const contents = new WeakMap<object, Uint8Array<ArrayBuffer>>();

  function convertPart(part: unknown): Uint8Array {
    if (part instanceof ArrayBuffer) return new Uint8Array(part);
    if (ArrayBuffer.isView(part)) {
      return new Uint8Array(part.buffer, part.byteOffset, part.byteLength);
    }
    return contents.get(part as object) ?? new TextEncoder().encode(String(part));
  }

  function concatParts(parts: Iterable<unknown>): Uint8Array<ArrayBuffer> {
    const chunks = Array.from(parts, convertPart);
    const bytes = new Uint8Array(chunks.reduce((sum, { length }) => sum + length, 0));
    let offset = 0;
    for (const chunk of chunks) {
      bytes.set(chunk, offset);
      offset += chunk.length;
    }
    return bytes;
  }

  class Blob {
    readonly type: string;

    constructor(parts: Iterable<unknown> = [], { type = "" } = {}) {
      contents.set(this, concatParts(parts));
      this.type = /^[ -~]*$/.test(type) ? type.toLowerCase() : "";
    }
    get size(): number {
      return contents.get(this)!.length;
    }
    slice(start?: number, end?: number, type?: string): Blob {
      return new Blob([contents.get(this)!.subarray(start, end)], { type });
    }
    bytes(): Promise<Uint8Array<ArrayBuffer>> {
      return Promise.resolve(contents.get(this)!.slice());
    }
    async arrayBuffer(): Promise<ArrayBuffer> {
      return (await this.bytes()).buffer;
    }
    async text(): Promise<string> {
      return new TextDecoder().decode(await this.bytes());
    }
  }

  class File extends Blob {
    readonly name: string;
    readonly lastModified: number;

    constructor(parts: unknown[], name: string, { type = "", lastModified = Date.now() } = {}) {
      super(parts, { type });
      [this.name, this.lastModified] = [String(name), lastModified];
    }
  }

  type Field = [name: string, value: string | File];

  function createField(name: string, value: unknown, filename?: string): Field {
    if (!(value instanceof Blob)) return [String(name), String(value)];
    filename ??= value instanceof File ? value.name : "blob";
    return [String(name), new File([value], filename, value)];
  }

  class FormData {
    #fields: Field[] = [];

    get [Symbol.toStringTag](): string {
      return "FormData";
    }
    append(name: string, value: unknown, filename?: string): void {
      this.#fields.push(createField(name, value, filename));
    }
    set(name: string, value: unknown, filename?: string): void {
      const index = this.#fields.findIndex(([key]) => key === String(name));
      this.delete(name);
      this.#fields.splice(index < 0 ? Infinity : index, 0, createField(name, value, filename));
    }
    delete(name: string): void {
      this.#fields = this.#fields.filter(([key]) => key !== String(name));
    }
    getAll(name: string): Field[1][] {
      return this.#fields.filter(([key]) => key === String(name)).map(([, value]) => value);
    }
    get(name: string): Field[1] | null {
      return this.getAll(name)[0] ?? null;
    }
    has(name: string): boolean {
      return this.get(name) !== null;
    }
    forEach(visit: (value: Field[1], name: string, form: this) => void): void {
      for (const [name, value] of this) visit(value, name, this);
    }
    *entries(): Generator<Field> {
      for (const field of this.#fields) yield [...field];
    }
    keys(): Iterable<string> {
      return this.entries().map(([name]) => name);
    }
    values(): Iterable<Field[1]> {
      return this.entries().map(([, value]) => value);
    }
    [Symbol.iterator](): Generator<Field> {
      return this.entries();
    }
  }

  /** The HTML Standard's "multipart/form-data encoding algorithm". */
  function encodeMultipart(form: FormData, boundary: string): Uint8Array<ArrayBuffer> {
    const normalizeNewlines = (text: string): string => text.replace(/\r\n?|\n/g, "\r\n");
    const quoteName = (name: string): string => `"${name.replace(/["\r\n]/g, encodeURIComponent)}"`;
    const parts = [...form].flatMap(([name, value]) => [
      `--${boundary}\r\nContent-Disposition: form-data; name=${quoteName(normalizeNewlines(name))}`,
      ...typeof value === "string" ? [`\r\n\r\n${normalizeNewlines(value)}`] : [
        `; filename=${quoteName(value.name)}\r\n`,
        `Content-Type: ${value.type || "application/octet-stream"}\r\n\r\n`,
        value,
      ],
      "\r\n",
    ]);
    return concatParts([...parts, `--${boundary}--\r\n`]);
  }

  function encodeBlobBody(body: unknown): ReturnType<BlobsPart["encodeBlobBody"]> {
    if (body instanceof Blob) return [contents.get(body)!, body.type];
    if (!(body instanceof FormData)) return undefined;
    const boundary = call<string>("uuid");
    return [encodeMultipart(body, boundary), `multipart/form-data; boundary=${boundary}`];
  }

  return { Blob, File, FormData, concatParts, encodeBlobBody };
}
