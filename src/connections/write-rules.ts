import { loadLayout, spaceIn } from "../content/branch-layout.ts";
import { CONNECTION_TYPE, FUNCTION_TYPE } from "../content/built-in-types.ts";
import { Editor } from "../content/editor.ts";
import type { Write, WriteRule, WriteRules } from "../content/write-rules.ts";
import { getProxyBlock } from "./discovery/proxy-definition.ts";
import { CurrantError, forbidden, invalid, quote } from "../platform/errors.ts";
import { throwIfIssues } from "../platform/validation/schema.ts";
import { deleteFeatures } from "../store/tables/connection-features.ts";
import { advanceJobs, deleteJobs } from "../store/tables/connection-jobs.ts";
import { deleteRecords } from "../store/tables/connection-records.ts";
import { markPropertyEdited } from "../store/tables/installed.ts";
import { FUNCTIONS, MAIN, SYSTEM } from "../store/nodes/workspaces.ts";
import type { Node } from "../store/nodes/nodes.ts";
import { deleteSecrets, type Secrets } from "../store/tables/secrets.ts";
import {
  checkConnection,
  connectionPath,
  findRefusedFaults,
  getAddress,
  getOrigin,
  secretOwner,
  urlSchema,
} from "./definition.ts";
import { type Commands, findCommand, findEnvNameError } from "../upstreams/stdio/commands.ts";
import { invalidateLocalNames } from "./discovery/local-names.ts";
import { DISCOVERY_PRINCIPAL, removeProxies } from "./discovery/proxies.ts";
import { hasPlainSecret, openUrl, sealUrl } from "./sealed-urls.ts";
import { listKnownTools } from "./discovery/tool-admin.ts";
import type { UrlPolicy } from "./url-policy.ts";

/** A rule runs in the transaction, so every other write waits for its DNS lookup. */
const DNS_TIMEOUT_MS = 1000;

const CALLED_OFF = {
  status: "failed",
  error_code: "config_error",
  error: "The connection was disabled.",
} as const;

export interface ConnectionRuleParts {
  secrets: Secrets;
  urlPolicy: UrlPolicy;
  commands: Commands;
}

/** What a connection's secrets are bound to. */
function identityOf(node: Node | undefined): string | undefined {
  return node && `${node.node_type} ${node.path} ${getOrigin(getAddress(node.properties))}`;
}

/** The slug of the connection that `node` defines, if it is of the type and at the path of one. */
function getSlug({ space }: Write, node: Node | undefined): string | undefined {
  const isConnection = node?.node_type === CONNECTION_TYPE && space.workspace === SYSTEM &&
    node.path === connectionPath(node.name);
  return isConnection ? node.name : undefined;
}

/** Otherwise the next connection with this slug would inherit the proxies and their approvals. */
async function dropProxies({ transaction, space, options }: Write, slug: string): Promise<void> {
  const [{ db }, connection] = [transaction, { repo: space.repo, slug }];
  const tools = await listKnownTools(db, connection);
  if (tools.length > 0 && !options.force) {
    throw new CurrantError(
      "CONNECTION_HAS_TOOLS",
      `${quote(slug)} has ${tools.length} discovered tools, which agents may use. ` +
        "Pass force=true to delete them too.",
      { tool_count: tools.length },
    );
  }
  const layout = await loadLayout(db, space);
  const editor = new Editor(
    transaction,
    DISCOVERY_PRINCIPAL,
    layout,
    spaceIn(layout, FUNCTIONS),
    PROXY_RULES,
  );
  await removeProxies(editor, connection, tools);
  await deleteFeatures(db, connection);
}

