/** Which deadline applies to what, and what follows when it passes. */
import type { RequestTimeouts } from "../../src/connections/connection-runtime.ts";
import type { Connection } from "../../src/connections/definition.ts";
import { LEASE_MS } from "../../src/platform/leases/shared-leases.ts";

/** The deadlines that the charts name as delays, in milliseconds. */
export const DEADLINES = {
  /** At shutdown, the actors that have not closed are stopped. */
  drainDeadline: 5000,
  /** A listen stream whose client does not read is aborted. */
  stallLimit: 120_000,
  /** A personal account that has had no call closes its protocol session. */
  idleTimeout: 5 * 60_000,
  /** A process that finds `max_processes` busy ones is not started, and its request fails. */
  queueTimeout: 10_000,
  /** The actor of a failed process that nobody has asked for again ends. */
  failureRetention: 5 * 60_000,
};

/**
 * An operation that exceeds its timeout is aborted, is not retried, and fails with
 * `transient_error`. `classifyFailure` then degrades the connection after a listing, and probes it
 * after a call or a subscription.
 */
export function getRequestTimeouts(
  { refresh_policy }: Connection,
  defaultTimeoutMs: number,
): RequestTimeouts {
  return {
    call: refresh_policy.call_timeout_ms,
    control: defaultTimeoutMs,
    // The lease's owner may use its whole request timeout and then crash.
    refreshLease: defaultTimeoutMs + LEASE_MS,
  };
}
