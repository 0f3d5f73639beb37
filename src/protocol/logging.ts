import { RPC } from "./constants.ts";
import { RpcError } from "./json-rpc.ts";

/** In ascending order of severity. */
const LOG_LEVELS = [
  "debug",
  "info",
  "notice",
  "warning",
  "error",
  "critical",
  "alert",
  "emergency",
];

/** The severity of `level`, or -1 if it is not a log level. */
export function getSeverity(level: unknown): number {
  return LOG_LEVELS.indexOf(level as string);
}

export function parseLogLevel(value: unknown, parameter: string, status?: number): string {
  if (getSeverity(value) >= 0) return value as string;
  const message = `${parameter} must be one of ${LOG_LEVELS.join(", ")}.`;
  throw new RpcError(RPC.invalidParams, message, status);
}
