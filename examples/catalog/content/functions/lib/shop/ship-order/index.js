import { cardOf, findOrder } from "../orders.js";

/** The write is the caller's own, so it fails for one who may only read orders. */
export function handler({ order }) {
  return cardOf(raisin.nodes.updateProperty("orders", findOrder(order).path, "status", "shipped"));
}
