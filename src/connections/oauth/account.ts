import { readRecord, writeRecord } from "../../store/tables/connection-records.ts";
import type { Sql } from "../../store/engine/database.ts";
import { deletePersonalTokens, getOwnerScopedName } from "../../store/tables/personal-accounts.ts";
import { deleteSecrets, type Secrets } from "../../store/tables/secrets.ts";
import { type Connection, secretOwner } from "../definition.ts";
import { boundSecret, type Client, type ClientCredentials } from "./client-record.ts";
import { unionOfScopes } from "./scopes.ts";

/** Older authorization requests than these give way to new ones. */
const MAX_PENDING = 10;

/** One authorization, without its secrets. */
export interface Grant {
  id: string;
  /** Counts the tokens stored under this id. A refresh stores only over the ones it spent. */
  revision: number;
  expiresAt?: number;
  renewable: boolean;
  refused?: boolean;
  /** The remote has answered one of its tokens with a 403 challenge. */
  lacksScopes?: boolean;
}

/**
 * Who asked, and for what. It is kept with a request and with its tokens, so that they outlive a
 * new registration at the same server, which a second redirect URI calls for.
 */
export interface Requester {
  client: ClientCredentials;
  resource?: string;
}

export interface Tokens extends Requester {
  access: string;
  refresh?: string;
}

/** An `oauth/start` that has had no callback. */
export interface Pending {
  stateHash: string;
  expiresAt: number;
  redirectUri: string;
  scopes: string[];
  issuer?: string;
  sendsIssuer: boolean;
  /** On a person's request: the one browser session that may complete it. */
  session?: string;
}

export interface PendingSecrets extends Requester {
  verifier: string;
}

/** Clears the shared tokens and every person's, for when they can no longer be of use. */
export async function clearAccounts(
  db: Sql,
  secrets: Secrets,
  connection: Connection,
): Promise<void> {
  await new Account(db, secrets, { ...connection, holder: undefined }).clear();
  await deletePersonalTokens(db, { id: connection.id, owner: secretOwner(connection) });
}

/** Everything that is kept for one holder of tokens. Only this class knows whose they are. */
export class Account {
  constructor(
    private readonly db: Sql,
    private readonly secrets: Secrets,
    private readonly connection: Connection,
  ) {}

  grant(): Promise<Grant | undefined> {
    return this.#read("grant");
  }

  setGrant(grant: Grant): Promise<void> {
    return this.#write("grant", grant);
  }

  tokens(client: Client): Promise<Tokens | undefined> {
    return this.#open(client, "tokens");
  }

  setTokens(client: Client, tokens: Tokens): Promise<void> {
    return this.#seal(client, "tokens", tokens);
  }

  /** Those asked for before, and those that the remote has said are missing. */
  async scopes(): Promise<string[]> {
    return await this.#read<string[]>("scopes") ?? [];
  }

  async addScopes(scopes: string[]): Promise<void> {
    await this.#write("scopes", unionOfScopes(await this.scopes(), scopes));
  }

  forgetScopes(): Promise<void> {
    return this.#write("scopes", undefined);
  }

  /** Oldest first. */
  async pending(): Promise<Pending[]> {
    return (await this.#requests()).filter(({ expiresAt }) => expiresAt > Date.now());
  }

  async addPending(client: Client, request: Pending, secrets: PendingSecrets): Promise<void> {
    await this.#keepOnly([...await this.pending(), request].slice(-MAX_PENDING));
    await this.#seal(client, `request ${request.stateHash}`, secrets);
    await this.#write("unanswered", secrets.client.id);
  }

  /** The client of the latest authorization request, unless a callback has arrived since. */
  getUnansweredClientId(): Promise<string | undefined> {
    return this.#read("unanswered");
  }

  /** Undefined if it has lapsed, or was taken before. */
  async takePending(client: Client, stateHash: string): Promise<PendingSecrets | undefined> {
    const pending = await this.pending();
    const others = pending.filter((request) => request.stateHash !== stateHash);
    if (others.length === pending.length) return undefined;
    const secrets = await this.#open<PendingSecrets>(client, `request ${stateHash}`);
    await this.#keepOnly(others);
    await this.#write("unanswered", undefined);
    return secrets;
  }

  /** Needs no master key. */
  async clear(): Promise<void> {
    await this.#keepOnly([]);
    await this.#write("unanswered", undefined);
    await this.forgetScopes();
    await this.#write("grant", undefined);
    await this.#erase("tokens");
  }

  async #requests(): Promise<Pending[]> {
    return await this.#read<Pending[]>("requests") ?? [];
  }

  async #keepOnly(kept: Pending[]): Promise<void> {
    const hashes = new Set(kept.map(({ stateHash }) => stateHash));
    for (const { stateHash } of await this.#requests()) {
      if (!hashes.has(stateHash)) await this.#erase(`request ${stateHash}`);
    }
    await this.#write("requests", kept.length > 0 ? kept : undefined);
  }

  #name(part: string): string {
    return getOwnerScopedName(this.connection.holder, `oauth ${part}`);
  }

  #read<T>(part: string): Promise<T | undefined> {
    return readRecord<T>(this.db, this.connection.id, this.#name(part));
  }

  #write(part: string, value: unknown): Promise<void> {
    return writeRecord(this.db, this.connection.id, this.#name(part), value);
  }

  async #open<T>(client: Client, part: string): Promise<T | undefined> {
    const ref = boundSecret(this.connection, client, this.#name(part));
    const text = await this.secrets.read(this.db, ref);
    return text === undefined ? undefined : JSON.parse(text);
  }

  #seal(client: Client, part: string, value: unknown): Promise<void> {
    const ref = boundSecret(this.connection, client, this.#name(part));
    return this.secrets.write(this.db, ref, JSON.stringify(value));
  }

  #erase(part: string): Promise<void> {
    return deleteSecrets(this.db, secretOwner(this.connection), this.#name(part));
  }
}
