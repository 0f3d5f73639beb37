/**
 * Prints the permissions that `currant serve ARGUMENT…` needs, one Deno flag a line, for
 * bin/currant. The server cannot narrow its own: Deno revokes a grant whole or not at all.
 */
import { existsSync, realpathSync, statSync } from "node:fs";
import { basename, dirname, join, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { LOCATORS } from "../src/functions/sandbox/locators.ts";
import { PROXY_VARIABLES } from "../src/platform/egress/proxy-variables.ts";
import { listCredentialFiles } from "../src/store/postgres/credential-files.ts";
import { getSocketPath } from "../src/store/postgres/socket-path.ts";
import { listTlsFiles, usesSystemRoots } from "../src/store/postgres/tls.ts";
import { INHERITED_VARIABLES, LAUNCHER } from "../src/upstreams/stdio/environment.ts";
import { asksForHelp, parseWords, reportFailure } from "./command-line.ts";
import { DEFAULT_FILE, loadServeConfig, SERVE } from "./settings.ts";

interface Needs {
  read: string[];
  /** These are read too. */
  write: string[];
  env: string[];
  ffi?: boolean;
  /** Whether the operating system's CA certificates are read. */
  systemRoots?: boolean;
}

/** The threads' modules and the console's files, and the folder that holds every npm package. */
const PROGRAM = [
  new URL("../src", import.meta.url),
  new URL("../..", import.meta.resolve("zod")),
].map((url) => fileURLToPath(url));

const VARIABLES = ["CURRANT_*", "OTEL_*", "NO_COLOR", ...LOCATORS]
  .concat(PROXY_VARIABLES.flatMap((name) => [name, name.toLowerCase()]));

/** A package is read by its real path, and an archive is watched through its folder. */
function packagePaths(path: string, watch = false): string[] {
  if (!existsSync(path)) return [path];
  const real = realpathSync(path);
  return [path, watch && !statSync(real).isDirectory() ? dirname(real) : real];
}

/** `node:sqlite` loads an extension only where `ffi` is granted for every library. */
function sqliteNeeds(dataDir: string): Needs {
  return { read: [], write: [dataDir], env: [], ffi: true };
}

/** What the `pg` driver opens: TLS files, the password file, and a Unix socket. */
function postgresNeeds(databaseUrl: string): Needs {
  const url = new URL(databaseUrl);
  const socketPath = getSocketPath(url);
  return {
    read: [...listTlsFiles(url.searchParams), ...listCredentialFiles(databaseUrl)],
    write: socketPath ? [socketPath] : [],
    systemRoots: usesSystemRoots(url.searchParams),
    env: ["PG*", "USER"],
  };
}

/** A flag cannot spell a comma, nor our output a line break, so the folder above stands in. */
function spellable(path: string): string {
  return /[,\n]/.test(path) ? spellable(dirname(path)) : path;
}

/** `path` without symbolic links. Its last segments need not exist yet. */
function resolveLinks(path: string): string {
  return existsSync(path) ? realpathSync(path) : join(resolveLinks(dirname(path)), basename(path));
}

/** With no path, a flag would grant every one. */
function grant(permission: string, paths: string[]): string[] {
  const scope = new Set(paths.map((path) => spellable(resolve(path))));
  return scope.size > 0 ? [`--allow-${permission}=${[...scope].join(",")}`] : [];
}

async function permissionsOf(words: string[]): Promise<string[]> {
  // The rest look unset, as libraries probe for variables of their own and would stop if refused.
  const environment = (names: string[]): string[] => [
    `--allow-env=${[...VARIABLES, ...names].join(",")}`,
    "--ignore-env",
  ];
  if (asksForHelp(words)) return environment([]);
  const [packages, flags] = parseWords(SERVE, words);
  const { config: { store, commands }, clientFiles } = await loadServeConfig(flags);
  const { read, write, env, ffi, systemRoots } = store.url
    ? postgresNeeds(store.url)
    : sqliteNeeds(store.data);
  const { paths = [], variables = [] } = clientFiles?.sources ?? {};
  const runsCommands = clientFiles || Object.keys(commands).length > 0;
  if (runsCommands) env.push(...INHERITED_VARIABLES);
  const sources = [...packages, ...paths].flatMap((path) => packagePaths(path, flags.watch));
  const readable = [...PROGRAM, flags.config ?? DEFAULT_FILE, ...sources, ...read, ...write];
  // The sandbox hides a file by its real path, which Deno reveals only with permission to read it.
  if (runsCommands) readable.push(...readable.map((path) => resolveLinks(resolve(path))));
  return [
    // An edit of a watched client's file may name any other file or variable.
    ...clientFiles && flags.watch
      ? ["--allow-read", "--allow-env"]
      : [...grant("read", readable), ...environment([...env, ...variables])],
    ...grant("write", write),
    ...grant("run", runsCommands ? [LAUNCHER] : []),
    ...ffi ? ["--allow-ffi"] : [],
    // Deno checks for `sys` access to "ca", but its flag does not accept that name.
    ...systemRoots ? ["--allow-sys"] : [],
  ];
}

try {
  console.log((await permissionsOf(Deno.args.slice(1))).join("\n"));
} catch (error) {
  Deno.exit(reportFailure("currant serve", error));
}
