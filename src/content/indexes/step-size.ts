/** How long one step may keep the repository's other writes waiting. */
export const STEP_MS = 20;
const MIN_ROWS = 8;
const MAX_ROWS = 4096;

/**
 * The number of rows for a job's next step. Rows may be of any size, so it grows only while steps
 * stay short. The fastest step stands for the round trips, which fewer rows would not shorten.
 */
export class StepSize {
  #rowCount = MIN_ROWS;
  #fastestMs = Infinity;

  async runStep<T>(step: (rowCount: number) => Promise<T>): Promise<T> {
    const startedAt = performance.now();
    const result = await step(this.#rowCount);
    const durationMs = performance.now() - startedAt;
    this.#fastestMs = Math.min(this.#fastestMs, durationMs);
    const workMs = durationMs - this.#fastestMs;
    if (workMs < STEP_MS / 2) this.#rowCount = Math.min(this.#rowCount * 2, MAX_ROWS);
    else if (workMs > STEP_MS) this.#rowCount = Math.max(this.#rowCount / 2, MIN_ROWS);
    return result;
  }
}
