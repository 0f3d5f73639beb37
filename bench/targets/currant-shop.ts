/** The shop on Currant, behind a bearer key and a grant whose condition runs for every row. */
import { type Endpoint, send } from "../harness/calls.ts";
import type { Server } from "../harness/server.ts";
import { SHELF_TYPE, TEAM, WORKSPACE } from "../shop/rows.ts";
import { storedShop } from "../shop/store.ts";
import { getNode, type Shop } from "../shop/workloads.ts";
import { addNode, configured, expose, startCurrant } from "./currant.ts";

const DATA = {
  workspaces: [WORKSPACE],
  operations: ["get_node", "query_nodes", "list_children", "search_nodes", "create_node"],
};

const GRANT = {
  workspace: WORKSPACE,
  path: "**",
  operations: ["read", "create"],
  condition: "node.status == 'published' && auth.groups.contains(node.team)",
};

/** Every measured row passes the condition, so only a refusal can show that the rules are on. */
async function proveGuarded(currant: Server, endpoint: Endpoint): Promise<void> {
  await addNode(currant, `${WORKSPACE}/draft`, SHELF_TYPE, { status: "draft", team: TEAM });
  const keyless = await send({ url: endpoint.url }, getNode, { path: "/draft" });
  await keyless.body?.cancel();
  if (keyless.status !== 401) throw new Error(`A call with no key got HTTP ${keyless.status}.`);
  const reply = await (await send(endpoint, getNode, { path: "/draft" })).json();
  if (!reply.result?.isError) {
    throw new Error(`A node outside the grant was not refused: ${JSON.stringify(reply)}`);
  }
}

export async function currantShop(size: number, stored = storedShop, toml = ""): Promise<Shop> {
  const currant = await startCurrant(await stored(size), ...configured(toml));
  const exposure = { server: { data: DATA }, group: TEAM, permissions: [GRANT] };
  const endpoint = await expose(currant, exposure);
  await proveGuarded(currant, endpoint);
  return { ...currant, endpoint, size };
}
