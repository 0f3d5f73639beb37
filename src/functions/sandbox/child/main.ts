/** A sandbox process. It has no permissions, and interleaves many calls, each in its own realm. */
import { messageOf } from "../../../platform/errors.ts";
import type { Call, Setup, ToProcess } from "../messages.ts";
import { receiveMessages, send } from "./channel.ts";
import { RealmCache } from "./realm-cache.ts";
import { createFailure, type Verdict } from "./realm.ts";
import { isCpuIdle, RunningCall } from "./running-call.ts";
import { loadProgram } from "./sources.ts";

const calls = new Map<number, RunningCall>();
/** The server sends the setup first, and calls without waiting for `ready`. */
let realmCache: Promise<RealmCache>;
let isReady = false;

async function runCall(running: RunningCall, realms: RealmCache): Promise<Verdict> {
  await running.acquireCpu();
  const program = await loadProgram(running);
  const realm = await realms.take(running.call);
  const verdict = await realm.run(running, program);
  realms.put(running.call, realm);
  return verdict;
}

async function serveCall(call: Call): Promise<void> {
  const running = new RunningCall(call);
  calls.set(call.id, running);
  const realms = await realmCache;
  const verdict = await runCall(running, realms).catch((error) => createFailure(messageOf(error)));
  running.releaseCpu();
  calls.delete(call.id);
  send({ type: "done", id: call.id, ...verdict, cpuMs: running.cpuMs });
  realms.collectGarbage();
}

async function initialize(setup: Setup): Promise<RealmCache> {
  const realms = await RealmCache.create(setup);
  isReady = true;
  send({ type: "ready" });
  return realms;
}

function handleMessage(message: Setup | ToProcess): void {
  if ("wasm" in message) return void (realmCache = initialize(message));
  if (message.type === "call") return void serveCall(message);
  const running = calls.get(message.id);
  if (!running) return;
  if (message.type === "reply") running.receiveReply(message);
  else if (message.type === "cancel") running.cancel();
  else send({ type: "delay", id: message.id, ms: running.delayMs });
}

await receiveMessages(handleMessage, () => isReady && isCpuIdle());
Deno.exit(0);
