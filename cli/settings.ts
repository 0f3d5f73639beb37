import { existsSync } from "node:fs";
import { dirname, resolve } from "node:path";
import {
  type Config,
  environmentSettings,
  readConfigFile,
  resolveConfig,
  type Settings,
} from "../src/platform/config.ts";
import { quote } from "../src/platform/errors.ts";
import { listCredentialFiles } from "../src/store/postgres/credential-files.ts";
import type { ClientFiles } from "./client-files/load.ts";
import { type Flags, type FlagValues, type Syntax, UsageError } from "./command.ts";
import type { SuppliedSecrets } from "./server/currant.ts";

export const DEFAULT_FILE = "currant.toml";
export const DEFAULT_REPO = "default";

/** The flags of every command that opens the store. */
export const STORE_FLAGS = {
  data: { value: "DIR", help: "The data folder (.currant)" },
  repo: { value: "NAME", help: `The repository (${DEFAULT_REPO})` },
  config: { value: "FILE", help: `The configuration (${DEFAULT_FILE}, if there is one)` },
} satisfies Flags;

const LISTEN_FLAGS = {
  host: { value: "HOST", help: "The address to listen on (127.0.0.1)" },
  port: { value: "PORT", help: "The port to listen on (8080; 0 picks a free one)" },
} satisfies Flags;

/** The flags of every command that installs a package. */
export const RESOLUTION_FLAGS = {
  "use-package": { value: "PATHS", help: "Resolve conflicts here with the package's change" },
  "keep-store": { value: "PATHS", help: "Resolve conflicts here with the store's version" },
  inherit: { help: "Let a user of the package take a deleted user's id" },
} satisfies Flags;

/** The flag of every command that reads a client's file. */
export const INPUTS_FLAG = {
  inputs: { value: "ID=VARIABLE,…", help: "The variables that hold VS Code's ${input:ID} values" },
} satisfies Flags;

const CLIENT_FILE_FLAGS = {
  "mcp-config": {
    value: "FILE",
    multiple: true,
    help: "Serve every server in a client's file as one gateway (repeatable)",
  },
  ...INPUTS_FLAG,
} satisfies Flags;

const SERVE_FLAGS = {
  ...CLIENT_FILE_FLAGS,
  ...LISTEN_FLAGS,
  ...STORE_FLAGS,
  mode: { value: "MODE", help: "How packages are installed: sync (default), skip or overwrite" },
  ...RESOLUTION_FLAGS,
  watch: { help: "Apply a package or a client's file again whenever it changes" },
} satisfies Flags;

/** Apart from the command, so that its permissions are worked out without loading the server. */
export const SERVE: Syntax<typeof SERVE_FLAGS> = {
  usage: "[PACKAGE…]",
  flags: SERVE_FLAGS,
};

async function fileSettings(named: string | undefined): Promise<Settings> {
  if (named === undefined && !existsSync(DEFAULT_FILE)) return {};
  const file = named ?? DEFAULT_FILE;
  const settings = await readConfigFile(file);
  const data = settings.store?.data;
  // The file names one store, wherever the command is typed.
  if (typeof data === "string") settings.store.data = resolve(dirname(file), data);
  for (const command of Object.values(settings.commands ?? {}) as { cwd?: string }[]) {
    command.cwd &&= resolve(dirname(file), command.cwd);
  }
  return settings;
}

/** The provider's secret may stay out of the file. Without `[auth.oidc]` it means nothing. */
function withProviderSecret(settings: Settings): Settings {
  const client_secret = Deno.env.get("CURRANT_OIDC_CLIENT_SECRET");
  const oidc = settings.auth?.oidc;
  if (!client_secret || !oidc) return settings;
  return { ...settings, auth: { ...settings.auth, oidc: { ...oidc, client_secret } } };
}

/** Flags beat the environment, which beats the file. */
export async function loadConfig(
  { config, data, host, port }: FlagValues<typeof STORE_FLAGS & typeof LISTEN_FLAGS>,
): Promise<Config> {
  if (port !== undefined && !(/^\d+$/.test(port) && Number(port) <= 65535)) {
    throw new UsageError(`--port takes a number from 0 to 65535, not ${quote(port)}.`);
  }
  const resolved = resolveConfig(
    withProviderSecret(await fileSettings(config)),
    environmentSettings(Deno.env.toObject()),
    {
      server: { host, port: port && Number(port) },
      store: { data },
    },
  );
  const credentialFiles = resolved.store.url ? listCredentialFiles(resolved.store.url) : [];
  const sourceFiles = [config ?? DEFAULT_FILE, ...credentialFiles].map((path) => resolve(path));
  return { ...resolved, sourceFiles };
}

/** `loadConfig`, with the commands and origins of the `--mcp-config` files added. */
export async function loadServeConfig(
  flags: FlagValues<typeof SERVE_FLAGS>,
): Promise<{ config: Config; clientFiles?: ClientFiles }> {
  const config = await loadConfig(flags);
  const { "mcp-config": paths, inputs } = flags;
  if (!paths) {
    if (inputs) throw new UsageError("--inputs needs --mcp-config.");
    return { config };
  }
  const { applyClientFiles, loadClientFiles } = await import("./client-files/load.ts");
  const reservedNames = Object.keys(config.commands);
  const clientFiles = await loadClientFiles({ paths, inputs, reservedNames });
  applyClientFiles(config, clientFiles);
  return { config, clientFiles };
}

export function environmentSecrets(): SuppliedSecrets {
  return {
    adminToken: Deno.env.get("CURRANT_ADMIN_TOKEN"),
    masterKey: Deno.env.get("CURRANT_MASTER_KEY"),
  };
}
