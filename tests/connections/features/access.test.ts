import assert from "node:assert/strict";
import { entriesOf } from "../../support/audit.ts";
import { BRANCHES, onBranch } from "../../support/branches.ts";
import { startGateway } from "../../support/connections.ts";
import { createCaller, startFeatureRemote } from "../../support/feature-remotes.ts";
import { ACCOUNTS } from "../../support/people.ts";
import { ERAS } from "../../support/remotes.ts";

const ENTRY = { slug: "crm", prompts: true, resources: true };
const [PUBLIC, SECRET] = ["currant://crm/notes://public", "currant://crm/notes://secret"];
const TEMPLATE = "currant://crm/notes://{name}";
const KEY = "key-0123456789abcdef";
const GET_PROMPT = ["prompts/get", { name: "crm__greet" }];
const COMPLETE_TEMPLATE = [
  "completion/complete",
  { ref: { type: "ref/resource", uri: TEMPLATE }, argument: { name: "name", value: "" } },
];
const REQUESTS = [
  GET_PROMPT,
  ["resources/read", { uri: PUBLIC }],
  COMPLETE_TEMPLATE,
  ["completion/complete", {
    ...COMPLETE_TEMPLATE[1],
    ref: { type: "ref/prompt", name: "crm__greet" },
  }],
];

async function assertOffersAll(caller) {
  assert.deepEqual(await caller.listPrompts(), ["crm__greet"]);
  assert.deepEqual(await caller.listUris(), [PUBLIC, SECRET]);
  assert.deepEqual(await caller.listTemplates(), [TEMPLATE]);
  for (const request of REQUESTS) await caller.request(...request);
}

async function assertOffersNothing(caller, remote) {
  assert.deepEqual((await caller.send("prompts/list")).result?.prompts ?? [], []);
  assert.deepEqual([await caller.listUris(), await caller.listTemplates()], [[], []]);
  const requestCount = remote.requests.length;
  for (const request of REQUESTS) assert.equal((await caller.send(...request)).result, undefined);
  assert.equal(remote.requests.length, requestCount);
}

Deno.test("prompts and resources are off by default, and follow the entry's scopes", async () => {
  await using remote = startFeatureRemote();
  await using app = await startGateway();
  const crm = await app.connect("crm", remote);
  await app.server("plain", { connections: ["crm"] });
  await assertOffersNothing(createCaller(app, "plain"), remote);
  const { capabilities } = await createCaller(app, "plain").request("initialize");
  assert.deepEqual([capabilities.prompts, capabilities.completions], [undefined, undefined]);

  await app.server("gate", { connections: [{ ...ENTRY, scopes: ["ann-role"] }] });
  const [ann, bob] = [await app.userWith("ann", []), await app.user("bob")];
  await assertOffersAll(createCaller(app, "gate", ann));
  await assertOffersNothing(createCaller(app, "gate", bob), remote);
  const { status, headers } = await app.rpc("gate", ...GET_PROMPT, bob);
  assert.equal(status, 403);
  assert.match(headers.get("www-authenticate"), /insufficient_scope/);
  await crm.patch({ enabled: false });
  await assertOffersNothing(createCaller(app, "gate", ann), remote);
});

Deno.test("an anonymous caller needs allow_anonymous, and a branch needs its target's", async () => {
  await using remote = startFeatureRemote();
  await using app = await startGateway();
  const crm = await app.connect("crm", remote);
  await crm.ok("PUT", "/credential", { value: KEY });
  await crm.refresh();
  const open = { ...ENTRY, allow_anonymous: true };
  await app.server("gate", { public: true, connections: [open] });
  await app.ok("POST", BRANCHES, { name: "draft", allow: ["anonymous"] });
  const callers = [app, onBranch(app, "draft")].map((node) => createCaller(node, "gate", null));
  for (const caller of callers) await assertOffersAll(caller);
  for (
    const entry of [
      ENTRY,
      { ...open, scopes: ["staff"] },
      { ...open, prompts: false, resources: false },
    ]
  ) {
    await app.patch("mcp", "/gate", { connections: [entry] });
    for (const caller of callers) await assertOffersNothing(caller, remote);
  }
  await app.patch("mcp", "/gate", { connections: [{ ...open, deny: ["greet", "*secret"] }] });
  assert.deepEqual([await callers[1].listPrompts(), await callers[1].listUris()], [[], [PUBLIC]]);
  assert.equal(await callers[1].readText(SECRET), undefined);
});

