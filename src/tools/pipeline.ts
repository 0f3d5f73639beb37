/** The middleware chain that every tool call passes, whichever entry point it came by. */
import type { Principal } from "../access/principal.ts";
import { requireScopes, ScopeError } from "../access/scopes.ts";
import { type Action, codeOf, outcomeOfError, Step } from "../audit/trail.ts";
import type { ConnectionDirectory } from "../connections/directory.ts";
import { forbidden } from "../platform/errors.ts";
import { isObject, type JsonObject, requireDoubles } from "../platform/json.ts";
import { admitCall } from "../platform/memory/results.ts";
import { Roster } from "../platform/roster.ts";
import { isFailure, type ToolResult } from "../protocol/tool-result.ts";
import type { BranchRef } from "../store/nodes/workspaces.ts";
import { createConcurrencyLimiter } from "./concurrency-limit.ts";
import type { FunctionResolver } from "./function-resolver.ts";
import type { CallContext, ToolCall, ToolMiddleware, ToolServices } from "./tool.ts";
import { findUpstreamRefusal, reloadUpstreamTool } from "./upstream-tool.ts";

/** Records the call in the audit log, the metrics and the trace. */
const auditCall: ToolMiddleware = async (call, next) => {
  const { ref: { repo, branch }, principal, tool, input } = call;
  const action: Action = {
    kind: tool.kind,
    repo,
    branch,
    principal,
    name: tool.definition.name,
    known: true,
    target: tool.getTarget && (() => tool.getTarget!(isObject(input) ? input : {})),
    args: input,
  };
  const step = new Step(call.trail, action, call.method);
  call.trail = step.trail;
  call.audit = step;
  try {
    const result = await next();
    step.end(!isFailure(result) ? "ok" : call.signal?.aborted ? "cancelled" : "error");
    return result;
  } catch (error) {
    if (error instanceof ScopeError) Object.assign(action, { kind: "access", known: false });
    step.end(outcomeOfError(error), codeOf(error));
    throw error;
  }
};

/** Throws if the caller may not call the tool. A refusal by its connection is returned instead. */
async function findRefusal(
  call: Pick<ToolCall, "principal" | "tool" | "entryTool" | "via">,
  directory: ConnectionDirectory,
): Promise<string | undefined> {
  const { principal } = call;
  requireScopes(principal, call.tool.scopes);
  if (call.tool.connection) {
    const current = await reloadUpstreamTool(call.tool, directory);
    if (typeof current === "string") return current;
    call.tool = current;
  }
  const { readOnly, connection } = call.tool;
  if (principal.readOnly && !readOnly) throw forbidden("This credential is read-only.");
  return connection && findUpstreamRefusal(call, connection);
}

function createAuthorizer(directory: ConnectionDirectory): ToolMiddleware {
  return async (call, next) => {
    const error = await findRefusal(call, directory);
    return error ? { kind: "error", error } : next();
  };
}

const validateCall: ToolMiddleware = async (call, next) => {
  const { tool } = call;
  // Only an upstream can receive an integer that no double holds.
  if (!tool.connection) {
    const holder = { input: call.input };
    requireDoubles(holder);
    call.input = holder.input;
  }
  if (call.parseRequest) call.mcp = call.parseRequest();
  if (tool.parseInput) call.input = await tool.parseInput(call.input as JsonObject);
  const result = await next();
  if (tool.checkResult) await tool.checkResult(result);
  return call.finishResult?.(result) ?? result;
};

/** A nested call's result goes to its function, and not to a client that may be slow to read it. */
const waitForMemory: ToolMiddleware = ({ tool, entryTool }, next) =>
  entryTool ? next() : admitCall(tool.connection?.id ?? tool.functionRef?.path, next);

export class ToolPipeline {
  readonly #middleware: ToolMiddleware[];
  readonly #services: ToolServices;
  readonly #inFlight = new Roster<Promise<ToolResult>>();

  constructor(
    services: Omit<ToolServices, "invoke">,
    private readonly functions: FunctionResolver,
  ) {
    this.#middleware = [
      auditCall,
      createAuthorizer(services.directory),
      validateCall,
      waitForMemory,
      createConcurrencyLimiter(),
    ];
    this.#services = { ...services, invoke: this.invoke.bind(this) };
  }

  /** Throws if the call is refused or its input is invalid. Any other failure is a result. */
  call(call: ToolCall): Promise<ToolResult> {
    const result = this.#runFrom(0, call);
    // A data tool ends with its request. These may outlive it.
    const { functionRef, connection } = call.tool;
    return functionRef || connection ? result.finally(this.#inFlight.add(result)) : result;
  }

  /** Calls a function or a proxy by its name or path. The caller needs the `execute` grant on it. */
  async invoke(context: CallContext, nameOrPath: string, input: unknown): Promise<ToolResult> {
    const tool = await this.functions.resolve(context.principal, context.ref, nameOrPath)
      .catch((error) => {
        auditUnresolvedCall(context, { name: nameOrPath, input }, error);
        throw error;
      });
    return this.call({ ...context, tool, input });
  }

  /** Throws what an `invoke` of the function at `path` would be refused with. It calls nothing. */
  async requireInvocable(
    principal: Principal,
    ref: BranchRef,
    { path }: { path: string },
  ): Promise<void> {
    const tool = await this.functions.resolve(principal, ref, path);
    const refusal = await findRefusal({ principal, tool }, this.#services.directory);
    if (refusal) throw forbidden(refusal);
  }

  /** Resolves when the function and upstream calls that are in flight now have ended. */
  async waitForCalls(): Promise<void> {
    await Promise.allSettled(this.#inFlight.members);
  }

  #runFrom(index: number, call: ToolCall): Promise<ToolResult> {
    return index < this.#middleware.length
      ? this.#middleware[index](call, () => this.#runFrom(index + 1, call))
      : call.tool.execute(call, this.#services);
  }
}

/** Records a call whose `name` resolved to no tool, and which therefore never enters the chain. */
export function auditUnresolvedCall(
  { ref: { repo, branch }, principal, trail }: CallContext,
  { name, input, method }: { name: string; input: unknown; method?: string },
  error: unknown,
): void {
  new Step(trail, { kind: "access", repo, branch, principal, name, args: input }, method)
    .end(outcomeOfError(error), codeOf(error));
}
