import { z } from "zod";
import { invalid, quote } from "../platform/errors.ts";
import { parse } from "../platform/validation/schema.ts";
import { readRecord, signalConnection, writeRecord } from "../store/tables/connection-records.ts";
import { getOwnerScopedName } from "../store/tables/personal-accounts.ts";
import { deleteSecrets, hasSecret, type SecretRef, type Secrets } from "../store/tables/secrets.ts";
import type { Store, Transaction } from "../store/engine/store.ts";
import {
  type Connection,
  getOrigin,
  headerNameSchema,
  secretOwner,
  staticAuthSchema,
} from "./definition.ts";
import type { ConnectionDirectory } from "./directory.ts";
import { type PersonalConnection, requireHolder } from "./user-connection.ts";
import type { GrantStatus } from "./oauth/clients.ts";
import type { Credential } from "../upstreams/upstream.ts";

const NAME = "credential";

// Trimmed, because a key that is pasted or piped often ends in a line break.
const valueSchema = z.string().trim().min(1, "Must not be empty").max(16_384)
  .regex(/^[ -~]*$/, "Must be printable ASCII, to fit a header");

/** The credential that the scheme `headers` makes of `value`, if it is of that form. */
function severalHeaders(value: string): Credential | undefined {
  try {
    const headers = z.record(headerNameSchema, valueSchema).parse(JSON.parse(value));
    const [first, ...others] = Object.entries(headers).sort(([, a], [, b]) => b.length - a.length);
    return first && { header: first[0], value: first[1], others: Object.fromEntries(others) };
  } catch {
    return undefined;
  }
}

export const credentialSchema = z.strictObject({
  value: valueSchema,
  static_auth: staticAuthSchema.nullish(),
}).refine(({ value, static_auth }) => static_auth?.scheme !== "headers" || severalHeaders(value), {
  path: ["value"],
  error: "Expected a JSON object of header names and printable ASCII values",
});

function refOf(connection: Connection): SecretRef {
  const name = getOwnerScopedName(connection.holder, NAME);
  return { owner: secretOwner(connection), name, boundTo: getOrigin(connection.url)! };
}

/** The fixed keys of connections. They go in, and out only to the remote. */
export class StaticCredentials {
  constructor(
    private readonly store: Store,
    private readonly secrets: Secrets,
    private readonly directory: ConnectionDirectory,
  ) {}

  set(
    repo: string,
    slug: string,
    { value, static_auth }: z.output<typeof credentialSchema>,
  ): Promise<Connection> {
    return this.directory.amend(repo, slug, async (connection, transaction) => {
      await this.#store(transaction, connection, value);
      return {
        auth_kind: connection.auth_kind === "none" ? "static" : connection.auth_kind,
        static_auth: static_auth ??
          (connection.transport === "stdio" ? connection.static_auth : { scheme: "bearer" }),
      };
    });
  }

  /** One person's key. The connection says how it is sent. */
  setOwn(connection: PersonalConnection, typed: string): Promise<void> {
    const { repo, slug, auth_kind, static_auth } = connection;
    if (auth_kind === "oauth") throw invalid(`${quote(slug)} takes a sign-in, not a key.`);
    const { value } = parse(credentialSchema, { value: typed, static_auth }, "Invalid key");
    return this.store.writeIn(repo, async (transaction) => {
      const { id, url } = await this.directory.readConnection(transaction.db, repo, slug);
      if (id !== connection.id || url !== connection.url) {
        throw invalid(`${quote(slug)} has just changed. Try again.`);
      }
      await requireHolder(transaction.db, connection);
      await this.#store(transaction, connection, value);
    });
  }

  async #store(transaction: Transaction, connection: Connection, value: string): Promise<void> {
    const ref = refOf(connection);
    await this.secrets.write(transaction.db, ref, value);
    await writeRecord(transaction.db, connection.id, ref.name, crypto.randomUUID());
    await signalConnection(transaction, connection);
  }

  clear(repo: string, slug: string): Promise<Connection> {
    return this.directory.amend(repo, slug, async (connection, transaction) => {
      await deleteSecrets(transaction.db, secretOwner(connection), NAME);
      await signalConnection(transaction, connection);
      return undefined;
    });
  }

  /** In the terms of an OAuth grant, so that the actor need not tell the two apart. */
  async status(connection: Connection): Promise<GrantStatus> {
    const db = this.store.reader;
    if (!await hasSecret(db, refOf(connection))) return { state: "none", renewable: false };
    return {
      state: "connected",
      renewable: false,
      grantId: await readRecord(db, connection.id, refOf(connection).name),
    };
  }

  async read(connection: Connection): Promise<Credential | undefined> {
    const value = await this.secrets.read(this.store.reader, refOf(connection));
    if (value === undefined) return undefined;
    const { static_auth } = connection;
    if (static_auth.scheme === "headers") return severalHeaders(value);
    if (static_auth.scheme === "env") return { header: static_auth.env_name, value };
    return static_auth.scheme === "header"
      ? { header: static_auth.header_name, value }
      : bearer(value.replace(/^bearer +/i, ""));
  }
}

export function bearer(token: string): Credential {
  return { header: "authorization", value: `Bearer ${token}` };
}