Deno.test("allow and deny match prompt names, URIs and templates, however a URI is spelled", async () => {
  const prompts = [{ name: "greet" }, { name: "reset_all" }];
  await using remote = startFeatureRemote({ prompts });
  await using app = await startGateway();
  await app.connect("crm", remote);
  await app.server("gate", { connections: [{ ...ENTRY, deny: ["crm__reset_all", SECRET] }] });
  const caller = createCaller(app, "gate");
  assert.deepEqual([await caller.listPrompts(), await caller.listUris()], [["crm__greet"], [
    PUBLIC,
  ]]);
  assert.match(
    (await caller.send("prompts/get", { name: "crm__reset_all" })).error.message,
    /Unknown/,
  );
  for (const name of ["secret", "SECRET", "secre%74", "sec\tret", "secret?a", "a/%2e%2e/secret"]) {
    assert.equal(await caller.readText(`currant://crm/notes://${name}`), undefined, name);
  }
  remote.handlers["resources/read"] = () => ({
    contents: remote.resources.map(({ uri }) => ({ uri, text: "" })),
  });
  const { contents } = await caller.request("resources/read", { uri: "currant://crm/notes://" });
  assert.deepEqual(contents, [{ uri: PUBLIC, text: "" }]);
  remote.handlers = {};
  assert.deepEqual((await caller.request(...COMPLETE_TEMPLATE)).completion, { values: ["public"] });

  await app.patch("mcp", "/gate", { connections: [{ ...ENTRY, allow: ["echo"] }] });
  await assertOffersNothing(caller, remote);
  await app.patch("mcp", "/gate", { connections: [{ ...ENTRY, allow: ["file:///docs/{path}"] }] });
  assert.ok(await caller.readText("currant://crm/file:///docs/a.md"));
  for (const path of ["../other", "..%2Fother", "..\\other", "..\u0001"]) {
    assert.equal(await caller.readText(`currant://crm/file:///docs/${path}`), undefined, path);
  }
  assert.equal(await caller.readText("currant://crm/file:///other/a.md"), undefined);

  const deny = ["file:///drafts/*", "https://wiki.example/hr/*", "notes://team:/secret"];
  await app.patch("mcp", "/gate", { connections: [{ ...ENTRY, deny }] });
  assert.ok(await caller.readText("currant://crm/https://wiki.example/help"));
  for (
    const uri of [
      ...["file://localhost/drafts/a", "\u0001file:///drafts/a", "file:///drafts/a"],
      ...["https://wiki.example:443/hr/a", "https://ann@wiki.example/hr/a", "notes://@team/secret"],
    ]
  ) {
    assert.equal(await caller.readText(`currant://crm/${uri}`), undefined, uri);
  }
});

Deno.test("a resource of a remote without resources/read is not found", async () => {
  const rejectMethod = () => {
    throw Object.assign(new Error("Method not found"), { code: -32601 });
  };
  await using remote = startFeatureRemote({ handlers: { "resources/read": rejectMethod } });
  await using app = await startGateway();
  await app.connect("crm", remote);
  await app.server("gate", { connections: [ENTRY] });
  const { send } = createCaller(app, "gate");
  const { error: expected } = await send("resources/read", { uri: "notes://unknown" });
  const { error } = await send("resources/read", { uri: PUBLIC });
  assert.deepEqual([error.code, error.data], [expected.code, { uri: PUBLIC }]);
  assert.match(error.message, /no resource/);
});

for (const era of ERAS) {
  Deno.test(`requests to the ${era} remote use the caller's account, redacted and audited`, async () => {
    const prompts = [{ name: "greet", description: `Uses ${KEY}.` }];
    const handlers = {
      "resources/list": (_, authorization) => ({
        resources: [{ uri: "notes://public", name: authorization ?? "" }],
      }),
    };
    await using remote = startFeatureRemote({ era, prompts, handlers });
    await using app = await startGateway();
    const crm = await app.connect("crm", remote);
    await crm.ok("PUT", "/credential", { value: KEY });
    await crm.refresh();
    await app.server("gate", { connections: [ENTRY] });
    const token = await app.user("ann");
    const ann = createCaller(app, "gate", token);
    const sendAll = async () => {
      const requests = [["prompts/list"], ["resources/list"], ...REQUESTS.slice(0, 3)];
      return (await Array.fromAsync(requests, (request) => ann.send(...request))).map((body) =>
        JSON.stringify(body)
      );
    };
    for (const text of (await sendAll()).slice(0, 4)) assert.match(text, /\[credential\]/);
    assert.deepEqual(
      (await entriesOf(app, { user: "ann" })).map(({ name, target }) => `${name} ${target}`),
      ["prompts/get crm__greet", `resources/read ${PUBLIC}`, `completion/complete ${TEMPLATE}`],
    );

    await crm.patch({ identity: "user" });
    assert.deepEqual(await ann.listUris(), []);
    assert.match((await ann.send(...GET_PROMPT)).error.message, /auth_required/);
    await app.ok("PUT", `${ACCOUNTS}/crm/credential`, { value: "ann-key" }, token);
    for (const text of (await sendAll()).slice(1, 4)) assert.match(text, /Bearer ann-key/);
  });
}
