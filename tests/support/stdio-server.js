/** A stateful stdio MCP server with a tool for each way of failing. The modes are `banner` and `strict`. */
import { spawn } from "node:child_process";
import {
  existsSync,
  readdirSync,
  readFileSync,
  renameSync,
  writeFileSync,
  writeSync,
} from "node:fs";
import process from "node:process";
import { createInterface } from "node:readline";

const [mode, modeArgument] = process.argv.slice(2);
const pending = () => new Promise(() => {});
const print = (text) => process.stdout.write(text);
const send = (message) => print(`${JSON.stringify({ jsonrpc: "2.0", ...message })}\n`);
const heldCalls = [];
let count = 0;

function attempt(operation) {
  try {
    return operation();
  } catch (error) {
    return { error: error.code };
  }
}

const TOOLS = {
  echo: (args) => args,
  count: () => ({ count: ++count }),
  describe: () => ({ cwd: process.cwd(), env: { ...process.env } }),
  /** Reversed, so that redaction does not match it. */
  reverse_variable: ({ name }) => ({ value: [...process.env[name] ?? ""].reverse().join("") }),
  read: ({ path }) => attempt(() => ({ text: readFileSync(path, "utf8") })),
  list: ({ path }) => attempt(() => ({ names: readdirSync(path) })),
  write: ({ path, text }) => attempt(() => writeFileSync(path, text) ?? {}),
  rename: ({ path, newPath }) => attempt(() => renameSync(path, newPath) ?? {}),
  log_environment() {
    for (const [name, value] of Object.entries(process.env)) console.error(`${name}=${value}`);
    return {};
  },
  log: ({ text }) => (process.stderr.write(text), {}),
  print: ({ text, hang }) => (print(text), hang ? pending() : {}),
  crash() {
    writeSync(2, "fatal: assertion failed\n");
    process.exit(3);
  },
  hang: pending,
  block: () => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0),
  hold: () => new Promise((resolve) => heldCalls.push(resolve)),
  release: () => (heldCalls.splice(0).forEach((resolve) => resolve({})), {}),
  large: ({ bytes }) => ({ text: "x".repeat(bytes) }),
  /** Starts descendants that ignore SIGTERM, one of them in a session of its own, and does so too. */
  resist_termination({ marker }) {
    const script = "trap '' TERM HUP; while :; do sleep 1; done";
    for (const detached of [false, true]) spawn("/bin/sh", ["-c", script, marker], { detached });
    process.on("SIGTERM", () => {});
    setInterval(() => {}, 1000);
    return {};
  },
};

const METHODS = {
  initialize: ({ protocolVersion }) => ({
    protocolVersion,
    capabilities: { tools: { listChanged: true } },
    serverInfo: { name: "stdio-fixture", version: "1.0.0" },
  }),
  ping: () => ({}),
  "tools/list": () => ({
    tools: Object.keys(TOOLS).map((name) => ({ name, inputSchema: { type: "object" } })),
  }),
  "tools/call": async ({ name, arguments: args }) => ({
    content: [{ type: "text", text: JSON.stringify(await TOOLS[name](args ?? {})) }],
  }),
};

if (mode === "banner") print("Fixture server v1 is ready\r\n\n");
// Like a launcher, it is slow only until it has written its cache file.
if (mode === "strict" && modeArgument && !existsSync(modeArgument)) {
  await new Promise((resolve) => setTimeout(resolve, 3200));
  writeFileSync(modeArgument, "");
}

createInterface({ input: process.stdin }).on("line", async (line) => {
  const { id, method, params } = JSON.parse(line);
  if (id === undefined) return;
  if (METHODS[method]) return send({ id, result: await METHODS[method](params) });
  if (mode === "strict") process.exit(1);
  send({ id, error: { code: -32601, message: "Method not found" } });
});
