import { setTimeout as sleep } from "node:timers/promises";
import type { Executor } from "../../src/functions/executor.ts";
import type { ToolRunner } from "../../src/mcp/methods/tool-runner.ts";
import type { Config } from "../../src/platform/config.ts";
import { logger } from "../../src/platform/log.ts";
import type { ToolPipeline } from "../../src/tools/pipeline.ts";
import type { HttpListener } from "./listener.ts";
import type { Outbound } from "./outbound.ts";

const log = logger("server");

/** For the replies of calls that were cut off to reach their callers. */
const REPLY_FLUSH_MS = 1000;

export interface RunningServices {
  http: HttpListener | undefined;
  executor: Executor;
  pipeline: ToolPipeline;
  toolRunner: ToolRunner;
  outbound: Outbound;
}

/** Resolves when `work` has, or after `ms`, with whether it was in time. */
function waitWithTimeout(ms: number, work: Promise<unknown> | undefined): Promise<boolean> {
  const { promise, resolve } = Promise.withResolvers<boolean>();
  const timer = setTimeout(() => resolve(false), ms);
  Promise.allSettled([work]).then(() => resolve(true));
  return promise.finally(() => clearTimeout(timer));
}

/** Stops a node whose readiness has dropped. What calls depend on goes only after they have ended. */
export async function drainServer(
  { drain_delay_ms, drain_timeout_ms }: Config["server"],
  { http, executor, pipeline, toolRunner, outbound }: RunningServices,
): Promise<void> {
  if (http && drain_delay_ms > 0) await sleep(drain_delay_ms);
  toolRunner.stopWaitingForInput();
  let closing: Promise<void> | undefined;
  const closePort = (): Promise<void> | undefined => closing ??= http?.shutdown();

  async function finishCalls(): Promise<void> {
    // The port stays open meanwhile: for probes, for cancellations, and for calls that come back.
    await Promise.all([outbound.handOver(), pipeline.waitForCalls()]);
    await closePort();
    // A 2025-era call goes on after its client has gone.
    await pipeline.waitForCalls();
  }

  if (!await waitWithTimeout(drain_timeout_ms, finishCalls())) {
    log.warn("Cutting off the requests that still run after {ms} ms.", { ms: drain_timeout_ms });
  }
  await Promise.all([executor.close(), outbound.close()]);
  await waitWithTimeout(REPLY_FLUSH_MS, closePort());
}
