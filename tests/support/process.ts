import { execFileSync } from "node:child_process";
import { fileURLToPath } from "node:url";
import { ADMIN_TOKEN, clientOf, MASTER_KEY, REPO } from "./currant.ts";

const CURRANT = fileURLToPath(new URL("../../bin/currant", import.meta.url));

/** Starts `currant WORDS`. `ended` gives `{ code, stdout, stderr }`; `stderr()`, that so far. */
export function spawnCli(words, { env, input = "", cwd } = {}) {
  const child = new Deno.Command(CURRANT, {
    args: words,
    cwd,
    env: { NO_COLOR: "1", CURRANT_ADMIN_TOKEN: ADMIN_TOKEN, ...env },
    stdin: "piped",
    stdout: "piped",
    stderr: "piped",
  }).spawn();
  const printed = { stdout: "", stderr: "" };
  const collect = async (name) => {
    for await (const text of child[name].pipeThrough(new TextDecoderStream())) {
      printed[name] += text;
    }
  };
  const fed = new Blob([input]).stream().pipeTo(child.stdin);
  const ended = Promise.all([child.status, fed, collect("stdout"), collect("stderr")])
    .then(([{ code }]) => ({ code, ...printed }));
  return { pid: child.pid, ended, stderr: () => printed.stderr };
}

/**
 * Runs `currant serve` on a free loopback port, and resolves once it is ready. `store` is a data
 * folder or a PostgreSQL URL.
 */
export async function spawnServe(store, args = [], env = {}, { command = CURRANT, cwd } = {}) {
  const shared = store.startsWith("postgres://");
  if (shared) env = { CURRANT_DATABASE_URL: store, CURRANT_MASTER_KEY: MASTER_KEY, ...env };
  const child = new Deno.Command(command, {
    cwd,
    args: [
      ...["serve", "--port", "0", ...(shared ? [] : ["--data", store]), "--repo", REPO, ...args],
    ],
    env: { NO_COLOR: "1", CURRANT_ADMIN_TOKEN: ADMIN_TOKEN, ...env },
    stdin: "null",
    stdout: "piped",
    stderr: "piped",
  }).spawn();
  const listening = Promise.withResolvers();
  let [output, url] = ["", undefined];
  const collect = async (stream) => {
    for await (const text of stream.pipeThrough(new TextDecoderStream())) {
      output += text;
      url ??= /listening on (\S+)\n/.exec(output)?.[1];
      if (url) listening.resolve(url);
    }
  };
  const ended = Promise.all([child.status, collect(child.stdout), collect(child.stderr)]);
  let running = true;
  child.status.then(() => running = false);
  ended.then(([{ code }]) => listening.reject(new Error(`serve exited with ${code}: ${output}`)));

  /** Resolves with the exit status. */
  async function kill(signal = "SIGKILL") {
    if (running) child.kill(signal);
    running = false;
    return (await ended)[0];
  }

  const client = clientOf(await listening.promise);
  return {
    ...client,
    pid: child.pid,
    kill,
    output: () => output,
    [Symbol.asyncDispose]: () => kill(),
  };
}

/** A limit on the size of files fails a write as a full disk does, and needs no root. */
export function limitFiles({ pid }, bytes) {
  execFileSync("prlimit", [`--pid=${pid}`, `--fsize=${bytes}:`]);
}
