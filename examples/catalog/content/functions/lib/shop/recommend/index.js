/** Ranks products by the tags that they share with `product`. It sees only what the caller may. */
export function handler({ product, limit = 3 }) {
  const given = raisin.nodes.get("products", product);
  if (!given) throw new Error(`There is no product at ${product}. Find one with search_nodes.`);

  const matches = new Map();
  for (const tag of given.properties.tags ?? []) {
    const { nodes } = raisin.nodes.query("products", { where: { tags: { contains: tag } } });
    for (const { path, properties: { title, price } } of nodes) {
      if (path === given.path) continue;
      if (!matches.has(path)) matches.set(path, { path, title, price, shared_tags: [] });
      matches.get(path).shared_tags.push(tag);
    }
  }
  const ranked = [...matches.values()]
    .sort((a, b) => b.shared_tags.length - a.shared_tags.length || a.price - b.price);
  return { items: ranked.slice(0, limit) };
}
