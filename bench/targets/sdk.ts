/** The stock server of the MCP TypeScript SDK, on the same Deno as Currant. */
import { createMcpHandler, McpServer } from "@modelcontextprotocol/server";
import type { Target } from "../harness/comparison.ts";
import { denoRun, HOST, startServer } from "../harness/server.ts";

export const SDK_INFO = { name: "sdk", version: "1.0.0" };

/** Starts `moduleUrl`, a program that calls `serveSdk`. It finds `args` in `Deno.args`. */
export async function startSdk(moduleUrl: string, ...args: string[]): Promise<Target> {
  const server = await startServer({
    command: (port) => denoRun(moduleUrl, ...args, port),
    readyPath: "/healthz",
  });
  return { ...server, endpoint: { url: `${server.origin}/mcp` } };
}

export function serveSdk(register: (server: McpServer) => void): void {
  serveEach(() => {
    const server = new McpServer(SDK_INFO);
    register(server);
    return server;
  });
}

/** Serves as the SDK intends: its handler asks for a new server for every request. */
export function serveEach(createServer: Parameters<typeof createMcpHandler>[0]): void {
  const handler = createMcpHandler(createServer);
  Deno.serve(
    { hostname: HOST, port: Number(Deno.args.at(-1)) },
    (request) => request.url.endsWith("/healthz") ? new Response() : handler.fetch(request),
  );
}
