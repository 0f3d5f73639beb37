import assert from "node:assert/strict";
import { entriesOf } from "../../support/audit.ts";
import { createGatewayProject } from "../../support/client-files.ts";
import { assertRefused, CONNECTIONS } from "../../support/connections.ts";
import { ADMIN_TOKEN, until } from "../../support/currant.ts";
import { consent, startOAuthRemote } from "../../support/oauth-remote.ts";
import { spawnCli } from "../../support/process.ts";
import { remoteTool, startRemote } from "../../support/remotes.ts";

const SECRET = "key-that-must-not-show";
const listSlugs = async (app) => (await app.ok("GET", CONNECTIONS)).connections.map((c) => c.slug);
const readGateway = async (app) => (await app.ok("GET", app.nodeUrl("mcp", "/gateway"))).properties;

Deno.test("a file's remotes are served at once, to callers with a key, and a bad entry is named", async () => {
  await using remote = startRemote({ requiredHeaders: { authorization: `Bearer ${SECRET}` } });
  await using unlisted = startRemote();
  await using project = await createGatewayProject();
  const { url } = remote;
  project.writeFile("token.txt", `${SECRET}\n`);
  project.writeEntries({
    "Team docs": { url: `${url}?key=${SECRET}`, headers: { Authorization: "Bearer ${env:KEY}" } },
    bridged: {
      command: "npx",
      args: ["supergateway", "--streamableHttp", url, "--oauth2Bearer", "${input:key}"],
    },
    named: {
      url: url.replace("127.0.0.1", "localhost"),
      headers: { Authorization: "Bearer ${file:token.txt}" },
    },
    locked: { url },
    unset: { url, headers: { Authorization: "Bearer ${UNSET}" } },
    own: { url, headers: { Authorization: "Bearer ${CURRANT_ADMIN_TOKEN}" } },
    off: { url, disabled: true },
    malformed: { url: 7 },
  });
  await using app = await project.serve(["--mcp-config", project.file, "--inputs", "key=KEY"], {
    KEY: SECRET,
  });

  assert.deepEqual(await app.toolNames("gateway", await app.user("ann")), [
    "bridged__echo",
    "named__echo",
    "team-docs__echo",
  ]);
  assert.equal((await app.rpc("gateway", "tools/list", {}, null)).status, 401);
  for (
    const line of [
      /team-docs +ready +1 tool\./,
      /locked +needs login .*connections login locked/,
      /unset +skipped +There is no value for "UNSET"/,
      /own +skipped .*CURRANT_… are never read/,
      /off +disabled/,
      /malformed +skipped +It is malformed: url/,
    ]
  ) assert.match(app.output(), line);
  assert.ok(app.output().includes(`curl ${app.gatewayUrl} `));
  const audit = await entriesOf(app);
  assert.ok(audit.some(({ target }) => target === "create connection team-docs"));
  const nodes = await app.ok("GET", app.nodeUrl("raisin:system", "/mcp-connections/"));
  assert.ok(!JSON.stringify([app.output(), nodes, audit]).includes(SECRET));

  // The file opens its own origins, and no other port of the same host.
  for (const host of ["http://127.0.0.1", "https://localhost"]) {
    const body = { slug: "other", url: unlisted.url.replace("http://127.0.0.1", host) };
    assertRefused(await app.request("POST", CONNECTIONS, body), 400, /egress policy/);
  }
});

Deno.test("--watch follows each edit, and keeps an admin's settings", async () => {
  const tools = ["a", "b", "c"].map((name) => remoteTool(name));
  await using remote = startRemote({ tools, requiredHeaders: { "x-key": "first" } });
  await using other = startRemote();
  await using project = await createGatewayProject();
  const crm = { url: remote.url, headers: { "X-Key": "first" }, disabledTools: ["a"] };
  project.writeEntries({ crm, "My API": { url: remote.url }, my_api: { url: remote.url } });
  await using app = await project.serve(["--mcp-config", project.file, "--watch"], {
    KEY: "second",
  });
  const connection = app.connection("crm");
  await connection.patch({
    tool_approval: "pinned",
    title: "Mine",
    tool_filter: { deny: ["a", "b"] },
  });
  await app.connection("my-api-2").patch({ max_concurrent_calls: 2 });
  const connections = [{ slug: "crm", deny: ["z"] }, "my-api"];
  await app.patch("mcp", "/gateway", { connections, instructions: "Mine" });

  remote.requiredHeaders = { "x-key": "second" };
  const entries = {
    crm: { url: remote.url, headers: { "X-Key": "${KEY}" } },
    my_api: { url: remote.url, disabled: true },
    added: { url: other.url },
  };
  const self = { url: app.gatewayUrl.replace("127.0.0.1", "localhost") };
  const summary = await app.editEntries({ ...entries, self });
  assert.match(summary, /crm +ready[^]*self +skipped +It is this gateway[^]*my-api +deleted/);
  assert.deepEqual(await listSlugs(app), ["added", "crm", "my-api-2"]);
  assert.deepEqual(await app.toolNames("gateway"), ["added__echo", "crm__a", "crm__c"]);
  const { tool_approval, title, tool_filter } = await connection.view();
  assert.deepEqual([tool_approval, title, tool_filter.deny], ["pinned", "Mine", ["b"]]);
  const { enabled, max_concurrent_calls } = await app.connection("my-api-2").view();
  assert.deepEqual([enabled, max_concurrent_calls], [false, 2]);
  const gateway = await readGateway(app);
  assert.deepEqual([gateway.instructions, gateway.connections], ["Mine", [
    connections[0],
    { slug: "added", prompts: true, resources: true },
  ]]);

  // An entry that breaks is disabled and comes back, unless an admin had disabled it.
  await app.connection("added").patch({ enabled: false });
  assert.match(await app.editEntries({ crm: { url: 7 }, added: {} }), /crm +skipped/);
  assert.deepEqual(await app.toolNames("gateway"), []);
  project.writeFile(".cursor/mcp.json", "{");
  await until(() => /not JSON.*\nStill serving/.test(app.output()), "the syntax error");
  assert.match(await app.editEntries(entries), /crm +ready[^]*added +disabled/);

  // A header that leaves the file is no longer sent.
  await app.editEntries({ crm: { url: other.url } });
  const moved = await connection.view();
  assert.deepEqual([moved.url, moved.auth_kind, moved.credential_set], [other.url, "none", false]);
  assert.ok(other.requests.every(({ headers }) => !headers.has("x-key")));
});

