import assert from "node:assert/strict";
import { modernClient, olderClient } from "../../support/clients.ts";
import { startGateway } from "../../support/connections.ts";
import { ADMIN_TOKEN, ALL_OPERATIONS, REPO, until } from "../../support/currant.ts";
import { aborted, remoteTool, startRemote, textResult } from "../../support/remotes.ts";
import { startSignIn } from "../../support/sign-in.ts";
import { collectEvents, modernFetch } from "../../support/streams.ts";

const through = (name, args) => ({ name: "call_tool", arguments: { name, arguments: args } });
const namesOf = ({ tools }) => tools.map(({ name }) => name);

async function searching(properties = {}) {
  const app = await startGateway();
  const data = { workspaces: ["products"], operations: ALL_OPERATIONS };
  return Object.assign(app, {
    endpoint: await app.server("s", { tool_search: true, data, ...properties }),
    find: async (query, token) => namesOf(await app.call("s", "find_tools", { query }, token)),
    async addFunction(name, code, mcp = {}) {
      await app.add("functions", `/${name}`, "raisin:Function", { mcp });
      await app.add("functions", `/${name}/index.js`, "raisin:Asset", { code });
    },
  });
}

for (const connect of [modernClient, olderClient]) {
  Deno.test(`${connect.name} lists two tools, finds a whole definition, and gets a whole result`, async () => {
    const result = {
      content: [{ type: "image", data: "AAAA", mimeType: "image/png" }],
      structuredContent: { width: 1 },
    };
    const inputSchema = {
      type: "object",
      properties: { region: { type: "string", "x-mcp-header": "Region" } },
    };
    await using remote = startRemote({
      tools: [remoteTool("drawChart", { inputSchema, run: () => result })],
    });
    await using app = await searching({ connections: ["art"] });
    await app.connect("art", remote);
    await app.server("plain", { connections: ["art"] });
    await using client = await connect(app.endpoint, ADMIN_TOKEN);

    const listed = await client.listTools();
    assert.deepEqual(namesOf(listed), ["call_tool", "find_tools"]);
    assert.match(listed.tools[1].description, /those of art,/);
    const found = await client.callTool({ name: "find_tools", arguments: { query: "chart" } });
    assert.deepEqual(
      JSON.parse(found.content[0].text).tools,
      (await app.rpc("plain", "tools/list")).body.result.tools,
    );
    const { content, structuredContent } = await client.callTool(
      through("art__drawchart", { region: "eu" }),
    );
    assert.deepEqual({ content, structuredContent }, result);
  });
}

Deno.test("a tool behind a scope is neither found nor suggested, and calling it is a challenge", async () => {
  await using app = await searching();
  await app.addFunction("payroll", "const handler = () => 1;", { scopes: ["finance"] });
  const ann = await app.user("ann");
  assert.deepEqual([await app.find("payroll"), await app.find("payroll", ann)], [["payroll"], []]);
  const slip = (token) => app.call("s", "call_tool", { name: "payrol" }, token);
  assert.match((await slip()).error, /Did you mean "payroll".*find_tools/);
  assert.doesNotMatch((await slip(ann)).error, /payroll/);
  const { status, headers } = await app.rpc("s", "tools/call", through("payroll"), ann);
  assert.equal(status, 403);
  assert.match(
    headers.get("www-authenticate"),
    /insufficient_scope.*finance|finance.*insufficient_scope/,
  );
});

Deno.test("read-only consent finds and calls only what reads", async () => {
  await using shop = await startSignIn();
  await shop.patch("mcp", "/desk", { tool_search: true });
  const { access_token: reader } = await shop.tokens({}, { read_only: "yes" });
  const { access_token: writer } = await shop.tokens();
  const hint = async (token) =>
    (await shop.rpc("desk", "tools/list", {}, token)).body.result.tools[0].annotations.readOnlyHint;
  assert.deepEqual([await hint(reader), await hint(writer)], [true, false]);
  assert.deepEqual(
    namesOf(await shop.call("desk", "find_tools", { query: "update node" }, reader)),
    ["get_node"],
  );
  const call = (name, args, token) =>
    shop.call("desk", "call_tool", { name, arguments: args }, token);
  const update = { path: "/mug", properties: { title: "Jug" } };
  assert.match((await call("update_node", update, reader)).error, /read-only/);
  assert.equal((await call("get_node", { path: "/mug" }, reader)).properties.title, "Mug");
  assert.equal((await call("update_node", update, writer)).properties.title, "Jug");
});

