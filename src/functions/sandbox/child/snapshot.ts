/** The globals that every realm starts from. They are built once, and then copied as memory. */
import { createAbort } from "../guest/abort.ts";
import { createBlobs } from "../guest/blobs.ts";
import { createConsole } from "../guest/console.ts";
import { createDriver } from "../guest/driver.ts";
import { createEncoding } from "../guest/encoding.ts";
import { createEventLoop } from "../guest/event-loop.ts";
import { createFetch } from "../guest/fetch.ts";
import { createHeaders } from "../guest/headers.ts";
import { createIntl } from "../guest/intl.ts";
import { createJson } from "../guest/json.ts";
import { createRaisin } from "../guest/raisin.ts";
import { createTransaction } from "../guest/transaction.ts";
import { createUrls } from "../guest/urls.ts";
import { Context, type ContextAddresses, EVAL } from "./context.ts";
import type { Engine, EngineHost, Pointer } from "./engine.ts";
import type { MemorySnapshot } from "./memory.ts";

/** Stack frames in this file are left out of the log. */
export const GUEST_FILE = "<currant>";
/** The arguments of `createDriver`. The index of each is its function ID. */
export const HOST_FUNCTIONS = ["bridge", "compile", "load", "getHandlerName"] as const;

const PARTS: Record<string, (...args: never[]) => unknown> = {
  raisin: createRaisin,
  console: createConsole,
  encoding: createEncoding,
  urls: createUrls,
  intl: createIntl,
  json: createJson,
  eventLoop: createEventLoop,
  transaction: createTransaction,
  fetch: createFetch,
  headers: createHeaders,
  blobs: createBlobs,
  abort: createAbort,
};

/** The other parts are compiled on first use, so that the snapshot stays small. */
const PRECOMPILED_PARTS = ["raisin", "eventLoop", "fetch", "headers"];

export interface Snapshot {
  memory: MemorySnapshot;
  addresses: ContextAddresses;
  driver: Record<keyof ReturnType<typeof createDriver>, Pointer>;
  parts: Map<string, Pointer>;
}

function compileGuestFunction(context: Context, guestFunction: unknown): Promise<Pointer> {
  return context.evaluate(`(${guestFunction})`, GUEST_FILE, EVAL.strict);
}

/** The factory function of the part `name`. */
export function loadPart(
  context: Context,
  { parts }: Snapshot,
  name: string,
): Pointer | Promise<Pointer> {
  const precompiled = parts.get(name);
  return precompiled ? context.duplicate(precompiled) : compileGuestFunction(context, PARTS[name]);
}

/** `engine` must be new. No function's code runs in it. */
export async function createSnapshot(engine: Engine): Promise<Snapshot> {
  engine.host = { passCheckpoint: () => Promise.resolve() } as EngineHost;
  const context = Context.create(engine);
  const driver = await context.call(
    await compileGuestFunction(context, createDriver),
    ...HOST_FUNCTIONS.map((name, functionId) => context.createFunction(name, functionId)),
  );
  const [start, step, reportRejection] = ["start", "step", "reportRejection"]
    .map((name) => context.getProperty(driver, name));
  const parts = new Map<string, Pointer>();
  for (const name of PRECOMPILED_PARTS) {
    parts.set(name, await compileGuestFunction(context, PARTS[name]));
  }
  return {
    parts,
    memory: engine.memory.takeSnapshot(engine.layout),
    addresses: context.addresses,
    driver: { start, step, reportRejection },
  };
}
