import { setTimeout as sleep } from "node:timers/promises";
import { scratchFolder } from "./folders.ts";

export const HOST = "127.0.0.1";

const READY_WITHIN_MS = 60_000;
const POLL_MS = 5;
const KEPT_OUTPUT = 4000;

/** A server in a process of its own. Disposing of it stops the process. */
export interface Server extends AsyncDisposable {
  origin: string;
  pid: number;
  /** From the spawn to the first 200 on the readiness path. */
  readyMs: number;
}

export interface Launch {
  command(port: string): string[];
  readyPath: string;
  env?: Record<string, string>;
  /** For a program that exits when its standard input ends. */
  keepsStdinOpen?: boolean;
}

/** The command that runs one of this project's modules under Deno. */
export function denoRun(moduleUrl: string, ...args: string[]): string[] {
  const config = `${import.meta.dirname}/../../deno.json`;
  return [Deno.execPath(), "run", "-A", "--config", config, moduleUrl, ...args];
}

function freePort(): number {
  using listener = Deno.listen({ hostname: HOST, port: 0 });
  return listener.addr.port;
}

async function answers(url: string): Promise<boolean> {
  const response = await fetch(url, { signal: AbortSignal.timeout(READY_WITHIN_MS) })
    .catch(() => undefined);
  await response?.body?.cancel();
  return response?.status === 200;
}

/** Drains a stream, so that its writer never blocks, and gives the end of it. */
async function tailOf(stream: ReadableStream<Uint8Array<ArrayBuffer>>): Promise<string> {
  let tail = "";
  for await (const text of stream.pipeThrough(new TextDecoderStream())) {
    tail = (tail + text).slice(-KEPT_OUTPUT);
  }
  return tail;
}

/** The environment without Currant's settings, which could point a run at a real database. */
export function inheritedEnv(): Record<string, string> {
  const entries = Object.entries(Deno.env.toObject());
  return Object.fromEntries(entries.filter(([name]) => !name.startsWith("CURRANT_")));
}

export async function startServer(
  { command, readyPath, env, keepsStdinOpen }: Launch,
): Promise<Server> {
  const port = freePort();
  const origin = `http://${HOST}:${port}`;
  const [program, ...args] = command(String(port));
  // An empty working folder, so that no configuration file is picked up.
  const cwd = scratchFolder();
  const startedAt = performance.now();
  const child = new Deno.Command(program, {
    args,
    cwd,
    clearEnv: true,
    env: { ...inheritedEnv(), ...env },
    stdin: keepsStdinOpen ? "piped" : "null",
    stdout: "null",
    stderr: "piped",
  }).spawn();
  const complaints = tailOf(child.stderr);
  let running = true;
  const exited = child.status.then(() => running = false);
  const terminate = (): void => void (running && child.kill());
  addEventListener("unload", terminate);

  while (!await answers(origin + readyPath)) {
    if (!running || performance.now() - startedAt > READY_WITHIN_MS) {
      if (running) child.kill("SIGKILL");
      throw new Error(`${[program, ...args].join(" ")} did not get ready:\n${await complaints}`);
    }
    await sleep(POLL_MS);
  }
  return {
    origin,
    pid: child.pid,
    readyMs: performance.now() - startedAt,
    async [Symbol.asyncDispose](): Promise<void> {
      if (!running) console.error(`The server at ${origin} died:\n${await complaints}`);
      terminate();
      await exited;
    },
  };
}
