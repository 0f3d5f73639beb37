/** The stdio server behind every gateway. It does as little as it can, so that they are measured. */
import { createInterface } from "node:readline";
import { denoRun } from "../harness/server.ts";
import { createResultText, RESULT_BYTES, SERVER_INFO, TOOLS } from "./upstream.ts";

export const STDIO_COMMAND: string[] = denoRun(import.meta.url);

const TEXTS: Record<string, string> = Object.fromEntries(
  Object.entries(RESULT_BYTES).map(([name, bytes]) => [name, createResultText(bytes)]),
);

interface Request {
  id?: unknown;
  method: string;
  params: { name: string; arguments: { tag: string }; protocolVersion: string };
}

function serializeResponse({ id, method, params }: Request): string {
  if (method === "tools/call") {
    const content = `[{"type":"text","text":"${params.arguments.tag}${TEXTS[params.name]}"}]`;
    return `{"jsonrpc":"2.0","id":${JSON.stringify(id)},"result":{"content":${content}}}`;
  }
  const capabilities = { tools: {} };
  const results: Record<string, object> = {
    "initialize": {
      protocolVersion: params?.protocolVersion,
      capabilities,
      serverInfo: SERVER_INFO,
    },
    "tools/list": { tools: TOOLS },
    "ping": {},
  };
  const error = { code: -32601, message: "Method not found" };
  const outcome = method in results ? { result: results[method] } : { error };
  return JSON.stringify({ jsonrpc: "2.0", id, ...outcome });
}

function serve(): void {
  let output = "";
  function flush(): void {
    process.stdout.write(output);
    output = "";
  }
  createInterface({ input: process.stdin }).on("line", (line) => {
    const request: Request = JSON.parse(line);
    if (request.id === undefined) return;
    // The responses to one chunk of requests share a write.
    if (output === "") queueMicrotask(flush);
    output += `${serializeResponse(request)}\n`;
  });
}

if (import.meta.main) serve();
