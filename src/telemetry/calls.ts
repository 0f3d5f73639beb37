export const KINDS = [
  "read",
  "write",
  "function",
  "proxy",
  "input",
  "admin",
  "sign_in",
  "access",
] as const;
export const OUTCOMES = ["ok", "error", "denied", "rate_limited", "cancelled"] as const;

/** What was done. `access` is a request that was turned away before that was known. */
export type Kind = (typeof KINDS)[number];
export type Outcome = (typeof OUTCOMES)[number];

export function outcomeOfStatus(status: number): Outcome {
  if (status === 401 || status === 403) return "denied";
  if (status === 429) return "rate_limited";
  return status < 400 ? "ok" : "error";
}
