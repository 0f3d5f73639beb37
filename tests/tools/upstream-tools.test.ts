import assert from "node:assert/strict";
import { createServer } from "@modelcontextprotocol/server-everything/dist/server/index.js";
import { WebStandardStreamableHTTPServerTransport } from "@modelcontextprotocol/sdk/server/webStandardStreamableHttp.js";
import { modernClient, olderClient } from "../support/clients.ts";
import { assertRefused, startGateway } from "../support/connections.ts";
import { ADMIN_TOKEN, until } from "../support/currant.ts";
import { aborted, ERAS, remoteTool, startRemote, textResult } from "../support/remotes.ts";
import { modernFetch } from "../support/streams.ts";

const CLIENTS = { modern: modernClient, older: olderClient };

/** The two SDK lines take a call's options in different places. */
const callWith = (era, client, params, options) =>
  era === "modern" ? client.callTool(params, options) : client.callTool(params, undefined, options);

const answering = (name, result) => remoteTool(name, { run: () => result });

for (const [near, far] of ERAS.flatMap((near) => ERAS.map((far) => [near, far]))) {
  Deno.test(`${near} client, ${far} remote: definitions, results, progress and cancellation pass through`, async () => {
    const inputSchema = {
      $schema: "http://json-schema.org/draft-07/schema#",
      type: "object",
      required: ["n"],
      properties: { n: { $ref: "#/definitions/n" } },
      definitions: { n: { type: "number" } },
    };
    const whole = {
      content: [{ type: "image", data: "AAAA", mimeType: "image/png" }],
      structuredContent: { n: 1 },
      _meta: { trace: "t" },
    };
    const hang = { started: 0, stopped: 0 };
    await using remote = startRemote({
      era: far,
      tools: [
        remoteTool("echo", { inputSchema, title: "Echo", annotations: { readOnlyHint: true } }),
        answering("fail", { ...textResult("No such row"), isError: true }),
        remoteTool("hang", {
          run: (
            _,
            { signal },
          ) => (hang.started++, aborted(signal).then(() => textResult(`${++hang.stopped}`))),
        }),
        remoteTool("work", {
          async run(_, { params: { _meta: { progressToken } }, notify }) {
            await notify({
              method: "notifications/progress",
              params: { progressToken, progress: 1, total: 2 },
            });
            await until(() => heard.length);
            return whole;
          },
        }),
      ],
    });
    await using app = await startGateway();
    const crm = await app.connect("crm", remote);
    const url = await app.server("hub", {
      connections: ["crm"],
      tools: [{ function: "/mcp/crm/echo", name: "say" }],
    });
    await using client = await CLIENTS[near](url, ADMIN_TOKEN);
    const { tools } = await client.listTools();
    assert.deepEqual(tools.map(({ name }) => name), [
      "crm__echo",
      "crm__fail",
      "crm__hang",
      "crm__work",
      "say",
    ]);
    assert.deepEqual([tools[0].title, tools[0].inputSchema, tools[0].annotations], [
      "Echo",
      inputSchema,
      { readOnlyHint: true },
    ]);
    for (const name of ["crm__echo", "say"]) {
      const { content } = await client.callTool({ name, arguments: { n: "7", extra: null } });
      assert.deepEqual(content, textResult('{"n":7,"extra":null}').content);
    }
    const failed = await client.callTool({ name: "crm__fail" });
    assert.deepEqual([failed.isError, failed.content[0].text], [true, "No such row"]);

    const heard = [];
    const result = await callWith(near, client, { name: "crm__work" }, {
      onprogress: ({ progress, total }) => heard.push([progress, total]),
    });
    assert.deepEqual([heard, result.content, result.structuredContent, result._meta.trace], [
      [[1, 2]],
      whole.content,
      { n: 1 },
      "t",
    ]);

    const caller = new AbortController();
    const call = callWith(near, client, { name: "crm__hang" }, { signal: caller.signal });
    await until(() => hang.started);
    caller.abort();
    await assert.rejects(call);
    await until(() => hang.stopped, "the remote to stop");
    const { state } = await crm.view();
    assert.deepEqual([hang.started, state.health, state.probe], [1, "healthy", "resting"]);
  });
}

