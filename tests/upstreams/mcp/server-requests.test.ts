import assert from "node:assert/strict";
import { McpClient } from "../../../src/upstreams/mcp/client.ts";
import { createDuplexConnector } from "../../../src/upstreams/mcp/duplex-transport.ts";
import { RemoteError } from "../../../src/upstreams/errors.ts";
import { callTool } from "../../../src/upstreams/tools.ts";
import { until } from "../../support/currant.ts";
import { clientFor } from "../../support/remote-client.ts";
import { remoteTool, startRemote, startStandIn, textResult } from "../../support/remotes.ts";
import { ResultSchema } from "@modelcontextprotocol/sdk/types.js";

const QUESTION = {
  method: "elicitation/create",
  params: { message: "Continue?", requestedSchema: { type: "object", properties: {} } },
};
const ACCEPT = { action: "accept", content: {} };
const OWNER = { isAnonymous: false, id: "first" };

/** A caller that records its questions and log messages. */
function createCaller(callerKey, answer = () => Promise.resolve(ACCEPT)) {
  const [questions, logs] = [[], []];
  return {
    questions,
    logs,
    callerKey,
    clientCapabilities: { elicitation: {}, roots: {} },
    logging: { level: "debug", onMessage: ({ data }) => logs.push(data) },
    requestInput(request, signal) {
      questions.push({ ...request, signal });
      return answer(request);
    },
  };
}

/** A client of a 2025 server on one stream, whose calls run until the test responds to them. */
function createDuplexClient({ onInitialized, discoverResult } = {}) {
  const streams = [];
  const connector = createDuplexConnector("memory", (_owner, listener) => {
    const emit = (message) => listener.onMessage(message, { name: "memory" });
    const stream = { emit, sent: [], isHung: false, isClosed: false, listener };
    streams.push(stream);
    return Promise.resolve({
      send(message) {
        stream.sent.push(message);
        const { id, method } = message;
        const result = { initialize: { protocolVersion: "2025-11-25" }, ping: {} }[method];
        queueMicrotask(() => {
          if (stream.isHung) return;
          if (method === "notifications/initialized") onInitialized?.(stream);
          if (method === "server/discover") {
            const error = discoverResult ? undefined : { code: -32601, message: "No" };
            emit({ id, result: discoverResult, error });
          }
          if (result) emit({ id, result });
        });
      },
      close: () => Promise.resolve(void (stream.isClosed = true)),
    });
  });
  const sessionLimits = { maxSessions: 10, idleTimeoutMs: 60_000 };
  const client = new McpClient(connector, { timeoutMs: 20_000, sessionLimits });
  return {
    streams,
    /** Resolves when the server has the call. */
    async start(mcp, options = {}) {
      const args = { tag: crypto.randomUUID() };
      const result = callTool(client, {
        tool: remoteTool("t"),
        args,
        timeoutMs: 20_000,
        mcp,
        ...options,
      });
      result.catch(() => {});
      const isCall = ({ params }) => params?.arguments?.tag === args.tag;
      const stream = await until(() => streams.find(({ sent }) => sent.some(isCall)), "the call");
      const { id } = stream.sent.find(isCall);
      return { stream, result, respond: () => stream.emit({ id, result: textResult("Done") }) };
    },
    [Symbol.asyncDispose]: () => client.close(),
  };
}

function ask(stream, request = QUESTION) {
  const id = crypto.randomUUID();
  stream.emit({ id, ...request });
  return until(() => stream.sent.find((message) => message.id === id), "the response");
}

