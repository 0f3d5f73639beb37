import assert from "node:assert/strict";
import { probeChallenge } from "../../../src/upstreams/factory.ts";
import { until } from "../../support/currant.ts";
import { clientFor, failsWith, loopbackEgress } from "../../support/remote-client.ts";
import {
  aborted,
  ERAS,
  REMOTE_INFO,
  remoteTool,
  startRemote,
  startStandIn,
  textResult,
} from "../../support/remotes.ts";

const REVISION = { modern: "2026-07-28", older: "2025-11-25" };
const HANDSHAKE = { modern: "server/discover", older: "initialize" };
const never = new AbortController().signal;

for (const era of ERAS) {
  const other = ERAS.find((name) => name !== era);

  for (
    const [kind, start] of [["SDK server", startRemote], [
      "stand-in",
      (o) => startStandIn(undefined, o),
    ]]
  ) {
    Deno.test(`${era} ${kind}: tools are listed and called after one shared handshake`, async () => {
      await using remote = start({ era });
      await using client = clientFor(remote);
      const [listing, result] = await Promise.all([
        client.listTools(),
        client.call("echo", { a: 1 }),
      ]);
      assert.deepEqual(listing, {
        capabilities: { tools: { listChanged: true } },
        protocolVersion: REVISION[era],
        serverInfo: REMOTE_INFO,
        tools: [remoteTool("echo")],
        skipped: [],
      });
      assert.deepEqual(result.content, textResult('{"a":1}').content);
      assert.equal(remote.received(HANDSHAKE[era]).length, 1);
    });
  }

  Deno.test(`${era}: a tool is called by its own name, whatever that holds`, async () => {
    const names = ["files/read.v2", "検索", " padded ", "x".repeat(200), "=?base64?eA==?="];
    const tools = names.map((name) => remoteTool(name, { run: () => textResult(name) }));
    await using remote = startRemote({ era, tools });
    await using client = clientFor(remote);
    assert.deepEqual((await client.listTools()).tools.map(({ name }) => name), names);
    for (const name of names) assert.equal((await client.call(name)).content[0].text, name);
  });

  Deno.test(`${era}: structured content, _meta and progress are passed on`, async () => {
    const run = async (_, { params, notify }) => {
      const { progressToken } = params._meta;
      const progress = { progressToken, progress: 1, total: 2, message: "half" };
      await notify({ method: "notifications/progress", params: progress });
      return { content: [], structuredContent: { n: 1 }, _meta: { trace: "t" } };
    };
    await using remote = startRemote({ era, tools: [remoteTool("work", { run })] });
    await using client = clientFor(remote);
    const heard = [];
    const mcp = { clientCapabilities: {}, onProgress: (progress) => heard.push(progress) };
    const { content, structuredContent, _meta } = await client.call("work", {}, { mcp });
    assert.deepEqual([content, structuredContent, _meta.trace], [[], { n: 1 }, "t"]);
    assert.deepEqual(heard, [{ progress: 1, total: 2, message: "half" }]);
  });

  Deno.test(`${era}: a cancelled or late call is stopped on the remote, and not repeated`, async () => {
    let [started, stopped] = [0, 0];
    const run = (
      _,
      { signal },
    ) => (started++, aborted(signal).then(() => textResult(`${++stopped}`)));
    await using remote = startRemote({ era, tools: [remoteTool("hang", { run })] });
    await using client = clientFor(remote);
    const caller = new AbortController();
    const call = client.call("hang", {}, { signal: caller.signal });
    await until(() => started === 1);
    caller.abort();
    await failsWith(call, "transient_error", /cancelled/);
    await until(() => stopped === 1);
    await failsWith(client.call("hang", {}, { timeoutMs: 500 }), "transient_error", /within/);
    await until(() => stopped === 2);
    assert.equal(started, 2);
  });

  Deno.test(`${era}: a remote's JSON-RPC error is kept as evidence`, async () => {
    await using remote = startRemote({ era });
    await using client = clientFor(remote);
    const error = await failsWith(client.call("gone"), "protocol_error", /Unknown tool gone/);
    assert.equal(error.evidence.rpc.code, -32602);
  });

  Deno.test(`${era}: a 401 is tried once more, and only with a renewed credential`, async () => {
    await using remote = startRemote({ era, requiredHeaders: { "x-key": "first" } });
    const renewals = ["second", "wrong"];
    let value = "first";
    await using client = clientFor(remote, {
      getCredential: () => Promise.resolve({ header: "X-Key", value }),
      renewCredential: () =>
        Promise.resolve(value = renewals.shift() ?? value).then(() => value !== "spent"),
    });
    await client.listTools();
    remote.requiredHeaders = { "x-key": "second" };
    await client.call("echo");
    remote.requiredHeaders = { "x-key": "third" };
    const error = await failsWith(client.call("echo"), "auth_expired", /HTTP 401/);
    assert.equal(error.evidence.challenge, "Bearer");
    value = "spent";
    await failsWith(client.call("echo"), "auth_expired", /HTTP 401/);
    const sent = remote.received("tools/call").map(({ headers }) => headers.get("x-key"));
    // After a failure in a stateful session, the probe receives the 401 instead of the next call.
    const lastKeys = era === "modern" ? ["spent"] : [];
    assert.deepEqual(sent, ["first", "second", "second", "wrong", ...lastKeys]);
  });

  Deno.test(`${era}: a listener hears of changes, ends with the remote, and opens again`, async () => {
    await using remote = startRemote({ era });
    await using client = clientFor(remote);
    const first = await client.openSubscription(never);
    await remote.setTools([]);
    await until(() => client.changes === 1);
    await remote.restart();
    await first.ended.catch(() => {});
    const second = await client.openSubscription(never);
    await remote.setTools([]);
    await until(() => client.changes === 2);
    second.close();
    await second.ended;
  });

  Deno.test(`${era}: a remote that announces no changes gets no listener`, async () => {
    await using remote = startRemote({ era, listChanged: false });
    await using client = clientFor(remote);
    assert.equal(await client.openSubscription(never), undefined);
  });

  for (
    const [what, act] of [["call", (c) => c.call("echo")], [
      "listener",
      (c) => c.openSubscription(never),
    ]]
  ) {
    Deno.test(`${era}: a ${what} finds out that the remote came back as ${other}`, async () => {
      await using remote = startRemote({ era });
      await using client = clientFor(remote);
      await client.listTools();
      remote.era = other;
      await remote.restart();
      assert.ok(await act(client));
      assert.equal((await client.listTools()).protocolVersion, REVISION[other]);
    });
  }

  Deno.test(`${era}: every request names the connections that it came through`, async () => {
    await using remote = startRemote({ era });
    await using client = clientFor(remote);
    await client.openSubscription(never);
    await client.call("echo", {}, { via: ["a", "b"] });
    await client.close();
    for (const { headers, message } of remote.requests) {
      const expected = message?.method === "tools/call" ? "a,b,own-id" : "own-id";
      assert.equal(headers.get("currant-via"), expected);
    }
  });

  Deno.test(`${era}: a probe gives the challenge, if there is one`, async () => {
    await using remote = startRemote({ era, requiredHeaders: { authorization: "Bearer x" } });
    await using egress = loopbackEgress();
    assert.deepEqual(await probeChallenge(remote.url, egress), {
      status: 401,
      challenge: "Bearer",
    });
    remote.requiredHeaders = undefined;
    assert.equal((await probeChallenge(remote.url, egress)).challenge, undefined);
    assert.equal(remote.requests.length, 2);
  });
}

