import assert from "node:assert/strict";
import { copyFileSync, existsSync, mkdirSync, renameSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { until } from "../support/currant.ts";
import { archiveOf, folderOf, MANIFEST, nodeFile } from "../support/packages.ts";
import { spawnCli, spawnServe } from "../support/process.ts";

const ROOT = join(import.meta.dirname, "../..");

/** Run in the serving process, before Currant's own main.ts. */
const PROBE = `
const outcome = (attempt) => { try { return attempt() ?? "nothing"; } catch (e) { return e.name; } };
const write = (file) => outcome(() => (Deno.writeTextFileSync(file, ""), "written"));
console.log(JSON.stringify({
  write: ["etc/data/new", "new", "etc/new", "shop/new"].map(write),
  read: ["shop/manifest.yaml", "private.txt"].map((file) => outcome(() => Deno.statSync(file).isFile)),
  env: ["CURRANT_ADMIN_TOKEN", "OTHER_SECRET"].map((name) => Deno.env.has(name)),
  ffi: Deno.permissions.querySync({ name: "ffi" }).state === "granted",
}));
await import(${JSON.stringify(join(ROOT, "main.ts"))});`;

/** Runs the real launcher on `PROBE`, until Currant stops at the missing package. */
async function probe(config) {
  using project = folderOf({ "main.ts": PROBE });
  mkdirSync(join(project.path, "bin"));
  const command = join(project.path, "bin/currant");
  copyFileSync(join(ROOT, "bin/currant"), command);
  for (const name of ["cli", "src", "deno.json", "deno.lock", "import_map.json"]) {
    symlinkSync(join(ROOT, name), join(project.path, name));
  }
  using work = folderOf({
    "etc/currant.toml": config,
    "etc/data/old": "",
    "shop/manifest.yaml": MANIFEST["manifest.yaml"],
    "private.txt": "",
  });
  const { stdout, stderr } = await new Deno.Command(command, {
    args: ["serve", "shop", "missing", "--config", "etc/currant.toml", "--port", "0"],
    cwd: work.path,
    env: { NO_COLOR: "1", CURRANT_ADMIN_TOKEN: "test-admin-token", OTHER_SECRET: "1" },
  }).output();
  const [first] = new TextDecoder().decode(stdout).split("\n");
  const said = new TextDecoder().decode(stderr);
  assert.ok(first, said);
  return { ...JSON.parse(first), said, stored: existsSync(`${work.path}/etc/data/currant.db`) };
}

Deno.test("the serving process writes its data folder alone, and reads only its own", async () => {
  const { write, read, env, said, stored } = await probe('[store]\ndata = "data"');
  assert.deepEqual(write, ["written", "NotCapable", "NotCapable", "NotCapable"]);
  assert.deepEqual(read, [true, "NotCapable"]);
  assert.deepEqual(env, [true, false]);
  assert.match(said, /^missing: There is no such folder or file/m);
  assert.ok(stored);
});

Deno.test("on PostgreSQL it writes no file, and loads no native library", async () => {
  // With no master key, Currant stops before it dials.
  const { write, ffi, said } = await probe(
    '[store]\ndata = "data"\nurl = "postgres://127.0.0.1/x"',
  );
  assert.deepEqual(new Set(write), new Set(["NotCapable"]));
  assert.equal(ffi, false);
  assert.match(said, /set CURRANT_MASTER_KEY/);
});

Deno.test("paths may hold spaces, stars and commas, and a linked archive is watched", async () => {
  const rap = (name) =>
    archiveOf({ ...MANIFEST, [`content/products/${name}.yaml`]: nodeFile("shop:Item") });
  using work = folderOf({ "odd/Lee, Ann/currant.toml": "" });
  const at = (path) => join(work.path, path);
  mkdirSync(at("built"));
  Deno.writeFileSync(at("built/shop.rap"), rap("mug"));
  symlinkSync(at("built/shop.rap"), at("shop.rap"));
  const args = ["shop.rap", "--watch", "--config", "odd/Lee, Ann/currant.toml"];
  await using served = await spawnServe("my */new/data", args, {}, { cwd: work.path });

  Deno.writeFileSync(at("next.rap"), rap("jug"));
  renameSync(at("next.rap"), at("built/shop.rap"));
  const found = async () =>
    (await served.request("GET", served.nodeUrl("products", "/jug"))).status;
  await until(async () => await found() === 200, "the new archive to be installed");
  assert.equal((await served.kill("SIGTERM")).code, 0);
});

Deno.test("a fault in the settings is reported once, with its exit code", async () => {
  assert.deepEqual(await spawnCli(["serve", "--port", "high"]).ended, {
    code: 2,
    stdout: "",
    stderr: '--port takes a number from 0 to 65535, not "high".\nSee: currant serve --help\n',
  });
});
