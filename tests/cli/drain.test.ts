import assert from "node:assert/strict";
import { join } from "node:path";
import { withConnections } from "../support/connections.ts";
import { ADMIN_TOKEN, until } from "../support/currant.ts";
import { spawnServe } from "../support/process.ts";
import { remoteTool, startRemote, textResult } from "../support/remotes.ts";
import { listen } from "../support/streams.ts";

/** A server with two calls in flight, one proxied and one sandboxed, that wait for `finish`. */
async function busyServer(stack, settings = "") {
  const folder = await Deno.makeTempDir({ prefix: "currant-test-" });
  stack.defer(() => Deno.remove(folder, { recursive: true }));
  const config = join(folder, "currant.toml");
  await Deno.writeTextFile(config, `${settings}\n[mcp_client]\nallow_private_addresses = true`);
  const gate = Promise.withResolvers();
  let waiting = 0;
  const run = () => (waiting++, gate.promise.then(() => textResult("finished")));
  const remote = stack.use(startRemote({ tools: [remoteTool("wait", { run })] }));
  const node = withConnections(stack.use(await spawnServe(folder, ["--config", config])));
  stack.defer(gate.resolve);
  await node.connect("far", remote);
  await node.add("functions", "/twice", "raisin:Function", {
    name: "twice",
    language: "javascript",
    entry_file: "index.js:handler",
  });
  await node.upload(
    "functions",
    "/twice/index.js",
    `export const handler = () => [1, 2].map(() => raisin.functions.call("/mcp/far/wait", {}));`,
  );
  const calls = Promise.all(["far__wait", "twice"].map((name) => node.invoke(name, {})));
  await until(() => waiting === 2, "both calls");
  return { node, calls, finish: gate.resolve };
}

Deno.test("SIGTERM drops readiness, ends streams gracefully, and lets calls finish", async () => {
  await using stack = new AsyncDisposableStack();
  const { node, calls, finish } = await busyServer(stack);
  await using stream = await listen(await node.server("shop"), ADMIN_TOKEN, {
    toolsListChanged: true,
  });
  const watch = node.request("GET", "/api/actors/events");
  const exited = node.kill("SIGTERM");
  await until(() => stream.ended, "the stream to end");
  assert.equal(stream.events.at(-1).result.resultType, "complete");
  assert.equal((await watch).status, 200);
  assert.equal((await node.request("GET", "/readyz")).status, 503);
  assert.equal((await node.request("GET", "/healthz")).status, 200);
  finish();
  const results = (await calls).map(({ result, error }) => result ?? error);
  assert.deepEqual(results, ["finished", ["finished", "finished"]]);
  assert.equal((await exited).code, 0);
});

Deno.test("calls that outlast the drain's deadline get an error, and the process ends", async () => {
  await using stack = new AsyncDisposableStack();
  const { node, calls } = await busyServer(stack, "[server]\ndrain_timeout_ms = 200");
  assert.equal((await node.kill("SIGTERM")).code, 0);
  for (const reply of await calls) assert.ok(reply.error, JSON.stringify(reply));
  assert.match(node.output(), /Cutting off/);
});
