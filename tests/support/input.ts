/** Tools that request input, and clients that give it. */
import assert from "node:assert/strict";
import {
  CreateMessageRequestSchema,
  ElicitRequestSchema,
  ListRootsRequestSchema,
  ResultSchema,
} from "@modelcontextprotocol/sdk/types.js";
import { modernClient, olderClient } from "./clients.ts";
import { startGateway } from "./connections.ts";
import { until } from "./currant.ts";
import { aborted, remoteTool, startRemote, textResult } from "./remotes.ts";
import { collectEvents, modernFetch } from "./streams.ts";

export const CAPABILITIES = { elicitation: { form: {}, url: {} }, sampling: {}, roots: {} };

export function createForm(message, properties = { name: { type: "string" } }, required) {
  const requestedSchema = { type: "object", properties, required };
  return { method: "elicitation/create", params: { message, requestedSchema } };
}

export const FORM = createForm("Name?");
export const SAMPLING = {
  method: "sampling/createMessage",
  params: { messages: [{ role: "user", content: { type: "text", text: "2+2?" } }], maxTokens: 9 },
};
export const ROOTS = { method: "roots/list" };
export const ACCEPTED = { action: "accept", content: { name: "Ann" } };

/** Returns one input-required result for each of `rounds`, and then all the responses. */
function runRounds({ rounds }, { inputResponses, requestState }) {
  const responses = requestState ? [...JSON.parse(requestState), inputResponses] : [];
  const inputRequests = rounds[responses.length];
  const text = JSON.stringify(responses);
  return inputRequests
    ? { resultType: "input_required", inputRequests, requestState: text }
    : { content: [{ type: "text", text }] };
}

/** `runRounds` for a 2025 server, which sends requests while its call runs. */
async function sendRequests({ rounds, timeout, completedIds = [] }, { sdk, params, notify }) {
  const responses = [];
  const progressToken = params._meta?.progressToken;
  for (const round of rounds) {
    const entries = Object.entries(round).map(async ([key, request]) => [
      key,
      await sdk.sendRequest(request, ResultSchema, { timeout, signal: sdk.signal })
        .catch(({ message }) => ({ error: message })),
    ]);
    responses.push(Object.fromEntries(await Promise.all(entries)));
    if (progressToken === undefined) continue;
    const progress = responses.length;
    await notify({ method: "notifications/progress", params: { progressToken, progress } });
  }
  for (const elicitationId of completedIds) {
    await notify({ method: "notifications/elicitation/complete", params: { elicitationId } });
  }
  return textResult(JSON.stringify(responses));
}

/**
 * A remote whose tool `ask` takes `{ rounds }`, each a map of input requests, and returns the
 * responses in that shape. `log` sends one message for each of `levels`. On a 2025 remote, `hang`
 * asks like `ask`, and then runs until it is cancelled.
 */
export function startAskingRemote(era) {
  const ask = (args, context) =>
    era === "modern" ? runRounds(args, getRoundInput(context)) : sendRequests(args, context);
  const getRoundInput = ({ sdk: { mcpReq } }) => ({
    inputResponses: mcpReq.inputResponses,
    requestState: mcpReq.requestState(),
  });
  async function log({ levels }, { notify }) {
    for (const level of levels) {
      await notify({ method: "notifications/message", params: { level, data: `at ${level}` } });
    }
    return textResult("logged");
  }
  async function hang(args, context) {
    await sendRequests(args, context);
    remote.hangingCount++;
    await aborted(context.signal);
    remote.hangingCount--;
    return textResult("cancelled");
  }
  const tools = Object.entries({ ask, log, hang }).map(([name, run]) => remoteTool(name, { run }));
  const remote = Object.assign(startRemote({ era, tools, capabilities: { logging: {} } }), {
    hangingCount: 0,
  });
  return remote;
}

/**
 * Adds the server `hub` to `app`, with the tools of the connections `older` and `modern` and the
 * function `ask`. Use it with `await using`.
 */
