import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { createServer } from "node:http";
import { connect } from "node:net";
import { getCACertificates, setDefaultCACertificates } from "node:tls";
import { createEgress } from "../../../src/platform/egress/egress.ts";
import { createProxySelector } from "../../../src/platform/egress/proxies.ts";
import { VERSION } from "../../../src/platform/version.ts";

const LOOPBACK = { hostname: "127.0.0.1", port: 0, onListen() {} };
const AUTHORIZATION = `Basic ${btoa("ada:p@ss")}`;

/** Answers plain requests itself, and connects every tunnel to `tunnelPort` on loopback. */
async function startProxy(tunnelPort) {
  const requests = [];
  const sockets = [];
  const isAuthorized = (request) =>
    requests.push(request) && request.headers["proxy-authorization"] === AUTHORIZATION;
  const server = createServer((request, response) => {
    const location = new URL(request.url).searchParams.get("redirect");
    if (!isAuthorized(request)) response.writeHead(407).end();
    else if (location) response.writeHead(302, { location }).end();
    else response.end("from the proxy");
  }).on("connect", (request, socket) => {
    sockets.push(socket.on("error", () => {}));
    if (!isAuthorized(request)) return socket.end("HTTP/1.1 407 Denied\r\n\r\n");
    const target = connect(tunnelPort, "127.0.0.1", () => {
      socket.write("HTTP/1.1 200 OK\r\n\r\n");
      socket.pipe(target).pipe(socket);
    });
    sockets.push(target.on("error", () => {}));
  }).listen(0, "127.0.0.1");
  await once(server, "listening");
  const host = `127.0.0.1:${server.address().port}`;
  return {
    host,
    url: `http://ada:p%40ss@${host}`,
    requests,
    async [Symbol.asyncDispose]() {
      for (const socket of sockets) socket.destroy();
      server.closeAllConnections();
      await once(server.close(), "close");
    },
  };
}

/** Only `direct.test` resolves, and to loopback, so no request can leave the machine. */
function createClient(variables, policy) {
  const egress = createEgress(
    {
      allowedHosts: [],
      allowPrivateAddresses: true,
      maxResponseBytes: 1000,
      timeoutMs: 10_000,
      ...policy,
    },
    (host) => Promise.resolve(host === "direct.test" ? ["127.0.0.1"] : []),
    new Map(Object.entries(variables)),
  );
  return {
    getText: async (url, options) => (await egress.request(url, options)).body.text(),
    [Symbol.asyncDispose]: egress.close,
  };
}

Deno.test("https is tunnelled through HTTPS_PROXY, with the target's certificate verified", async () => {
  const pem = execFileSync("openssl", [
    ...["req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes"],
    ...["-keyout", "-", "-subj", "/CN=remote", "-addext", "subjectAltName=DNS:remote.test"],
    ...["-addext", "basicConstraints=CA:FALSE"],
  ], { encoding: "utf8", stdio: "pipe" });
  const [key, cert] = pem.split(/(?=-----BEGIN CERTIFICATE)/);
  using cleanup = new DisposableStack();
  cleanup.adopt(getCACertificates(), setDefaultCACertificates);
  setDefaultCACertificates([cert]);
  await using remote = Deno.serve(
    { ...LOOPBACK, key, cert },
    ({ headers }) => Response.json([headers.get("user-agent"), headers.get("proxy-authorization")]),
  );
  await using proxy = await startProxy(remote.addr.port);
  await using client = createClient({ HTTPS_PROXY: proxy.url }, { allowPrivateAddresses: false });
  for (const holdOpen of [false, true]) {
    const text = await client.getText("https://remote.test/mcp", { holdOpen });
    assert.deepEqual(JSON.parse(text), [`currant/${VERSION}`, null]);
  }
  assert.equal(proxy.requests[0].url, "remote.test:443");
  await assert.rejects(client.getText("https://other.test/"), { reason: "tls" });
});

Deno.test("the proxy is selected again for each redirect", async () => {
  await using remote = Deno.serve(LOOPBACK, () => new Response("direct"));
  await using proxy = await startProxy();
  await using client = createClient({ http_proxy: proxy.url, no_proxy: "direct.test" });
  assert.equal(await client.getText("http://remote.test/a?b"), "from the proxy");
  assert.equal(proxy.requests[0].url, "http://remote.test/a?b");
  const url = `http://remote.test/?redirect=http://direct.test:${remote.addr.port}/`;
  assert.equal(await client.getText(url), "direct");
  assert.equal(proxy.requests.length, 2);
});

Deno.test("the egress policy is applied to a name before the proxy receives it", async () => {
  await using proxy = await startProxy();
  const policy = {
    allowPrivateAddresses: false,
    allowedHosts: ["direct.test", "wiki", "*.internal"],
  };
  await using client = createClient({ HTTPS_PROXY: proxy.url }, policy);
  for (const host of ["direct.test", "wiki", "db.internal", "unlisted.test"]) {
    await assert.rejects(client.getText(`https://${host}/`), { reason: "refused" });
  }
  assert.deepEqual(proxy.requests, []);
});

Deno.test("a failure names the proxy as its cause, and never its password", async () => {
  await using proxy = await startProxy();
  const url = `ada:incorrect@${proxy.host}`;
  await using client = createClient({ HTTP_PROXY: url, HTTPS_PROXY: url });
  for (const scheme of ["http", "https"]) {
    await assert.rejects(client.getText(`${scheme}://remote.test/`), {
      reason: "refused",
      message: "The request to remote.test through the proxy failed: the proxy answered HTTP 407",
    });
  }
  await using misconfigured = createClient({ HTTPS_PROXY: `ftp://${url}` });
  await assert.rejects(misconfigured.getText("https://remote.test/"), {
    message: "HTTPS_PROXY must be an http or https URL",
  });
});

Deno.test("NO_PROXY takes domains, ports, addresses and ranges, and loopback is always direct", () => {
  const isProxied = (NO_PROXY, host) =>
    !!createProxySelector(new Map([["HTTPS_PROXY", "proxy.test:3128"], ["NO_PROXY", NO_PROXY]]))(
      new URL(`https://${host}/`),
    );
  const entries = "A.test, .b.test *.c.test,d.test:8443,10.0.0.0/8,fd00::1,[fd00::2]:443";
  const direct = ["a.test", "x.a.test.", "b.test", "x.c.test", "d.test:8443", "10.1.2.3"]
    .concat("[fd00::1]", "[fd00::2]", "localhost:81", "127.0.0.2", "[::1]");
  assert.deepEqual(direct.filter((host) => isProxied(entries, host)), []);
  const proxied = ["xa.test", "d.test", "172.16.0.1", "[fd00::2]:8443"];
  assert.deepEqual(proxied.filter((host) => isProxied(entries, host)), proxied);
  assert.equal(isProxied("*", "xa.test"), false);
});
