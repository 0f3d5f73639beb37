import { useEffect, useState } from "preact/hooks";
import type { ToolList } from "../../../connections/replies.ts";
import type { Job } from "../../../store/tables/connection-jobs.ts";
import { api, path } from "../api.ts";
import { Button, Switch } from "../components/buttons.ts";
import { confirmThen, Dialog, openDialog } from "../components/dialogs.ts";
import { SearchBox } from "../components/forms.ts";
import { Badge, Badges, count, Empty, Loaded, Notice, Time } from "../components/status.ts";
import { type Column, Table } from "../components/table.ts";
import { toast } from "../components/toasts.ts";
import { ToolTrial, type Trial } from "../components/tool-trial.ts";
import type { JsonObject } from "../components/value-fields.ts";
import { type Node, type NodePage, nodeUrl, queryUrl } from "../content/nodes.ts";
import { useApi } from "../loading.ts";
import { href, withQuery } from "../router.ts";
import { ui, type View } from "../view.ts";
import type { ConnectionProps } from "./connection.ts";

type Tool = ToolList["tools"][number];

const JOB_CHECK_MS = 200;
const STATES: Record<string, string> = {
  missing: "Gone from the remote",
  conflict: "Its name is taken",
};

function usersOf({ used_by }: Tool): string[] {
  return [
    ...used_by?.servers.map((server) => `server ${server}`) ?? [],
    ...used_by?.agents.map((agent) => `agent ${agent}`) ?? [],
  ];
}

/** Resolves once a discovery is over, and throws why if it failed. */
async function finished(url: string, job: string): Promise<void> {
  while (true) {
    const { status, error } = await api.get<Job>(url + path`/jobs/${job}`);
    if (status === "done") return;
    if (status === "failed") throw new Error(`The refresh failed. ${error ?? ""}`);
    await new Promise((resolve) => setTimeout(resolve, JOB_CHECK_MS));
  }
}

function TryDialog({ repo, tool }: { repo: string; tool: Tool }): View {
  const proxy = useApi<Node>(nodeUrl(repo, { workspace: "functions", path: tool.function_path }));
  async function call(input: JsonObject): Promise<Trial> {
    const reply = await api.post<Trial & { result?: unknown; error?: string }>(
      path`/api/functions/${repo}/${tool.function_name}/invoke`,
      { input },
    );
    const { result, error } = reply;
    const text = error ?? (typeof result === "string" ? result : JSON.stringify(result, null, 2));
    return { ...reply, failed: error !== undefined, text };
  }
  const trial = ({ properties: { description, input_schema } }: Node): View =>
    ui`${description && ui`<p class="soft">${String(description)}</p>`}
      <${ToolTrial} schema=${input_schema} call=${call} />`;
  return ui`<${Dialog} wide title=${tool.remote_name}><${Loaded} from=${proxy}>${trial}<//><//>`;
}

