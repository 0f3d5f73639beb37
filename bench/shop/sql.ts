/** The shop as a plain SQLite table, and the statements that the peers' tools run on it. */
import { join } from "node:path";
import { DatabaseSync } from "node:sqlite";
import { cachedFolder, fingerprint, scratchCopy } from "../harness/folders.ts";
import { rows, WORKSPACE } from "./rows.ts";
import { CHILDREN_LIMIT, QUERY_LIMIT, SEARCH_LIMIT } from "./workloads.ts";

const FILE = "shop.db";

/** The durability, cache and memory map that Currant's own store has. */
export const PRAGMAS = {
  journal_mode: "WAL",
  synchronous: "FULL",
  cache_size: -32768,
  mmap_size: 2147418112,
  wal_autocheckpoint: 4000,
};

/** Only the indexes that the statements use. No trigger makes an insert wait for the text index. */
const SCHEMA = `
  CREATE TABLE nodes (
    key INTEGER PRIMARY KEY, id TEXT NOT NULL, parent_path TEXT NOT NULL, position INTEGER NOT NULL,
    name TEXT NOT NULL, path TEXT NOT NULL UNIQUE, node_type TEXT NOT NULL,
    properties TEXT NOT NULL, version INTEGER NOT NULL DEFAULT 1,
    created_at TEXT NOT NULL DEFAULT (strftime('%Y-%m-%dT%H:%M:%fZ')),
    updated_at TEXT NOT NULL DEFAULT (strftime('%Y-%m-%dT%H:%M:%fZ')),
    created_by TEXT NOT NULL DEFAULT 'ann', updated_by TEXT NOT NULL DEFAULT 'ann');
  CREATE UNIQUE INDEX nodes_by_parent ON nodes (parent_path, position);
  CREATE VIRTUAL TABLE search USING fts5(title, body, content = '');`;

const NODE = `id, name, path, '${WORKSPACE}' AS workspace, node_type, properties, version,
  created_at, updated_at, created_by, updated_by`;

const INSERT = `INSERT INTO nodes (id, parent_path, position, name, path, node_type, properties)
  VALUES (lower(hex(randomblob(16))), ?1,
    (SELECT coalesce(max(position), 0) + 1 FROM nodes WHERE parent_path = ?1),
    ?2, rtrim(?1, '/') || '/' || ?2, ?3, ?4)`;

function childrenUpTo(limit: number): string {
  return `SELECT ${NODE} FROM nodes WHERE parent_path = ?1 ORDER BY position LIMIT ${limit}`;
}

export interface SqlTool {
  /** In the order of the statement's placeholders. */
  parameters: string[];
  statement: string;
}

export const SQL_TOOLS: Record<string, SqlTool> = {
  get_node: { parameters: ["path"], statement: `SELECT ${NODE} FROM nodes WHERE path = ?1` },
  query_nodes: { parameters: ["parent_path"], statement: childrenUpTo(QUERY_LIMIT) },
  list_children: { parameters: ["parent_path"], statement: childrenUpTo(CHILDREN_LIMIT) },
  search_nodes: {
    parameters: ["query"],
    statement:
      `SELECT id AS node_id, path, node_type, score, properties ->> 'description' AS snippet
      FROM (SELECT rowid, -bm25(search, 3, 1) AS score FROM search WHERE search MATCH ?1
        ORDER BY score DESC LIMIT ${SEARCH_LIMIT}) hits
      JOIN nodes ON key = hits.rowid ORDER BY score DESC`,
  },
  create_node: {
    parameters: ["parent_path", "name", "node_type", "properties"],
    statement: `${INSERT} RETURNING ${NODE}`,
  },
};

function seed(folder: string, size: number): void {
  using db = new DatabaseSync(join(folder, FILE));
  db.exec(`${SCHEMA} BEGIN`);
  const insert = db.prepare(INSERT);
  const index = db.prepare("INSERT INTO search (rowid, title, body) VALUES (?, ?, ?)");
  for (const { parent_path, name, node_type, properties } of rows(size)) {
    const added = insert.run(parent_path, name, node_type, JSON.stringify(properties));
    const { title = "", ...rest } = properties;
    const words = Object.values(rest).flat().filter((value) => typeof value === "string");
    index.run(added.lastInsertRowid, `${name} ${title}`, words.join(" "));
  }
  db.exec("INSERT INTO search (search) VALUES ('optimize'); COMMIT; ANALYZE");
}

/** A database file of this run's own, with `size` items. */
export async function sqlShop(size: number): Promise<string> {
  const version = fingerprint(import.meta.url, import.meta.resolve("./rows.ts"));
  const seeded = await cachedFolder(`sql-${size}-${version}`, (folder) => seed(folder, size));
  return join(await scratchCopy(seeded), FILE);
}
