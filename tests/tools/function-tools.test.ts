import assert from "node:assert/strict";
import { modernClient, olderClient } from "../support/clients.ts";
import { ADMIN_TOKEN, startCurrant, until } from "../support/currant.ts";
import { MODERN_META, modernFetch } from "../support/streams.ts";

const ECHO = "function handler({ message }) { return { message, length: message.length }; }";
const input_schema = {
  type: "object",
  properties: { message: { type: "string" } },
  required: ["message"],
};
const output_schema = {
  type: "object",
  properties: { message: { type: "string" }, length: { type: "integer" } },
};
const data = { workspaces: ["products"], operations: ["get_node"] };

async function startShop(settings) {
  const shop = await startCurrant(settings);
  return Object.assign(shop, {
    async define(path, code, properties = {}, workspace = "functions") {
      await shop.add(workspace, path, "raisin:Function", properties);
      await shop.add(workspace, `${path}/index.js`, "raisin:Asset", { code });
    },
    tools: async (slug, token) => (await shop.rpc(slug, "tools/list", {}, token)).body.result.tools,
    names: async (slug, token) => (await shop.tools(slug, token)).map(({ name }) => name),
    run: async (name, args, token) =>
      (await shop.rpc("s", "tools/call", { name, arguments: args }, token)).body.result,
  });
}

Deno.test("a tool with an output schema gives the documented reply, to the byte", async () => {
  await using shop = await startShop();
  await shop.define("/lib/echo", ECHO, { input_schema, output_schema });
  const url = await shop.server("s", { tools: [{ function: "/lib/echo", name: "echo" }] });
  const reply = await modernFetch(url, ADMIN_TOKEN, "tools/call", {
    name: "echo",
    arguments: { message: "hi" },
  });
  const text = JSON.stringify({ message: "hi", length: 2 }, null, 2);
  assert.equal(
    await reply.text(),
    JSON.stringify({
      jsonrpc: "2.0",
      id: 7,
      result: {
        resultType: "complete",
        content: [{ type: "text", text }],
        isError: false,
        structuredContent: JSON.parse(text),
      },
    }),
  );
});

Deno.test("an entry inherits what it omits, and overrides what it gives", async () => {
  await using shop = await startShop();
  await shop.define("/lib/echo", ECHO, {
    name: "say",
    description: "Says it.",
    input_schema,
    output_schema,
  });
  const inputSchema = { type: "object", properties: { message: { type: "string", maxLength: 2 } } };
  await shop.server("s", {
    tools: [{ function: "/lib/echo" }, {
      function: "lib/echo/",
      name: "brief",
      description: "Brief.",
      inputSchema,
    }],
  });
  const seen = (await shop.tools("s")).map((
    tool,
  ) => [tool.name, tool.description, tool.inputSchema, tool.outputSchema]);
  assert.deepEqual(seen, [["brief", "Brief.", inputSchema, output_schema], [
    "say",
    "Says it.",
    input_schema,
    output_schema,
  ]]);
  assert.equal((await shop.run("say", { message: "long" })).isError, false);
  assert.match((await shop.run("brief", { message: "long" })).content[0].text, /message/);
  assert.equal((await shop.run("say", {})).isError, true);
});

Deno.test("without an output schema there is only text, and a throw is a tool error", async () => {
  await using shop = await startShop();
  const mcp = { enabled: true };
  await shop.define("/who", "function handler() { return raisin.context.actor; }", { mcp });
  await shop.define("/fail", "function handler() { throw new Error('Out of stock'); }", {
    mcp,
    output_schema,
  });
  await shop.server("s");
  const result = await shop.run("who", {}, await shop.user("ann"));
  assert.deepEqual(result, {
    resultType: "complete",
    content: [{ type: "text", text: "ann" }],
    isError: false,
  });
  const failed = await shop.run("fail", {});
  assert.deepEqual([failed.isError, "structuredContent" in failed], [true, false]);
  assert.match(failed.content[0].text, /Out of stock/);
});

Deno.test("a function's mcp block offers it on every server, unless the server's entry has its name", async () => {
  await using shop = await startShop();
  await shop.define("/a", "const handler = () => 'block';", {
    mcp: { enabled: true, name: "pick" },
  });
  await shop.define("/b", "const handler = () => 'entry';");
  await shop.define("/off", ECHO, { mcp: { enabled: false } });
  await shop.define("/disabled", ECHO, { enabled: false, mcp: { enabled: true } });
  await shop.define("/local", ECHO, { mcp: { enabled: true } }, "products");
  await shop.server("s", { data, tools: [{ function: "/b", name: "pick" }] });
  await shop.server("plain");
  assert.deepEqual(await shop.names("s"), ["get_node", "local", "pick"]);
  assert.deepEqual(await shop.names("plain"), ["pick"]);
  assert.equal((await shop.run("pick", {})).content[0].text, "entry");
});

