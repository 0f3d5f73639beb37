import assert from "node:assert/strict";
import { compileUrlGlobs } from "../../src/functions/url-globs.ts";
import { startSandbox } from "../support/sandbox.ts";

function startRemote() {
  const paths = [];
  const server = Deno.serve({ hostname: "127.0.0.1", port: 0, onListen() {} }, async (request) => {
    const { pathname } = new URL(request.url);
    paths.push(pathname);
    if (pathname === "/api/away") return Response.redirect(new URL("/admin", request.url));
    return Response.json([request.headers.get("content-type"), await request.text()]);
  });
  return Object.assign(server, { paths, url: `http://127.0.0.1:${server.addr.port}` });
}

Deno.test("raisin.http.fetch reaches only what the function's policy lists", async () => {
  await using remote = startRemote();
  await using app = await startSandbox({ allow_private_addresses: true });
  const allowed_urls = [`${remote.url}/api/*`];
  const get = (path, options, http_enabled = true) =>
    app.run(`return raisin.http.fetch("${remote.url}${path}", ${options})`, {
      network_policy: { http_enabled, allowed_urls },
    });

  const { result } = await get("/api/a/b", '{ method: "POST", body: { n: 1 } }');
  assert.deepEqual([result.status, result.body], [200, ["application/json", '{"n":1}']]);
  assert.equal(result.headers["content-type"], "application/json");
  const form = await get("/api/f", '{ method: "POST", body: new URLSearchParams({ a: "b c" }) }');
  assert.deepEqual(form.result.body, ["application/x-www-form-urlencoded", "a=b+c"]);
  assert.match((await get("/api/x", "{}", false)).error, /may not use the network/);
  for (const path of ["/admin", "/api/../admin", "/api/away"]) {
    assert.match((await get(path)).error, /not among those allowed/);
  }
  assert.deepEqual(remote.paths, ["/api/a/b", "/api/f", "/api/away"]);
});

Deno.test("a function cannot open a private address by its own policy", async () => {
  await using remote = startRemote();
  await using app = await startSandbox();
  const { error } = await app.run(`raisin.http.fetch("${remote.url}")`, {
    network_policy: { http_enabled: true, allowed_urls: ["*"] },
  });
  assert.match(error, /private address/);
  assert.deepEqual(remote.paths, []);
});

Deno.test("a star in a URL glob stays within its part of the URL", () => {
  const cases = [
    ["https://*.example.com/*", "https://a.b.example.com/x/y?z", true],
    ["https://*.example.com/*", "https://evil.test/.example.com/", false],
    ["https://*.example.com/*", "https://evil.test/?.example.com/", false],
    ["https://*.example.com/*", "https://example.com/", false],
    ["https://API.example.com", "https://api.example.com/any", true],
    ["https://api.example.com/**", "https://api.example.com.evil.test/", false],
    ["https://api.example.com/**", "https://api.example.com:8443/", false],
    ["https://api.example.com:443/**", "https://api.example.com/", true],
    ["https://api.example.com/**", "http://api.example.com/", false],
    ["http://localhost:*/v1/*", "http://localhost:9/v1/a", true],
    ["https://api.example.com/v1/*", "https://api.example.com/v1/..%2Fadmin", false],
    ["https://api.example.com/*/public", "https://api.example.com/admin?/public", false],
  ];
  for (const [glob, url, allowed] of cases) {
    assert.equal(compileUrlGlobs([glob])(new URL(url)), allowed, `${glob} ${url}`);
  }
  for (const glob of ["https://api.example.com*", "https://api.example.*/a", "ftp://a/"]) {
    assert.throws(() => compileUrlGlobs([glob]), /not a URL pattern/);
  }
});
