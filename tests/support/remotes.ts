/** Remote MCP servers on loopback, for Currant to connect to. Use each with `await using`. */
import { createMcpHandler, Server } from "@modelcontextprotocol/server";
import { Server as OlderServer } from "@modelcontextprotocol/sdk/server/index.js";
import { WebStandardStreamableHTTPServerTransport } from "@modelcontextprotocol/sdk/server/webStandardStreamableHttp.js";
import { CallToolRequestSchema, ListToolsRequestSchema } from "@modelcontextprotocol/sdk/types.js";
import { Application } from "@oakserver/oak";
import { giveWay } from "../../src/platform/pace.ts";

export const REMOTE_INFO = { name: "test-remote", version: "1.2.3" };

export const textResult = (text) => ({ content: [{ type: "text", text }] });

/**
 * A definition with a `run(args, { params, signal, notify, sdk })` that gives the result. Without
 * one, the tool answers with its arguments as JSON text.
 */
export function remoteTool(name, rest = {}) {
  return { name, description: `The ${name} tool.`, inputSchema: { type: "object" }, ...rest };
}

const definitionOf = ({ run: _, ...definition }) => definition;

function runTool(tools, params, context) {
  const tool = tools.find(({ name }) => name === params.name);
  if (!tool) throw Object.assign(new Error(`Unknown tool ${params.name}`), { code: -32602 });
  const args = params.arguments ?? {};
  return tool.run ? tool.run(args, { params, ...context }) : textResult(JSON.stringify(args));
}

/**
 * It answers in streams unless told otherwise: `Deno.serve` misses a disconnect before the reply
 * begins if the request took more than one read, and a cancelled call would then run on.
 */
function modernStack(remote, { listChanged, capabilities, handlerOptions }) {
  const handler = createMcpHandler(() => {
    const server = new Server(REMOTE_INFO, {
      capabilities: { tools: { listChanged }, ...capabilities },
    });
    server.setRequestHandler("tools/list", () => ({ tools: remote.tools.map(definitionOf) }));
    server.setRequestHandler(
      "tools/call",
      ({ params }, sdk) =>
        runTool(remote.tools, params, {
          signal: sdk.mcpReq.signal,
          notify: sdk.mcpReq.notify,
          sdk,
        }),
    );
    return server;
  }, { legacy: "reject", responseMode: "sse", keepAliveMs: 100, ...handlerOptions });
  return { ...handler, announce: () => handler.notify.toolsChanged() };
}

function olderStack(remote, { listChanged, capabilities, transportOptions }) {
  return createSessionStack(() => {
    const server = new OlderServer(REMOTE_INFO, {
      capabilities: { tools: { listChanged }, ...capabilities },
    });
    server.setRequestHandler(
      ListToolsRequestSchema,
      () => ({ tools: remote.tools.map(definitionOf) }),
    );
    server.setRequestHandler(
      CallToolRequestSchema,
      ({ params }, sdk) =>
        runTool(remote.tools, params, {
          signal: sdk.signal,
          notify: sdk.sendNotification,
          sdk,
          server,
        }),
    );
    return server;
  }, transportOptions);
}

/** Serves each session with its own SDK 1.x server. */
export function createSessionStack(createServer, transportOptions) {
  const sessions = new Map();
  async function open() {
    const server = createServer();
    const transport = new WebStandardStreamableHTTPServerTransport({
      sessionIdGenerator: () => crypto.randomUUID(),
      onsessioninitialized: (id) => void sessions.set(id, { server, transport }),
      onsessionclosed: (id) => void sessions.delete(id),
      ...transportOptions,
    });
    await server.connect(transport);
    return transport;
  }
  const everyServer = (act) => Promise.all([...sessions.values()].map(({ server }) => act(server)));
  return {
    async fetch(request) {
      const id = request.headers.get("mcp-session-id");
      const transport = id ? sessions.get(id)?.transport : await open();
      return transport?.handleRequest(request) ?? new Response("No such session", { status: 404 });
    },
    announce: () => everyServer((server) => server.sendToolListChanged()),
    close: () => everyServer((server) => server.close()),
  };
}

