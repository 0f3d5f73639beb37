import type { AuditPage, Entry } from "../../../audit/entry.ts";
import { path } from "../api.ts";
import { Button, Snippet } from "../components/buttons.ts";
import { Dialog, openDialog } from "../components/dialogs.ts";
import { Field } from "../components/forms.ts";
import { Facts, PageHeader, Tabs } from "../components/layout.ts";
import { Badge, count, Empty, Loaded, Time, type Tone } from "../components/status.ts";
import { type Column, Table, usePaged } from "../components/table.ts";
import { useApi } from "../loading.ts";
import { href, type Route, setQuery } from "../router.ts";
import { ui, type View } from "../view.ts";

const KINDS: Record<Entry["kind"], string> = {
  write: "Write",
  function: "Function call",
  proxy: "Proxied call",
  input: "Request for input",
  read: "Read",
  admin: "Admin action",
  sign_in: "Sign-in",
  access: "Turned away",
};

const OUTCOMES: Record<Entry["outcome"], [label: string, tone: Tone]> = {
  ok: ["OK", "good"],
  error: ["Error", "bad"],
  denied: ["Denied", "warn"],
  rate_limited: ["Rate limited", "warn"],
  cancelled: ["Cancelled", "neutral"],
};

const TYPED = { user: "User", server: "Server", name: "Tool or route" };
const CHOSEN = {
  kind: ["Kind", { "": "Any", ...KINDS }],
  outcome: ["Outcome", {
    "": "Any",
    ...Object.fromEntries(Object.entries(OUTCOMES).map(([key, [label]]) => [key, label])),
  }],
} as const;

function OutcomeBadge({ outcome }: Entry): View {
  const [label, tone] = OUTCOMES[outcome];
  return ui`<${Badge} tone=${tone}>${label}<//>`;
}

function durationOf({ duration_ms }: Entry): string {
  return `${duration_ms.toLocaleString("en", { maximumFractionDigits: 1 })}\u00a0ms`;
}

function EntryDialog({ entry }: { entry: Entry }): View {
  const facts = {
    Time: entry.at,
    User: entry.user,
    "Tried by": entry.acting_admin,
    Credential: entry.credential,
    Client: entry.client,
    Address: entry.address,
    Kind: KINDS[entry.kind],
    Server: entry.server,
    Branch: entry.branch,
    Target: entry.target,
    Outcome: ui`<${OutcomeBadge} ...${entry} />`,
    Error: entry.error,
    Duration: durationOf(entry),
    "Request id": entry.request_id,
  };
  const args = entry.arguments !== undefined &&
    ui`<${Snippet} text=${JSON.stringify(entry.arguments, null, 2)} what="the arguments" />`;
  return ui`<${Dialog} title=${entry.name} wide><${Facts} facts=${facts} />${args}<//>`;
}

const COLUMNS: Column<Entry>[] = [
  { title: "When", kind: "wide", cell: ({ at }) => ui`<${Time} at=${at} />` },
  {
    title: "Who",
    cell: ({ user, client }) => ui`${user}<small class="clamp">${client}</small>`,
  },
  {
    title: "What",
    cell: (entry) =>
      entry.count
        ? `${count(entry.count, "more refusal")}, not listed`
        : ui`${entry.name}<small class="clamp">${
          [KINDS[entry.kind], entry.server, entry.target].filter(Boolean).join(" · ")
        }</small>`,
  },
  { title: "Outcome", cell: (entry) => ui`<${OutcomeBadge} ...${entry} />` },
  { title: "Took", kind: "wide", cell: durationOf },
  {
    title: "Actions",
    kind: "actions",
    cell: (entry) =>
      ui`<${Button} tone="quiet" icon="info" label="Details of ${entry.name}"
        onClick=${() => openDialog(ui`<${EntryDialog} entry=${entry} />`)} />`,
  },
];

function Filters({ query }: { query: URLSearchParams }): View {
  const field = (name: string, label: string, options?: object): View =>
    ui`<${Field} name=${name} label=${label} options=${options} value=${query.get(name) ?? ""}
      onChange=${(value: string) => setQuery({ [name]: value.trim() })} />`;
  return ui`<div class="filters" role="search">
    ${Object.entries(TYPED).map(([name, label]) => field(name, label))}
    ${Object.entries(CHOSEN).map(([name, [label, options]]) => field(name, label, options))}
  </div>`;
}

export default function Audit({ repo, path: [scope], query }: Route): View {
  const session = useApi<{ user?: string }>("/api/console/session").data;
  const whole = scope === "global";
  const list = usePaged<AuditPage>(
    whole ? "/api/audit" : path`/api/audit/${repo}`,
    Object.fromEntries(query),
  );
  const tabs = [
    { label: "This repository", href: href(["audit"]) },
    { label: "Outside any repository", href: href(["audit", "global"]) },
  ];
  const empty = query.size > 0
    ? ui`<${Empty} title="No entry matches">A filter must match the whole value.<//>`
    : ui`<${Empty} icon="list" title="Nothing has been recorded" />`;
  const table = ({ entries }: AuditPage): View =>
    ui`<${Table} label="Audit entries" columns=${COLUMNS} rows=${entries} empty=${empty}
      keyField="id" paging=${list.paging} />`;
  return ui`
    <${PageHeader} title="Audit" about="Who did what, and how it ended. The newest comes first.">
      <${Button} icon="refresh" onClick=${list.reload}>Refresh<//>
    <//>
    ${
    session && !session.user &&
    ui`<${Tabs} label="Scope" tabs=${tabs} current=${tabs[Number(whole)].label} />`
  }
    <${Filters} key=${scope} query=${query} />
    <${Loaded} from=${list}>${table}<//>`;
}
