import { setImmediate, setTimeout } from "node:timers/promises";

const [SLICE_MS, LONG_SLICE_MS] = [8, 100];

let sliceMs = SLICE_MS;

/** Lets requests that have already arrived run. Awaiting a promise never leaves the current task. */
export function nextTurn(): Promise<void> {
  return setImmediate();
}

/** Lets new requests in too. Deno reads no socket while one immediate follows another. */
export function giveWay(): Promise<void> {
  return setTimeout(0);
}

/** For long loops: await the returned function often, and it gives way once a slice is spent. */
export function pacer(): () => Promise<void> | undefined {
  let since = performance.now();
  return () => {
    if (performance.now() - since < sliceMs) return;
    return giveWay().then(() => void (since = performance.now()));
  };
}

/** For a process that has nothing else to do yet. Giving way leaves it idle for 2 ms each time. */
export async function inLongSlices<T>(work: () => Promise<T>): Promise<T> {
  const before = sliceMs;
  sliceMs = LONG_SLICE_MS;
  try {
    return await work();
  } finally {
    sliceMs = before;
  }
}
