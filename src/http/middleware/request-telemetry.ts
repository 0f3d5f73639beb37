import type { Context, MiddlewareHandler } from "hono";
import { matchedRoutes } from "hono/route";
import { ANONYMOUS, type Principal } from "../../access/principal.ts";
import type { AuditLog } from "../../audit/audit-log.ts";
import { type Requester, runAsRequester } from "../../platform/scheduling/requester.ts";
import { type AuditedWrite, type NewEntry, NO_REPO } from "../../audit/entry.ts";
import {
  clientName,
  codeOf,
  type Origin,
  outcomeOfError,
  redactTarget,
  type Trail,
} from "../../audit/trail.ts";
import type { Config } from "../../platform/config.ts";
import { logger } from "../../platform/log.ts";
import type { WriteSql } from "../../store/engine/database.ts";
import { type Kind, type Outcome, outcomeOfStatus } from "../../telemetry/calls.ts";
import type { Metrics } from "../../telemetry/metrics.ts";
import { describeRequest, traceOfRequest } from "../../telemetry/tracing.ts";
import { getClientAddress } from "../client-address.ts";
import type { Services } from "../services.ts";

const log = logger("http");

const NODES = "/api/repository/";
const OWN_ACCOUNTS = "/api/accounts/";
/** Their calls are recorded one by one, so only a request that reaches none is recorded here. */
const CALLING = /^\/mcp\/|\/invoke$/;
const SIGN_IN =
  /^\/(login|logout|authorize|token|revoke|register|account|api\/console|console\/-\/login)\b/;
/** Asked with GET, though they sign someone in, change something or hand over a whole store. */
const WEIGHTY_GET = /\/(callback|backup|export)$|^\/console\/-\/login\//;

/** What OAuth sends through a browser, and what a careless client puts in a URL. */
const SECRET_QUERY = /[?&](code|state|link|\w*(token|key|secret|password))=/i;

/** One HTTP request. What its route leaves unsaid is taken from the route's address and status. */
class RequestTelemetry implements Origin, AuditedWrite, Requester {
  readonly requestId: string = crypto.randomUUID();
  readonly startedAt: number = performance.now();
  readonly audit: AuditLog;
  readonly metrics: Metrics | undefined;
  readonly authorization: string | undefined;
  recorded = false;
  isJournaled = false;
  running = 1;
  user?: string;
  credential?: string;
  principal?: Principal;
  repo?: string;
  client?: string;
  target?: string;
  kind?: Kind;
  outcome?: Outcome;
  /** Work that goes on behind a streamed reply decides the outcome, and adds the audit entry. */
  isAuditDeferred = false;
  readonly #config: Config;
  #address: string | undefined;

  constructor(private readonly c: Context, { audit, metrics, config }: Services) {
    this.audit = audit;
    this.metrics = metrics;
    this.#config = config;
    this.authorization = c.req.raw.headers.get("authorization") ?? undefined;
    // Deno forgets the peer once the request is over, and a call can outlive its request.
    if (this.authorization === undefined) this.address();
  }

  get key(): string {
    const { principal } = this;
    if (principal && principal.kind !== "anonymous") {
      return `user ${principal.repo ?? ""}/${principal.id}`;
    }
    try {
      return `address ${this.address()}`;
    } catch {
      // The request is over, and its credential identified no user. A timer may still ask.
      return "address unknown";
    }
  }

  get signal(): AbortSignal {
    return this.c.req.raw.signal;
  }

  get activeRequestId(): string | undefined {
    return this.running > 0 ? this.requestId : undefined;
  }

  async awaits<T>(work: Promise<T>): Promise<T> {
    this.address();
    this.isAuditDeferred = true;
    try {
      return await work;
    } catch (error) {
      this.outcome = outcomeOfError(error);
      throw error;
    } finally {
      await auditRequest(this.c, this, getRoutePattern(this.c));
    }
  }

  addToTransaction(db: WriteSql): Promise<void> {
    this.isJournaled = true;
    return this.audit.addInTransaction(db, ...createEntry(this.c, this, NODES, "write", "ok"));
  }

  identify(principal: Principal): Principal {
    this.user = principal.id;
    return this.principal = principal;
  }

  address(): string {
    return this.#address ??= getClientAddress(this.c, this.#config);
  }

  secret(): string | undefined {
    return this.authorization?.split(" ").at(-1);
  }
}

export function getRequestAuditState(c: Context): RequestTelemetry {
  return c.get("observed");
}

