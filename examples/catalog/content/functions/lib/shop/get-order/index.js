import { cardOf, findOrder } from "../orders.js";

export function handler({ order }) {
  return cardOf(findOrder(order));
}
