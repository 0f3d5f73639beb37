import type { Answer } from "../messages.ts";

/** The services that the driver provides to the other parts. */
export interface Host {
  call<T>(method: string, ...args: unknown[]): T;
  /** As `call`, for arguments that are already serialized. */
  callWithJson<T>(method: string, argsJson: string): T;
  /** The JSON of the arguments of `method`. */
  serialize(args: unknown[], method: string): string;
  /** Returns the value of `answer`, or throws its error. */
  unwrapAnswer<T>(answer: Answer): T;
  /** The exports of another part, which is compiled on first use. */
  loadPart<T = Record<string, unknown>>(part: string): T;
  /** `Date.now`, captured before the function's code can replace it. */
  now(): number;
  /** When these globals were created. */
  timeOrigin: number;
  /** Ends the current call with `error`. */
  fail(error: unknown): void;
  /** The values that `raisin.mcp.result` has marked. */
  results: WeakSet<object>;
  /** An error's stack, less the frames of these files. */
  stackOf(error: Error): string;
}
