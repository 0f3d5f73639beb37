/** Turns any error into an error code and a health decision. */
import { type Connection, hasCredential } from "../../src/connections/definition.ts";
import { EgressError, type EgressReason } from "../../src/platform/egress/errors.ts";
import { CurrantError } from "../../src/platform/errors.ts";
import { logger } from "../../src/platform/log.ts";
import {
  ClassifiedError,
  type Failure,
  type FailureCode,
  RemoteError,
} from "../../src/upstreams/errors.ts";

const log = logger("connections");

/** What failed. A `listing` is a discovery, a probe or a test. */
export type Operation = "call" | "listing" | "subscription" | "refresh" | "authorization";

type Cause = Omit<Failure, "health">;

const EGRESS_CAUSES: Record<EgressReason, [FailureCode, affectsAllCalls: boolean]> = {
  refused: ["config_error", true],
  tls: ["config_error", true],
  invalid: ["config_error", false],
  redirect: ["config_error", false],
  too_large: ["protocol_error", false],
  protocol: ["protocol_error", false],
  dns: ["transient_error", true],
  connect: ["transient_error", true],
  reset: ["transient_error", false],
  timeout: ["transient_error", false],
  busy: ["transient_error", false],
  aborted: ["transient_error", false],
};

/** The result holds no secret, unlike `error`, so it may enter a chart. */
export function classifyFailure(
  error: unknown,
  operation: Operation,
  connection?: Connection,
): Failure {
  const cause = getCause(error);
  const health = {
    call: decideCallHealth(cause, error, connection),
    listing: "degrade",
    subscription: "probe",
    // After a transient failure the old token may still be valid, and the sweep retries.
    refresh: cause.code === "auth_expired" ? "degrade" : "keep",
    authorization: "keep",
  } as const;
  return { ...cause, health: health[operation] };
}

/** Health describes the connection, so a failure that may be one tool's only causes a probe. */
function decideCallHealth(
  { affectsAllCalls }: Cause,
  error: unknown,
  connection: Connection | undefined,
): Failure["health"] {
  const { status = 200, rpc, keepsHealth } = error instanceof RemoteError ? error.evidence : {};
  const isBusy = error instanceof EgressError && error.reason === "busy";
  if (connection?.holder || keepsHealth || isBusy) return "keep";
  // On a connection without a credential, HTTP 401 means only that this tool requires one.
  const isToolSpecific = status === 401 && connection && !hasCredential(connection);
  if (affectsAllCalls && !isToolSpecific) return "degrade";
  return status === 403 || (rpc && status <= 400) ? "keep" : "probe";
}

function getCause(error: unknown): Cause {
  if (error instanceof ClassifiedError) return error.failure;
  if (error instanceof EgressError) {
    const [code, affectsAllCalls] = EGRESS_CAUSES[error.reason];
    return { code, message: error.message, affectsAllCalls };
  }
  if (error instanceof RemoteError) {
    const { status, retryAfterMs, unsent, code = mapStatusToCode(status) } = error.evidence;
    const affectsAllCalls = unsent || code === "rate_limited" ||
      (code === "auth_expired" && status !== 403);
    return { code, message: error.message, retryAfterMs, unsent, affectsAllCalls };
  }
  if (error instanceof CurrantError) {
    const code = error.code === "STORE_UNAVAILABLE" ? "transient_error" : "config_error";
    return { code, message: error.message, affectsAllCalls: true };
  }
  const isTimeout = error instanceof DOMException;
  if (!isTimeout) log.error("A connection failed unexpectedly: {error}", { error });
  const message = isTimeout
    ? "The remote did not answer in time."
    : "Something went wrong. The log has the cause.";
  return { code: "transient_error", message, affectsAllCalls: false };
}

function mapStatusToCode(status = 200): FailureCode {
  if (status === 401 || status === 403) return "auth_expired";
  if (status === 429) return "rate_limited";
  if (status >= 500 || status === 408) return "transient_error";
  return status >= 300 ? "config_error" : "protocol_error";
}