Deno.test("a forgotten session is opened again once for all callers, and each call runs once", async () => {
  let runs = 0;
  const tools = [remoteTool("count", { run: () => textResult(`${++runs}`) })];
  await using remote = startRemote({ era: "older", tools });
  await using client = clientFor(remote);
  await client.listTools();
  await remote.restart();
  await Promise.all(Array.from({ length: 50 }, () => client.call("count")));
  assert.equal(runs, 50);
  assert.equal(remote.received("initialize").length, 2);
});

Deno.test("closing ends the session only when the calls under way have finished", async () => {
  const gate = Promise.withResolvers();
  const tools = [remoteTool("slow", { run: () => gate.promise })];
  await using remote = startRemote({ era: "older", tools });
  await using client = clientFor(remote);
  const isEnded = () => remote.requests.some(({ verb }) => verb === "DELETE");
  const call = client.call("slow");
  await until(() => remote.received("tools/call").length);
  await client.close();
  assert.ok(!isEnded());
  gate.resolve(textResult("done"));
  assert.deepEqual(await call, textResult("done"));
  await until(isEnded);
});

Deno.test("an older remote's ping is answered, and its other requests are refused", async () => {
  const { EmptyResultSchema } = await import("@modelcontextprotocol/sdk/types.js");
  async function run(_, { sdk }) {
    const pong = await sdk.sendRequest({ method: "ping" }, EmptyResultSchema);
    const code = await sdk.sendRequest({ method: "roots/list" }, EmptyResultSchema).catch((e) =>
      e.code
    );
    return textResult(JSON.stringify([pong, code]));
  }
  await using remote = startRemote({ era: "older", tools: [remoteTool("ask", { run })] });
  await using client = clientFor(remote);
  assert.deepEqual(await client.call("ask"), textResult("[{},-32601]"));
});

Deno.test("a round of input goes to the caller and back, with that caller's capabilities", async () => {
  const inputRequests = { roots: { method: "roots/list" } };
  const run = (_, { sdk: { mcpReq } }) =>
    mcpReq.inputResponses
      ? textResult(JSON.stringify(mcpReq.inputResponses))
      : { resultType: "input_required", inputRequests, requestState: "round 1" };
  await using remote = startRemote({ tools: [remoteTool("ask", { run }), remoteTool("echo")] });
  await using client = clientFor(remote);
  const clientCapabilities = { roots: {} };
  const round = await client.call("ask", {}, { mcp: { clientCapabilities } });
  assert.deepEqual([round.inputRequests, round.requestState], [inputRequests, "round 1"]);
  assert.ok(!("content" in round));
  const inputResponses = { roots: { roots: [] } };
  const mcp = { clientCapabilities, inputResponses, requestState: round.requestState };
  assert.equal(
    (await client.call("ask", {}, { mcp })).content[0].text,
    JSON.stringify(inputResponses),
  );
  await client.call("echo");
  const sent = remote.received("tools/call").map(({ message: { params } }) => [
    params.requestState,
    params._meta["io.modelcontextprotocol/clientCapabilities"],
  ]);
  assert.deepEqual(sent, [[undefined, { roots: {} }], ["round 1", { roots: {} }], [undefined, {}]]);
});
