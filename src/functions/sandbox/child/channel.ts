/** The process's end of the pipes. */
import { setImmediate } from "node:timers";
import { Lines } from "../lines.ts";
import type { FromProcess } from "../messages.ts";

/** A poll idles for a millisecond or more, so a shorter interval would slow computation. */
const POLL_INTERVAL_MS = 12;

const lines = new Lines();
const encoder = new TextEncoder();
const buffer = new Uint8Array(64 * 1024);
let unsent = "";
let lastPollAt = 0;

/**
 * Lets messages in and out, unless that happened within `POLL_INTERVAL_MS`. Only a timeout makes
 * Deno deliver a completed read for certain: `setImmediate` may put it off for dozens of turns.
 */
export async function pollChannel(): Promise<void> {
  if (performance.now() - lastPollAt < POLL_INTERVAL_MS) return;
  flush();
  await new Promise((resolve) => setTimeout(resolve));
  lastPollAt = performance.now();
}

export function flush(): void {
  const bytes = encoder.encode(unsent);
  unsent = "";
  for (let sent = 0; sent < bytes.length;) sent += Deno.stdout.writeSync(bytes.subarray(sent));
}

/** What is sent in one turn of the event loop goes out in one write. */
export function send(message: FromProcess): void {
  if (unsent === "") setImmediate(flush);
  unsent += `${JSON.stringify(message)}\n`;
}

/**
 * Handles each message until the server closes the pipe or dies. While `isIdle`, the read blocks,
 * which saves a round trip through Deno's thread pool.
 */
export async function receiveMessages<T>(
  handleMessage: (message: T) => void,
  isIdle: () => boolean,
): Promise<void> {
  while (true) {
    // The calls that the last messages started or resumed run first.
    await new Promise((resolve) => setImmediate(resolve));
    flush();
    const count = isIdle() ? Deno.stdin.readSync(buffer) : await Deno.stdin.read(buffer);
    if (count === null) return;
    lastPollAt = performance.now();
    for (const line of lines.push(buffer.subarray(0, count))) handleMessage(JSON.parse(line));
  }
}
