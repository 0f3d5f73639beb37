import { z } from "zod";
import type { Principal } from "../../access/principal.ts";
import type { Config } from "../../platform/config.ts";
import { CurrantError, invalid, quote } from "../../platform/errors.ts";
import { pacer } from "../../platform/pace.ts";
import { parse } from "../../platform/validation/schema.ts";
import { findCommand } from "../../upstreams/stdio/commands.ts";
import type { ConnectionAdmin } from "../admin.ts";
import { credentialSchema, type StaticCredentials } from "../credentials.ts";
import { getAddress, getOrigin } from "../definition.ts";
import { type Entry, parseClientFile } from "./client-file.ts";
import { type CommandTable, formatCommandTable } from "./command-toml.ts";
import { type Draft, draftStdio } from "./draft.ts";
import type { GetValue } from "./placeholders.ts";
import { planEntries, type PlannedEntry } from "./plan.ts";

export const importSchema = z.strictObject({
  /** The file, as it is. */
  text: z.string(),
  /** Of its placeholders, by name. The server's own environment is never read. */
  values: z.record(z.string(), z.string()).default({}),
  dry_run: z.boolean().default(false),
});

/** It holds no secret: of a URL only the origin, and of headers and placeholders only the names. */
export const importReportSchema = z.object({
  dry_run: z.boolean(),
  entries: z.array(z.object({
    name: z.string(),
    project: z.string().optional(),
    outcome: z.enum(["added", "exists", "skipped"]),
    reason: z.string().optional(),
    slug: z.string().optional(),
    origin: z.string().optional(),
    enabled: z.boolean().optional(),
    auth_kind: z.string().optional(),
    headers: z.array(z.string()).optional(),
    notes: z.array(z.string()).optional(),
    /** Of a stdio entry whose command the configuration does not define: the table to add. */
    command_toml: z.string().optional(),
    placeholders: z.array(z.string()),
    missing: z.array(z.string()),
  })),
});

export type ImportReport = z.output<typeof importReportSchema>;
export type ImportedEntry = ImportReport["entries"][number];
type Outcome = Omit<ImportedEntry, "name" | "placeholders" | "missing">;

interface ImportDependencies {
  config: Pick<Config, "commands">;
  connections: ConnectionAdmin;
  credentials: StaticCredentials;
}

/** A stdio entry's connection names the command that has its slug, and `table` defines that. */
export async function planImport(
  text: string,
  getValue: GetValue,
): Promise<(PlannedEntry & { table?: CommandTable & { name: string } })[]> {
  const tables = new Map<Entry, CommandTable & { name: string }>();
  return planEntries(await parseClientFile(text), {
    getValue,
    draftCommand(command, { entry, slug, placeholders }) {
      const table = formatCommandTable(slug, command, placeholders);
      tables.set(entry, { ...table, name: slug });
      const env_name = table.credentialVariable;
      const value = env_name && placeholders.fill(command.env.get(env_name)!);
      placeholders.requireValues();
      const body = { value, static_auth: { scheme: "env", env_name } };
      return draftStdio(slug, value ? parse(credentialSchema, body, `Its ${env_name}`) : undefined);
    },
  }).map((planned) => ({ ...planned, table: tables.get(planned.entry) }));
}

/** Adds a connection for each server in a client's file. It changes none that exists. */
export async function importConnections(
  { config, connections, credentials }: ImportDependencies,
  admin: Principal,
  repo: string,
  { text, values, dry_run }: z.output<typeof importSchema>,
): Promise<ImportReport> {
  async function add({ settings, credential }: Draft): Promise<void> {
    const { slug, enabled } = settings;
    // Until it has its credential, it must not dial and be refused.
    await connections.create(admin, repo, { ...settings, enabled: enabled && !credential });
    if (!credential) return;
    try {
      await credentials.set(repo, slug, credential);
      await connections.update(admin, repo, slug, { enabled });
    } catch (error) {
      await connections.remove(admin, repo, slug, false);
      throw error;
    }
  }

  async function importDraft(draft: Draft): Promise<Outcome> {
    const { settings, settings: { slug, url, enabled, auth_kind }, notes } = draft;
    const address = getAddress(settings);
    const origin = getOrigin(address);
    try {
      const existing = await connections.find(repo, slug);
      if (existing) {
        if (!existing.invalid && await connections.hasUrl(existing, address)) {
          return { outcome: "exists", slug, origin };
        }
        throw invalid(
          `The connection ${quote(slug)} has another URL or command, and is left as it is.`,
        );
      }
      if (!dry_run) await add(draft);
      else if (url) await connections.vet(url);
      const headers = draft.headers.map(([name]) => name);
      return { outcome: "added", slug, origin, enabled, auth_kind, headers, notes };
    } catch (error) {
      if (!(error instanceof CurrantError) || error.status >= 500) throw error;
      return { outcome: "skipped", reason: error.message };
    }
  }

  const entries: ImportedEntry[] = [];
  const pace = pacer();
  const valuesByName = new Map(Object.entries(values));
  for (const planned of await planImport(text, (name) => valuesByName.get(name))) {
    const { entry: { name, project }, placeholders, missing, draft, reason, table } = planned;
    const outcome: Outcome = table && !findCommand(config.commands, table.name)
      ? {
        outcome: "skipped",
        reason: `It runs over stdio, and the configuration has no [commands.${table.name}].`,
        command_toml: table.toml,
        notes: table.notes,
      }
      : draft
      ? await importDraft(draft)
      : { outcome: "skipped", reason };
    entries.push({ name, project, placeholders, missing, ...outcome });
    await pace();
  }
  return { dry_run, entries };
}
