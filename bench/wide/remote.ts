import { startUpstream } from "../gateway/upstream.ts";
import type { Endpoint } from "../harness/calls.ts";
import { scratchFolder } from "../harness/folders.ts";
import type { Server } from "../harness/server.ts";
import { waitUntil } from "../harness/waiting.ts";
import { CONNECTIONS, startConnecting } from "../targets/currant-gateway.ts";
import { addNode, asAdmin, expose, nodeUrl, REPO } from "../targets/currant.ts";
import { callTool, holding, request } from "./clients.ts";
import type { Area, Stopwatch } from "./stopwatch.ts";

const REMOTE = `${CONNECTIONS}/remote`;
/** The tools that the upstream always has. */
const FIXED = 2;
const INPUT = { tag: "wide" };
const CALL = { name: "remote__small", arguments: INPUT };

interface Held {
  remote_name: string;
  schema_hash: string;
}

async function inspecting(currant: Server, size: number, watch: Stopwatch): Promise<void> {
  const servers = `/api/mcp-servers/${REPO}`;
  await watch.pages({
    "its connection": REMOTE,
    "mcp-servers": servers,
    "a server": `${servers}/bench`,
  });
  await watch.often(
    "GET a server's tools",
    () => holding(size, "tools", asAdmin(currant, "GET", `${servers}/bench/tools?user=ann`)),
  );
  await watch.often(
    "POST a server's call",
    () => asAdmin(currant, "POST", `${servers}/bench/call?user=ann`, CALL),
  );
}

async function searching(currant: Server, ann: Endpoint, watch: Stopwatch): Promise<void> {
  await asAdmin(currant, "PATCH", nodeUrl("mcp/bench"), { properties: { tool_search: true } });
  const find = (): Promise<void> =>
    holding(5, "tools", callTool(ann, "find_tools", { query: "bytes of text" }));
  await watch.once("first find_tools", find);
  await watch.often("find_tools", find);
  await watch.often(
    "call_tool",
    () => request(ann, "tools/call", { name: "call_tool", arguments: CALL }),
  );
}

async function approving(currant: Server, count: number, watch: Stopwatch): Promise<void> {
  const changes = (): Promise<{ pending: Held[] }> => asAdmin(currant, "GET", `${REMOTE}/changes`);
  await watch.often("GET changes", () => holding(count, "pending", changes()));
  await watch.command("connections changes", "remote");
  const [first, ...others] = (await changes()).pending;
  await watch.command("connections approve", "remote", first.remote_name, first.schema_hash);
  await watch.often("POST approve", (run) => {
    const { remote_name, schema_hash } = others[run];
    return asAdmin(currant, "POST", `${REMOTE}/tools/${remote_name}/approve`, { schema_hash });
  });
}

export const remote: Area = {
  unit: "remote tools",
  sizes: [50, 500, 5000],
  async run(size, stopwatch): Promise<void> {
    await using upstream = await startUpstream();
    await using currant = await startConnecting(scratchFolder());
    const watch = stopwatch.watching(currant);
    const admin = <T>(method: string, path: string, body?: object): Promise<T> =>
      asAdmin(currant, method, path, body);
    async function finish(started: Promise<{ job_id: string }>): Promise<void> {
      const job = `${REMOTE}/jobs/${(await started).job_id}`;
      await waitUntil(
        "the discovery is done",
        async () => (await admin<{ status: string }>("GET", job)).status === "done",
        10,
      );
    }
    const discover = (): Promise<void> => finish(admin("POST", `${REMOTE}/refresh-tools`));
    const urlFor = (count: number): string => `${upstream.origin}/many/${count - FIXED}`;

    const refresh_policy = { on_save: false, mode: "manual" };
    await admin("POST", CONNECTIONS, {
      slug: "remote",
      url: urlFor(size),
      enabled: true,
      refresh_policy,
    });
    await watch.once("first discovery", discover);
    await watch.once("discovery with no change", discover);
    const ann = await expose(currant, {
      server: { connections: ["remote"] },
      group: "staff",
      permissions: [],
    });
    const list = (): Promise<void> => holding(size, "tools", request(ann, "tools/list"));
    const call = (): Promise<unknown> => request(ann, "tools/call", CALL);
    await watch.once("first tools/list", list);
    await watch.often("tools/list", list);
    await watch.often("tools/call after an unrelated edit", async (run) => {
      await addNode(currant, `functions/folder-${run}`, "raisin:Folder", {});
      await call();
    });
    await watch.often("GET tools", () => holding(size, "tools", admin("GET", `${REMOTE}/tools`)));
    await watch.once("POST test", () => holding(size, "tools", admin("POST", `${REMOTE}/test`)));
    await watch.often(
      "REST invoke by name",
      () => admin("POST", `/api/functions/${REPO}/remote__small/invoke`, { input: INPUT }),
    );
    for (const verb of ["tools", "test", "refresh"]) {
      await watch.command(`connections ${verb}`, "remote");
    }
    await inspecting(currant, size, watch);
    await searching(currant, ann, watch);
    await watch.once(
      "switch a tool off",
      () => finish(admin("PATCH", `${REMOTE}/tools/tool-0`, { enabled: false })),
    );
    await admin("PATCH", REMOTE, { url: urlFor(size / 2) });
    await watch.once("discovery with half gone", discover);
    const gone = size / 2;
    await watch.once("prune one", () => admin("DELETE", `${REMOTE}/tools/tool-${gone}`));
    await watch.once(
      "prune the rest",
      () => holding(gone - 1, "pruned", admin("POST", `${REMOTE}/prune-tools?force=true`)),
    );
    await admin("PATCH", REMOTE, { url: urlFor(size), tool_approval: "pinned" });
    await watch.once("discovery with half held", discover);
    await approving(currant, gone, watch);
    await watch.once("delete the connection", () => admin("DELETE", `${REMOTE}?force=true`));
  },
};