Deno.test("a scoped tool is listed to, and runs for, only those who hold all its scopes", async () => {
  await using shop = await startShop();
  await shop.define("/echo", ECHO, { mcp: { enabled: true, scopes: ["catalog:read", "ops"] } });
  await shop.server("s", { public: true });
  await shop.role("catalog:read", []);
  await shop.add("raisin:access_control", "/groups/ops", "raisin:Group");
  const partial = await shop.user("bob", { roles: ["catalog:read"] });
  const full = await shop.user("ann", { roles: ["catalog:read"], groups: ["ops"] });
  assert.deepEqual([await shop.names("s", partial), await shop.names("s", full)], [[], ["echo"]]);
  const call = (token) =>
    shop.rpc("s", "tools/call", { name: "echo", arguments: { message: "" } }, token);
  assert.match(
    (await call(partial)).headers.get("www-authenticate"),
    /insufficient_scope", scope="catalog:read ops"/,
  );
  assert.deepEqual([
    (await call(partial)).status,
    (await call(null)).status,
    (await call(full)).status,
  ], [403, 401, 200]);
});

Deno.test("a broken block is skipped, and a broken entry fails only its own server", async () => {
  await using shop = await startShop();
  await shop.define("/good", ECHO, { mcp: { enabled: true } });
  await shop.define("/typo", ECHO, { mcp: { enabled: true, scopes: 7 } });
  await shop.define("/schema", ECHO, { mcp: { enabled: true }, input_schema: { type: "array" } });
  await shop.server("s");
  await shop.server("bad", { tools: [{ function: "/nowhere", name: "x" }] });
  assert.deepEqual(await shop.names("s"), ["good"]);
  assert.match((await shop.rpc("bad", "tools/list")).body.error.message, /tools.0.*"\/nowhere"/);
  await shop.define("/nowhere", ECHO);
  assert.deepEqual(await shop.names("bad"), ["good", "x"]);
});

Deno.test("an older client gets a result that is not an object as text alone", async () => {
  await using shop = await startShop();
  await shop.define("/list", "const handler = ({ n }) => [n];", {
    mcp: { enabled: true },
    input_schema: { properties: { n: { type: "integer" }, any: true } },
    output_schema: { type: "array" },
  });
  const url = await shop.server("s");
  await using modern = await modernClient(url, ADMIN_TOKEN);
  await using older = await olderClient(url, ADMIN_TOKEN);
  const call = { name: "list", arguments: { n: "3" } };
  assert.deepEqual((await modern.callTool(call)).structuredContent, [3]);
  assert.equal((await older.listTools()).tools[0].outputSchema, undefined);
  assert.deepEqual(await older.callTool(call), {
    content: [{ type: "text", text: "[\n  3\n]" }],
    isError: false,
  });
});

Deno.test("progress reaches clients of both eras, and a rich result passes whole", async () => {
  await using shop = await startShop();
  const image = { type: "image", data: "AAAA", mimeType: "image/png" };
  const code = `async function handler() {
    for (const done of [1, 1, 2]) raisin.mcp.progress(done, 2, "step");
    await new Promise((resolve) => setTimeout(resolve, 30));
    return raisin.mcp.result({ content: [${JSON.stringify(image)}] });
  }`;
  await shop.define("/draw", code, { mcp: { enabled: true } });
  const url = await shop.server("s");
  await using modern = await modernClient(url, ADMIN_TOKEN);
  await using older = await olderClient(url, ADMIN_TOKEN);
  const calls = [
    (options) => modern.callTool({ name: "draw" }, options),
    (options) => older.callTool({ name: "draw" }, undefined, options),
  ];
  for (const call of calls) {
    const reports = [];
    const { content } = await call({
      onprogress: ({ progress, total }) => reports.push([progress, total]),
    });
    assert.deepEqual([reports, content], [[[1, 2], [2, 2]], [image]]);
  }
});

const ASK = `function handler() {
  const { inputResponses, requestState } = raisin.mcp.request;
  if (inputResponses) return requestState + inputResponses.who.content.name;
  const requestedSchema = { type: "object", properties: { name: { type: "string" } } };
  return raisin.mcp.result({
    resultType: "input_required",
    inputRequests: { who: { method: "elicitation/create", params: { message: "Who?", requestedSchema } } },
    requestState: "Hello, ",
  });
}`;

