import { lookup } from "node:dns/promises";
import { isIP } from "node:net";
import { Roster } from "../roster.ts";
import { VERSION } from "../version.ts";
import type { Agents } from "./agents.ts";
import { EgressBody } from "./body.ts";
import { Deadline } from "./deadline.ts";
import { asEgressError, EgressError } from "./errors.ts";
import { createFetch, type EgressFetch } from "./fetch.ts";
import {
  type EgressOptions,
  type EgressRequest,
  type EgressResponse,
  isEventStream,
} from "./messages.ts";
import {
  createProxiedHostCheck,
  type EgressPolicy,
  hostOf,
  type Resolver,
  vetHost,
  vetUrl,
} from "./policy.ts";
import { createProxySelector, type Environment } from "./proxies.ts";
import { type Hop, REDIRECT_STATUSES, redirected } from "./redirects.ts";
import { ResponseHandler, type ResponseHead } from "./response-handler.ts";

const MAX_REDIRECTS = 5;
/** Some firewalls reject a request without one. */
const USER_AGENT = `currant/${VERSION}`;

/** These frame the request or pick the virtual host, so they are not the caller's to set. */
const TRANSPORT_HEADERS = new Set(["host", "connection", "content-length", "transfer-encoding"]);

/** The way out to other servers. Every failure is an `EgressError`. */
export interface Egress {
  /** Checks a URL and its addresses without dialling. The reason `dns` is no refusal. */
  vet(url: string | URL): Promise<void>;
  request: EgressRequest;
  /** For libraries. As with the global one, an abort rejects with the signal's reason. */
  fetch: EgressFetch;
  /** Ends every request and socket, for good. */
  close(): Promise<void>;
}

const systemResolver: Resolver = async (host) =>
  (await lookup(host, { all: true })).map(({ address }) => address);

/** A policy with its own sockets, so that one vetted under another policy is never reused. */
interface Route {
  vetUrl(target: string | URL): URL;
  resolveVetted(host: string): Promise<string[]>;
  vetProxiedHost(host: string): Promise<void>;
  agents?: Promise<Agents>;
}

function createRoute(policy: EgressPolicy, resolve: Resolver): Route {
  // A session sends all its requests to one `URL` object.
  const vettedHrefs = new WeakMap<URL, string>();
  return {
    vetUrl(target): URL {
      if (typeof target === "string") return vetUrl(policy, target);
      if (vettedHrefs.get(target) !== target.href) {
        vettedHrefs.set(target, vetUrl(policy, target).href);
      }
      return target;
    },
    resolveVetted: (host) => vetHost(policy, resolve, host),
    vetProxiedHost: createProxiedHostCheck(policy, resolve),
  };
}

function loadAgents(route: Route): Promise<Agents> {
  return route.agents ??= import("./agents.ts")
    .then(({ Agents }) => new Agents(route.resolveVetted));
}

