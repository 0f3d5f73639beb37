/** Parses one entry of a client's file, in any client's dialect. Placeholders are not yet filled. */
import { z } from "zod";
import { invalid, quote } from "../../platform/errors.ts";
import { isObject, type JsonObject } from "../../platform/json.ts";
import { readsAsRestriction } from "../../platform/validation/restriction-keys.ts";
import { parse, stringList } from "../../platform/validation/schema.ts";
import { createBearerHeaders, findBridgedRemote, type Header } from "./bridges.ts";
import { type Entry, normalizeKey } from "./client-file.ts";

/** A connection detects which of the two HTTP transports its remote has. */
const REMOTE_TYPE = /^((streamable)?http|streamable|sse|remote)$/;
const LOCAL_TYPE = /^(stdio|local)$/;

/** Normalized keys that other clients use for those of `entrySchema`. */
const KEY_ALIASES = new Map(Object.entries({
  transport: "type",
  transporttype: "type",
  serverurl: "url",
  uri: "url",
  httpheaders: "headers",
  cmd: "command",
  environment: "env",
  envs: "env",
  envkeys: "envvars",
  enabledtools: "includetools",
  auth: "oauth",
}));

/** Normalized keys of a client's timeouts, prompts and OAuth scopes, which restrict no access. */
const CLIENT_SETTING =
  /^(alwaysallow|autoapproved?|\w*timeout(ms|sec|seconds)?|required|(oauth)?scopes)$/;

/** An argument that depends on the working directory, such as `./data` or `dist/server.js`. */
const RELATIVE_PATH =
  /^(--?[\w-]+=)?(\.\.?(\/|$)|\w[^:=\s]*\.([cm]?[jt]s|py|sh|jar|json|ya?ml|toml|db|sqlite3?)$)/;

const text = z.union([z.string(), z.number(), z.boolean()], "Expected text").transform(String);
const pairs = z.record(z.string(), text.nullable()).nullish().transform((record) =>
  Object.entries(record ?? {}).filter((pair): pair is [string, string] => pair[1] !== null)
);
const flag = z.union([z.boolean(), z.stringbool()], "Expected true or false").nullish();

/** By normalized key. */
const entrySchema = z.object({
  type: z.string().trim().nullish(),
  url: z.string().nullish(),
  httpurl: z.string().nullish(),
  headers: pairs,
  envhttpheaders: pairs,
  bearertokenenvvar: z.string().nullish(),
  apikey: z.string().nullish(),
  headershelper: z.string().nullish(),
  oauth: z.unknown().optional(),
  command: z.union([z.string(), z.array(text)], "Expected text").nullish(),
  args: z.array(text).nullish(),
  env: pairs,
  envvars: z.array(z.union([z.string(), z.object({ name: z.string() }).transform((v) => v.name)]))
    .nullish(),
  envfile: z.string().nullish(),
  cwd: z.string().nullish(),
  disabled: flag,
  enabled: flag,
  disabledtools: stringList,
  excludetools: stringList,
  includetools: stringList,
  availabletools: stringList,
  name: z.unknown().optional(),
});

type Fields = z.output<typeof entrySchema>;

export interface RemoteEndpoint {
  kind: "remote";
  url: string;
  headers: Header[];
  /** A bridge's environment, from which it fills its headers. */
  env: Map<string, string>;
  /** Whether the file names an OAuth client. */
  oauth: boolean;
}

/** A leading `~` is written `${userHome}`, and a relative path starts at `${workspaceFolder}`. */
export interface CommandEndpoint {
  kind: "command";
  run: string[];
  env: Map<string, string>;
  envFile?: string;
  cwd?: string;
}

export interface ParsedEntry {
  endpoint: RemoteEndpoint | CommandEndpoint;
  enabled: boolean;
  toolFilter: { allow: string[]; deny: string[] };
  notes: string[];
}

function getFieldName(key: string): string {
  return KEY_ALIASES.get(normalizeKey(key)) ?? normalizeKey(key);
}

/** Inlines Zed's `command` object, Continue's `requestOptions` and a `transport` object. */
function flattenSettings(settings: JsonObject): [key: string, value: unknown][] {
  return Object.entries(settings).flatMap(([key, value]): [string, unknown][] =>
    isObject(value) && /^(command|requestoptions|transport)$/.test(normalizeKey(key))
      ? Object.entries(value).map(([name, item]) => [name === "path" ? "command" : name, item])
      : [[key, value]]
  );
}