/** Removes the jobs, secrets, records and proxies that `before` had and `after` must not have. */
async function removeStaleState(write: Write): Promise<void> {
  const { transaction: { db }, before, after } = write;
  if (!before) return;
  if (!after) await deleteJobs(db, before.id);
  else if (after.properties.enabled !== true) {
    for (const status of ["queued", "running"] as const) {
      await advanceJobs(db, before.id, status, CALLED_OFF);
    }
  }
  if (identityOf(before) === identityOf(after)) return;
  // If secrets survived a change of address, an edit could send a write-only one to its editor.
  await deleteSecrets(db, secretOwner(before));
  await deleteRecords(db, before.id);
  const slug = getSlug(write, before);
  if (slug && slug !== getSlug(write, after)) await dropProxies(write, slug);
}

/** A command may be defined after the write, so each start of a process checks this again. */
function requireAllowedEnvName(commands: Commands, node: Node): void {
  const { command: name, static_auth } = checkConnection(node).value ?? {};
  const command = findCommand(commands, name);
  const message = command && static_auth?.scheme === "env" &&
    findEnvNameError(command, static_auth.env_name);
  if (message) {
    throwIfIssues([{ path: ["static_auth", "env_name"], message }], "Invalid connection");
  }
}

async function guardConnection(
  { secrets, urlPolicy, commands }: ConnectionRuleParts,
  write: Write,
): Promise<void> {
  const { transaction: { db }, space, before } = write;
  const after = write.after?.node_type === CONNECTION_TYPE ? write.after : undefined;
  if (after) throwIfIssues(findRefusedFaults(after), "Invalid connection");
  if (after) requireAllowedEnvName(commands, after);
  if (space.branch !== MAIN) {
    if (!after || !hasPlainSecret(after)) return;
    throw invalid(`A connection's \`url\` can hold a secret only on the branch ${MAIN}.`);
  }
  const url = after?.properties.url;
  const isUnchanged = after && url === before?.properties.url &&
    identityOf(before) === identityOf(after) && !hasPlainSecret(after);
  if (!after || typeof url !== "string" || isUnchanged) return removeStaleState(write);

  if (getSlug(write, after) && urlSchema.safeParse(url).success) {
    await urlPolicy.requireAllowed(url, DNS_TIMEOUT_MS);
  }
  // Read before the secrets of a moved connection are deleted. Another origin opens none.
  const completeUrl = await openUrl(db, secrets, { id: after.id, url });
  const previousUrl = await openUrl(db, secrets, {
    id: after.id,
    url: String(before?.properties.url),
  });
  // The redacted URL stays the same when only its secret is replaced.
  if (completeUrl !== previousUrl) await markPropertyEdited(db, space, after.path, "url");
  await removeStaleState(write);
  const redactedUrl = await sealUrl(db, secrets, { id: after.id, url: completeUrl });
  after.properties = { ...after.properties, url: redactedUrl };
}

/** Discovery alone writes a proxy, and pruning alone deletes one. */
function guardProxy({ principal, space: { repo }, before, after }: Write): void {
  const isProxy = [before, after].some((node) => node?.properties.mcp_proxy !== undefined);
  if (!isProxy || principal === DISCOVERY_PRINCIPAL) return;
  const path = quote((before ?? after)!.path);
  const proxy = after ? undefined : getProxyBlock(before!.properties);
  if (!proxy) throw forbidden(`${path} has an mcp_proxy block, which only discovery may write.`);
  const { connection, remote_name } = proxy;
  throw forbidden(
    `${path} is a proxy, which only pruning may delete: ` +
      `DELETE /api/mcp-connections/${repo}/${connection}/tools/${encodeURIComponent(remote_name)}`,
  );
}

function guardFunction(write: Write): Promise<void> {
  guardProxy(write);
  return invalidateLocalNames(write);
}

const PROXY_RULES: WriteRules = new Map([[FUNCTION_TYPE, guardFunction]]);

export function createConnectionRules(parts: ConnectionRuleParts): WriteRules {
  return new Map<string, WriteRule>([
    ...PROXY_RULES,
    [CONNECTION_TYPE, (write) => guardConnection(parts, write)],
  ]);
}
