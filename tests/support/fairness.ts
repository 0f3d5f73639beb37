import { runAsRequester } from "../../src/platform/scheduling/requester.ts";

/** Its duration grows with its parameter, on either database. */
export const COUNT_ROWS = `WITH RECURSIVE numbers (n) AS (
  SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < ?
) SELECT max(n), (SELECT count(*) FROM repos) FROM numbers`;
export const SLOW_ROW_COUNT = 1_500_000;

/** Runs `work` as if for a request of the caller `key`, which disconnects when `signal` aborts. */
export const runAsCaller = (key, work, signal) =>
  runAsRequester({ key, signal, activeRequestId: "request" }, work);

/** Queues `count` slow statements for the caller `key`. Use it with `await using`. */
export function startSlowScans({ scanner }, key, count) {
  const controller = new AbortController();
  const outcomes = [];
  const scans = Array.from(
    { length: count },
    () =>
      runAsCaller(key, () => scanner.all(COUNT_ROWS, [SLOW_ROW_COUNT]), controller.signal)
        .then(() => outcomes.push("ok"), (error) => outcomes.push(error.code)),
  );
  async function cancel() {
    controller.abort();
    await Promise.all(scans);
  }
  return {
    cancel,
    countOutcomes: (outcome) => outcomes.filter((each) => each === outcome).length,
    [Symbol.asyncDispose]: cancel,
  };
}
