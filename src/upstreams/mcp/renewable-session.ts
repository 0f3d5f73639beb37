/** Keeps one session open, and replaces it when it has expired or stopped answering. */
import type { OperationDeadline } from "../../platform/egress/deadline.ts";
import { EgressError } from "../../platform/egress/errors.ts";
import { RemoteError } from "../errors.ts";
import { probeSession, type Session } from "./handshake.ts";
import {
  isSameRejection,
  isSessionExpired,
  isSessionSuspect,
  mayBeSessionRejection,
} from "./session-errors.ts";

/** The error with which a session failed its last probe. */
const probeErrors = new WeakMap<Session, unknown>();

export class RenewableSession {
  #current: Session | undefined;
  /** A session whose last request failed, and which must be probed before the next. */
  #suspect: Session | undefined;
  #opening: Promise<Session> | undefined;
  #userCount = 0;
  #isClosed = false;
  /** Aborted when the session is closed during a handshake that no request is waiting for. */
  readonly #abandonment = new AbortController();

  constructor(
    private readonly open: (signal: AbortSignal) => Promise<Session>,
    private readonly explainTimeout: (error: Error) => Error,
  ) {}

  /** Runs `work` in the session, and once more in a new one if the first had expired. */
  async use<T>(
    deadline: OperationDeadline,
    work: (session: Session) => Promise<T> | T,
  ): Promise<T> {
    this.#userCount++;
    try {
      for (let isRetry = false;; isRetry = true) {
        if (this.#current?.channel.transport.isClosed) this.#discard(this.#current);
        const session = this.#current ?? await this.#waitForSession(deadline);
        try {
          return await work(session);
        } catch (error) {
          const isExpired = isSessionExpired(session, error);
          if (isExpired) this.#discard(session);
          else if (this.#current === session && isSessionSuspect(session, error)) {
            [this.#current, this.#suspect] = [undefined, session];
          }
          if (isRetry || !(isExpired || await this.#confirmRejection(session, error, deadline))) {
            throw error;
          }
        }
      }
    } catch (cause) {
      const error = deadline.mapError(cause);
      const isTimeout = error instanceof EgressError && error.reason === "timeout";
      throw isTimeout ? this.explainTimeout(error) : error;
    } finally {
      this.#release();
    }
  }

  isStateful(): boolean {
    return (this.#current ?? this.#suspect)?.isStateful === true;
  }

  /** A server drops the calls of a session that ends, so the last running call ends it. */
  close(): Promise<void> {
    this.#isClosed = true;
    return this.#endIfUnused();
  }

  readonly #open = (): Promise<Session> => this.open(this.#abandonment.signal);

  #waitForSession(deadline: OperationDeadline): Promise<Session> {
    return deadline.race(() => this.#opening ??= this.#reopen());
  }

  /** Whether `session` has been replaced, and its probe shows that the request did not run. */
  async #confirmRejection(
    session: Session,
    error: unknown,
    deadline: OperationDeadline,
  ): Promise<boolean> {
    if (!mayBeSessionRejection(session, error)) return false;
    const current = this.#current ?? await this.#waitForSession(deadline).catch(() => session);
    return current !== session && isSameRejection(error, probeErrors.get(session));
  }

  async #reopen(): Promise<Session> {
    this.#userCount++;
    try {
      this.#current = await (this.#suspect ? this.#recover(this.#suspect) : this.#open());
      this.#suspect = undefined;
      return this.#current;
    } finally {
      this.#opening = undefined;
      this.#release();
    }
  }

  /** Returns `suspect` if it still works, and otherwise a new session. */
  async #recover(suspect: Session): Promise<Session> {
    if (suspect.isStateful && await passesProbe(suspect)) return suspect;
    const closeSuspect = (): Promise<void> => {
      this.#suspect = undefined;
      return suspect.channel.close();
    };
    if (suspect.sessionId === undefined) return closeSuspect().then(this.#open);
    // A server that is unreachable or busy may still have the session's state. That is given up only
    // if the probe fails again after a handshake has succeeded.
    const replacement = await this.#open().catch(async (error) => {
      // A server with a single session rejects `initialize` until the old one has ended.
      const { rpc, status } = error instanceof RemoteError ? error.evidence : {};
      if (rpc && status! <= 400) await closeSuspect();
      throw error;
    });
    const isAlive = await passesProbe(suspect);
    (isAlive ? replacement : suspect).channel.close();
    return isAlive ? suspect : replacement;
  }

  #discard(session: Session): void {
    if (this.#current !== session) return;
    this.#current = undefined;
    session.channel.close(true);
  }

  #release(): void {
    this.#userCount--;
    if (this.#isClosed) this.#endIfUnused();
  }

  async #endIfUnused(): Promise<void> {
    if (this.#opening && this.#userCount === 1) this.#abandonment.abort();
    const session = this.#current ?? this.#suspect;
    if (this.#userCount > 0 || !session) return;
    this.#current = this.#suspect = undefined;
    await session.channel.close();
  }
}

async function passesProbe(session: Session): Promise<boolean> {
  const error = await probeSession(session);
  probeErrors.set(session, error);
  return error === undefined;
}
