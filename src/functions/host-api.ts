import { z } from "zod";
import { CurrantError, invalid, quote } from "../platform/errors.ts";
import { keepDigits, parseJson } from "../platform/json.ts";
import { logger } from "../platform/log.ts";
import { type HostMethod, method, type Run } from "./host-method.ts";
import {
  fetchDecoded,
  fetchOptionsSchema,
  fetchVerbatim,
  webFetchOptionsSchema,
} from "./http-fetch.ts";
import { loadEntrySource, loadImportedSource } from "./imports.ts";
import { logEntrySchema } from "./invocation.ts";
import { NODE_METHODS } from "./nodes-api.ts";
import { Operations } from "./operations.ts";
import { toPlainResult } from "../protocol/tool-result.ts";
import { LOG_FULL } from "./run-log.ts";
import type { Answer, Program } from "./sandbox/messages.ts";
import { requireNoTransaction } from "./transactions/methods.ts";

const serverLog = logger("functions");

const MAX_DEPTH = 8;
/** These methods pass their arguments to a remote, which can hold integers that a double cannot. */
const FORWARDING_METHODS = new Set(["http.fetch", "functions.call"]);

async function callFunction(
  run: Run,
  path: string,
  input: unknown,
): Promise<unknown> {
  requireNoTransaction(run, "Calling a function", "its writes could not be rolled back");
  const { invocation, job, log, signal = job.signal } = run;
  const depth = job.task.depth + 1;
  if (depth >= MAX_DEPTH) throw invalid(`Functions may nest at most ${MAX_DEPTH} calls deep.`);
  const options = { signal, depth, onLogs: log.adopt.bind(log) };
  const plain = toPlainResult(await invocation.callFunction(path, input, options));
  if ("error" in plain) throw invalid(plain.error);
  return plain.result;
}

function getOperations(run: Run): Operations {
  return run.operations ??= new Operations(run.job);
}

const METHODS = new Map<string, HostMethod>(Object.entries<HostMethod>({
  ...NODE_METHODS,
  "describe": ({ loaded }): Promise<Program> => loadEntrySource(loaded),
  "import": method(
    z.object({ importer: z.string(), specifier: z.string() }),
    ({ loaded }, { importer, specifier }) => loadImportedSource(loaded, importer, specifier),
  ),
  "log": method(
    logEntrySchema,
    ({ log, job }, entry) => {
      log.write(entry);
      if (log.full) job.stop(LOG_FULL);
    },
  ),
  "context": ({ loaded: { ref }, invocation }) => ({
    repo_id: ref.repo,
    branch: ref.branch,
    actor: invocation.principal.id,
  }),
  "functions.call": method(
    z.object({ path: z.string(), args: z.unknown().default({}) }),
    (run, { path, args }) => callFunction(run, path, args),
  ),
  "http.fetch": method(
    z.object({ url: z.string(), options: fetchOptionsSchema.prefault({}) }),
    (run, { url, options }) => fetchDecoded(run, url, options),
  ),
  "fetch": method(
    z.object({ url: z.string(), options: webFetchOptionsSchema }),
    (run, { url, options }) => fetchVerbatim(run, url, options),
  ),
  "operation.start": method(
    z.object({ id: z.int(), name: z.enum(["fetch", "functions.call"]), argsJson: z.string() }),
    (run, { id, name, argsJson }) =>
      getOperations(run).start(id, (signal) => answer({ ...run, signal }, name, argsJson)),
  ),
  "operation.abort": method(
    z.object({ id: z.int() }),
    (run, { id }) => getOperations(run).abort(id),
  ),
  "operation.wait": method(
    z.object({ timeoutMs: z.number().min(0).optional() }),
    (run, { timeoutMs }) => getOperations(run).waitForCompletion(timeoutMs),
  ),
  "mcp.request": ({ invocation: { mcp } }) => ({
    clientCapabilities: mcp?.clientCapabilities ?? {},
    inputResponses: mcp?.inputResponses,
    requestState: mcp?.requestState,
  }),
  "mcp.progress": method(
    z.object({
      progress: z.number(),
      total: z.number().optional(),
      message: z.string().transform((text) => text.slice(0, 2000)).optional(),
    }),
    ({ invocation }, progress) => void invocation.mcp?.onProgress?.(progress),
  ),
}));

function refusal(error: unknown): Answer {
  if (error instanceof CurrantError) return { error: { message: error.message, code: error.code } };
  serverLog.error("A function's request failed: {error}", { error });
  const message = "Something went wrong. The server's log has the cause.";
  return { error: { message, code: "INTERNAL" } };
}

/** Serves one request from a sandbox. Both `name` and `argsJson` are untrusted. */
export async function answer(run: Run, name: string, argsJson: string): Promise<string> {
  try {
    const serve = METHODS.get(name);
    const args = parseJson(argsJson, FORWARDING_METHODS.has(name) ? keepDigits : undefined);
    if (!serve || !Array.isArray(args)) throw invalid(`Malformed call to ${quote(name)}.`);
    return JSON.stringify({ value: await serve(run, args, name) } satisfies Answer);
  } catch (error) {
    return JSON.stringify(refusal(error));
  }
}
