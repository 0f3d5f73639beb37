import assert from "node:assert/strict";
import { assertRefused, CONNECTIONS } from "../../support/connections.ts";
import { REPO, startCurrant } from "../../support/currant.ts";
import { buildFixtureArgv, startWithFixture, withStdio } from "../../support/stdio.ts";

const STDIO = { slug: "fixture", transport: "stdio", command: "fixture" };
const inVariable = (env_name) => ({ static_auth: { scheme: "env", env_name } });
const readVariable = async (fixture, name, token) =>
  [...(await fixture.call("reverse_variable", { name }, token)).value].reverse().join("");

Deno.test("a connection can name only a defined command, and cannot alter what runs", async () => {
  await using app = await startWithFixture({ credential_env: ["DATABASE_URL"] });
  const refusals = [
    [{ command: "fixtrue" }, /no command "fixtrue".*"fixture"/],
    [{ command: "constructor" }, /no command "constructor"/],
    [{ command: "sh -c id" }, /command: Use 1 to 64/],
    [{ command: undefined }, /command: Required/],
    [{ run: ["id"] }, /Unknown key "run"/],
    [{ env: { A: "b" } }, /Unknown key "env"/],
    [{ transport: "http" }, /command: Requires `transport: stdio`/],
    [{ url: "https://example.com" }, /no `url`/],
    [{ auth_kind: "oauth" }, /cannot use OAuth/],
    [{ auth_kind: "static" }, /scheme: env/],
    ...["NODE_OPTIONS", "PATH", "LD_PRELOAD", "GIT_ASKPASS", "npm_config_registry"]
      .map((name) => [inVariable(name), /could change what the command runs/]),
  ];
  for (const [settings, pattern] of refusals) {
    assertRefused(await app.request("POST", CONNECTIONS, { ...STDIO, ...settings }), 400, pattern);
  }
  const view = await app.ok("POST", CONNECTIONS, STDIO);
  assert.deepEqual([view.transport, view.command, "url" in view], ["stdio", "fixture", false]);
  const fixture = app.connection("fixture");
  const setCredential = (body) => fixture.request("PUT", "/credential", { value: "v", ...body });
  assertRefused(await setCredential({}), 400, /scheme: env/);
  assertRefused(await setCredential(inVariable("PYTHONPATH")), 400, /credential_env/);
  for (const path of ["/oauth/discover", "/oauth/start"]) {
    assertRefused(await fixture.request("POST", path), 400);
  }
  assert.equal((await fixture.view()).credential_set, false);
  assert.equal((await setCredential(inVariable("DATABASE_URL"))).status, 200);
  assert.deepEqual(await app.listProcesses(), []);
});

Deno.test("a node that is written before its command exists is checked when it starts", async () => {
  await using app = withStdio(await startCurrant());
  const properties = { ...STDIO, ...inVariable("NODE_OPTIONS") };
  await app.add("raisin:system", "/mcp-connections/fixture", "raisin:McpConnection", properties);
  const fixture = app.connection("fixture");
  await fixture.ok("PUT", "/credential", { value: "--require=/x.js" });
  assert.match((await fixture.test()).error, /no command "fixture".*\[commands\.fixture\]/);
  await app.restart({ commands: { fixture: { run: buildFixtureArgv() } } });
  const { error_code, error } = await fixture.test();
  assert.match(`${error_code} ${error}`, /^config_error "NODE_OPTIONS" could change/);
});

Deno.test("each process gets its own account's credential, and no other command gets any", async () => {
  const commands = { fixture: { run: buildFixtureArgv() }, other: { run: buildFixtureArgv() } };
  await using app = withStdio(await startCurrant({ commands }));
  const settings = { auth_kind: "static", ...inVariable("API_TOKEN") };
  const saved = await app.saveStdio("fixture", settings);
  await saved.becomes("auth_expired");
  await saved.ok("PUT", "/credential", { value: "shared-token-1" });
  const fixture = await app.exposeStdio("fixture");
  assert.equal(await readVariable(fixture, "API_TOKEN"), "shared-token-1");
  await fixture.ok("PUT", "/credential", { value: "shared-token-2" });
  assert.equal(await readVariable(fixture, "API_TOKEN"), "shared-token-2");

  await fixture.patch({ identity: "user" });
  const [ann, bob] = [await app.user("ann"), await app.user("bob")];
  const setOwn = (value, key) =>
    app.ok("PUT", `/api/accounts/${REPO}/fixture/credential`, { value }, key);
  await setOwn("ann-token", ann);
  assert.match((await fixture.call("count", {}, bob)).error, /^auth_required/);
  await setOwn("bob-token", bob);
  const seen = await Promise.all([ann, bob].map((key) => readVariable(fixture, "API_TOKEN", key)));
  assert.deepEqual(seen, ["ann-token", "bob-token"]);

  assert.equal((await fixture.patch({ command: "other" })).credential_set, false);
  assert.match((await fixture.call("count", {}, ann)).error, /^auth_required/);
});

Deno.test("a command's secrets reach no reply or actor, and count as a credential", async () => {
  const secrets = {
    key: "plain words only",
    unnamed: "a1b2c3d4e5f6",
    password: "db-pass-word",
    header: "ntn_0123456789",
    line: "MIIEvQIBADANBg",
    argument: "from-an-argument",
    stored: "stored-token",
  };
  const env = {
    SERVICE_KEY: secrets.key,
    SERVICE: secrets.unnamed,
    DATABASE_URL: `postgres://app:${secrets.password}@localhost/app`,
    HEADERS: JSON.stringify({ Authorization: `Bearer ${secrets.header}` }),
    PRIVATE_KEY: `-----BEGIN KEY-----\n${secrets.line}\n-----END KEY-----`,
    LOG_LEVEL: "warn",
    NOTES: "/srv/notes2027/index.json",
    LD_LIBRARY_PATH: "/opt/lib",
  };
  const run = buildFixtureArgv("--api-key", secrets.argument);
  await using app = await startWithFixture({ run, env });
  const fixture = await app.serveStdio("fixture", {}, { public: true });
  const refused = await app.rpc("fixture", "tools/call", { name: "fixture__count" }, null);
  assert.doesNotMatch(refused.text, /\\"count\\":1/);
  assert.match(refused.text, /allow_anonymous|Unknown tool/i);

  await fixture.ok("PUT", "/credential", { value: secrets.stored, ...inVariable("API_TOKEN") });
  const key = await app.user("ann");
  const described = await fixture.call("describe", {}, key);
  const { LOG_LEVEL, NOTES, LD_LIBRARY_PATH, API_TOKEN } = described.env;
  assert.deepEqual(
    [LOG_LEVEL, NOTES, LD_LIBRARY_PATH, API_TOKEN],
    ["warn", env.NOTES, "/opt/lib", "[credential]"],
  );
  await fixture.call("log_environment", {}, key);
  const actor = await app.waitForProcess("ann", "running.idle");
  assert.match(actor.stderr, /^SERVICE_KEY=\[credential\]$/m);
  const shown = JSON.stringify(
    [
      described,
      actor,
      await fixture.view(),
      await fixture.call("echo", { ...Object.values(secrets) }, key),
    ],
  );
  assert.deepEqual(Object.values(secrets).filter((secret) => shown.includes(secret)), []);
});
