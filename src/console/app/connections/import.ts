import { useState } from "preact/hooks";
import type { ImportedEntry, ImportReport } from "../../../connections/import/importer.ts";
import { api, path } from "../api.ts";
import { Button, Snippet } from "../components/buttons.ts";
import { closeDialog, Dialog, FormDialog, openDialog } from "../components/dialogs.ts";
import { Field, type Values } from "../components/forms.ts";
import { Badge, Empty, type Tone } from "../components/status.ts";
import { type Column, Table } from "../components/table.ts";
import { ui, type View } from "../view.ts";

interface ImportProps {
  repo: string;
  onImported(): void;
}

const OUTCOMES: Record<ImportedEntry["outcome"], [Tone, string]> = {
  added: ["good", "Added"],
  exists: ["neutral", "Exists"],
  skipped: ["warn", "Skipped"],
};

function send(
  repo: string,
  body: { text: string; values?: Values; dry_run?: boolean },
): Promise<ImportReport> {
  return api.post<ImportReport>(path`/api/mcp-connections/${repo}/import`, body);
}

function renderEntryCell(entry: ImportedEntry): View {
  const { name, project, slug, origin, headers = [], enabled, reason, notes = [] } = entry;
  const facts = [
    `${slug} at ${origin}`,
    headers.length > 0 && `sends ${headers.join(" and ")}`,
    enabled === false && "disabled",
  ];
  const detail = [reason ?? `${facts.filter(Boolean).join(", ")}.`, ...notes].join(" ");
  return ui`<strong>${name}</strong>${project && ui` <span class="soft">in ${project}</span>`}
    <small>${detail}</small>`;
}

function Entries({ dry_run, entries }: ImportReport): View {
  const columns: Column<ImportedEntry>[] = [{ title: "Entry", cell: renderEntryCell }, {
    title: "Outcome",
    cell({ outcome, missing, command_toml }) {
      const [tone, text] = OUTCOMES[outcome];
      const needsValue = missing.length > 0 && !command_toml;
      const planned = outcome === "added" ? "To add" : needsValue ? "Needs a value" : text;
      return ui`<${Badge} tone=${tone}>${dry_run ? planned : text}<//>`;
    },
  }];
  const toml = entries.flatMap(({ command_toml }) => command_toml ?? []).join("\n\n");
  const commands = ui`<p class="soft">Only the operator defines a command. Add these tables to
    currant.toml, restart the server, and import again.</p>
    <${Snippet} text=${toml} what="the commands" />`;
  return ui`<${Table} label="Entries" columns=${columns} rows=${entries}
    empty=${ui`<${Empty} title="The file has no servers" />`} />${toml && commands}`;
}

function Review(
  { repo, onImported, text, plan }: ImportProps & { text: string; plan: ImportReport },
): View {
  async function run(values: Values): Promise<void> {
    const report = await send(repo, { text, values });
    onImported();
    openDialog(ui`<${Dialog} wide title="Import finished"><${Entries} ...${report} />
      <div class="form-actions"><${Button} tone="primary" onClick=${closeDialog}>Done<//></div><//>`);
  }
  const importable = plan.entries.filter(({ command_toml }) => !command_toml);
  const fields = [...new Set(importable.flatMap(({ missing }) => missing))]
    .map((name) => ui`<${Field} name=${name} label=${name} type="password" />`);
  return ui`<${FormDialog} wide title="Review the import" submit="Import" onSubmit=${run}>
    <${Entries} ...${plan} />
    ${
    fields.length > 0 &&
    ui`<p class="soft">Give the values of the file's placeholders. An entry that lacks one is skipped.</p>
      <div class="fields">${fields}</div>`
  }
  <//>`;
}

/** Takes a client's file, shows what it would add, and asks for what its placeholders stand for. */
export function ImportConnections(props: ImportProps): View {
  const [chosen, setChosen] = useState(false);
  async function review({ file, pasted }: Values): Promise<void> {
    const text = chosen ? await (file as unknown as File).text() : pasted;
    const plan = await send(props.repo, { text, dry_run: true });
    openDialog(ui`<${Review} ...${props} text=${text} plan=${plan} />`);
  }
  return ui`<${FormDialog} wide title="Import connections" submit="Review" onSubmit=${review}>
    <${Field} name="file" label="File" type="file" onChange=${(name: string) =>
    setChosen(name !== "")}
      hint="The MCP settings of Claude, Cursor, VS Code, Codex or another client, such as mcp.json." />
    ${!chosen && ui`<${Field} name="pasted" label="Or paste it" type="code" rows="10" />`}
  <//>`;
}
