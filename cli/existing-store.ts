import { existsSync } from "node:fs";
import { join } from "node:path";
import type { Config } from "../src/platform/config.ts";
import { CurrantError, invalid } from "../src/platform/errors.ts";
import { DATABASE_FILE } from "../src/store/sqlite/open.ts";
import { type FlagValues, UsageError } from "./command.ts";
import { loadConfig, type STORE_FLAGS } from "./settings.ts";

type StoreSettings = Config["store"];

/** The store that the flags, the environment and the file name. */
export async function namedStore(flags: FlagValues<typeof STORE_FLAGS>): Promise<StoreSettings> {
  const { store } = await loadConfig(flags);
  if (store.url && flags.data) {
    throw new UsageError(
      "--data names a folder, but CURRANT_DATABASE_URL or [store] url names PostgreSQL. Drop one.",
    );
  }
  return store;
}

/** `namedStore`, for commands to which a mistyped folder must not be a new, empty store. */
export async function existingStore(flags: FlagValues<typeof STORE_FLAGS>): Promise<StoreSettings> {
  const store = await namedStore(flags);
  if (store.url || existsSync(join(store.data, DATABASE_FILE))) return store;
  throw invalid(`There is no store in ${store.data}. Name the data folder with --data.`);
}

/** Adds `advice` to the refusal of a data folder, which is most often that a server holds it. */
export function whenHeld({ url }: StoreSettings, advice: string): (error: unknown) => never {
  return (error) => {
    if (url || !(error instanceof CurrantError) || error.code !== "STORE_UNAVAILABLE") throw error;
    throw new CurrantError(error.code, `${error.message}\n${advice}`);
  };
}
