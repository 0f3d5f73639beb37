import { fileURLToPath } from "node:url";
import { CONNECTIONS, withConnections } from "./connections.ts";
import { startCurrant, until } from "./currant.ts";

const FIXTURE = fileURLToPath(new URL("stdio-server.js", import.meta.url));

/** The `run` of the fixture server. */
export function buildFixtureArgv(...args) {
  return [Deno.execPath(), "run", "-A", "--no-config", "--quiet", FIXTURE, ...args];
}

/** Adds helpers for stdio connections to a running Currant. */
export function withStdio(app) {
  return Object.assign(withConnections(app), {
    /** Creates an enabled connection to the command of the same name, and does not wait for it. */
    async saveStdio(slug, settings = {}) {
      const stdio = { slug, transport: "stdio", command: slug, enabled: true };
      await app.ok("POST", CONNECTIONS, { ...stdio, ...settings });
      return app.connection(slug);
    },
    async serveStdio(slug, settings, server) {
      await app.saveStdio(slug, settings);
      return app.exposeStdio(slug, server);
    },
    /** Waits for discovery, and creates a server `slug` that offers the connection's tools. */
    async exposeStdio(slug, server = {}) {
      const connection = app.connection(slug);
      await until(async () => (await connection.listing()).last_synced_at, `${slug}'s discovery`);
      await app.server(slug, { connections: [{ slug }], ...server });
      const call = (tool, args = {}, token) =>
        app.call(slug, `${slug}__${tool.replaceAll("_", "-")}`, args, token);
      return { ...connection, call };
    },
    listProcesses: async (query = "") =>
      (await app.ok("GET", `/api/actors?kind=process&${query}`)).actors,
    /** Waits until the process of `caller` is in `state`, and returns the actor's detail. */
    async waitForProcess(caller, state) {
      const { id } = await until(
        async () => (await app.listProcesses(`state=${state}`)).find((p) => p.caller === caller),
        `the process of ${caller} to be ${state}`,
      );
      return app.ok("GET", `/api/actors/${id}`);
    },
  });
}

/** Starts Currant with the fixture server as the command `fixture`, which `command` extends. */
export async function startWithFixture(command = {}, mcp_client = {}) {
  const commands = { fixture: { run: buildFixtureArgv(), ...command } };
  return withStdio(await startCurrant({ commands, mcp_client }));
}
