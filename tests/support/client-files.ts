import { mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { withConnections } from "./connections.ts";
import { until } from "./currant.ts";
import { freshDatabase, ON_POSTGRES } from "./databases.ts";
import { spawnServe } from "./process.ts";

const ROOT = join(import.meta.dirname, "../..");

/** The entry that runs `@modelcontextprotocol/server-NAME`, at the version in the lock file. */
export function createNpmEntry(name, ...args) {
  const project = [`--config=${ROOT}/deno.json`, `--lock=${ROOT}/deno.lock`];
  const main = `@modelcontextprotocol/server-${name}/dist/index.js`;
  return { command: Deno.execPath(), args: ["run", "-A", "-q", ...project, main, ...args] };
}

/** A temporary directory and store, on which `serve --mcp-config` can be started repeatedly. */
export async function createGatewayProject() {
  const directory = await Deno.makeTempDir({ prefix: "currant-gateway-" });
  const database = ON_POSTGRES ? await freshDatabase() : undefined;
  const file = join(directory, ".cursor/mcp.json");

  function writeFile(path, content) {
    mkdirSync(dirname(join(directory, path)), { recursive: true });
    writeFileSync(join(directory, path), content);
    return join(directory, path);
  }

  const writeEntries = (mcpServers, path = ".cursor/mcp.json") =>
    writeFile(path, JSON.stringify({ mcpServers }));

  async function serve(args = ["--mcp-config", file], env = {}) {
    const store = database?.url ?? join(directory, "data");
    const app = withConnections(await spawnServe(store, args, env));
    return Object.assign(app, {
      // SIGKILL would leave its leases on PostgreSQL for the next start to wait out.
      [Symbol.asyncDispose]: () => app.kill("SIGTERM"),
      gatewayUrl: app.url + app.mcpPath("gateway"),
      /** Rewrites the watched file, and returns the summary that `serve` then prints. */
      editEntries(entries) {
        const offset = app.output().length;
        writeEntries(entries);
        const summary = () => /^Entries of .*\n( {2}.*\n)+/m.exec(app.output().slice(offset))?.[0];
        return until(summary, "the summary of a reload");
      },
    });
  }

  return {
    ...{ directory, file, writeFile, writeEntries, serve },
    async [Symbol.asyncDispose]() {
      await database?.drop();
      await Deno.remove(directory, { recursive: true });
    },
  };
}
