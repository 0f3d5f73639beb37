type Entry = [name: string, value: string];

export function createHeaders(): Record<string, unknown> {
  function normalizeName(name: unknown): string {
    if (/^[!#$%&'*+.^`|~\w-]+$/.test(String(name))) return String(name).toLowerCase();
    throw new TypeError(`"${name}" is not a valid header name.`);
  }

  function normalizeValue(name: string, value: unknown): string {
    const text = String(value).replace(/^[\t\n\r ]+|[\t\n\r ]+$/g, "");
    if (!/[\0\n\r\u0100-\uffff]/.test(text)) return text;
    throw new TypeError(`The value of the header "${name}" has an invalid character.`);
  }

  class Headers {
    readonly #values = new Map<string, string[]>();

    constructor(init: Iterable<Entry> | Record<string, unknown> = []) {
      const entries = Symbol.iterator in init ? init as Iterable<Entry> : Object.entries(init);
      for (const [name, value] of entries) this.append(name, value);
    }
    get [Symbol.toStringTag](): string {
      return "Headers";
    }
    get(name: string): string | null {
      return this.#values.get(normalizeName(name))?.join(", ") ?? null;
    }
    getSetCookie(): string[] {
      return [...this.#values.get("set-cookie") ?? []];
    }
    has(name: string): boolean {
      return this.#values.has(normalizeName(name));
    }
    set(name: string, value: unknown): void {
      this.#values.set(normalizeName(name), [normalizeValue(name, value)]);
    }
    append(name: string, value: unknown): void {
      const key = normalizeName(name);
      this.#values.set(key, [...this.#values.get(key) ?? [], normalizeValue(name, value)]);
    }
    delete(name: string): void {
      this.#values.delete(normalizeName(name));
    }
    forEach(visit: (value: string, name: string, headers: this) => void, thisArg?: unknown): void {
      for (const [name, value] of this) visit.call(thisArg, value, name, this);
    }
    /** The Fetch Standard's "sort and combine". */
    *entries(): Generator<Entry> {
      for (const name of [...this.#values.keys()].sort()) {
        if (name !== "set-cookie") yield [name, this.get(name)!];
        else for (const cookie of this.getSetCookie()) yield [name, cookie];
      }
    }
    keys(): Iterable<string> {
      return this.entries().map(([name]) => name);
    }
    values(): Iterable<string> {
      return this.entries().map(([, value]) => value);
    }
    [Symbol.iterator](): Generator<Entry> {
      return this.entries();
    }
  }

  return { Headers };
}
