export const FAILURE_CODES = [
  "auth_expired",
  "rate_limited",
  "config_error",
  "protocol_error",
  "transient_error",
] as const;
export type FailureCode = (typeof FAILURE_CODES)[number];

export interface Evidence {
  /** The HTTP status of the reply that failed. */
  status?: number;
  retryAfterMs?: number;
  /** The reply's `WWW-Authenticate` header. */
  challenge?: string;
  /** The request was not sent, because it was known to fail. */
  unsent?: boolean;
  /** A call failed for a cause that is known to be specific to its caller, or temporary and local. */
  keepsHealth?: boolean;
  /** The JSON-RPC error that the remote answered with. */
  rpc?: { code: number; message: string; data?: unknown };
}

/**
 * A request to an upstream or its authorization server failed. It is classified by `evidence.code`,
 * or else by `evidence.status`. Its message must hold no secret.
 */
export class RemoteError extends Error {
  override readonly name = "RemoteError";

  constructor(message: string, readonly evidence: Evidence & { code?: FailureCode }) {
    super(message);
  }
}

/** The supervisor's classification of an error. It holds no secret. */
export interface Failure {
  code: FailureCode;
  message: string;
  retryAfterMs?: number;
  unsent?: boolean;
  /** False if the cause may be specific to one tool or one caller. */
  affectsAllCalls: boolean;
  /** The effect on the connection's health. `probe` lists the tools in order to decide. */
  health: "degrade" | "probe" | "keep";
}

/** An error that the supervisor has classified. */
export class ClassifiedError extends Error {
  override readonly name = "ClassifiedError";
  readonly evidence: Evidence;

  constructor(readonly failure: Failure, cause?: unknown) {
    super(failure.message);
    this.evidence = cause instanceof RemoteError ? cause.evidence : {};
  }
}

const ADVICE: Record<FailureCode, string> = {
  auth_expired: "An admin must authorize the connection again, or replace its credential.",
  rate_limited: "Wait, then try again.",
  config_error: "An admin must check the connection's URL or command, and the configuration.",
  protocol_error: "The remote server's reply cannot be used. An admin can test the connection.",
  transient_error: "Currant reconnects by itself. Try again shortly.",
};

function getAdvice({ code, retryAfterMs, affectsAllCalls }: Failure): string {
  if (retryAfterMs) return `Try again in ${Math.ceil(retryAfterMs / 1000)} s.`;
  // The remote was reached, and so may have run the tool.
  if (code === "transient_error" && !affectsAllCalls) {
    return "Check whether the call took effect before you repeat it.";
  }
  return ADVICE[code];
}

/** The error message for the caller of a tool, with advice. */
export function explainFailure(slug: string, failure: Failure): string {
  const [{ code, message }, advice] = [failure, getAdvice(failure)];
  return `${code}: The connection "${slug}" failed. ${message.replace(/\.?$/, ".")} ${advice}`;
}
