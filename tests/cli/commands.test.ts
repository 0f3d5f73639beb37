import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { VERSION } from "../../src/platform/version.ts";
import { until } from "../support/currant.ts";
import { folderOf, MANIFEST, nodeFile } from "../support/packages.ts";
import { spawnCli, spawnServe } from "../support/process.ts";

const inProject = (path) => fileURLToPath(new URL(`../../${path}`, import.meta.url));
const cli = (words, options?) => spawnCli(words, options).ended;
const NO_TOKEN = { CURRANT_ADMIN_TOKEN: "" };

Deno.test("help and the version exit with 0, and a slip with 2 and the likely word", async () => {
  for (
    const [words, code, pattern] of [
      [["--help"], 0, /validate +List every fault/],
      [["serve", "--help"], 0, /--port PORT/],
      [["--version"], 0, new RegExp(VERSION)],
      [["serv"], 2, /Did you mean "serve"/],
      [["serve", "--prot", "1"], 2, /Did you mean "--port"/],
      [["serve", "--port", "http"], 2, /--port takes a number/],
      [["validate"], 2, /Expected PACKAGE/],
    ]
  ) {
    const result = await cli(words);
    assert.equal(result.code, code, result.stderr);
    assert.match(code === 0 ? result.stdout : result.stderr, pattern);
  }
});

Deno.test("init writes a package that validates, and never writes over one", async () => {
  using folder = folderOf();
  const run = (...words) => cli(words, { cwd: folder.path });
  assert.equal((await run("init", "notes")).code, 0);
  assert.equal((await run("validate", "notes")).stdout, "notes: 0 errors, 0 warnings.\n");
  folder.write("notes/content/notes/welcome.yaml", "node_type: app:Note\nproperties:\n  title: 1");
  assert.match((await run("init", "notes")).stderr, /not empty/);
  const { code, stdout } = await run("validate", "notes");
  assert.equal(code, 1);
  assert.match(stdout, /^notes\/content\/notes\/welcome.yaml:3: properties.title: Expected a str/);
});

Deno.test("a relative path starts where it was typed, whatever INIT_CWD was inherited", async () => {
  using typed = folderOf();
  using unrelated = folderOf();
  const env = { INIT_CWD: unrelated.path };
  await cli(["init", "direct"], { cwd: typed.path, env });
  await new Deno.Command(Deno.execPath(), {
    args: ["task", "--config", inProject("deno.json"), "cli", "init", "task"],
    cwd: typed.path,
    env: Deno.build.os === "linux" ? env : { INIT_CWD: typed.path },
  }).output();
  assert.ok(existsSync(`${typed.path}/direct/manifest.yaml`));
  assert.ok(existsSync(`${typed.path}/task/manifest.yaml`));
});

Deno.test("the example serves, and an edit made with a new key outlives a restart", async () => {
  using data = folderOf();
  const example = [inProject("examples/catalog")];
  const mug = { path: "/kitchen/mug" };
  const token = async (...words) => (await cli(["token", "ann", "--repo", "shop", ...words]));
  await using first = await spawnServe(data.path, example);
  assert.ok(first.output().includes(`http catalog ${first.url}/mcp/shop/main/catalog\n`));
  assert.match((await token("--data", data.path)).stderr, /give --url/);
  const key = (await token("--url", first.url)).stdout.trim();
  await first.call("editor", "update_node", { ...mug, properties: { price: 99 } }, key);
  assert.equal((await first.kill("SIGTERM")).code, 0);

  const offlineKey = (await token("--data", data.path)).stdout.trim();
  await using second = await spawnServe(data.path, example);
  const { properties } = await second.call("catalog", "get_node", mug, null);
  assert.deepEqual([properties.price, properties.cost], [99, undefined]);
  assert.equal((await second.call("editor", "get_node", mug, offlineKey)).properties.cost, 5);
  assert.equal((await second.kill("SIGINT")).code, 0);
});

Deno.test("a server that listens on every address prints links that a browser opens", async () => {
  using data = folderOf();
  await using served = await spawnServe(data.path, ["--host", "0.0.0.0"]);
  const [link] = served.output().match(/http:\S+\/console\/shop/);
  assert.equal(link, `http://127.0.0.1:${new URL(served.url).port}/console/shop`);
  assert.match(await (await fetch(link)).text(), /<title>/);
});

Deno.test("the admin token is shown once, even if the install fails, and can be replaced", async () => {
  using folder = folderOf({ "broken/manifest.yaml": "name: [" });
  const run = (...words) => cli([...words, "--data", "data"], { cwd: folder.path, env: NO_TOKEN });
  const failed = await run("serve", "broken", "--port", "0");
  assert.equal(failed.code, 1);
  assert.match(failed.stderr, /^broken\/manifest.yaml:1: /);
  const [lost] = /cur_admin_\S+/.exec(failed.stdout);
  const fresh = (await run("token", "--admin")).stdout.trim();
  await using server = await spawnServe(`${folder.path}/data`, [], NO_TOKEN);
  assert.doesNotMatch(server.output(), /cur_admin_/);
  assert.equal((await server.request("GET", "/api/repositories", undefined, lost)).status, 401);
  assert.equal((await server.request("GET", "/api/repositories", undefined, fresh)).status, 200);
});

Deno.test("a port in use is named, and flags beat the environment, which beats the file", async () => {
  using taken = Deno.listen({ hostname: "127.0.0.1", port: 0 });
  using folder = folderOf({
    "currant.toml": `[server]\nport = ${taken.addr.port}\nbase_url = "https://file.example"`,
  });
  const refused = await cli(["serve"], { cwd: folder.path });
  assert.equal(refused.code, 1);
  assert.match(refused.stderr, new RegExp(`Port ${taken.addr.port} .* is in use`));
  await using server = await spawnServe(
    `${folder.path}/.currant`,
    [inProject("examples/catalog"), "--config", `${folder.path}/currant.toml`],
    { CURRANT_BASE_URL: "https://environment.example" },
  );
  assert.match(server.output(), /https:\/\/environment.example\/mcp\/shop\/main\/catalog/);
});

Deno.test("--watch installs an edit, and serves the last good state through a broken one", async () => {
  const file = "content/w/a.yaml";
  using folder = folderOf({ ...MANIFEST, [file]: nodeFile("t:Item", { v: 1 }) });
  await using server = await spawnServe(`${folder.path}/data`, [folder.path, "--watch"]);
  const value = async () => (await server.ok("GET", server.nodeUrl("w", "/a"))).properties.v;
  folder.write(file, "node_type: [");
  await until(() => /a.yaml:1: [^]*last good state/.test(server.output()), "the report");
  assert.equal(await value(), 1);
  folder.write(file, nodeFile("t:Item", { v: 2 }));
  await until(async () => await value() === 2, "the edit");
  assert.equal((await server.kill("SIGTERM")).code, 0);
});
