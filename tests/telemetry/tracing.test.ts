import assert from "node:assert/strict";
import { addFunction } from "../support/audit.ts";
import { startGateway, withConnections } from "../support/connections.ts";
import { ADMIN_TOKEN, until } from "../support/currant.ts";
import { spawnServe } from "../support/process.ts";
import { ERAS, startStandIn } from "../support/remotes.ts";

const [TRACE, PARENT] = ["0af7651916cd43dd8448eb211c80319c", "b7ad6b7169203331"];
const traceparent = `00-${TRACE}-${PARENT}-01`;

/** A remote that notes the trace context of each call, as `[header, _meta, tracestate]`. */
async function startWitness(era) {
  const heard = [];
  const remote = await startStandIn(({ headers, message }) => {
    if (message?.method !== "tools/call") return;
    const sent = new Headers(headers);
    heard.push([
      sent.get("traceparent"),
      message.params._meta?.traceparent,
      sent.get("tracestate"),
    ]);
  }, { era });
  return Object.assign(remote, { heard });
}

async function serveWith(toml, env) {
  const stack = new AsyncDisposableStack();
  const folder = await Deno.makeTempDir();
  stack.defer(() => Deno.remove(folder, { recursive: true }));
  await Deno.writeTextFile(`${folder}/c.toml`, toml);
  const app = stack.use(await spawnServe(`${folder}/data`, ["--config", `${folder}/c.toml`], env));
  return withConnections({ ...app, [Symbol.asyncDispose]: () => stack.disposeAsync() });
}

const call = (app, name, _meta, headers) =>
  app.rpc("desk", "tools/call", { name, _meta }, ADMIN_TOKEN, headers);

for (const era of ERAS) {
  Deno.test(`with tracing off, a ${era} remote still gets the caller's context`, async () => {
    await using remote = await startWitness(era);
    await using app = await startGateway();
    await app.connect("crm", remote);
    await addFunction(app, "relay", `return await raisin.functions.call("/mcp/crm/echo", {});`);
    await app.server("desk", { connections: ["crm"], tools: [{ function: "/relay" }] });
    const other = `00-${"1".repeat(32)}-${PARENT}-01`;
    await call(app, "crm__echo", {}, { traceparent, tracestate: "a=1" });
    await call(app, "crm__echo", { traceparent, tracestate: "a=\r\nb" }, { traceparent: other });
    await call(app, "relay", { traceparent });
    await call(app, "crm__echo", { traceparent: `00-${"0".repeat(32)}-${PARENT}-01` });
    assert.deepEqual(remote.heard, [
      [traceparent, traceparent, "a=1"],
      [traceparent, traceparent, null],
      [traceparent, traceparent, null],
      [null, undefined, null],
    ]);
  });
}

Deno.test("a collector gets spans that lead from the client to the remote, and no secret", async () => {
  const [spans, exports] = [[], []];
  await using collector = Deno.serve(
    { hostname: "127.0.0.1", port: 0, onListen() {} },
    async (request) => {
      exports.push(await request.json());
      const { resourceSpans = [] } = exports.at(-1);
      spans.push(...resourceSpans.flatMap((each) => each.scopeSpans).flatMap((each) => each.spans));
      return Response.json({});
    },
  );
  await using remote = await startWitness("modern");
  await using app = await serveWith("[mcp_client]\nallow_private_addresses = true", {
    OTEL_DENO: "true",
    OTEL_EXPORTER_OTLP_ENDPOINT: `http://127.0.0.1:${collector.addr.port}`,
    OTEL_EXPORTER_OTLP_PROTOCOL: "http/json",
    OTEL_BSP_SCHEDULE_DELAY: "20",
    OTEL_BLRP_SCHEDULE_DELAY: "20",
  });
  await app.connect("crm", remote);
  await app.server("desk", { connections: ["crm"] });
  await call(app, "crm__echo", { traceparent });
  await call(app, "crm__echo", {}, { traceparent });
  await app.request("GET", "/api/mcp-connections/shop/oauth/callback?code=HUSH&state=HUSH");
  await app.request("GET", "/api/repositories");
  await until(() => spans.some(({ name }) => name === "GET /api/repositories"), "the last span");

  function lineage(id) {
    const span = spans.find(({ spanId, traceId }) => spanId === id && traceId === TRACE);
    return span ? [...lineage(span.parentSpanId), span.name] : [id];
  }
  assert.deepEqual(remote.heard.map(([header]) => lineage(header.split("-")[2])), [
    [PARENT, "tools/call crm__echo", "tools/call echo"],
    [PARENT, "POST /mcp/:repo/:branch/:slug", "tools/call crm__echo", "tools/call echo"],
  ]);
  assert.match(app.output(), /cur_link_/);
  assert.doesNotMatch(JSON.stringify(exports), new RegExp(`HUSH|cur_link_|${ADMIN_TOKEN}`));
});

Deno.test("JSON logs are one object a line, with the id that the reply carries", async () => {
  await using app = await serveWith('[server]\nlog_format = "json"\nlog_level = "debug"');
  await addFunction(app, "talk", String.raw`console.log("one\n\"two\""); return 1;`);
  await app.server("desk", { tools: [{ function: "/talk" }] });
  for (let round = 0; round < 2; round++) {
    const id = (await call(app, "talk")).headers.get("x-request-id");
    const linesOf = () => app.output().split("\n").filter((line) => line.includes(id));
    await until(() => linesOf().length === 2, "two lines");
    const [said, answered] = linesOf().map((line) => JSON.parse(line));
    assert.deepEqual([said.level, said.request_id, said.message], [
      "info",
      id,
      'shop /talk: one\n"two"',
    ]);
    assert.deepEqual([answered.request_id, answered.fields.status], [id, 200]);
  }
});
