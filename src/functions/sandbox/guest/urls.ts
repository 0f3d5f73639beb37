import type { Host } from "./host.ts";

type Pair = [name: string, value: string];
type Parts = Record<string, string>;

export function createUrls({ call }: Host): Record<string, unknown> {
  const pairsOf = new WeakMap<object, Pair[]>();
  const owners = new WeakMap<object, Parts>();

  /** A native call cannot be preempted, so each takes at most this many pairs. */
  const PAIRS_PER_BATCH = 10_000;

  function splitIntoBatches<T>(items: T[]): T[][] {
    return Array.from(
      { length: Math.ceil(items.length / PAIRS_PER_BATCH) },
      (_, index) => items.slice(index * PAIRS_PER_BATCH, (index + 1) * PAIRS_PER_BATCH),
    );
  }

  function parseQuery(query: string): Pair[] {
    // The parser strips a leading "?", which is correct only in the first batch.
    return splitIntoBatches(query.split("&")).flatMap((batch, index) =>
      call<Pair[]>("query.parse", (index > 0 ? "&" : "") + batch.join("&"))
    );
  }

  function store(params: URLSearchParams, pairs: Pair[]): void {
    pairsOf.set(params, pairs);
    const url = owners.get(params);
    if (url) url.search = String(params);
  }

  class URLSearchParams {
    constructor(init: string | Iterable<unknown[]> | Record<string, unknown> = "") {
      const given = typeof init !== "object"
        ? parseQuery(String(init))
        : Symbol.iterator in init
        ? [...init as Iterable<unknown[]>]
        : Object.entries(init);
      pairsOf.set(this, given.map(([name, value]) => [String(name), String(value)]));
    }
    get [Symbol.toStringTag](): string {
      return "URLSearchParams";
    }
    get size(): number {
      return pairsOf.get(this)!.length;
    }
    get(name: string): string | null {
      return this.getAll(name)[0] ?? null;
    }
    getAll(name: string): string[] {
      return [...this].filter(([key]) => key === String(name)).map(([, value]) => value);
    }
    has(name: string, value?: string): boolean {
      return this.getAll(name).some((held) => value === undefined || held === String(value));
    }
    append(name: string, value: string): void {
      const pairs = pairsOf.get(this)!;
      pairs.push([String(name), String(value)]);
      store(this, pairs);
    }
    set(name: string, value: string): void {
      const at = [...this.keys()].indexOf(String(name));
      const others = [...this].filter(([key]) => key !== String(name));
      store(this, others.toSpliced(at < 0 ? others.length : at, 0, [String(name), String(value)]));
    }
    delete(name: string, value?: string): void {
      const goes = ([key, held]: Pair): boolean =>
        key === String(name) && (value === undefined || held === String(value));
      store(this, [...this].filter((pair) => !goes(pair)));
    }
    sort(): void {
      store(this, [...this].sort(([a], [b]) => a < b ? -1 : a > b ? 1 : 0));
    }
    forEach(visit: (value: string, name: string, params: this) => void): void {
      for (const [name, value] of this) visit(value, name, this);
    }
    *keys(): Generator<string> {
      for (const [name] of this) yield name;
    }
    *values(): Generator<string> {
      for (const [, value] of this) yield value;
    }
    *entries(): Generator<Pair> {
      for (const pair of pairsOf.get(this)!) yield [...pair];
    }
    [Symbol.iterator](): Generator<Pair> {
      return this.entries();
    }
    toString(): string {
      return splitIntoBatches(pairsOf.get(this)!).map((batch) => call("query.format", batch)).join(
        "&",
      );
    }
  }

  class URL {
    #parts: Parts;
    readonly #params: URLSearchParams;

    constructor(url: unknown, base?: unknown) {
      this.#parts = call("url.parse", String(url), base === undefined ? null : String(base));
      this.#params = new URLSearchParams(this.#parts.search);
      owners.set(this.#params, this as unknown as Parts);
    }
    static parse(url: unknown, base?: unknown): URL | null {
      try {
        return new URL(url, base);
      } catch {
        return null;
      }
    }
    static canParse(url: unknown, base?: unknown): boolean {
      return URL.parse(url, base) !== null;
    }
    get searchParams(): URLSearchParams {
      return this.#params;
    }
    toString(): string {
      return this.#parts.href;
    }
    toJSON(): string {
      return this.#parts.href;
    }

    static {
      for (const part of Object.keys(call<Parts>("url.parse", "about:blank"))) {
        Object.defineProperty(this.prototype, part, {
          get(this: URL): string {
            return this.#parts[part];
          },
          set(this: URL, value: unknown): void {
            this.#parts = call("url.set", this.#parts.href, part, String(value));
            pairsOf.set(this.#params, parseQuery(this.#parts.search));
          },
        });
      }
    }
  }

  return { URL, URLSearchParams };
}
