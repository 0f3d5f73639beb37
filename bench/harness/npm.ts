import { join } from "node:path";
import { cachedFolder } from "./folders.ts";
import { runProgram } from "./programs.ts";

/** Installs a peer apart from the project's own dependencies, and gives its package folder. */
export async function installPeer(name: string, version: string): Promise<string> {
  const label = `${name.replace("@", "").replace("/", "-")}-${version}`;
  const folder = await cachedFolder(label, async (prefix) => {
    const flags = ["--prefix", prefix, "--ignore-scripts", "--no-audit", "--no-fund"];
    await runProgram("npm", ["install", ...flags, `${name}@${version}`]);
  });
  return join(folder, "node_modules", name);
}
