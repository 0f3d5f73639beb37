import { LRUCache } from "lru-cache";
import { MINUTE_MS, type Quota, rateLimited } from "../../platform/rate-limit.ts";
import { Line, Session } from "./session.ts";

const NOW = "(extract(epoch FROM statement_timestamp()) * 1000)::bigint";
/** A count that a crash of the database forgets is not worth a wait for its disk. */
const SETTINGS = `SET synchronous_commit = off; SET statement_timeout = 5000;
  SET default_transaction_isolation = 'read committed'`;

const TAKE = `INSERT INTO rate_windows AS w VALUES (?, ?, ${NOW} + ${MINUTE_MS})
  ON CONFLICT (caller) DO UPDATE SET
    used = excluded.used + CASE WHEN w.ends_at <= ${NOW} THEN 0 ELSE w.used END,
    ends_at = CASE WHEN w.ends_at <= ${NOW} THEN excluded.ends_at ELSE w.ends_at END
  WHERE w.ends_at <= ${NOW} OR w.used + excluded.used <= ?
  RETURNING 1`;
const STANDING = `SELECT used, ends_at - ${NOW} FROM rate_windows WHERE caller = ?`;

/** Counts in the database, by its clock, and beside the writers' lock. It connects at first use. */
export function openPostgresQuota(url: string): Quota {
  const line = new Line(() => new Session(url, SETTINGS));
  /** A window only fills, so one that has refused can refuse again without the database. */
  const refused = new LRUCache<string, { used: number; endsAt: number }>({ max: 10_000 });
  let sweptAt = 0;
  return {
    async take(caller, count, limit) {
      const now = Date.now();
      const known = refused.get(caller);
      if (known && known.endsAt > now && known.used + count > limit) {
        throw rateLimited("requests", known.endsAt - now);
      }
      if (now - sweptAt > MINUTE_MS) {
        sweptAt = now;
        await line.session().query(`DELETE FROM rate_windows WHERE ends_at < ${NOW}`);
      }
      if ((await line.session().query(TAKE, [caller, count, limit])).rows.length > 0) return;
      const [[used, waitMs] = [0, 0]] = (await line.session().query(STANDING, [caller])).rows;
      refused.set(caller, { used, endsAt: now + waitMs });
      throw rateLimited("requests", waitMs);
    },
    close: () => line.close(),
  };
}
