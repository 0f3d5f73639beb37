import assert from "node:assert/strict";
import { REPO, startCurrant, until } from "../support/currant.ts";
import { consent, startOAuthRemote } from "../support/oauth-remote.ts";
import { spawnCli } from "../support/process.ts";
import { remoteTool, startRemote, startStandIn } from "../support/remotes.ts";

const ROOT = `/api/mcp-connections/${REPO}`;
const KEY = "key-that-must-not-show";

async function start() {
  const currant = await startCurrant({ mcp_client: { allow_private_addresses: true } });
  const spawn = (words, options) =>
    spawnCli(["connections", ...words.split(" "), "--url", currant.url, "--repo", REPO], options);
  /** Runs `currant connections WORDS`, which must exit with `code`. */
  async function cli(words, code = 0, options) {
    const result = await spawn(words, options).ended;
    assert.equal(result.code, code, result.stdout + result.stderr);
    assert.ok(!(result.stdout + result.stderr).includes(KEY));
    return result;
  }
  const view = (slug) => currant.ok("GET", `${ROOT}/${slug}`);
  return Object.assign(currant, { spawn, cli, view });
}

Deno.test("a connection is added, listed, tested, refreshed and removed", async () => {
  await using remote = startRemote({ tools: [remoteTool("read"), remoteTool("drop")] });
  await using currant = await start();
  const added = await currant.cli(`add docs ${remote.url} --deny drop`);
  assert.match(added.stdout, /^docs has 2 tools \((1 on, 1 off|1 off, 1 on)\)\.\n$/);
  assert.equal(
    (await currant.cli("list")).stdout,
    `SLUG  STATUS   AUTH  TOOLS  URL\ndocs  healthy  none  2      ${remote.url}\n`,
  );
  assert.match((await currant.cli("test docs")).stdout, /test-remote 1\.2\.3.*permits 1/s);

  remote.tools = [remoteTool("drop"), remoteTool("write")];
  const { tools } = JSON.parse((await currant.cli("refresh docs --json")).stdout);
  assert.deepEqual(
    Object.fromEntries(tools.map((tool) => [tool.remote_name, tool.state])),
    { read: "missing", drop: "active", write: "active" },
  );

  assert.match((await currant.cli("remove docs", 1)).stderr, /has tools \(3\).*--force/);
  await currant.cli("remove docs --force");
  assert.deepEqual((await currant.ok("GET", ROOT)).connections, []);
});

Deno.test("tools are switched by either name, and a misspelt one changes nothing", async () => {
  await using remote = startRemote({ tools: [remoteTool("files/read"), remoteTool("drop")] });
  await using currant = await start();
  await currant.cli(`add docs ${remote.url}`);
  const { stderr } = await currant.cli("tools docs --off files/read,dorp", 1);
  assert.match(stderr, /no tool "dorp".*drop/);
  assert.deepEqual((await currant.view("docs")).tool_filter.deny, []);

  await currant.cli("tools docs --off files/read,docs__drop");
  const { stdout } = await currant.cli("tools docs --on drop");
  assert.match(stdout, /^off +active +files\/read +\/mcp\/docs\/files-read$/m);
  assert.match(stdout, /^on +active +drop /m);
});

Deno.test("a credential comes from standard input or a variable, and can be replaced", async () => {
  await using remote = startRemote({ requiredHeaders: { "x-api-key": KEY } });
  await using currant = await start();
  const add = `add docs ${remote.url} --header X-Api-Key --credential-stdin`;
  await currant.cli(add, 0, { input: `\ufeff${KEY}\r\n` });
  assert.ok(remote.requests.every(({ headers }) => headers.get("x-api-key") === KEY));

  remote.requiredHeaders = { "x-api-key": `${KEY}-2` };
  const { stderr } = await currant.cli("test docs", 3);
  assert.match(stderr, /auth_expired.*\n.*currant connections login docs/);
  await currant.cli("login docs --credential-env DOCS_KEY", 0, { env: { DOCS_KEY: `${KEY}-2` } });
});

Deno.test("a credential that cannot be used adds no connection, and is not printed", async () => {
  await using remote = startRemote();
  await using currant = await start();
  const add = `add docs ${remote.url}`;
  await currant.cli(`${add} --credential-env ${KEY}`, 2);
  await currant.cli(`${add} --credential-stdin`, 2, { input: "\n" });
  await currant.cli(`${add} --credential-stdin`, 1, { input: `${KEY}\nmore` });
  assert.deepEqual((await currant.ok("GET", ROOT)).connections, []);
});

