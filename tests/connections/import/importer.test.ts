import assert from "node:assert/strict";
import { entriesOf } from "../../support/audit.ts";
import { CONNECTIONS, LOOPBACK, withConnections } from "../../support/connections.ts";
import { REPO, startCurrant } from "../../support/currant.ts";
import { spawnCli } from "../../support/process.ts";
import { rpcError, startRemote, startStandIn } from "../../support/remotes.ts";

const KEY = "key-that-must-not-show";
const outcomes = ({ entries }) => entries.map(({ outcome }) => outcome);

async function start(client, commands = {}) {
  const mcp_client = { ...LOOPBACK, ...client };
  const app = withConnections(await startCurrant({ mcp_client, commands }));
  return Object.assign(app, {
    listed: async () => (await app.ok("GET", CONNECTIONS)).connections,
    async import(servers, rest) {
      const text = JSON.stringify({ servers });
      const report = await app.ok("POST", `${CONNECTIONS}/import`, { text, ...rest });
      assert.ok(!JSON.stringify(report).includes(KEY));
      return report;
    },
  });
}

Deno.test("an imported connection sends all its headers, and a dry run adds nothing", async () => {
  await using remote = startRemote({
    requiredHeaders: { authorization: `Bearer ${KEY}`, "x-org": "7" },
  });
  await using app = await start();
  const servers = {
    Docs: { url: remote.url, headers: { Authorization: "Bearer ${KEY}", "X-Org": "7" } },
    local: { command: "node" },
  };
  const planned = await app.import(servers, { values: { KEY }, dry_run: true });
  assert.deepEqual([outcomes(planned), await app.listed()], [["added", "skipped"], []]);
  assert.deepEqual((await app.import(servers, { values: { KEY } })).entries, planned.entries);
  const audited = (await entriesOf(app)).slice(-2);
  assert.deepEqual(audited.map(({ target }) => target), ["(dry run)", "docs"]);
  await app.connection("docs").hasTools(1);
  assert.ok(!JSON.stringify(await app.listed()).includes(KEY));
});

Deno.test("a second import changes nothing, whatever was edited since", async () => {
  await using remote = startRemote({ requiredHeaders: { "x-key": "rotated" } });
  await using app = await start();
  const entry = { url: remote.url, headers: { "X-Key": KEY } };
  const servers = { same: entry, edited: entry, moved: entry };
  await app.import(servers);
  const static_auth = { scheme: "header", header_name: "X-Key" };
  await app.connection("edited").ok("PUT", "/credential", { value: "rotated", static_auth });
  await app.connection("edited").patch({ title: "Mine" });
  await app.connection("moved").patch({ url: `${remote.url}?v=2` });
  const nodes = () => app.ok("GET", app.nodeUrl("raisin:system", "/mcp-connections/"));
  const before = await nodes();
  assert.deepEqual(outcomes(await app.import(servers)), ["exists", "exists", "skipped"]);
  assert.deepEqual([before.length, await nodes()], [3, before]);
  assert.equal((await app.connection("edited").test()).reachable, true);
});

Deno.test("an import is for admins, obeys the egress policy, and never reads the server's environment", async () => {
  await using remote = startRemote();
  await using app = await start({ allow_private_addresses: false });
  const { status } = await app.request(
    "POST",
    `${CONNECTIONS}/import`,
    { text: "{}" },
    await app.user("ann"),
  );
  assert.equal(status, 403);
  assert.ok(Deno.env.get("PATH"));
  const servers = { a: { url: remote.url }, b: { url: remote.url, headers: { k: "${PATH}" } } };
  for (const dry_run of [true, false]) {
    const [a, b] = (await app.import(servers, { dry_run })).entries;
    assert.match(a.reason, /egress policy/);
    assert.deepEqual(b.missing, ["PATH"]);
  }
  assert.deepEqual(await app.listed(), []);
});

Deno.test("a remote that repeats any of several headers has it struck out", async () => {
  const other = "another-secret";
  await using remote = startStandIn(() =>
    rpcError({ id: null }, -32000, `No: ${KEY} ${other}`, { status: 400 })
  );
  await using app = await start();
  await app.import({ a: { url: remote.url, headers: { "X-App": other, "X-Key": KEY } } });
  assert.match((await app.connection("a").test()).error, /No: \[credential\] \[credential\]/);
});

Deno.test("the command fills placeholders from its own environment, and prints no secret", async () => {
  await using remote = startRemote({ requiredHeaders: { "x-key": KEY } });
  await using app = await start();
  const file = `${app.dataDir}/mcp.json`;
  const entry = (value) => ({ url: remote.url, headers: { "X-Key": value } });
  const servers = {
    a: entry("${env:DOCS_KEY}"),
    b: entry("${input:key}"),
    c: entry("${CURRANT_ADMIN_TOKEN}"),
    d: { command: "./server", args: ["--key", KEY] },
  };
  await Deno.writeTextFile(file, `\ufeff// Mine\n${JSON.stringify({ servers })}`);
  async function run(...flags) {
    const words = ["connections", "import", file, "--url", app.url, "--repo", REPO, ...flags];
    const { code, stdout, stderr } = await spawnCli(words, { env: { DOCS_KEY: KEY } }).ended;
    assert.deepEqual([code, stderr, stdout.includes(KEY)], [0, "", false]);
    return stdout;
  }
  assert.match(
    await run("--dry-run"),
    /^a +to add +a .*sends X-Key, reads DOCS_KEY.*\nb +skipped .*--inputs/m,
  );
  assert.deepEqual(await app.listed(), []);
  assert.deepEqual(outcomes(JSON.parse(await run("--json", "--inputs", "key=DOCS_KEY"))), [
    "added",
    "added",
    "skipped",
    "skipped",
  ]);
  const table = `[commands.d]\nrun = [ "./server", "--key", "REDACTED" ]\ncwd = "${app.dataDir}"`;
  assert.ok((await run()).includes(table));
  for (const slug of ["a", "b"]) await app.connection(slug).hasTools(1);
});

Deno.test("a stdio entry gives its table, and a connection once the command is defined", async () => {
  await using app = await start({}, { defined: { run: ["server"] } });
  const entry = { command: "server", env: { API_TOKEN: KEY }, disabled: true };
  const [defined, other] = (await app.import({ defined: entry, other: entry })).entries;
  assert.deepEqual([defined.outcome, defined.command_toml], ["added", undefined]);
  assert.deepEqual([other.outcome, other.command_toml], [
    "skipped",
    '[commands.other]\nrun = [ "server" ]',
  ]);
  const [{ transport, command, static_auth, credential_set }, ...rest] = await app.listed();
  assert.deepEqual(
    [transport, command, static_auth, credential_set, rest],
    ["stdio", "defined", { scheme: "env", env_name: "API_TOKEN" }, true, []],
  );
  assert.deepEqual(outcomes(await app.import({ defined: entry })), ["exists"]);
});
