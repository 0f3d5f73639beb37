/** Reads a client's file, and the values of its placeholders, on this machine. */
import { basename, dirname, relative, resolve, sep } from "node:path";
import { FILE_PREFIX, INPUT_PREFIX } from "../../src/connections/import/placeholders.ts";
import { invalid, messageOf } from "../../src/platform/errors.ts";
import { typedText } from "../../src/platform/typed-text.ts";
import { UsageError } from "../command.ts";

function getHomeDirectory(): string {
  return resolve(Deno.env.get("HOME") ?? ".");
}

/** It expands `~`, which a shell leaves in `--mcp-config=~/mcp.json`. */
export function resolvePath(path: string, directory = "."): string {
  return resolve(directory, path.replace(/^~(?=\/)/, getHomeDirectory));
}

/** Whether `file` is a client's user-wide file, such as `~/.cursor/mcp.json`, and not a project's. */
export function isUserFile(file: string): boolean {
  return /^(\.[^./]|Library\/)(?!.*\/\.)/.test(relative(getHomeDirectory(), file));
}

/** What `${workspaceFolder}` and relative paths in `file` mean: `P` for `P/.vscode/mcp.json`. */
export function getProjectDirectory(file: string): string {
  if (isUserFile(file)) return getHomeDirectory();
  const directory = dirname(file);
  return basename(directory).startsWith(".") ? dirname(directory) : directory;
}

/** The variable that holds each input, by the name of its placeholder. */
function parseInputVariables(list: string | undefined): Map<string, string> {
  return new Map(
    list?.split(",").map((pair) => {
      const [, id, variable] = /^(.+)=(\w+)$/.exec(pair.trim()) ?? [];
      // The pair is not repeated, since it may hold the value, given by mistake.
      if (!id) throw new UsageError("--inputs takes ID=VARIABLE, with the name of a variable.");
      return [INPUT_PREFIX + id, variable];
    }),
  );
}

/** The advice for an entry whose placeholders `missing` have no value, with a leading space. */
export function suggestValueSource(missing: string[]): string {
  if (missing.some((name) => name.startsWith(INPUT_PREFIX))) return " Use --inputs ID=VARIABLE.";
  return missing.some(isOwnVariable) ? " Variables named CURRANT_… are never read." : "";
}

function isOwnVariable(name: string): boolean {
  return /^CURRANT_/i.test(name);
}

/** Records what it reads, from which the server's permissions are computed. */
export class LocalValues {
  readonly variables = new Set<string>();
  readonly paths = new Set<string>();
  readonly #inputVariables: Map<string, string>;
  readonly #environment = new Map(Object.entries(Deno.env.toObject()));

  /** `inputs` is the value of `--inputs`. */
  constructor(inputs: string | undefined) {
    this.#inputVariables = parseInputVariables(inputs);
  }

  readText(path: string): string {
    this.paths.add(path);
    try {
      return typedText(Deno.readFileSync(path));
    } catch (error) {
      throw invalid(`Cannot read ${path}: ${messageOf(error).replace(/: readfile '.*$/s, ".")}`);
    }
  }

  /** The value of the placeholder `name`, in the project at `directory`. */
  getValue(name: string, directory: string): string | undefined {
    if (name.startsWith(FILE_PREFIX)) {
      return this.readText(resolvePath(name.slice(FILE_PREFIX.length), directory)).trim();
    }
    switch (name) {
      case "workspaceFolder":
        return directory;
      case "workspaceFolderBasename":
        return basename(directory);
      case "userHome":
        return getHomeDirectory();
      case "pathSeparator":
      case "/":
        return sep;
    }
    const variable = this.#inputVariables.get(name) ?? name;
    if (isOwnVariable(name) || !/^\w+$/.test(variable)) return undefined;
    this.variables.add(variable);
    return this.#environment.get(variable);
  }
}
