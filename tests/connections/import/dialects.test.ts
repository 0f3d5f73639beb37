import assert from "node:assert/strict";
import { parse as parseToml } from "smol-toml";
import { planImport } from "../../../src/connections/import/importer.ts";

const url = "https://mcp.example.com/mcp";
const headers = { Authorization: "Bearer k" };
const VALUES = {
  KEY: "k",
  BEARER: "Bearer k",
  "file:key.txt": "k",
  userHome: "/home/ann",
  workspaceFolder: "/src/app",
};

const plan = (file) =>
  planImport(typeof file === "string" ? file : JSON.stringify(file), (name) => VALUES[name]);
const planEntry = async (entry) => (await plan({ mcpServers: { a: entry } }))[0];
const planCommandLine = (line, env) => planEntry({ command: line.replace("URL", url), env });
const readTable = ({ table }) => JSON.parse(JSON.stringify(parseToml(table.toml).commands.a));

function assertRemote({ draft, reason }, label) {
  assert.deepEqual(
    [reason, draft?.settings.url, draft?.settings.enabled, draft?.credential],
    [undefined, url, true, { value: "k" }],
    label,
  );
}

const REMOTE_FILES = {
  "Claude Code over SSE": { mcpServers: { a: { type: "sse", url, headers } } },
  "Windsurf": {
    mcpServers: { a: { serverUrl: url, headers: { Authorization: "Bearer ${file:key.txt}" } } },
  },
  "Cline": { mcpServers: { a: { type: "streamableHttp", url, headers, autoApprove: [] } } },
  "older Cline": { mcpServers: { a: { transportType: "sse", url, headers, timeout: 60 } } },
  "a transport object": { mcpServers: { a: { transport: { type: "http", url, headers } } } },
  "Zed": { theme: "One", context_servers: { a: { source: "custom", url, headers } } },
  "Gemini CLI": {
    mcp: { allowed: ["a"] },
    mcpServers: {
      a: {
        httpUrl: url,
        url: `${url}/sse`,
        headers: { Authorization: "Bearer $KEY" },
        trust: true,
      },
    },
  },
  "opencode": {
    mcp: {
      a: { type: "remote", url, oauth: false, headers: { Authorization: "Bearer {env:KEY}" } },
    },
  },
  "Codex with a token": `# Mine\nmodel = "m"\n[mcp_servers.a]\nurl = "${url}"\nrequired = true
    bearer_token_env_var = "KEY"\n[mcp_servers.a.tools.drop]\napproval_mode = "prompt"
    [projects."/src/app"]\ntrust_level = "trusted"`,
  "Codex with headers": `[mcp_servers.a]\nurl = "${url}"\nhttp_headers = { Authorization = "no" }
    env_http_headers = { Authorization = "BEARER", X-Optional = "UNSET" }`,
  "Goose": `GOOSE_MODEL: m\nextensions:\n  a:\n    type: streamable_http\n    uri: ${url}
    enabled: true\n    available_tools: []\n    headers:\n      Authorization: Bearer \${KEY}`,
  "Continue": `name: Mine\nmcpServers:\n  - name: a\n    type: streamable-http\n    url: ${url}
    requestOptions:\n      headers:\n        Authorization: Bearer \${{ secrets.KEY }}`,
  "Continue with apiKey": `mcpServers:\n  - name: a\n    url: ${url}\n    apiKey: k`,
};

Deno.test("each client's way of naming a remote gives the same connection", async () => {
  for (const [client, file] of Object.entries(REMOTE_FILES)) {
    const [planned, ...others] = await plan(file);
    assertRemote(planned, client);
    assert.deepEqual([planned.draft.settings.slug, others], ["a", []], client);
  }
});

Deno.test("each bridge's way of naming a remote gives the same connection", async () => {
  const lines = [
    `npx -y supergateway --streamableHttp URL --header "Authorization: Bearer k"`,
    `npx supergateway@4 --sse=URL --oauth2Bearer k --logLevel none`,
    `bunx supergateway --header "Accept: x" "Authorization: Bearer k" --streamable-http URL`,
    `docker run -i --rm supercorp/supergateway:latest --sse URL --oauth2Bearer k`,
    `mcp-proxy --transport streamablehttp -H Authorization "Bearer k" URL`,
    `uvx --from mcp-proxy==0.8 mcp-proxy URL --headers Authorization 'Bearer k'`,
    `npx -p mcp-remote@latest mcp-remote URL --transport sse-only --header "Authorization: Bearer k"`,
  ];
  for (const line of lines) assertRemote(await planCommandLine(line), line);
  assertRemote(await planCommandLine("/usr/bin/mcp-proxy URL", { API_ACCESS_TOKEN: "k" }));
  assert.equal((await planCommandLine("uvx fastmcp run URL")).draft.settings.url, url);
});

