/** Bounds the rows in memory, as each may be a large node. */
const PIPELINE_DEPTH = 32;

/** Yields each item with its result, in order. Queries of later items share its round trip. */
export async function* pipelineQueries<Item, Result>(
  items: Iterable<Item> | AsyncIterable<Item>,
  query: (item: Item) => Promise<Result>,
): AsyncGenerator<[Item, Result], void> {
  const page: Item[] = [];
  const runPage = (): Promise<[Item, Result][]> =>
    Promise.all(
      page.splice(0).map(async (item): Promise<[Item, Result]> => [item, await query(item)]),
    );
  for await (const item of items) {
    if (page.push(item) === PIPELINE_DEPTH) yield* await runPage();
  }
  yield* await runPage();
}
