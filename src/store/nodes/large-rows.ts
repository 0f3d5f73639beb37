/** A batch is counted in rows, so a large node is left out of it and then read by itself. */
import type { Sql } from "../engine/database.ts";
import { type Fragment, raw, sql } from "../engine/dialect.ts";
import { NODE_FIELDS, type NodeRow } from "./nodes.ts";

export const LARGE_BYTES = 32 * 1024;

/** Empty text for a large node. */
export const SMALL_PROPERTIES =
  `CASE WHEN octet_length(n.properties) > ${LARGE_BYTES} THEN '' ELSE n.properties END`;
export const BATCH_FIELDS = NODE_FIELDS.replace("n.properties", SMALL_PROPERTIES);

/**
 * Yields `rows` in order, each large one alone and read in full. Its extra column is then
 * `buildValue(row)`, and it is left out if that is NULL or the node has been deleted.
 */
export async function* loadLargeRows(
  db: Sql,
  rows: NodeRow[],
  buildValue: (row: NodeRow) => Fragment,
  pace: () => Promise<void> | void,
): AsyncGenerator<NodeRow[], void> {
  let start = 0;
  for (const [index, row] of rows.entries()) {
    if (row[13] !== "") continue;
    if (start < index) yield rows.slice(start, index);
    start = index + 1;
    const { text, params } = sql`SELECT ${raw(NODE_FIELDS)}, ${buildValue(row)} FROM nodes n
      WHERE n.key = ${row[0]}`;
    const loaded = await db.all<NodeRow>(text, params);
    await pace();
    yield loaded.filter((fullRow) => fullRow[15] !== null);
  }
  if (start < rows.length) yield rows.slice(start);
}