Deno.test("an input-required round reaches a modern client, and is a clear error for one that cannot answer", async () => {
  const params = {
    message: "Which?",
    requestedSchema: { type: "object", properties: { pick: { type: "string" } } },
  };
  const run = (_, { sdk: { mcpReq } }) =>
    mcpReq.inputResponses ? textResult(mcpReq.inputResponses.which.content.pick) : {
      resultType: "input_required",
      inputRequests: { which: { method: "elicitation/create", params } },
      requestState: "round 1",
    };
  await using remote = startRemote({ tools: [remoteTool("ask", { run })] });
  await using app = await startGateway();
  await app.connect("crm", remote);
  const url = await app.server("hub", { connections: ["crm"] });
  const capabilities = { elicitation: { form: {} } };
  await using client = await modernClient(url, ADMIN_TOKEN, { capabilities });
  client.setRequestHandler(
    "elicitation/create",
    () => ({ action: "accept", content: { pick: "red" } }),
  );
  assert.equal((await client.callTool({ name: "crm__ask" })).content[0].text, "red");
  assert.deepEqual(
    remote.received("tools/call").map(({ message }) => message.params.requestState),
    [undefined, "round 1"],
  );

  const unable = await (await modernFetch(url, ADMIN_TOKEN, "tools/call", { name: "crm__ask" }))
    .json();
  assert.equal(unable.error.code, -32021);
  await using older = await olderClient(url, ADMIN_TOKEN, { capabilities });
  const { isError, content } = await older.callTool({ name: "crm__ask" });
  assert.ok(isError);
  assert.match(content[0].text, /request for input failed: Method not found/);
  assert.match((await app.invoke("crm__ask", {})).error, /input|capabilit/);
});

for (const era of ERAS) {
  Deno.test(`a function and REST invoke get the plain value of a proxy (${era})`, async () => {
    const two = [...textResult("a").content, ...textResult("b").content];
    await using remote = startRemote({
      era,
      tools: [
        answering("structured", { ...textResult("ignored"), structuredContent: { n: 1 } }),
        answering("json", textResult("[1]")),
        answering("text", textResult("hello")),
        answering("blocks", { content: two }),
        answering("fail", { ...textResult("No such row"), isError: true }),
      ],
    });
    await using app = await startGateway();
    await app.connect("crm", remote);
    await app.add("functions", "/relay", "raisin:Function", {});
    await app.upload(
      "functions",
      "/relay/index.js",
      "export const handler = ({ name }) => raisin.functions.call(`/mcp/crm/${name}`, {});",
    );
    const values = { structured: { n: 1 }, json: [1], text: "hello", blocks: { content: two } };
    for (
      const invoke of [
        (name) => app.invoke(`crm__${name}`),
        (name) => app.invoke("relay", { name }),
      ]
    ) {
      for (const [name, value] of Object.entries(values)) {
        assert.deepEqual((await invoke(name)).result, value);
      }
      assert.match((await invoke("fail")).error, /No such row/);
    }
    const ann = await app.userWith("ann", [{ workspace: "functions", operations: ["read"] }]);
    assertRefused(await app.request("POST", "/api/functions/shop/crm__text/invoke", {}, ann), 403);
  });
}

Deno.test("a server's allow, deny and scopes narrow what it re-exports, and disabling ends it all", async () => {
  await using remote = startRemote({ tools: ["a", "b", "c"].map((name) => remoteTool(name)) });
  await using app = await startGateway();
  const crm = await app.connect("crm", remote);
  await app.server("hub", {
    connections: [{ slug: "crm", allow: ["a", "b"], deny: ["b"], scopes: ["ops"] }, "absent"],
  });
  await app.role("ops", []);
  const [ann, sam] = [await app.user("ann", { roles: ["ops"] }), await app.user("sam")];
  assert.deepEqual([await app.toolNames("hub", ann), await app.toolNames("hub", sam)], [
    ["crm__a"],
    [],
  ]);
  for (const [name, token] of [["crm__a", sam], ["crm__b", ann], ["crm__c", ann]]) {
    assert.equal((await app.rpc("hub", "tools/call", { name }, token)).body.result, undefined);
  }
  await crm.patch({ enabled: false });
  assert.deepEqual(await app.toolNames("hub", ann), []);
  assert.match((await app.invoke("crm__a")).error, /"crm" is switched off/);
  assert.deepEqual(remote.received("tools/call"), []);
});

