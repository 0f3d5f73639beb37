import assert from "node:assert/strict";
import { startGateway } from "../../support/connections.ts";
import { clientFor } from "../../support/remote-client.ts";
import { aborted, remoteTool, rpcError, startStandIn, textResult } from "../../support/remotes.ts";

const asOwner = (id) => ({ owner: { isAnonymous: false, id } });
const createStatus = (status, text = null) => new Response(text, { status });

/**
 * A remote whose tool returns the session id. `rejectSession` answers an id that is not in
 * `remote.sessionIds`, and `remote.intercept` may answer any request first.
 */
function startStatefulRemote(rejectSession = () => createStatus(404), getHeaders = () => []) {
  let lastId = 0;
  const remote = startStandIn(async (request) => {
    const { message, headers } = request;
    const response = await remote.intercept?.(request);
    if (response) return response;
    if (message?.method === "initialize") {
      const sessionId = `session-${++lastId}`;
      remote.sessionIds.add(sessionId);
      const result = { protocolVersion: "2025-06-18", capabilities: { tools: {} } };
      return Response.json({ jsonrpc: "2.0", id: message.id, result }, {
        headers: [["mcp-session-id", sessionId], ...getHeaders(sessionId)],
      });
    }
    const sessionId = headers.get("mcp-session-id");
    const needsSession = sessionId && message && message.method !== "ping";
    if (needsSession && !remote.sessionIds.has(sessionId)) return rejectSession(request);
    if (message?.method !== "tools/call") return undefined;
    remote.runCount++;
    return textResult(sessionId);
  }, { era: "older" });
  return Object.assign(remote, { sessionIds: new Set(), runCount: 0 });
}

const REJECTIONS = {
  "401": () => createStatus(401),
  "403": () => createStatus(403),
  "410": () => createStatus(410),
  "a bare 400": () => createStatus(400),
  "200 and a session error": ({ message }) => rpcError(message, -32603, "Session not found"),
};

for (const [description, rejectSession] of Object.entries(REJECTIONS)) {
  Deno.test(`calls that a restarted remote rejects with ${description} run once in one new session`, async () => {
    await using remote = startStatefulRemote(rejectSession);
    await using client = clientFor(remote);
    await client.call("echo");
    remote.sessionIds.clear();
    const results = await Promise.all([client.call("echo"), client.call("echo")]);
    assert.deepEqual(results, [textResult("session-2"), textResult("session-2")]);
    assert.equal(remote.runCount, 3);
  });
}

const AMBIGUOUS_FAILURES = {
  "500": () => createStatus(500, "Unknown session"),
  "200 and any error": ({ message }) => rpcError(message, -32603, "Internal error"),
  "a web page": () => createStatus(200, "<html></html>"),
  "no response": ({ signal }) => aborted(signal).then(() => createStatus(500)),
};

for (const [description, rejectSession] of Object.entries(AMBIGUOUS_FAILURES)) {
  Deno.test(`a call that gets ${description} is not replayed, and the next has a new session`, async () => {
    await using remote = startStatefulRemote(rejectSession);
    await using client = clientFor(remote, { timeoutMs: 1000 });
    await client.call("echo");
    remote.sessionIds.clear();
    await assert.rejects(client.call("echo", {}, { timeoutMs: 300 }));
    assert.equal(remote.received("tools/call").length, 2);
    assert.deepEqual(await client.call("echo"), textResult("session-2"));
  });
}

Deno.test("a tool's error, or an outage, does not end a live session", async () => {
  await using remote = startStatefulRemote();
  await using client = clientFor(remote);
  await client.call("echo");
  const failures = [...Object.values(REJECTIONS), AMBIGUOUS_FAILURES["200 and any error"]];
  for (const fail of failures) {
    remote.intercept = (request) => request.message?.method === "tools/call" && fail(request);
    await assert.rejects(client.call("echo"));
  }
  assert.equal(remote.received("tools/call").length, 1 + failures.length);
  for (const status of [503, 401]) {
    remote.intercept = () => createStatus(status);
    for (let index = 0; index < 2; index++) await assert.rejects(client.call("echo"));
  }
  remote.intercept = undefined;
  assert.deepEqual(await client.call("echo"), textResult("session-1"));
});

Deno.test("a connection stays healthy when its restarted remote answers old sessions with 401", async () => {
  await using remote = startStatefulRemote(REJECTIONS["401"]);
  await using gateway = await startGateway();
  const connection = await gateway.connect("remote", remote);
  await connection.ok("PUT", "/credential", { value: "the-key-0123456789" });
  await connection.refresh();
  const first = await gateway.invoke("remote__echo", {});
  remote.sessionIds.clear();
  const second = await gateway.invoke("remote__echo", {});
  assert.match(second.result, /^session-/);
  assert.notEqual(second.result, first.result);
  assert.equal((await connection.refresh()).status, "done");
  assert.equal((await connection.view()).health.status, "healthy");
});

Deno.test("an affinity cookie returns only in its own session, and reaches no error", async () => {
  await using remote = startStatefulRemote(undefined, (id) => [["set-cookie", `route=node-${id}`]]);
  const credential = { header: "Cookie", value: "login=0123456789abcdef" };
  await using client = clientFor(remote, { getCredential: () => Promise.resolve(credential) });
  for (const id of ["a", "b", "a"]) await client.call("echo", {}, asOwner(id));
  for (const { headers } of remote.requests) {
    const sessionId = headers.get("mcp-session-id");
    assert.equal(
      headers.get("cookie"),
      credential.value + (sessionId ? `; route=node-${sessionId}` : ""),
    );
  }
  remote.intercept = ({ headers }) => createStatus(500, headers.get("cookie"));
  await assert.rejects(
    client.call("echo", {}, asOwner("a")),
    /\[credential\]; route=\[credential\]/,
  );
});

Deno.test("a stateless remote, whose session all callers share, gets no cookie back", async () => {
  const run = ({ id }) =>
    Response.json({ jsonrpc: "2.0", id, result: textResult("") }, {
      headers: { "set-cookie": "user=a" },
    });
  await using remote = startStandIn(
    ({ message }) => message?.method === "tools/call" ? run(message) : undefined,
    { tools: [remoteTool("echo")] },
  );
  await using client = clientFor(remote);
  for (const id of ["a", "b"]) await client.call("echo", {}, asOwner(id));
  assert.deepEqual(remote.received("tools/call").map(({ headers }) => headers.get("cookie")), [
    null,
    null,
  ]);
});

for (const version of ["2024-11-05", "2024-10-07"]) {
  Deno.test(`a remote that rejects every version but ${version} is sent that one`, async () => {
    await using remote = startStandIn(({ message }) => {
      if (message?.method !== "initialize" || message.params.protocolVersion === version) return;
      return rpcError(message, -32602, "Unsupported protocol version", {
        data: { supported: [version] },
      });
    }, { era: "older" });
    await using client = clientFor(remote);
    assert.equal((await client.listTools()).protocolVersion, version);
    assert.deepEqual(await client.call("echo"), textResult("{}"));
  });
}