Deno.test("a request that names no call is forwarded only if one client's calls are running", async () => {
  await using client = createDuplexClient();
  const [first, second] = [createCaller("first"), createCaller("second")];
  const firstCall = await client.start(first);
  const { stream } = firstCall;
  assert.deepEqual((await ask(stream)).result, ACCEPT);

  const secondCall = await client.start(second);
  assert.match((await ask(stream)).error.message, /cannot tell whom to ask/);
  stream.emit({ method: "notifications/message", params: { level: "info", data: "ambiguous" } });

  firstCall.respond();
  stream.emit({ method: "notifications/message", params: { level: "info", data: "second's" } });
  assert.deepEqual((await ask(stream)).result, ACCEPT);
  secondCall.respond();
  assert.ok((await ask(stream)).error);
  assert.deepEqual([first.questions.length, second.questions.length], [1, 1]);
  assert.deepEqual([first.logs, second.logs], [[], ["second's"]]);
});

Deno.test("a cancelled call's late request does not reach the next caller", async () => {
  await using client = createDuplexClient();
  const [first, second] = [createCaller("first"), createCaller("second")];
  const controller = new AbortController();
  const { stream, result } = await client.start(first, { signal: controller.signal });
  controller.abort();
  await assert.rejects(result, /cancelled/);
  assert.equal(stream.sent.at(-1).method, "notifications/cancelled");

  const { respond } = await client.start(second);
  assert.ok((await ask(stream)).error);
  respond();
  assert.deepEqual(second.questions, []);
});

Deno.test("one client's concurrent calls get their requests in order", async () => {
  await using client = createDuplexClient();
  const callers = [0, 1, 2].map(() => createCaller("same"));
  const calls = [];
  for (const caller of callers) calls.push(await client.start(caller));
  for (const index of callers.keys()) {
    await ask(calls[0].stream, { ...QUESTION, params: { message: String(index) } });
  }
  for (const { respond } of calls) respond();
  const messages = callers.map(({ questions }) => questions.map(({ params }) => params.message));
  assert.deepEqual(messages, [["0"], ["1"], ["2"]]);
});

Deno.test("a call whose question is unanswered does not receive a later call's questions", async () => {
  await using client = createDuplexClient();
  const [abandoned, active] = [
    createCaller("first", () => new Promise(() => {})),
    createCaller("first"),
  ];
  const abandonedCall = await client.start(abandoned);
  const { stream } = abandonedCall;
  stream.emit({ id: "unanswered", ...QUESTION });
  const activeCall = await client.start(active);
  await ask(stream);
  // The two are open at the same time.
  for (const id of ["a", "b"]) stream.emit({ id, ...QUESTION });
  for (const call of [abandonedCall, activeCall]) call.respond();
  assert.deepEqual([abandoned.questions.length, active.questions.length], [1, 3]);
});

Deno.test("a question is withdrawn when the server cancels it, and when its call ends", async () => {
  await using client = createDuplexClient();
  const caller = createCaller("first", () => new Promise(() => {}));
  const { stream, respond } = await client.start(caller);
  for (const id of ["a", "b"]) stream.emit({ id, ...QUESTION });
  const listAborted = () => caller.questions.map(({ signal }) => signal.aborted);
  stream.emit({ method: "notifications/cancelled", params: { requestId: "a" } });
  assert.deepEqual(listAborted(), [true, false]);
  respond();
  assert.deepEqual(listAborted(), [true, true]);
});

Deno.test("roots that a process requests at its start are not taken from the first caller", async () => {
  await using client = createDuplexClient({
    onInitialized: ({ emit }) => emit({ id: "roots", method: "roots/list" }),
  });
  const caller = createCaller("first");
  const { stream, respond } = await client.start(caller, { owner: OWNER });
  respond();
  assert.ok(stream.sent.find(({ id }) => id === "roots").error);
  assert.deepEqual(caller.questions, []);
});

Deno.test("a stream that has closed or hangs is replaced, and one that answers is kept", async () => {
  await using client = createDuplexClient();
  const crashed = await client.start();
  crashed.stream.listener.onClose(new RemoteError("It exited", { code: "transient_error" }));
  await assert.rejects(crashed.result, /It exited/);

  const slow = await client.start(undefined, { timeoutMs: 200 });
  await assert.rejects(slow.result, /within 200 ms/);
  const hung = await client.start(undefined, { timeoutMs: 200 });
  assert.equal(hung.stream, slow.stream);
  hung.stream.isHung = true;
  await assert.rejects(hung.result, /within 200 ms/);

  (await client.start()).respond();
  assert.deepEqual(client.streams.map(({ isClosed }) => isClosed), [true, true, false]);
});

