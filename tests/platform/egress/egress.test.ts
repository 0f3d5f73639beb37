import assert from "node:assert/strict";
import { Buffer } from "node:buffer";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:net";
import { brotliCompressSync, gzipSync } from "node:zlib";
import { createEgress } from "../../../src/platform/egress/egress.ts";
import { giveWay, nextTurn } from "../../../src/platform/pace.ts";

const bytesOf = (text) => new TextEncoder().encode(text);
const redirect = (status, location) => new Response(null, { status, headers: { location } });

/** A loopback server, and a client that resolves every name to it. */
function remote(handler, policy = {}) {
  const stop = new AbortController();
  const seen = [];
  const lookups = [];
  const options = { hostname: "127.0.0.1", port: 0, signal: stop.signal, onListen() {} };
  const server = Deno.serve(options, async (request, { remoteAddr }) => {
    const { method, url } = request;
    const headers = Object.fromEntries(request.headers);
    seen.push({ method, headers, port: remoteAddr.port, body: await request.text() });
    return handler(new URL(url), request);
  });
  const egress = createEgress(
    {
      allowedHosts: [],
      allowPrivateAddresses: true,
      maxResponseBytes: 1000,
      timeoutMs: 5000,
      ...policy,
    },
    (host) => Promise.resolve(lookups.push(host) && ["127.0.0.1"]),
    new Map(),
  );
  const { port } = server.addr;
  return {
    egress,
    seen,
    lookups,
    port,
    url: `http://remote.test:${port}`,
    async [Symbol.asyncDispose]() {
      await egress.close();
      stop.abort();
      await server.finished;
    },
  };
}

/** An event stream that sends `chunks`, and then ends only if told to. */
function events(chunks, { end = true, status = 200 } = {}) {
  const body = new ReadableStream({
    start(controller) {
      for (const chunk of chunks) controller.enqueue(bytesOf(chunk));
      if (end) controller.close();
    },
  });
  return new Response(body, { status, headers: { "content-type": "text/event-stream" } });
}

const textOf = async (pending) => (await pending).body.text();
const chunksOf = async (pending) => Array.fromAsync((await pending).body);

Deno.test("calls dial the vetted address, and reuse connections without asking DNS", async () => {
  await using r = remote(() => new Response("héllo", { status: 201, headers: { "X-A": "b" } }));
  for (let call = 0; call < 20; call++) {
    const options = { method: "post", body: "ping", headers: { Host: "other.test" } };
    const { status, headers, body } = await r.egress.request(r.url, options);
    assert.deepEqual([status, headers["x-a"], await body.text()], [201, "b", "héllo"]);
  }
  assert.equal(r.seen[0].headers.host, `remote.test:${r.port}`);
  assert.equal(r.seen[0].body, "ping");
  assert.equal(r.lookups.length, new Set(r.seen.map(({ port }) => port)).size);
  assert.ok(r.lookups.length <= 2);
});

Deno.test("a name that resolves to a private address is refused at the dial", async () => {
  await using r = remote(() => new Response(), { allowPrivateAddresses: false });
  for (const host of ["remote.test", "127.0.0.1"]) {
    await assert.rejects(r.egress.request(`https://${host}:${r.port}/`), { reason: "refused" });
  }
});

Deno.test("307 keeps the body and headers within an origin, and 303 turns into a GET", async () => {
  await using r = remote(({ pathname }) =>
    pathname === "/end" ? new Response("end") : redirect(Number(pathname.slice(1)), "/end")
  );
  const options = { method: "POST", body: "ping", headers: { authorization: "Bearer k" } };
  for (const [status, method, body] of [[307, "POST", "ping"], [303, "GET", ""]]) {
    assert.equal(await textOf(r.egress.request(`${r.url}/${status}`, options)), "end");
    const last = r.seen.at(-1);
    const received = [last.method, last.body, last.headers.authorization];
    assert.deepEqual(received, [method, body, "Bearer k"]);
  }
});

