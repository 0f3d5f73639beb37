import assert from "node:assert/strict";
import { setTimeout as delay } from "node:timers/promises";
import { inspect } from "node:util";
import { gzipSync } from "node:zlib";
import { classifyFailure } from "../../../actors/supervisor/failure-policy.ts";
import { clientFor, failsWith } from "../../support/remote-client.ts";
import {
  aborted,
  eventResponse,
  rpcError,
  startRemote,
  startStandIn,
} from "../../support/remotes.ts";

const reply = (body, status = 200, headers) => new Response(body, { status, headers });
const page = (status) =>
  reply("<!doctype html><h1>Hello</h1>", status, { "content-type": "text/html" });
const onCall = (answer) => (seen) =>
  seen.message?.method === "tools/call" ? answer(seen) : undefined;
const CHANGED = 'data: {"jsonrpc":"2.0","method":"notifications/tools/list_changed"}\n\n';
const policy = { maxResponseBytes: 256 * 1024 };

async function* endless(part, pauseMs, ...first) {
  yield* first;
  while (true) yield await delay(pauseMs, part);
}

for (
  const [what, [answer, code, pattern]] of Object.entries({
    "a web page": [() => page(200), "config_error", /not an MCP endpoint.*web page/],
    "a 404 page": [() => page(404), "config_error", /not an MCP endpoint.*404/],
    "405": [() => reply(null, 405), "config_error", /not an MCP endpoint.*405/],
    "some other JSON": [() => Response.json({ ok: true }), "config_error", /not an MCP endpoint/],
    "garbage": [() => reply(Uint8Array.of(0xff, 0, 7)), "protocol_error", /not valid JSON/],
    "403": [() => reply("No entry", 403), "auth_expired", /HTTP 403: "No entry"/],
    "a 502 page": [() => page(502), "transient_error", /HTTP 502$/],
    "nothing": [({ signal }) => aborted(signal), "transient_error", /within 1000 ms/],
  })
) {
  Deno.test(`a URL that answers everything with ${what} is ${code}`, async () => {
    await using remote = startStandIn(answer);
    await using client = clientFor(remote, { timeoutMs: 1000 });
    await failsWith(client.listTools(), code, pattern);
  });
}

const bomb = (type) => () =>
  reply(gzipSync(new Uint8Array(32 << 20).fill(32)), 200, {
    "content-encoding": "gzip",
    "content-type": type,
  });

for (
  const [what, [answer, code, pattern, timeoutMs]] of Object.entries({
    "a drip": [
      () => reply(ReadableStream.from(endless(Uint8Array.of(32), 20))),
      "transient_error",
      /within/,
      500,
    ],
    "a flood of events": [
      () => eventResponse(endless(CHANGED.repeat(100), 0)),
      "transient_error",
      /within/,
      500,
    ],
    "one endless event": [
      () => eventResponse(endless("x".repeat(65536), 0, "data: ")),
      "protocol_error",
      /larger than/,
    ],
    "a compressed bomb": [bomb("application/json"), "protocol_error", /larger than/],
    "a bomb as a stream": [bomb("text/event-stream"), "protocol_error", /larger than/],
    "events of garbage": [
      () => eventResponse(["data: {oops\n\n"]),
      "protocol_error",
      /without an answer/,
    ],
    "another request's answer": [
      () => Response.json({ id: 99, result: {} }),
      "protocol_error",
      /does not answer/,
    ],
    "no result": [
      ({ message: { id } }) => Response.json({ id }),
      "protocol_error",
      /neither a result/,
    ],
    "endless nesting": [
      ({ message: { id } }) =>
        reply(`{"id":${id},"result":{"content":${"[".repeat(99999)}${"]".repeat(99999)}}}`),
      "protocol_error",
      /nest/,
    ],
  })
) {
  Deno.test(`a call that is answered with ${what} is ${code}, and the next one works`, async () => {
    await using remote = startStandIn(
      onCall((seen) => seen.message.params.name === "bad" ? answer(seen) : undefined),
    );
    await using client = clientFor(remote, { policy });
    await failsWith(client.call("bad", {}, timeoutMs && { timeoutMs }), code, pattern);
    assert.ok(await client.call("echo"));
    assert.equal(remote.received("tools/call").length, 2);
  });
}

