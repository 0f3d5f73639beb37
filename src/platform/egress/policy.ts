import { isIP } from "node:net";
import ipaddr from "ipaddr.js";
import { LRUCache } from "lru-cache";
import { EgressError } from "./errors.ts";

/** What one purpose (connections, functions, embeddings) may reach. */
export interface EgressPolicy {
  /** Empty allows any host. `*.example.com` matches sub-domains, and not `example.com`. */
  allowedHosts: readonly string[];
  /** Opens loopback, private networks and plain http. Link-local and metadata stay closed. */
  allowPrivateAddresses: boolean;
  /** The origins for which `allowPrivateAddresses` is taken as set. Read at each request. */
  privateOrigins?: readonly string[];
  /** Counted after decompression, and for each event of an event stream. */
  maxResponseBytes: number;
  /** For a whole request, with its redirects and its body. */
  timeoutMs: number;
}

/** Gives every IP address of a host name. */
export type Resolver = (hostname: string) => Promise<string[]>;

const PRIVATE_RANGES = new Set(["loopback", "private", "uniqueLocal", "carrierGradeNat"]);
const GLOBAL_IPV6 = ipaddr.parseCIDR("2000::/3");
/** Instance metadata services outside the link-local range: Alibaba, Azure, AWS and Google. */
const METADATA = new Set(["100.100.100.200", "168.63.129.16", "fd00:ec2::254", "fd20:ce::254"]);

/** Names that only a private network resolves: a single label, or a reserved suffix. */
const PRIVATE_NAME = /^[^.]+$|\.(internal|local|localhost|home\.arpa)$/;
const PROXIED_HOST_CACHE = { max: 1000, ttl: 30_000 };

const refused = (message: string): EgressError => new EgressError("refused", message);

/** Applies the rules that need no DNS. An IP literal is judged here, as it is never looked up. */
export function vetUrl(policy: EgressPolicy, target: string | URL): URL {
  const url = typeof target === "string" ? URL.parse(target) : target;
  if (url?.protocol !== "https:" && url?.protocol !== "http:") {
    throw refused("Expected an http or https URL");
  }
  if (url.username || url.password) throw refused("A URL must not hold a user name or password");
  const host = hostOf(url);
  if (policy.allowedHosts.length > 0 && !policy.allowedHosts.some((entry) => lists(entry, host))) {
    throw refused(`${host} is not among the allowed hosts`);
  }
  if (isIP(host)) vetAddress(policy, host, `${host} is`);
  if (url.protocol === "http:" && !policy.allowPrivateAddresses) {
    throw refused(`Plain http to ${host} is not allowed; use https`);
  }
  return url;
}

/** The addresses of a host name, all of them allowed. One that is not refuses the whole name. */
export async function vetHost(
  policy: EgressPolicy,
  resolve: Resolver,
  host: string,
): Promise<string[]> {
  const addresses = await resolve(host).catch(() => []);
  if (addresses.length === 0) throw new EgressError("dns", `Cannot resolve ${host}`);
  for (const address of addresses) vetAddress(policy, address, `${host} resolves to`);
  return addresses;
}

/**
 * Returns the check for a host that a proxy will resolve. A network that needs a proxy often has no
 * public DNS, so a name that does not resolve here passes, unless it is a private one.
 */
export function createProxiedHostCheck(
  policy: EgressPolicy,
  resolve: Resolver,
): (host: string) => Promise<void> {
  let addressCache: LRUCache<string, string[]> | undefined;
  return async (host) => {
    if (isIP(host)) return;
    addressCache ??= new LRUCache({
      ...PROXIED_HOST_CACHE,
      ignoreFetchAbort: true,
      fetchMethod: (name) => resolve(name).catch(() => []),
    });
    const addresses = await addressCache.forceFetch(host);
    for (const address of addresses) vetAddress(policy, address, `${host} resolves to`);
    if (addresses.length === 0 && !policy.allowPrivateAddresses && PRIVATE_NAME.test(host)) {
      throw refused(`${host} is a name on a private network, and those are not allowed`);
    }
  };
}

export function hostOf(url: URL): string {
  return bare(url.hostname);
}

/** Without the brackets of an IPv6 literal or the final dot of a full name. */
function bare(host: string): string {
  return host.replace(/^\[|[\].]$/g, "");
}

function lists(entry: string, host: string): boolean {
  const pattern = bare(entry.toLowerCase());
  return pattern.startsWith("*.") ? host.endsWith(pattern.slice(1)) : host === pattern;
}

/** A resolved address stays out of the message, which would otherwise map the intranet. */
function vetAddress(policy: EgressPolicy, text: string, subject: string): void {
  const address = ipaddr.process(text);
  const range = METADATA.has(address.toString()) ? "metadata" : address.range();
  if (range === "unicast" && (address.kind() === "ipv4" || address.match(GLOBAL_IPV6))) return;
  if (!PRIVATE_RANGES.has(range)) {
    throw refused(`${subject} a link-local, metadata or reserved address, which is never allowed`);
  }
  if (!policy.allowPrivateAddresses) {
    throw refused(`${subject} a loopback or private address, and those are not allowed`);
  }
}
