import { parse as parseToml, TomlError } from "smol-toml";
import { z } from "zod";
import { CurrantError, messageOf } from "./errors.ts";
import { originSchema } from "./validation/origin.ts";
import { checkSchema, createKeywordSchema, describeIssues } from "./validation/schema.ts";
import { pasteHint, typedText } from "./typed-text.ts";

const MIB = 1024 * 1024;

/** How long a login lasts in a browser. */
export const SESSION_SECONDS = 8 * 60 * 60;

const positive = z.int().positive();
const httpUrl = z.url({ protocol: /^https?$/, error: "Expected an http or https URL" });
const baseUrl = httpUrl.refine((url) => !/[?#]/.test(url), "Expected no query or fragment")
  .transform((url) => new URL(url).href.replace(/\/+$/, ""));

/** With a bare "/", "?" or "#" in it, part of a password would be read, and shown, as the host. */
const databaseUrl = z.string().trim().refine(
  (url) => /^postgres(ql)?:\/\/[^/?#]*([/?][^@#]*)?$/i.test(url) && URL.canParse(url),
  "Expected postgres://USER:PASSWORD@HOST:PORT/DATABASE, with special characters percent-encoded",
);

const redisUrl = z.string().trim().refine(
  (url) =>
    /^rediss?:\/\/[^/?#]+(\/\d*)?$/.test(url) && URL.canParse(url) && !/%(?![\da-f]{2})/i.test(url),
  "Expected redis://USER:PASSWORD@HOST:PORT/NUMBER or rediss://…, with special characters percent-encoded",
);

export const commandNameSchema: z.ZodString = z.string().regex(
  /^[a-z\d][\w.-]{0,63}$/i,
  "Use 1 to 64 letters, digits, hyphens, underscores and dots, starting with a letter or a digit",
);

export const envNameSchema: z.ZodString = z.string().regex(
  /^[a-z_]\w{0,127}$/i,
  "Not a valid environment variable name",
);

/** An argument, a path or an environment value, which `execve` would truncate at a NUL. */
const processText = z.string().refine((text) => !text.includes("\0"), "Must not contain NUL");

/** A program that stdio connections may run. Only the operator defines one. */
export const commandSchema = z.strictObject({
  run: z.array(processText, { error: 'Expected a list such as ["npx", "-y", "PACKAGE"]' })
    .refine(([program]) => !!program, "Expected a program, then its arguments"),
  env: z.record(
    z.string().regex(/^[^=\0]+$/),
    z.union([processText, z.number().transform(String), z.boolean().transform(String)]),
  ).default({}),
  cwd: processText.min(1).optional(),
  idle_timeout_ms: positive.max(24 * 60 * 60_000).default(15 * 60_000),
  start_timeout_ms: positive.max(2 ** 30).default(5 * 60_000),
  /** Whether bubblewrap is used, where it is installed. */
  sandbox: z.boolean().default(true),
  /** On each node. `[mcp_client] max_processes` applies too. */
  max_processes: positive.optional(),
  /** Variables that a connection's `env_name` may set, besides those named like a secret. */
  credential_env: z.array(envNameSchema).default([]),
});

export type Command = z.output<typeof commandSchema>;

const configSchema = z.strictObject({
  server: z.strictObject({
    host: z.string().min(1).default("127.0.0.1"),
    port: z.int().min(0).max(65535).default(8080),
    base_url: baseUrl.optional(),
    allowed_hosts: z.array(z.string().toLowerCase()).default([]),
    allowed_origins: z.array(originSchema).default([]),
    trusted_proxies: z.array(
      z.union([z.ipv4(), z.ipv6(), z.cidrv4(), z.cidrv6()], {
        error: "Expected an IP address or range",
      }),
    ).default([]),
    log_level: createKeywordSchema(["debug", "info", "warning", "error"]).default("info"),
    log_format: createKeywordSchema(["text", "json"]).default("text"),
    drain_delay_ms: z.int().min(0).max(2 ** 30).default(0),
    drain_timeout_ms: positive.max(2 ** 30).default(30_000),
  }).prefault({}),
  store: z.strictObject({
    data: z.string().min(1).default(".currant"),
    url: databaseUrl.optional(),
  }).prefault({}),
  locks: z.strictObject({
    enabled: z.boolean().default(true),
    backend: createKeywordSchema(["inprocess", "redis"]).optional(),
    redis: z.strictObject({ url: redisUrl.optional() }).prefault({}),
  }).prefault({}),
  functions: z.strictObject({
    max_processes: positive.default(8),
    max_concurrent_calls: positive.default(1024),
    max_queue: positive.default(1000),
    max_total_memory_bytes: positive.default(2048 * MIB),
    idle_timeout_ms: positive.default(30_000),
    max_timeout_ms: positive.max(2 ** 30).default(300_000),
    max_memory_bytes: positive.max(2048 * MIB).default(512 * MIB),
    max_result_bytes: positive.max(64 * MIB).default(4 * MIB),
    allow_private_addresses: z.boolean().default(false),
  }).prefault({}),
  embeddings: z.strictObject({
    url: httpUrl.optional(),
    model: z.string().min(1).optional(),
    api_key: z.string().trim().optional(),
    dimensions: positive.optional(),
    timeout_ms: positive.default(30_000),
  }).refine(({ url, model, dimensions }) => url ? model : !model && !dimensions, {
    error: "An endpoint needs both url and model; the bundled model needs neither",
  }).prefault({}),
  auth: z.strictObject({
    default_resource: z.string().min(1).optional(),
    access_token_secs: positive.default(15 * 60),
    refresh_token_secs: positive.default(30 * 24 * 60 * 60),
    refresh_grace_secs: z.int().min(0).default(10),
    allow_private_client_metadata: z.boolean().default(false),
    oidc: z.strictObject({
      issuer: httpUrl,
      client_id: z.string().min(1),
      client_secret: z.string().optional(),
      label: z.string().default("single sign-on"),
      scopes: z.array(z.string()).default(["email", "profile"]),
      create_users: z.boolean().default(false),
      trust_email: z.boolean().default(false),
      groups_claim: z.string().optional(),
      groups: z.record(z.string(), z.string()).default({}),
      max_grant_secs: z.int().min(SESSION_SECONDS).default(24 * 60 * 60),
    }).optional(),
  }).prefault({}),
  mcp_client: z.strictObject({
    allowed_hosts: z.array(z.string().min(1).toLowerCase()).default([]),
    allow_private_addresses: z.boolean().default(false),
    private_origins: z.array(httpUrl.transform((url) => new URL(url).origin)).default([]),
    max_response_bytes: positive.default(8 * MIB),
    default_timeout_ms: positive.default(30_000),
    max_sessions: positive.max(100_000).default(256),
    session_idle_timeout_ms: positive.max(24 * 60 * 60_000).default(30 * 60_000),
    client_metadata_url: httpUrl.optional(),
    max_processes: positive.default(32),
  }).prefault({}),
  commands: z.record(commandNameSchema, commandSchema, {
    error: (issue) => issue.code === "invalid_key" ? issue.issues[0].message : undefined,
  }).default({}),
  audit: z.strictObject({
    enabled: z.boolean().default(true),
    reads: z.boolean().default(false),
    arguments: z.boolean().default(false),
    retention_days: z.number().min(0).default(90),
  }).prefault({}),
  metrics: z.strictObject({ enabled: z.boolean().default(true) }).prefault({}),
  limits: z.strictObject({
    max_body_bytes: positive.default(4 * MIB),
    max_upload_bytes: positive.default(32 * MIB),
    max_streams: positive.default(20_000),
  }).prefault({}),
});

export type Config = z.output<typeof configSchema> & {
  /** The files that it was read from, and those with the database's credentials. */
  sourceFiles?: string[];
};

/** The paths that hold Currant's data and secrets, which commands must not see. */
export function listPrivatePaths({ store, sourceFiles = [] }: Config): string[] {
  return store.url ? sourceFiles : [store.data, ...sourceFiles];
}

/** Settings by section, as a file, the environment or flags give them. */
export type Settings = Record<string, Record<string, unknown>>;

/** Merges `layers`, later ones winning, and fills in the defaults. */
export function resolveConfig(...layers: Settings[]): Config {
  const merged: Settings = {};
  for (const [section, values] of layers.flatMap((layer) => Object.entries(layer))) {
    const given = Object.entries(values).filter(([, value]) => value !== undefined);
    merged[section] = { ...merged[section], ...Object.fromEntries(given) };
  }
  return checked(merged, "The configuration");
}

function checked(settings: unknown, source: string): Config {
  const { value, faults } = checkSchema(configSchema, settings);
  if (!faults) return value;
  throw new CurrantError("CONFIG_INVALID", `${source} is invalid: ${describeIssues(faults)}`);
}

/** `port = "8080"` can only mean the number. */
function unquoteNumbers(settings: Settings): void {
  for (const issue of configSchema.safeParse(settings, { reportInput: true }).error?.issues ?? []) {
    const [section, key] = issue.path as string[];
    const wantsNumber = issue.code === "invalid_type" && issue.expected === "number";
    if (
      wantsNumber && typeof settings[section][key] === "string" && /^\d+$/.test(String(issue.input))
    ) {
      settings[section][key] = Number(issue.input);
    }
  }
}

export async function readConfigFile(path: string): Promise<Settings> {
  let settings: Settings;
  let text = "";
  try {
    text = typedText(await Deno.readFile(path));
    settings = parseToml(text) as Settings;
  } catch (error) {
    // The rest of a TOML error quotes the lines around the fault, and one may hold a key.
    const [cause] = messageOf(error).split("\n");
    const place = error instanceof TomlError
      ? ` (line ${error.line}, column ${error.column})${
        pasteHint(text.split("\n")[error.line - 1])
      }`
      : "";
    throw new CurrantError("CONFIG_INVALID", `Cannot read ${path}: ${cause}${place}`);
  }
  unquoteNumbers(settings);
  checked(settings, path);
  return settings;
}

export function environmentSettings(env: Record<string, string | undefined>): Settings {
  return {
    server: { base_url: env.CURRANT_BASE_URL || undefined },
    store: { url: env.CURRANT_DATABASE_URL || undefined },
    locks: { redis: env.CURRANT_REDIS_URL ? { url: env.CURRANT_REDIS_URL } : undefined },
    embeddings: { api_key: env.CURRANT_EMBEDDINGS_API_KEY || undefined },
  };
}