Deno.test("an input-required round completes with the SDK client, and is refused to one that cannot", async () => {
  await using shop = await startShop();
  await shop.define("/ask", ASK, { mcp: { enabled: true } });
  const url = await shop.server("s");
  await using client = await modernClient(url, ADMIN_TOKEN, { capabilities: { elicitation: {} } });
  client.setRequestHandler(
    "elicitation/create",
    () => ({ action: "accept", content: { name: "Ann" } }),
  );
  assert.equal((await client.callTool({ name: "ask" })).content[0].text, "Hello, Ann");

  const incapable = await modernFetch(url, ADMIN_TOKEN, "tools/call", { name: "ask" });
  const { code, data } = (await incapable.json()).error;
  assert.deepEqual([incapable.status, code, data], [400, -32021, {
    requiredCapabilities: { elicitation: {} },
  }]);
  await using older = await olderClient(url, ADMIN_TOKEN);
  assert.match(
    (await older.callTool({ name: "ask" })).content[0].text,
    /client capability elicitation/,
  );
});

Deno.test("request state works only unaltered, for the same caller and arguments", async () => {
  await using shop = await startShop();
  await shop.define("/ask", ASK, { mcp: { enabled: true } });
  const url = await shop.server("s");
  const [ann, bob] = [await shop.user("ann"), await shop.user("bob")];
  const _meta = {
    ...MODERN_META,
    "io.modelcontextprotocol/clientCapabilities": { elicitation: {} },
  };
  const call = async (token, params) =>
    (await modernFetch(url, token, "tools/call", { name: "ask", _meta, ...params })).json();
  const { requestState } = (await call(ann)).result;
  assert.doesNotMatch(requestState, /Hello/);
  const retry = {
    requestState,
    inputResponses: { who: { action: "accept", content: { name: "Ann" } } },
  };
  assert.equal((await call(ann, retry)).result.content[0].text, "Hello, Ann");
  for (
    const [token, change] of [[bob], [ann, { requestState: `${requestState}x` }], [ann, {
      arguments: { other: 1 },
    }]]
  ) {
    assert.equal((await call(token, { ...retry, ...change })).error.code, -32602);
  }
});

Deno.test("a disconnect cancels on 2026-07-28; before it, only a notification does", async () => {
  // Each call can start only once the one before it has been stopped.
  await using shop = await startShop({ functions: { max_concurrent_calls: 1 } });
  const code = `async function handler({ name }) {
    raisin.nodes.create("products", "/", { name, node_type: "t" });
    while (!raisin.nodes.get("products", "/go")) await new Promise((resolve) => setTimeout(resolve, 5));
    raisin.nodes.updateProperty("products", "/" + name, "finished", true);
  }`;
  await shop.define("/slow", code, { mcp: { enabled: true } });
  const url = await shop.server("s");
  const node = async (name) =>
    (await shop.request("GET", shop.nodeUrl("products", `/${name}`))).body.properties;
  await using older = await olderClient(url, ADMIN_TOKEN);
  const bare = (params, signal) =>
    fetch(url, {
      method: "POST",
      signal,
      headers: { authorization: `Bearer ${ADMIN_TOKEN}` },
      body: JSON.stringify({ jsonrpc: "2.0", id: 1, method: "tools/call", params }),
    });
  const starts = {
    modern: (params, signal) => modernFetch(url, ADMIN_TOKEN, "tools/call", params, { signal }),
    notified: (params, signal) => older.callTool(params, undefined, { signal }),
    dropped: bare,
  };
  for (const [name, start] of Object.entries(starts)) {
    const controller = new AbortController();
    const call = start({ name: "slow", arguments: { name } }, controller.signal);
    await until(() => node(name));
    controller.abort();
    await assert.rejects(call);
  }
  await shop.add("products", "/go", "t");
  await until(async () => (await node("dropped")).finished);
  await shop.run("slow", { name: "later" });
  assert.deepEqual([await node("modern"), await node("notified")], [{}, {}]);
});