/** Forces only past the users that it has shown: with none shown, a new one still stops it. */
function askToPrune(tools: Tool[], prune: (force: boolean) => Promise<unknown>): void {
  const used = tools.filter((tool) => usersOf(tool).length > 0);
  const users = used.map((tool) =>
    ui`<li><code>${tool.remote_name}</code>: ${usersOf(tool).join(", ")}</li>`
  );
  const body = ui`<p>This deletes ${tools.map((tool) => tool.function_name).join(", ")}.</p>
    ${
    used.length > 0
      ? ui`<${Notice} tone="warn" title="Still in use"><ul>${users}</ul><//>`
      : ui`<p>No server or agent lists it by name.</p>`
  }`;
  const verb = used.length > 0 ? "Prune anyway" : "Prune";
  confirmThen(
    { title: `Prune ${count(tools.length, "tool")}?`, verb, body },
    () => prune(used.length > 0),
  );
}

export function Tools({ repo, connection, url, reload }: ConnectionProps): View {
  const list = useApi<ToolList>(`${url}/tools`);
  const [search, setSearch] = useState("");
  const tools = list.data?.tools ?? [];
  const proxies = useApi<NodePage>(
    tools.some(({ state, pending }) => state !== "conflict" && !pending)
      ? withQuery(queryUrl(repo, "functions"), {
        parent_path: `/mcp/${connection.slug}`,
        fields: "description",
        limit: 500,
      })
      : undefined,
  );
  useEffect(list.reload, [connection]);
  useEffect(proxies.reload, [list.data?.last_synced_at]);
  const descriptions = new Map(
    proxies.data?.nodes.map((node) => [node.path, node.properties.description]),
  );
  const toolUrl = (tool: Tool): string => url + path`/tools/${tool.remote_name}`;
  const changes = href(["connections", connection.slug, "changes"]);
  const missing = tools.filter(({ state }) => state === "missing");

  async function refresh(): Promise<void> {
    const { job_id } = await api.post<{ job_id: string }>(`${url}/refresh-tools`);
    await finished(url, job_id).finally(reload);
    toast("The tools are up to date.");
  }
  const pruneOne = (tool: Tool): void =>
    askToPrune([tool], (force) => api.delete(withQuery(toolUrl(tool), { force })).finally(reload));
  /** `force` is sent per tool, so it never covers one that went missing after the dialog opened. */
  async function deleteMissing(): Promise<void> {
    for (const tool of missing.filter((tool) => usersOf(tool).length > 0)) {
      await api.delete(withQuery(toolUrl(tool), { force: true }));
    }
    await api.post(`${url}/prune-tools`);
  }
  const pruneMissing = (): void => askToPrune(missing, () => deleteMissing().finally(reload));

  const columns: Column<Tool>[] = [
    {
      title: "Tool",
      cell: (tool) =>
        ui`<span class="row"><strong>${tool.remote_name}</strong>
          ${tool.pending && ui`<a class="badge warn" href=${changes}>Held for approval</a>`}
          ${tool.state !== "active" && ui`<${Badge} tone="warn">${STATES[tool.state]}<//>`}</span>
          <small class="clamp">${String(descriptions.get(tool.function_path) ?? "")}</small>`,
    },
    { title: "Function", kind: "wide", cell: (tool) => ui`<code>${tool.function_name}</code>` },
    {
      title: "Listed by name in",
      kind: "wide",
      cell: (tool) => ui`<${Badges} names=${usersOf(tool)} none="None" />`,
    },
    {
      title: "Actions",
      kind: "actions",
      cell: (tool) =>
        tool.state !== "active"
          ? ui`<${Button} tone="quiet" icon="trash" label="Prune ${tool.remote_name}" onClick=${() =>
            pruneOne(tool)} />`
          : ui`<${Button} tone="quiet" icon="play" label="Try ${tool.remote_name}" disabled=${!tool
            .enabled}
              onClick=${() => openDialog(ui`<${TryDialog} repo=${repo} tool=${tool} />`)} />
            <${Switch} on=${!tool.excluded} label="Offer ${tool.remote_name}"
              onChange=${(enabled: boolean) =>
            api.patch(toolUrl(tool), { enabled }).then(reload)} />`,
    },
  ];
  const empty = tools.length > 0 ? ui`<${Empty} title="No tool matches" />` : ui`
    <${Empty} icon="plug" title="No tools yet">They appear here once the connection is enabled and the remote has answered.<//>`;
  const table = ({ last_synced_at, skipped }: ToolList): View =>
    ui`${
      skipped &&
      ui`<${Notice} tone="warn" title="${count(skipped.length, "definition")} could not be used">
        <ul>${
        skipped.map((entry) => ui`<li>${Object.values(Object(entry)).join(": ")}</li>`)
      }</ul><//>`
    }
      <${Table} label="Tools" columns=${columns} empty=${empty} keyField="remote_name"
        rows=${
      tools.filter((tool) => tool.remote_name.toLowerCase().includes(search.toLowerCase()))
    } />
      ${
      last_synced_at && ui`<p class="soft">Last refreshed <${Time} at=${last_synced_at} />.</p>`
    }`;
  return ui`
    <div class="toolbar">
      <${SearchBox} label="Search tools" onSearch=${setSearch} />
      ${
    missing.length > 0 &&
    ui`<${Button} icon="trash" onClick=${pruneMissing}>Prune ${missing.length} missing<//>`
  }
      <${Button} icon="refresh" disabled=${!connection.enabled} onClick=${refresh}
        busy=${connection.state?.refresh === "discovering"}>Refresh<//>
    </div>
    <${Loaded} from=${list}>${table}<//>`;
}
