/** What the server and a sandbox process say to each other: one line of JSON a message. */

import { z } from "zod";

/** What this build of QuickJS starts with, and so the lowest memory limit that a call can have. */
export const INITIAL_MEMORY_BYTES = 16 * 1024 * 1024;
/** The heap that a call may use without a reservation. */
export const UNRESERVED_MEMORY_BYTES = 2 * 1024 * 1024;

export interface Setup {
  /** QuickJS, in base64. The process may not read it from disk. */
  wasm: string;
  maxPayloadBytes: number;
  /** The highest `memoryBytes` of any call. */
  maxMemoryBytes: number;
}

export interface Call {
  type: "call";
  id: number;
  /** Identifies one version of one function. */
  program: string;
  /** Calls of one program with the same key may share globals. Without a key, they never do. */
  credentialKey?: string;
  /** The CPU is shared equally among these keys. */
  callerKey: string;
  memoryBytes: number;
  reservedBytes: number;
  input: string;
}

/** The response to a `request`, as the JSON of an `Answer`, or to a `reserve`. */
export interface Reply {
  type: "reply";
  id: number;
  json: string;
  reservedBytes: number;
}

/** A process responds to `cancel` with `done`, and to `probe` with `delay`. */
export interface Control {
  type: "cancel" | "probe";
  id: number;
}

export type ToProcess = Call | Reply | Control;

export interface Answer {
  value?: unknown;
  /** `code` is set by the server, and `name` by a native method of the sandbox process. */
  error?: { message: string; code?: string; name?: string };
}

const doneSchema = z.object({
  type: z.literal("done"),
  id: z.int(),
  kind: z.enum(["value", "result", "error"]),
  /** For an error, the JSON of a `Failure`. */
  json: z.string(),
  /** How long it had the CPU. */
  cpuMs: z.number(),
});

export type Done = z.output<typeof doneSchema>;

export const failureSchema = z.object({
  message: z.string(),
  /** Where it was thrown, for the log. */
  stack: z.string().optional(),
});

export type Failure = z.output<typeof failureSchema>;

export const messageSchema = z.discriminatedUnion("type", [
  z.object({ type: z.literal("ready") }),
  // How long the call has waited for the CPU so far.
  z.object({ type: z.literal("delay"), id: z.int(), ms: z.number() }),
  // After either of these, the call is suspended until its reply.
  z.object({ type: z.literal("reserve"), id: z.int(), bytes: z.number() }),
  z.object({ type: z.literal("request"), id: z.int(), method: z.string(), args: z.string() }),
  doneSchema,
]);

export type FromProcess = z.output<typeof messageSchema>;

export interface Source {
  path: string;
  code: string;
  typescript: boolean;
}

/** The answer to the request `describe`, which a process makes for a program that it has not cached. */
export interface Program {
  entry: Source;
  handler: string;
}

export function describeOutOfMemory(limitBytes: number): string {
  return `The function ran out of memory. Its limit is ${limitBytes} bytes.`;
}
