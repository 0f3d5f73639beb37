/** Gateways in front of one stdio server. Each gets a 2025-11-25 session, and listens on loopback. */
import { join } from "node:path";
import { STDIO_COMMAND } from "../gateway/stdio-server.ts";
import { openSession } from "../harness/calls.ts";
import type { Target } from "../harness/comparison.ts";
import { installProgram } from "../harness/conda.ts";
import { scratchFolder } from "../harness/folders.ts";
import { installPeer } from "../harness/npm.ts";
import { HOST, startServer } from "../harness/server.ts";
import { exposeConnection, startConnecting } from "./currant-gateway.ts";

function installNode(): Promise<string> {
  return installProgram("nodejs", "24", "node");
}

export async function startCurrantStdio(): Promise<Target> {
  const toml = `[commands.upstream]\nrun = ${JSON.stringify(STDIO_COMMAND)}\n`;
  const currant = await startConnecting(scratchFolder(), toml);
  const { url, headers } = await exposeConnection(currant, {
    transport: "stdio",
    command: "upstream",
  });
  return { ...currant, endpoint: await openSession(url, headers) };
}

/** Without `--stateful`, it starts a process for each request. */
export async function startSupergateway(): Promise<Target> {
  const program = join(await installPeer("supergateway", "4.5.0"), "dist", "index.js");
  const node = await installNode();
  const server = await startServer({
    command: (port) => [
      ...[node, program, "--stdio", STDIO_COMMAND.map((word) => `'${word}'`).join(" ")],
      ...["--outputTransport", "streamableHttp", "--stateful", "--logLevel", "none"],
      ...["--host", HOST, "--port", port, "--healthEndpoint", "/health"],
    ],
    readyPath: "/health",
    keepsStdinOpen: true,
  });
  return { ...server, endpoint: await openSession(`${server.origin}/mcp`) };
}

/** Its key check and its rate limit are off. */
export async function startMcphub(): Promise<Target> {
  const program = join(await installPeer("@samanhappy/mcphub", "1.4.5"), "bin", "cli.js");
  const node = await installNode();
  const [[command, ...args], directory] = [STDIO_COMMAND, scratchFolder()];
  const settingsPath = join(directory, "mcp_settings.json");
  const settings = {
    mcpServers: { upstream: { command, args } },
    systemConfig: { routing: { enableBearerAuth: false } },
  };
  await Deno.writeTextFile(settingsPath, JSON.stringify(settings));
  const server = await startServer({
    command: (port) => ["env", `PORT=${port}`, node, program],
    readyPath: "/health",
    env: {
      MCPHUB_HOST: HOST,
      MCPHUB_SETTING_PATH: settingsPath,
      MCPHUB_DATA_DIR: directory,
      DISABLE_UPDATE_CHECK: "true",
      MCP_RATE_LIMIT_MAX: "0",
    },
  });
  return { ...server, endpoint: await openSession(`${server.origin}/mcp/upstream`) };
}
