import { createHash } from "node:crypto";
import { existsSync, rmSync } from "node:fs";
import { join } from "node:path";

export const HOME = join(import.meta.dirname!, "..", ".peers");

let scratch: string | undefined;

/** A run that is killed cannot remove its scratch folder, so the next run does. */
function removeAbandoned(): void {
  for (const { name } of Deno.readDirSync(HOME)) {
    const pid = name.match(/^scratch-(\d+)-/)?.[1];
    if (pid && !existsSync(`/proc/${pid}`)) remove(join(HOME, name));
  }
}

function remove(folder: string): void {
  // A server that is still stopping may be writing to it.
  rmSync(folder, { recursive: true, force: true, maxRetries: 3 });
}

function startScratch(): string {
  Deno.mkdirSync(HOME, { recursive: true });
  removeAbandoned();
  const folder = Deno.makeTempDirSync({ dir: HOME, prefix: `scratch-${Deno.pid}-` });
  addEventListener("unload", () => remove(folder));
  return folder;
}

/**
 * An empty folder that lasts until the benchmark exits. It is not under the system's temporary
 * folder, which is often in memory, where a durable write would cost nothing.
 */
export function scratchFolder(): string {
  return Deno.makeTempDirSync({ dir: scratch ??= startScratch() });
}

/** The folder that `fill` made, now or in an earlier run. An interrupted one is never kept. */
export async function cachedFolder(
  name: string,
  fill: (folder: string) => Promise<void> | void,
): Promise<string> {
  const folder = join(HOME, name);
  if (existsSync(folder)) return folder;
  console.error(`Preparing bench/.peers/${name}, which later runs reuse`);
  const draft = join(scratchFolder(), name);
  await Deno.mkdir(draft);
  await fill(draft);
  await Deno.rename(draft, folder);
  return folder;
}

/** A part for a cached folder's name that changes when one of these modules does. */
export function fingerprint(...moduleUrls: string[]): string {
  const hash = createHash("sha256");
  for (const url of moduleUrls) hash.update(Deno.readFileSync(new URL(url)));
  return hash.digest("hex").slice(0, 8);
}

/** Copies a folder's files and flushes them, so that no round pays for writing them out. */
export async function scratchCopy(source: string): Promise<string> {
  const folder = scratchFolder();
  for await (const { name } of Deno.readDir(source)) {
    await Deno.copyFile(join(source, name), join(folder, name));
    using copy = await Deno.open(join(folder, name));
    await copy.sync();
  }
  return folder;
}