/** Serves what `createStack` gives, logs each request, and can come back on the same port. */
export function serve(remote, createStack) {
  let running;
  async function answer(request, stack) {
    const text = await request.clone().text().catch(() => "");
    const message = /^[{[]/.test(text) ? JSON.parse(text) : undefined;
    const { method: verb, headers, signal } = request;
    const entry = {
      verb,
      path: new URL(request.url).pathname,
      headers: new Headers(headers),
      message,
    };
    remote.requests.push(entry);
    const lacks = Object.entries(remote.requiredHeaders ?? {})
      .some(([name, value]) => headers.get(name) !== value);
    if (!lacks) return stack.fetch(request, { ...entry, text, signal });
    return new Response("Unauthorized", { status: 401, headers: { "www-authenticate": "Bearer" } });
  }
  Object.assign(remote, {
    /** Each is `{ verb, path, headers, message }`. */
    requests: [],
    received: (method) => remote.requests.filter(({ message }) => message?.method === method),
    announce: () => running?.stack.announce(),
    start() {
      const stack = createStack();
      const stopper = new AbortController();
      const server = Deno.serve(
        { hostname: "127.0.0.1", port: remote.port ?? 0, signal: stopper.signal, onListen() {} },
        (request) => answer(request, stack),
      );
      running = { stack, server, stopper };
      remote.port = server.addr.port;
      remote.origin = `http://127.0.0.1:${remote.port}`;
      remote.url = `${remote.origin}/mcp`;
    },
    /** Drops every connection and forgets every session. */
    async stop() {
      if (!running) return;
      const { stack, server, stopper } = running;
      running = undefined;
      await stack.close?.();
      stopper.abort();
      await server.finished;
      // A client in this process learns of its closed sockets only when the loop next reads.
      for (let turn = 0; turn < 3; turn++) await giveWay();
    },
    async restart() {
      await remote.stop();
      remote.start();
    },
    [Symbol.asyncDispose]: () => remote.stop(),
  }).start();
  return remote;
}

export const ERAS = ["modern", "older"];

/**
 * An SDK server: 2.x on 2026-07-28 alone for the era "modern", 1.x with sessions for "older".
 * `tools` and `requiredHeaders` can be assigned at any time, and `era` before a restart.
 */
export function startRemote(
  { era = "modern", tools = [remoteTool("echo")], requiredHeaders, port, ...options } = {},
) {
  const remote = {
    era,
    tools,
    requiredHeaders,
    port,
    /** Changes the tools, and sends `list_changed` to whoever listens. */
    async setTools(next) {
      remote.tools = next;
      await remote.announce();
    },
  };
  const stack = () => remote.era === "modern" ? modernStack : olderStack;
  return serve(remote, () => stack()(remote, { listChanged: true, ...options }));
}

/**
 * An oak server that misbehaves as told. `handle({ verb, path, headers, message, text, signal })`
 * gives a `Response`, or a JSON-RPC result, or nothing to act as a plain remote of `era` with
 * `tools`.
 */
export function startStandIn(
  handle = () => {},
  { era = "modern", tools = [remoteTool("echo")] } = {},
) {
  const remote = { era, tools };
  return serve(remote, () => ({
    async fetch(request, seen) {
      const app = new Application({ logErrors: false }).use(async ({ response }) => {
        const given = await handle(seen) ?? await plainAnswer(remote, seen);
        const reply = given instanceof Response
          ? given
          : Response.json({ jsonrpc: "2.0", id: seen.message.id, result: given });
        for (const [name, value] of reply.headers) response.headers.append(name, value);
        response.body = reply.body;
        response.status = reply.status;
      });
      const reply = await app.handle(request);
      return new Response(reply.body, { status: reply.status, headers: [...reply.headers] });
    },
  }));
}

function plainAnswer({ era, tools }, { verb, message, signal }) {
  if (verb !== "POST") return new Response(null, { status: 405 });
  if (message?.id === undefined || !message.method) return new Response(null, { status: 202 });
  const capabilities = { tools: { listChanged: true } };
  const { method, params } = message;
  if (method === "server/discover" && era === "modern") {
    const _meta = { "io.modelcontextprotocol/serverInfo": REMOTE_INFO };
    return { supportedVersions: ["2026-07-28"], capabilities, _meta };
  }
  if (method === "initialize" && era === "older") {
    return { protocolVersion: params.protocolVersion, capabilities, serverInfo: REMOTE_INFO };
  }
  if (method === "ping") return {};
  if (method === "tools/list") return { tools: tools.map(definitionOf) };
  if (method === "tools/call") return runTool(tools, params, { signal });
  return rpcError(message, -32601, "Method not found");
}

export function rpcError({ id }, code, message, { data, ...init } = {}) {
  return Response.json({ jsonrpc: "2.0", id, error: { code, message, data } }, init);
}

/** A response of server-sent events. Each part is a message, or text or bytes to send as they are. */
export function eventResponse(parts) {
  async function* bytes() {
    for await (const part of parts) {
      if (part instanceof Uint8Array) yield part;
      else if (typeof part === "string") yield new TextEncoder().encode(part);
      else {yield new TextEncoder().encode(
          `data: ${JSON.stringify({ jsonrpc: "2.0", ...part })}\n\n`,
        );}
    }
  }
  const headers = { "content-type": "text/event-stream" };
  return new Response(ReadableStream.from(bytes()), { headers });
}

/** Resolves when the client gives up. A handler that awaits it hangs. */
export function aborted(signal) {
  return new Promise((resolve) =>
    signal.aborted ? resolve() : signal.addEventListener("abort", () => resolve())
  );
}
