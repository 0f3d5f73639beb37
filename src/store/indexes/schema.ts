/**
 * An index is a row of `property_indexes` and its rows of `index_entries`. Unlike CREATE INDEX,
 * that can be built in short writes, needs no DDL, and costs nothing in other workspaces.
 */

export interface IndexColumnTypes {
  /** A key that is never reused, because a cache may still hold a dropped index's. */
  id: string;
  text: string;
  sortKey: string;
  entryTableOptions: string;
}

export function buildIndexTables(types: IndexColumnTypes): string {
  const { id, text, sortKey, entryTableOptions } = types;
  return `
    -- One of column_name and property is ''. state is building, ready or dropped. While an index
    -- is building, it has the nodes up to the path built_to, and those written since it was created.
    CREATE TABLE property_indexes (
      id ${id}, repo TEXT NOT NULL, space INTEGER NOT NULL,
      column_name TEXT NOT NULL, property TEXT NOT NULL,
      is_date INTEGER NOT NULL, by_type INTEGER NOT NULL,
      state TEXT NOT NULL, built_to ${text} NOT NULL);
    CREATE UNIQUE INDEX property_indexes_by_space
      ON property_indexes (space, column_name, property, is_date, by_type) WHERE state <> 'dropped';

    -- node_type is '' unless the index is by_type. A node that lacks the field has no entry.
    CREATE TABLE index_entries (
      index_id INTEGER NOT NULL, node_type ${text} NOT NULL, value ${sortKey} NOT NULL,
      path ${text} NOT NULL, node_key BIGINT NOT NULL,
      PRIMARY KEY (index_id, node_type, value, path, node_key)) ${entryTableOptions};
    CREATE INDEX index_entries_by_node ON index_entries (node_key);
  `;
}

/** Joins the nodes aliased `n` with the indexes, aliased `i`, that must have entries for them. */
export const JOIN_INDEXES = "JOIN property_indexes i ON i.space = n.space AND i.state <> 'dropped'";
