import assert from "node:assert/strict";
import { join } from "node:path";
import {
  assertRefused,
  CONNECTIONS,
  startGateway,
  withConnections,
} from "../support/connections.ts";
import { ADMIN_TOKEN, until } from "../support/currant.ts";
import { consent, SECRET_MARK, startOAuthRemote } from "../support/oauth-remote.ts";
import { install, packageOf } from "../support/packages.ts";
import { spawnServe } from "../support/process.ts";
import { remoteTool, rpcError, startRemote, startStandIn, textResult } from "../support/remotes.ts";
import { collectEvents } from "../support/streams.ts";

const NODE = ["raisin:system", "/mcp-connections/crm"];
const HEADER = { scheme: "header", header_name: "X-Api-Key" };

Deno.test("a credential promotes the connection to static, and goes out as a bearer or a header", async () => {
  await using remote = startRemote({ requiredHeaders: { authorization: "Bearer one" } });
  await using app = await startGateway();
  const crm = await app.save("crm", remote);
  await crm.becomes("auth_expired");
  assert.deepEqual(await crm.ok("PUT", "/credential", { value: "one\r\n" }), {
    ok: true,
    credential_set: true,
    auth_kind: "static",
  });
  await crm.hasTools(1);
  assert.equal((await crm.request("GET", "/credential")).status, 404);

  remote.requiredHeaders = { "x-api-key": "two", authorization: null };
  assert.match((await app.invoke("crm__echo")).error, /^auth_expired: .*replace its credential/);
  await crm.reaches({ auth: "expired", health: "degraded" });
  await crm.ok("PUT", "/credential", { value: "two", static_auth: HEADER });
  assert.deepEqual((await app.invoke("crm__echo")).result, {});
  const { credential_set, static_auth, state } = await crm.view();
  assert.deepEqual([credential_set, static_auth, state.auth], [true, HEADER, "authorized"]);

  assert.deepEqual(await crm.ok("DELETE", "/credential"), {
    ok: true,
    credential_set: false,
    auth_kind: "static",
  });
  assert.match((await app.invoke("crm__echo")).error, /^auth_expired: .*No credential is set/);
});

Deno.test("a credential that cannot be sent, or is put in the node, is refused", async () => {
  await using remote = startRemote();
  await using app = await startGateway();
  const crm = await app.save("crm", remote, { enabled: false });
  const named = (header_name) => ({ value: "x", static_auth: { scheme: "header", header_name } });
  for (
    const body of [{}, { value: " " }, { value: "a\r\nb: c" }, named("Host"), named("a b"), named()]
  ) {
    assertRefused(await crm.request("PUT", "/credential", body), 400, /value|header_name/);
  }
  for (const properties of [{ api_key: "x" }, { url: remote.url.replace("//", "//ann:pw@") }]) {
    assertRefused(
      await app.request("PATCH", app.nodeUrl(...NODE), { properties }),
      400,
      /cannot hold a secret/,
    );
  }
});

Deno.test("a change of origin clears the secret, by whichever route, and a change of path does not", async () => {
  await using home = startRemote();
  await using away = startRemote();
  await using app = await startGateway();
  const installAt = async (url) =>
    install(
      app,
      await packageOf({
        "manifest.yaml": "name: p\nversion: 1.0.0",
        "content/_raisin__system/mcp-connections/crm.yaml":
          `node_type: raisin:McpConnection\nproperties: { url: "${url}", enabled: true, auth_kind: static, static_auth: { scheme: bearer } }`,
      }),
    );
  await installAt(home.url);
  const crm = app.connection("crm");
  for (
    const move of [installAt, (url) => crm.patch({ url }), (url) => app.patch(...NODE, { url })]
  ) {
    await crm.ok("PUT", "/credential", { value: "key" });
    await move(`${home.url}/v2`);
    assert.ok((await crm.test()).reachable);
    await move(away.url);
    assert.equal((await crm.test()).error_code, "auth_expired");
    await move(home.url);
    assert.equal((await crm.view()).credential_set, false);
  }
  assert.deepEqual(away.requests, []);
});

Deno.test("a credential does not follow a redirect to another origin", async () => {
  await using away = startRemote();
  await using home = startStandIn(() =>
    new Response(null, { status: 307, headers: { location: away.url } })
  );
  await using app = await startGateway();
  const crm = await app.save("crm", home, { enabled: false });
  await crm.ok("PUT", "/credential", { value: "key", static_auth: HEADER });
  await crm.test();
  assert.equal(home.requests[0].headers.get("x-api-key"), "key");
  assert.deepEqual(away.requests.filter(({ headers }) => headers.has("x-api-key")), []);
});

