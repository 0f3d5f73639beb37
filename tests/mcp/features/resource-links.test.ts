import assert from "node:assert/strict";
import { modernClient, olderClient } from "../../support/clients.ts";
import { startGateway } from "../../support/connections.ts";
import {
  createCaller,
  createLink,
  LINK_TOOL,
  startFeatureRemote,
} from "../../support/feature-remotes.ts";

const callLink = (caller, uris, name = "crm__link") =>
  caller.request("tools/call", { name, arguments: { uris } });

for (const prefix of [true, false]) {
  Deno.test(`only its recipient reads a returned link, with prefix: ${prefix}`, async () => {
    await using remote = startFeatureRemote({ tools: [LINK_TOOL] });
    await using app = await startGateway();
    await app.connect("crm", remote);
    for (const slug of ["gate", "other"]) {
      await app.server(slug, { connections: [{ slug: "crm", prefix }] });
    }
    const [token, otherToken] = [await app.user("ann"), await app.user("bob")];
    const ann = createCaller(app, "gate", token);
    const [uriPrefix, name] = prefix ? ["currant://crm/", "crm__link"] : ["", "link"];
    const uri = `${uriPrefix}notes://public`;
    assert.equal(await ann.readText(uri), undefined);
    assert.deepEqual((await callLink(ann, ["notes://public"], name)).content, [createLink(uri)]);

    await app.restart();
    const { contents } = await ann.request("resources/read", { uri });
    assert.deepEqual(contents.map(({ uri }) => uri), [uri]);
    assert.equal(await ann.readText(`${uriPrefix}notes://secret`), undefined);
    assert.deepEqual([await ann.listUris(), await ann.listTemplates()], [[], []]);
    assert.equal(await createCaller(app, "gate", otherToken).readText(uri), undefined);
    assert.equal(await createCaller(app, "other", token).readText(uri), undefined);
    for (const restriction of [{ scopes: ["staff"] }, { deny: ["link"] }, { deny: ["notes:*"] }]) {
      await app.patch("mcp", "/gate", { connections: [{ slug: "crm", prefix, ...restriction }] });
      assert.equal(await ann.readText(uri), undefined);
    }
  });
}

Deno.test("links work from a prompt, a tools entry and for each anonymous session", async () => {
  const prompts = [{ name: "cite", content: createLink("notes://cited") }];
  await using remote = startFeatureRemote({ tools: [LINK_TOOL], prompts });
  await using app = await startGateway();
  await app.connect("crm", remote);
  await app.server("prompts", { connections: [{ slug: "crm", prompts: true }] });
  const admin = createCaller(app, "prompts");
  const { messages: [{ content }] } = await admin.request("prompts/get", { name: "crm__cite" });
  assert.match(await admin.readText(content.uri), /^notes:\/\/cited/);

  const url = await app.server("gate", { public: true, tools: [{ function: "/mcp/crm/link" }] });
  for (const connect of [olderClient, modernClient]) {
    await using client = await connect(url);
    await using other = await olderClient(url);
    const call = { name: "crm__link", arguments: { uris: ["notes://a", "notes://absent"] } };
    const [{ uri }, absent] = (await client.callTool(call)).content;
    assert.equal((await client.readResource({ uri })).contents[0].uri, uri);
    await assert.rejects(other.readResource({ uri }), /no resource/);
    await assert.rejects(client.readResource(absent), { data: { uri: absent.uri } });
  }
});

Deno.test("a web link keeps its URL, and a prefixed argument is restored", async () => {
  await using remote = startFeatureRemote({ tools: [LINK_TOOL] });
  await using app = await startGateway();
  await app.connect("crm", remote);
  await app.server("gate", { connections: ["crm"] });
  const admin = createCaller(app, "gate");
  const uris = ["https://docs.example/a", "currant://crm/notes://a", "currant://other/notes://a"];
  const { content, structuredContent } = await callLink(admin, uris);
  assert.deepEqual(structuredContent.uris, [uris[0], "notes://a", uris[2]]);
  assert.deepEqual(content.map(({ uri }) => uri), [uris[0], uris[1], `currant://crm/${uris[2]}`]);
  for (const [index, { uri }] of content.entries()) {
    assert.equal((await admin.readText(uri)).split(" ")[0], structuredContent.uris[index]);
  }
});

Deno.test("a link's resource of several megabytes passes unchanged", async () => {
  const text = 'é"\n'.repeat(500_000);
  const resources = [{ uri: "notes://large", name: "large", text }];
  await using remote = startFeatureRemote({ tools: [LINK_TOOL], resources });
  await using app = await startGateway();
  await app.connect("crm", remote);
  await app.server("gate", { connections: ["crm"] });
  const admin = createCaller(app, "gate");
  const { content: [{ uri }] } = await callLink(admin, ["notes://large"]);
  assert.ok(await admin.readText(uri) === text);
});
