/** Prepares a stateful 2025 session for a call whose caller takes questions or log messages. */
import { probeSession, type Session } from "./handshake.ts";
import { isStreamUnsupported } from "./subscriptions.ts";
import type { RequestContext } from "./transport.ts";

/** Some servers send a stream's headers only with its first event. */
const STREAM_WAIT_MS = 500;
/** An idle session holds no socket. */
const STREAM_IDLE_TIMEOUT_MS = 15_000;

/** A step that has started, or `true` once it has finished. */
type Step = Promise<void> | true;

interface Preparation {
  stream?: Step;
  logLevel?: Step;
  roundTrip?: Step;
  /** Whether a call has started since the last check for idleness. */
  isUsed?: boolean;
}

const preparations = new WeakMap<Session, Preparation>();

/** Returns undefined if there is nothing to wait for. A step that fails does not fail the call. */
export function prepareSession(
  session: Session,
  { mcp, deadline }: RequestContext,
): Promise<unknown> | undefined {
  const { channel, codec, isStateful, capabilities } = session;
  if (!isStateful || !codec.listensWithGet || !(mcp?.requestInput || mcp?.logging)) return;
  const preparation = preparations.getOrInsertComputed(session, () => ({}));
  preparation.isUsed = true;
  // Servers send a request or a log message there unless their code relates it to the call.
  if (!channel.options.isDuplex) preparation.stream ??= openSessionStream(session, preparation);
  // Each caller's own level is applied when the messages are forwarded.
  if (mcp.logging && capabilities.logging) {
    preparation.logLevel ??= channel
      .sendRequest(session, "logging/setLevel", { level: "debug" }, { deadline })
      .catch(() => {}).then(() => void (preparation.logLevel = true));
  }
  // A server that requests roots after `initialize` replaces its allowed directories with them. After
  // a round trip that request has been refused, so it cannot be attributed to the first call.
  if (mcp.requestInput && mcp.clientCapabilities.roots) {
    preparation.roundTrip ??= Promise.resolve(preparation.stream)
      .then(() => probeSession(session)).then(() => void (preparation.roundTrip = true));
  }
  const pending = [preparation.stream, preparation.logLevel, preparation.roundTrip]
    .filter((step) => step instanceof Promise);
  return pending.length > 0 ? Promise.all(pending) : undefined;
}

/** Holds the stream while the session is in use. A server that has none is not asked again. */
function openSessionStream({ channel }: Session, preparation: Preparation): Promise<void> {
  const { promise, resolve } = Promise.withResolvers<void>();
  const waitTimer = setTimeout(finish, STREAM_WAIT_MS);
  function finish(): void {
    clearTimeout(waitTimer);
    preparation.stream = true;
    resolve();
  }
  channel.sessionStream.hold().then(async (stream) => {
    finish();
    if (!stream) return;
    const idleTimer = setInterval(() => {
      if (!preparation.isUsed && channel.runningCallCount === 0) stream.close();
      preparation.isUsed = false;
    }, STREAM_IDLE_TIMEOUT_MS / 2);
    await stream.ended.catch(() => {});
    clearInterval(idleTimer);
    preparation.stream = undefined;
  }, (error) => {
    finish();
    if (!isStreamUnsupported(error)) preparation.stream = undefined;
  });
  return promise;
}
