import type { Principal } from "../access/principal.ts";
import type { Origin } from "../audit/trail.ts";
import { CurrantError } from "../platform/errors.ts";
import type { Quota } from "../platform/rate-limit.ts";
import type { BranchRef } from "../store/nodes/workspaces.ts";
import { getRequestId, isResponse } from "../protocol/envelope.ts";

export interface RateLimitRule {
  /** The server whose counters are used. */
  server: BranchRef & { slug: string };
  perMinute: number;
}

/**
 * Counts the requests in `body` against their caller, all or none, or throws `RATE_LIMITED`.
 * Notifications and responses are free, so that a caller at the limit can still cancel or answer.
 */
export async function countRequests(
  quota: Quota,
  { server: { repo, branch, slug }, perMinute }: RateLimitRule,
  { principal, origin }: { principal: Principal; origin: Origin },
  body: unknown,
): Promise<void> {
  const count =
    [body].flat().filter((message) => getRequestId(message) !== undefined && !isResponse(message))
      .length;
  if (count > perMinute) {
    const message =
      `This server takes ${perMinute} requests a minute, so split this batch of ${count}.`;
    throw new CurrantError("RATE_LIMITED", message, { retry_after: 60 });
  }
  const callerKey = principal.kind === "anonymous" ? origin.address() : principal.id;
  if (count > 0) {
    await quota.take(`${repo}/${branch}/${slug} ${principal.kind} ${callerKey}`, count, perMinute);
  }
}