export function createEgress(
  policy: EgressPolicy,
  resolve: Resolver = systemResolver,
  environment: Environment = Deno.env,
): Egress {
  const open = new Roster<Deadline>();
  const defaultRoute = createRoute(policy, resolve);
  const privateRoute = createRoute({ ...policy, allowPrivateAddresses: true }, resolve);
  const selectProxy = createProxySelector(environment);
  let closed = false;

  function selectRoute(target: string | URL): Route {
    if (!policy.privateOrigins?.length) return defaultRoute;
    const { origin = "" } = (typeof target === "string" ? URL.parse(target) : target) ?? {};
    return policy.privateOrigins.includes(origin) ? privateRoute : defaultRoute;
  }

  async function vet(target: string | URL): Promise<void> {
    const route = selectRoute(target);
    const host = hostOf(route.vetUrl(target));
    if (isIP(host)) return;
    const deadline = new Deadline(host, policy.timeoutMs, undefined, open);
    try {
      await deadline.race(() => route.resolveVetted(host));
    } catch (error) {
      const late = error instanceof EgressError && error.reason === "timeout";
      throw late ? new EgressError("dns", `Cannot resolve ${host} in time`) : error;
    } finally {
      deadline.release();
    }
  }

  function admit(target: string | URL, { allowUrl }: EgressOptions): URL {
    const url = selectRoute(target).vetUrl(target);
    if (!allowUrl || allowUrl(url)) return url;
    throw new EgressError("refused", `This URL on ${url.host} is not among those allowed`);
  }

  async function request(
    target: string | URL,
    options: EgressOptions = {},
  ): Promise<EgressResponse> {
    let hop = firstHop(admit(target, options), options);
    let route = selectRoute(hop.url);
    let pools = await loadAgents(route);
    if (closed) throw new EgressError("aborted", "The client is closed");
    let proxyUrl: string | undefined;
    const timeoutMs = options.timeoutMs ?? policy.timeoutMs;
    const deadline = new Deadline(hop.url.host, timeoutMs, options.signal, open);
    try {
      for (let followed = 0;; followed++) {
        const handler = new ResponseHandler();
        const { url, method, headers, body } = hop;
        const path = url.pathname + url.search;
        proxyUrl = selectProxy?.(url);
        if (proxyUrl) await deadline.race(() => route.vetProxiedHost(hostOf(url)));
        const agent = pools.getAgent(proxyUrl, options.holdOpen);
        // The deadline goes on guarding `handler` while its body is read.
        const reply = await deadline.race(
          () => handler.send(agent, { origin: url.origin, path, method, headers, body }),
          (error) => handler.destroy(error),
        );
        const location = REDIRECT_STATUSES.has(reply.status) && reply.headers.location;
        if (!location || options.redirect === "manual") {
          return respond(hop, reply, handler, deadline, options);
        }
        handler.destroy(new Error("Redirected"));
        if (options.redirect === "error" || followed === MAX_REDIRECTS) {
          const fault = followed > 0 ? ` more than ${followed} times` : ", which is not allowed";
          throw new EgressError("redirect", `${hop.url.host} redirects${fault}`);
        }
        hop = redirected(hop, reply.status, String(location));
        admit(hop.url, options);
        pools = await loadAgents(route = selectRoute(hop.url));
      }
    } catch (error) {
      deadline.release();
      throw asEgressError(error, proxyUrl ? `${hop.url.host} through the proxy` : hop.url.host);
    }
  }

  function respond(
    { url, method }: Hop,
    head: ResponseHead,
    handler: ResponseHandler,
    deadline: Deadline,
    { holdOpen, pauseTimeout }: EgressOptions,
  ): EgressResponse {
    const { status, headers } = head;
    const isStream = isEventStream(head);
    if (holdOpen && isStream && status === 200) deadline.lift();
    const isEmpty = method === "HEAD" || status === 204 || status === 304 ||
      headers["content-length"] === "0";
    const encoding = isEmpty ? undefined : headers["content-encoding"]?.toString();
    const body = new EgressBody(handler, {
      host: url.host,
      encoding,
      isEventStream: isStream,
      isHeldOpen: !!holdOpen,
      declaredBytes: Number(headers["content-length"]) || undefined,
      maxBytes: policy.maxResponseBytes,
      deadline,
      pauseTimeout,
    });
    return { status, headers, url, body };
  }

  async function close(): Promise<void> {
    closed = true;
    const pools = await Promise.all([defaultRoute.agents, privateRoute.agents]);
    for (const deadline of open.members) deadline.cancel();
    await Promise.all(pools.map((agents) => agents?.destroy()));
  }

  return { vet, request, fetch: createFetch(request), close };
}

function firstHop(url: URL, { method = "GET", headers: given, body }: EgressOptions): Hop {
  const headers: Record<string, string> = { "user-agent": USER_AGENT };
  for (const name in given) {
    const lower = name.toLowerCase();
    if (!TRANSPORT_HEADERS.has(lower)) headers[lower] = given[name];
  }
  return { url, method: method.toUpperCase(), headers, body };
}
