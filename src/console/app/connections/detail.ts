import { useEffect, useState } from "preact/hooks";
import type { TestReport } from "../../../connections/replies.ts";
import { LiveChart } from "../actors/live-chart.ts";
import { api, path } from "../api.ts";
import { Button, Switch } from "../components/buttons.ts";
import { Card, Facts, type Link, PageHeader, PageLinks, Tabs } from "../components/layout.ts";
import { count, Loaded, Notice, Time } from "../components/status.ts";
import { toast } from "../components/toasts.ts";
import { nodeHref } from "../content/nodes.ts";
import { useApi, useReloadOn } from "../loading.ts";
import { href, withQuery } from "../router.ts";
import type { Server } from "../servers/server.ts";
import { ui, type View } from "../view.ts";
import { Changes } from "./changes.ts";
import {
  type Connection,
  type ConnectionProps,
  connectionUrl,
  describeAddress,
  type InvalidConnection,
  Standing,
} from "./connection.ts";
import { Credentials } from "./credentials.ts";
import { Diagnosis, TestSuccess } from "./diagnosis.ts";
import { People } from "./people.ts";
import { Processes } from "./processes.ts";
import { DeleteConnection, Settings } from "./settings.ts";
import { Tools } from "./tools.ts";

const RELOAD_MS = 200;

const actorIdOf = (repo: string, slug: string): string => `connection:${repo}/${slug}`;
const trail = (): Link[] => [{ label: "Connections", href: href(["connections"]) }];

function every(seconds: number): string {
  const [unit, size] = ([["day", 86_400], ["hour", 3600], ["minute", 60]] as const)
    .find(([, size]) => seconds % size === 0) ?? ["second", 1];
  return `Every ${seconds === size ? unit : count(seconds / size, unit)}`;
}

/** The servers that take tools from a connection. */
function OfferedBy({ repo, slug }: { repo: string; slug: string }): View {
  const servers = useApi<{ servers: Server[] }>(path`/api/mcp-servers/${repo}`).data?.servers
    .filter(({ connections }) => connections?.includes(slug));
  if (servers?.length === 0) return ui`No <a href=${href(["servers"])}>server</a> yet`;
  return ui`<${PageLinks} page="servers" names=${servers?.map((server) => server.slug) ?? []} />`;
}

function Overview(props: ConnectionProps): View {
  const { slug, health, protocol_version, tool_count, refresh_policy: policy } = props.connection;
  const facts = {
    Checked: health.checked_at ? ui`<${Time} at=${health.checked_at} />` : "Never",
    Protocol: protocol_version ?? "Not known yet",
    Tools: ui`<a href=${href(["connections", slug, "tools"])}>${tool_count} discovered</a>`,
    Refresh: (policy.mode === "manual" ? "When asked" : every(policy.interval_secs)) +
      (policy.notifications ? ", and when the remote announces a change" : ""),
    "Offered by": ui`<${OfferedBy} repo=${props.repo} slug=${slug} />`,
  };
  return ui`
    <div class="columns">
      <${Card} title="Health"><${Facts} facts=${facts} /><//>
      <${Credentials} ...${props} />
    </div>
    ${props.connection.identity === "user" && ui`<${People} ...${props} />`}
    ${props.connection.transport === "stdio" && ui`<${Processes} ...${props} />`}
    <${LiveChart} actorId=${actorIdOf(props.repo, slug)} />`;
}

const TABS = new Map([
  ["", { label: "Overview", view: Overview }],
  ["tools", { label: "Tools", view: Tools }],
  ["changes", { label: "Changes", view: Changes }],
  ["settings", { label: "Settings", view: Settings }],
]);

function Working({ tab = "", ...props }: ConnectionProps & { tab?: string }): View {
  const { connection, url, reload } = props;
  const [report, setReport] = useState<TestReport>();
  const failing = connection.health.error_code !== undefined;
  useEffect(() => void (failing && report?.reachable && setReport(undefined)), [failing]);
  async function test(): Promise<void> {
    const outcome = await api.post<TestReport>(`${url}/test`);
    if (!outcome.reachable) toast("The test failed.", "bad");
    setReport(outcome);
    reload();
  }
  const current = TABS.get(tab) ?? TABS.get("")!;
  const tabs = [...TABS].map(([name, { label }]) => ({
    label,
    href: href(["connections", connection.slug, name]),
  }));
  return ui`
    <${PageHeader} title=${connection.title} trail=${trail()} about="${connection.slug} · ${
    describeAddress(connection)
  }"
      badges=${ui`<${Standing} connection=${connection} />`}>
      <label class="row switch-label">
        <${Switch} on=${connection.enabled} label="Enabled"
          onChange=${(enabled: boolean) => api.patch(url, { enabled }).then(reload)} />Enabled
      </label>
      <${Button} icon="activity" onClick=${test}>Test<//>
    <//>
    <${Diagnosis} ...${props} tested=${report !== undefined} />
    ${report && ui`<${TestSuccess} report=${report} />`}
    <${Tabs} label="Views of the connection" tabs=${tabs} current=${current.label} />
    <${current.view} ...${props} />`;
}

function Invalid({ slug, error, url }: InvalidConnection & { url: string }): View {
  const node = nodeHref({ workspace: "raisin:system", path: `/mcp-connections/${slug}` });
  return ui`
    <${PageHeader} title=${slug} trail=${trail()}><${DeleteConnection} slug=${slug} url=${url} /><//>
    <${Notice} tone="bad" title="Its settings are not valid"
      actions=${ui`<a class="button" href=${node}>Edit its node</a>`}>${error}<//>`;
}

export function ConnectionDetail(
  { repo, slug, tab }: { repo: string; slug: string; tab?: string },
): View {
  const url = connectionUrl(repo, slug);
  const loading = useApi<Connection | InvalidConnection>(url);
  useReloadOn(
    withQuery("/api/actors/events", { id: actorIdOf(repo, slug) }),
    loading.reload,
    RELOAD_MS,
  );
  const page = (connection: Connection | InvalidConnection): View =>
    connection.invalid
      ? ui`<${Invalid} ...${connection} url=${url} />`
      : ui`<${Working} repo=${repo} connection=${connection} url=${url} reload=${loading.reload} tab=${tab} />`;
  return ui`${
    loading.error && !loading.data && ui`<${PageHeader} title=${slug} trail=${trail()} />`
  }
    <${Loaded} from=${loading}>${page}<//>`;
}
