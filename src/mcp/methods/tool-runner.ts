/** Runs a resolved tool for an MCP request of any method. */
import { requireScopes, ScopeError } from "../../access/scopes.ts";
import { CurrantError } from "../../platform/errors.ts";
import { isObject, type JsonObject, requireDoubles } from "../../platform/json.ts";
import { getRequester } from "../../platform/scheduling/requester.ts";
import type { Vault } from "../../platform/secrets/vault.ts";
import { RPC } from "../../protocol/constants.ts";
import { RpcError } from "../../protocol/json-rpc.ts";
import { type McpRequest, toMcpResult, type ToolResult } from "../../protocol/tool-result.ts";
import type { Store } from "../../store/engine/store.ts";
import { auditUnresolvedCall, type ToolPipeline } from "../../tools/pipeline.ts";
import type { Tool, ToolCall } from "../../tools/tool.ts";
import { auditInputResponses } from "../input/input-audit.ts";
import {
  acceptsInputRequired,
  type CallScope,
  getInputRequiredResult,
  hasInputCapability,
} from "../input/input-requests.ts";
import { finishRound, parseInputResponses } from "../input/input-required.ts";
import { InputWaits } from "../input/input-waits.ts";
import { type RoundInput, runLocalRounds } from "../input/local-rounds.ts";
import { Mailboxes } from "../input/mailboxes.ts";
import {
  createInvalidStateError,
  decodeRequestState,
  type Suspension,
} from "../input/request-state.ts";
import { ServerRequests } from "../input/server-requests.ts";
import { SuspendableCall } from "../input/suspendable-call.ts";
import { SuspendedCalls } from "../input/suspended-calls.ts";
import {
  mapFailureToUrlElicitation,
  omitUrlElicitationResponses,
} from "../input/url-elicitation.ts";
import {
  createMcpAuditContext,
  type McpRequestContext,
  parseViaHeader,
} from "../request-context.ts";
import { CancellableRequests, computeSenderKey, RequestCancelledError } from "./cancellation.ts";
import { LogLevels } from "./log-levels.ts";
import { createNotifiers, getNotificationOptions } from "./notifications.ts";

interface Invocation extends CallScope {
  input: unknown;
  validateRequest?(): void;
}

/** How a running call reaches its client. */
type ClientCallbacks = Omit<McpRequest, "clientCapabilities" | "callerKey" | keyof RoundInput>;

/** Whether `error` belongs in the JSON-RPC response. A `ScopeError` needs an HTTP challenge. */
export function isCallerError(error: unknown): error is CurrantError {
  return error instanceof CurrantError && !(error instanceof ScopeError);
}

function isDataTool({ functionRef, connection }: Tool): boolean {
  return !functionRef && !connection;
}

/** Anonymous callers without a session cannot be told apart, so they have no key. */
function getCallerKey({ principal, message }: McpRequestContext): string | undefined {
  const [{ id, credentialId = "" }, { sessionId = "" }] = [principal, message];
  return sessionId || credentialId ? `${sessionId} ${credentialId} ${id}` : undefined;
}

/** Validates the request, and returns what it carries from the previous round. */
function parseRoundInput(vault: Vault, invocation: Invocation): RoundInput {
  const { context, tool, validateRequest } = invocation;
  validateRequest?.();
  const responses = parseInputResponses(context);
  if (isDataTool(tool)) return {};
  const state = decodeRequestState(vault, context);
  if (!state || state.suspension) throw createInvalidStateError();
  if (responses) auditInputResponses(invocation, Object.values(responses));
  return { inputResponses: omitUrlElicitationResponses(responses), requestState: state.toolState };
}

/** Replaces an upstream failure that the client itself can act on. */
function mapFailure(scope: CallScope, failure: ToolResult & { kind: "error" }): ToolResult {
  const { rpc } = failure;
  // The upstream was sent the client's own capabilities.
  if (rpc?.code === RPC.missingCapability && scope.context.message.codec.supportsInputRequired) {
    throw new RpcError(rpc.code, rpc.message, 400, rpc.data);
  }
  return mapFailureToUrlElicitation(scope, failure);
}

/** Adapts MCP requests to the tool pipeline, as the client's codec specifies. */
export class ToolRunner {
  readonly cancellable: CancellableRequests;
  readonly logLevels: LogLevels;
  readonly serverRequests: ServerRequests;
  readonly #suspendedCalls: SuspendedCalls;
  readonly #waits = new InputWaits();

