import { buildPlaceholders, type Sql } from "./database.ts";

const MAX_ENTRIES = 2048;
/** The number of keys in one query. A long job prefetches this many nodes at a time. */
export const PREFETCH_PAGE_SIZE = 256;

/** Caches the rows of a query by their key, and combines concurrent lookups into one query. */
export class BatchLoader<Row extends unknown[]> {
  readonly #entries = new Map<string, Promise<Row | undefined>>();
  /** The keys of the query that is about to be sent. */
  #pending: { keys: string[]; rows: Promise<Map<unknown, Row>> } | undefined;

  constructor(
    private readonly db: Sql,
    /** Ends with the column that holds the key. */
    private readonly query: string,
    private readonly params: (string | number)[],
    private readonly keyIndex = 0,
  ) {}

  get(key: string): Promise<Row | undefined> {
    return this.#entries.get(key) ?? this.#store(key, this.#load(key));
  }

  /** Returns undefined if `key` is not cached. */
  peek(key: string): Promise<Row | undefined> | undefined {
    return this.#entries.get(key);
  }

  set(key: string, row: Row | undefined): void {
    this.#store(key, Promise.resolve(row));
  }

  delete(key: string): void {
    this.#entries.delete(key);
  }

  #store(key: string, row: Promise<Row | undefined>): Promise<Row | undefined> {
    this.#entries.delete(key);
    this.#entries.set(key, row);
    if (this.#entries.size > MAX_ENTRIES) this.#entries.delete(this.#entries.keys().next().value!);
    return row;
  }

  #load(key: string): Promise<Row | undefined> {
    if (!this.#pending || this.#pending.keys.length === PREFETCH_PAGE_SIZE) {
      const keys: string[] = [];
      this.#pending = { keys, rows: Promise.resolve(keys).then((keys) => this.#select(keys)) };
    }
    this.#pending.keys.push(key);
    const row = this.#pending.rows.then((rows) => rows.get(key));
    // Nothing may await a prefetched entry.
    row.catch(() => {});
    return row;
  }

  async #select(keys: string[]): Promise<Map<unknown, Row>> {
    if (this.#pending?.keys === keys) this.#pending = undefined;
    // The count is padded to a power of two, so that few statements are prepared.
    const count = 2 ** Math.ceil(Math.log2(keys.length));
    const rows = await this.db.all<Row>(`${this.query} IN (${buildPlaceholders(count)})`, [
      ...this.params,
      ...keys,
      ...Array(count - keys.length).fill(null),
    ]);
    return new Map(rows.map((row) => [row[this.keyIndex], row]));
  }
}
