import { z } from "zod";
import type { Principal } from "../access/principal.ts";
import { CONNECTION_TYPE, CONNECTIONS_FOLDER } from "../content/built-in-types.ts";
import type { Content } from "../content/content.ts";
import { CurrantError, invalid, quote } from "../platform/errors.ts";
import { isObject, type JsonObject, sameJson } from "../platform/json.ts";
import { pacer } from "../platform/pace.ts";
import { parse } from "../platform/validation/schema.ts";
import { redactUrl } from "../platform/secrets/url-secrets.ts";
import { countTools, listToolRecords } from "../store/tables/connection-tools.ts";
import { countPendingTools } from "../store/tables/pending-tools.ts";
import type { Secrets } from "../store/tables/secrets.ts";
import type { StaticCredentials } from "./credentials.ts";
import { LISTENER_REFUSED } from "./connection-lease.ts";
import {
  checkTransportSettings,
  type Connection,
  connectionPath,
  type InvalidConnection,
  settingsIn,
  settingsShape,
  urlSchema,
} from "./definition.ts";
import {
  type ConnectionDirectory,
  connectionNotFound,
  getConnectionWorkspace,
} from "./directory.ts";
import { ClassifiedError, type Failure } from "../upstreams/errors.ts";
import { type Commands, describeUnknownCommand, findCommand } from "../upstreams/stdio/commands.ts";
import type { LiveConnections } from "./connection-runtime.ts";
import type { OAuthClients } from "./oauth/clients.ts";
import type { ConnectionList, Shown, TestReport } from "./replies.ts";
import { openUrl } from "./sealed-urls.ts";
import { listDegradedIds, readHealthView, readLastSync, saveHealth } from "./status.ts";
import { compileToolFilter, mapSlugsToNames } from "./tool-filter.ts";
import { assignSlugs } from "./tool-names.ts";
import type { UrlPolicy } from "./url-policy.ts";

export const connectionSchema = z.strictObject(settingsShape);

const settingsSchema = connectionSchema.superRefine(checkTransportSettings);

export const connectionQuerySchema = z.object({
  q: z.string().toLowerCase().default(""),
  status: z.enum(["failing", "disabled"]).optional(),
  limit: z.coerce.number().int().min(1).optional(),
  cursor: z.string().optional(),
});

type ConnectionQuery = z.output<typeof connectionQuerySchema>;
type Listed = Connection | InvalidConnection;

function mentions(connection: Listed, text: string): boolean {
  const more = connection.invalid ? [] : [connection.title, connection.url];
  return [connection.slug, ...more].some((field) => field.toLowerCase().includes(text));
}

export interface AdminDependencies {
  content: Content;
  directory: ConnectionDirectory;
  credentials: StaticCredentials;
  grants: OAuthClients;
  secrets: Secrets;
  urlPolicy: UrlPolicy;
  commands: Commands;
  live: LiveConnections;
}

/** `patch` over `stored`. Part of the policy or the filter leaves the rest of it as it is. */
function patched(stored: JsonObject, patch: JsonObject): JsonObject {
  const merged = { ...stored, ...patch };
  for (const key of ["tool_filter", "refresh_policy"]) {
    const [before, part] = [stored[key], patch[key]];
    if (isObject(before) && isObject(part)) merged[key] = { ...before, ...part };
  }
  return merged;
}

/** Creates, shows, changes, tests and deletes connections, for admins. */
export class ConnectionAdmin {
  constructor(private readonly parts: AdminDependencies) {}

