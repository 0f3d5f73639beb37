/**
 * A remote whose one tool returns as much text as a call asks for. As a program, it serves Streamable
 * HTTP at `/json` and `/stream` and HTTP+SSE at `/sse` on the given port, or stdio without one.
 */
import { Buffer } from "node:buffer";
import { createServer, type ServerResponse } from "node:http";
import { createInterface } from "node:readline";
import { json } from "node:stream/consumers";
import { createResultText, SERVER_INFO } from "../gateway/upstream.ts";
import { denoRun, HOST, type Server, startServer } from "../harness/server.ts";

interface Message {
  id?: unknown;
  method: string;
  params: { arguments: { bytes: number }; protocolVersion: string };
}

export const STDIO_COMMAND: string[] = denoRun(import.meta.url);

const TOOLS = [{ name: "text", inputSchema: { type: "object" } }];
const textsBySize = new Map<number, Buffer>();

export function startRemote(): Promise<Server> {
  return startServer({ command: (port) => denoRun(import.meta.url, port), readyPath: "/ready" });
}

function serializeResponse({ id, method, params }: Message): (string | Buffer)[] {
  if (method === "tools/call") {
    const text = textsBySize
      .getOrInsertComputed(params.arguments.bytes, (bytes) => Buffer.from(createResultText(bytes)));
    const head = `{"jsonrpc":"2.0","id":${JSON.stringify(id)},"result":{"content":[`;
    return [`${head}{"type":"text","text":"`, text, '"}]}}'];
  }
  const { protocolVersion } = params ?? {};
  const result = {
    "initialize": { protocolVersion, capabilities: { tools: {} }, serverInfo: SERVER_INFO },
    "tools/list": { tools: TOOLS },
  }[method];
  const error = { code: -32601, message: "Method not found" };
  return [JSON.stringify({ jsonrpc: "2.0", id, ...result ? { result } : { error } })];
}

function serveStdio(): void {
  createInterface({ input: process.stdin }).on("line", (line) => {
    const message: Message = JSON.parse(line);
    if (message.id === undefined) return;
    for (const part of [...serializeResponse(message), "\n"]) process.stdout.write(part);
  });
}

function serveHttp(port: number): void {
  const sseStreams: ServerResponse[] = [];
  const eventHeaders = { "content-type": "text/event-stream" };
  const writeEvent = (stream: ServerResponse, message: Message): void =>
    ["data: ", ...serializeResponse(message), "\n\n"].forEach((part) => stream.write(part));

  createServer(async (request, response) => {
    const [, route, streamIndex] = request.url!.split("/");
    if (route === "ready") return response.end();
    if (request.method === "GET" && route === "sse") {
      const endpoint = `/messages/${sseStreams.push(response) - 1}`;
      return response.writeHead(200, eventHeaders).write(`event: endpoint\ndata: ${endpoint}\n\n`);
    }
    if (request.method !== "POST" || route === "sse") return response.writeHead(405).end();
    const message = await json(request) as Message;
    if (message.id === undefined) response.writeHead(202);
    else if (streamIndex) {
      writeEvent(sseStreams[Number(streamIndex)], message);
      response.writeHead(202);
    } else if (route === "stream") writeEvent(response.writeHead(200, eventHeaders), message);
    else {
      response.writeHead(200, { "content-type": "application/json" });
      for (const part of serializeResponse(message)) response.write(part);
    }
    response.end();
  }).listen(port, HOST, 4096);
}

if (import.meta.main) Deno.args[0] ? serveHttp(Number(Deno.args[0])) : serveStdio();
