import { getInheritedEnvironment, LAUNCHER } from "./environment.ts";

/** With a scoped `--allow-run`, Deno refuses to spawn with these, so `env` sets them instead. */
const LOADER_VARIABLE = /^(LD|DYLD)_/i;

export interface SpawnOptions {
  /** Added to the inherited variables. */
  env?: Record<string, string>;
  cwd?: string;
  /** A program and its arguments, which runs the rest of the command line. */
  wrapper?: string[];
}

/**
 * Starts `argv` as the leader of a new session and process group, which a terminal's Ctrl-C does not
 * reach. The exit code is 127 if the program is not found, and 126 if it cannot be executed.
 */
export function spawnDetached(
  argv: string[],
  { env = {}, cwd, wrapper }: SpawnOptions = {},
): Deno.ChildProcess {
  const { loader = [], other = [] } = Object.groupBy(
    Object.entries(env),
    ([name]) => LOADER_VARIABLE.test(name) ? "loader" : "other",
  );
  const assignments = loader.map((variable) => variable.join("="));
  return new Deno.Command(LAUNCHER, {
    args: [...wrapper ? [...wrapper, LAUNCHER] : [], "--", ...assignments, ...argv],
    cwd,
    detached: true,
    clearEnv: true,
    env: { ...getInheritedEnvironment(), ...Object.fromEntries(other) },
    stdin: "piped",
    stdout: "piped",
    stderr: "piped",
  }).spawn();
}
