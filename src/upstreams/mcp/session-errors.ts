/** Decides what a failed request shows about its session. */
import { EgressError } from "../../platform/egress/errors.ts";
import { RPC } from "../../protocol/constants.ts";
import { RemoteError } from "../errors.ts";
import type { Session } from "./handshake.ts";

const UNKNOWN_SESSION =
  /(unknown|invalid|expired|missing|no) .*session|session.* (not|unknown|invalid|expired)|(not|before) initiali[sz]/i;

/** Errors that a running tool may raise, whatever their message. */
const TOOL_ERROR_CODES = new Set<number | undefined>([
  RPC.invalidParams,
  RPC.internalError,
  RPC.missingCapability,
]);

/**
 * Whether the server rejected a request without running it, because the session is unknown or its
 * protocol version has changed. The specification says 404, but many send 400 with a message.
 */
export function isSessionExpired(session: Session, error: unknown): boolean {
  if (!(error instanceof RemoteError)) return false;
  const { status, rpc } = error.evidence;
  if (status === 404) return session.isStateful;
  if (status !== 400 || TOOL_ERROR_CODES.has(rpc?.code)) return false;
  if (rpc?.code === RPC.headerMismatch) return !session.codec.validatesHeaders;
  return rpc?.code === RPC.unsupportedVersion ||
    /answered .*(session|initiali[sz]|protocol.?version)/i.test(error.message);
}

/**
 * Whether `error` proves nothing, but the session may be unusable. A restarted server may answer an
 * old session id in any way. Before the next request, a stateful session is probed and replaced if
 * that fails, and a stateless one is replaced.
 */
export function isSessionSuspect({ isStateful, sessionId }: Session, error: unknown): boolean {
  if (error instanceof EgressError) return isStateful && error.reason !== "aborted";
  if (!(error instanceof RemoteError)) return false;
  const { status, rpc } = error.evidence;
  // A duplex stream that delivers an error is still connected to the server that opened it.
  if (isStateful) return status !== 429 && (sessionId !== undefined || status !== undefined);
  return (status === 400 || status === 404) && !TOOL_ERROR_CODES.has(rpc?.code) ||
    mentionsSession(error);
}

/** Whether `error` has the form of a rejection that precedes the method: a 4xx, or an unknown session. */
export function mayBeSessionRejection({ isStateful }: Session, error: unknown): boolean {
  if (!isStateful || !(error instanceof RemoteError)) return false;
  const { status } = error.evidence;
  return status !== undefined && status !== 408 && status < 500 &&
    (status >= 400 || mentionsSession(error));
}

/** Whether two requests were rejected alike, which shows that the server did not run their methods. */
export function isSameRejection(error: unknown, probeError: unknown): boolean {
  if (!(error instanceof RemoteError && probeError instanceof RemoteError)) return false;
  const [first, second] = [error.evidence, probeError.evidence];
  return first.status === second.status && first.rpc?.code === second.rpc?.code &&
    (first.status! >= 400 || first.rpc?.message === second.rpc?.message);
}

function mentionsSession({ evidence: { rpc } }: RemoteError): boolean {
  return UNKNOWN_SESSION.test(rpc?.message.slice(0, 200) ?? "");
}
