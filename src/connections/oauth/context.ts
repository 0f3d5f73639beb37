import type { Config } from "../../platform/config.ts";
import type { Egress } from "../../platform/egress/egress.ts";
import { CurrantError } from "../../platform/errors.ts";
import type { Leases } from "../../platform/leases/leases.ts";
import { signalConnection } from "../../store/tables/connection-records.ts";
import type { Sql } from "../../store/engine/database.ts";
import type { Secrets } from "../../store/tables/secrets.ts";
import type { Store } from "../../store/engine/store.ts";
import type { Metrics } from "../../telemetry/metrics.ts";
import type { Failure } from "../../upstreams/errors.ts";
import type { RequestTimeouts } from "../connection-runtime.ts";
import type { Connection, ConnectionSettings } from "../definition.ts";
import type { ConnectionDirectory } from "../directory.ts";
import { requireHolder } from "../user-connection.ts";

export interface OAuthContext {
  store: Store;
  secrets: Secrets;
  egress: Egress;
  config: Config;
  directory: ConnectionDirectory;
  refreshes: Leases;
  metrics?: Metrics;
  getTimeouts(connection: Connection): RequestTimeouts;
  classifyFailure(error: unknown): Failure;
}

export function changedMeanwhile({ slug }: Connection): CurrantError {
  return new CurrantError(
    "VERSION_CONFLICT",
    `The connection "${slug}" or its OAuth client changed meanwhile. Try again.`,
  );
}

function requireSame(dialled: Connection, current: Connection): void {
  const same = current.id === dialled.id &&
    new URL(current.url).origin === new URL(dialled.url).origin;
  if (!same) throw changedMeanwhile(dialled);
}

/** Writes and tells the actor, unless the connection was deleted or moved since it was read. */
export function commit<T>(
  { store, directory }: OAuthContext,
  connection: Connection,
  work: (db: Sql) => Promise<T>,
): Promise<T> {
  return store.writeIn(connection.repo, async (transaction) => {
    const { repo, slug } = connection;
    requireSame(connection, await directory.readConnection(transaction.db, repo, slug));
    await requireHolder(transaction.db, connection);
    await signalConnection(transaction, connection);
    return work(transaction.db);
  });
}

/** As `commit`, and switches the connection to OAuth if its `auth_kind` is among `replacing`. */
export async function commitAsOAuth(
  { directory }: OAuthContext,
  connection: Connection,
  replacing: ConnectionSettings["auth_kind"][],
  work: (db: Sql) => Promise<void>,
): Promise<void> {
  await directory.amend(connection.repo, connection.slug, async (current, transaction) => {
    requireSame(connection, current);
    await signalConnection(transaction, current);
    await work(transaction.db);
    return replacing.includes(current.auth_kind) ? { auth_kind: "oauth" } : undefined;
  });
}
