/** A remote that delays each reply: a GET by `?ms=`, and the MCP tool `wait` by its `ms`. */
import { setTimeout as sleep } from "node:timers/promises";
import { REVISION } from "../harness/calls.ts";
import { denoRun, HOST, type Server, startServer } from "../harness/server.ts";

const CACHING = { ttlMs: 0, cacheScope: "private" };
const RESULTS: Record<string, object> = {
  "server/discover": { supportedVersions: [REVISION], capabilities: { tools: {} }, ...CACHING },
  "tools/list": { tools: [{ name: "wait", inputSchema: { type: "object" } }], ...CACHING },
  "tools/call": { content: [{ type: "text", text: "waited" }] },
};

export function startDelayingRemote(): Promise<Server> {
  return startServer({ command: (port) => denoRun(import.meta.url, port), readyPath: "/" });
}

async function handleRequest(request: Request): Promise<Response> {
  if (request.method === "GET") {
    await sleep(Number(new URL(request.url).searchParams.get("ms")));
    return new Response("waited");
  }
  const { id, method, params } = await request.json();
  await sleep(params?.arguments?.ms ?? 0);
  const result = { resultType: "complete", ...RESULTS[method] };
  return Response.json({ jsonrpc: "2.0", id, result });
}

if (import.meta.main) Deno.serve({ hostname: HOST, port: Number(Deno.args[0]) }, handleRequest);
