import type { Context, Hono } from "hono";
import type { ContentfulStatusCode, StatusCode } from "hono/utils/http-status";
import { z } from "zod";
import type { Principal } from "../access/principal.ts";
import { parse } from "../platform/validation/schema.ts";
import { type AuthPolicy, REPO_ADMIN, type SecurityRequirement } from "./authentication.ts";
import { readBody, takeBodyReservation } from "./body.ts";
import { getRequestAuditState } from "./middleware/request-telemetry.ts";
import { respondWithJsonText } from "./responses.ts";
import type { Services } from "./services.ts";

/** Schemas by media type. `null` stands for content that no schema describes. */
export type MediaTypes = Record<string, z.ZodType | null>;

/** What the OpenAPI document says about a route. */
export interface Operation {
  summary: string;
  /** Default: `REPO_ADMIN`, so that a route is never public by omission. */
  auth?: SecurityRequirement;
  query?: z.ZodType;
  requestHeaders?: z.ZodObject;
  /** The JSON request body. */
  body?: z.ZodType;
  /** Replaces `body` in the document, where the handler or a service validates the content. */
  documentedBody?: z.ZodType | MediaTypes;
  /** The body holds only changes, so the defaults of its schema do not apply. */
  isPartialBody?: boolean;
  /** The status of a success. Default: 200. */
  status?: StatusCode;
  /** The JSON reply. */
  reply?: z.ZodType;
  /** Other media types of a success, for which the handler returns a `Response`. */
  replyTypes?: string[];
  /** Other statuses with a meaning of their own. `null` stands for no content. */
  otherReplies?: Record<number, z.ZodType | null>;
  /** Default: `errorReply`. */
  failure?: z.ZodType | MediaTypes;
  /** For a wildcard path: the paths to document in its place, with the fields that differ. */
  variants?: Record<string, Partial<Operation>>;
}

/** The names of the `:parameters` in `Path`. */
type ParameterName<Path> = Path extends `${string}:${infer Name}/${infer Rest}`
  ? ParameterName<`:${Name}`> | ParameterName<Rest>
  : Path extends `${string}:${infer Name}{${string}` ? Name
  : Path extends `${string}:${infer Name}` ? Name
  : never;

export type PathParameters<Path> = Record<ParameterName<Path>, string>;

export interface RouteRequest<Params, Caller, Query, Body> {
  c: Context;
  params: Params;
  /** The result of the route's `auth` policy. */
  caller: Caller;
  query: Query;
  body: Body;
  audit: ReturnType<typeof getRequestAuditState>;
}

export interface RouteDefinition<Params, Caller, Query, Body, Reply> extends Operation {
  auth?: AuthPolicy<Caller>;
  query?: z.ZodType<Query>;
  body?: z.ZodType<Body>;
  /** Default: `limits.max_body_bytes`. */
  maxBodyBytes?: number;
  /** Converts an integer in the body that a double cannot hold. Default: the body is rejected. */
  parseBigInteger?: (digits: string) => unknown;
  reply?: z.ZodType<Reply>;
  /** Added to a success that the handler does not return as a `Response`. */
  replyHeaders?: Record<string, string>;
  /** The Hono patterns to register, where they differ from the path. None disables the route. */
  getPatterns?(services: Services): string[];
  handle(
    request: RouteRequest<Params, Caller, Query, Body>,
    services: Services,
  ): NoInfer<Reply | Response | Promise<Reply | Response>>;
  /** Replaces the application's error response. */
  handleError?(error: unknown, c: Context): Response | Promise<Response>;
}

export interface Route {
  /** The method and the Hono path, such as `GET /api/keys/:repo`. */
  endpoint: string;
  operation: Operation;
  /** Absent if the handler is registered separately. */
  register?(app: Hono, services: Services): void;
}

export const NO_STORE = { "cache-control": "no-store" };

/**
 * Declares a route for both the router and the OpenAPI document. A request is authenticated, its
 * query and body are parsed, in that order, and the handler's result is serialized as JSON.
 */
export function defineRoute<Endpoint extends string, Query, Body, Caller = Principal, Reply = void>(
  endpoint: Endpoint,
  route: RouteDefinition<PathParameters<Endpoint>, Caller, Query, Body, Reply>,
): Route {
  const [method, path] = endpoint.split(" ");
  const { auth = REPO_ADMIN, status = 200, replyHeaders, handleError } = route;

  async function respond(c: Context, services: Services): Promise<Response> {
    const caller = await auth.authenticate(c, services) as Caller;
    const query = route.query && parse(route.query, c.req.query(), "Invalid query");
    const maxBytes = route.maxBodyBytes ?? services.config.limits.max_body_bytes;
    const body = route.body &&
      await readBody(c.req.raw, maxBytes, route.body, route.parseBigInteger);
    const params = c.req.param() as PathParameters<Endpoint>;
    const audit = getRequestAuditState(c);
    const request = { c, params, caller, query: query as Query, body: body as Body, audit };
    const reply: unknown = await route.handle(request, services);
    if (reply instanceof Response) return reply;
    return route.reply
      ? respondWithJsonText(c, JSON.stringify(reply), status as ContentfulStatusCode, replyHeaders)
      : c.body(null, status, replyHeaders);
  }

  function register(app: Hono, services: Services): void {
    app.on(method, route.getPatterns?.(services) ?? [path], (c) => {
      const response = respond(c, services).finally(() => takeBodyReservation(c.req.raw)?.());
      return handleError ? response.catch((error) => handleError(error, c)) : response;
    });
  }
  return { endpoint, operation: route, register };
}

/** The query schema of one flag, which is set only by the value `true`. */
export function defineFlagQuery<Name extends string>(
  name: Name,
  description: string,
): z.ZodType<Record<Name, boolean>> {
  return z.preprocess(
    (query: Record<string, string>) => ({ [name]: query[name] === "true" }),
    z.object({ [name]: z.boolean().default(false).describe(description) }),
  ) as z.ZodType as z.ZodType<Record<Name, boolean>>;
}

export const errorReply = z.object({
  code: z.string().describe("Stable, and in upper case."),
  message: z.string(),
  details: z.looseObject({}).optional(),
}).meta({ id: "Error" });

export const deletedReply = z.object({ deleted: z.literal(true) });
export const OK = { ok: true } as const;
export const DELETED = { deleted: true } as const;
