import { useState } from "preact/hooks";
import { Snippet } from "../components/buttons.ts";
import { Field } from "../components/forms.ts";
import { Card } from "../components/layout.ts";
import { ui, type View } from "../view.ts";
import type { Server } from "./server.ts";

const json = (value: unknown): string => JSON.stringify(value, null, 2);
const shellWord = (text: string): string =>
  /^[\w.:/-]+$/.test(text) ? text : `'${text.replaceAll("'", `'\\''`)}'`;

type Headers = { Authorization: string } | undefined;

const CLIENTS: Record<string, (server: Server, headers: Headers) => string> = {
  "Claude Code": ({ slug, url }, headers) =>
    `claude mcp add --transport http ${shellWord(slug)} ${shellWord(url)}` +
    (headers ? ` --header "Authorization: ${headers.Authorization}"` : ""),
  "Cursor (.cursor/mcp.json)": ({ slug, url }, headers) =>
    json({ mcpServers: { [slug]: { url, headers } } }),
  "VS Code (.vscode/mcp.json)": ({ slug, url }, headers) =>
    json({ servers: { [slug]: { type: "http", url, headers } } }),
  curl: ({ url }, headers) =>
    [
      `curl ${shellWord(url)}`,
      ...headers ? [`-H "Authorization: ${headers.Authorization}"`] : [],
      `-H "Content-Type: application/json"`,
      `-d '{"jsonrpc":"2.0","id":1,"method":"tools/list"}'`,
    ].join(" \\\n  "),
};

/** What to paste into a client, so that it reaches `server`. */
export function ClientSetup({ server }: { server: Server }): View {
  const names = Object.keys(CLIENTS);
  const [client, setClient] = useState(names[0]);
  const [credential, setCredential] = useState(server.public ? "none" : "key");
  const credentials = { key: "An API key", none: server.public ? "None" : "Sign in by OAuth" };
  const headers = credential === "key" ? { Authorization: "Bearer YOUR_KEY" } : undefined;
  return ui`
    <${Card} title="Connect a client">
      <div class="fields">
        <${Field} name="client" label="Client" onChange=${setClient}
          options=${Object.fromEntries(names.map((name) => [name, name]))} />
        <${Field} name="credential" label="Credential" options=${credentials} value=${credential} onChange=${setCredential} />
      </div>
      <${Snippet} text=${CLIENTS[client](server, headers)} what="the configuration" />
    <//>`;
}
