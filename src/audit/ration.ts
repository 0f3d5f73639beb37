import { ANONYMOUS } from "../access/principal.ts";
import { MINUTE_MS } from "../platform/rate-limit.ts";
import { type NewEntry, NO_REPO } from "./entry.ts";

export const PER_ADDRESS = 20;
const PER_NODE = 200;
/** A refused request may name any repo, whether it exists or not. */
const MAX_REPOS = 50;

/** Whether a stranger could cause `entry` without anything having been opened to them. */
export function isRationed({ user, kind, outcome }: NewEntry): boolean {
  if (user !== ANONYMOUS) return false;
  if (outcome === "ok") return kind === "sign_in";
  const ran = kind === "function" || kind === "proxy";
  return !ran || outcome === "denied" || outcome === "rate_limited";
}

/** Lets through so many of strangers' entries a minute, and counts the rest. */
export class Ration {
  readonly #byAddress = new Map<string | undefined, number>();
  #omitted = new Map<string, number>();
  #taken = 0;
  #endsAt = 0;

  admits(repo: string, address: string | undefined): boolean {
    if (Date.now() >= this.#endsAt) {
      this.#byAddress.clear();
      this.#taken = 0;
      this.#endsAt = Date.now() + MINUTE_MS;
    }
    const used = this.#byAddress.get(address) ?? 0;
    if (used < PER_ADDRESS && this.#taken < PER_NODE) {
      this.#byAddress.set(address, used + 1);
      this.#taken++;
      return true;
    }
    const owner = this.#omitted.has(repo) || this.#omitted.size < MAX_REPOS ? repo : NO_REPO;
    this.#omitted.set(owner, (this.#omitted.get(owner) ?? 0) + 1);
    return false;
  }

  /** For each repo, one entry that stands for those left out since this was last asked. */
  summaries(): [repo: string, entry: NewEntry][] {
    const omitted = this.#omitted;
    this.#omitted = new Map();
    return [...omitted].map(([repo, count]) => [repo, {
      user: ANONYMOUS,
      kind: "access",
      name: "(omitted)",
      outcome: "denied",
      duration_ms: 0,
      count,
    }]);
  }
}
