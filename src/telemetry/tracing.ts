import type { Attributes } from "@opentelemetry/api";
import { VERSION } from "../platform/version.ts";
import type { Outcome } from "./calls.ts";

/** Deno exports the spans. Without its switch, not even the API is loaded. */
const otel = /^(true|1)$/i.test(Deno.env.get("OTEL_DENO") ?? "")
  ? await import("@opentelemetry/api")
  : undefined;
const tracer = otel?.trace.getTracer("currant", VERSION);

/** W3C Trace Context, under the names that it has both as headers and in `_meta`. */
export type TraceContext = { traceparent: string; tracestate?: string };

export interface Span {
  /** Makes whatever it is passed to a child of this span. */
  context: TraceContext;
  /** `name` replaces the one that it began with. */
  end(outcome: Outcome, name?: string): void;
}

/** A later version may add fields, and is passed on as the version that we know. */
const TRACEPARENT =
  /^(?!ff)([\da-f]{2})(-(?!0{32})[\da-f]{32}-(?!0{16})[\da-f]{16}-[\da-f]{2})(-.*)?$/;
const TRACESTATE = /^[ -~]{1,512}$/;

/** A malformed context is dropped, as the standard says, and never fails the request. */
export function readTrace(parent: unknown, state: unknown): TraceContext | undefined {
  const [, version, fields, more] = typeof parent === "string" && TRACEPARENT.exec(parent) || [];
  if (!fields || (version === "00" && more)) return undefined;
  const traceparent = `00${fields}`;
  return typeof state === "string" && TRACESTATE.test(state)
    ? { traceparent, tracestate: state }
    : { traceparent };
}

/** The context of the HTTP request that is being served: Deno's own span for it, or the caller's. */
export function traceOfRequest(headers: Headers): TraceContext | undefined {
  const own = otel?.trace.getActiveSpan()?.spanContext();
  const parent = own ? traceparentOf(own) : headers.get("traceparent");
  return parent === null ? undefined : readTrace(parent, headers.get("tracestate"));
}

function traceparentOf(span: { traceId: string; spanId: string; traceFlags: number }): string {
  return `00-${span.traceId}-${span.spanId}-${span.traceFlags.toString(16).padStart(2, "0")}`;
}

/** Undefined with tracing off, so that `startSpan?.(…)` does not even build its arguments. */
export const startSpan = otel && ((
  name: string,
  kind: "SERVER" | "INTERNAL" | "CLIENT",
  parent: TraceContext | undefined,
  attributes: Attributes,
): Span => {
  // The parent is always explicit: a sandbox's requests run in the context of whoever started it.
  const [, traceId, spanId, flags] = parent?.traceparent.split("-") ?? [];
  const context = parent
    ? otel.trace.setSpanContext(otel.ROOT_CONTEXT, {
      traceId,
      spanId,
      traceFlags: parseInt(flags, 16),
      isRemote: true,
    })
    : otel.ROOT_CONTEXT;
  const span = tracer!.startSpan(name, { kind: otel.SpanKind[kind], attributes }, context);
  return {
    context: { ...parent, traceparent: traceparentOf(span.spanContext()) },
    end(outcome, name) {
      if (name) span.updateName(name);
      span.setAttribute("currant.outcome", outcome);
      if (outcome !== "ok") span.setStatus({ code: otel.SpanStatusCode.ERROR });
      span.end();
    },
  };
});

/**
 * Names Deno's span for the request that is being served. That span holds the whole URL, and an
 * attribute cannot be taken back, so one whose URL is `secret` is never ended, and so never sent.
 */
export const describeRequest = otel &&
  ((method: string, route: string, id: string, secret: boolean): void => {
    const span = otel.trace.getActiveSpan();
    span?.updateName(`${method} ${route}`);
    span?.setAttributes({ "http.route": route, "currant.request_id": id });
    if (span && secret) span.end = () => {};
  });
