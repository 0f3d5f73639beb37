/** Answers the requests that a server sends to its client, by forwarding them to a call's caller. */
import { findJsonIssue, isObject, type JsonObject } from "../../platform/json.ts";
import { type RequestId, RPC } from "../../protocol/constants.ts";
import { RpcError } from "../../protocol/json-rpc.ts";
import { decodeRawJson } from "../../protocol/relayed-json.ts";
import { redactKeys } from "../redaction/redact-credential.ts";
import type { RunningCall } from "./running-calls.ts";
import type { MessageSource } from "./transport.ts";

const INPUT_METHODS = new Set<unknown>([
  "elicitation/create",
  "sampling/createMessage",
  "roots/list",
]);
/** For each running call, and once more. A flood of requests must not open a socket for each. */
const MAX_OPEN_REQUESTS = 16;

/** The `params` of a server's message, decoded and redacted. Undefined if they are malformed. */
export function parseParams(message: JsonObject, source: MessageSource): JsonObject | undefined {
  const params = decodeRawJson(message.params ?? {});
  if (isObject(params) && !findJsonIssue(params)) return redactKeys(source.credential, params);
}

export class ServerRequests {
  /** Aborts each open request, by its id. */
  readonly #controllers = new Map<unknown, AbortController>();

  /** `sendResponse` never rejects. */
  constructor(private readonly sendResponse: (response: JsonObject) => Promise<void>) {}

  /** `candidates` are the calls that may have raised the request, of `runningCallCount` in all. */
  async handle(
    id: RequestId,
    message: JsonObject,
    source: MessageSource,
    candidates: RunningCall[],
    runningCallCount: number,
  ): Promise<void> {
    const isFlood = this.#controllers.size >= MAX_OPEN_REQUESTS * (runningCallCount + 1);
    if (isFlood || this.#controllers.has(id)) return;
    const controller = new AbortController();
    this.#controllers.set(id, controller);
    const outcome = await resolveRequest(message, source, candidates, controller).then(
      (result) => ({ result }),
      (error) => ({ error: toErrorObject(error) }),
    );
    if (this.#controllers.get(id) !== controller) return;
    await this.sendResponse({ id, ...outcome });
    this.#controllers.delete(id);
  }

  /** Handles the server's `notifications/cancelled`. The request gets no response. */
  cancel(id: unknown): void {
    this.#controllers.get(id)?.abort();
    this.#controllers.delete(id);
  }
}

function toErrorObject(error: unknown): JsonObject {
  if (error instanceof RpcError) return { code: error.code, message: error.message };
  return { code: RPC.internalError, message: "The client did not answer." };
}

/**
 * A server usually asks in the order of its calls. A call with an open question is the last choice:
 * a 2026-07-28 client that dismisses the question never retries, and so receives no further one.
 */
function selectCall(candidates: RunningCall[]): RunningCall {
  const available = candidates.filter((call) => call.openQuestionCount === 0);
  if (available.length === 0) return candidates.at(-1)!;
  return available.reduce((a, b) => b.questionCount < a.questionCount ? b : a);
}

async function resolveRequest(
  message: JsonObject,
  source: MessageSource,
  candidates: RunningCall[],
  controller: AbortController,
): Promise<JsonObject> {
  const method = message.method as string;
  if (method === "ping") return {};
  if (!INPUT_METHODS.has(method)) throw new RpcError(RPC.methodNotFound, "Method not found.");
  const params = parseParams(message, source);
  if (!params) throw new RpcError(RPC.invalidParams, "params must be a valid JSON object.");
  if (candidates.length === 0) {
    const cause = "no call is running, or calls of several clients are";
    throw new RpcError(RPC.internalError, `The gateway cannot tell whom to ask: ${cause}.`);
  }
  const call = selectCall(candidates);
  if (!call.mcp?.requestInput) {
    throw new RpcError(RPC.methodNotFound, `The caller's client does not support ${method}.`);
  }
  call.questionCount++;
  call.openQuestionCount++;
  let runningCount = candidates.length;
  const resumers = candidates.map((candidate) =>
    candidate.pause(() => --runningCount === 0 && controller.abort())
  );
  try {
    return await call.mcp.requestInput({ method, params }, controller.signal);
  } finally {
    call.openQuestionCount--;
    for (const resume of resumers) resume();
  }
}
