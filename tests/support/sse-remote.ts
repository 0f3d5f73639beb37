/** A remote that has only the HTTP+SSE transport: SDK 1.x on a loopback port. */
import { once } from "node:events";
import { createServer } from "node:http";
import { Server } from "@modelcontextprotocol/sdk/server/index.js";
import { SSEServerTransport } from "@modelcontextprotocol/sdk/server/sse.js";
import { CallToolRequestSchema, ListToolsRequestSchema } from "@modelcontextprotocol/sdk/types.js";
import { REMOTE_INFO, remoteTool } from "./remotes.ts";

/**
 * Every tool name calls `runTool(args, sdk)`. `intercept(request, response)` sees each request first,
 * and returns a truthy value if it has answered.
 */
export async function startSseRemote(runTool, intercept = () => false) {
  const transports = new Map();
  const requests = [];
  const httpServer = createServer(async (request, response) => {
    const { pathname, searchParams } = new URL(request.url, "http://localhost");
    requests.push({ method: request.method, pathname, headers: request.headers });
    if (intercept(request, response)) return;
    if (request.method === "GET") {
      const server = new Server(REMOTE_INFO, { capabilities: { tools: { listChanged: true } } });
      server.setRequestHandler(ListToolsRequestSchema, () => ({ tools: [remoteTool("run")] }));
      server.setRequestHandler(
        CallToolRequestSchema,
        ({ params }, sdk) => runTool(params.arguments, sdk),
      );
      const transport = new SSEServerTransport("/messages", response);
      transports.set(transport.sessionId, transport);
      server.onclose = () => transports.delete(transport.sessionId);
      return await server.connect(transport);
    }
    const transport = transports.get(searchParams.get("sessionId"));
    if (transport) await transport.handlePostMessage(request, response);
    else response.writeHead(pathname === "/messages" ? 404 : 405).end();
  }).listen(0, "127.0.0.1");
  await once(httpServer, "listening");
  const closeStreams = () => Promise.all(transports.values().map((transport) => transport.close()));
  return {
    url: `http://127.0.0.1:${httpServer.address().port}/sse`,
    requests,
    transports,
    closeStreams,
    async [Symbol.asyncDispose]() {
      await closeStreams();
      httpServer.closeAllConnections();
      await once(httpServer.close(), "close");
    },
  };
}
