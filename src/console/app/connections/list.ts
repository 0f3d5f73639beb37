import { usePicture } from "../actors/picture.ts";
import { api, path } from "../api.ts";
import { Button } from "../components/buttons.ts";
import { FormDialog, openDialog } from "../components/dialogs.ts";
import { Field, SearchBox, type Values } from "../components/forms.ts";
import { PageHeader, Tabs } from "../components/layout.ts";
import { Empty, Loaded, Time } from "../components/status.ts";
import { type Column, Table, usePaged } from "../components/table.ts";
import { useReloadOn } from "../loading.ts";
import { href, navigate, setQuery } from "../router.ts";
import { ui, type View } from "../view.ts";
import {
  AUTH_KINDS,
  type Connection,
  describeAddress,
  type InvalidConnection,
  Standing,
} from "./connection.ts";
import { ImportConnections } from "./import.ts";
import { AddressFields, readAddress } from "./settings.ts";

type Row = Connection | InvalidConnection;

interface Listing {
  connections: Row[];
  counts: { total: number; failing: number };
  next_cursor?: string;
}

const RELOAD_MS = 1000;

function nameCell(row: Row): View {
  const cause = row.invalid ? row.error : row.enabled && row.health.error;
  return ui`<a href=${href(["connections", row.slug])}>${row.invalid ? row.slug : row.title}</a>
    ${!row.invalid && ui`<small>${describeAddress(row)}</small>`}
    ${cause && ui`<small class="error clamp">${cause}</small>`}`;
}

const COLUMNS: Column<Row>[] = [
  { title: "Connection", cell: nameCell },
  { title: "Status", cell: (row) => ui`<${Standing} connection=${row} />` },
  { title: "Sign-in", kind: "wide", cell: (row) => !row.invalid && AUTH_KINDS[row.auth_kind] },
  { title: "Tools", kind: "wide", cell: (row) => !row.invalid && row.tool_count },
  {
    title: "Checked",
    kind: "wide",
    cell: (row) =>
      !row.invalid && row.health.checked_at && ui`<${Time} at=${row.health.checked_at} />`,
  },
];

function AddConnection({ repo }: { repo: string }): View {
  async function add(values: Values): Promise<void> {
    const { slug, title } = values;
    const settings = { slug, title: title || undefined, ...readAddress(values), enabled: true };
    await api.post(path`/api/mcp-connections/${repo}`, settings);
    navigate(href(["connections", slug]));
  }
  return ui`
    <${FormDialog} title="Add a connection" submit="Add" onSubmit=${add}>
      <${Field} name="slug" label="Slug" required placeholder="linear"
        hint="Starts the name of each of its tools, and cannot change." />
      <${AddressFields} />
    <//>`;
}

export function ConnectionList({ repo, query }: { repo: string; query: URLSearchParams }): View {
  const [q, status] = [query.get("q") ?? "", query.get("status") ?? ""];
  const list = usePaged<Listing>(path`/api/mcp-connections/${repo}`, { q, status });
  usePicture("connection");
  useReloadOn("/api/actors/events?kind=connection", list.reload, RELOAD_MS);
  const add = ui`<${Button} tone="primary" icon="plus"
    onClick=${() => openDialog(ui`<${AddConnection} repo=${repo} />`)}>Add connection<//>`;
  const importing = ui`<${ImportConnections} repo=${repo} onImported=${list.reload} />`;
  const counts = list.data?.counts;
  const tabs = [
    ["", `All${counts ? ` (${counts.total})` : ""}`],
    ["failing", `Failing${counts ? ` (${counts.failing})` : ""}`],
    ["disabled", "Disabled"],
  ].map(([status, label]) => ({ status, label, href: href(["connections"], { q, status }) }));
  const empty = counts?.total === 0
    ? ui`<${Empty} icon="plug" title="No connections yet" action=${add}>
        Connect a remote MCP server, and its tools can be offered by your servers and called by your functions.<//>`
    : ui`<${Empty} title=${
      status === "failing" && !q ? "Nothing is failing" : "No connection matches"
    } />`;
  const table = ({ connections }: Listing): View =>
    ui`<${Table} label="Connections" columns=${COLUMNS} rows=${connections}
      keyField="slug" paging=${list.paging} empty=${empty} />`;
  return ui`
    <${PageHeader} title="Connections" about="Remote MCP servers whose tools Currant calls.">
      <${Button} icon="file" onClick=${() => openDialog(importing)}>Import<//>${add}<//>
    <${Tabs} label="Status" tabs=${tabs} current=${
    tabs.find((tab) => tab.status === status)?.label
  } />
    <div class="toolbar">
      <${SearchBox} label="Search by name or URL" value=${q} onSearch=${(q: string) =>
    setQuery({ q })} />
    </div>
    <${Loaded} from=${list}>${table}<//>`;
}
