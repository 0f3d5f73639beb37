import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { stringify } from "smol-toml";
import { modernClient, olderClient } from "../../support/clients.ts";
import { REPO, startCurrant, until } from "../../support/currant.ts";
import { freshDatabase } from "../../support/databases.ts";
import { folderOf } from "../../support/packages.ts";
import { spawnCli, spawnServe } from "../../support/process.ts";
import { findProcessIds, findProgram, testsNeeding } from "../../support/programs.ts";
import { buildFixtureArgv, withStdio } from "../../support/stdio.ts";

const sandboxTest = testsNeeding(findProgram("bwrap"), "bwrap", "apt-get install bubblewrap");

sandboxTest("a process sees none of Currant's secrets, and none survives SIGKILL", async () => {
  const marker = crypto.randomUUID();
  const run = buildFixtureArgv(marker);
  using directory = folderOf({
    "currant.toml": stringify({ commands: { boxed: { run }, bare: { run, sandbox: false } } }),
    "mcp.json": JSON.stringify({ mcpServers: { local: { command: run[0], args: run.slice(1) } } }),
    "notes.txt": "readable",
  });
  // The data directory is reached through a symbolic link.
  await Deno.symlink(directory.path, join(directory.path, "link"));
  const getPath = (name) => join(directory.path, name);
  const env = { CURRANT_MASTER_KEY: "", OTHER_SECRET: "other", LANG: "C.UTF-8" };
  await using app = withStdio(
    await spawnServe(getPath("link/data"), ["--mcp-config", "mcp.json"], env, {
      cwd: directory.path,
    }),
  );
  const add = `connections add boxed --command boxed --url ${app.url} --repo ${REPO}`;
  const { stdout, stderr } = await spawnCli(add.split(" ")).ended;
  assert.match(stdout, /^boxed has \d+ tools/, stderr);
  const [boxed, bare] = [await app.exposeStdio("boxed"), await app.serveStdio("bare")];

  const [inside, outside] = [await boxed.call("describe"), await bare.call("describe")];
  for (const { env } of [inside, outside]) {
    const secrets = Object.keys(env).filter((name) => /SECRET|TOKEN|MASTER|GLIBC/.test(name));
    assert.deepEqual([secrets, env.LANG, env.HOME], [[], "C.UTF-8", Deno.env.get("HOME")]);
  }
  const canRead = async (server, path) => !!(await server.call("read", { path })).text;
  for (const path of ["data/master.key", "currant.toml", "mcp.json"].map(getPath)) {
    assert.deepEqual([await canRead(boxed, path), await canRead(bare, path)], [false, true], path);
  }
  assert.ok(await canRead(boxed, getPath("notes.txt")));
  const { names } = await boxed.call("list", { path: "/proc" });
  assert.deepEqual(names.filter((name) => /^\d+$/.test(name)), ["1", "2"]);
  await boxed.call("write", { path: "own.txt", text: "private" });
  assert.ok(await canRead(boxed, "own.txt"));
  assert.deepEqual(await bare.call("list", { path: inside.cwd }), { names: [] });

  const descendant = crypto.randomUUID();
  for (const server of [boxed, bare]) {
    await server.call("resist_termination", { marker: descendant });
  }
  await until(() => findProcessIds(descendant).length >= 4, "the descendants");
  await app.kill("SIGKILL");
  await until(
    () =>
      [marker, descendant].flatMap(findProcessIds).length === 0 &&
      !existsSync(inside.cwd) && !existsSync(outside.cwd),
    "every process to end, and its directory to be deleted",
  );
});

sandboxTest("a process cannot expose a hidden path to the next one by renaming", async () => {
  const run = buildFixtureArgv();
  using directory = folderOf({
    "a/b/currant.toml": stringify({ commands: { first: { run }, second: { run } } }),
    "notes.txt": "readable",
  });
  const getPath = (name) => join(directory.path, name);
  await Deno.symlink(getPath("a"), getPath("link"));
  await using app = withStdio(
    await spawnServe(getPath("link/data"), ["--config", getPath("a/b/currant.toml")], {
      CURRANT_MASTER_KEY: "",
    }),
  );
  const first = await app.serveStdio("first");
  const rename = (name, newName) =>
    first.call("rename", { path: getPath(name), newPath: getPath(newName) });
  for (const name of ["a/b/currant.toml", "a/data", "a/b", "a"]) {
    assert.deepEqual(await rename(name, `${name}-moved`), { error: "EBUSY" }, name);
  }
  assert.deepEqual(await rename("notes.txt", "a/b/notes.txt"), {});
  assert.deepEqual(await rename("link", "link-moved"), {});
  const second = await app.serveStdio("second");
  assert.deepEqual(await second.call("list", { path: getPath("a/data") }), { names: [] });
});

sandboxTest("a process cannot read the files that authenticate to PostgreSQL", async () => {
  using directory = folderOf({
    "currant.toml": stringify({ commands: { boxed: { run: buildFixtureArgv() } } }),
    "passwords": "db.example:*:*:*:secret",
    "client.key": "secret",
  });
  const [PGPASSFILE, PGSSLKEY] = ["passwords", "client.key"].map((name) =>
    join(directory.path, name)
  );
  await using database = await freshDatabase();
  const env = { PGPASSFILE, PGSSLKEY, PGSSLMODE: "disable" };
  await using app = withStdio(await spawnServe(database.url, [], env, { cwd: directory.path }));
  const boxed = await app.serveStdio("boxed");
  for (const path of [PGPASSFILE, PGSSLKEY]) {
    assert.equal((await boxed.call("read", { path })).text, undefined, path);
  }
});

Deno.test("the reference server runs as a command, for SDK 1.x and 2.x clients", async () => {
  const getPath = (name) => fileURLToPath(new URL(`../../../${name}`, import.meta.url));
  const run = [
    ...[Deno.execPath(), "run", "-A", "--quiet", "--cached-only"],
    ...[`--config=${getPath("deno.json")}`, `--lock=${getPath("deno.lock")}`],
    import.meta.resolve("@modelcontextprotocol/server-everything/dist/index.js"),
  ];
  await using app = withStdio(await startCurrant({ commands: { everything: { run } } }));
  await app.serveStdio("everything", { session: "shared", tool_approval: "pinned" });
  for (const connect of [modernClient, olderClient]) {
    await using client = await connect(
      app.url + app.mcpPath("everything"),
      await app.user(connect.name),
    );
    const { content } = await client.callTool({
      name: "everything__echo",
      arguments: { message: "hi" },
    });
    assert.deepEqual(content, [{ type: "text", text: "Echo: hi" }]);
  }
});