Deno.test("neither a credential nor a body follows a redirect to another origin", async () => {
  await using r = remote(({ hostname, port }) =>
    hostname === "other.test" ? new Response("end") : redirect(307, `http://other.test:${port}/`)
  );
  const headers = { Authorization: "secret", "X-Api-Key": "secret", accept: "text/plain" };
  assert.equal(await textOf(r.egress.request(r.url, { headers })), "end");
  assert.doesNotMatch(JSON.stringify(r.seen[1]), /secret/);
  assert.equal(r.seen[1].headers.accept, "text/plain");
  await assert.rejects(r.egress.request(r.url, { method: "POST", body: "secret" }), {
    reason: "redirect",
  });
  assert.equal(r.seen.length, 3);
});

Deno.test("each redirect is vetted, and a loop ends", async () => {
  await using r = remote(
    ({ pathname, port }) => redirect(302, pathname === "/out" ? `//other.test:${port}/` : "/loop"),
    { allowedHosts: ["remote.test"] },
  );
  await assert.rejects(r.egress.request(`${r.url}/out`), { reason: "refused" });
  const allowUrl = (url) => url.pathname === "/in";
  await assert.rejects(r.egress.request(`${r.url}/in`, { allowUrl }), { reason: "refused" });
  assert.equal(r.seen.length, 2);
  await assert.rejects(r.egress.request(`${r.url}/loop`), { reason: "redirect" });
});

Deno.test("the size limit counts decompressed bytes", async () => {
  const packers = { gzip: gzipSync, br: brotliCompressSync, identity: bytesOf };
  await using r = remote(({ pathname }) => {
    const [, encoding, size] = pathname.split("/");
    const body = size === "bad" ? "not packed" : packers[encoding]("a".repeat(Number(size)));
    return new Response(body, { headers: { "content-encoding": encoding } });
  });
  for (const encoding of Object.keys(packers)) {
    assert.equal(await textOf(r.egress.request(`${r.url}/${encoding}/1000`)), "a".repeat(1000));
    for (const read of [textOf, chunksOf]) {
      const reading = read(r.egress.request(`${r.url}/${encoding}/300000`));
      await assert.rejects(reading, { reason: "too_large" });
    }
  }
  await assert.rejects(textOf(r.egress.request(`${r.url}/gzip/bad`)), { reason: "protocol" });
});

Deno.test("a long body reaches a slow reader whole, and its connection is used again", async () => {
  const sent = randomBytes(3_000_000);
  await using r = remote(
    ({ pathname }) =>
      pathname === "/gzip"
        ? new Response(gzipSync(sent), { headers: { "content-encoding": "gzip" } })
        : new Response(sent),
    { maxResponseBytes: sent.length },
  );
  for (const path of ["/", "/gzip", "/"]) {
    const received = [];
    for await (const chunk of (await r.egress.request(r.url + path)).body) {
      received.push(chunk);
      await giveWay();
    }
    assert.ok(sent.equals(Buffer.concat(received)));
    // undici frees a socket one turn after its reply ends.
    await nextTurn();
  }
  assert.equal(r.lookups.length, 1);
});

Deno.test("on an event stream the limit holds for each event, whatever ends its lines", async () => {
  let chunks;
  await using r = remote(() => events(chunks));
  for (const end of ["\n", "\r\n", "\r"]) {
    const line = `data: ${"a".repeat(600)}${end}`;
    chunks = [line, end, line + end + line, end];
    const received = await chunksOf(r.egress.request(r.url));
    assert.equal(await new Blob(received).text(), chunks.join(""));
    await assert.rejects(textOf(r.egress.request(r.url)), { reason: "too_large" });
    chunks = [line, line, end];
    await assert.rejects(chunksOf(r.egress.request(r.url)), { reason: "too_large" });
  }
});

