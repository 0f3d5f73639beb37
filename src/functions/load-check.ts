import { setTimeout as sleep } from "node:timers/promises";
import type { Config } from "../platform/config.ts";
import { CurrantError, quote } from "../platform/errors.ts";
import { type FunctionCode, loadEntrySource, loadImportedSource } from "./imports.ts";
import type { Conclusion } from "./sandbox/job.ts";
import type { Answer, Failure, Program, Source } from "./sandbox/messages.ts";
import { Pool } from "./sandbox/pool.ts";

/** Why a function's code does not load. */
export interface LoadError {
  /** The asset that has the error. Absent if the entry file itself cannot be found. */
  path?: string;
  line: number;
  error: CurrantError | Failure;
}

/** A handler's timeout may be shorter than a busy host takes to compile its code. */
const MIN_TIMEOUT_MS = 5000;
const TIMER_POLL_MS = 10;
const PROBE_NAME = "__currantHasHandler";
/** The path, line and column in a stack frame, or in the message of a TypeScript syntax error. */
const LOCATION = /(?:^|\(|at |: )(\/[^\n]*?):(\d+)(?::\d+)?(?=\)|$| is not)/gm;

/**
 * Appends a function that the sandbox calls instead of the handler, and that tells whether the
 * handler exists. Top-level `this` is undefined in a module, which reads its exports by importing
 * itself. A script's top-level declarations are visible to an indirect `eval`.
 */
function appendProbe(entry: Source, handler: string): Source {
  const [path, name] = [entry.path, handler].map((text) => JSON.stringify(text));
  const probe = `const ${PROBE_NAME} = globalThis.${PROBE_NAME} = async () => "function" === ` +
    `(this === undefined ? typeof ((await import(${path}))[${name}] ?? globalThis[${name}]) ` +
    `: (0, eval)("typeof " + ${name}));`;
  return { ...entry, code: `${entry.code}\n${probe}` };
}

function countLines(text: string): number {
  return text.split("\n").length;
}

/** The line that imports `specifier`, or 1 if the name is computed. */
function findImportLine(code: string, specifier: string): number {
  const offset = code.search(
    new RegExp(`(?:from|import)[\\s(]*["'\`]${RegExp.escape(specifier)}["'\`]`),
  );
  return countLines(code.slice(0, Math.max(offset, 0)));
}

/** One attempt to load a function. It serves the sandbox's requests for code and no others. */
class LoadAttempt {
  readonly #sources = new Map<string, string>();
  #lastImport: { importer: string; specifier: string; error?: CurrantError } | undefined;
  #hasCalledHost = false;

  constructor(private readonly code: FunctionCode, private readonly program: Program) {
    this.#sources.set(program.entry.path, program.entry.code);
  }

  async answerRequest(method: string, argsJson: string): Promise<Answer> {
    const { entry, handler } = this.program;
    if (method === "log") return {};
    // No operation can start here, so the code waits for a timer, and asks again until it is due.
    if (method === "operation.wait") return sleep(TIMER_POLL_MS, {});
    if (method === "describe") {
      return {
        value: { entry: appendProbe(entry, handler), handler: PROBE_NAME },
      };
    }
    if (method !== "import") {
      this.#hasCalledHost = true;
      return { error: { message: `${method} is not available during validation.` } };
    }
    const [importer, specifier] = (JSON.parse(argsJson) as unknown[]).map(String);
    this.#lastImport = { importer, specifier };
    try {
      const source = await loadImportedSource(this.code, importer, specifier);
      this.#sources.set(source.path, source.code);
      return { value: source };
    } catch (error) {
      if (!(error instanceof CurrantError)) throw error;
      this.#lastImport.error = error;
      return { error: { message: error.message } };
    }
  }

  toLoadError(conclusion: Conclusion): LoadError | undefined {
    const { entry: { path }, handler } = this.program;
    // Top-level code runs only after every file has been parsed and linked. What it does next
    // depends on the host's reply, which only a real call has.
    if (this.#hasCalledHost) return undefined;
    if (conclusion.kind === "stopped") {
      return { path, line: 1, error: { message: conclusion.reason } };
    }
    if (conclusion.kind !== "error") {
      const message = `The entry file neither exports nor defines a function ${quote(handler)}.`;
      return conclusion.json === "true" ? undefined : { path, line: 1, error: { message } };
    }
    const { importer = path, specifier = "", error } = this.#lastImport ?? {};
    if (error) {
      const line = findImportLine(this.#sources.get(importer) ?? "", specifier);
      return { path: this.#sources.has(importer) ? importer : path, line, error };
    }
    const failure: Failure = JSON.parse(conclusion.json);
    for (const [, path, line] of `${failure.stack ?? ""}\n${failure.message}`.matchAll(LOCATION)) {
      const code = this.#sources.get(path);
      if (code === undefined) continue;
      // An unclosed block is detected in the probe, after the last line.
      return { path, line: Math.min(Number(line), countLines(code.trimEnd())), error: failure };
    }
    return { path, line: 1, error: failure };
  }
}

/**
 * Loads functions in the sandbox as a call does, without calling their handlers. Top-level code
 * runs, but reaches neither the store nor the network.
 */
export class LoadChecker implements AsyncDisposable {
  readonly #pool: Pool;

  constructor(private readonly settings: Config["functions"]) {
    this.#pool = new Pool(settings);
  }

  async findLoadError(code: FunctionCode): Promise<LoadError | undefined> {
    const { timeout_ms, max_memory_bytes } = code.definition.resource_limits;
    const memoryBytes = Math.min(max_memory_bytes, this.settings.max_memory_bytes);
    let attempt: LoadAttempt;
    try {
      attempt = new LoadAttempt(code, await loadEntrySource(code));
    } catch (error) {
      if (!(error instanceof CurrantError)) throw error;
      return { line: 1, error };
    }
    const hostFailure = Promise.withResolvers<never>();
    const conclusion = this.#pool.run({
      program: crypto.randomUUID(),
      memoryBytes,
      timeoutMs: Math.min(Math.max(timeout_ms, MIN_TIMEOUT_MS), this.settings.max_timeout_ms),
      input: "null",
      cost: {},
      depth: 0,
      answer: (method, argsJson) =>
        attempt.answerRequest(method, argsJson).catch((error) => (hostFailure.reject(error), {}))
          .then((answer) => JSON.stringify(answer)),
    });
    return attempt.toLoadError(await Promise.race([conclusion, hostFailure.promise]));
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.#pool.close();
  }
}
