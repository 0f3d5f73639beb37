/** The notifications that precede a call's response: progress and log messages. */
import { isObject } from "../../platform/json.ts";
import type { RequestId } from "../../protocol/constants.ts";
import { encodeNotification, type Message } from "../../protocol/json-rpc.ts";
import { getSeverity } from "../../protocol/logging.ts";
import type { McpRequest } from "../../protocol/tool-result.ts";

/** For progress and for log messages, each. */
const MAX_PER_SECOND = 100;

/** Which notifications a client asked for. */
export interface NotificationOptions {
  progressToken?: RequestId;
  logLevel?: string;
}

export type Notifiers = Pick<McpRequest, "onProgress" | "logging">;

type Notify = (text: string) => void;

export function getNotificationOptions(
  { params: { _meta }, logLevel }: Message,
): NotificationOptions {
  const token = isObject(_meta) ? _meta.progressToken : undefined;
  const isValid = typeof token === "string" || Number.isInteger(token);
  return { progressToken: isValid ? token as RequestId : undefined, logLevel };
}

/** Returns a function that counts one event, unless this second already has `limit` of them. */
function createRateLimiter(): (limit: number) => boolean {
  let [windowStart, eventCount] = [-Infinity, 0];
  return (limit) => {
    const now = performance.now();
    if (now - windowStart >= 1000) [windowStart, eventCount] = [now, 0];
    return eventCount < limit && ++eventCount > 0;
  };
}

function createProgressReporter(progressToken: RequestId, notify: Notify): Notifiers["onProgress"] {
  const tryAcquire = createRateLimiter();
  let lastProgress = -Infinity;
  return (report) => {
    // The protocol requires `progress` to increase with each report.
    if (!(report.progress > lastProgress)) return;
    // The last slot of each second is reserved for the final report.
    if (!tryAcquire(MAX_PER_SECOND - Number(report.progress !== report.total))) return;
    lastProgress = report.progress;
    notify(encodeNotification("notifications/progress", { progressToken, ...report }));
  };
}

function createLogForwarder(level: string, notify: Notify): Notifiers["logging"] {
  let tryAcquire: ReturnType<typeof createRateLimiter> | undefined;
  return {
    level,
    onMessage(params): void {
      if (getSeverity(params.level) < getSeverity(level)) return;
      if (!(tryAcquire ??= createRateLimiter())(MAX_PER_SECOND)) return;
      notify(encodeNotification("notifications/message", params));
    },
  };
}

/** Without `notify`, the client accepts no event stream and gets no notification. */
export function createNotifiers(
  { progressToken, logLevel }: NotificationOptions,
  notify: Notify | undefined,
): Notifiers {
  if (!notify) return {};
  return {
    onProgress: progressToken === undefined
      ? undefined
      : createProgressReporter(progressToken, notify),
    logging: logLevel === undefined ? undefined : createLogForwarder(logLevel, notify),
  };
}
