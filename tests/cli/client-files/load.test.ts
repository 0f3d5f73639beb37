import assert from "node:assert/strict";
import { join } from "node:path";
import { loadClientFiles } from "../../../cli/client-files/load.ts";
import { getProjectDirectory, isUserFile } from "../../../cli/client-files/values.ts";
import { createGatewayProject } from "../../support/client-files.ts";

const HOME = Deno.env.get("HOME");

Deno.test("a file's project is the directory above a client's own, or the home directory", () => {
  const cases = [
    [`${HOME}/.cursor/mcp.json`, HOME, true],
    [`${HOME}/.claude.json`, HOME, true],
    [`${HOME}/.config/Code/User/mcp.json`, HOME, true],
    [`${HOME}/Library/Application Support/Claude/claude_desktop_config.json`, HOME, true],
    [`${HOME}/app/.vscode/mcp.json`, `${HOME}/app`, false],
    [`${HOME}/.worktrees/app/.mcp.json`, `${HOME}/.worktrees/app`, false],
    ["/etc/currant/mcp.json", "/etc/currant", false],
  ];
  for (const [file, ...expected] of cases) {
    assert.deepEqual([getProjectDirectory(file), isUserFile(file)], expected, file);
  }
});

Deno.test("a command gets its paths, placeholders and envFile resolved", async () => {
  await using project = await createGatewayProject();
  const { directory } = project;
  project.writeFile(".env", 'A=file\nexport B="from file" # comment\n');
  project.writeEntries({
    paths: { command: "~/bin/server", args: ["${workspaceFolder}${/}data", "$HOME/x"], cwd: "src" },
    variables: {
      command: "sh",
      args: ["-c", "server ${A}", "${UNSET:-default}"],
      env: { A: "${env:HOME}", EMPTY: "", PORT: 80 },
      env_vars: ["UNSET", "HOME"],
      envFile: ".env",
    },
    reserved: { command: "server" },
    unreadable: { command: "server", envFile: "absent.env" },
  });
  const { commands, entries } = await loadClientFiles({
    paths: [project.file],
    reservedNames: ["reserved"],
  });
  assert.deepEqual([...commands].map(([name, { run, env, cwd }]) => [name, run, env, cwd]), [
    ["paths", [`${HOME}/bin/server`, `${directory}/data`, `${HOME}/x`], {}, join(directory, "src")],
    [
      "variables",
      ["sh", "-c", "server ${A}", "default"],
      { A: HOME, B: "from file", HOME, EMPTY: "", PORT: "80" },
      directory,
    ],
    ["reserved-2", ["server"], {}, directory],
  ]);
  assert.match(entries[3].reason, /^Cannot read .*absent.env: No such file/);
});

Deno.test("files share a connection only for entries that run the same thing", async () => {
  await using project = await createGatewayProject();
  const entries = { remote: { url: "https://mcp.example.com" }, local: { command: "./server" } };
  const paths = ["a/.mcp.json", "b/.mcp.json"].map((path) => project.writeEntries(entries, path));
  const loaded = await loadClientFiles({ paths, reservedNames: [] });
  assert.deepEqual(loaded.entries.map(({ draft, reason }) => draft?.settings.slug ?? reason), [
    "remote",
    "local",
    "It is the same as an earlier entry.",
    "local-2",
  ]);
});
