import { Roster } from "../platform/roster.ts";

const TICK_MS = 100;
const TICKS_A_BEAT = 10;

/** Each call's beat, and the ticks since it began. */
const calls = new Roster<{ beat(): void; ticks: number }>();
let ticker: ReturnType<typeof setInterval> | undefined;

function tick(): void {
  for (const call of calls.members) {
    const ticks = call.ticks++;
    if (ticks > 0 && ticks % TICKS_A_BEAT === 0) call.beat();
  }
  if (calls.size > 0) return;
  clearInterval(ticker);
  ticker = undefined;
}

/**
 * Calls `beat` each second until the returned function stops it. Nearly every call is over before
 * its first beat, so all share one timer: one each would be a twentieth of a quick call's cost.
 */
export function startHeartbeat(beat: () => void): () => void {
  ticker ??= setInterval(tick, TICK_MS);
  return calls.add({ beat, ticks: 0 });
}
