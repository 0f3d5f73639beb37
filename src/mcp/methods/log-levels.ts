import { LRUCache } from "lru-cache";
import { parseLogLevel } from "../../protocol/logging.ts";
import { isGapSignal } from "../../store/engine/changes.ts";
import type { Store } from "../../store/engine/store.ts";
import { findLogLevel, saveLogLevel } from "../../store/tables/subscriptions.ts";
import { type McpRequestContext, requireSessionKey } from "../request-context.ts";

export const DEFAULT_LOG_LEVEL = "info";
const MAX_CACHED_SESSIONS = 10_000;

/** The log level of each session. It is stored, because any instance may serve the session. */
export class LogLevels {
  readonly #cache = new LRUCache<string, Promise<string>>({ max: MAX_CACHED_SESSIONS });

  constructor(private readonly store: Store) {
    store.onChange((changes) => {
      for (const change of changes) {
        if (isGapSignal(change)) this.#cache.clear();
        else if (change.kind === "signal" && change.topic === "log-level") {
          this.#cache.delete(change.subject!);
        }
      }
    });
  }

  getLevel(sessionKey: string): Promise<string> {
    let level = this.#cache.get(sessionKey);
    if (!level) {
      level = findLogLevel(this.store.reader, sessionKey).then((found) =>
        found ?? DEFAULT_LOG_LEVEL
      );
      this.#cache.set(sessionKey, level);
      level.catch(() => this.#cache.delete(sessionKey));
    }
    return level;
  }

  /** Handles `logging/setLevel`. */
  async setLevel(context: McpRequestContext): Promise<string> {
    const level = parseLogLevel(context.message.params.level, "params.level");
    const session = requireSessionKey(context, "A log level");
    const { repo } = context.server;
    await this.store.write((transaction) => saveLogLevel(transaction, { repo, session, level }));
    return "{}";
  }
}
