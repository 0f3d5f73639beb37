import assert from "node:assert/strict";
import { connect } from "node:http2";
import { text } from "node:stream/consumers";
import { batchRequests } from "../../src/http/request-batching.ts";
import { nextTurn } from "../../src/platform/pace.ts";
import { ADMIN_TOKEN, ALL_OPERATIONS, startCurrant } from "../support/currant.ts";

Deno.test("a reply of a few kilobytes is whole over HTTP/1.0, HTTP/1.1 and HTTP/2", async () => {
  await using app = await startCurrant();
  await app.server("shop", { data: { workspaces: ["products"], operations: ALL_OPERATIONS } });
  const chunked = await app.rpc("shop", "tools/list");
  assert.equal(chunked.headers.get("transfer-encoding"), "chunked");
  const body = JSON.stringify({ jsonrpc: "2.0", id: 1, method: "tools/list" });
  const [path, authorization] = [app.mcpPath("shop"), `Bearer ${ADMIN_TOKEN}`];

  const socket = await Deno.connect({ hostname: "127.0.0.1", port: +new URL(app.url).port });
  await socket.write(new TextEncoder().encode(
    `POST ${path} HTTP/1.0\r\nHost: localhost\r\nAuthorization: ${authorization}\r\n` +
      `Content-Length: ${body.length}\r\n\r\n${body}`,
  ));
  const [head, plain] = (await new Response(socket.readable).text()).split("\r\n\r\n");
  assert.doesNotMatch(head, /chunked/);
  assert.equal(plain, chunked.text);

  const session = connect(app.url);
  const stream = session.request({ ":method": "POST", ":path": path, authorization }).end(body);
  assert.equal(await text(stream), chunked.text);
  await new Promise((closed) => session.close(closed));
});

Deno.test("a lone request starts at once, and those behind it start together and in order", async () => {
  const started = [];
  const handle = batchRequests((name) => (started.push(name), name));
  const replies = ["a", "b", "c"].map((name) => handle(name));
  assert.deepEqual(started, ["a"]);
  assert.deepEqual(await Promise.all(replies), ["a", "b", "c"]);
  handle("d");
  assert.deepEqual(started, ["a", "b", "c", "d"]);
});

Deno.test("a burst starts in groups, without waiting for the end of the turn", async () => {
  let started = 0;
  const handle = batchRequests(() => started++);
  const replies = Array.from({ length: 40 }, () => handle());
  await replies[32];
  assert.equal(started, 33);
  assert.deepEqual(await Promise.all(replies), [...replies.keys()]);
});

Deno.test("costly requests start in smaller groups, until a turn has cheap ones", async () => {
  let [nowMs, costMs, startedCount] = [0, 0, 0];
  using cleanup = new DisposableStack();
  performance.now = () => nowMs;
  cleanup.defer(() => delete performance.now);
  const handle = batchRequests(() => (nowMs += costMs, startedCount++));

  /** Returns how many of eight requests started before the end of the turn. */
  async function runTurn(requestCostMs) {
    [costMs, startedCount] = [requestCostMs, 0];
    const replies = Array.from({ length: 8 }, () => handle());
    await Promise.resolve();
    const startedEarly = startedCount;
    await Promise.all([...replies, nextTurn()]);
    return startedEarly;
  }

  assert.equal(await runTurn(0.5), 1);
  assert.equal(await runTurn(0), 7);
  assert.equal(await runTurn(0), 1);
});