Deno.test("an argument marked x-mcp-header must be repeated in its header", async () => {
  await using shop = await startShop();
  const schema = { properties: { message: { type: "string", "x-mcp-header": "Message" } } };
  await shop.define("/echo", ECHO, { mcp: { enabled: true }, input_schema: schema });
  const url = await shop.server("s");
  const call = { name: "echo", arguments: { message: "héllo" } };
  assert.equal(
    (await (await modernFetch(url, ADMIN_TOKEN, "tools/call", call)).json()).error.code,
    -32020,
  );
  await using client = await modernClient(url, ADMIN_TOKEN);
  await client.listTools();
  assert.equal((await client.callTool(call)).isError, false);
});

Deno.test("a widget is listed once, and is readable by exactly those who see one of its tools", async () => {
  await using shop = await startShop();
  await shop.workspace("assets");
  await shop.upload("assets", "/widgets/order/index.html", "<p>Order</p>");
  await shop.upload("assets", "/secret.txt", "secret");
  await shop.define("/order", ECHO, { output_schema });
  const ui = {
    entry: "/widgets/order/index.html",
    workspace: "assets",
    prefersBorder: true,
    csp: { connectDomains: ["https://a.example"] },
  };
  const entry = (name, more) => ({
    function: "/order",
    name,
    scopes: ["sales"],
    ui: { ...ui, ...more },
  });
  await shop.server("s", {
    tools: [entry("order_card"), entry("refresh", { visibility: ["app"] })],
  });
  await shop.role("sales", []);
  const [seller, other] = [await shop.user("ann", { roles: ["sales"] }), await shop.user("bob")];
  const uri = "ui://assets/widgets/order/index.html";

  assert.deepEqual((await shop.tools("s", seller)).map(({ _meta }) => _meta.ui), [{
    resourceUri: uri,
  }, { resourceUri: uri, visibility: ["app"] }]);
  const listed = async (token) =>
    (await shop.rpc("s", "resources/list", {}, token)).body.result.resources.map((each) =>
      each.uri
    );
  assert.deepEqual([await listed(seller), await listed(other)], [[uri], []]);
  assert.deepEqual((await shop.rpc("s", "resources/read", { uri }, seller)).body.result.contents, [{
    uri,
    mimeType: "text/html;profile=mcp-app",
    text: "<p>Order</p>",
    _meta: { ui: { csp: ui.csp, prefersBorder: true } },
  }]);
  assert.ok((await shop.rpc("s", "resources/read", { uri }, other)).body.error);
  assert.ok(
    (await shop.rpc("s", "resources/read", { uri: "ui://assets/secret.txt" }, seller)).body.error,
  );
  await shop.patch("mcp", "/s", { tools: [entry("leak", { entry: "/secret.txt" })] });
  assert.match((await shop.rpc("s", "tools/list")).body.error.message, /not an HTML asset/);
});

Deno.test("a function tool can reach only what its caller can", async () => {
  await using shop = await startShop();
  await shop.add("products", "/mug", "shop:Item");
  const code = `function handler() {
    return raisin.nodes.get("products", "/mug") && raisin.nodes.delete("products", "/mug");
  }`;
  await shop.define("/clear", code, { mcp: true });
  await shop.server("s");
  const run = async (token) => (await shop.run("clear", {}, token)).content[0].text;
  assert.equal(await run(await shop.user("bob")), "null");
  assert.match(await run(await shop.userWith("ann", [{ operations: ["read"] }])), /may not delete/);
  assert.match(await run(), /"deleted": true/);
});

Deno.test("an entry's output schema holds for a plain result and for a whole one", async () => {
  await using shop = await startShop();
  const code = `const handler = ({ whole, length }) =>
    whole ? raisin.mcp.result({ content: [], structuredContent: { length } }) : { length };`;
  await shop.define("/f", code);
  await shop.server("s", { tools: [{ function: "/f", outputSchema: output_schema }] });
  for (const whole of [false, true]) {
    assert.deepEqual((await shop.run("f", { whole, length: 1 })).structuredContent, { length: 1 });
    assert.match((await shop.run("f", { whole, length: "1" })).content[0].text, /output schema/);
  }
});

Deno.test("a client on 2025-03-26 that is shown an output schema gets structured content", async () => {
  await using shop = await startShop();
  await shop.define("/echo", ECHO, { mcp: true, output_schema });
  await shop.server("s");
  const ask = async (method, params) =>
    (await shop.rpc("s", method, params, ADMIN_TOKEN, { "mcp-protocol-version": "2025-03-26" }))
      .body.result;
  assert.deepEqual((await ask("tools/list")).tools[0].outputSchema, output_schema);
  const result = await ask("tools/call", { name: "echo", arguments: { message: "hi" } });
  assert.deepEqual(result.structuredContent, JSON.parse(result.content[0].text));
});
