import assert from "node:assert/strict";
import { planImport } from "../../../src/connections/import/importer.ts";

const url = "https://mcp.example.com/mcp";
const plan = (file, values = {}) =>
  planImport(typeof file === "string" ? file : JSON.stringify(file), (name) => values[name]);
const planEntry = async (entry, values, rest) =>
  (await plan({ mcpServers: { a: entry }, ...rest }, values))[0];
const planDraft = async (...args) => (await planEntry(...args)).draft;
const planSlugs = async (file) =>
  (await plan(file)).map(({ draft, reason }) => draft?.settings.slug ?? reason);

Deno.test("servers are found wherever a client keeps them", async () => {
  const servers = { a: { url } };
  const files = [
    { mcpServers: servers },
    { MCPServers: { a: { URL: url, Type: "Streamable-HTTP" } } },
    { servers, inputs: [] },
    { "editor.tabSize": 2, mcp: { servers } },
    { "mcp.servers": servers },
    { settings: { mcp: { servers } } },
    { customizations: { vscode: { mcp: { servers } } } },
    { projects: { "/src/one": { mcpServers: servers }, "/src/two": { history: [] } } },
    servers,
    `\ufeff// Mine\r\n{"servers": {/* one */ "a": {"url": "${url}",},},}\r\n`,
  ];
  for (const file of files) {
    assert.deepEqual(
      (await plan(file)).map(({ draft }) => draft.settings.url),
      [url],
      JSON.stringify(file),
    );
  }
});

Deno.test("a file that cannot be read is refused by place and cause, without its text", async () => {
  const faults = [
    ['{\n"servers": {"a": sk-secret}}', /invalid symbol at line 2, column 18\.$/],
    ["{“servers”: {}}", /curly quotes/],
    ["```json\n{}\n```", /Markdown fence/],
    [" ", /empty/],
    ['{"theme": "dark"}', /no "mcpServers"/],
    ["[mcp_servers.a]\nkey = sk-secret", /not TOML: [a-z ]+ at line 2, column 7\.$/],
    ["mcpServers:\n  a: sk-secret: 1", /not YAML: [a-z ]+ at line 2, column 6\.$/],
    ['{"servers": "a"}', /must be an object/],
    ["[".repeat(200_000), /too deeply/],
    [{ servers: { ...Array(1001).fill({ url }) } }, /more than 1000/],
  ];
  for (const [file, cause] of faults) await assert.rejects(() => plan(file), cause);
});

Deno.test("headers become a credential", async () => {
  const planCredential = async (headers) => (await planDraft({ url, headers })).credential;
  assert.deepEqual(await planCredential({ authorization: "bearer\u00a0k ", "Content-Type": "x" }), {
    value: "k",
  });
  assert.deepEqual(await planCredential({ Authorization: "Basic k", Empty: "" }), {
    value: "Basic k",
    static_auth: { scheme: "header", header_name: "Authorization" },
  });
  assert.deepEqual(await planCredential({ "X-Key": "k", "X-Org": 7 }), {
    value: '{"X-Key":"k","X-Org":"7"}',
    static_auth: { scheme: "headers" },
  });
  assert.equal(await planCredential({ Accept: "application/json" }), undefined);
});

Deno.test("placeholders are filled once, from the given values or their defaults", async () => {
  const inputs = [{ id: "region", default: "eu" }];
  const values = { A: "$&${B}", B: "b", EMPTY: "", "input:id": "i" };
  const key = "${A} ${env:B} ${B:-no} ${C:-c} ${EMPTY:-e} ${C:-}${input:id} ${input:region} $B";
  assert.equal(
    (await planDraft({ url, headers: { key } }, values, { inputs })).credential.value,
    "$&${B} b b c e i eu $B",
  );
  assert.equal(
    (await planDraft({ url: "${BASE:-https://mcp.example.com}/mcp" })).settings.url,
    url,
  );
  assert.deepEqual(
    (await planEntry({ url: "${BASE}", headers: { key: "${input:k}${env:PATH}" } })).missing,
    [
      "BASE",
      "input:k",
      "PATH",
    ],
  );
});

