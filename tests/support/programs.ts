import { existsSync, readdirSync, readFileSync } from "node:fs";
import { delimiter, join } from "node:path";

/** The full path of the first of `names` that is on PATH. */
export function findProgram(...names: string[]): string | undefined {
  const folders = (Deno.env.get("PATH") ?? "").split(delimiter);
  return names.flatMap((name) => folders.map((folder) => join(folder, name))).find(existsSync);
}

/** The ids of the live processes whose command line contains `text`. It needs Linux. */
export function findProcessIds(text: string): number[] {
  return readdirSync("/proc").filter((name) => {
    try {
      return /^\d+$/.test(name) && readFileSync(`/proc/${name}/cmdline`, "utf8").includes(text);
    } catch {
      return false;
    }
  }).map(Number);
}

/**
 * A `Deno.test` for tests that need a program. Without it they are skipped, with a line that says
 * how to get it. In CI they fail instead.
 */
export function testsNeeding(found: unknown, program: string, howToGet: string) {
  if (found) return Deno.test;
  const message = `needs ${program}, which is not on PATH. Get it with: ${howToGet}`;
  return (name: string) =>
    Deno.test(`${name} (${message})`, { ignore: !Deno.env.get("CI") }, () => {
      throw new Error(`This test ${message}`);
    });
}
