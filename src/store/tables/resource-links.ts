import { buildPlaceholders, type Sql } from "../engine/database.ts";

/** No event marks a link as unused, so the oldest rows are deleted beyond this count. */
const MAX_STORED_LINKS = 1_000_000;
const BATCH_SIZE = 50;
const LAST_KEY = "(SELECT max(key) FROM resource_links)";

function splitBatches(links: string[]): string[][] {
  return [...Map.groupBy(links, (_, index) => Math.floor(index / BATCH_SIZE)).values()];
}

/** The tools and prompts that returned `link`, which is a hash of a server, a caller and a URI. */
export async function listLinkSources(db: Sql, link: string): Promise<string[]> {
  const query = "SELECT source FROM resource_links WHERE link = ? ORDER BY key DESC";
  return (await db.all<[string]>(query, [link])).flat();
}

/** Those of `links` that have a row in the newer half of the table's capacity. */
export async function listRecentLinks(
  db: Sql,
  links: string[],
  source: string,
): Promise<Set<string>> {
  const found = new Set<string>();
  for (const batch of splitBatches(links)) {
    const query = `SELECT link FROM resource_links WHERE link IN (${
      buildPlaceholders(batch.length)
    })
      AND source = ? AND key + ${MAX_STORED_LINKS / 2} > ${LAST_KEY}`;
    for (const [link] of await db.all<[string]>(query, [...batch, source])) found.add(link);
  }
  return found;
}

export async function putLinks(db: Sql, links: string[], source: string): Promise<void> {
  for (const batch of splitBatches(links)) {
    await db.run(
      `INSERT INTO resource_links (link, source) VALUES ${batch.map(() => "(?, ?)").join(", ")}`,
      batch.flatMap((link) => [link, source]),
    );
  }
  await db.run(`DELETE FROM resource_links WHERE key <= ${LAST_KEY} - ${MAX_STORED_LINKS}`);
}