Deno.test("login waits for the browser, even when the connection is already authorized", async () => {
  await using remote = startOAuthRemote();
  await using currant = await start();
  await currant.cli(`add vault ${remote.url} --oauth`);
  const login = currant.spawn("login vault");
  const authUrl = await until(() => /^ {2}(http\S+)\n/m.exec(login.stderr())?.[1], "the URL");
  const { pathname, search } = await consent(authUrl);
  await currant.ok("GET", pathname + search, undefined, null);
  const { code, stdout } = await login.ended;
  assert.deepEqual([code, stdout], [0, "vault has 2 tools (2 on).\n"]);

  assert.match((await currant.cli("login vault --timeout 1", 3)).stderr, /not granted within 1 s/);
});

Deno.test("a remote that fails gives 3, and its words cannot steer the terminal", async () => {
  const name = "a\x1b[2J\x9b\u202eb";
  let down = false;
  await using remote = startStandIn(
    () => down ? new Response(name, { status: 500 }) : undefined,
    { tools: [remoteTool(name)] },
  );
  await using currant = await start();
  const printed = [await currant.cli(`add odd ${remote.url}`), await currant.cli("tools odd")];
  printed.push(await currant.cli("test odd --json"));
  const { tools, skipped = [] } = JSON.parse(printed[2].stdout);
  assert.deepEqual([...tools, ...skipped.map((tool) => tool.name)], [name]);

  down = true;
  printed.push(await currant.cli("refresh odd --json", 3), await currant.cli("list"));
  assert.equal(JSON.parse(printed[3].stdout).error_code, "transient_error");
  assert.match(printed[4].stdout, /odd +degraded.*transient_error/s);
  for (const { stdout, stderr } of printed) {
    assert.doesNotMatch((stdout + stderr).replaceAll("\n", ""), /[\p{Cc}\p{Bidi_Control}]/u);
  }
});

Deno.test("without --url it asks the local server on the configured port", async () => {
  await using currant = await start();
  const config = `${currant.dataDir}/currant.toml`;
  await Deno.writeTextFile(config, `[server]\nport = ${new URL(currant.url).port}\n`);
  const words = ["connections", "list", "--repo", REPO, "--config", config];
  assert.match((await spawnCli(words).ended).stdout, /^No connections/);
});

Deno.test("a group has its own help, and a wrong command line gives 2", async () => {
  const run = (words) => spawnCli(words.split(" ")).ended;
  assert.match((await run("connections")).stdout, /Usage: currant connections COMMAND.*login/s);
  assert.match(
    (await run("help connections add")).stdout,
    /currant connections add SLUG \[ENDPOINT\]/,
  );
  for (
    const [words, message] of [
      ["connections lsit", /"lsit".*list.*See: currant connections --help/s],
      ["connections tools docs --off a --off b", /--off is given twice/],
      ["connections remove ..", /not a slug/],
    ]
  ) {
    const { code, stderr } = await run(words);
    assert.equal(code, 2);
    assert.match(stderr, message);
  }
});

Deno.test("a held definition is shown and approved, and people's accounts are listed", async () => {
  await using remote = startRemote({ tools: [remoteTool("read")] });
  await using currant = await start();
  await currant.cli(`add docs ${remote.url} --pinned --per-user`);
  remote.tools = [remoteTool("read", { description: "New\u200b" })];
  assert.match((await currant.cli("refresh docs")).stdout, /1 held/);
  const { stdout } = await currant.cli("changes docs");
  assert.ok(stdout.includes('- "The read tool."\n  + "New\\u{200b}"'), stdout);
  await currant.cli(`approve docs read ${/sha256:\w+/.exec(stdout)[0]}`);
  assert.equal((await currant.view("docs")).pending_count, 0);

  const token = await currant.user("ann");
  await currant.ok("PUT", `/api/accounts/${REPO}/docs/credential`, { value: KEY }, token);
  assert.match((await currant.cli("accounts docs")).stdout, /ann +connected/);
  assert.match((await currant.cli("accounts docs --disconnect ann")).stdout, /No one/);
});