Deno.test("a bridge that does more than a connection can stays a command", async () => {
  const lines = [
    "npx mcp-remote URL --header-command get-token",
    "npx mcp-remote URL --client-credentials",
    "npx supergateway --sse URL --toolPrefix x_",
    `npx supergateway --stdio "uvx mcp-server-git"`,
    "mcp-proxy --port 8080 -- server URL",
    "fastmcp run server.py",
    "ssh build-host npx mcp-remote URL",
    "docker run -i supercorp/supergateway --sse http://host.docker.internal:3000/sse",
  ];
  for (const line of lines) {
    assert.equal((await planCommandLine(line)).draft.settings.transport, "stdio", line);
  }
});

Deno.test("each client's and bridge's restrictions carry over", async () => {
  const cases = [
    [`[mcp_servers.a]\nurl = "${url}"\nenabled_tools = ["x"]\ndisabled_tools = ["y"]`, ["x"], [
      "y",
    ]],
    [`extensions:\n  a: { uri: "${url}", available_tools: [x] }`, ["x"], []],
    [{ a: { command: `supergateway --sse ${url} --tools x y --tools z` } }, ["x", "y", "z"], []],
    [{ a: { command: `supergateway --sse ${url} --tools` } }, [], ["*"]],
    [{ a: { command: `supergateway --sse ${url} --tools x`, includeTools: ["y"] } }, [], ["*"]],
  ];
  for (const [file, allow, deny] of cases) {
    assert.deepEqual((await plan(file))[0].draft.settings.tool_filter, { allow, deny });
  }
  for (const mcp of [{ allowed: ["b"] }, { excluded: ["a"] }]) {
    const entries = await plan({ mcp, mcpServers: { a: { url }, b: { url } } });
    assert.deepEqual(entries.map(({ draft }) => draft.settings.enabled), [false, true]);
  }
});

Deno.test("each client's way of naming a command gives the same table", async () => {
  const [args, env] = [["-y", "server", "0123"], { LOG_LEVEL: "warn" }];
  const files = [
    { mcpServers: { a: { command: "npx", args, env } } },
    { mcpServers: { a: { command: "npx -y server 0123", env } } },
    { mcpServers: { a: { command: "cmd", args: ["/c", "npx", ...args], env } } },
    { context_servers: { a: { command: { path: "npx", args, env }, settings: {} } } },
    { mcp: { a: { type: "local", command: ["npx", ...args], environment: env } } },
    `[mcp_servers.a]\ncommand = "npx"\nargs = ${JSON.stringify(args)}\nenv.LOG_LEVEL = "warn"`,
    "extensions:\n  a: { type: stdio, cmd: npx, args: [-y, server, 0123], envs: { LOG_LEVEL: warn } }",
  ];
  for (const file of files) {
    assert.deepEqual(readTable((await plan(file))[0]), { run: ["npx", ...args], env });
  }
});

Deno.test("a table has absolute paths, and keeps what is no secret", async () => {
  const args = [
    "@modelcontextprotocol/server-filesystem@2026.8.31",
    "ghcr.io/github/github-mcp-server",
    "--root=~/docs",
    "dist/main.js",
    "-e",
    "API_KEY",
    "--read-only",
  ];
  const planned = await planEntry({ command: "/opt/My App/bin/node", args, env: { URL: url } });
  assert.deepEqual(readTable(planned), {
    run: ["/opt/My App/bin/node", ...args.with(2, "--root=/home/ann/docs")],
    cwd: "/src/app",
    env: { URL: url },
  });
  assert.deepEqual(planned.table.notes, []);
});

Deno.test("a table holds no secret, wherever the entry has it", async () => {
  const argumentLists = [
    ["--api-key", "hush"],
    ["--token=hush"],
    ["-e", "API_KEY=hush"],
    ["--header", "Authorization: Bearer hush"],
    ["--header", "X-Api-Key:hush"],
    ["postgres://ann:hush@db/shop"],
    ["postgres://ann:a/hush#@db/shop"],
    ["--dsn=https://hush@db/shop?key=hush"],
    ["Server=db;Password=hush;"],
    ["--config", '{"id":"hush"}'],
    ["sk-hush-8f3k2j9d0s"],
    ["-c", "server --password hush"],
    ["-c", "psql postgres://ann:hush@db/shop"],
    ["${SECRET:-hush}"],
  ];
  const entries = [
    ...argumentLists.map((args) => ({ command: "server", args })),
    ...[{ DB: "hush" }, { DB: "mysql://ann:hush@db" }, { A_TOKEN: "a", B_TOKEN: "/hush" }]
      .map((env) => ({ command: "server", env })),
  ];
  for (const entry of entries) {
    const { table } = await planEntry(entry);
    assert.doesNotMatch(table.toml, /hush/);
    assert.match(table.notes[0], /Replace each REDACTED/, table.toml);
  }
});
