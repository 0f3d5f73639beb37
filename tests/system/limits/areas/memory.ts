import { request } from "node:http";
import { setTimeout as sleep } from "node:timers/promises";
import { startStandIn, textResult } from "../../../support/remotes.ts";
import { from, padded, refusalOf, times } from "../harness/moves.ts";
import { KIB, MIB, SECOND } from "../harness/trial.ts";

const PING = { jsonrpc: "2.0", id: 1, method: "ping" };
const PROBE_BYTES = MIB;
const STALLED_BYTES = 4 * MIB;
/** Nothing outside the server shows that it has reserved memory. */
const SETTLE_MS = 500;

/** Sends only the head of a request. `outcome` resolves with its refusal, if any. */
function startUpload(shop, byteCount, caller) {
  const headers = { ...from(caller), "content-length": byteCount };
  const upload = request(shop.endpoint, { method: "POST", headers, agent: false });
  const outcome = new Promise((resolve) => {
    upload.on("error", ({ message }) => resolve(message)).on("response", (response) => {
      resolve(refusalOf({ status: response.resume().statusCode, text: "" }));
    });
  });
  upload.flushHeaders();
  return shop.own({ upload, outcome, [Symbol.dispose]: () => upload.destroy() });
}

const BODIES = {
  stall: startUpload,
  probe: (shop, byteCount, caller) =>
    shop.request("POST", shop.mcpPath("stall"), padded(PING, byteCount), null, from(caller))
      .then(refusalOf),
};

/** Calls a remote whose reply has `byteCount` bytes. With `isStalled`, it sends only their start. */
async function callRemote(shop, args, caller, signal) {
  await shop.once("memory remote", async () => {
    const remote = shop.own(startStandIn(({ message }) => {
      if (message?.method !== "tools/call") return;
      const { byteCount, isStalled } = message.params.arguments;
      const text = padded({ jsonrpc: "2.0", id: message.id, result: textResult("") }, byteCount);
      const start = (controller) => controller.enqueue(new Uint8Array(100 * KIB));
      const headers = { "content-type": "application/json", "content-length": byteCount };
      return new Response(isStalled ? new ReadableStream({ start }) : text, { headers });
    }));
    await shop.connect("memory", remote);
    await shop.server("memory", { public: true, connections: ["memory"] });
  });
  const params = { name: "memory__echo", arguments: args };
  const body = JSON.stringify({ ...PING, method: "tools/call", params });
  const init = { method: "POST", headers: from(caller), body, signal };
  return (await fetch(shop.url + shop.mcpPath("memory"), init)).text();
}

const RESULTS = {
  stall: (shop, byteCount, caller) =>
    callRemote(shop, { byteCount, isStalled: true }, caller).catch(() => {}),
  probe: (shop, byteCount, caller) => callRemote(shop, { byteCount }, caller),
};

/** Reserves `totalBytes` with stalled transfers, whose callers `getCaller(index)` gives. */
async function fillBudget(shop, { stall, probe }, totalBytes, getCaller) {
  await probe(shop, KIB, 0);
  for (let index = 0; index * STALLED_BYTES < totalBytes; index++) {
    stall(shop, Math.min(STALLED_BYTES, totalBytes - index * STALLED_BYTES), getCaller(index));
  }
  await sleep(SETTLE_MS);
}

const reportWaiting = (reply) => Promise.race([reply.then(() => {}), sleep(SECOND, "It waits")]);

/** With a probe of `n` bytes less the stalled ones, so that the two steps can share those. */
function defineBudgetTrial(limit, totalBytes, kind, getCaller) {
  return {
    limit,
    past: /It waits/,
    slow: true,
    prepare: (shop) =>
      shop.once("fill", () => fillBudget(shop, kind, totalBytes - PROBE_BYTES, getCaller)),
    attempt: (shop, n) => reportWaiting(kind.probe(shop, n - totalBytes + PROBE_BYTES, 0)),
  };
}

const defineBudgetTrials = (kind) => [
  defineBudgetTrial("96 MiB", 96 * MIB, kind, (index) => index + 1),
  defineBudgetTrial("32 MiB", 32 * MIB, kind, () => 0),
];

