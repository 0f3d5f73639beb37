import { readFileSync } from "node:fs";
import { setImmediate } from "node:timers";
import { fileURLToPath } from "node:url";
import { Lines } from "./lines.ts";
import { LOCATORS } from "./locators.ts";
import { type FromProcess, messageSchema, type Setup, type ToProcess } from "./messages.ts";

export interface Ending {
  /** A signal, or an exit code. */
  cause: string | number;
  /** The end of its error output. */
  lastWords: string;
}

/** The default locale and time zone of `Intl` and `Date`, which would otherwise be the machine's. */
const ICU_DEFAULTS = { LC_ALL: "en_US.UTF-8", TZ: "UTC" };

const V8_FLAGS = [
  "--expose-gc",
  "--max-old-space-size=2048",
  "--max-semi-space-size=4",
  // In KiB. QuickJS must reach its own stack limit first, which a function can catch.
  "--wasm-stack-switching-stack-size=4000",
  // V8 caps the size above at this one.
  "--stack-size=4000",
];

const encoder = new TextEncoder();

function pathOf(specifier: string): string {
  return fileURLToPath(import.meta.resolve(specifier));
}

function spawn(): Deno.ChildProcess {
  const env = Object.entries(Deno.env.toObject()).filter(([name]) => LOCATORS.includes(name));
  return new Deno.Command(Deno.execPath(), {
    args: [
      ...["run", "--quiet", "--no-prompt", "--no-remote", "--cached-only"],
      "--unstable-npm-lazy-caching",
      `--config=${pathOf("../../../deno.json")}`,
      `--lock=${pathOf("../../../deno.lock")}`,
      `--v8-flags=${V8_FLAGS.join(",")}`,
      pathOf("./child/main.ts"),
    ],
    // Ctrl-C is for the server, which lets running calls finish.
    detached: true,
    clearEnv: true,
    env: { ...Object.fromEntries(env), ...ICU_DEFAULTS, DENO_NO_UPDATE_CHECK: "1", NO_COLOR: "1" },
    stdin: "piped",
    stdout: "piped",
    stderr: "piped",
  }).spawn();
}

/** The server's end of one sandbox process. */
export class SandboxProcess {
  /** Resolves once all that it said has been handled. */
  readonly exited: Promise<Ending>;
  readonly #child: Deno.ChildProcess;
  readonly #stdin: WritableStreamDefaultWriter<Uint8Array>;
  readonly #lines = new Lines();
  #unsent = "";

  constructor(
    private readonly limits: Omit<Setup, "wasm">,
    onMessage: (message: FromProcess) => void,
  ) {
    const wasm = readFileSync(pathOf("@jitl/quickjs-wasmfile-release-sync/wasm"), "base64");
    this.#child = spawn();
    this.#stdin = this.#child.stdin.getWriter();
    this.send({ wasm, ...limits });
    this.exited = Promise.all([this.#lastWords(), this.#listen(onMessage), this.#child.status])
      .then(async ([lastWords, , { signal, code }]) => {
        await this.#stdin.abort().catch(() => {});
        return { cause: signal ?? code, lastWords };
      });
  }

  /** What is sent in one turn of the event loop goes out in one write. */
  send(message: Setup | ToProcess): void {
    if (this.#unsent === "") setImmediate(this.#flush);
    this.#unsent += `${JSON.stringify(message)}\n`;
  }

  kill(): void {
    try {
      this.#child.kill("SIGKILL");
    } catch {
      // It has already exited.
    }
  }

  readonly #flush = (): void => {
    // A write fails only if the process has gone, and `exited` reports that.
    this.#stdin.write(encoder.encode(this.#unsent)).catch(() => {});
    this.#unsent = "";
  };

  async #listen(onMessage: (message: FromProcess) => void): Promise<void> {
    try {
      for await (const chunk of this.#child.stdout) {
        for (const line of this.#lines.push(chunk)) {
          onMessage(messageSchema.parse(JSON.parse(line)));
        }
        // Quoting a payload as a JSON string at most doubles it.
        if (this.#lines.unfinished > 2 * this.limits.maxPayloadBytes + 65_536) break;
      }
    } catch {
      // A process that talks nonsense is past trusting, and is ended like any other.
    }
    this.kill();
  }

  async #lastWords(): Promise<string> {
    let words = "";
    for await (const text of this.#child.stderr.pipeThrough(new TextDecoderStream())) {
      words = (words + text).slice(-2000);
    }
    return words;
  }
}
