/** What the soaked server holds: one MCP server with data tools, functions and five upstreams. */
import type { Server } from "../../../bench/harness/server.ts";
import { waitUntil } from "../../../bench/harness/waiting.ts";
import { CONNECTIONS } from "../../../bench/targets/currant-gateway.ts";
import { addNode, asAdmin, expose, REPO } from "../../../bench/targets/currant.ts";
import { GREEDY_WORKSPACE } from "./greedy.ts";
import { consent, REMOTE_SLUGS, type Remotes } from "./remotes.ts";
import { STDIO_SLUGS } from "./stdio.ts";

export const SLUGS = [...REMOTE_SLUGS, ...STDIO_SLUGS];
export const WORKSPACE = "ledger";

export const FUNCTIONS = {
  stamp: `export const handler = ({ path, value }) =>
    raisin.nodes.updateProperty("${WORKSPACE}", path, "value", value);`,
  relay: `export const handler = ({ slug, ...order }) =>
    raisin.functions.call("/mcp/" + slug + "/read", order);`,
};

/** Needed again whenever a kill falls between a token's rotation and its commit. */
export async function signInUnlessAuthorized(currant: Server): Promise<boolean> {
  const vault = `${CONNECTIONS}/vault`;
  const { state } = await asAdmin<{ state?: { auth: string } }>(currant, "GET", vault);
  if (!["unauthorized", "expired"].includes(state?.auth ?? "")) return false;
  const { auth_url } = await asAdmin<{ auth_url: string }>(currant, "POST", `${vault}/oauth/start`);
  await (await fetch(await consent(auth_url))).text();
  return true;
}

/** Gives the headers of the user who does the work. */
export async function setUp(currant: Server, { urls }: Remotes): Promise<Record<string, string>> {
  await asAdmin(currant, "PUT", `/api/workspaces/${REPO}/${WORKSPACE}`, {});
  for (const [name, code] of Object.entries(FUNCTIONS)) {
    await addNode(currant, `functions/${name}`, "raisin:Function", { mcp: { enabled: true } });
    await addNode(currant, `functions/${name}/index.js`, "raisin:Asset", { code });
  }
  for (const slug of SLUGS) {
    await asAdmin(currant, "POST", CONNECTIONS, {
      slug,
      ...slug in urls ? { url: urls[slug] } : { transport: "stdio", command: slug },
      enabled: true,
      auth_kind: slug === "vault" ? "oauth" : "none",
      refresh_policy: { notifications: slug !== "vault", call_timeout_ms: 5000 },
    });
    await waitUntil(`the tools of ${slug} are discovered`, async () => {
      if (slug === "vault") await signInUnlessAuthorized(currant);
      const view = await asAdmin<{ tool_count: number }>(currant, "GET", `${CONNECTIONS}/${slug}`);
      return view.tool_count > 0;
    });
  }
  const operations = ["get", "create", "update", "delete"].map((verb) => `${verb}_node`)
    .concat("query_nodes", "search_nodes");
  const { headers } = await expose(currant, {
    server: {
      connections: SLUGS,
      data: { workspaces: [WORKSPACE, GREEDY_WORKSPACE], operations, resources: true },
    },
    group: "workers",
    permissions: [
      { workspace: WORKSPACE, operations: ["create", "read", "update", "delete"] },
      { workspace: GREEDY_WORKSPACE, operations: ["read"] },
      { workspace: "functions", operations: ["execute"] },
    ],
  });
  return headers!;
}
