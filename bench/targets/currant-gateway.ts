/** Currant in front of a remote server, whose tools it re-exports to a caller with a key. */
import { RESULT_BYTES } from "../gateway/upstream.ts";
import type { Endpoint } from "../harness/calls.ts";
import type { Target } from "../harness/comparison.ts";
import { scratchFolder } from "../harness/folders.ts";
import type { Server } from "../harness/server.ts";
import { waitUntil } from "../harness/waiting.ts";
import { asAdmin, configured, expose, REPO, startCurrant } from "./currant.ts";

export const CONNECTIONS = `/api/mcp-connections/${REPO}`;

/** The one setting that is not the default lets it reach a remote on loopback. */
export function startConnecting(data: string, toml = ""): Promise<Server> {
  return startCurrant(data, ...configured(`[mcp_client]\nallow_private_addresses = true\n${toml}`));
}

export async function currantGateway(upstream: Server, toml = ""): Promise<Target> {
  const currant = await startConnecting(scratchFolder(), toml);
  return {
    ...currant,
    endpoint: await exposeConnection(currant, { url: `${upstream.origin}/mcp` }),
  };
}

/** Creates the connection `upstream`, and a server that offers its tools under their own names. */
export async function exposeConnection(currant: Server, settings: object): Promise<Endpoint> {
  await asAdmin(currant, "POST", CONNECTIONS, { slug: "upstream", enabled: true, ...settings });
  await waitUntil("the upstream's tools are discovered", async () => {
    const view = await asAdmin<{ tool_count: number }>(currant, "GET", `${CONNECTIONS}/upstream`);
    return view.tool_count > 0;
  });
  const tools = Object.keys(RESULT_BYTES)
    .map((name) => ({ function: `/mcp/upstream/${name}`, name }));
  return expose(currant, { server: { tools }, group: "callers", permissions: [] });
}

export async function withRemoteKey(gateway: Target): Promise<Target> {
  const value = `sk-${crypto.randomUUID()}`;
  await asAdmin(gateway, "PUT", `${CONNECTIONS}/upstream/credential`, { value });
  return gateway;
}
