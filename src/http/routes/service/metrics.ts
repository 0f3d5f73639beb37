import { CurrantError } from "../../../platform/errors.ts";
import {
  expose,
  EXPOSITION_TYPE,
  type Family,
  type Sample,
} from "../../../telemetry/exposition.ts";
import { ADMIN_TOKEN } from "../../authentication.ts";
import { defineRoute, NO_STORE, type Route } from "../../route.ts";
import type { Services } from "../../services.ts";
import { countByState } from "./actors.ts";

function createGauge(name: string, help: string, value: number | Sample[]): Family {
  return { name, type: "gauge", help, samples: typeof value === "number" ? [[{}, value]] : value };
}

/** These are computed at scrape time, so they add no cost to a call. */
function collectGauges({ actors, executor, audit }: Services): Family[] {
  const counts = Object.entries(countByState(actors.list()));
  const states = counts.flatMap(([kind, { states }]) =>
    Object.entries(states).map(([state, count]): Sample => [{ kind, state }, count])
  );
  const { busy, idle, queued } = executor.load;
  const { rss, heapUsed, heapTotal } = Deno.memoryUsage();
  return [
    createGauge(
      "currant_actors",
      "Running actors.",
      counts.map(([kind, { total }]) => [{ kind }, total]),
    ),
    createGauge("currant_actor_states", "Actors in each innermost state.", states),
    createGauge("currant_sandbox_processes", "Processes that run functions.", [
      [{ state: "busy" }, busy],
      [{ state: "idle" }, idle],
    ]),
    createGauge("currant_sandbox_queued_calls", "Function calls that wait to run.", queued),
    createGauge("process_resident_memory_bytes", "Resident memory.", rss),
    createGauge("currant_heap_bytes", "The main thread's JavaScript heap.", [
      [{ state: "used" }, heapUsed],
      [{ state: "free" }, heapTotal - heapUsed],
    ]),
    {
      name: "currant_audit_entries_lost_total",
      type: "counter",
      help: "Audit entries dropped because the store took no writes.",
      samples: [[{}, audit.lost]],
    },
  ];
}

export const metricsRoute: Route = defineRoute("GET /metrics", {
  summary: "Prometheus metrics",
  auth: ADMIN_TOKEN,
  replyTypes: ["text/plain"],
  handle({ c }, services) {
    if (!services.metrics) {
      throw new CurrantError("NOT_FOUND", "Metrics are switched off by enabled under [metrics].");
    }
    const text = expose([...services.metrics.families(), ...collectGauges(services)]);
    return c.body(text, 200, { "content-type": EXPOSITION_TYPE, ...NO_STORE });
  },
});
