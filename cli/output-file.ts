import { existsSync } from "node:fs";
import { rename, rm, writeFile } from "node:fs/promises";
import { CurrantError, invalid, messageOf } from "../src/platform/errors.ts";
import type { Flags } from "./command.ts";

export const FORCE_FLAG = { force: { help: "Replace FILE if it exists" } } satisfies Flags;

export function requireFree(file: string, force = false): void {
  if (!force && existsSync(file)) throw invalid(`${file} exists. Name another, or give --force.`);
}

/**
 * Writes a file, by default for its owner alone, and returns what `check` makes of it. `file`
 * appears, or is replaced, only once it is whole, on disk and checked.
 */
export async function saveFile<T>(
  file: string,
  data: Uint8Array | AsyncIterable<Uint8Array>,
  check: (partial: string) => Promise<T>,
  mode = 0o600,
): Promise<T> {
  const partial = `${file}.${crypto.randomUUID().slice(0, 8)}.partial`;
  try {
    await writeFile(partial, data, { mode, flag: "wx", flush: true });
    const checked = await check(partial);
    await rename(partial, file);
    return checked;
  } catch (error) {
    const code = error instanceof CurrantError ? error.code : "INTERNAL";
    throw new CurrantError(code, `${file} was not written: ${messageOf(error)}`);
  } finally {
    await rm(partial, { force: true });
  }
}
