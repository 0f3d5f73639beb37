import { z } from "zod";
import { CONNECTIONS_FOLDER } from "../content/built-in-types.ts";
import { commandNameSchema, envNameSchema } from "../platform/config.ts";
import type { JsonObject } from "../platform/json.ts";
import { rejectIgnoredRestrictions } from "../platform/validation/restriction-keys.ts";
import {
  checkSchema,
  createKeywordSchema,
  describeIssues,
  findUnknownKeyIssues,
  stringList,
  type ValidationIssue,
} from "../platform/validation/schema.ts";
import { isRedacted, redactUrl } from "../platform/secrets/url-secrets.ts";
import type { Node } from "../store/nodes/nodes.ts";
import type { UserRef } from "../store/tables/sign-in.ts";
import { type Commands, findCommand } from "../upstreams/stdio/commands.ts";
import { mayHoldSecret } from "../upstreams/stdio/secrets.ts";

export const slugSchema: z.ZodString = z.string().regex(
  /^[a-z0-9-]{1,48}$/,
  "Use 1 to 48 lower-case letters, digits and hyphens",
);

/** Headers that the protocol or the transport sets, which a credential must not replace. */
export const RESERVED_HEADER =
  /^(host|connection|accept|transfer-encoding|content-.*|mcp-.*|currant-via)$/i;

