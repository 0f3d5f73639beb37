import {
  configureSync,
  getLogger,
  getTextFormatter,
  type Logger,
  type LogLevel,
  type LogRecord,
} from "@logtape/logtape";
import { getRequester } from "./scheduling/requester.ts";

/** Pass other people's text as a `{placeholder}` value, which the formatter escapes. */
export function logger(area: string): Logger {
  return getLogger(["currant", area]);
}

function textOf(value: unknown): string {
  return value instanceof Error ? value.stack ?? value.message : String(value);
}

function asJson({ timestamp, level, category, message, properties }: LogRecord): string {
  const { request_id = getRequester().activeRequestId, ...fields } = properties;
  return JSON.stringify({
    time: new Date(timestamp).toISOString(),
    level,
    logger: category.join("."),
    message: message.map((part) => part instanceof Error ? part.message : String(part)).join(""),
    request_id,
    fields,
  }, (_name, value) => value instanceof Error || typeof value === "bigint" ? textOf(value) : value);
}

/** Sends logs to standard error, which leaves standard output to what commands print. */
export function startLogging(level: LogLevel, format: "text" | "json"): void {
  const formatter = format === "json"
    ? asJson
    : getTextFormatter({ timestamp: "rfc3339", category: "." });
  configureSync({
    reset: true,
    sinks: { stderr: (record) => console.error("%s", formatter(record).trimEnd()) },
    loggers: [
      { category: "currant", lowestLevel: level, sinks: ["stderr"] },
      { category: ["logtape", "meta"], lowestLevel: "warning", sinks: ["stderr"] },
    ],
  });
}
