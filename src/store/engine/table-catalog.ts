import { type Migration, MIGRATIONS } from "./migrations.ts";
import { SqliteConnection } from "../sqlite/connection.ts";
import { sqliteDialect } from "../sqlite/dialect.ts";

export interface Column {
  name: string;
  /** A `serial` is a key that the database counts up. A `plain` one holds text or a number. */
  kind: "serial" | "bytes" | "vector" | "plain";
}

export interface Table {
  name: string;
  columns: Column[];
}

const KINDS = new Map<string, Column["kind"]>([
  ["SERIAL", "serial"],
  ["BYTES", "bytes"],
  ["VECTOR", "vector"],
]);

/** Names a column's type after its kind, so that the catalog tells the kinds apart. */
const LABELLING = {
  ...sqliteDialect,
  types: { ...sqliteDialect.types, serialKey: "SERIAL PRIMARY KEY", bytes: "BYTES" },
  indexes: { ...sqliteDialect.indexes, schema: "" },
  vectors: { ...sqliteDialect.vectors, type: "VECTOR" },
};

/**
 * The tables of a store that has run `migrations`, learnt by running them in memory. That leaves
 * out what is derived (the property indexes, and the full-text index, a virtual table), and whatever else shares
 * a PostgreSQL schema.
 */
export async function listTables(migrations: readonly Migration[] = MIGRATIONS): Promise<Table[]> {
  const db = new SqliteConnection(":memory:", "write");
  try {
    await db.script("CREATE TABLE settings (name TEXT, value TEXT)");
    for (const migration of migrations) await db.script(migration(LABELLING));
    const rows = await db.all<[table: string, column: string, type: string]>(
      `SELECT t.name, c.name, c.type FROM pragma_table_list t, pragma_table_info(t.name) c
       WHERE t.type = 'table' AND t.name NOT LIKE 'sqlite%' ORDER BY t.name, c.cid`,
    );
    return [...Map.groupBy(rows, ([table]) => table)].map(([name, columns]) => ({
      name,
      columns: columns.map(([, name, type]) => ({ name, kind: KINDS.get(type) ?? "plain" })),
    }));
  } finally {
    db.close();
  }
}

export function formatColumnList({ columns }: Table): string {
  return columns.map(({ name }) => `"${name}"`).join(", ");
}
