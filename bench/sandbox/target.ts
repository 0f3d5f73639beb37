/** Currant with functions that wait, spin or echo, on a public server that has many users. */
import type { Endpoint } from "../harness/calls.ts";
import { scratchFolder } from "../harness/folders.ts";
import type { Server } from "../harness/server.ts";
import { waitUntil } from "../harness/waiting.ts";
import { echo } from "../shop/echo.ts";
import { ECHO_SCHEMAS } from "../targets/currant-functions.ts";
import { CONNECTIONS } from "../targets/currant-gateway.ts";
import {
  ACCESS,
  addNode,
  asAdmin,
  configured,
  endpointFor,
  startCurrant,
} from "../targets/currant.ts";

const SETTINGS = "[functions]\nallow_private_addresses = true\n" +
  "[mcp_client]\nallow_private_addresses = true\n";

export interface SandboxTarget extends Server {
  users: Endpoint[];
}

function listHandlers({ origin }: Server): Record<string, string> {
  const url = `"${origin}/?ms=" + ms`;
  return {
    echo: String(echo),
    fetch: `async ({ ms }) => (await fetch(${url})).text()`,
    http_fetch: `({ ms }) => raisin.http.fetch(${url}).body`,
    call: `({ ms }) => raisin.functions.call("/mcp/remote/wait", { ms })`,
    call_async: `({ ms }) => raisin.functions.callAsync("/mcp/remote/wait", { ms })`,
    timer: `({ ms }) => new Promise((resolve) => setTimeout(resolve, ms))`,
    ten_fetches: `({ ms }) => Promise.all(Array.from({ length: 10 }, ` +
      `async () => (await fetch(${url})).text()))`,
    spin: `({ ms }) => { for (const end = Date.now() + ms; Date.now() < end;); }`,
  };
}

export async function startSandboxTarget(
  remote: Server,
  userCount: number,
): Promise<SandboxTarget> {
  const currant = await startCurrant(scratchFolder(), ...configured(SETTINGS));
  const connection = { slug: "remote", enabled: true, url: `${remote.origin}/mcp` };
  await asAdmin(currant, "POST", CONNECTIONS, connection);
  await waitUntil("the remote's tool is discovered", async () => {
    const view = await asAdmin<{ tool_count: number }>(currant, "GET", `${CONNECTIONS}/remote`);
    return view.tool_count > 0;
  });
  const handlers = listHandlers(remote);
  const network_policy = { http_enabled: true, allowed_urls: [remote.origin] };
  for (const [name, handler] of Object.entries(handlers)) {
    const properties = name === "echo" ? ECHO_SCHEMAS : { network_policy };
    await addNode(currant, `functions/${name}`, "raisin:Function", properties);
    const code = `export const handler = ${handler}`;
    await addNode(currant, `functions/${name}/index.js`, "raisin:Asset", { code });
  }
  const tools = Object.keys(handlers).map((name) => ({ function: `/${name}` }));
  const server = { name: "Benchmark", slug: "bench", public: true, tools };
  await addNode(currant, "mcp/bench", "raisin:McpServer", server);
  const permissions = [{ workspace: "functions", operations: ["execute"] }];
  await addNode(currant, `${ACCESS}/roles/caller`, "raisin:Role", { permissions });
  const users: Endpoint[] = [];
  for (let index = 0; index < userCount; index++) {
    await addNode(currant, `${ACCESS}/users/user-${index}`, "raisin:User", { roles: ["caller"] });
    users.push(await endpointFor(currant, `user-${index}`));
  }
  return { ...currant, users };
}
