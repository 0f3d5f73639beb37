/** One running stdio server: its messages, its error output, and why it ended. */
import { Buffer } from "node:buffer";
import { setImmediate } from "node:timers";
import type { Command } from "../../platform/config.ts";
import { messageOf, quote } from "../../platform/errors.ts";
import type { JsonObject } from "../../platform/json.ts";
import { SMALL_BODY_BYTES } from "../../platform/memory/budget.ts";
import { waitForResultMemory } from "../../platform/memory/results.ts";
import { parseMessages } from "../../protocol/relayed-json.ts";
import { type FailureCode, RemoteError } from "../errors.ts";
import type { MessageSource } from "../mcp/transport.ts";
import type { Credential } from "../upstream.ts";
import { buildBubblewrapArguments } from "./bubblewrap.ts";
import { LineSplitter } from "./line-splitter.ts";
import { OutputTail } from "./output-tail.ts";
import { addCommandSecrets } from "./secrets.ts";
import { spawnDetached } from "./spawn.ts";
import { startWatchdog, type Watchdog } from "./watchdog.ts";

/** A descendant can hold the pipes open, so output is read for only this long after an exit. */
const DRAIN_TIMEOUT_MS = 200;
const RESPONSE_PATTERNS = [/"jsonrpc"\s*:/, /"(result|error)"\s*:/];
/** How long a message may take to follow a stray line that looks like a response. */
const CORRUPTION_TIMEOUT_MS = 500;
const MAX_QUOTED_LENGTH = 500;
/** What `env` and shells exit with. */
const LAUNCH_ERRORS: Record<number, string> = { 126: "is not executable", 127: "was not found" };

const encoder = new TextEncoder();

export interface ProcessOptions {
  /** Identifies the server in error messages. */
  name: string;
  command: Command;
  /** Its `header` is the name of an environment variable. */
  credential: Credential | undefined;
  maxLineBytes: number;
  sandbox?: { bubblewrapPath: string; hiddenPaths: readonly string[] };
  onMessage(message: JsonObject, source: MessageSource): void;
  /** It has exited, or its output cannot be used. It may be called more than once. */
  onFailure(error: Error): void;
}

export class ServerProcess {
  readonly stderr: OutputTail;
  /** The lines of standard output that are not JSON-RPC. They are skipped. */
  readonly strayOutput: OutputTail;
  readonly #source: MessageSource;
  readonly #stdin: WritableStreamDefaultWriter<Uint8Array>;
  readonly #ended: Promise<void>;
  #unsentText = "";
  #hasResponded = false;
  #isLastLineStray = false;
  /** Whether a request has been sent since its last message. */
  #isAwaitingMessage = false;
  #corruptionTimer: ReturnType<typeof setTimeout> | undefined;

  static async start(options: ProcessOptions): Promise<ServerProcess> {
    const { name, command: { run, env, cwd }, credential, sandbox } = options;
    const watchdog = await startWatchdog();
    try {
      const directory = cwd ?? watchdog.directory;
      const child = spawnDetached(run, {
        cwd: directory,
        env: {
          ...env,
          ...credential?.header && { [credential.header]: credential.value! },
          ...watchdog.env,
        },
        wrapper: sandbox && [
          sandbox.bubblewrapPath,
          ...buildBubblewrapArguments(sandbox.hiddenPaths, watchdog.directory, directory),
        ],
      });
      watchdog.watchGroup(child.pid);
      return new ServerProcess(options, child, watchdog);
    } catch (error) {
      await watchdog.terminate();
      throw new RemoteError(`${name} cannot start: ${messageOf(error)}`, { code: "config_error" });
    }
  }

  private constructor(
    private readonly options: ProcessOptions,
    private readonly child: Deno.ChildProcess,
    private readonly watchdog: Watchdog,
  ) {
    const credential = addCommandSecrets(options.command, options.credential);
    this.#source = { name: options.name, credential };
    this.stderr = new OutputTail(credential);
    this.strayOutput = new OutputTail(credential);
    this.#stdin = child.stdin.getWriter();
    this.#ended = this.#readUntilExit();
  }

  get pid(): number {
    return this.child.pid;
  }

