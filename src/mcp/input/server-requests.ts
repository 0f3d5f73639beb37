/** Input requests as JSON-RPC requests, for a client whose version lets a server send those. */
import { LRUCache } from "lru-cache";
import { isObject, type JsonObject } from "../../platform/json.ts";
import type { Vault } from "../../platform/secrets/vault.ts";
import { toBasicInputRequest } from "../../protocol/basic-input.ts";
import { RPC } from "../../protocol/constants.ts";
import { encodeNotification, RpcError } from "../../protocol/json-rpc.ts";
import type { InputRequest, McpRequest } from "../../protocol/tool-result.ts";
import type { Outcome } from "../../telemetry/calls.ts";
import { type AuthorizedRequest, computeSessionKey } from "../request-context.ts";
import { auditInputOutcome, auditInputRequest, getResponseOutcome } from "./input-audit.ts";
import {
  type CallScope,
  encodeInputRequest,
  isUrlElicitation,
  requireSupportedRequest,
} from "./input-requests.ts";
import type { InputWaits } from "./input-waits.ts";
import type { Mailboxes } from "./mailboxes.ts";

const MAX_ANSWERED_ADDRESSES = 10_000;

export type InputClient = Required<Pick<McpRequest, "requestInput" | "onElicitationComplete">>;

function computeIdBinding(caller: AuthorizedRequest, sessionId: string): string {
  return `request ${computeSessionKey(caller, sessionId)}`;
}

function parseClientError(error: unknown): RpcError {
  const { code, message, data } = isObject(error) ? error : {} as JsonObject;
  return Number.isInteger(code) && typeof message === "string"
    ? new RpcError(code as number, message, 200, data)
    : new RpcError(RPC.internalError, "The client's response has no valid result or error.");
}

/**
 * A request's id is the encrypted address of the mailbox for its response. So any instance can
 * route the response, and the id is useless to another caller or session.
 */
export class ServerRequests {
  /** No rate limit counts responses, so a repeated one must not cause another write to the store. */
  readonly #answeredAddresses = new LRUCache<string, true>({ max: MAX_ANSWERED_ADDRESSES });

  constructor(
    private readonly vault: Vault,
    private readonly mailboxes: Mailboxes,
    private readonly waits: InputWaits,
  ) {}

  /** Reaches the client on the call's response stream. `callSignal` withdraws every request. */
  createClient(scope: CallScope, callSignal: AbortSignal): InputClient {
    const { context } = scope;
    const elicitationIds: unknown[] = [];
    return {
      requestInput: async (request, requestSignal) => {
        requireSupportedRequest(context, request);
        const signal = AbortSignal.any([callSignal, requestSignal]);
        const encoded = encodeInputRequest(scope, request);
        if (isUrlElicitation(encoded)) elicitationIds.push(encoded.params!.elicitationId);
        if (context.message.codec.supportsExtendedInput) {
          return await this.#exchange(scope, encoded, signal);
        }
        const basic = toBasicInputRequest(encoded);
        return basic.decodeResult(await this.#exchange(scope, basic.request, signal));
      },
      onElicitationComplete(elicitationId): void {
        if (!elicitationIds.includes(elicitationId)) return;
        const method = "notifications/elicitation/complete";
        context.channel?.notify(encodeNotification(method, { elicitationId }));
      },
    };
  }

  /** Handles a response that a client posted. One that no request waits for is ignored. */
  acceptResponse(caller: AuthorizedRequest, sessionId: string, response: JsonObject): void {
    const { id, result, error } = response;
    const address = typeof id === "string" &&
      this.vault.open(id, computeIdBinding(caller, sessionId));
    if (!address || this.#answeredAddresses.has(address)) return;
    this.#answeredAddresses.set(address, true);
    this.mailboxes.send(address, { result, error });
  }

  async #exchange(
    scope: CallScope,
    request: InputRequest,
    withdrawSignal: AbortSignal,
  ): Promise<JsonObject> {
    const { context } = scope;
    const { channel, message: { sessionId } } = context;
    const stream = withdrawSignal.aborted ? undefined : channel?.openStream();
    if (!stream) {
      const cause = channel
        ? "its call has ended"
        : "its request is a batch, or accepts no event stream";
      throw new RpcError(RPC.internalError, `The client cannot be asked for input: ${cause}.`);
    }
    const { promise, resolve, reject } = Promise.withResolvers<JsonObject>();
    using cleanup = new DisposableStack();
    const mailbox = this.mailboxes.open(resolve);
    cleanup.defer(mailbox.close);
    cleanup.defer(this.waits.begin(context, reject));
    const withdraw = (): void =>
      reject(new RpcError(RPC.internalError, "The input request was cancelled."));
    for (const signal of [withdrawSignal, stream.disconnectSignal]) {
      signal.addEventListener("abort", withdraw);
      cleanup.defer(() => signal.removeEventListener("abort", withdraw));
    }

    const id = this.vault.seal(mailbox.address, computeIdBinding(context, sessionId!));
    stream.send(JSON.stringify({ jsonrpc: "2.0", id, ...request }));
    auditInputRequest(scope, request.method);
    let outcome: Outcome = "error";
    cleanup.defer(() => auditInputOutcome(scope, request.method, outcome));
    const { result, error } = await promise.catch((cause: RpcError) => {
      outcome = "cancelled";
      const params = { requestId: id, reason: cause.message };
      stream.send(encodeNotification("notifications/cancelled", params));
      throw cause;
    });
    if (!isObject(result)) throw parseClientError(error);
    outcome = getResponseOutcome(result);
    return result;
  }
}