export const headerNameSchema: z.ZodString = z.string()
  .regex(/^[\w!#$%&'*+.^`|~-]{1,100}$/, "Not a valid header name")
  .refine((name) => !RESERVED_HEADER.test(name), "This header cannot carry a credential");

export const staticAuthSchema = z.discriminatedUnion("scheme", [
  z.strictObject({ scheme: z.literal("bearer") }),
  z.strictObject({ scheme: z.literal("header"), header_name: headerNameSchema }),
  /** The credential is a JSON object of several headers. */
  z.strictObject({ scheme: z.literal("headers") }),
  z.strictObject({ scheme: z.literal("env"), env_name: envNameSchema }),
]);

const toolFilterSchema = z.strictObject({ allow: stringList, deny: stringList });

const refreshPolicySchema = z.strictObject({
  mode: createKeywordSchema(["interval", "manual"]).default("interval"),
  interval_secs: z.int().min(1).default(3600),
  on_save: z.boolean().default(true),
  notifications: z.boolean().default(false),
  /** Absent or null, `[mcp_client] default_timeout_ms` applies. */
  call_timeout_ms: z.int().min(1).max(3_600_000).nullish(),
});

function hasUserInfo(url: unknown): boolean {
  const { username, password } = URL.parse(String(url)) ?? {};
  return !!(username || password);
}

const SECRET_KEY =
  /^(credential|api_?key|(access_|refresh_)?token|(client_)?secret|password|headers)$/i;

/** A node can be read back, so it must hold no secret. */
function secretFaults(properties: JsonObject): ValidationIssue[] {
  const message = "A connection's node cannot hold a secret. Use its credential route.";
  return Object.keys(properties)
    .filter((key) => SECRET_KEY.test(key) || (key === "url" && hasUserInfo(properties.url)))
    .map((key) => ({ path: [key], message }));
}

export const urlSchema = z.url({ protocol: /^https?$/, error: "Expected an http or https URL" })
  .max(2048).refine((url) => !hasUserInfo(url), "Must not hold a user name or password");

/** Null, which is how an update removes a setting, is read as absent. */
function createOptionalSchema<T>(schema: z.ZodType<T>) {
  return z.preprocess((value) => value ?? undefined, schema.optional());
}

/** What a person says of a connection, in a request or as the properties of its node. */
export const settingsShape = {
  slug: slugSchema,
  title: createOptionalSchema(z.string().max(200)),
  transport: createKeywordSchema(["http", "stdio"]).default("http"),
  /** For every transport but `stdio`. */
  url: createOptionalSchema(urlSchema),
  /** For `stdio`: the NAME of a `[commands.NAME]` in the configuration. */
  command: createOptionalSchema(commandNameSchema),
  enabled: z.boolean().default(false),
  auth_kind: createKeywordSchema(["none", "static", "oauth"]).default("none"),
  static_auth: staticAuthSchema.default({ scheme: "bearer" }),
  /** With `user`, each caller connects an account of their own. */
  identity: createKeywordSchema(["shared", "user"]).default("shared"),
  /** With `shared`, all callers use one protocol session at a remote that keeps state. */
  session: createKeywordSchema(["per_caller", "shared"]).default("per_caller"),
  tool_filter: toolFilterSchema.prefault({ allow: [], deny: [] }),
  refresh_policy: refreshPolicySchema.prefault({}),
  /** On each node. Null, like none, sets no limit. */
  max_concurrent_calls: z.int().min(1).nullish(),
  /** Lets a remote's own `readOnlyHint` satisfy read-only consent. */
  trust_annotations: z.boolean().default(false),
  /** With `pinned`, a new or changed definition is held until an admin approves it. */
  tool_approval: createKeywordSchema(["auto", "pinned"]).default("auto"),
};

const RESTRICTING_KEYS = [
  "enabled",
  "tool_filter",
  "tool_approval",
  "identity",
  "session",
  "max_concurrent_calls",
];

export type ConnectionSettings = z.output<z.ZodObject<typeof settingsShape>>;

/** Reports each setting that `transport` requires and lacks, or cannot use. */
export function checkTransportSettings(
  { transport, url, command, auth_kind, static_auth }: ConnectionSettings,
  context: z.RefinementCtx,
): void {
  const addIssue = (key: string, message: string): void =>
    context.addIssue({ code: "custom", path: [key], message });
  const usesEnv = static_auth.scheme === "env";
  if (transport !== "stdio") {
    if (command !== undefined) addIssue("command", "Requires `transport: stdio`");
    else if (url === undefined) addIssue("url", "Required");
    if (usesEnv) addIssue("static_auth", "The scheme `env` requires `transport: stdio`");
    return;
  }
  if (command === undefined) addIssue("command", "Required for `transport: stdio`");
  if (url !== undefined) addIssue("url", "A stdio connection has a `command` and no `url`");
  if (auth_kind === "oauth") addIssue("auth_kind", "A stdio connection cannot use OAuth");
  if (auth_kind === "static" && !usesEnv) {
    addIssue("static_auth", "A stdio connection's credential needs {scheme: env, env_name: NAME}");
  }
}

const nodeSchema = z.looseObject(settingsShape).superRefine(
  rejectIgnoredRestrictions(Object.keys(settingsShape), RESTRICTING_KEYS),
).superRefine(checkTransportSettings);

export interface Connection extends ConnectionSettings {
  /** The id of its node. Its secrets and records are kept under it. */
  id: string;
  repo: string;
  title: string;
  /** The upstream's address, from `getAddress`. No reply shows that of a stdio connection. */
  url: string;
  /** Whether the definition of its command may give the process a secret. */
  hasCommandSecret?: boolean;
  refresh_policy: ConnectionSettings["refresh_policy"] & { call_timeout_ms: number };
  /** Whose credential is meant. Absent, it is the shared one. */
  holder?: UserRef;
  invalid?: undefined;
}

export interface InvalidConnection {
  slug: string;
  invalid: true;
  error: string;
}

/** Whether its upstream gets a secret: in a header, in the URL or from its command's definition. */
export function hasCredential(
  { auth_kind, url, hasCommandSecret }: Pick<Connection, "auth_kind" | "url" | "hasCommandSecret">,
): boolean {
  return auth_kind !== "none" || (hasCommandSecret ?? isRedacted(redactUrl(url)));
}

/** The `url` of `settings`, or `stdio:COMMAND`. An invalid node's properties have an address too. */
export function getAddress(settings: { url?: unknown; command?: unknown }): string {
  return String(settings.url ?? `stdio:${settings.command}`);
}

/** What secrets are bound to: the origin of a URL, or the whole address of a command. */
export function getOrigin(address: string): string | undefined {
  return address.startsWith("stdio:") ? address : URL.parse(address)?.origin;
}

export function connectionPath(slug: string): string {
  return `${CONNECTIONS_FOLDER}/${slug}`;
}

/** The `owner` of a connection's secrets. */
export function secretOwner({ id }: Pick<Connection, "id">): string {
  return `connection ${id}`;
}

/** Those of a node's properties that are settings. It may have others. */
export function settingsIn(properties: JsonObject): JsonObject {
  return Object.fromEntries(
    Object.entries(properties).filter(([key]) => Object.hasOwn(settingsShape, key)),
  );
}

type Definition = Pick<Node, "name" | "properties">;

export function checkConnection(
  { name, properties }: Definition,
): ReturnType<typeof checkSchema<ConnectionSettings>> {
  if ((properties.slug ?? name) === name) {
    return checkSchema(nodeSchema, { ...properties, slug: name });
  }
  return { faults: [{ path: ["slug"], message: "Must be the node's name" }] };
}

/**
 * The faults for which a write of the node is refused: a secret, or a restriction that would be
 * ignored. With any other fault the node is stored, is listed as invalid and offers no tools.
 */
export function findRefusedFaults({ name, properties }: Definition): ValidationIssue[] {
  const secrets = secretFaults(properties);
  if (secrets.length > 0) return secrets;
  return findUnknownKeyIssues(nodeSchema, { ...properties, slug: name });
}

export function parseConnection(
  repo: string,
  node: Node,
  defaultTimeoutMs: number,
  commands: Commands,
): Connection | InvalidConnection {
  const { value, faults } = checkConnection(node);
  if (faults) return { slug: node.name, invalid: true, error: describeIssues(faults) };
  const settings = settingsIn(value) as ConnectionSettings;
  const call_timeout_ms = value.refresh_policy.call_timeout_ms ?? defaultTimeoutMs;
  const refresh_policy = { ...value.refresh_policy, call_timeout_ms };
  const command = findCommand(commands, value.command);
  return {
    ...settings,
    id: node.id,
    repo,
    title: value.title ?? node.name,
    url: getAddress(value),
    refresh_policy,
    ...command && { hasCommandSecret: mayHoldSecret(command) },
  };
}
