import type { Principal } from "../access/principal.ts";
import type { Content } from "../content/content.ts";
import type { Config } from "../platform/config.ts";
import { createEgress } from "../platform/egress/egress.ts";
import { CurrantError, invalid, quote } from "../platform/errors.ts";
import { parseJson } from "../platform/json.ts";
import { jsonObject, parse } from "../platform/validation/schema.ts";
import { getOutput, type ToolResult } from "../protocol/tool-result.ts";
import { FunctionCache, type LoadedFunction } from "./function-cache.ts";
import { answer } from "./host-api.ts";
import type { HostServices, Run } from "./host-method.ts";
import type { FunctionRef, Invocation } from "./invocation.ts";
import { RunLog } from "./run-log.ts";
import type { Conclusion, CpuCost } from "./sandbox/job.ts";
import { type Failure, failureSchema } from "./sandbox/messages.ts";
import { Pool, type PoolLoad } from "./sandbox/pool.ts";

/** Undefined for callers who cannot be told apart, and so must share nothing. */
function getCredentialKey({ kind, id, credentialId, readOnly }: Principal): string | undefined {
  if (kind === "anonymous" || credentialId === undefined) return undefined;
  return JSON.stringify([id, credentialId, readOnly]);
}

function toToolResult(conclusion: Conclusion, log: RunLog): ToolResult {
  const fail = ({ message, stack }: Failure): ToolResult => {
    log.fail(stack ? `${message}\n${stack}` : message);
    return { kind: "error", error: message };
  };
  if (conclusion.kind === "stopped") return fail({ message: conclusion.reason });
  const { kind } = conclusion;
  const value = parseJson(conclusion.json);
  if (kind === "value") return { kind, value };
  if (kind === "result") return { kind, result: parse(jsonObject, value, "raisin.mcp.result") };
  return fail(parse(failureSchema, value, "The function failed"));
}

/** Runs a function's code in the sandbox, between the checks of its own input and output schemas. */
export class Executor {
  readonly #functions: FunctionCache;
  readonly #pool: Pool;
  readonly #services: HostServices;
  readonly #costs = new WeakMap<LoadedFunction, CpuCost>();

  constructor(
    content: Content,
    private readonly settings: Config["functions"],
  ) {
    this.#functions = new FunctionCache(content);
    this.#pool = new Pool(settings);
    const egress = createEgress({
      allowedHosts: [],
      allowPrivateAddresses: settings.allow_private_addresses,
      maxResponseBytes: settings.max_result_bytes,
      // A request ends with the call that made it, which is sooner.
      timeoutMs: settings.max_timeout_ms,
    });
    this.#services = { content, egress };
  }

  /** How many sandbox processes there are. */
  get processes(): number {
    return this.#pool.size;
  }

  get load(): PoolLoad {
    return this.#pool.load;
  }

  /** Checks no permission: the tool pipeline has authorized the call. */
  async run(ref: FunctionRef, invocation: Invocation): Promise<ToolResult> {
    const log = new RunLog(ref, invocation.trail?.origin.requestId);
    try {
      const loaded = await this.#functions.load(ref);
      const { definition, checkInput, checkOutput } = loaded;
      if (!definition.enabled) throw invalid(`The function ${quote(definition.name)} is disabled.`);
      const inputError = await checkInput?.(invocation.input);
      if (inputError) throw invalid(`Invalid arguments: ${inputError}`);
      const result = await this.#runCode(loaded, invocation, log);
      const described = checkOutput && getOutput(result);
      const outputError = described && await checkOutput(described.output);
      if (outputError) throw invalid(`The result does not fit the output schema: ${outputError}`);
      return result;
    } catch (error) {
      if (!(error instanceof CurrantError) || error.code === "RATE_LIMITED") throw error;
      return { kind: "error", error: error.message };
    } finally {
      invocation.onLogs?.(log.entries);
    }
  }

  async close(): Promise<void> {
    await Promise.all([this.#pool.close(), this.#services.egress.close()]);
  }

  async #runCode(loaded: LoadedFunction, invocation: Invocation, log: RunLog): Promise<ToolResult> {
    const { settings } = this;
    const { timeout_ms, max_memory_bytes } = loaded.definition.resource_limits;
    let run: Run | undefined;
    const conclusion = await this.#pool.run({
      program: String(loaded.version),
      credentialKey: getCredentialKey(invocation.principal),
      memoryBytes: Math.min(max_memory_bytes, settings.max_memory_bytes),
      timeoutMs: Math.min(timeout_ms, settings.max_timeout_ms),
      input: JSON.stringify(invocation.input ?? null),
      cost: this.#costs.getOrInsertComputed(loaded, () => ({})),
      depth: invocation.depth ?? 0,
      signal: invocation.signal,
      answer: (name, args, job) => {
        run ??= { services: this.#services, loaded, invocation, log, job };
        return answer(run, name, args);
      },
    });
    return toToolResult(conclusion, log);
  }
}
