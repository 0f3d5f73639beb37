/** Google's MCP Toolbox for Databases, with a SQL statement for each tool. */
import { dirname, join } from "node:path";
import { stringify } from "yaml";
import { installPeer } from "../harness/npm.ts";
import { HOST, startServer } from "../harness/server.ts";
import { PRAGMAS, SQL_TOOLS, sqlShop } from "../shop/sql.ts";
import type { Shop } from "../shop/workloads.ts";

const VERSION = "1.12.0";

function configuration(file: string): string {
  // Toolbox hands `database` to the modernc.org/sqlite driver, which runs each `_pragma`.
  const pragmas = Object.entries(PRAGMAS).map(([name, value]) => `_pragma=${name}(${value})`);
  const database = `${file}?${pragmas.join("&")}`;
  const tools = Object.entries(SQL_TOOLS).map(([name, { parameters, statement }]) => ({
    kind: "tool",
    name,
    type: "sqlite-sql",
    source: "shop",
    description: name,
    parameters: parameters.map((name) => ({ name, type: "string", description: name })),
    statement,
  }));
  const source = { kind: "source", name: "shop", type: "sqlite", database };
  return [source, ...tools].map((document) => stringify(document)).join("---\n");
}

export async function toolboxShop(size: number): Promise<Shop> {
  const installed = await installPeer("@toolbox-sdk/server-linux-x64", VERSION);
  const file = await sqlShop(size);
  const config = join(dirname(file), "tools.yaml");
  await Deno.writeTextFile(config, configuration(file));
  const server = await startServer({
    command: (port) => [
      join(installed, "bin", "toolbox"),
      ...["--config", config, "--address", HOST, "--port", port],
      // At its default level it logs every request, which the other targets do not.
      ...["--log-level", "ERROR", "--disable-version-check", "--disable-reload"],
    ],
    readyPath: "/healthz",
  });
  return { ...server, endpoint: { url: `${server.origin}/mcp` }, size, propertiesAsText: true };
}
