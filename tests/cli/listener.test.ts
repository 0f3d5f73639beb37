import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { ADMIN_TOKEN, until } from "../support/currant.ts";
import { folderOf } from "../support/packages.ts";
import { spawnServe } from "../support/process.ts";
import { findProgram } from "../support/programs.ts";
import { listen } from "../support/streams.ts";

Deno.test("a server that runs out of file descriptors keeps its streams, and listens again", {
  ignore: !findProgram("prlimit"),
}, async () => {
  using folder = folderOf();
  await using shop = await spawnServe(folder.path);
  await shop.workspace("products");
  const url = await shop.server("desk", { data: { workspaces: ["products"], resources: true } });
  const follow = () =>
    listen(url, ADMIN_TOKEN, { resourceSubscriptions: ["raisin://products/mug"] });
  await using kept = await follow();

  execFileSync("prlimit", [`--pid=${shop.pid}`, "--nofile=100:"]);
  const streams = [];
  await assert.rejects(async () => {
    while (streams.length < 100) streams.push(await follow());
  }, TypeError);
  await until(() => /Cannot accept connections.*Too many open files/.test(shop.output()));
  for (const stream of streams) await stream[Symbol.asyncDispose]();

  await until(() => shop.request("GET", "/readyz").catch(() => false), "the port to open");
  await shop.add("products", "/mug", "Item");
  await kept.heard("resources/updated");
  assert.equal((await shop.kill("SIGTERM")).code, 0);
  assert.match(JSON.stringify(kept.events.at(-1)), /"resultType":"complete"/);
});
