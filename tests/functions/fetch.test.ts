import assert from "node:assert/strict";
import { until } from "../support/currant.ts";
import { startSandbox } from "../support/sandbox.ts";

/** `/api/barrier/N` responds once N requests wait there, and `/api/hang` never does. */
function startRemote() {
  const state = { paths: [], abortCount: 0 };
  const waiters = [];
  const server = Deno.serve({ hostname: "127.0.0.1", port: 0, onListen() {} }, async (request) => {
    const { pathname } = new URL(request.url);
    state.paths.push(pathname);
    const [, , route, parameter] = pathname.split("/");
    if (route === "redirect") return Response.redirect(new URL(`/${parameter}/text`, request.url));
    if (route === "status") return new Response(null, { status: Number(parameter) });
    if (route === "text") {
      const headers = [["set-cookie", "a=1"], ["set-cookie", "b=2"], ["X-A", "1"], ["X-A", "2"]];
      return new Response('\ufeff{"é":"\\u0000"}', { headers });
    }
    if (route === "form") {
      const { note, file } = Object.fromEntries(await request.formData());
      return Response.json([note, file.name, file.type, [...await file.bytes()]]);
    }
    if (route === "hang") {
      await new Promise((resolve) => request.signal.addEventListener("abort", resolve));
      state.abortCount++;
      return new Response();
    }
    if (route === "barrier") {
      await new Promise((resolve) => {
        if (waiters.push(resolve) === Number(parameter)) waiters.splice(0).forEach((f) => f());
      });
    }
    const headers = { "x-request": `${request.method} ${request.headers.get("content-type")}` };
    return new Response(await request.bytes(), { headers });
  });
  return Object.assign(server, { state, url: `http://127.0.0.1:${server.addr.port}` });
}

/** Each runs in the sandbox and in Deno, and must give the same result. */
const STANDARD_CASES = {
  async "a response"(api) {
    const response = await fetch(new URL(`${api}/redirect/api#top`));
    const { ok, status, statusText, url, redirected, headers } = response;
    const copy = response.clone();
    return [
      [ok, status, statusText, url, redirected, response instanceof Response],
      [headers.get("x-a"), headers.getSetCookie(), headers.has("X-B")],
      [response.bodyUsed, await response.json(), response.bodyUsed, [...await copy.bytes()]],
      await response.text().catch((error) => error.name),
    ];
  },
  async "statuses without a body, and redirect modes"(api) {
    const empty = await fetch(`${api}/status/204`);
    const missing = await fetch(`${api}/status/404`);
    const manual = await fetch(`${api}/redirect/api`, { redirect: "manual" });
    const error = await fetch(`${api}/redirect/api`, { redirect: "error" }).catch((e) => e.name);
    await manual.body?.cancel();
    return [empty.body, await empty.text(), missing.ok, await missing.text(), manual.status, error];
  },
  async "request bodies"(api) {
    const bytes = new Uint8Array([0, 255, 128, 10]);
    const blob = new Blob(["é", bytes], { type: "a/b" });
    const results = [];
    for (
      const body of ["é\0", bytes.subarray(1), bytes.buffer, new URLSearchParams("a=b c"), blob]
    ) {
      const response = await fetch(`${api}/echo`, { method: "put", body });
      results.push([response.headers.get("x-request"), [...await response.bytes()]]);
    }
    return results;
  },
  async "a multipart form"(api) {
    const body = new FormData();
    body.append("note", "old");
    body.set("note", "a\nb");
    body.append("file", new Blob([new Uint8Array([255, 0])], { type: "image/png" }), "a.png");
    return (await fetch(`${api}/form`, { method: "POST", body })).json();
  },
  async "a Request"(api) {
    const headers = new Headers({ "Content-Type": " a/b " });
    const request = new Request(`${api}/echo`, { method: "POST", body: "text", headers });
    const copy = request.clone();
    const response = await fetch(request, { method: "PATCH" });
    const chunks = [];
    for await (const chunk of response.body) chunks.push(...chunk);
    return [response.headers.get("x-request"), chunks, await copy.text(), [...copy.headers]];
  },
  "invalid arguments": (api) =>
    Promise.all(
      [
        () => fetch("/relative"),
        () => fetch(`${api}/echo`, { body: "text" }),
        () => fetch(`${api}/echo`, { headers: { "a b": "c" } }),
        () => fetch(`${api}/echo`, { headers: { a: "b\r\nc: d" } }),
        () => fetch(`${api}/echo`, { signal: AbortSignal.abort() }),
        () => new Response("", { status: 99 }),
      ].map((attempt) => Promise.try(attempt).catch((error) => error.name)),
    ),
};

