export function findOrder(number) {
  const order = raisin.nodes.get("orders", number);
  if (!order) throw new Error(`There is no order ${number}. List them with query_nodes.`);
  return order;
}

/** What the order card shows. */
export function cardOf({ name, properties: { customer, status, lines } }) {
  const cents = lines.reduce((sum, line) => sum + line.quantity * Math.round(line.price * 100), 0);
  return { order: name, customer, status, lines, total: cents / 100 };
}
