/**
 * Timeouts that are nearly always cancelled, on one timer. Creating and clearing a timer for each
 * would be about 5% of a proxied call's CPU time.
 */
import { Roster } from "../roster.ts";

/** A longer delay makes `setTimeout` fire at once. */
const MAX_DELAY_MS = 2 ** 31 - 1;
/** Each expiry scans all timeouts, so expiries that are closer together than this share a scan. */
const MIN_SCAN_INTERVAL_MS = 5;

interface Timeout {
  expiresAt: number;
  onExpiry(): void;
  cancel(): void;
}

const timeouts = new Roster<Timeout>();
let timer: ReturnType<typeof setTimeout> | undefined;
let nextScanAt = Infinity;

/** Calls `onExpiry` after `delayMs`, unless the returned function is called first. */
export function startTimeout(delayMs: number, onExpiry: () => void): () => void {
  const timeout: Timeout = {
    expiresAt: performance.now() + delayMs,
    onExpiry,
    cancel(): void {
      timeout.expiresAt = Infinity;
      remove();
      if (timeouts.size === 0) scheduleScan(Infinity);
    },
  };
  const remove = timeouts.add(timeout);
  if (timeout.expiresAt < nextScanAt) scheduleScan(timeout.expiresAt);
  return timeout.cancel;
}

function scheduleScan(time: number): void {
  clearTimeout(timer);
  nextScanAt = time;
  if (time < Infinity) timer = setTimeout(scan, Math.min(time - performance.now(), MAX_DELAY_MS));
}

function scan(): void {
  const now = performance.now();
  for (const timeout of timeouts.members) {
    if (timeout.expiresAt > now) continue;
    timeout.cancel();
    timeout.onExpiry();
  }
  const earliest = timeouts.members.reduce(
    (min, { expiresAt }) => Math.min(min, expiresAt),
    Infinity,
  );
  scheduleScan(Math.max(earliest, now + MIN_SCAN_INTERVAL_MS));
}
