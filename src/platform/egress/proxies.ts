/** Selects the forward proxy for a URL, from the conventional environment variables. */
import ipaddr from "ipaddr.js";
import { EgressError } from "./errors.ts";
import { hostOf } from "./policy.ts";
import { PROXY_VARIABLES } from "./proxy-variables.ts";

/** At a proxy, a loopback address would name the proxy's machine. */
const LOOPBACK_ENTRIES = ["localhost", "127.0.0.0/8", "::1"];

/** Returns the URL of the proxy, which may contain a password, or undefined for a direct request. */
export type ProxySelector = (url: URL) => string | undefined;

export type Environment = Pick<Deno.Env, "get">;

/** An entry of `NO_PROXY` is `*`, an address range, or a host or domain with an optional port. */
function compileBypassEntry(entry: string): (host: string, port: string) => boolean {
  if (entry === "*") return () => true;
  if (ipaddr.isValidCIDR(entry)) {
    const range = ipaddr.parseCIDR(entry);
    return (host) => {
      const address = ipaddr.isValid(host) && ipaddr.process(host);
      return address && address.kind() === range[0].kind() && address.match(range);
    };
  }
  const [, name = entry, entryPort] = /^(\[.*\]|[^:]*):(\d+)$/.exec(entry) ?? [];
  const domain = name.replace(/^\*?\.|^\[|[\].]$/g, "");
  return (host, port) =>
    (host === domain || host.endsWith(`.${domain}`)) && (!entryPort || entryPort === port);
}

/** Returns undefined if no proxy is set. A lower-case variable takes precedence, as in curl. */
export function createProxySelector(environment: Environment): ProxySelector | undefined {
  const [httpProxy, httpsProxy, noProxy = ""] = PROXY_VARIABLES
    .map((name) => (environment.get(name.toLowerCase()) || environment.get(name))?.trim());
  if (!httpProxy && !httpsProxy) return undefined;
  const bypassRules = [...LOOPBACK_ENTRIES, ...noProxy.toLowerCase().split(/[\s,]+/)]
    .filter(Boolean).map(compileBypassEntry);
  return (url) => {
    const isHttps = url.protocol === "https:";
    const proxy = isHttps ? httpsProxy : httpProxy;
    const [host, port] = [hostOf(url), url.port || (isHttps ? "443" : "80")];
    if (!proxy || bypassRules.some((matches) => matches(host, port))) return undefined;
    const proxyUrl = URL.parse(proxy.includes("://") ? proxy : `http://${proxy}`);
    if (proxyUrl && /^https?:$/.test(proxyUrl.protocol)) return proxyUrl.href;
    const variable = isHttps ? "HTTPS_PROXY" : "HTTP_PROXY";
    throw new EgressError("refused", `${variable} must be an http or https URL`);
  };
}