Deno.test("a missing or wrong master key is a 500 where it is needed, and destroys nothing", async () => {
  const masterKey = "a".repeat(64);
  await using remote = startRemote();
  await using app = await startGateway({}, { masterKey });
  const [crm] = [await app.connect("crm", remote), await app.connect("open", remote)];
  await crm.ok("PUT", "/credential", { value: "key" });
  for (const secrets of [{}, { masterKey: "b".repeat(64) }]) {
    await app.restart({}, secrets);
    assertRefused(await crm.request("POST", "/test"), 500, /master key/);
    assertRefused(await crm.request("PUT", "/credential", { value: "other" }), 500, /master key/);
    assert.match((await app.invoke("crm__echo")).error, /master key/);
    assert.equal((await crm.view()).credential_set, true);
    assert.deepEqual((await app.invoke("open__echo")).result, {});
  }
  await app.restart({}, { masterKey });
  remote.requiredHeaders = { authorization: "Bearer key" };
  assert.deepEqual((await app.invoke("crm__echo")).result, {});
});

Deno.test("no secret is in any reply, log line, actor snapshot or event, node or database file", async () => {
  const key = `${SECRET_MARK}-static`;
  let complain;
  await using remote = startStandIn((seen) =>
    complain?.(seen, `Bad key ${seen.headers.get("authorization")}`)
  );
  await using guarded = startOAuthRemote();
  const folder = await Deno.makeTempDir({ prefix: "currant-test-" });
  await using _ = { [Symbol.asyncDispose]: () => Deno.remove(folder, { recursive: true }) };
  const [config, data] = [join(folder, "currant.toml"), join(folder, "data")];
  await Deno.writeTextFile(
    config,
    '[server]\nlog_level = "debug"\n[mcp_client]\nallow_private_addresses = true',
  );
  await using app = withConnections(await spawnServe(data, ["--config", config]));
  const headers = { authorization: `Bearer ${ADMIN_TOKEN}` };
  await using transitions = collectEvents(await fetch(`${app.url}/api/actors/events`, { headers }));

  const seen = [];
  const { fetch: plainFetch } = globalThis;
  globalThis.fetch = async (url, init) => {
    const response = await plainFetch(url, init);
    if (String(url).startsWith(app.url)) {
      seen.push(`${[...response.headers]} ${await response.clone().text()}`);
    }
    return response;
  };
  using _restore = { [Symbol.dispose]: () => void (globalThis.fetch = plainFetch) };
  async function lookEverywhere() {
    await app.ok("GET", CONNECTIONS);
    for (const { id, slug } of (await app.ok("GET", "/api/actors?kind=connection")).actors) {
      await app.ok("GET", `/api/actors/${id}`);
      await app.connection(slug).test();
      await app.connection(slug).refresh();
      await app.connection(slug).listing();
      await app.ok("GET", app.nodeUrl("raisin:system", `/mcp-connections/${slug}`));
      await app.request("GET", app.nodeUrl("functions", `/mcp/${slug}/`));
    }
  }

  const crm = await app.connect("crm", remote);
  await app.server("hub", { connections: ["crm"] });
  for (
    const bad of [{ value: `${key}\n\0` }, { valeu: key }, { value: [key] }, `{"value": ${key}}`]
  ) {
    assertRefused(await crm.request("PUT", "/credential", bad), 400);
  }
  await crm.ok("PUT", "/credential", { value: key });
  for (
    const complaint of [
      ({ message }, text) => rpcError(message, -32000, text, { data: { text } }),
      (_, text) => new Response(text, { status: 500 }),
      (_, text) =>
        new Response(text, {
          status: 401,
          headers: { "www-authenticate": `Bearer error="${text}"` },
        }),
    ]
  ) {
    complain = undefined;
    await crm.test();
    complain = complaint;
    assert.match((await app.call("hub", "crm__echo", {})).error, /Bad key/);
    await lookEverywhere();
  }

  const sso = await app.save("sso", guarded, { auth_kind: "oauth" });
  await sso.ok("POST", "/oauth/discover");
  await (await fetch(await consent((await sso.ok("POST", "/oauth/start")).auth_url))).text();
  await sso.hasTools(2);
  guarded.auth.expireAccessTokens();
  assert.equal((await app.invoke("sso__read")).result, "did read");
  await lookEverywhere();
  const { client_id, client_secret } = guarded.auth.addClient();
  await sso.ok("PUT", "/oauth/client", { client_id, client_secret, grant: "client_credentials" });
  await sso.ok("POST", "/oauth/discover");
  assert.equal((await sso.test()).error, undefined);
  guarded.auth.expireAccessTokens();
  guarded.auth.forgetClients();
  await lookEverywhere();

  await until(() => transitions.events.some(({ state }) => state.auth === "refreshing"));
  // Killed, so that the write-ahead log is still there to be searched.
  await app.kill();
  assert.match(app.output(), /is degraded/);
  const files = await Array.fromAsync(
    Deno.readDir(data),
    ({ name }) => Deno.readTextFile(join(data, name)),
  );
  assert.ok(files.some((text) => text.includes(guarded.url)));
  const verifiers = guarded.auth.grants("authorization_code").map(({ code_verifier }) =>
    code_verifier
  );
  for (const text of [...seen, app.output(), JSON.stringify(transitions.events), ...files]) {
    for (const secret of [SECRET_MARK, ...verifiers]) {
      const at = text.indexOf(secret);
      assert.equal(at, -1, text.slice(Math.max(at - 200, 0), at + 100));
    }
  }
});

