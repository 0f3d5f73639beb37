/** Hides Currant's files and processes from a command, with bubblewrap. */
import { existsSync, statSync } from "node:fs";
import { dirname } from "node:path";
import { logger } from "../../platform/log.ts";
import { spawnDetached } from "./spawn.ts";

const log = logger("connections");

/** Root would otherwise keep the capabilities to unmount what covers a hidden path. */
const BASE_ARGUMENTS = [
  ...["--bind", "/", "/", "--dev", "/dev"],
  ...["--unshare-pid", "--proc", "/proc", "--cap-drop", "ALL"],
];
const PROBE_SCRIPT = 'command -v bwrap && bwrap "$@" /bin/sh -c :';

/** The path of `bwrap`, if it is installed and may create namespaces here. Logs why not otherwise. */
export async function findBubblewrap(): Promise<string | undefined> {
  const probe = spawnDetached(["/bin/sh", "-c", PROBE_SCRIPT, "probe", ...BASE_ARGUMENTS]);
  const [{ success, stdout, stderr }] = await Promise.all([probe.output(), probe.stdin.close()]);
  const [path, error] = [stdout, stderr].map((bytes) => new TextDecoder().decode(bytes).trim());
  if (success) return path;
  const cause = path ? `bubblewrap fails here: ${error}` : "bubblewrap is not installed.";
  log.warn("Commands run unsandboxed and can read Currant's files, because {cause}", { cause });
}

/** The directories that contain `path`, except the root. */
function listAncestors(path: string): string[] {
  const parent = dirname(path);
  return parent === "/" ? [] : [parent, ...listAncestors(parent)];
}

/** Descending order mounts a path before any directory that contains it, and so covers it. */
function sortForMounting(paths: readonly string[]): string[] {
  return [...new Set(paths)].sort().reverse();
}

/**
 * `hiddenPaths` have no symbolic links. `privateDirectory` gets a file system of its own, which no
 * other process can see.
 */
export function buildBubblewrapArguments(
  hiddenPaths: readonly string[],
  privateDirectory: string,
  cwd: string,
): string[] {
  const paths = sortForMounting(hiddenPaths).filter((path) => existsSync(path));
  return [
    ...BASE_ARGUMENTS,
    ...paths.flatMap((path) =>
      statSync(path).isDirectory() ? ["--tmpfs", path] : ["--ro-bind", "/dev/null", path]
    ),
    // Renaming an ancestor would expose a hidden path to the next process, and Linux refuses to
    // rename a mount point. These mounts are in a second view of the root, which is then covered,
    // because in the first they would make moving a file between two ancestors fail with EXDEV.
    ...["--bind", "/", privateDirectory],
    ...sortForMounting(paths.flatMap(listAncestors))
      .flatMap((path) => ["--tmpfs", privateDirectory + path]),
    ...["--tmpfs", privateDirectory, "--chdir", cwd, "--"],
  ];
}