  /** In the order of their slugs. With a `limit` it is a page, and counts them all. */
  async list(repo: string, query: ConnectionQuery): Promise<ConnectionList> {
    const { content: { store: { reader: db } }, directory } = this.parts;
    const all = await directory.list(repo);
    const degraded = await listDegradedIds(db);
    const fails = (one: Listed): boolean => one.invalid || (one.enabled && degraded.has(one.id));
    const found = all.filter((one) =>
      one.slug >= (query.cursor ?? "") && mentions(one, query.q) &&
      (query.status !== "failing" || fails(one)) &&
      (query.status !== "disabled" || (!one.invalid && !one.enabled))
    );
    const connections: Shown[] = [];
    const pace = pacer();
    for (const connection of found.slice(0, query.limit)) {
      connections.push(await this.#view(connection));
      await pace();
    }
    if (query.limit === undefined) return { connections };
    const counts = { total: all.length, failing: all.filter(fails).length };
    return { connections, counts, next_cursor: found[connections.length]?.slug };
  }

  async show(repo: string, slug: string): Promise<Shown> {
    return this.#view(await this.#find(repo, slug));
  }

  async create(principal: Principal, repo: string, body: JsonObject): Promise<Shown> {
    const settings = parse(settingsSchema, body, "Invalid connection");
    const { slug, title = slug } = settings;
    if (settings.url) await this.vet(settings.url);
    this.#requireCommand(settings.command);
    await this.parts.content.edit(principal, getConnectionWorkspace(repo), async (editor) => {
      if (await editor.reader.find(connectionPath(slug))) {
        throw new CurrantError("CONNECTION_EXISTS", `The connection ${quote(slug)} exists.`);
      }
      const properties = { ...settings, title };
      await editor.create(CONNECTIONS_FOLDER, {
        name: slug,
        node_type: CONNECTION_TYPE,
        properties,
      });
    });
    return this.show(repo, slug);
  }

  /** Works on the node, not the parsed connection, so that it can mend an invalid one. */
  async update(
    principal: Principal,
    repo: string,
    slug: string,
    patch: JsonObject,
  ): Promise<Shown> {
    await this.#find(repo, slug);
    if ((patch.slug ?? slug) !== slug) {
      throw invalid("A slug cannot change: every tool's path holds it.");
    }
    if (patch.url) await this.vet(parse(urlSchema, patch.url, "url"));
    this.#requireCommand(parse(settingsShape.command, patch.command, "command"));
    await this.parts.content.edit(principal, getConnectionWorkspace(repo), async (editor) => {
      const { path, properties } = await editor.reader.get(connectionPath(slug));
      const merged = patched(settingsIn(properties), { ...patch, slug });
      // Null removes a stored key that is no setting, such as one that makes the node invalid.
      for (const key of Object.keys(properties)) {
        if (patch[key] === null && !Object.hasOwn(settingsShape, key)) delete merged[key];
      }
      const settings: JsonObject = parse(settingsSchema, merged, "Invalid connection");
      // Writing the defaults of other settings would count as an edit against a package.
      const changed = Object.keys(patch).map((key) => [key, settings[key] ?? null]);
      await editor.update(path, {
        properties: { ...Object.fromEntries(changed), ..."slug" in properties && { slug } },
      });
    });
    return this.show(repo, slug);
  }

  async remove(principal: Principal, repo: string, slug: string, force: boolean): Promise<void> {
    await this.#find(repo, slug);
    await this.parts.content.edit(
      principal,
      getConnectionWorkspace(repo),
      (editor) => editor.delete(connectionPath(slug)),
      { force },
    );
  }

  /** A report either way. It throws only for a fault on this side, such as a missing master key. */
  async test(repo: string, slug: string): Promise<TestReport> {
    const connection = await this.#find(repo, slug);
    if (connection.invalid) {
      const error = `The connection ${quote(slug)} is invalid: ${connection.error}`;
      return { reachable: false, error_code: "config_error", error };
    }
    try {
      const { protocolVersion, serverInfo, tools, skipped } = await this.parts.live.test(
        connection,
      );
      await this.#note(connection, undefined);
      const names = tools.map(({ name }) => name);
      return {
        reachable: true,
        protocol_version: protocolVersion,
        server_info: serverInfo ?? null,
        tool_count: names.length,
        tools: names,
        permitted_tool_count: await this.#countPermitted(connection, names),
        skipped: skipped.length > 0 ? skipped.slice(0, 100) : undefined,
      };
    } catch (error) {
      if (!(error instanceof ClassifiedError)) throw error;
      const { failure } = error;
      await this.#note(connection, failure);
      return { reachable: false, error_code: failure.code, error: failure.message };
    }
  }

  async #countPermitted(connection: Connection, remoteNames: string[]): Promise<number> {
    const { slug, tool_filter } = connection;
    const records = await listToolRecords(this.parts.content.store.reader, connection);
    const toolNames = mapSlugsToNames(slug, assignSlugs(slug, remoteNames, records));
    const listed = new Set(remoteNames);
    return toolNames.filter(({ remoteName }) => listed.has(remoteName))
      .filter(compileToolFilter(slug, tool_filter, toolNames)).length;
  }

  /** Keeps a test's verdict as the health, unless the connection has changed under it. */
  #note(tested: Connection, failure: Failure | undefined): Promise<void> {
    const { content, directory } = this.parts;
    return content.store.writeIn(tested.repo, async (transaction) => {
      if (sameJson(await directory.find(tested.repo, tested.slug), tested)) {
        await saveHealth(transaction, tested, failure);
      }
    });
  }

  find(repo: string, slug: string): Promise<Connection | InvalidConnection | undefined> {
    return this.parts.directory.find(repo, slug);
  }

  async #find(repo: string, slug: string): Promise<Connection | InvalidConnection> {
    const found = await this.find(repo, slug);
    if (found) return found;
    throw connectionNotFound(slug);
  }

  /** Checks the egress policy before the write starts, so that no transaction waits for DNS. */
  vet(url: string): Promise<void> {
    return this.parts.urlPolicy.requireAllowed(url);
  }

  #requireCommand(name: string | undefined): void {
    const { commands } = this.parts;
    if (name && !findCommand(commands, name)) throw invalid(describeUnknownCommand(commands, name));
  }

  /** Whether `url` is the connection's, secrets included. */
  async hasUrl(connection: Connection, url: string): Promise<boolean> {
    const { content, secrets } = this.parts;
    return url === await openUrl(content.store.reader, secrets, connection);
  }

  async #view(connection: Connection | InvalidConnection): Promise<Shown> {
    if (connection.invalid) return connection;
    const { content: { store: { reader: db } }, credentials, grants, live } = this.parts;
    const { id: _id, repo: _repo, hasCommandSecret: _hasCommandSecret, url, ...settings } =
      connection;
    const grant = await grants.status(connection);
    const state = await live.getState(connection);
    return {
      ...settings,
      // A stored URL stays unsealed for as long as the master key is missing.
      ...settings.transport !== "stdio" && { url: redactUrl(url) },
      protocol_version: (await readLastSync(db, connection))?.protocol_version ?? null,
      credential_set: (await credentials.status(connection)).state === "connected",
      oauth_connected: grant.state === "connected",
      // New at each authorization, so that a second one can be told from the first.
      oauth_grant_id: grant.grantId ?? null,
      oauth_client: await grants.describeClient(connection) ?? null,
      expires_at: grant.expiresAt === undefined ? null : new Date(grant.expiresAt).toISOString(),
      tool_count: await countTools(db, connection),
      pending_count: await countPendingTools(db, connection),
      health: await readHealthView(db, connection),
      state: state ?? null,
      listener_refused: isObject(state) && state.listening === "refused"
        ? LISTENER_REFUSED
        : undefined,
    };
  }
}
