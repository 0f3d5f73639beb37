import { clearTimeout, setTimeout } from "node:timers";
import { keepDigits, parseExactly } from "../../platform/json.ts";
import { logger } from "../../platform/log.ts";
import { computeShortId } from "../../platform/secrets/tokens.ts";
import type { Vault } from "../../platform/secrets/vault.ts";
import { isGapSignal } from "../../store/engine/changes.ts";
import {
  deleteExpiredInstanceMessages,
  insertInstanceMessage,
  takeInstanceMessages,
} from "../../store/engine/instance-messages.ts";
import type { Store } from "../../store/engine/store.ts";

const log = logger("mcp");

/** How long the store keeps a message that its recipient has not read. */
const MESSAGE_LIFETIME_MS = 30_000;

export interface Mailbox {
  readonly address: string;
  close(): void;
}

function getInstanceId(address: string): string {
  return address.split("/")[0];
}

function logFailure(error: unknown): void {
  log.warn("Cannot pass a message between instances: {error}", { error });
}

/**
 * Delivers JSON messages in order, and at most once, to a mailbox on any instance. Those for
 * another instance pass through the store, encrypted.
 */
export class Mailboxes {
  readonly #instanceId = computeShortId();
  readonly #handlers = new Map<string, (message: never) => void>();
  #purgeTimer: ReturnType<typeof setTimeout> | undefined;

  constructor(private readonly store: Store, private readonly vault: Vault) {
    store.onChange((changes) => {
      const hasMessages = changes.some((change) =>
        isGapSignal(change) ||
        (change.kind === "signal" && change.topic === "message" &&
          change.subject === this.#instanceId)
      );
      if (hasMessages) this.#receive().catch(logFailure);
    });
  }

  open<Message>(onMessage: (message: Message) => void): Mailbox {
    const address = `${this.#instanceId}/${computeShortId()}`;
    this.#handlers.set(address, onMessage);
    return { address, close: () => void this.#handlers.delete(address) };
  }

  isLocal(address: string): boolean {
    return getInstanceId(address) === this.#instanceId;
  }

  /** Whether the instance of `address` may be running. Without a cluster, only this one is. */
  isReachable(address: string): boolean {
    return this.store.feed !== undefined || this.isLocal(address);
  }

  /** Drops `message` if the mailbox is closed or the store fails. */
  send<Message>(address: string, message: Message): void {
    if (this.isLocal(address)) this.#deliver(address, message);
    else if (this.isReachable(address)) this.#forward(address, message).catch(logFailure);
  }

  #deliver(address: string, message: unknown): void {
    this.#handlers.get(address)?.(message as never);
  }

  async #forward(address: string, message: unknown): Promise<void> {
    const recipient = getInstanceId(address);
    const payload = this.vault.seal(JSON.stringify([address, message]), `message ${recipient}`);
    await this.store.write(async (transaction) => {
      const now = Date.now();
      await deleteExpiredInstanceMessages(transaction.db, now);
      await insertInstanceMessage(transaction, recipient, payload, now + MESSAGE_LIFETIME_MS);
    });
    // Each send purges the earlier messages, and the timer purges the last ones.
    clearTimeout(this.#purgeTimer);
    this.#purgeTimer = setTimeout(() => {
      // If the store has closed, the next send of any instance purges them.
      this.store.write(({ db }) => deleteExpiredInstanceMessages(db, Date.now())).catch(() => {});
    }, MESSAGE_LIFETIME_MS).unref();
  }

  async #receive(): Promise<void> {
    const payloads = await this.store.write(({ db }) => takeInstanceMessages(db, this.#instanceId));
    for (const payload of payloads) {
      const text = this.vault.open(payload, `message ${this.#instanceId}`);
      if (text) this.#deliver(...parseExactly(text, keepDigits) as [string, unknown]);
    }
  }
}