Deno.test("the global fetch and callAsync", async (t) => {
  await using remote = startRemote();
  await using app = await startSandbox({ allow_private_addresses: true });
  const api = `${remote.url}/api`;
  const properties = { network_policy: { http_enabled: true, allowed_urls: [`${api}/*`] } };
  const run = (body) => app.run(`const api = "${api}"; ${body}`, properties);

  for (const [name, testCase] of Object.entries(STANDARD_CASES)) {
    await t.step(`agree with Deno on ${name}`, async () => {
      const source = String(testCase).replace(/^async ".*?"/, "async function");
      const { result, error } = await run(`return (${source})(api)`);
      assert.deepEqual(error ?? result, await testCase(api));
    });
  }

  await t.step("obey the network policy, for redirects too", async () => {
    const describe = ".catch((error) => [error.name, error.code])";
    for (const path of ["/admin/text", "/api/redirect/admin"]) {
      const { result } = await run(`return fetch("${remote.url}${path}")${describe}`);
      assert.deepEqual(result, ["TypeError", "FORBIDDEN"]);
    }
    assert.ok(!remote.state.paths.includes("/admin/text"));
    assert.match((await app.run(`await fetch("${api}/text")`)).error, /may not use the network/);
  });

  await t.step("overlap, and queue past 64", async () => {
    await app.define(
      "inner",
      `export const handler = (n) => (raisin.http.fetch("${api}/barrier/10"), n)`,
      properties,
    );
    const { result, error } = await run(`
      const range = (length) => Array.from({ length }, (_, index) => index);
      const mixed = await Promise.all(range(10).map((n) => n % 2
        ? raisin.functions.callAsync("/inner", n)
        : fetch(api + "/barrier/10", { method: "POST", body: n }).then((reply) => reply.json())));
      const many = await Promise.all(range(128).map(() => fetch(api + "/barrier/64")));
      return [mixed, many.filter(({ ok }) => ok).length]`);
    assert.deepEqual(error ?? result, [[0, 1, 2, 3, 4, 5, 6, 7, 8, 9], 128]);
  });

  await t.step("reject as call throws, and fail the call if that is unhandled", async () => {
    const call = 'raisin.functions.callAsync("/absent")';
    assert.equal((await run(`return ${call}.catch(({ code }) => code)`)).result, "NOT_FOUND");
    const { error } = await run(
      `${call}; await ${call}.catch(() => {}); await fetch(api + "/text")`,
    );
    assert.match(error, /^Unhandled promise rejection/);
  });

  await t.step("make progress while timers poll", async () => {
    const { result } = await run(`
      let status;
      fetch(api + "/text").then((response) => status = response.status);
      while (!status) await new Promise((resolve) => setTimeout(resolve));
      return status`);
    assert.equal(result, 200);
  });

  await t.step("close the request on an abort, a timeout or the end of the call", async () => {
    const { result, logs } = await run(`
      const controller = new AbortController();
      const signal = AbortSignal.any([controller.signal, AbortSignal.timeout(60_000)]);
      const aborted = fetch(api + "/hang", { signal }).catch((error) => error.name);
      fetch(api + "/hang");
      const timedOut = await fetch(api + "/hang", { signal: AbortSignal.timeout(300) })
        .catch((error) => error.name);
      controller.abort();
      return [await aborted, timedOut]`);
    assert.deepEqual(result, ["AbortError", "TimeoutError"]);
    assert.equal(logs.length, 1);
    assert.match(logs[0].message, /1 pending fetch or callAsync/);
    const requestCount = remote.state.paths.filter((path) => path === "/api/hang").length;
    await until(() => remote.state.abortCount === requestCount, "the requests to be closed");
  });
});
