/** Currant with each kind of tool that takes or returns megabytes, and two callers. */
import type { Endpoint } from "../harness/calls.ts";
import { scratchFolder } from "../harness/folders.ts";
import type { Server } from "../harness/server.ts";
import { waitUntil } from "../harness/waiting.ts";
import { CONNECTIONS, startConnecting } from "../targets/currant-gateway.ts";
import { ACCESS, addNode, asAdmin, endpointFor, expose, REPO } from "../targets/currant.ts";
import { STDIO_COMMAND } from "./remote.ts";

export interface MemoryTarget extends Server {
  caller: Endpoint;
  otherCaller: Endpoint;
}

const FUNCTION_CODE = `function run({ bytes }) { return "x".repeat(bytes); }`;

/** Each connection's tool is offered under its slug. `other` leads to `otherRemote`. */
export async function startMemoryTarget(
  remote: Server,
  otherRemote: Server,
): Promise<MemoryTarget> {
  const toml = `[commands.text]\nrun = ${JSON.stringify(STDIO_COMMAND)}\nsandbox = false\n`;
  const currant = await startConnecting(scratchFolder(), toml);
  const connections = {
    json: { url: `${remote.origin}/json` },
    stream: { url: `${remote.origin}/stream` },
    sse: { url: `${remote.origin}/sse` },
    stdio: { transport: "stdio", command: "text" },
    other: { url: `${otherRemote.origin}/json` },
  };
  await Promise.all(
    Object.entries(connections).map(async ([slug, settings]) => {
      await asAdmin(currant, "POST", CONNECTIONS, { slug, enabled: true, ...settings });
      await waitUntil(`the tools of ${slug} are discovered`, async () => {
        const view = await asAdmin<{ tool_count: number }>(
          currant,
          "GET",
          `${CONNECTIONS}/${slug}`,
        );
        return view.tool_count > 0;
      });
    }),
  );
  await asAdmin(currant, "PUT", `/api/workspaces/${REPO}/files`, {});
  await addNode(currant, "functions/repeat", "raisin:Function", { entry_file: "index.js:run" });
  await addNode(currant, "functions/repeat/index.js", "raisin:Asset", { code: FUNCTION_CODE });
  const proxies = Object.keys(connections).map((name) => ({ function: `/mcp/${name}/text`, name }));
  const caller = await expose(currant, {
    server: {
      data: { workspaces: ["files"], operations: ["get_node", "create_node"], resources: true },
      tools: [...proxies, { function: "/repeat" }],
    },
    group: "callers",
    permissions: [
      { workspace: "files", operations: ["read", "create"] },
      { workspace: "functions", operations: ["execute"] },
    ],
  });
  await addNode(currant, `${ACCESS}/users/bob`, "raisin:User", { groups: ["callers"] });
  return { ...currant, caller, otherCaller: await endpointFor(currant, "bob") };
}