Deno.test("the deadline ends an unfinished body, unless its stream is held open", async () => {
  await using r = remote(({ pathname }) =>
    events([": hi\n\n"], { end: false, status: pathname === "/failed" ? 500 : 200 })
  );
  const stop = new AbortController();
  const held = await r.egress.request(r.url, {
    holdOpen: true,
    timeoutMs: 300,
    signal: stop.signal,
  });
  await Promise.all([
    textOf(r.egress.request(r.url, { timeoutMs: 350 })),
    chunksOf(r.egress.request(`${r.url}/failed`, { timeoutMs: 350, holdOpen: true })),
  ].map((reading) => assert.rejects(reading, { reason: "timeout" })));
  stop.abort();
  await assert.rejects(chunksOf(held), { reason: "aborted" });
});

Deno.test("held-open streams do not block calls, and closing ends them", async () => {
  await using r = remote(({ pathname }) =>
    pathname === "/call" ? new Response("ok") : events([": hi\n\n"], { end: false })
  );
  const opening = Array.from({ length: 300 }, () => r.egress.request(r.url, { holdOpen: true }));
  const streams = await Promise.all(opening);
  assert.equal(await textOf(r.egress.request(`${r.url}/call`)), "ok");
  const endings = streams.map((stream) => assert.rejects(chunksOf(stream), { reason: "aborted" }));
  await r.egress.close();
  await Promise.all(endings);
  await assert.rejects(r.egress.request(r.url), { reason: "aborted" });
});

Deno.test("each failure has its reason, and a message without the URL's secrets", async () => {
  await using r = remote(() => new Response());
  const behaviours = [
    ["http", "reset", (socket) => socket.destroy()],
    ["http", "reset", (socket) => socket.end("HTTP/1.1 200 OK\r\ncontent-length: 9\r\n\r\nabc")],
    ["http", "reset", (socket) => socket.end("HTTP/1.1 103 Early Hints\r\n\r\n")],
    ["http", "protocol", (socket) => socket.end("garbage\r\n\r\n")],
    ["https", "tls", (socket) => socket.end("HTTP/1.1 400 Bad Request\r\n\r\n")],
    ["http", "timeout", () => {}],
  ];
  const fails = (url, reason, options) =>
    assert.rejects(textOf(r.egress.request(`${url}/secret?key=secret`, options)), (error) => {
      assert.equal(error.reason, reason, error.message);
      return !error.message.includes("secret");
    });
  for (const [scheme, reason, behave] of behaviours) {
    const server = createServer((socket) => socket.once("data", () => behave(socket)));
    await once(server.listen(0, "127.0.0.1"), "listening");
    const url = `${scheme}://remote.test:${server.address().port}`;
    await fails(url, reason, { timeoutMs: reason === "timeout" ? 100 : 5000 });
    await once(server.close(), "close");
    await fails(url, "connect");
  }
  await fails(r.url, "invalid", { headers: { "x-key": "secret\r\nx: y" } });
  await fails(r.url, "invalid", { method: "CONNECT" });
});

Deno.test("the fetch wrapper takes and gives what libraries expect", async () => {
  await using r = remote(({ pathname }) => {
    if (pathname === "/moved") return redirect(302, "/");
    if (pathname === "/empty") return new Response(null, { status: 204 });
    return pathname === "/stream" ? events([": hi\n\n"], { end: false }) : Response.json({ a: 1 });
  });
  const { fetch } = r.egress;
  const posted = await fetch(r.url, { method: "POST", body: new URLSearchParams({ a: "b c" }) });
  assert.deepEqual([posted.url, await posted.json()], [`${r.url}/`, { a: 1 }]);
  assert.equal(r.seen[0].body, "a=b+c");
  assert.match(r.seen[0].headers["content-type"], /x-www-form-urlencoded/);
  assert.equal((await fetch(`${r.url}/moved`, { redirect: "manual" })).status, 302);
  assert.equal((await fetch(new Request(`${r.url}/empty`))).status, 204);
  await (await fetch(`${r.url}/stream`)).body.cancel();
  const stop = new AbortController();
  const reading = (await fetch(`${r.url}/stream`, { signal: stop.signal })).text();
  stop.abort();
  await assert.rejects(reading, { name: "AbortError" });
});
