import type { Principal } from "../../access/principal.ts";
import type { BranchTransaction, Content } from "../../content/content.ts";
import { CurrantError, invalid, quote } from "../../platform/errors.ts";
import type { JsonObject } from "../../platform/json.ts";
import {
  FEATURE_TYPES,
  type FeatureType,
  listFeatureRecords,
} from "../../store/tables/connection-features.ts";
import { findJob, insertJob, type Job } from "../../store/tables/connection-jobs.ts";
import { signalConnection } from "../../store/tables/connection-records.ts";
import {
  type ConnectionRef,
  listToolRecords,
  type ToolRecord,
} from "../../store/tables/connection-tools.ts";
import type { Sql } from "../../store/engine/database.ts";
import { findPendingDefinition, listPendingReviews } from "../../store/tables/pending-tools.ts";
import { FUNCTIONS } from "../../store/nodes/workspaces.ts";
import type { Transaction } from "../../store/engine/store.ts";
import type { Connection } from "../definition.ts";
import { type ConnectionDirectory, getConnectionWorkspace } from "../directory.ts";
import { applyPendingFeature } from "./features.ts";
import { computeSchemaHash, getPendingKey, parsePendingKey } from "./pinning.ts";
import { applyPendingTool, DISCOVERY_PRINCIPAL, removeProxies } from "./proxies.ts";
import type { RemoteTool } from "../../upstreams/upstream.ts";
import type { Approval, Changes, PendingTool, Switched, ToolList } from "../replies.ts";
import { readHealthView, readLastSync } from "../status.ts";
import { listToolChanges, recordToolChanges } from "./tool-changes.ts";
import {
  compileToolFilter,
  describeNearDenial,
  findNearDenials,
  getToolNames,
  listToolNames,
  switchTool,
} from "../tool-filter.ts";
import { functionName, proxyPath } from "../tool-names.ts";
import { findReferencesByPath } from "./usage.ts";

export async function listKnownTools(db: Sql, connection: ConnectionRef): Promise<ToolRecord[]> {
  return (await listToolRecords(db, connection)).filter(({ state }) => state !== "pruned");
}

async function requireTool(
  db: Sql,
  connection: Connection,
  remoteName: string,
): Promise<ToolRecord> {
  const tool = (await listKnownTools(db, connection)).find((known) =>
    known.remoteName === remoteName
  );
  if (tool) return tool;
  throw new CurrantError(
    "NOT_FOUND",
    `${quote(connection.slug)} has no tool ${quote(remoteName)}.`,
  );
}

/** The held tool or feature that has both `remoteName` and `hash`. */
async function requirePending(
  db: Sql,
  connection: Connection,
  remoteName: string,
  hash: string,
): Promise<{ type?: FeatureType; definition: JsonObject }> {
  let isHeld = false;
  for (const type of [undefined, ...FEATURE_TYPES]) {
    const key = getPendingKey(remoteName, type);
    const definition = await findPendingDefinition<JsonObject>(db, connection, key);
    if (definition && computeSchemaHash(definition) === hash) return { type, definition };
    isHeld ||= definition !== undefined;
  }
  const features = await listFeatureRecords(db, connection);
  if (!features.some(({ name }) => name === remoteName)) {
    await requireTool(db, connection, remoteName);
  }
  const message = isHeld
    ? `The held definition of ${quote(remoteName)} is not the one with that hash. Review it again.`
    : `No definition of ${quote(remoteName)} is waiting for approval.`;
  throw new CurrantError("VERSION_CONFLICT", message);
}

async function enqueue(transaction: Transaction, connection: Connection): Promise<string> {
  const id = await insertJob(transaction.db, connection.id);
  await signalConnection(transaction, connection);
  return id;
}

/** What admins do with the tools of a connection. It writes no proxy of its own making. */
export class ToolAdmin {
  constructor(private readonly content: Content, private readonly directory: ConnectionDirectory) {}

  async list(repo: string, slug: string): Promise<ToolList> {
    const db = this.content.store.reader;
    const connection = await this.directory.require(repo, slug);
    const [sync, users] = [
      await readLastSync(db, connection),
      await findReferencesByPath(db, connection),
    ];
    const toolNames = await listToolNames(db, connection);
    const isPermitted = compileToolFilter(slug, connection.tool_filter, toolNames);
    const skipped = findNearDenials(slug, connection.tool_filter.deny, toolNames)
      .map((near) => ({ name: near.remoteName, reason: describeNearDenial(near) }))
      .concat(sync?.skipped ?? []);
    const held = await listPendingReviews<PendingTool>(db, connection);
    const tools = (await listKnownTools(db, connection)).map((tool) => ({
      remote_name: tool.remoteName,
      function_name: functionName(slug, tool.toolSlug),
      function_path: proxyPath(slug, tool.toolSlug),
      schema_hash: tool.schemaHash || null,
      enabled: tool.enabled && isPermitted(getToolNames(slug, tool)),
      excluded: !isPermitted(getToolNames(slug, tool)) || undefined,
      state: tool.state,
      pending: held.get(tool.remoteName),
      used_by: users.get(proxyPath(slug, tool.toolSlug)),
    }));
    return {
      slug,
      tools,
      tool_filter: connection.tool_filter,
      health: await readHealthView(db, connection),
      last_synced_at: sync?.at ?? null,
      skipped: skipped.length > 0 ? skipped : undefined,
    };
  }

