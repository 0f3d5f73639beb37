/** Connects a client's retry to the call that waits for it, on this instance or another. */
import type { CurrantError } from "../../platform/errors.ts";
import type { JsonObject } from "../../platform/json.ts";
import { computeShortId } from "../../platform/secrets/tokens.ts";
import type { Vault } from "../../platform/secrets/vault.ts";
import { RPC } from "../../protocol/constants.ts";
import { RpcError } from "../../protocol/json-rpc.ts";
import type { ToolResult } from "../../protocol/tool-result.ts";
import {
  createNotifiers,
  getNotificationOptions,
  type NotificationOptions,
} from "../methods/notifications.ts";
import type { McpRequestContext } from "../request-context.ts";
import type { InputWaits } from "./input-waits.ts";
import type { Mailbox, Mailboxes } from "./mailboxes.ts";
import { encodeRequestState, type Suspension } from "./request-state.ts";
import type { SuspendableCall } from "./suspendable-call.ts";

const KEEP_ALIVE_MS = 3000;
/** A call's instance counts as stopped after it has sent no message for this long. */
const INSTANCE_TIMEOUT_MS = 10_000;

/** To the instance that runs the call. */
type RetryMessage =
  & { replyTo: string }
  & (
    | { type: "resume"; id: string; responses: JsonObject; options: NotificationOptions }
    | { type: "cancel" }
  );

/** To the instance that holds the retry. */
type ReplyMessage =
  | { type: "keep-alive" }
  | { type: "notification"; text: string }
  | { type: "result"; result: ToolResult }
  | { type: "not-found" };

export interface SuspendedCallsDependencies {
  vault: Vault;
  mailboxes: Mailboxes;
  waits: InputWaits;
  toPublicError(error: unknown): CurrantError;
}

function createNotFoundError(): RpcError {
  return new RpcError(
    RPC.invalidParams,
    "No call waits for this requestState: it was used before, the call timed out, or the server " +
      "restarted. The call may have taken effect.",
  );
}

const INSTANCE_STOPPED: ToolResult = {
  kind: "error",
  error: "The instance that ran this call has stopped responding. The call may have taken effect.",
};

export class SuspendedCalls {
  /** By the id in their `requestState`. */
  readonly #suspended = new Map<string, { call: SuspendableCall; endWait(): void }>();
  /** By the reply address of their current retry. */
  readonly #resumed = new Map<string, SuspendableCall>();
  readonly #mailbox: Mailbox;

  constructor(private readonly dependencies: SuspendedCallsDependencies) {
    this.#mailbox = dependencies.mailboxes.open((message: RetryMessage) => {
      if (message.type === "resume") this.#resumeCall(message);
      else this.#resumed.get(message.replyTo)?.abort();
    });
  }

  /** Keeps `call` until its retry, and returns the `requestState` for that. */
  suspend(context: McpRequestContext, call: SuspendableCall): string {
    const { vault, waits } = this.dependencies;
    const id = computeShortId();
    const suspension = { address: this.#mailbox.address, id };
    const requestState = encodeRequestState(vault, context, { suspension });
    const endWait = waits.begin(context, (error) => {
      this.#suspended.delete(id);
      call.abort(error);
    });
    this.#suspended.set(id, { call, endWait });
    return requestState;
  }

  /** Passes a retry's `responses` to its call, and returns the result of that round. */
  async forwardRetry(
    { message, request: { signal }, channel }: McpRequestContext,
    { address, id }: Suspension,
    responses: JsonObject,
  ): Promise<ToolResult> {
    const { mailboxes } = this.dependencies;
    if (!mailboxes.isReachable(address)) throw createNotFoundError();
    const { promise, resolve, reject } = Promise.withResolvers<ToolResult>();
    let timer: ReturnType<typeof setTimeout> | undefined;
    const restartTimer = (): void => {
      clearTimeout(timer);
      if (mailboxes.isLocal(address)) return;
      timer = setTimeout(() => {
        cancel();
        resolve(INSTANCE_STOPPED);
      }, INSTANCE_TIMEOUT_MS);
    };
    const { address: replyTo, close } = mailboxes.open((reply: ReplyMessage) => {
      restartTimer();
      if (reply.type === "notification") channel?.notify(reply.text);
      else if (reply.type === "result") resolve(reply.result);
      else if (reply.type === "not-found") reject(createNotFoundError());
    });
    const cancel = (): void => mailboxes.send<RetryMessage>(address, { type: "cancel", replyTo });
    const options = getNotificationOptions(message);
    restartTimer();
    mailboxes.send<RetryMessage>(address, { type: "resume", replyTo, id, responses, options });
    if (signal.aborted) cancel();
    signal.addEventListener("abort", cancel);
    try {
      return await promise;
    } finally {
      signal.removeEventListener("abort", cancel);
      clearTimeout(timer);
      close();
    }
  }

  async #resumeCall(
    { replyTo, id, responses, options }: RetryMessage & { type: "resume" },
  ): Promise<void> {
    const { mailboxes, toPublicError } = this.dependencies;
    const reply = (message: ReplyMessage): void => mailboxes.send(replyTo, message);
    const suspended = this.#suspended.get(id);
    if (!suspended) return reply({ type: "not-found" });
    this.#suspended.delete(id);
    suspended.endWait();
    this.#resumed.set(replyTo, suspended.call);
    const keepAlive = setInterval(() => reply({ type: "keep-alive" }), KEEP_ALIVE_MS);
    const notifiers = createNotifiers(options, (text) => reply({ type: "notification", text }));
    const result = await new Promise<ToolResult>((resolve) =>
      suspended.call.resume({ notifiers, resolve }, responses)
    ).catch((error): ToolResult => {
      const { code, message } = toPublicError(error);
      return { kind: "error", error: `${code}: ${message}` };
    });
    clearInterval(keepAlive);
    this.#resumed.delete(replyTo);
    reply({ type: "result", result });
  }
}
