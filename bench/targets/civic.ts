/** `@civic/passthrough-mcp-server` on Node.js, with no hooks. It speaks only the 2025 revisions. */
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { openSession } from "../harness/calls.ts";
import type { Target } from "../harness/comparison.ts";
import { installPeer } from "../harness/npm.ts";
import { HOST, type Server, startServer } from "../harness/server.ts";

/** Its own `start` listens on every address, and has no setting for that. */
const ON_LOOPBACK = `
  const [module, url, host, port] = process.argv.slice(1);
  const { createHttpPassthroughProxy } = await import(module);
  const target = { url, transportType: "httpStream" };
  const proxy = await createHttpPassthroughProxy({ target, autoStart: false });
  proxy.httpServer.listen(Number(port), host);
`;

export async function civic(upstream: Server): Promise<Target> {
  const folder = await installPeer("@civic/passthrough-mcp-server", "0.12.1");
  const module = pathToFileURL(join(folder, "dist", "index.js")).href;
  const node = ["node", "--input-type=module", "--eval", ON_LOOPBACK];
  const server = await startServer({
    command: (port) => [...node, module, upstream.origin, HOST, port],
    // It passes every path but its own on to the upstream.
    readyPath: "/streams",
  });
  return { ...server, endpoint: await openSession(`${server.origin}/mcp`) };
}
