import { resolve } from "node:path";
import {
  type ImportedEntry,
  importReportSchema,
  planImport,
} from "../../../src/connections/import/importer.ts";
import { getProjectDirectory, LocalValues, suggestValueSource } from "../../client-files/values.ts";
import { defineCommand } from "../../command.ts";
import { API_FLAGS, openApi } from "../../connections/api.ts";
import { report } from "../../connections/reports.ts";
import { INPUTS_FLAG } from "../../settings.ts";
import { inert, table } from "../../terminal.ts";

/** The file's text, and only the values that its connections and tables need. */
async function readRequest(
  file: string,
  inputs: string | undefined,
): Promise<{ text: string; values: Record<string, string> }> {
  const localValues = new LocalValues(inputs);
  const text = localValues.readText(file);
  const values = new Map<string, string>();
  await planImport(text, (name) => {
    const value = localValues.getValue(name, getProjectDirectory(resolve(file)));
    if (value !== undefined) values.set(name, value);
    return value;
  });
  return { text, values: Object.fromEntries(values) };
}

function describeEntry(entry: ImportedEntry): string {
  const { outcome, reason, origin, headers = [], placeholders, missing, notes = [] } = entry;
  if (outcome === "exists") return `${origin}. Left as it is.`;
  if (outcome === "skipped") return reason + suggestValueSource(missing);
  const facts = [
    origin,
    headers.length > 0 && `sends ${headers.join(" and ")}`,
    placeholders.length > 0 && `reads ${placeholders.join(" and ")}`,
    entry.auth_kind === "oauth" && "needs login",
    !entry.enabled && "disabled",
  ];
  return [`${facts.filter(Boolean).join(", ")}.`, ...notes].join(" ");
}

function describeCommands(entries: ImportedEntry[], file: string): string[] {
  const tables = entries.flatMap(({ command_toml, notes = [] }) =>
    command_toml ? ["", ...notes.map((note) => `# ${note}`), ...command_toml.split("\n")] : []
  );
  if (tables.length === 0) return [];
  return [
    "",
    `# To run the stdio servers, either use \`currant serve --mcp-config ${file}\`,`,
    "# or add these tables to currant.toml, restart the server, and import again.",
    ...tables,
  ].map(inert);
}

export default defineCommand({
  usage: "FILE",
  flags: {
    "dry-run": { help: "Say what would be added, and change nothing" },
    ...INPUTS_FLAG,
    ...API_FLAGS,
  },
  async run([file], flags) {
    const body = { ...await readRequest(file, flags.inputs), dry_run: flags["dry-run"] };
    const reply = await (await openApi(flags)).ask(importReportSchema, "POST", "/import", body);
    if (reply.entries.length === 0) return report(flags.json, reply, ["The file has no servers."]);
    const rows = reply.entries.map((entry) => [
      entry.project ? `${entry.name} (${entry.project})` : entry.name,
      reply.dry_run && entry.outcome === "added" ? "to add" : entry.outcome,
      entry.slug ?? "",
      describeEntry(entry),
    ]);
    const added = reply.entries.some(({ outcome }) => outcome === "added");
    return report(flags.json, reply, [
      table([["ENTRY", "OUTCOME", "SLUG", "DETAIL"], ...rows]),
      reply.dry_run || !added
        ? "\nNothing was changed."
        : "\nNext: `currant connections list` shows their health, and which need `login`.",
      ...describeCommands(reply.entries, file),
    ]);
  },
});
