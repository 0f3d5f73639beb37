import { SYSTEM_PRINCIPAL } from "../access/principal.ts";
import { spaceIn } from "../content/branch-layout.ts";
import { CONNECTION_TYPE, CONNECTIONS_FOLDER } from "../content/built-in-types.ts";
import type { Content } from "../content/content.ts";
import { nameOf, parentOf } from "../content/paths.ts";
import { CurrantError, invalid, quote } from "../platform/errors.ts";
import { Memo } from "../platform/memo.ts";
import { throwIfIssues } from "../platform/validation/schema.ts";
import { type Change, isGapSignal } from "../store/engine/changes.ts";
import type { ConnectionRef } from "../store/tables/connection-tools.ts";
import type { Sql } from "../store/engine/database.ts";
import { MAIN, SYSTEM, type WorkspaceRef } from "../store/nodes/workspaces.ts";
import { findNodeByPath, type Node } from "../store/nodes/nodes.ts";
import { getDescendantRange, selectAll } from "../store/nodes/scans.ts";
import type { Transaction } from "../store/engine/store.ts";
import type { Commands } from "../upstreams/stdio/commands.ts";
import {
  checkConnection,
  type Connection,
  connectionPath,
  type ConnectionSettings,
  type InvalidConnection,
  parseConnection,
} from "./definition.ts";
import { listToolNames, type ToolNames } from "./tool-filter.ts";

/** Connections live on `main`, whichever branch a call comes through. */
export function getConnectionWorkspace(repo: string): WorkspaceRef {
  return { repo, branch: MAIN, workspace: SYSTEM };
}

export function keyOf({ repo, slug }: ConnectionRef): string {
  return `${repo}/${slug}`;
}

/** The connections whose nodes `change` touches. */
export function editedBy(change: Change): ConnectionRef[] {
  if (change.kind === "signal" || change.workspace !== SYSTEM || change.branch !== MAIN) return [];
  return [change.path, change.from ?? "/"].filter((path) => parentOf(path) === CONNECTIONS_FOLDER)
    .map((path) => ({ repo: change.repo, slug: nameOf(path) }));
}

export function connectionNotFound(slug: string): CurrantError {
  return new CurrantError("CONNECTION_NOT_FOUND", `There is no connection ${quote(slug)}.`);
}

function usable(slug: string, found: Connection | InvalidConnection | undefined): Connection {
  if (!found) throw connectionNotFound(slug);
  if (found.invalid) throw invalid(`The connection ${quote(slug)} is invalid: ${found.error}`);
  return found;
}

/** Connections as their nodes define them, parsed once and dropped when a node changes. */
export class ConnectionDirectory {
  readonly #known = new Memo<Connection | InvalidConnection | undefined>(10_000);

  constructor(
    private readonly content: Content,
    private readonly defaultTimeoutMs: number,
    private readonly commands: Commands,
  ) {
    content.store.onChange((changes) => {
      if (changes.some(isGapSignal)) this.#known.clear();
      for (const ref of changes.flatMap(editedBy)) this.#known.forget(keyOf(ref));
    });
  }

  find(repo: string, slug: string): Promise<Connection | InvalidConnection | undefined> {
    return this.#known.get(
      keyOf({ repo, slug }),
      () => this.#load(this.content.store.reader, repo, slug),
    );
  }

  /** Throws 404 for a connection that is not there, and 400 for one that cannot be parsed. */
  async require(repo: string, slug: string): Promise<Connection> {
    return usable(slug, await this.find(repo, slug));
  }

  /** `require`, as a transaction sees it. */
  async readConnection(db: Sql, repo: string, slug: string): Promise<Connection> {
    return usable(slug, await this.#load(db, repo, slug));
  }

  async list(repo: string): Promise<(Connection | InvalidConnection)[]> {
    return (await this.listNodes(repo))
      .map((node) => parseConnection(repo, node, this.defaultTimeoutMs, this.commands));
  }

  async listNodes(repo: string): Promise<Node[]> {
    const space = spaceIn(await this.content.layout(getConnectionWorkspace(repo)), SYSTEM);
    const selection = {
      nodeType: CONNECTION_TYPE,
      ranges: [getDescendantRange(CONNECTIONS_FOLDER)],
    };
    return (await selectAll(this.content.store.reader, space, selection))
      .filter(({ path }) => parentOf(path) === CONNECTIONS_FOLDER);
  }

  listToolNames(connection: ConnectionRef): Promise<ToolNames[]> {
    return listToolNames(this.content.store.reader, connection);
  }

  /** Runs `work` in a transaction, and saves the settings that it returns in the same one. */
  amend(
    repo: string,
    slug: string,
    work: (
      connection: Connection,
      transaction: Transaction,
    ) => Promise<Partial<Pick<Connection, keyof ConnectionSettings>> | undefined>,
  ): Promise<Connection> {
    return this.content.transact(
      SYSTEM_PRINCIPAL,
      getConnectionWorkspace(repo),
      async ({ transaction, editor }) => {
        const connection = await this.readConnection(transaction.db, repo, slug);
        const properties = await work(connection, transaction);
        if (properties) {
          const node = await (await editor(SYSTEM)).update(connectionPath(slug), { properties });
          throwIfIssues(checkConnection(node).faults ?? [], "Invalid connection");
        }
        return { ...connection, ...properties };
      },
    );
  }

  async #load(
    db: Sql,
    repo: string,
    slug: string,
  ): Promise<Connection | InvalidConnection | undefined> {
    const space = spaceIn(await this.content.layout(getConnectionWorkspace(repo)), SYSTEM);
    const node = await findNodeByPath(db, space, connectionPath(slug));
    return node?.node_type === CONNECTION_TYPE && node.name === slug
      ? parseConnection(repo, node, this.defaultTimeoutMs, this.commands)
      : undefined;
  }
}
