import { join } from "node:path";
import { cachedFolder } from "./folders.ts";
import { runProgram } from "./programs.ts";

/** Installs a conda-forge package, and returns the path of its `program`. */
export async function installProgram(
  name: string,
  version: string,
  program = name,
): Promise<string> {
  const directory = await cachedFolder(`${name}-${version}`, async (parent) => {
    const flags = ["--yes", "--prefix", join(parent, "env"), "--channel", "conda-forge"];
    await runProgram("micromamba", ["create", ...flags, `${name}=${version}`]);
  });
  return join(directory, "env", "bin", program);
}