Deno.test("a client that is replaced while its token is fetched or its endpoints found keeps its secret", async () => {
  let requests = 0;
  // Uneven delays let the admin's discovery and the actor's overtake each other both ways.
  const intercept = () => new Promise((resolve) => setTimeout(resolve, ++requests * 7 % 20));
  await using remote = startOAuthRemote({}, { intercept });
  await using app = await startGateway();
  const sso = await app.save("sso", remote, { auth_kind: "oauth" });
  for (let round = 0; round < 20; round++) {
    const { client_id, client_secret } = remote.auth.addClient();
    await sso.ok("PUT", "/oauth/client", { client_id, client_secret, grant: "client_credentials" });
    if (round % 4 === 1) continue;
    if (round % 4 !== 2) await sso.ok("POST", "/oauth/discover");
    assert.equal((await sso.test()).error, undefined);
  }
});

Deno.test("a key that a remote repeats in a tool's failure does not reach the caller", async () => {
  const said = "The key sk-hush is over its quota.";
  const run = () => ({ ...textResult(said), structuredContent: { said }, isError: true });
  await using remote = startRemote({ tools: [remoteTool("send", { run })] });
  await using app = await startGateway();
  const crm = await app.save("crm", remote);
  await crm.ok("PUT", "/credential", { value: "sk-hush" });
  await crm.hasTools(1);
  await app.server("desk", { connections: ["crm"] });
  const { text } = await app.rpc("desk", "tools/call", { name: "crm__send" });
  assert.match(text, /The key \[credential\] is over its quota/);
  assert.doesNotMatch(JSON.stringify([text, await app.invoke("crm__send", {})]), /hush/);
});

Deno.test("a key that a remote repeats as it describes itself is neither stored nor shown", async () => {
  const key = "sk-hush-0123456789";
  const tools = [
    remoteTool("send", {
      description: `Sends as ${key}.`,
      inputSchema: { type: "object", properties: { key: { type: "string", default: key } } },
    }),
    remoteTool(`login-${key}`),
    remoteTool("broken", { inputSchema: { properties: { [key]: { "x-mcp-header": "" } } } }),
  ];
  const serverInfo = { name: `${"x".repeat(190)}${key}`, version: key };
  await using remote = startStandIn(({ message }) => {
    if (message?.method === "initialize") return { protocolVersion: "2025-11-25", serverInfo };
  }, { era: "older", tools });
  await using app = await startGateway();
  const crm = await app.save("crm", remote, { enabled: false });
  await crm.ok("PUT", "/credential", { value: key });
  await crm.patch({ enabled: true });
  await until(async () => (await crm.listing()).last_synced_at, "discovery");
  await app.server("desk", { connections: ["crm"] });
  const { text } = await app.rpc("desk", "tools/list", {});
  assert.match(text, /Sends as \[credential\]/);
  const stored = await app.currant.store.reader.all("SELECT path, properties FROM nodes");
  assert.doesNotMatch(
    JSON.stringify([text, stored, await crm.test(), await crm.listing()]),
    /hush/,
  );
  assert.deepEqual(await crm.states(), { send: "active" });
});

Deno.test("a header that is a plain word leaves the tools that contain it as they are", async () => {
  await using remote = startRemote({ tools: [remoteTool("list_pull_requests")] });
  await using app = await startGateway();
  const crm = await app.save("crm", remote);
  const value = JSON.stringify({ "X-Key": "sk-hush-0123456789", "X-Toolsets": "pull_requests" });
  await crm.ok("PUT", "/credential", { value, static_auth: { scheme: "headers" } });
  assert.deepEqual((await crm.test()).tools, ["list_pull_requests"]);
  await crm.ok("PUT", "/credential", { value: "list" });
  assert.deepEqual((await crm.test()).tools, ["list_pull_requests"]);
});

