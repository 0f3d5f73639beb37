import { Roster } from "../../platform/roster.ts";
import type { Store } from "../../store/engine/store.ts";
import { computeSessionKey, type McpRequestContext } from "../request-context.ts";

const MAX_ID_LENGTH = 200;

/** The client cancelled the request, which therefore gets no response. */
export class RequestCancelledError extends Error {
  override readonly name = "RequestCancelledError";
}

/** The session's key, or else the credential's. An anonymous caller without a session has none. */
export function computeSenderKey(context: McpRequestContext): string | undefined {
  const sender = context.message.sessionId ?? context.principal.credentialId;
  return sender && computeSessionKey(context, sender);
}

function computeRequestKey(senderKey: string, id: unknown): string {
  return `${senderKey} ${JSON.stringify(id)?.slice(0, MAX_ID_LENGTH)}`;
}

/** The running requests that `notifications/cancelled` can abort, from any instance. */
export class CancellableRequests {
  readonly #requests = new Roster<{ key: string; controller: AbortController }>();

  constructor(private readonly store: Store) {
    store.onChange((changes, origin) => {
      if (origin === "here") return;
      for (const change of changes) {
        if (change.kind === "signal" && change.topic === "cancel") this.#abort(change.subject!);
      }
    });
  }

  /** Returns the function that removes the request. */
  add(senderKey: string, id: unknown, controller: AbortController): () => void {
    return this.#requests.add({ key: computeRequestKey(senderKey, id), controller });
  }

  /** Handles `notifications/cancelled`. A request that is unknown or has ended is ignored. */
  async cancel(context: McpRequestContext): Promise<void> {
    const senderKey = computeSenderKey(context);
    const subject = senderKey && computeRequestKey(senderKey, context.message.params.requestId);
    if (!subject || this.#abort(subject) || !this.store.feed) return;
    // Another instance may be running it.
    const { repo } = context.server;
    await this.store.write(({ record }) =>
      record({ kind: "signal", topic: "cancel", repo, subject })
    );
  }

  /** Returns false if no request with the key `subject` is running in this process. */
  #abort(subject: string): boolean {
    const requests = this.#requests.members.filter(({ key }) => key === subject);
    for (const { controller } of requests) controller.abort();
    return requests.length > 0;
  }
}
