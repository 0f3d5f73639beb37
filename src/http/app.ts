import { Hono } from "hono";
import { CurrantError, quote } from "../platform/errors.ts";
import { CachingRouter } from "./caching-router.ts";
import { toErrorResponse } from "./failures.ts";
import { mcpRoutes } from "./routes/mcp.ts";
import { createTelemetryMiddleware } from "./middleware/request-telemetry.ts";
import { guardOrigins } from "./middleware/origins.ts";
import { ROUTES_BY_TAG } from "./routes/index.ts";
import { PROBE_ROUTES } from "./routes/service/probes.ts";
import type { Services } from "./services.ts";

export function createApp(services: Services): Hono {
  const { feed } = services.content.store;
  const app = new Hono({ strict: false, router: new CachingRouter() });
  app.onError(toErrorResponse);
  app.notFound(({ req }) =>
    toErrorResponse(
      new CurrantError("NOT_FOUND", `There is no route ${req.method} ${quote(req.path)}.`),
    )
  );

  // Before the host check: a probe addresses the machine, not the public name.
  for (const route of PROBE_ROUTES) route.register?.(app, services);

  app.use(createTelemetryMiddleware(services));
  app.use(guardOrigins(services.config));
  // Cached rights are valid only while the change feed that invalidates them is current.
  if (feed) app.use((_c, next) => feed.requireCurrent()?.then(next) ?? next());
  mcpRoutes(app, services);
  for (const route of Object.values(ROUTES_BY_TAG).flat()) {
    if (!PROBE_ROUTES.includes(route)) route.register?.(app, services);
  }
  return app;
}