Deno.test("a server that lists a proxy serves its other tools until that one is discovered", async () => {
  await using remote = startRemote();
  await using app = await startGateway();
  const crm = await app.save("crm", remote, { enabled: false });
  await app.server("hub", {
    data: { workspaces: ["products"], operations: ["get_node"] },
    tools: [{ function: "/mcp/crm/echo" }],
  });
  assert.deepEqual(await app.toolNames("hub"), ["get_node"]);
  await crm.patch({ enabled: true });
  await crm.hasTools(1);
  assert.deepEqual(await app.toolNames("hub"), ["crm__echo", "get_node"]);
});

Deno.test("a remote's readOnlyHint admits a read-only caller only once it is trusted", async () => {
  await using remote = startRemote({
    tools: [remoteTool("look", { annotations: { readOnlyHint: true } }), remoteTool("edit")],
  });
  await using app = await startGateway();
  const crm = await app.connect("crm", remote);
  const admin = await app.currant.access.authenticate(`Bearer ${ADMIN_TOKEN}`, "shop");
  const context = {
    ref: { repo: "shop", branch: "main" },
    principal: { ...admin, readOnly: true },
    trail: { origin: { audit: app.currant.audit } },
  };
  const run = (name) =>
    app.currant.pipeline.invoke(context, `/mcp/crm/${name}`, {})
      .catch(({ message }) => ({ error: message }));
  assert.match((await run("look")).error, /read-only/);
  await crm.patch({ trust_annotations: true });
  assert.equal((await run("look")).kind, "result");
  assert.match((await run("edit")).error, /read-only/);
});

/** Its own entry point listens on every interface, so it is served from here. */
async function startEverything() {
  const { server, cleanup } = createServer();
  const transport = new WebStandardStreamableHTTPServerTransport({
    sessionIdGenerator: () => crypto.randomUUID(),
  });
  await server.connect(transport);
  const listener = Deno.serve(
    { hostname: "127.0.0.1", port: 0, onListen() {} },
    (request) => transport.handleRequest(request),
  );
  return {
    url: `http://127.0.0.1:${listener.addr.port}/mcp`,
    async [Symbol.asyncDispose]() {
      cleanup(transport.sessionId);
      await server.close();
      await listener.shutdown();
    },
  };
}

Deno.test("the reference everything server works through Currant, for clients of both eras", async () => {
  await using remote = await startEverything();
  await using app = await startGateway();
  const all = await app.connect("all", remote, {
    session: "shared",
    refresh_policy: { notifications: true },
  });
  await all.reaches({ listening: "listening" });
  assert.equal((await all.listing()).skipped, undefined);
  const url = await app.server("hub", { connections: ["all"] });
  for (const era of ERAS) {
    await using client = await CLIENTS[era](url, ADMIN_TOKEN);
    assert.ok((await client.listTools()).tools.length > 10);
    const call = (name, args, options) =>
      callWith(era, client, { name: `all__${name}`, arguments: args }, options);
    assert.match((await call("get-sum", { a: 2, b: 3 })).content[0].text, /5/);
    assert.ok((await call("get-sum", { a: "two" })).isError);
    assert.ok((await call("get-tiny-image", {})).content.some(({ type }) => type === "image"));
    assert.equal(
      typeof (await call("get-structured-content", { location: "Chicago" })).structuredContent
        .temperature,
      "number",
    );
    const heard = [];
    await call("trigger-long-running-operation", { duration: 0.2, steps: 2 }, {
      onprogress: ({ progress }) => heard.push(progress),
    });
    assert.equal(heard[0], 1);
  }
});

Deno.test("a call to a remote that accepts only one session names the setting that allows it", async () => {
  await using remote = await startEverything();
  await using app = await startGateway();
  await app.connect("all", remote);
  assert.match((await app.invoke("all__get-sum", { a: 2, b: 3 })).error, /`session: shared`/);
});
