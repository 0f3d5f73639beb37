import assert from "node:assert/strict";
import { expose } from "../../src/telemetry/exposition.ts";
import { MAX_TOOLS, Metrics } from "../../src/telemetry/metrics.ts";
import { addFunction, DATA } from "../support/audit.ts";
import { startCurrant } from "../support/currant.ts";
import { startOAuthConnection } from "../support/oauth-connection.ts";

const scrape = async (app) => (await app.request("GET", "/metrics")).text;

Deno.test("metrics give calls, latency, actors and the pool, to the admin token alone", async () => {
  await using app = await startCurrant();
  await addFunction(app, "ship", "if (input.fail) throw new Error('no'); return 1;");
  await app.server("desk", { tools: [{ function: "/ship" }] });
  for (const fail of [false, false, true]) await app.call("desk", "ship", { fail });
  const lines = (await scrape(app)).split("\n");
  const ship = 'repo="shop",server="desk",tool="ship",kind="function"';
  for (
    const line of [
      `currant_calls_total{${ship},outcome="ok"} 2`,
      `currant_calls_total{${ship},outcome="error"} 1`,
      `currant_call_duration_seconds_bucket{${ship},le="+Inf"} 3`,
      `currant_call_duration_seconds_count{${ship}} 3`,
      'currant_http_requests_total{route="/mcp/:repo/:branch/:slug",status="200"} 3',
      'currant_actors{kind="supervisor"} 1',
      'currant_sandbox_processes{state="idle"} 1',
    ]
  ) assert.ok(lines.includes(line), `${line} in\n${lines.join("\n")}`);
  assert.ok(lines.some((line) => /^currant_actor_states\{kind="supervisor",.*\} 1$/.test(line)));
  assert.ok(lines.some((line) => /^currant_heap_bytes\{state="used"\} \d{7,}$/.test(line)));

  const boss = await app.user("boss", { roles: ["system_admin"] });
  const statusWith = async (token) =>
    (await app.request("GET", "/metrics", undefined, token)).status;
  assert.deepEqual([await statusWith(null), await statusWith(boss)], [401, 403]);
  await app.restart({ metrics: { enabled: false } });
  assert.match(await scrape(app), /switched off/);
});

Deno.test("a token refresh is counted", async () => {
  await using t = await startOAuthConnection();
  await t.connect();
  t.auth.expireAccessTokens();
  await t.call("read");
  assert.match(await scrape(t.currant), /^currant_token_refreshes_total\{outcome="ok"\} 1$/m);
});

Deno.test("names that callers make up never become labels", async () => {
  await using app = await startCurrant();
  await app.server("desk", { data: DATA });
  await app.rpc("desk", "tools/call", { name: "madeup" });
  await app.rpc("desk", "madeup");
  await app.rpc("madeup", "tools/list");
  await app.request("GET", "/madeup");
  await app.request("POST", "/api/functions/madeup/x/invoke");
  await app.request("POST", "/api/functions/shop/madeup/invoke");
  assert.doesNotMatch(await scrape(app), /madeup/);
});

Deno.test("past a fixed number of tools, calls share one series, and labels are escaped", () => {
  const metrics = new Metrics();
  for (let n = 0; n < MAX_TOOLS + 50; n++) {
    metrics.countCall("proxy", "r", "s", `"\\\n${n}`, "ok", 5);
  }
  const [calls, durations] = metrics.families();
  assert.equal(calls.samples.length, MAX_TOOLS + 1);
  assert.deepEqual([calls.samples.at(-1)[0].tool, calls.samples.at(-1)[1]], ["(other)", 50]);
  assert.deepEqual(durations.samples.slice(0, 2).map(([{ le }, n]) => [le, n]), [[0.001, 0], [
    0.005,
    1,
  ]]);
  assert.ok(expose([calls]).includes(String.raw`tool="\"\\\n0"`));
});
