/** Currant as a user runs it: the `serve` command with default settings, set up over REST. */
import { randomBytes } from "node:crypto";
import { join } from "node:path";
import type { Endpoint } from "../harness/calls.ts";
import { scratchFolder } from "../harness/folders.ts";
import { type Server, startServer } from "../harness/server.ts";

export const CURRANT: string = join(import.meta.dirname!, "../../bin/currant");

export const REPO = "default";
export const BRANCH = "main";

export const ACCESS = "raisin:access_control";
export const ADMIN_TOKEN = crypto.randomUUID();

export const MASTER_KEY: string = randomBytes(32).toString("hex");

/** The flags that give a server these lines as its configuration file. */
export function configured(toml: string): string[] {
  const file = join(scratchFolder(), "currant.toml");
  Deno.writeTextFileSync(file, toml);
  return ["--config", file];
}

/** `store` is a data folder or a PostgreSQL URL. */
export function startCurrant(store: string, ...args: string[]): Promise<Server> {
  const shared = store.startsWith("postgres://");
  const place = shared ? [] : ["--data", store];
  return startServer({
    command: (port) => [CURRANT, "serve", "--port", port, ...place, ...args],
    readyPath: "/readyz",
    env: {
      CURRANT_ADMIN_TOKEN: ADMIN_TOKEN,
      ...(shared && { CURRANT_DATABASE_URL: store, CURRANT_MASTER_KEY: MASTER_KEY }),
    },
  });
}

export async function asAdmin<T>(
  currant: Server,
  method: string,
  path: string,
  body?: unknown,
): Promise<T> {
  const response = await fetch(currant.origin + path, {
    method,
    headers: { "Authorization": `Bearer ${ADMIN_TOKEN}`, "Content-Type": "application/json" },
    body: JSON.stringify(body),
  });
  const text = await response.text();
  if (response.ok) return text && JSON.parse(text);
  throw new Error(`${method} ${path} gave ${response.status}: ${text}`);
}

export async function listActors<State>(
  currant: Server,
  kind: string,
): Promise<{ state: State }[]> {
  const actors = [];
  for (let cursor: string | undefined = "0"; cursor !== undefined;) {
    const page: { actors: { state: State }[]; next_cursor?: string } = await asAdmin(
      currant,
      "GET",
      `/api/actors?kind=${kind}&limit=1000&cursor=${cursor}`,
    );
    actors.push(...page.actors);
    cursor = page.next_cursor;
  }
  return actors;
}

/** `address` is a workspace followed by a path. */
export function nodeUrl(address: string): string {
  return `/api/repository/${REPO}/${BRANCH}/head/${address}`;
}

export async function addNode(
  currant: Server,
  address: string,
  node_type: string,
  properties: object,
): Promise<void> {
  await asAdmin(currant, "POST", nodeUrl(address), { node_type, properties });
}

export interface Exposure {
  /** The server node's `data` or `tools`. */
  server: object;
  /** The caller's one group, and what its role allows. */
  group: string;
  permissions: object[];
}

/** Declares a scoped MCP server and a user who may open it, and gives that user's way in. */
export async function expose(currant: Server, exposure: Exposure): Promise<Endpoint> {
  const { server, group, permissions } = exposure;
  await addNode(currant, `${ACCESS}/roles/caller`, "raisin:Role", { permissions });
  await addNode(currant, `${ACCESS}/groups/${group}`, "raisin:Group", { roles: ["caller"] });
  await addNode(currant, `${ACCESS}/users/ann`, "raisin:User", { groups: [group] });
  const identity = { name: "Benchmark", slug: "bench", scopes: ["caller"] };
  await addNode(currant, "mcp/bench", "raisin:McpServer", { ...identity, ...server });
  return endpointFor(currant, "ann");
}

/** The way in to the server that `expose` declared, with a new key of `user`'s. */
export async function endpointFor(currant: Server, user: string): Promise<Endpoint> {
  const key = await asAdmin<{ token: string }>(currant, "POST", `/api/keys/${REPO}`, { user });
  return {
    url: `${currant.origin}/mcp/${REPO}/${BRANCH}/bench`,
    headers: { Authorization: `Bearer ${key.token}` },
  };
}
