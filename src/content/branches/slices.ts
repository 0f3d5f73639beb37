/** How long one write of a long job may keep the others waiting. */
const SLICE_MS = 25;
const STEP_MS = 4;
const FIRST_COUNT = 8;
const MAX_COUNT = 1024;

/** Repeats `step` until it says that the job is done, or one write's share of time is spent. */
export async function runSlice(step: (count: number) => Promise<boolean>): Promise<boolean> {
  const deadline = performance.now() + SLICE_MS;
  // Rows may be of any size, so the count grows only while steps stay short.
  for (let count = FIRST_COUNT; performance.now() < deadline;) {
    const started = performance.now();
    if (await step(count)) return true;
    if (performance.now() - started < STEP_MS) count = Math.min(count * 2, MAX_COUNT);
  }
  return false;
}