/** The trail of a call that is made over REST. */
export function getAuditContext(c: Context): Trail {
  const { headers } = c.req.raw;
  const client = headers.get("user-agent") ?? undefined;
  return { origin: getRequestAuditState(c), client, trace: traceOfRequest(headers) };
}

/** Undefined for a request that is worth an entry only if it is refused. */
function getAuditKind(method: string, route: string): Kind | undefined {
  if (CALLING.test(route) || route === "/*" || method === "OPTIONS") return undefined;
  const reads = (method === "GET" || method === "HEAD") && !WEIGHTY_GET.test(route);
  if (reads) return route.startsWith("/api/") && !SIGN_IN.test(route) ? "read" : undefined;
  if (SIGN_IN.test(route) || route.startsWith(OWN_ACCOUNTS)) return "sign_in";
  return route.startsWith(NODES) ? "write" : "admin";
}

/** The pattern of the route that a request was for. Its parameters become the request's. */
function getRoutePattern(c: Context): string {
  const routes = matchedRoutes(c);
  const index = routes.findIndex(({ method }) => method !== "ALL");
  return routes[c.req.routeIndex = index < 0 ? routes.length - 1 : index].path;
}

function createEntry(
  c: Context,
  seen: RequestTelemetry,
  route: string,
  kind: Kind,
  outcome: Outcome,
): [repo: string, entry: NewEntry] {
  const { repo, branch, slug } = c.req.param() as Record<string, string | undefined>;
  const { principal } = seen;
  return [(seen.repo ?? repo ?? principal?.repo ?? NO_REPO).slice(0, 64), {
    user: seen.user ?? ANONYMOUS,
    credential: seen.credential ?? principal?.credentialId,
    client: clientName(seen.client ?? principal?.consent?.clientName ?? c.req.header("user-agent")),
    kind,
    server: route.startsWith("/mcp/") ? slug!.slice(0, 64) : undefined,
    name: `${c.req.method.slice(0, 16)} ${route.startsWith(NODES) ? "node" : route}`,
    outcome,
    duration_ms: performance.now() - seen.startedAt,
    request_id: seen.requestId,
    branch: branch?.slice(0, 64),
    // Never the query or the body: codes, passwords and credentials travel in those.
    target: redactTarget(seen.target ?? c.req.path),
    error: outcome === "ok"
      ? undefined
      : codeOf(c.error) ?? (c.res.status < 400 ? undefined : `HTTP ${c.res.status}`),
    address: seen.address(),
  }];
}

/** Adds the request's audit entry. That of a successful change is stored before this resolves. */
async function auditRequest(c: Context, seen: RequestTelemetry, route: string): Promise<void> {
  const outcome = seen.outcome ?? outcomeOfStatus(c.res.status);
  if (seen.isJournaled && outcome === "ok") return;
  const isRefused = outcome === "denied" || outcome === "rate_limited";
  const kind = seen.kind ?? getAuditKind(c.req.method, route);
  if (!isRefused && (!kind || (kind === "read" && !seen.audit.settings.reads))) return;
  seen.audit.add(...createEntry(c, seen, route, kind ?? "access", outcome));
  if (outcome === "ok" && kind !== "read") await seen.audit.flush();
}

/** Gives each request an id, and counts, logs and audits it once it is answered. */
export function createTelemetryMiddleware(services: Services): MiddlewareHandler {
  const { audit, metrics, config } = services;
  const logsEach = config.server.log_level === "debug";
  return async (c, next) => {
    const seen = new RequestTelemetry(c, services);
    c.set("observed", seen);
    await runAsRequester(seen, next);
    seen.running--;
    const { requestId: request_id } = seen;
    const [route, { status, headers }] = [getRoutePattern(c), c.res];
    headers.set("x-request-id", request_id);
    metrics?.countRequest(route, status);
    describeRequest?.(c.req.method, route, request_id, SECRET_QUERY.test(c.req.url));
    const isAudited = seen.isAuditDeferred ||
      (CALLING.test(route) && (seen.recorded || status < 400));
    if (audit.settings.enabled && !isAudited) await auditRequest(c, seen, route);
    if (!logsEach) return;
    const [{ method }, duration_ms] = [c.req, Math.round(performance.now() - seen.startedAt)];
    log.debug("{method} {route}: {status} in {duration_ms} ms ({request_id})", {
      ...{ method, route, status, duration_ms, request_id },
    });
  };
}
