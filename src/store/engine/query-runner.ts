export type SqlValue = string | number | bigint | Uint8Array | null;

/** Portable SQL with `?` placeholders. Rows are arrays, which cost half of what objects do. */
export interface QueryRunner {
  all<Row extends unknown[]>(text: string, params?: SqlValue[]): Promise<Row[]>;
  get<Row extends unknown[]>(text: string, params?: SqlValue[]): Promise<Row | undefined>;
  /** Returns the number of rows changed. */
  run(text: string, params?: SqlValue[]): Promise<number>;
}

export interface WriteRunner extends QueryRunner {
  /** Like `run`, but need not wait for the reply. A failure may then fail the whole commit. */
  send(text: string, params?: SqlValue[]): Promise<void>;
}

/** An insert of one row, which may share a statement with others of the same `RowInsert`. */
export interface RowInsert {
  table: string;
  /** Separated by commas. */
  columns: string;
  onConflict?: "ON CONFLICT DO NOTHING";
}