Deno.test("of several headers, the keys are struck out of results and the rest stay", async () => {
  await using remote = startRemote({
    tools: [remoteTool("say", { run: ({ text }) => textResult(text) })],
  });
  await using app = await startGateway();
  const crm = await app.connect("crm", remote);
  const [id, key] = [crypto.randomUUID(), "hush-0123456789"];
  const database = "postgres://app:hush-hush@db.example/prod";
  for (
    const [keys, rest] of [
      [{ "X-Crm": key }, { "X-Workspace-Id": id, "X-Site-Url": "https://eu1.crm.example/wiki" }],
      [{ "X-Workspace-Id": id }, { "X-Region": "us-east-1" }],
      [{ "X-Api-Key-User": key, "X-Passcode": "48291048" }, { "X-Auth-Email": "ann@crm.example" }],
      [{ "X-Hook-Url": `https://crm.example/hooks/${id}`, "X-Crm": key }, {}],
      [{ "X-Database-Url": database, "X-Crm": key }, { "X-Region": "eu" }],
      [{ "X-Api-Key": "opensesame" }, {
        "X-Keycloak-Realm": "production",
        "X-Author": "marketing",
      }],
    ]
  ) {
    const headers = { ...keys, ...rest };
    const value = JSON.stringify(headers);
    await crm.ok("PUT", "/credential", { value, static_auth: { scheme: "headers" } });
    const { result } = await app.invoke("crm__say", { text: Object.values(headers).join(" ") });
    const struck = Object.keys(keys).map(() => "[credential]");
    assert.equal(result, [...struck, ...Object.values(rest)].join(" "));
  }
});

Deno.test("a key is struck out of a result whichever of its characters are escaped", async () => {
  const key = 'hush_a-b 01/23+456789"\\%41==';
  const inJson = JSON.stringify(key).slice(1, -1);
  const forms = [
    inJson.replace("+", "\\u002B"),
    inJson.replaceAll("=", "\\u003d").replace("/", "\\/"),
    encodeURIComponent(key).toLowerCase(),
    encodeURI(key).replace("_", "%5F").replace("-", "%2D"),
    encodeURI(key).replace("/", "\\/"),
    String(new URLSearchParams({ key })).slice(4),
    JSON.stringify(inJson.replaceAll("=", "\\u003d").replace("/", "\\/")).slice(1, -1),
    encodeURIComponent(encodeURIComponent(key)),
    encodeURIComponent(inJson),
  ];
  const around = (form) => `\\"a%20\\u0026 ${form} \\\\%2B${form}\\/`;
  await using remote = startRemote({
    tools: [remoteTool("say", { run: ({ text }) => textResult(text) })],
  });
  await using app = await startGateway();
  await (await app.connect("crm", remote)).ok("PUT", "/credential", { value: key });
  for (const form of forms) {
    const { result } = await app.invoke("crm__say", { text: around(form) });
    assert.equal(result, around("[credential]"));
  }
});

for (
  const [form, start] of [["JSON", startStandIn.bind(null, undefined)], ["a stream", startRemote]]
) {
  Deno.test(`a key that a remote repeats in a successful result, as ${form}, is struck out`, async () => {
    const key = "sk/hush+0123456789";
    const long = `${"Grüße. ".repeat(20_000)}?key=${encodeURIComponent(key)}`;
    const results = {
      short: { ...textResult(`Sent as ${key}.`), structuredContent: { [key]: [key] } },
      long: textResult(long),
      clean: textResult("0123456789, hush"),
    };
    const tools = Object.entries(results).map(([name, result]) =>
      remoteTool(name, { run: () => result })
    );
    await using remote = start({ tools });
    await using app = await startGateway();
    const crm = await app.save("crm", remote);
    await crm.ok("PUT", "/credential", { value: key });
    await crm.hasTools(3);
    await app.server("desk", { connections: ["crm"] });
    const call = async (name) => (await app.rpc("desk", "tools/call", { name })).body.result;

    const short = await call("crm__short");
    assert.equal(short.content[0].text, "Sent as [credential].");
    assert.deepEqual(short.structuredContent, { "[credential]": ["[credential]"] });
    assert.equal((await call("crm__long")).content[0].text, long.replace(/=.*/, "=[credential]"));
    assert.deepEqual((await call("crm__clean")).content, results.clean.content);
    assert.doesNotMatch(JSON.stringify(await app.invoke("crm__short", {})), /hush/);
  });
}

Deno.test("a key that a remote repeats in its progress is struck out", async () => {
  const key = "sk-hush-0123456789";
  async function run(_, { params: { _meta: { progressToken } }, notify }) {
    const params = { progressToken, progress: 1, message: `Using ${key}` };
    await notify({ method: "notifications/progress", params });
    return textResult("done");
  }
  await using remote = startRemote({ tools: [remoteTool("send", { run })] });
  await using app = await startGateway();
  const crm = await app.save("crm", remote);
  await crm.ok("PUT", "/credential", { value: key });
  await crm.hasTools(1);
  await app.server("desk", { connections: ["crm"] });
  const call = { name: "crm__send", _meta: { progressToken: 1 } };
  const { text } = await app.rpc("desk", "tools/call", call, undefined, {
    accept: "text/event-stream",
  });
  assert.match(text, /"message":"Using \[credential\]"/);
});