export async function addAskingTools(app) {
  const stack = new AsyncDisposableStack();
  const remotes = {};
  for (const era of ["older", "modern"]) {
    remotes[era] = stack.use(startAskingRemote(era));
    await app.connect(era, remotes[era]);
  }
  await app.add("functions", "/ask", "raisin:Function", { mcp: { enabled: true } });
  const code =
    `const handler = (args) => raisin.mcp.result((${runRounds})(args, raisin.mcp.request));`;
  await app.upload("functions", "/ask/index.js", code);
  const url = await app.server("hub", { connections: ["older", "modern"] });
  return { remotes, url, [Symbol.asyncDispose]: () => stack.disposeAsync() };
}

/** A gateway with `addAskingTools` and the keys of two users. Use it with `await using`. */
export async function startAskingGateway() {
  const app = await startGateway();
  const hub = await addAskingTools(app);
  const [ann, bob] = [await app.user("ann"), await app.user("bob")];
  async function stop() {
    await app[Symbol.asyncDispose]();
    await hub[Symbol.asyncDispose]();
  }
  return { ...hub, app, ann, bob, [Symbol.asyncDispose]: stop };
}

/** An SDK client of `era` that passes each input request to `respond`. */
export async function connectAnsweringClient(era, url, token, respond) {
  const connect = era === "modern" ? modernClient : olderClient;
  const client = await connect(url, token, { capabilities: CAPABILITIES });
  const methods = era === "modern"
    ? [FORM.method, SAMPLING.method, ROOTS.method]
    : [ElicitRequestSchema, CreateMessageRequestSchema, ListRootsRequestSchema];
  for (const method of methods) client.setRequestHandler(method, respond);
  return client;
}

export function parseResponses(result) {
  assert.ok(result?.content && !result.isError, JSON.stringify(result));
  return JSON.parse(result.content[0].text);
}

/** The messages of a response, whether it is JSON or an event stream. */
export async function readMessages(response) {
  const text = await response.text();
  return text.split("\n").filter((line) => /^(data: )?\{/.test(line))
    .map((line) => JSON.parse(line.replace(/^data: /, "")));
}

/** Sends a 2026-07-28 `tools/call` from a client with every input capability. */
export function fetchRound(url, token, params, options) {
  const _meta = { "io.modelcontextprotocol/clientCapabilities": CAPABILITIES, ...params._meta };
  return modernFetch(url, token, "tools/call", { ...params, _meta }, options);
}

/** `fetchRound`, which returns the JSON-RPC response. */
export async function callRound(url, token, params) {
  return (await readMessages(await fetchRound(url, token, params))).at(-1);
}

/** The params of the retry that gives `response` to every request in `result`. */
export function createRetry(params, { inputRequests, requestState }, response = ACCEPTED) {
  const responses = Object.keys(inputRequests).map((key) => [key, response]);
  return { ...params, requestState, inputResponses: Object.fromEntries(responses) };
}

/** A 2025 session over plain HTTP. `post` can replace its `url`, `token` and headers. */
export async function openSession(
  url,
  token,
  { protocolVersion = "2025-11-25", capabilities = CAPABILITIES } = {},
) {
  const sessionHeaders = {};
  const post = (message, overrides = {}) =>
    fetch(overrides.url ?? url, {
      method: "POST",
      headers: {
        authorization: `Bearer ${overrides.token ?? token}`,
        accept: "application/json, text/event-stream",
        ...sessionHeaders,
        ...overrides.headers,
      },
      body: JSON.stringify({ jsonrpc: "2.0", ...message }),
    });
  const send = async (message, overrides) => readMessages(await post(message, overrides));
  const params = { protocolVersion, capabilities };
  const response = await post({ id: 0, method: "initialize", params });
  sessionHeaders["mcp-session-id"] = response.headers.get("mcp-session-id");
  const [{ result: { capabilities: serverCapabilities } }] = await readMessages(response);
  let lastId = 0;
  const createCall = (name, args) => ({
    id: ++lastId,
    method: "tools/call",
    params: { name, arguments: args },
  });

  /** Starts a call, and waits for the first request on its stream. */
  async function startCall(name, args) {
    const call = createCall(name, args);
    const stream = collectEvents(await post(call));
    const request = await until(() => stream.events.find(({ id, method }) => id && method));
    const waitForResult = async () =>
      await until(() => stream.ended) && stream.events.at(-1).result;
    return { id: call.id, stream, request, waitForResult };
  }
  const call = (name, args, overrides) => send(createCall(name, args), overrides);
  return { headers: sessionHeaders, serverCapabilities, send, call, startCall };
}