Deno.test("progress and cancellation pass through call_tool", async () => {
  let cancelled = false;
  async function run(_, { params, notify, signal }) {
    const { progressToken } = params._meta;
    await notify({ method: "notifications/progress", params: { progressToken, progress: 1 } });
    await aborted(signal);
    cancelled = true;
    return textResult("late");
  }
  await using remote = startRemote({ tools: [remoteTool("slow", { run })] });
  await using app = await searching({ connections: ["r"] });
  await app.connect("r", remote);
  {
    const params = { ...through("r__slow"), _meta: { progressToken: "p" } };
    await using stream = collectEvents(
      await modernFetch(app.endpoint, ADMIN_TOKEN, "tools/call", params),
    );
    await stream.heard("progress");
  }
  await until(() => cancelled, "the remote to be cancelled");
});

Deno.test("a round's state comes back through call_tool, to the same tool alone", async () => {
  await using app = await searching();
  const code = `const handler = () => raisin.mcp.request.requestState ??
    raisin.mcp.result({ resultType: "input_required", requestState: "kept" });`;
  for (const name of ["ask", "other"]) await app.addFunction(name, code);
  const send = async (params) =>
    (await modernFetch(app.endpoint, ADMIN_TOKEN, "tools/call", params)).json();
  const { requestState } = (await send(through("ask"))).result;
  assert.equal((await send({ ...through("ask"), requestState })).result.content[0].text, "kept");
  assert.equal((await send({ ...through("other"), requestState })).error.code, -32602);
});

Deno.test("a model's slips are mended or explained", async () => {
  await using app = await searching();
  await app.add("products", "/mug", "t");
  const call = (args) => app.call("s", "call_tool", args);
  assert.equal((await call({ name: "get_node", arguments: '{"path":"/mug"}' })).name, "mug");
  assert.ok((await call({ name: "list_workspaces", arguments: null })).workspaces);
  assert.match((await call({ name: "get_node", path: "/mug" })).error, /Unknown key "path"/);
  assert.match((await call({})).error, /name: Required/);
  assert.match((await call({ name: "call_tool" })).error, /Unknown tool/);
  const find = (args) => app.call("s", "find_tools", args);
  assert.match((await find({ query: " " })).error, /query/);
  assert.equal((await find({ query: "node", limit: "2" })).tools.length, 2);
  assert.ok((await find({ query: "node", limit: 1000 })).tools.length > 5);
});

Deno.test("a new tool is found at once, and one that is only for a widget never is", async () => {
  await using app = await searching();
  assert.deepEqual(await app.find("gauge"), []);
  await app.upload("products", "/w.html", "<p>", "text/html");
  await app.addFunction("gauge", "const handler = () => 1;");
  await app.addFunction("gauge_poll", "const handler = () => 2;", {
    ui: { entry: "/w.html", visibility: ["app"] },
  });
  assert.deepEqual(await app.find("gauge"), ["gauge"]);
  assert.match((await app.call("s", "call_tool", { name: "gauge_poll" })).error, /Unknown tool/);
  assert.equal(await app.call("s", "gauge_poll"), 2);
});

Deno.test("an admin is shown the real tools", async () => {
  await using app = await searching();
  const url = `/api/mcp-servers/${REPO}/s`;
  assert.equal((await app.ok("GET", url)).tool_search, true);
  assert.deepEqual(namesOf(await app.ok("GET", `${url}/tools`)), ALL_OPERATIONS);
});

Deno.test("a call or a denial through call_tool is audited under the real tool's name", async () => {
  await using app = await searching();
  await app.addFunction("payroll", "const handler = () => 1;", { scopes: ["finance"] });
  await app.rpc("s", "tools/call", through("payroll"));
  await app.rpc("s", "tools/call", through("payroll"), await app.user("ann"));
  const outcomes = await until(
    async () => {
      const { entries } = await app.ok("GET", `/api/audit/${REPO}`);
      const calls = entries.filter(({ name }) => name === "payroll");
      return calls.length === 2 && calls.map(({ outcome }) => outcome);
    },
    "two entries",
    5000,
  );
  assert.deepEqual(outcomes.sort(), ["denied", "ok"]);
});
