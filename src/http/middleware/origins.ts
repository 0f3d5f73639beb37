import { isIP } from "node:net";
import type { Context, MiddlewareHandler, Next } from "hono";
import { LOOPBACK } from "../../oauth/redirect-uris.ts";
import type { Config } from "../../platform/config.ts";
import { forbidden, quote } from "../../platform/errors.ts";
import { isOriginListed } from "../../platform/validation/origin.ts";

/** These use no cookie and trust no network, so a client in any web page may call them. */
const OPEN_TO_ANY_ORIGIN = /^\/(\.well-known\/.*|register|token|revoke)$/;

/** The address under which clients know this server. Forwarded headers are ignored. */
export function getBaseUrl(config: Config, request: Request): string {
  return config.server.base_url ?? new URL(request.url).origin;
}

/** Tests a `Host` header against the configured names. DNS rebinding needs another name. */
function createHostMatcher({ server }: Config): (host: string) => boolean {
  const names = new Set([...LOOPBACK, ...server.allowed_hosts, server.host.toLowerCase()]);
  if (server.base_url) names.add(new URL(server.base_url).hostname);
  const exposed = !LOOPBACK.includes(server.host) && server.host !== "::1";
  return (host) => {
    const name = host.replace(/:\d{1,5}$/, "").toLowerCase();
    return names.has(name) || (exposed && isIP(name.replace(/^\[(.*)\]$/, "$1")) !== 0);
  };
}

function allowsOrigin(config: Config, request: Request, origin: string): boolean {
  const own = new URL(getBaseUrl(config, request));
  if (origin === own.origin || isOriginListed(config.server.allowed_origins, origin)) return true;
  // A server on a loopback address also allows local tools, such as an inspector.
  return LOOPBACK.includes(own.hostname) && LOOPBACK.includes(URL.parse(origin)?.hostname ?? "");
}

async function respondWithCors(c: Context, origin: string, next: Next): Promise<void> {
  if (c.req.method === "OPTIONS") {
    c.res = c.body(null, 204, {
      "access-control-allow-methods": "GET, POST, PUT, PATCH, DELETE",
      "access-control-allow-headers": c.req.header("access-control-request-headers") ?? "",
      "access-control-max-age": "600",
    });
  } else await next();
  c.header("access-control-allow-origin", origin);
  c.header(
    "access-control-expose-headers",
    "WWW-Authenticate, Mcp-Session-Id, Link, ETag, Retry-After, X-Request-Id",
  );
  c.header("vary", "Origin", { append: true });
}

/** Refuses foreign hosts and origins, and answers CORS for the allowed ones before any auth. */
export function guardOrigins(config: Config): MiddlewareHandler {
  const isAllowedHost = createHostMatcher(config);
  let lastHost: string | undefined;
  return (c, next) => {
    const request = c.req.raw;
    const host = request.headers.get("host") ?? new URL(request.url).host;
    if (host !== lastHost && !isAllowedHost(host)) {
      throw forbidden(`Unknown host ${quote(host)}. Set base_url or allowed_hosts under [server].`);
    }
    lastHost = host;
    const origin = request.headers.get("origin");
    if (origin === null) return next();
    if (!OPEN_TO_ANY_ORIGIN.test(c.req.path) && !allowsOrigin(config, request, origin)) {
      throw forbidden(`The origin ${quote(origin)} is not in allowed_origins under [server].`);
    }
    // OAuth 2.1 forbids CORS there: a browser is sent to it, and no script has cause to read it.
    if (c.req.path === "/authorize") return next();
    return respondWithCors(c, origin, next);
  };
}