/** Cursor also takes a whole command line. A path with spaces ends in a word with a separator. */
function splitCommandLine(line: string): string[] {
  if (/^([/~.$]|\w:\\)(?!.*(\s["'/-]|:\/\/)).*[\\/][^\s\\/]+$/.test(line)) return [line];
  return [...line.matchAll(/(?:"[^"]*"|'[^']*'|\S)+/g)]
    .map(([word]) => word.replace(/"([^"]*)"|'([^']*)'/g, "$1$2"));
}

function expandHome(value: string): string {
  return value.replace(/^(--?[\w-]+=)?~(?=\/|$)/, (_, option = "") => `${option}\${userHome}`);
}

function anchorPath(path: string | null | undefined): string | undefined {
  if (!path) return undefined;
  return /^([/~${]|\w:)/.test(path) ? expandHome(path) : `\${workspaceFolder}/${path}`;
}

function parseCommand({ command, args, env, envvars, envfile, cwd }: Fields): CommandEndpoint {
  const words = [...typeof command === "string" ? splitCommandLine(command.trim()) : command!]
    .concat(args ?? []);
  // Files from Windows start `npx` through its shell.
  const run = /^cmd(\.exe)? \/c$/i.test(words.slice(0, 2).join(" ")) ? words.slice(2) : words;
  if (!run[0]) throw invalid("Its command is empty.");
  const hasRelativePath = /^\w[^:]*\//.test(run[0]) || run.some((word) => RELATIVE_PATH.test(word));
  return {
    kind: "command",
    run: run.map(expandHome),
    env: new Map([
      ...(envvars ?? []).map((name) => [name, `\${env:${name}:-}`] as const),
      ...env.map(([name, value]) => [name, expandHome(value)] as const),
    ]),
    envFile: anchorPath(envfile),
    cwd: anchorPath(cwd) ?? (hasRelativePath ? "${workspaceFolder}" : undefined),
  };
}

function parseRemote(fields: Fields, url: string): RemoteEndpoint {
  const { headers, envhttpheaders, bearertokenenvvar: tokenVariable, apikey, oauth } = fields;
  if (fields.headershelper) throw invalid("Its headers come from a command (headersHelper).");
  return {
    kind: "remote",
    url,
    headers: [
      ...createBearerHeaders(tokenVariable ? `\${env:${tokenVariable}}` : apikey),
      ...headers,
      ...envhttpheaders.map(([name, variable]): Header => [name, `\${env:${variable}:-}`]),
    ],
    env: new Map(fields.env),
    oauth: isObject(oauth) ? oauth.enabled !== false : !!oauth,
  };
}

/** With the tool filter of a bridge's options. */
function parseEndpoint(
  fields: Fields,
): { endpoint: ParsedEntry["endpoint"]; allow?: string[]; deny?: string[] } {
  const type = normalizeKey(fields.type ?? "");
  const url = fields.httpurl || fields.url;
  if (type && !REMOTE_TYPE.test(type) && !LOCAL_TYPE.test(type)) {
    throw invalid(`Its type, ${quote(fields.type!)}, is not stdio, Streamable HTTP or SSE.`);
  }
  if (url && !(fields.command && LOCAL_TYPE.test(type))) {
    return { endpoint: parseRemote(fields, url) };
  }
  if (!fields.command) throw invalid("It has neither a url nor a command.");
  const command = parseCommand(fields);
  // The variables of an `envFile` may be those that the bridge fills its headers from.
  const bridged = !command.envFile && findBridgedRemote(command.run, command.env);
  if (!bridged) return { endpoint: command };
  const { allow, deny, ...remote } = bridged;
  return { endpoint: { kind: "remote", ...remote, env: command.env }, allow, deny };
}

function isRestriction([key, value]: [string, unknown]): boolean {
  if (CLIENT_SETTING.test(normalizeKey(key))) return false;
  // A list names the allowed tools. Codex's table sets when its own user is prompted.
  if (normalizeKey(key) === "tools") {
    return !isObject(value) && JSON.stringify([value].flat()) !== '["*"]';
  }
  return readsAsRestriction(key, value);
}

/** Throws `VALIDATION_FAILED` with the reason why the entry cannot be a connection. */
export function parseEntry({ settings, isExcluded }: Entry): ParsedEntry {
  if (!isObject(settings)) throw invalid("It is not an object.");
  const members = flattenSettings(settings);
  const values = Object.fromEntries(members.map(([key, value]) => [getFieldName(key), value]));
  const fields = parse(entrySchema, values, "It is malformed");
  const { endpoint, allow: bridgeAllow, deny: bridgeDeny = [] } = parseEndpoint(fields);
  const unused = members.filter(([key]) => !Object.hasOwn(entrySchema.shape, getFieldName(key)));
  const restrictions = unused.filter(isRestriction);

  // An empty list allows no tool, except in Goose's `available_tools`, and in `tool_filter.allow`.
  const allowLists = [
    bridgeAllow,
    values.includetools == null ? undefined : fields.includetools,
    fields.availabletools.length > 0 ? fields.availabletools : undefined,
  ].filter((list) => list !== undefined);
  const allow = (allowLists[0] ?? [])
    .filter((name) => allowLists.every((list) => list.includes(name)));
  const allowsNone = allowLists.length > 0 && allow.length === 0;
  const deny = [...bridgeDeny, ...fields.disabledtools, ...fields.excludetools];
  return {
    endpoint,
    enabled: !fields.disabled && fields.enabled !== false && !isExcluded &&
      restrictions.length === 0,
    toolFilter: { allow, deny: allowsNone ? [...deny, "*"] : deny },
    notes: [
      ...unused.length > 0
        ? [`Not carried over: ${unused.map(([key]) => quote(key)).join(", ")}.`]
        : [],
      ...restrictions.map(([key]) =>
        `${quote(key)} reads as a restriction. ` +
        "Set tool_filter to match, then enable the connection."
      ),
    ],
  };
}
