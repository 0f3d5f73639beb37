import { setTimeout as delay } from "node:timers/promises";
import { logger } from "../../src/platform/log.ts";
import type { Change } from "../../src/store/engine/changes.ts";
import type { Store } from "../../src/store/engine/store.ts";

const log = logger("mcp");

/** A session may have no stream on any instance, and then no confirmation arrives. */
const CONFIRMATION_TIMEOUT_MS = 1000;

/**
 * Refreshes a session's stream on whichever instance has it, so that `resources/subscribe` is
 * answered only once that instance has subscribed at the remote.
 */
export class StreamRefreshes {
  /** By request id. */
  readonly #confirmations = new Map<string, () => void>();

  constructor(
    private readonly store: Store,
    /** Resolves with false if this instance has no stream for `session`. */
    private readonly refreshLocalStream: (session: string) => Promise<boolean>,
  ) {}

  async refresh(repo: string, session: string): Promise<void> {
    if (await this.refreshLocalStream(session) || !this.store.feed) return;
    const id = crypto.randomUUID();
    const confirmation = new Promise<void>((resolve) => this.#confirmations.set(id, resolve));
    try {
      await this.#signal(repo, `${id} ${session}`);
      await Promise.race([confirmation, delay(CONFIRMATION_TIMEOUT_MS, undefined, { ref: false })]);
    } finally {
      this.#confirmations.delete(id);
    }
  }

  /** A signal with a session is a request, and one with only the request's id confirms it. */
  handleChanges(changes: readonly Change[]): void {
    for (const change of changes) {
      if (change.kind !== "signal" || change.topic !== "stream-refresh") continue;
      const [id, session] = change.subject!.split(" ");
      if (session === undefined) this.#confirmations.get(id)?.();
      else {
        this.#answerRequest(change.repo, id, session)
          .catch((error) => log.warn("Cannot confirm a stream's refresh: {error}", { error }));
      }
    }
  }

  async #answerRequest(repo: string, id: string, session: string): Promise<void> {
    if (await this.refreshLocalStream(session)) await this.#signal(repo, id);
  }

  #signal(repo: string, subject: string): Promise<void> {
    return this.store.write(({ record }) =>
      record({ kind: "signal", topic: "stream-refresh", repo, subject })
    );
  }
}
