import { setTimeout as sleep } from "node:timers/promises";

const POLL_MS = 100;
const WITHIN_MS = 120_000;

export async function waitUntil(
  what: string,
  holds: () => Promise<boolean>,
  pollMs = POLL_MS,
): Promise<void> {
  const deadline = performance.now() + WITHIN_MS;
  while (!await holds()) {
    if (performance.now() > deadline) throw new Error(`Gave up waiting until ${what}.`);
    await sleep(pollMs);
  }
}

export async function timed(work: () => Promise<unknown>): Promise<number> {
  const started = performance.now();
  await work();
  return performance.now() - started;
}
