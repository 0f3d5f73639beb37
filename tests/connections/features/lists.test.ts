import assert from "node:assert/strict";
import { startGateway } from "../../support/connections.ts";
import { createCaller, startFeatureRemote } from "../../support/feature-remotes.ts";
import { remoteTool } from "../../support/remotes.ts";

const createEntry = (slug, more) => ({ slug, prompts: true, resources: true, ...more });
const createResource = (uri) => ({ uri, name: uri });

Deno.test("a hanging and a dead remote neither fail a gateway's lists nor empty them", async () => {
  await using app = await startGateway();
  const slugs = ["dead", "hanging", "live"];
  await using stack = new AsyncDisposableStack();
  const [dead, hanging, live] = await Array.fromAsync(slugs, async (slug) => {
    const remote = stack.use(startFeatureRemote({ resources: [createResource("a://1")] }));
    await app.connect(slug, remote);
    return remote;
  });
  await app.server("gate", { connections: slugs.map((slug) => createEntry(slug)) });
  await dead.stop();
  hanging.handlers["resources/list"] = () => new Promise(() => {});
  live.resources = [createResource("a://2")];

  const caller = createCaller(app, "gate");
  assert.deepEqual(await caller.listPrompts(), slugs.map((slug) => `${slug}__greet`));
  assert.equal((await caller.listTemplates()).length, 3);
  assert.deepEqual(await caller.listUris(), [
    "currant://dead/a://1",
    "currant://hanging/a://1",
    "currant://live/a://2",
  ]);
  assert.equal((await app.connection("hanging").view()).health.status, "healthy");
  assert.match(
    (await caller.send("prompts/get", { name: "dead__greet" })).error.message,
    /transient/,
  );
});

Deno.test("with prefix: false, names are exact and each URI reaches its own remote", async () => {
  await using notes = startFeatureRemote({ tools: [remoteTool("Get_Note.v2")] });
  await using files = startFeatureRemote({
    prompts: [],
    resources: [createResource("notes://public-file")],
    templates: [{ uriTemplate: "file:///{+path}", name: "file" }],
  });
  await using app = await startGateway();
  await app.connect("notes", notes);
  await app.connect("files", files);
  const connections = ["notes", "files"].map((slug) => createEntry(slug, { prefix: false }));
  await app.server("gate", { connections });
  const caller = createCaller(app, "gate");
  assert.deepEqual(await app.toolNames("gate"), ["Get_Note.v2", "echo"]);
  assert.equal((await app.call("gate", "Get_Note.v2", {})).name, "Get_Note.v2");
  assert.deepEqual(await caller.listPrompts(), ["greet"]);
  for (
    const [uri, remote] of [
      ["notes://public", notes],
      ["notes://public-file", files],
      ["notes://public-note", notes],
      ["file:///a/b", files],
    ]
  ) {
    await caller.request("resources/read", { uri });
    assert.equal(remote.requests.at(-1).params.uri, uri);
  }
  assert.equal(await caller.readText("unknown://a"), undefined);
});

Deno.test("a clash of unprefixed names fails the server's load, until it is denied", async () => {
  await using remote = startFeatureRemote({ tools: [remoteTool("get_node")] });
  await using app = await startGateway();
  for (const slug of ["a", "b"]) await app.connect(slug, remote);
  await app.server("gate");
  const load = async (properties) => {
    await app.patch("mcp", "/gate", properties);
    return (await app.rpc("gate", "tools/list")).body.error?.message;
  };
  const deny = [];
  for (
    const [type, name] of [["tool", "get_node"], ["prompt", "greet"], [
      "resource",
      "notes://public",
    ]]
  ) {
    const connections = [
      createEntry("a", { prefix: false }),
      createEntry("b", { prefix: false, deny }),
    ];
    assert.match(
      await load({ connections }),
      RegExp(`failed to load.*"a".*"b".*${type} "${name}"`),
    );
    deny.push(name);
  }
  const first = createEntry("a", { prefix: false });
  assert.equal(await load({ connections: [first, createEntry("b")] }), undefined);
  const data = { workspaces: ["products"], operations: ["get_node"] };
  assert.match(await load({ connections: [first], data }), /the server itself.*"get_node"/);
});
