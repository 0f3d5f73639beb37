/** Reads the files of `serve --mcp-config`. It opens no store, so cli/permissions.ts can call it. */
import { resolve } from "node:path";
import { parseEnv } from "node:util";
import { parseClientFile } from "../../src/connections/import/client-file.ts";
import { draftStdio } from "../../src/connections/import/draft.ts";
import type { CommandEndpoint } from "../../src/connections/import/entry.ts";
import {
  type Placeholders,
  replacePlaceholders,
} from "../../src/connections/import/placeholders.ts";
import {
  claimSlug,
  planEntries,
  type PlannedEntry,
  type SourcedEntry,
} from "../../src/connections/import/plan.ts";
import { type Command, commandSchema, type Config } from "../../src/platform/config.ts";
import { CurrantError } from "../../src/platform/errors.ts";
import { parse } from "../../src/platform/validation/schema.ts";
import {
  getProjectDirectory,
  isUserFile,
  LocalValues,
  resolvePath,
  suggestValueSource,
} from "./values.ts";

type FileEntry = SourcedEntry & { file: string };

export interface LoadOptions {
  paths: string[];
  /** The value of `--inputs`. */
  inputs?: string;
  /** The names of the configuration's own commands, which no entry replaces. */
  reservedNames: string[];
}

export interface ClientFiles {
  options: LoadOptions;
  /** Absolute, and in the order given. */
  files: string[];
  entries: PlannedEntry[];
  commands: Map<string, Command>;
  /** The origins of the remote entries. */
  origins: string[];
  /** The variables and files that were read. */
  sources: Pick<LocalValues, "variables" | "paths">;
}

async function readEntries(file: string, values: LocalValues): Promise<FileEntry[]> {
  const text = values.readText(file);
  try {
    return (await parseClientFile(text)).map((entry) => ({ ...entry, file }));
  } catch (error) {
    if (!(error instanceof CurrantError)) throw error;
    throw new CurrantError("CONFIG_INVALID", `Cannot read ${file}: ${error.message}`);
  }
}

function getEntryDirectory({ file, project }: FileEntry): string {
  return project ?? getProjectDirectory(file);
}

function resolveCommand(
  { run, env, envFile, cwd }: CommandEndpoint,
  entry: FileEntry,
  placeholders: Placeholders,
  values: LocalValues,
): Command {
  const directory = getEntryDirectory(entry);
  const fillPath = (path: string): string => resolve(directory, placeholders.fill(path));
  const fileVariables = envFile ? parseEnv(values.readText(fillPath(envFile))) : {};
  const variables = new Map(Object.entries(fileVariables));
  for (const [name, template] of env) {
    const value = placeholders.fill(template);
    // An optional variable that is unset stays unset.
    if (value !== "" || template === "") variables.set(name, value);
  }
  // A shell or bridge expands its own `${VAR}`, and so keeps the value out of the process list.
  const fillArgument = (word: string): string =>
    replacePlaceholders(word, (name, _, source) => {
      const isDeferred = variables.has(name) && source === `\${${name}}` &&
        variables.get(name) !== values.getValue(name, directory);
      return isDeferred ? source : placeholders.fill(source);
    });
  const isProjectEntry = entry.project !== undefined || !isUserFile(entry.file);
  const command = {
    run: run.map(fillArgument),
    env: Object.fromEntries(variables),
    cwd: cwd ? fillPath(cwd) : isProjectEntry ? directory : undefined,
  };
  placeholders.requireValues();
  return parse(commandSchema, command, "It is malformed");
}

/** Throws if a file cannot be read or parsed. An entry that cannot be used has a `reason`. */
export async function loadClientFiles(options: LoadOptions): Promise<ClientFiles> {
  const { paths, inputs, reservedNames } = options;
  const files = [...new Set(paths.map((path) => resolvePath(path)))];
  const values = new LocalValues(inputs);
  const fileEntries = await Promise.all(files.map((file) => readEntries(file, values)));
  const commands = new Map<string, Command>();
  const usedNames = new Set(reservedNames);
  const entries = planEntries(fileEntries.flat(), {
    getValue: (name, entry) => values.getValue(name, getEntryDirectory(entry)),
    draftCommand(endpoint, { entry, slug, placeholders }) {
      const name = claimSlug(slug, usedNames);
      commands.set(name, resolveCommand(endpoint, entry, placeholders, values));
      return draftStdio(name);
    },
  }).map((planned) =>
    planned.draft
      ? planned
      : { ...planned, reason: planned.reason + suggestValueSource(planned.missing) }
  );
  const origins = entries.flatMap(({ draft }) =>
    URL.parse(draft?.settings.url ?? "")?.origin ?? []
  );
  return { options, files, entries, commands, origins, sources: values };
}

/** Adds what `next` defines to `config`, in place, and removes what `previous` added. */
export function applyClientFiles(config: Config, next: ClientFiles, previous?: ClientFiles): void {
  for (const name of previous?.commands.keys() ?? []) delete config.commands[name];
  Object.assign(config.commands, Object.fromEntries(next.commands));
  config.sourceFiles = [...new Set([...config.sourceFiles ?? [], ...next.sources.paths])];
  const origins = config.mcp_client.private_origins;
  origins.splice(origins.length - (previous?.origins.length ?? 0), Infinity, ...next.origins);
}