  constructor(
    store: Store,
    private readonly vault: Vault,
    private readonly pipeline: ToolPipeline,
    toPublicError: (error: unknown) => CurrantError,
  ) {
    const [mailboxes, waits] = [new Mailboxes(store, vault), this.#waits];
    this.cancellable = new CancellableRequests(store);
    this.logLevels = new LogLevels(store);
    this.serverRequests = new ServerRequests(vault, mailboxes, waits);
    this.#suspendedCalls = new SuspendedCalls({ vault, mailboxes, waits, toPublicError });
  }

  /**
   * Runs `tool` with cancellation, notifications, a heartbeat and input requests. The result may be
   * an input-required result, ready for the client. Throws what the pipeline throws, an `RpcError`
   * or a `RequestCancelledError`. `validateRequest` runs once the call is authorized.
   */
  async run(
    context: McpRequestContext,
    tool: Tool,
    input: unknown,
    validateRequest?: () => void,
  ): Promise<ToolResult> {
    const invocation = { context, tool, input, validateRequest };
    const stopHeartbeat = context.channel?.startHeartbeat();
    try {
      const result = await (isDataTool(tool)
        ? this.#callPipeline(invocation)
        : context.message.codec.supportsInputRequired
        ? this.#runWithClientRounds(invocation)
        : this.#runWithServerRequests(invocation));
      return result.kind === "error" ? mapFailure(invocation, result) : result;
    } finally {
      stopHeartbeat?.();
    }
  }

  /**
   * `run`, for a method whose failure is a JSON-RPC error, such as `prompts/get`. An upstream's own
   * error keeps its code. The result's `resultType` may be `input_required`.
   */
  async runOrThrow(context: McpRequestContext, tool: Tool, input: unknown): Promise<JsonObject> {
    const result = await this.run(context, tool, input).catch((error) => {
      if (!isCallerError(error) || error.status >= 429) throw error;
      throw new RpcError(RPC.invalidParams, `${error.code}: ${error.message}`);
    });
    if (result.kind !== "error") return toMcpResult(result, false);
    const { code = RPC.internalError, message = result.error, data } = result.rpc ?? {};
    throw new RpcError(code, message, 200, data);
  }

  /** Fails every input request, so that no call waits for a user during shutdown. */
  stopWaitingForInput(): void {
    this.#waits.close();
  }

  /** For a client that cancels by disconnecting, and retries after an input-required result. */
  #runWithClientRounds(invocation: Invocation): Promise<ToolResult> {
    const { context, tool } = invocation;
    const suspension = tool.connection && decodeRequestState(this.vault, context)?.suspension;
    if (suspension) return this.#resumeCall(invocation, suspension);
    const { message, channel, request: { signal } } = context;
    const notifiers = createNotifiers(getNotificationOptions(message), channel?.notify);
    if (!tool.connection || !hasInputCapability(context) || !acceptsInputRequired(context)) {
      return this.#callPipeline(invocation, notifiers, signal);
    }
    const call = new SuspendableCall(
      invocation,
      (suspended) => this.#suspendedCalls.suspend(context, suspended),
    );
    const abort = (): void => call.abort();
    if (signal.aborted) abort();
    signal.addEventListener("abort", abort);
    const callbacks: ClientCallbacks = call.forwardNotifications(notifiers);
    callbacks.requestInput = (request, signal) => call.requestInput(request, signal);
    return new Promise<ToolResult>((resolve) =>
      call.start({ notifiers, resolve }, this.#callPipeline(invocation, callbacks, call.signal))
    ).finally(() => signal.removeEventListener("abort", abort));
  }

  /** The call is already in the pipeline, so this authorizes the retry and audits its rejection. */
  async #resumeCall(invocation: Invocation, suspension: Suspension): Promise<ToolResult> {
    const { context, tool, input, validateRequest } = invocation;
    const { server: ref, principal, message: { method } } = context;
    try {
      requireScopes(principal, tool.scopes);
      validateRequest?.();
      const responses = parseInputResponses(context) ?? {};
      return await this.#suspendedCalls.forwardRetry(context, suspension, responses);
    } catch (error) {
      const caller = { ref, principal, trail: createMcpAuditContext(context) };
      auditUnresolvedCall(caller, { name: tool.definition.name, input, method }, error);
      throw error;
    }
  }

  /** For a client that cancels with a notification, and receives requests from the server. */
  async #runWithServerRequests(invocation: Invocation): Promise<ToolResult> {
    const { context } = invocation;
    const { message, channel } = context;
    getRequester().survivesDisconnect = true;
    const senderKey = computeSenderKey(context);
    const controller = new AbortController();
    const { signal } = controller;
    const release = senderKey ? this.cancellable.add(senderKey, message.id, controller) : undefined;
    try {
      const options = getNotificationOptions(message);
      if (channel && message.sessionId && invocation.tool.connection) {
        options.logLevel = await this.logLevels.getLevel(senderKey!);
      }
      const client = this.serverRequests.createClient(invocation, signal);
      const callbacks: ClientCallbacks = createNotifiers(options, channel?.notify);
      if (hasInputCapability(context)) Object.assign(callbacks, client);
      const runRound = (round?: RoundInput): Promise<ToolResult> =>
        this.#callPipeline(invocation, callbacks, signal, round);
      let result = await runRound();
      if (getInputRequiredResult(result)) result = await runLocalRounds(client, result, runRound);
      if (signal.aborted) throw new RequestCancelledError();
      return result;
    } finally {
      release?.();
    }
  }

  /** A data tool has no `callbacks`. Without `round`, the request itself carries the round. */
  #callPipeline(
    invocation: Invocation,
    callbacks?: ClientCallbacks,
    signal?: AbortSignal,
    round?: RoundInput,
  ): Promise<ToolResult> {
    const { context, tool, input } = invocation;
    const { server, principal, message, request, onLogs } = context;
    const call: ToolCall = {
      ref: server,
      principal,
      trail: createMcpAuditContext(context),
      tool,
      // A copy: coercion must not alter the arguments that a `requestState` is bound to.
      input: isObject(input) ? { ...input } : input,
      method: message.method,
      parseRequest: () => {
        const { inputResponses, requestState } = round ?? parseRoundInput(this.vault, invocation);
        if (!tool.connection) requireDoubles(inputResponses);
        return callbacks && {
          clientCapabilities: message.capabilities,
          callerKey: getCallerKey(context),
          inputResponses,
          requestState,
          ...callbacks,
        };
      },
      finishResult: (result) => finishRound(this.vault, invocation, result),
      onLogs,
    };
    if (callbacks) {
      call.requestUrl = request.url;
      call.via = parseViaHeader(request);
      call.clientSessionId = message.sessionId;
      call.signal = signal;
    }
    return this.pipeline.call(call);
  }
}
