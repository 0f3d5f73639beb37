/** Recognizes a command that only bridges stdio to a remote server, so that it need not be run. */
import { invalid } from "../../platform/errors.ts";
import { normalizeKey } from "./client-file.ts";

export type Header = [name: string, value: string];

export interface BridgedRemote {
  url: string;
  headers: Header[];
  /** Whether it names an OAuth client. */
  oauth: boolean;
  /** Absent, every tool is allowed. */
  allow?: string[];
  deny: string[];
}

/** The values of each occurrence of an option, by normalized name. Positionals are under "". */
type Options = Map<string, string[]>;

interface Bridge {
  /** The number of values of each option that a connection can express or does not need. */
  arities: Record<string, number>;
  readRemote(options: Options, env: ReadonlyMap<string, string>): Partial<BridgedRemote>;
}

const LAUNCHER = /^(p?npx|p?npm|yarn|bunx?|deno|node|uvx?|pipx|python3?|docker|podman|wsl)$/;

function defineArities(arity: number, names: string): Record<string, number> {
  return Object.fromEntries(names.split(" ").map((name) => [normalizeKey(name), arity]));
}

function findUrl(words: string[] = []): string | undefined {
  return words.find((word) => /^\s*(https?:|\$?\{)/i.test(word));
}

function parseHeaderLines(lines: string[] = []): Header[] {
  return lines.map((line) => {
    const [, name, value] = /^([^:${]+):(.*)$/s.exec(line) ?? [];
    if (!name) throw invalid("A --header is not written as Name: value.");
    return [name, value];
  });
}

export function createBearerHeaders(token: string | null | undefined): Header[] {
  return token ? [["Authorization", `Bearer ${token}`]] : [];
}

const BRIDGES = new Map<string, Bridge>([
  ["mcp-remote", {
    arities: {
      ...defineArities(0, "allow-http debug silent enable-proxy keep-alive ipv4 no-oauth"),
      ...defineArities(1, "header ignore-tool transport protocol resource ping-interval"),
      ...defineArities(1, "host bind-host callback-path auth-success-url auth-timeout"),
      ...defineArities(1, "connect-timeout headers-timeout body-timeout"),
      ...defineArities(1, "static-oauth-client-info static-oauth-client-metadata"),
    },
    readRemote: (options) => ({
      url: findUrl(options.get("")),
      headers: parseHeaderLines(options.get("header")),
      oauth: options.has("staticoauthclientinfo"),
      deny: options.get("ignoretool") ?? [],
    }),
  }],
  ["supergateway", {
    arities: {
      ...defineArities(0, "oauth"),
      ...defineArities(1, "sse streamableHttp oauth2Bearer outputTransport logLevel logFormat"),
      ...defineArities(1, "oauthClientId oauthClientSecret oauthCallbackPort protocolVersion"),
      ...defineArities(Infinity, "header tools oauthScopes"),
    },
    readRemote: (options) => ({
      url: findUrl(options.get("streamablehttp") ?? options.get("sse")),
      headers: [
        ...parseHeaderLines(options.get("header")),
        ...createBearerHeaders(options.get("oauth2bearer")?.at(-1)),
      ],
      oauth: options.has("oauthclientid"),
      allow: options.get("tools"),
    }),
  }],
  ["mcp-proxy", {
    arities: {
      ...defineArities(0, "debug no-debug"),
      ...defineArities(1, "transport log-level"),
      ...defineArities(2, "headers"),
    },
    readRemote(options, env) {
      const words = options.get("headers") ?? [];
      return {
        url: findUrl(options.get("")?.slice(0, 1)) ?? env.get("SSE_URL"),
        headers: [
          ...words.flatMap((name, index): Header[] =>
            index % 2 === 0 ? [[name, words[index + 1] ?? ""]] : []
          ),
          ...createBearerHeaders(env.get("API_ACCESS_TOKEN")),
        ],
      };
    },
  }],
  ["fastmcp", {
    arities: { ...defineArities(0, "no-banner"), ...defineArities(1, "log-level") },
    readRemote(options) {
      const [subcommand, ...operands] = options.get("") ?? [];
      return { url: subcommand === "run" ? findUrl(operands) : undefined };
    },
  }],
]);

/** Without its directory or scope, its version or image tag, and a Windows extension. */
function getProgramName(word: string): string {
  return word.split(/[\\/]/).at(-1)!.replace(/([@:=].*|\.(cmd|exe))$/i, "").toLowerCase();
}

/** Undefined if an option is not in `arities`. */
function parseOptions(args: string[], arities: Bridge["arities"]): Options | undefined {
  const options: Options = new Map();
  let [values, remaining] = [[] as string[], 0];
  for (const word of args) {
    const [, flag, inlineValue] = /^--?([\w-]+)(?:=(.*))?$/s.exec(word) ?? [];
    if (flag === undefined) {
      (remaining-- > 0 ? values : options.getOrInsert("", [])).push(word);
      continue;
    }
    const name = word === "-H" ? "headers" : normalizeKey(flag);
    if (!Object.hasOwn(arities, name)) return undefined;
    [values, remaining] = [options.getOrInsert(name, []), arities[name]];
    if (inlineValue !== undefined && remaining-- > 0) values.push(inlineValue);
  }
  return options;
}

/**
 * Undefined if `run` is no bridge, or does more than a connection can, as with `--header-command`
 * or a host name that resolves only inside its container. It is then a command like any other.
 */
export function findBridgedRemote(
  run: string[],
  env: ReadonlyMap<string, string>,
): BridgedRemote | undefined {
  const names = run.map(getProgramName);
  const firstIndex = names.findIndex((name) => BRIDGES.has(name));
  if (firstIndex < 0 || (firstIndex > 0 && !LAUNCHER.test(names[0]))) return undefined;
  // `uvx --from mcp-proxy mcp-proxy` names the package, and then its program.
  const index = names[firstIndex + 1] === names[firstIndex] && !findUrl([run[firstIndex + 1]])
    ? firstIndex + 1
    : firstIndex;
  const bridge = BRIDGES.get(names[index])!;
  const options = parseOptions(run.slice(index + 1), bridge.arities);
  const { url, ...rest } = options ? bridge.readRemote(options, env) : {};
  if (!url || /\/\/host\.(docker|containers)\.internal\b/.test(url)) return undefined;
  return { url, headers: [], oauth: false, deny: [], ...rest };
}