  async switchTool(
    repo: string,
    slug: string,
    remoteName: string,
    enabled: boolean,
  ): Promise<Switched> {
    let job_id: string | undefined;
    const { tool_filter } = await this.directory.amend(
      repo,
      slug,
      async (connection, transaction) => {
        const tool = getToolNames(slug, await requireTool(transaction.db, connection, remoteName));
        if (connection.enabled) job_id = await enqueue(transaction, connection);
        const toolNames = await listToolNames(transaction.db, connection);
        return { tool_filter: switchTool(slug, connection.tool_filter, toolNames, tool, enabled) };
      },
    );
    return { ok: true, remote_name: remoteName, enabled, tool_filter, job_id };
  }

  /** What waits for approval, and the history. */
  async changes(repo: string, slug: string): Promise<Changes> {
    const db = this.content.store.reader;
    const connection = await this.directory.require(repo, slug);
    const held = await listPendingReviews<PendingTool>(db, connection);
    const pending = [...held.keys()].sort()
      .map((key) => ({ ...parsePendingKey(key), ...held.get(key)! }));
    return { pending, changes: await listToolChanges(db, connection) };
  }

  /** Runs `operation` in one transaction, with the connection as that transaction reads it. */
  #transactOnConnection<Result>(
    { repo, slug }: ConnectionRef,
    operation: (branch: BranchTransaction, connection: Connection) => Promise<Result>,
  ): Promise<Result> {
    return this.content.transact(
      DISCOVERY_PRINCIPAL,
      getConnectionWorkspace(repo),
      async (branch) =>
        operation(branch, await this.directory.readConnection(branch.transaction.db, repo, slug)),
    );
  }

  /** Accepts the held definition, if it is still the one with `hash`. It does not dial the remote. */
  approve(
    admin: Principal,
    { repo, slug }: ConnectionRef,
    remoteName: string,
    hash: string,
  ): Promise<Approval> {
    return this.#transactOnConnection({ repo, slug }, async (branch, connection) => {
      const { db } = branch.transaction;
      const { type, definition } = await requirePending(db, connection, remoteName, hash);
      if (type) {
        const key = { type, name: remoteName };
        await applyPendingFeature(branch.transaction, connection, key, definition);
      } else {
        const known = await requireTool(db, connection, remoteName);
        await applyPendingTool(branch, connection, known, definition as RemoteTool);
      }
      const approval = { remote_name: remoteName, schema_hash: hash };
      const change = { ...approval, type, kind: "approved", by: admin.id } as const;
      await recordToolChanges(db, connection, [change]);
      return { ok: true, ...approval };
    });
  }

  /** Enqueues a discovery, and returns the id of its job. */
  refresh(repo: string, slug: string): Promise<string> {
    return this.content.store.writeIn(repo, async (transaction) => {
      const connection = await this.directory.readConnection(transaction.db, repo, slug);
      if (!connection.enabled) {
        throw invalid(`The connection ${quote(slug)} is disabled. Enable it first.`);
      }
      return enqueue(transaction, connection);
    });
  }

  async job(repo: string, slug: string, id: string): Promise<Job> {
    const job = await findJob(
      this.content.store.reader,
      (await this.directory.require(repo, slug)).id,
      id,
    );
    if (job) return job;
    throw new CurrantError("NOT_FOUND", `There is no job ${quote(id)}.`);
  }

  /** Deletes one tool's proxy, or with no name every missing one's. Returns their remote names. */
  prune(
    repo: string,
    slug: string,
    remoteName: string | undefined,
    force: boolean,
  ): Promise<string[]> {
    return this.#transactOnConnection({ repo, slug }, async (branch, connection) => {
      const { db } = branch.transaction;
      const tools = remoteName === undefined
        ? (await listKnownTools(db, connection)).filter(({ state }) => state === "missing")
        : [await requireTool(db, connection, remoteName)];
      if (!force) await requireUnused(db, connection, tools);
      await removeProxies(await branch.editor(FUNCTIONS), connection, tools);
      return tools.map((tool) => tool.remoteName);
    });
  }
}

async function requireUnused(
  db: Sql,
  connection: ConnectionRef,
  tools: ToolRecord[],
): Promise<void> {
  const { slug } = connection;
  const byPath = await findReferencesByPath(db, connection);
  const users = tools.flatMap(({ toolSlug }) => byPath.get(proxyPath(slug, toolSlug)) ?? []);
  if (users.length === 0) return;
  const [agents, servers] = (["agents", "servers"] as const)
    .map((kind) => [...new Set(users.flatMap((user) => user[kind]))].sort());
  const some = [...agents, ...servers].slice(0, 20).join(", ");
  const message = `Still in use by ${some}. Pass force=true to prune anyway.`;
  throw new CurrantError("TOOLS_IN_USE", message, { agents, servers });
}
