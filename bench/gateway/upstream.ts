/**
 * The remote server behind every gateway. It speaks both eras, and does as little as it can, so
 * that the gateways are what is measured. Run as a program, this is that server.
 */
import { Buffer } from "node:buffer";
import { REVISION } from "../harness/calls.ts";
import { denoRun, HOST, type Server, startServer } from "../harness/server.ts";

/** The size of each tool's text, in bytes. The text starts with the call's `tag`. */
export const RESULT_BYTES: Record<string, number> = { small: 100, large: 1_000_000 };

interface Arguments {
  tag: string;
  /** Asks for the reply as an event stream, which is how many servers always answer. */
  stream?: boolean;
}

const TAG_BYTES = crypto.randomUUID().length;
const KEEP_ALIVE_MS = 15_000;
export const SERVER_INFO = { name: "upstream", version: "1.0.0" };
const CAPABILITIES = { tools: { listChanged: true } };
const CACHING = { ttlMs: 0, cacheScope: "private" };

export const TOOLS: object[] = Object.entries(RESULT_BYTES).map(([name, bytes]) => ({
  name,
  description: `Gives ${bytes} bytes of text.`,
  inputSchema: { type: "object", properties: { tag: { type: "string" } }, required: ["tag"] },
}));

/** At `/many/{count}`, the upstream lists that many more tools, which all answer as `small`. */
function toolsAt(url: string): object[] {
  const length = Number(url.match(/\/many\/(\d+)$/)?.[1] ?? 0);
  return [...TOOLS, ...Array.from({ length }, (_, n) => ({ ...TOOLS[0], name: `tool-${n}` }))];
}

export function startUpstream(): Promise<Server> {
  return startServer({ command: (port) => denoRun(import.meta.url, port), readyPath: "/streams" });
}

/** How many listen streams it holds. */
export async function countStreams(upstream: Server): Promise<number> {
  return (await fetch(`${upstream.origin}/streams`)).json();
}

/** A result's text after its tag, JSON-escaped. It has line breaks and quotes, as real text does. */
export function createResultText(bytes: number): string {
  const line = 'Each line of this result is "plain" text, of the kind that a file or a page has.\n';
  return JSON.stringify("".padEnd(bytes - TAG_BYTES, line)).slice(1, -1);
}

function serve(port: number): void {
  const encoder = new TextEncoder();
  const streams = new Set<ReadableStreamDefaultController>();
  const ends = new Map(
    Object.entries(RESULT_BYTES).map((
      [name, bytes],
    ) => [name, Buffer.from(`${createResultText(bytes)}"}]}}`)]),
  );

  function called(id: unknown, name: string, { tag, stream }: Arguments): Response {
    const start = `{"jsonrpc":"2.0","id":${JSON.stringify(id)},"result":{"resultType":"complete",` +
      `"content":[{"type":"text","text":"${tag}`;
    const json = [Buffer.from(start), ends.get(name) ?? ends.get("small")!];
    const parts = stream ? [Buffer.from("data: "), ...json, Buffer.from("\n\n")] : json;
    // Each is the cheaper way for its size.
    const body = name === "large" ? ReadableStream.from(parts) : Buffer.concat(parts);
    const type = stream ? "text/event-stream" : "application/json";
    return new Response(body, { headers: { "content-type": type } });
  }

  function listened(id: unknown, notifications: unknown): Response {
    const params = { notifications, _meta: { "io.modelcontextprotocol/subscriptionId": id } };
    const message = { jsonrpc: "2.0", method: "notifications/subscriptions/acknowledged", params };
    let own: ReadableStreamDefaultController;
    const body = new ReadableStream({
      start(controller): void {
        streams.add(own = controller);
        controller.enqueue(encoder.encode(`data: ${JSON.stringify(message)}\n\n`));
      },
      cancel: () => void streams.delete(own),
    });
    return new Response(body, { headers: { "content-type": "text/event-stream" } });
  }

  async function answer(request: Request): Promise<Response> {
    if (request.method !== "POST") {
      const counts = request.url.endsWith("/streams");
      return counts ? Response.json(streams.size) : new Response(null, { status: 405 });
    }
    const { id, method, params } = await request.json();
    const reply = (result: object): Response =>
      Response.json({ jsonrpc: "2.0", id, result: { resultType: "complete", ...result } });
    if (id === undefined) return new Response(null, { status: 202 });
    switch (method) {
      case "tools/call":
        return called(id, params.name, params.arguments);
      case "tools/list":
        return reply({ tools: toolsAt(request.url), ...CACHING });
      case "subscriptions/listen":
        return listened(id, params.notifications);
      case "server/discover":
        return reply({ supportedVersions: [REVISION], capabilities: CAPABILITIES, ...CACHING });
      case "initialize": {
        const { protocolVersion } = params;
        return reply({ protocolVersion, capabilities: CAPABILITIES, serverInfo: SERVER_INFO });
      }
      default:
        return reply({});
    }
  }

  // As the SDK's servers do.
  setInterval(() => {
    for (const stream of streams) stream.enqueue(encoder.encode(": keepalive\n\n"));
  }, KEEP_ALIVE_MS);
  Deno.serve({ hostname: HOST, port }, answer);
}

if (import.meta.main) serve(Number(Deno.args[0]));
