/** The SDK's server in front of one shared SDK client. Run as a program, this is that gateway. */
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { Server as SdkServer } from "@modelcontextprotocol/server";
import { REVISION } from "../harness/calls.ts";
import type { Target } from "../harness/comparison.ts";
import type { Server } from "../harness/server.ts";
import { SDK_INFO, serveEach, startSdk } from "./sdk.ts";

export function sdkGateway(upstream: Server): Promise<Target> {
  return startSdk(import.meta.url, `${upstream.origin}/mcp`);
}

/** On the low-level `Server`, which is the SDK's faster one and checks no arguments. */
async function serve(upstreamUrl: string): Promise<void> {
  const client = new Client(SDK_INFO, { versionNegotiation: { mode: { pin: REVISION } } });
  await client.connect(new StreamableHTTPClientTransport(new URL(upstreamUrl)));
  serveEach(() => {
    const server = new SdkServer(SDK_INFO, { capabilities: { tools: {} } });
    server.setRequestHandler("tools/list", () => client.listTools());
    server.setRequestHandler(
      "tools/call",
      ({ params }) => client.callTool({ name: params.name, arguments: params.arguments }),
    );
    return server;
  });
}

if (import.meta.main) await serve(Deno.args[0]);
