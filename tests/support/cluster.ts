import { setTimeout as sleep } from "node:timers/promises";
import { LOOPBACK, withConnections } from "./connections.ts";
import { startCurrant } from "./currant.ts";
import { freshDatabase } from "./databases.ts";
import { aborted, eventResponse, startStandIn } from "./remotes.ts";

export const LISTENS = { refresh_policy: { notifications: true } };

/** Nodes in this process on one new database, with no Redis. Use it with `await using`. */
export async function startNodes(count) {
  const stack = new AsyncDisposableStack();
  const { url } = stack.use(await freshDatabase());
  const nodes = [];
  while (nodes.length < count) {
    const node = await startCurrant({ store: { url }, mcp_client: LOOPBACK });
    nodes.push(withConnections(stack.use(node)));
  }
  return Object.assign(nodes, { url, [Symbol.asyncDispose]: () => stack.disposeAsync() });
}

/** The nodes whose own actor has the connection's lease. */
export async function holdersOf(nodes, slug) {
  const found = await Promise.all(
    nodes.map((node) => node.ok("GET", `/api/actors?state=lease.held&search=${slug}`)),
  );
  return nodes.filter((_, index) => found[index].actors.length > 0);
}

/**
 * A remote that counts its `listeners`: those `open` now, the `most` at once, and all `opened`.
 * While `hangsOnList` is set, it answers no listing.
 */
export function startCountingRemote() {
  const listeners = { open: 0, most: 0, opened: 0 };
  async function* stream({ message, signal }, end) {
    const _meta = { "io.modelcontextprotocol/subscriptionId": message.id };
    const params = { _meta, notifications: { toolsListChanged: true } };
    try {
      yield { method: "notifications/subscriptions/acknowledged", params };
      while (!signal.aborted) yield await sleep(50, ":\n\n");
    } finally {
      end();
    }
  }
  const remote = startStandIn((seen) => {
    if (seen.message?.method === "tools/list" && remote.hangsOnList) return aborted(seen.signal);
    if (seen.message?.method !== "subscriptions/listen") return;
    listeners.opened++;
    listeners.most = Math.max(listeners.most, ++listeners.open);
    // A reset socket may show only as a write that fails.
    const { promise: ended, resolve: end } = Promise.withResolvers();
    seen.signal.addEventListener("abort", end);
    ended.then(() => listeners.open--);
    return eventResponse(stream(seen, end));
  });
  return Object.assign(remote, { listeners });
}
