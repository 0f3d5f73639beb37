import { Access } from "../../src/access/access.ts";
import { Accounts } from "../../src/access/accounts.ts";
import { resolveAdminToken } from "../../src/access/admin-token.ts";
import { ConsoleSessions } from "../../src/access/console-sessions.ts";
import { createKeys } from "../../src/access/keys.ts";
import { logAccessProblems } from "../../src/access/problems.ts";
import { AuditLog } from "../../src/audit/audit-log.ts";
import { PersonalAccounts } from "../../src/connections/personal-accounts.ts";
import { createConnectionRules } from "../../src/connections/write-rules.ts";
import { Branches } from "../../src/content/branches/branches.ts";
import { Content } from "../../src/content/content.ts";
import { createEmbedder } from "../../src/content/search/vector/providers.ts";
import { combineRules } from "../../src/content/write-rules.ts";
import { Executor } from "../../src/functions/executor.ts";
import { createApp } from "../../src/http/app.ts";
import { batchRequests } from "../../src/http/request-batching.ts";
import type { Services } from "../../src/http/services.ts";
import { logDefinitionProblems } from "../../src/mcp/definition-problems.ts";
import { toPublicError } from "../../src/http/failures.ts";
import { Dispatcher } from "../../src/mcp/dispatcher.ts";
import { ToolRunner } from "../../src/mcp/methods/tool-runner.ts";
import { protectedResources } from "../../src/mcp/protected-resources.ts";
import { Servers } from "../../src/mcp/catalog/servers.ts";
import { DEFINITION_RULES } from "../../src/mcp/write-rules.ts";
import { openAuthorizationServer } from "../../src/oauth/authorization-server.ts";
import { createUserRules } from "../../src/oauth/write-rules.ts";
import type { Config } from "../../src/platform/config.ts";
import { CurrantError } from "../../src/platform/errors.ts";
import { loadMasterKey, parseMasterKey } from "../../src/platform/secrets/master-key.ts";
import { inProcessQuota } from "../../src/platform/rate-limit.ts";
import { Vault } from "../../src/platform/secrets/vault.ts";
import { openStore } from "../../src/store/engine/open.ts";
import { findSealingKeyId, Secrets } from "../../src/store/tables/secrets.ts";
import type { Store } from "../../src/store/engine/store.ts";
import { Metrics } from "../../src/telemetry/metrics.ts";
import { FunctionResolver } from "../../src/tools/function-resolver.ts";
import { ToolPipeline } from "../../src/tools/pipeline.ts";
import { drainServer } from "./drain.ts";
import { type HttpListener, openListener } from "./listener.ts";
import "./lazy-dependencies.ts";
import { createOutboundParts, startOutbound } from "./outbound.ts";

/** What is never part of the configuration, and so is never printed with it. */
export interface SuppliedSecrets {
  adminToken?: string;
  masterKey?: string;
}

export interface Currant extends Services {
  store: Store;
  /** The admin token, if it was made by this start. It cannot be shown again. */
  generatedAdminToken?: string;
  routes: { method: string; path: string }[];
  /** Starts answering HTTP, and returns the address, such as `http://127.0.0.1:8080`. */
  listen(): string;
  /** Turns `/readyz` to 200. */
  markReady(): void;
  /** Drops readiness, lets calls finish, and closes everything. */
  close(): Promise<void>;
}

/** Opens the store and wires every part to the others. */
export async function openCurrant(
  config: Config,
  supplied: SuppliedSecrets = {},
): Promise<Currant> {
  if (config.store.url && !supplied.masterKey) {
    throw new CurrantError(
      "MASTER_KEY_MISSING",
      "On PostgreSQL, set CURRANT_MASTER_KEY, to the same key on every node. Make one with: " +
        "openssl rand -hex 32",
    );
  }
  const store = await openStore(config.store);
  try {
    return await composeServices(store, config, supplied);
  } catch (error) {
    await store.close();
    throw error;
  }
}

async function composeServices(
  store: Store,
  config: Config,
  supplied: SuppliedSecrets,
): Promise<Currant> {
  const vault = new Vault(
    supplied.masterKey
      ? parseMasterKey(supplied.masterKey, "CURRANT_MASTER_KEY")
      : loadMasterKey(config.store.data, await findSealingKeyId(store.reader)),
  );
  const adminToken = await resolveAdminToken(store, supplied.adminToken);
  const access: Access = new Access(
    store,
    adminToken,
    (token) => authorization.verify(token),
    config.auth.oidc,
  );
  const accounts = new Accounts(store, access);
  const consoleSessions = new ConsoleSessions(store, accounts, adminToken);
  const secrets = new Secrets(vault);
  const outboundParts = createOutboundParts(config, secrets);
  const content = new Content(
    store,
    createEmbedder(config.embeddings),
    combineRules(createConnectionRules(outboundParts), DEFINITION_RULES, createUserRules(accounts)),
  );
  const metrics = config.metrics.enabled ? new Metrics() : undefined;
  const quota = config.store.url
    ? (await import("../../src/store/postgres/quota.ts")).openPostgresQuota(config.store.url)
    : inProcessQuota();
  const outbound = await startOutbound(config, content, outboundParts, metrics);
  const { supervisor, services: { directory, credentials, oauth: grants } } = outbound;
  const executor = new Executor(content, config.functions);
  const pipeline = new ToolPipeline({
    content,
    executor,
    accounts,
    directory,
    connections: supervisor.connections,
    personalCalls: supervisor.people,
    baseUrl: config.server.base_url,
  }, new FunctionResolver(content, directory));
  const servers = new Servers(content, directory);
  const resources = protectedResources(store, servers, config.auth.default_resource);
  const authorization = await openAuthorizationServer(config, {
    store,
    secrets,
    accounts,
    resources,
  });
  const branches = new Branches(content);
  const toolRunner = new ToolRunner(store, vault, pipeline, toPublicError);
  const dispatcher = new Dispatcher({
    access,
    content,
    servers,
    pipeline,
    toolRunner,
    quota,
    subscriptions: supervisor.listeners,
    toPublicError,
  });
  const audit = new AuditLog(store, config.audit);

  let ready = false;
  let definitionChecks: Promise<unknown> | undefined;
  let listener: HttpListener | undefined;
  const services: Services = {
    config,
    audit,
    metrics,
    access,
    keys: createKeys(store, access),
    executor,
    pipeline,
    content,
    branches,
    servers,
    dispatcher,
    accounts,
    consoleSessions,
    authorization,
    vault,
    ...outbound.services,
    personalAccounts: new PersonalAccounts({ store, accounts, directory, credentials, grants }),
    actors: supervisor.actors,
    isReady: () => ready,
  };
  const app = createApp(services);

  return {
    ...services,
    store,
    routes: app.routes,
    generatedAdminToken: adminToken.generated,
    listen() {
      const { host, port } = config.server;
      listener = openListener(host, port, batchRequests(app.fetch));
      outbound.takeCharge();
      return `http://${host.includes(":") ? `[${host}]` : host}:${listener.port}`;
    },
    markReady() {
      ready = true;
      definitionChecks = Promise.all([
        logAccessProblems(store, access),
        logDefinitionProblems(content, servers),
      ]);
    },
    async close() {
      ready = false;
      await drainServer(config.server, {
        http: listener,
        executor,
        pipeline,
        toolRunner,
        outbound,
      });
      await definitionChecks;
      await authorization.close();
      await branches.close();
      await content.close();
      await Promise.all([audit.close(), quota.close()]);
      await store.close();
    },
  };
}