Deno.test("an mcp-remote wrapper gives up its URL and headers", async () => {
  const header = ["--header", "Authorization:${AUTH}"];
  const wrappers = [
    {
      command: "npx",
      args: ["-y", "mcp-remote@latest", url, ...header],
      env: { AUTH: "Bearer k" },
    },
    {
      command: "cmd",
      args: ["/c", "npx", "mcp-remote", ...header, url],
      env: { AUTH: "Bearer ${env:K}" },
    },
    {
      command: "C:\\Program Files\\mcp-remote.cmd",
      args: [url, "9696", "--header=Authorization: Bearer k"],
    },
    {
      type: "stdio",
      command: `npx mcp-remote ${url} --debug --header "Authorization: Bearer \${K}"`,
    },
  ];
  for (const wrapper of wrappers) {
    const { settings, credential } = await planDraft(wrapper, { K: "k" });
    assert.deepEqual([settings.url, credential], [url, { value: "k" }]);
  }
});

Deno.test("what the client has switched off stays off", async () => {
  const planIgnoring = async (name) =>
    (await planDraft({ command: "mcp-remote", args: [url, "--ignore-tool", name] })).settings;
  assert.deepEqual([
    (await planIgnoring("drop")).enabled,
    (await planIgnoring("drop")).tool_filter.deny,
  ], [true, ["drop"]]);
  assert.deepEqual([
    (await planIgnoring("drop*")).enabled,
    (await planIgnoring("drop*")).tool_filter.deny,
  ], [true, ["drop*"]]);
  const planSettings = async (keys) => (await planDraft({ url, ...keys })).settings;
  const filtered = await planSettings({
    includeTools: ["get_*"],
    excludeTools: ["get_key"],
    timeout: 5,
  });
  assert.deepEqual(filtered.tool_filter, { allow: ["get_*"], deny: ["get_key"] });
  assert.equal(filtered.enabled, true);
  assert.deepEqual((await planSettings({ includeTools: [] })).tool_filter.deny, ["*"]);
  assert.equal((await planSettings({ alwaysAllow: ["get"], autoApprove: [] })).enabled, true);
  for (const keys of [{ allowedTools: ["get"] }, { readOnly: true }, { tools: ["get"] }]) {
    const { settings, notes } = await planDraft({ url, ...keys });
    assert.equal(settings.enabled, false);
    assert.match(notes.join(), /reads as a restriction/);
  }
  assert.equal((await planSettings({ tools: ["*"] })).enabled, true);
  assert.equal((await planDraft({ url, disabled: true })).settings.enabled, false);
  const project = { mcpServers: { a: { url } }, disabledMcpServers: ["a"] };
  assert.equal((await plan({ projects: { p: project } }))[0].draft.settings.enabled, false);
});

Deno.test("an entry that cannot be a connection says why, without its secret", async () => {
  const entries = [
    [{ command: "mcp-remote", args: [url, "--header", "hush"] }, /Name: value/],
    [{ command: "mcp-remote", args: [`${url}/\${KEY}`], env: { KEY: "hush" } }, /holds a secret/],
    [{ type: "ws", url }, /"ws"/],
    [{ url, headersHelper: "./token.sh" }, /headersHelper/],
    [{ url: "https://ann:hush@mcp.example.com" }, /password/],
    [{ url: "hush" }, /http or https/],
    [{ url, headers: { key: "hush\nhush" } }, /printable/],
    [{ url, headers: { "Bearer hush": "hush", b: "c" } }, /header names/],
    [{ url, headers: { Authorization: "Bearer " } }, /empty/],
    [{ url, headers: "hush" }, /headers/],
    ["hush", /not an object/],
    [{}, /neither/],
  ];
  for (const [entry, cause] of entries) {
    assert.match((await planEntry(entry)).reason, cause);
    assert.doesNotMatch((await planEntry(entry)).reason, /hush/);
  }
});

Deno.test("each name gets a slug of its own, which a missing value does not move", async () => {
  const servers = {
    "My API": { url, headers: { key: "${KEY}" } },
    "my_api": { url },
    "Café/Ünï": { url },
    "天気": { url },
    ["x".repeat(60)]: { url },
  };
  assert.deepEqual((await planSlugs({ servers })).slice(1), [
    "my-api-2",
    "cafe-uni",
    "server",
    "x".repeat(43),
  ]);
  const project = (url) => ({ mcpServers: { db: { url } } });
  assert.deepEqual(
    await planSlugs({ projects: { a: project(url), b: project(url), c: project(`${url}/2`) } }),
    ["db", "It is the same as an earlier entry.", "db-2"],
  );
  assert.deepEqual(
    await planSlugs(`{"servers": {"a": {"url": "${url}/old"}, "a": {"url": "${url}"}}}`),
    ["A later entry has the same name.", "a"],
  );
});