Deno.test("a remote that is down is a transient error, and is found when it is back", async () => {
  await using remote = startRemote();
  await using client = clientFor(remote);
  await remote.stop();
  await failsWith(client.listTools(), "transient_error", /cannot connect/);
  remote.start();
  assert.equal((await client.listTools()).tools.length, 1);
});

Deno.test("a caller who gives up on a handshake does not spoil it for another", async () => {
  const gate = Promise.withResolvers();
  await using remote = startStandIn(() => gate.promise);
  await using client = clientFor(remote);
  const [hasty, patient] = [client.call("echo", {}, { timeoutMs: 50 }), client.call("echo")];
  await failsWith(hasty, "transient_error", /within 50 ms/);
  gate.resolve();
  assert.ok(await patient);
  assert.equal(remote.requests.length, 2);
});

Deno.test("a flood on a listener breaks it", async () => {
  const params = { notifications: { toolsListChanged: true } };
  const acknowledged = { method: "notifications/subscriptions/acknowledged", params };
  await using remote = startStandIn(({ message }) =>
    message.method === "subscriptions/listen"
      ? eventResponse(endless(CHANGED.repeat(3000), 0, acknowledged))
      : undefined
  );
  await using client = clientFor(remote);
  const listener = await client.openSubscription(new AbortController().signal);
  await failsWith(listener.ended, "protocol_error", /bytes of events a second/);
});

Deno.test("a flood of requests from a remote is not met with a flood of answers", async () => {
  const pings = Array.from({ length: 1000 }, (_, id) => `data: {"id":${id},"method":"ping"}\n\n`)
    .join("");
  await using remote = startStandIn(
    onCall(({ message: { id } }) => eventResponse([pings, { id, result: { content: [] } }])),
    { era: "older" },
  );
  await using client = clientFor(remote);
  await client.call("echo");
  await client.listTools();
  const answers = remote.requests.filter(({ message }) => message.result).length;
  assert.ok(answers > 0 && answers < 200, `${answers} answers`);
});

Deno.test("Retry-After is read as seconds or as a date, within reason", async () => {
  const date = new Date(Date.now() + 120_000).toUTCString();
  const waits = [];
  for (const header of ["7", date, "99999999", "soon"]) {
    await using remote = startStandIn(() => reply(null, 429, { "retry-after": header }));
    await using client = clientFor(remote);
    waits.push(
      classifyFailure(await failsWith(client.listTools(), "rate_limited", /429/), "listing")
        .retryAfterMs,
    );
    assert.equal(remote.requests.length, 1);
  }
  assert.ok(waits[1] > 100_000 && waits[1] <= 120_000);
  assert.deepEqual(waits.toSpliced(1, 1), [7000, 3_600_000, undefined]);
});

Deno.test("a credential that the remote repeats reaches no error", async () => {
  const secret = "MARKER/se+cret";
  for (
    const answer of [
      () =>
        reply(`${"x".repeat(190)} ${secret}`, 401, {
          "www-authenticate": `Bearer error="${secret}"`,
        }),
      () => reply(`{"detail":"MARKER\\/se+cret","url":"${encodeURIComponent(secret)}"}`, 500),
      ({ message }) =>
        rpcError(message, 1, `Bad Bearer ${secret}`, { data: { [secret]: [secret] } }),
      ({ message }) => rpcError(message, 1, secret, { status: 400 }),
      ({ message: { id } }) => eventResponse([{ id, error: { code: 1, message: secret } }]),
    ]
  ) {
    await using remote = startStandIn(onCall(answer));
    const getCredential = () =>
      Promise.resolve({ header: "Authorization", value: `Bearer ${secret}` });
    await using client = clientFor(remote, { getCredential });
    const error = inspect(await client.call("echo").catch((error) => error), { depth: 9 });
    assert.match(error, /\[cred/);
    assert.doesNotMatch(error, /MARKER/);
  }
});
