import { path } from "../api.ts";
import { Snippet } from "../components/buttons.ts";
import { Card, Facts, PageHeader, PageLinks } from "../components/layout.ts";
import { Loaded, Notice } from "../components/status.ts";
import { nodeHref } from "../content/nodes.ts";
import { useApi } from "../loading.ts";
import { href } from "../router.ts";
import { ui, type View } from "../view.ts";
import { ClientSetup } from "./client-setup.ts";
import { audienceOf, type Server, Standing } from "./server.ts";
import { Tools } from "./tools.ts";

function links(page: string, names: string[] = []): View {
  return names.length > 0 && ui`<${PageLinks} page=${page} names=${names} />`;
}

function Problems({ error, warnings }: Server): View {
  if (error !== undefined) {
    return ui`<${Notice} tone="bad" title="This server does not load"><p>${error}</p>
      <p>Every request to it fails with this cause until its definition is mended.</p><//>`;
  }
  return warnings.length > 0 && ui`<${Notice} tone="warn" title="Some tools cannot be reached">
    <ul>${warnings.map((warning) => ui`<li>${warning}</li>`)}</ul><//>`;
}

export function ServerDetail(
  { repo, slug, user }: { repo: string; slug: string; user: string },
): View {
  const url = path`/api/mcp-servers/${repo}/${slug}`;
  const loading = useApi<Server>(url);
  const server = loading.data;
  const page = (server: Server): View =>
    ui`<${Problems} ...${server} />
      <div class="columns">
        <${Card} title="Endpoint">
          <${Snippet} text=${server.url} what="the URL" />
          <${Facts} facts=${{
      "Open to": audienceOf(server),
      Version: server.version,
      "Rate limit": server.rate_limit && `${server.rate_limit.per_minute} a minute for each caller`,
      "Tool search": server.tool_search &&
        ui`Clients list only <code>find_tools</code> and <code>call_tool</code>, which reach the tools below.`,
      Workspaces: links("content", server.workspaces),
      Connections: links("connections", server.connections),
    }} />
        <//>
        <${ClientSetup} server=${server} />
      </div>
      ${server.error === undefined && ui`<${Tools} repo=${repo} url=${url} user=${user} />`}`;
  return ui`
    <${PageHeader} title=${server?.name ?? slug} trail=${[{
    label: "Servers",
    href: href(["servers"]),
  }]}
      badges=${server && ui`<${Standing} server=${server} />`}
      about=${server?.instructions && ui`<span class="clamp">${server.instructions}</span>`}>
      ${
    server &&
    ui`<a class="button" href=${
      nodeHref({ workspace: "mcp", path: server.path })
    }>Edit definition</a>`
  }
    <//>
    <${Loaded} from=${loading}>${page}<//>`;
}