Deno.test("a call's timeout is paused while its caller answers, and then continues", async () => {
  const timeoutMs = 1000;
  const run = async ({ hangs }, { sdk }) => {
    const answer = await sdk.sendRequest(QUESTION, ResultSchema);
    return hangs ? new Promise(() => {}) : textResult(answer.action);
  };
  await using remote = startRemote({ era: "older", tools: [remoteTool("ask", { run })] });
  await using client = clientFor(remote);
  const options = { owner: OWNER, mcp: createCaller("first") };
  await client.call("ask", {}, options);

  const answerLate = () => new Promise((resolve) => setTimeout(resolve, timeoutMs + 100, ACCEPT));
  Object.assign(options, { timeoutMs, mcp: createCaller("first", answerLate) });
  const [answered, hung] = await Promise.allSettled(
    [false, true].map((hangs) => client.call("ask", { hangs }, options)),
  );
  assert.deepEqual(answered.value, textResult("accept"));
  assert.match(hung.reason.message, /within 1000 ms/);
});

Deno.test("a caller's session declares that caller's capabilities, and no others", async () => {
  await using remote = startRemote({ era: "older" });
  await using client = clientFor(remote);
  await client.call("echo", {}, { owner: OWNER });
  await client.call("echo", {}, { owner: OWNER, mcp: createCaller("first") });
  const declared = remote.received("initialize")
    .map(({ message }) => Object.keys(message.params.capabilities).sort());
  assert.deepEqual(declared, [
    ["elicitation", "extensions", "roots", "sampling"],
    ["extensions"],
    ["elicitation", "extensions", "roots"],
  ]);
});

Deno.test("a caller keeps their first session at a 2026-07-28 process", async () => {
  const discoverResult = { supportedVersions: ["2026-07-28"], capabilities: {} };
  await using client = createDuplexClient({ discoverResult });
  for (let index = 0; index < 2; index++) {
    const call = await client.start(createCaller("first"), { owner: OWNER });
    call.respond();
    await call.result;
  }
  assert.equal(client.streams.length, 1);
});

Deno.test("roots that a bridged process requests at its start are not taken from the first caller", async () => {
  const rootsResponse = Promise.withResolvers();
  const encodeEvent = (message) =>
    new TextEncoder().encode(`data: ${JSON.stringify({ jsonrpc: "2.0", ...message })}\n\n`);
  const createStream = (start) =>
    new Response(new ReadableStream({ start }), {
      headers: { "content-type": "text/event-stream" },
    });
  let sessionStream;
  await using remote = startStandIn(async ({ verb, message }) => {
    if (verb === "DELETE") return new Response();
    if (verb === "GET") {
      return createStream((controller) => (sessionStream = controller).enqueue(encodeEvent({})));
    }
    const { id, method } = message;
    if (id === "roots") rootsResponse.resolve(message);
    if (id === undefined || !method) return new Response(null, { status: 202 });
    // The process emits its request after the stream has opened, and before its next response.
    if (sessionStream) {
      sessionStream.enqueue(encodeEvent({ id: "roots", method: "roots/list" }));
      sessionStream = undefined;
      await rootsResponse.promise;
    }
    const result = method === "initialize" ? { protocolVersion: "2025-11-25" } : textResult("Done");
    return Response.json({ jsonrpc: "2.0", id, result }, { headers: { "mcp-session-id": "one" } });
  });
  await using client = clientFor(remote);
  const caller = createCaller("first");
  await client.call("echo", {}, { owner: OWNER, mcp: caller });
  assert.deepEqual(caller.questions, []);
  assert.ok((await rootsResponse.promise).error);
});