/** Uploads at `bytesPerSecond` for `durationMs` while other callers wait, and then sends the rest. */
async function uploadSlowly(shop, bytesPerSecond, durationMs, competitorCount) {
  const body = padded(PING, STALLED_BYTES);
  const { upload, outcome } = startUpload(shop, body.length, 0);
  await sleep(10);
  using competitors = new DisposableStack();
  times(competitorCount, (index) => competitors.use(startUpload(shop, STALLED_BYTES, index + 1)));
  const startedAt = performance.now();
  let offset = 0;
  for (let elapsedMs = 0; elapsedMs < durationMs; elapsedMs = performance.now() - startedAt) {
    const end = Math.min(Math.floor(bytesPerSecond * elapsedMs / SECOND), body.length - 1);
    if (end > offset) upload.write(body.slice(offset, offset = end));
    await sleep(50);
  }
  upload.end(body.slice(offset));
  return outcome;
}

/** Keeps the caller's share reserved by uploads that are never idle. */
async function occupyShare(shop) {
  const uploads = times(8, () => startUpload(shop, STALLED_BYTES, 0).upload);
  const timer = setInterval(() => uploads.forEach((upload) => upload.write(" ")), SECOND);
  shop.own({ [Symbol.dispose]: () => clearInterval(timer) });
  await sleep(SETTLE_MS);
  return uploads;
}

const TRANSFER_TIMEOUT = /^408|ECONNRESET|EPIPE|hang up/;

export default {
  "A body or result that needs no memory budget": [{
    limit: "64 KiB",
    past: /It waits/,
    slow: true,
    prepare: (shop) => shop.once("fill", () => occupyShare(shop)),
    attempt: (shop, n) => reportWaiting(BODIES.probe(shop, n, 0)),
  }],
  "Larger bodies in memory": defineBudgetTrials(BODIES),
  "Larger results in memory": defineBudgetTrials(RESULTS),
  "A caller's requests that wait for memory": [{
    limit: "2,000",
    past: /^429/,
    slow: true,
    seconds: 30,
    prepare: occupyShare,
    async measure(shop, n) {
      const refusals = [];
      times(n, () => startUpload(shop, MIB, 0).outcome.then((refusal) => refusals.push(refusal)));
      await sleep(10 * SECOND);
      return { reached: n - refusals.length, refusal: refusals[0] };
    },
  }, {
    limit: "60 s",
    margin: 5 * SECOND,
    past: /^429.*60000 ms/,
    waits: true,
    prepare: occupyShare,
    async attempt(shop, n, uploads) {
      const reply = BODIES.probe(shop, 65 * KIB, 0);
      await sleep(n);
      uploads[0].destroy();
      return reply;
    },
  }],
  "A slow transfer of a larger body or result": [{
    limit: "60 s",
    margin: 5 * SECOND,
    past: TRANSFER_TIMEOUT,
    waits: true,
    attempt: (shop, n) => uploadSlowly(shop, 0, n, 0),
  }, {
    limit: "5 s",
    margin: SECOND,
    past: TRANSFER_TIMEOUT,
    waits: true,
    attempt: (shop, n) => uploadSlowly(shop, 0, n, 100),
  }, {
    limit: "256 KiB",
    // The rate falls as `n` rises, so that the second step is the slow one.
    margin: 160 * KIB,
    past: TRANSFER_TIMEOUT,
    slow: true,
    seconds: 20,
    attempt: (shop, n) => uploadSlowly(shop, 512 * KIB - n, 9 * SECOND, 100),
  }],
  "Responses of a batch, without an event stream": [{
    limit: "1 Mi",
    margin: KIB,
    past: /not run/,
    writes: true,
    prepare: (shop, n) => shop.upload("products", `/batch${n}`, new Uint8Array(n * 3 / 4)),
    async attempt(shop, n) {
      const params = { uri: `raisin://products/batch${n}` };
      const batch = [{ ...PING, method: "resources/read", params }, { ...PING, id: 2 }];
      return (await shop.request("POST", shop.mcpPath("stall"), batch)).body[1].error?.message;
    },
  }],
};
