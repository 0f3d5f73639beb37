import { classifyFailure } from "../../actors/supervisor/failure-policy.ts";
import { startSupervisor, type Supervisor } from "../../actors/supervisor/supervisor.ts";
import { getRequestTimeouts } from "../../actors/supervisor/timeout-policy.ts";
import { ConnectionAdmin } from "../../src/connections/admin.ts";
import { StaticCredentials } from "../../src/connections/credentials.ts";
import type { Connection } from "../../src/connections/definition.ts";
import { ConnectionDirectory } from "../../src/connections/directory.ts";
import { OAuthClients } from "../../src/connections/oauth/clients.ts";
import { getSessionLimits } from "../../src/upstreams/caller-sessions.ts";
import { sealStoredUrls } from "../../src/connections/sealed-urls.ts";
import { ToolAdmin } from "../../src/connections/discovery/tool-admin.ts";
import { UrlPolicy } from "../../src/connections/url-policy.ts";
import type { Content } from "../../src/content/content.ts";
import type { Services } from "../../src/http/services.ts";
import type { Config } from "../../src/platform/config.ts";
import { createEgress, type Egress } from "../../src/platform/egress/egress.ts";
import type { Leases } from "../../src/platform/leases/leases.ts";
import type { Secrets } from "../../src/store/tables/secrets.ts";
import type { Metrics } from "../../src/telemetry/metrics.ts";
import { openLocks } from "./locks.ts";

export interface Outbound {
  supervisor: Supervisor;
  services: Pick<
    Services,
    "directory" | "credentials" | "oauth" | "connections" | "connectionTools"
  >;
  /** Starts asking for leases. A command that only visits the store must take none from a node. */
  takeCharge(): void;
  /** Sends clients' streams, and this node's connections, to other nodes. Calls go on working. */
  handOver(): Promise<void>;
  close(): Promise<void>;
}

/** What the connections' write rules share with their clients. */
export interface OutboundParts {
  secrets: Secrets;
  egress: Egress;
  urlPolicy: UrlPolicy;
  commands: Config["commands"];
}

export function createOutboundParts(
  { mcp_client, commands }: Config,
  secrets: Secrets,
): OutboundParts {
  const egress = createEgress({
    allowedHosts: mcp_client.allowed_hosts,
    allowPrivateAddresses: mcp_client.allow_private_addresses,
    privateOrigins: mcp_client.private_origins,
    maxResponseBytes: mcp_client.max_response_bytes,
    timeoutMs: mcp_client.default_timeout_ms,
  });
  return { secrets, egress, urlPolicy: new UrlPolicy(egress), commands };
}

/** Wires what connects out, and starts the supervisor, which restores every connection. */
export async function startOutbound(
  config: Config,
  content: Content,
  { secrets, egress, urlPolicy, commands }: OutboundParts,
  metrics: Metrics | undefined,
): Promise<Outbound> {
  const { store } = content;
  await sealStoredUrls(store, secrets);
  const { custody, refreshes, mayListen } = await openLocks(config, store);
  const timeoutMs = config.mcp_client.default_timeout_ms;
  const directory = new ConnectionDirectory(content, timeoutMs, commands);
  const credentials = new StaticCredentials(store, secrets, directory);
  const getTimeouts = (connection: Connection) => getRequestTimeouts(connection, timeoutMs);
  const oauth = new OAuthClients({
    store,
    secrets,
    egress,
    config,
    directory,
    refreshes,
    metrics,
    getTimeouts,
    classifyFailure: (error) => classifyFailure(error, "authorization"),
  });
  const parts = { store, content, directory, credentials, grants: oauth, secrets, egress };
  const serving = Promise.withResolvers<void>();
  const leases: Leases = {
    acquire: (name, signal) => serving.promise.then(() => custody.acquire(name, signal)),
    close: () => custody.close(),
  };
  const supervisor = startSupervisor(config, {
    ...parts,
    getTimeouts,
    sessionLimits: getSessionLimits(config),
    leases,
    mayListen,
  });
  const connections = new ConnectionAdmin({
    ...parts,
    urlPolicy,
    commands,
    live: supervisor.connections,
  });
  const connectionTools = new ToolAdmin(content, directory);
  return {
    supervisor,
    services: { directory, credentials, oauth, connections, connectionTools },
    takeCharge: serving.resolve,
    async handOver() {
      await Promise.all([supervisor.closeStreams(), leases.close()]);
    },
    async close() {
      await supervisor.shutdown();
      await Promise.all([egress.close(), refreshes.close()]);
    },
  };
}