  /** The messages of one turn of the event loop go out in one write. */
  send(message: JsonObject): void {
    const line = `${JSON.stringify(message)}\n`;
    if (this.#unsentText === "") setImmediate(this.#flush);
    this.#unsentText += line;
    this.#isAwaitingMessage ||= "method" in message && "id" in message;
  }

  /** Closes its standard input, and resolves when it and its descendants are gone. */
  async terminate(): Promise<void> {
    this.#stdin.close().catch(() => {});
    await this.watchdog.terminate();
    try {
      // It is still running only if its watchdog was killed.
      this.child.kill("SIGKILL");
    } catch {
      // It has exited.
    }
    await this.#ended;
  }

  /** Adds the stray output to `message`. If nothing followed it, it is taken for the cause. */
  createError(message: string, code: FailureCode): RemoteError {
    const text = this.strayOutput.getText().split("\n").at(-1)!.slice(0, MAX_QUOTED_LENGTH);
    const note = text && ` It wrote text that is not JSON-RPC to standard output: ${text}`;
    return new RemoteError(`${message}.${note}`, {
      code: this.#isLastLineStray && code === "transient_error" ? "protocol_error" : code,
    });
  }

  readonly #flush = (): void => {
    // A write fails only if the process has exited or is being terminated.
    this.#stdin.write(encoder.encode(this.#unsentText)).catch(() => {});
    this.#unsentText = "";
  };

  async #readUntilExit(): Promise<void> {
    const { name, maxLineBytes, onFailure } = this.options;
    const lines = new LineSplitter(maxLineBytes, (line) => this.#handleLine(line));
    const [stdout, stderr] = [this.child.stdout.getReader(), this.child.stderr.getReader()];
    const reading = Promise.all([
      readChunks(stderr, (chunk) => this.stderr.append(chunk)),
      readChunks(stdout, (chunk) => {
        const previousBytes = lines.byteCount;
        if (lines.push(chunk)) {
          const isLargeNow = previousBytes <= SMALL_BODY_BYTES &&
            lines.byteCount > SMALL_BODY_BYTES;
          return isLargeNow ? waitForResultMemory(name, maxLineBytes) : undefined;
        }
        const message = `${name} wrote a line of more than ${maxLineBytes} bytes, ` +
          "which is the limit of [mcp_client] max_response_bytes";
        throw this.createError(message, "protocol_error");
      }).catch((error) => {
        onFailure(error);
        stdout.cancel();
        // A process that has closed its standard output is of no use, even if it keeps running.
      }).then(() => void this.watchdog.terminate()),
    ]);
    const status = await this.child.status;
    const timer = setTimeout(() => (stdout.cancel(), stderr.cancel()), DRAIN_TIMEOUT_MS);
    await reading.finally(() => clearTimeout(timer));
    clearTimeout(this.#corruptionTimer);
    this.stderr.endLine();
    onFailure(this.#createExitError(status));
  }

  #handleLine(line: Uint8Array[]): void {
    const messages = parseMessages(line)?.filter(({ jsonrpc }) => jsonrpc === "2.0");
    if (!messages?.length) return this.#handleStrayLine(Buffer.concat(line));
    this.#hasResponded = true;
    this.#isLastLineStray = this.#isAwaitingMessage = false;
    clearTimeout(this.#corruptionTimer);
    this.#corruptionTimer = undefined;
    for (const message of messages) this.options.onMessage(message, this.#source);
  }

  /** Many servers print a banner or log lines, which are harmless unless they corrupt a message. */
  #handleStrayLine(line: Buffer): void {
    const text = line.toString();
    if (text.trim() === "") return;
    this.#isLastLineStray = true;
    this.strayOutput.append(line);
    this.strayOutput.endLine();
    if (!this.#isAwaitingMessage || !RESPONSE_PATTERNS.every((pattern) => pattern.test(text))) {
      return;
    }
    // If a message follows, the line was only a log of it.
    this.#corruptionTimer ??= setTimeout(() => {
      const message = `${this.options.name} wrote a response that is not valid JSON-RPC, or ` +
        "other text on the same line";
      this.options.onFailure(this.createError(message, "protocol_error"));
    }, CORRUPTION_TIMEOUT_MS);
  }

  #createExitError({ code, signal }: Deno.CommandStatus): RemoteError {
    const { name, command: { run: [program] } } = this.options;
    const exit = `${name} ${signal ? `was ended by ${signal}` : `exited with code ${code}`}`;
    // After the start, the error output may describe other callers' requests.
    if (this.#hasResponded) return this.createError(exit, "transient_error");
    const stderr = this.stderr.getText().slice(-MAX_QUOTED_LENGTH);
    const cause = LAUNCH_ERRORS[code]
      ? `${name} cannot start: ${quote(program)}, or a program that it runs, ${LAUNCH_ERRORS[code]}`
      : `${exit} before it responded`;
    const isConfigError = LAUNCH_ERRORS[code] || (code < 128 && !this.#isLastLineStray);
    return this.createError(
      stderr ? `${cause}. Its error output ends with: ${stderr.replace(/\.$/, "")}` : cause,
      isConfigError ? "config_error" : "transient_error",
    );
  }
}

async function readChunks(
  reader: ReadableStreamDefaultReader<Uint8Array>,
  onChunk: (chunk: Uint8Array) => Promise<void> | void,
): Promise<void> {
  for (let next = await reader.read(); !next.done; next = await reader.read()) {
    await onChunk(next.value);
  }
}
