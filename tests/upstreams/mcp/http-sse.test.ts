import assert from "node:assert/strict";
import { json } from "node:stream/consumers";
import { modernClient, olderClient } from "../../support/clients.ts";
import { startGateway } from "../../support/connections.ts";
import { ADMIN_TOKEN, until } from "../../support/currant.ts";
import { clientFor, failsWith } from "../../support/remote-client.ts";
import { aborted, eventResponse, startStandIn, textResult } from "../../support/remotes.ts";
import { startSseRemote } from "../../support/sse-remote.ts";

const returnSessionId = (_, { sessionId }) => textResult(sessionId);
const asOwner = (id) => ({ owner: { isAnonymous: false, id } });

/** The reference server's `sse` mode, which would otherwise listen on every interface. */
async function spawnReferenceServer() {
  const script = `import { Server } from "node:http";
    const { listen } = Server.prototype;
    Server.prototype.listen = function () {
      return listen.call(this, 0, "127.0.0.1", () => console.log(this.address().port));
    };
    await import("@modelcontextprotocol/server-everything/dist/transports/sse.js");`;
  const child = new Deno.Command(Deno.execPath(), {
    args: ["eval", "--lock=deno.lock", script],
    env: { NO_COLOR: "1" },
    stdout: "piped",
    stderr: "null",
  }).spawn();
  const { value } = await child.stdout.getReader().read();
  return {
    url: `http://127.0.0.1:${parseInt(new TextDecoder().decode(value))}/sse`,
    [Symbol.asyncDispose]: () => child[Symbol.asyncDispose](),
  };
}

Deno.test("the reference server's sse mode works through SDK 1.x and 2.x clients", async () => {
  await using remote = await spawnReferenceServer();
  await using gateway = await startGateway();
  const connection = await gateway.connect("ref", remote);
  assert.equal((await connection.test()).reachable, true);
  const url = await gateway.server("all", { connections: ["ref"] });
  for (const connect of [olderClient, modernClient]) {
    await using client = await connect(url, ADMIN_TOKEN);
    const { content } = await client.callTool({ name: "ref__echo", arguments: { message: "hi" } });
    assert.deepEqual(content, textResult("Echo: hi").content);
  }
});

Deno.test("each caller has a stream of their own, which closes with the client", async () => {
  await using remote = await startSseRemote(returnSessionId);
  await using client = clientFor(remote);
  assert.equal((await client.listTools()).tools.length, 1);
  const results = await Promise.all(
    ["a", "b", "a"].map((id) => client.call("run", {}, asOwner(id))),
  );
  assert.deepEqual(results[0], results[2]);
  assert.notDeepEqual(results[0], results[1]);
  await client.close();
  await until(() => remote.transports.size === 0, "the streams to close");
});

Deno.test("progress, cancellation and tool changes pass over the stream", async () => {
  const cancelled = Promise.withResolvers();
  await using remote = await startSseRemote(async (_, { sendNotification, signal, _meta }) => {
    await sendNotification({ method: "notifications/tools/list_changed" });
    await sendNotification({ method: "notifications/progress", params: { ..._meta, progress: 1 } });
    cancelled.resolve(await aborted(signal));
  });
  await using client = clientFor(remote);
  const controller = new AbortController();
  const mcp = { clientCapabilities: {}, onProgress: () => controller.abort() };
  await assert.rejects(client.call("run", {}, { mcp, signal: controller.signal }), {
    reason: "aborted",
  });
  await cancelled.promise;
  assert.equal(client.changes, 1);
});

Deno.test("a lost stream fails its call without a replay, and the next call reconnects", async () => {
  let runCount = 0;
  await using remote = await startSseRemote(async ({ disconnects }) => {
    runCount++;
    if (disconnects) await remote.closeStreams();
    return textResult("done");
  });
  await using client = clientFor(remote);
  await failsWith(
    client.call("run", { disconnects: true }),
    "transient_error",
    /closed its event stream/,
  );
  assert.deepEqual(await client.call("run"), textResult("done"));
  const [forgotten] = remote.transports.keys();
  remote.transports.delete(forgotten);
  assert.deepEqual(await client.call("run"), textResult("done"));
  assert.equal(runCount, 3);
});

Deno.test("the credential is sent, renewed and redacted, and cookies are returned", async () => {
  const tokens = ["first-token-0123456789", "second-token-0123456789"];
  const credentials = tokens.map((token) => ({
    header: "authorization",
    value: `Bearer ${token}`,
  }));
  let [acceptedIndex, currentIndex] = [0, 0];
  await using remote = await startSseRemote(
    () => textResult(tokens.join(" ")),
    (request, response) => {
      if (request.method === "GET") response.setHeader("set-cookie", "route=b; Path=/");
      const isAccepted = request.headers.authorization === credentials[acceptedIndex].value;
      return !isAccepted && response.writeHead(401).end();
    },
  );
  await using client = clientFor(remote, {
    getCredential: () => Promise.resolve(credentials[currentIndex]),
    renewCredential: () => Promise.resolve(++currentIndex === 1),
  });
  await client.listTools();
  acceptedIndex = 1;
  assert.equal((await client.call("run")).content[0].text, "[credential] [credential]");
  assert.equal(remote.transports.size, 1);
  assert.equal(remote.requests.at(-1).headers.cookie, "route=b");
});

Deno.test("max_response_bytes holds for each event, and not for the stream", async () => {
  await using remote = await startSseRemote(({ length }) => textResult("x".repeat(length)));
  await using client = clientFor(remote, { policy: { maxResponseBytes: 3_000_000 } });
  const callWithLength = (length) => client.call("run", { length });
  for (let index = 0; index < 2; index++) {
    assert.equal(String((await callWithLength(2_000_000)).content[0].text).length, 2_000_000);
  }
  await failsWith(callWithLength(4_000_000), "protocol_error", /larger than/);
  assert.deepEqual(await callWithLength(1), textResult("x"));
});

Deno.test("a server that opens its stream for a POST too is recognized", async () => {
  await using remote = await startSseRemote(returnSessionId, (request) => {
    if (request.url === "/sse") request.method = "GET";
  });
  await using client = clientFor(remote);
  assert.equal((await client.listTools()).tools.length, 1);
});

Deno.test("an endpoint on another origin receives no request", async () => {
  await using other = startStandIn();
  await using remote = startStandIn(({ verb }) =>
    verb === "GET"
      ? eventResponse([`event: endpoint\ndata: ${other.url}\n\n`])
      : new Response(null, { status: 405 })
  );
  await using client = clientFor(remote);
  await failsWith(client.listTools(), "config_error", /another origin/);
  assert.deepEqual(other.requests, []);
});

Deno.test("a new caller reaches a server that has moved to Streamable HTTP at the same URL", async () => {
  let hasMoved = false;
  await using remote = await startSseRemote(returnSessionId, (request, response) => {
    if (!hasMoved) return false;
    if (request.method !== "POST") return response.writeHead(405).end();
    return json(request).then(({ id, method }) => {
      const result = method === "server/discover"
        ? { supportedVersions: ["2026-07-28"] }
        : textResult("moved");
      response.writeHead(200, { "content-type": "application/json" })
        .end(JSON.stringify({ jsonrpc: "2.0", id, result }));
    });
  });
  await using client = clientFor(remote);
  await client.call("run", {}, asOwner("ann"));
  await remote.closeStreams();
  hasMoved = true;
  assert.deepEqual(await client.call("run", {}, asOwner("bob")), textResult("moved"));
});