Deno.test("restarts keep OAuth tokens, and never take over or delete what no file created", async () => {
  await using vault = startOAuthRemote();
  await using remote = startRemote();
  await using project = await createGatewayProject();
  const config = project.writeFile("currant.toml", "[mcp_client]\nallow_private_addresses = true");
  const serve = (...files) =>
    project.serve(["--config", config, ...files.flatMap((file) => ["--mcp-config", file])]);
  const secondFile = project.writeEntries({ second: { url: remote.url } }, "second.json");
  project.writeEntries({ vault: { url: vault.url }, gone: { url: remote.url } });
  {
    await using app = await serve(project.file, secondFile);
    await app.connection("vault").patch({ auth_kind: "oauth" });
    const callback = await consent(
      (await app.connection("vault").ok("POST", "/oauth/start")).auth_url,
    );
    await app.ok("GET", callback.pathname + callback.search, undefined, null);
    await app.connect("manual", remote, { title: "Mine" });
    await app.connect("unrelated", remote);
  }
  project.writeEntries({ vault: { url: vault.url }, manual: { url: vault.url } });
  {
    await using app = await serve(project.file);
    assert.match(app.output(), /vault +ready[^]*manual +skipped .*no file created it/);
    assert.match(app.output(), /second +skipped +Its file, .*second.json, is not given/);
    assert.deepEqual(await listSlugs(app), ["manual", "second", "unrelated", "vault"]);
    assert.equal((await app.connection("manual").view()).url, remote.url);
    assert.ok((await app.toolNames("gateway")).every((name) => name.startsWith("vault__")));
    await app.ok("DELETE", app.nodeUrl("mcp", "/gateway"));
    await app.server("gateway", { connections: ["manual"] });
  }
  const movedFile = project.writeEntries({ vault: { url: vault.url } }, "moved.json");
  await using app = await serve(movedFile, secondFile);
  assert.match(app.output(), /no file created it, so it is left[^]*vault +ready[^]*second +ready/);
  assert.deepEqual((await readGateway(app)).connections, ["manual"]);
});

Deno.test("an entry that reaches the gateway under another name adds no tools to it", async () => {
  await using remote = startRemote();
  await using project = await createGatewayProject();
  const entries = { docs: { url: remote.url } };
  project.writeEntries(entries);
  await using app = await project.serve(["--mcp-config", project.file, "--watch"]);
  await using proxy = Deno.serve(
    { hostname: "127.0.0.1", port: 0, onListen() {} },
    (request) => fetch(new Request(app.gatewayUrl, request)),
  );
  const headers = { Authorization: `Bearer ${ADMIN_TOKEN}` };
  const alias = { url: `http://127.0.0.1:${proxy.addr.port}/mcp`, headers };
  assert.match(await app.editEntries({ ...entries, alias }), /alias +failed/);
  assert.deepEqual(await app.toolNames("gateway"), ["docs__echo"]);
});

Deno.test("a file that cannot be read or parsed stops the start, and is named", async () => {
  await using project = await createGatewayProject();
  const broken = project.writeFile("broken.json", `{"servers": {"a": ${SECRET}}}`);
  for (const [file, cause] of [[project.file, /No such file/], [broken, /not JSON.* line 1/]]) {
    const { code, stderr } = await spawnCli(["serve", "--mcp-config", file], {
      cwd: project.directory,
    }).ended;
    assert.deepEqual([code, stderr.includes(file), stderr.includes(SECRET)], [1, true, false]);
    assert.match(stderr, cause);
  }
});
