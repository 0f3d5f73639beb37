import type { Principal } from "../access/principal.ts";
import { explainAccountError } from "../connections/account-errors.ts";
import type { UpstreamRequests } from "../connections/connection-runtime.ts";
import { type Connection, hasCredential } from "../connections/definition.ts";
import type { ConnectionDirectory } from "../connections/directory.ts";
import { findDisabledReason } from "../connections/proxy-status.ts";
import type { ProxyDefinition } from "../connections/discovery/proxy-definition.ts";
import { bindConnectionToUser } from "../connections/user-connection.ts";
import type { FunctionRef } from "../functions/invocation.ts";
import { quote } from "../platform/errors.ts";
import { isObject, type JsonObject } from "../platform/json.ts";
import type { ToolResult } from "../protocol/tool-result.ts";
import { startSpan } from "../telemetry/tracing.ts";
import { ClassifiedError, explainFailure } from "../upstreams/errors.ts";
import type { SessionOwner } from "../upstreams/caller-sessions.ts";
import type { RequestOptions } from "../upstreams/upstream.ts";
import { coerceUpstreamArguments } from "./arguments/coercion.ts";
import type { Tool, ToolCall, ToolDefinition, ToolServices } from "./tool.ts";

const MAX_HOPS = 8;
const SINGLE_SESSION_ADVICE =
  ". It accepts only one session. If its callers may share that state, " +
  "an admin can set `session: shared` on the connection.";

/** A connection, and who may use it. */
export interface UpstreamAccess extends Pick<Tool, "scopes" | "allowAnonymous"> {
  connection: Connection;
}

/** Whether an anonymous caller's call would run with the connection's stored credential. */
export function needsAllowAnonymous(connection: Connection): boolean {
  return connection.identity === "shared" && hasCredential(connection);
}

/** Why the caller may not use `connection` in this call, if they may not. */
export function findUpstreamRefusal(
  { principal, tool, entryTool = tool, via }: Pick<
    ToolCall,
    "principal" | "tool" | "entryTool" | "via"
  >,
  connection: Connection,
): string | undefined {
  const { slug } = connection;
  if (
    principal.kind === "anonymous" && !entryTool.allowAnonymous && needsAllowAnonymous(connection)
  ) {
    return `The connection ${quote(slug)} has a credential, so an anonymous caller can ` +
      "use it only through a server entry with `allow_anonymous: true`.";
  }
  if (entryTool.canCallProxy?.(principal, tool.functionRef!.path) === false) {
    return `On a branch, a function can use the connection ${quote(slug)} only if the target's ` +
      "server offers you that function or the proxy.";
  }
  if (via && via.length >= MAX_HOPS) {
    return `The call has passed through ${MAX_HOPS} connections, so it is taken for a loop. ` +
      `Check where ${quote(slug)} leads.`;
  }
}

function describeMissingAccount({ slug }: Connection, { assumed }: Principal): string {
  const advice = assumed
    ? "An admin who tries a tool as someone else cannot use theirs."
    : "Call it as a signed-in user, or with a user's key.";
  return `The connection ${quote(slug)} runs with each caller's own account. ${advice}`;
}

export function getSessionOwner(
  { principal, clientSessionId }: Pick<ToolCall, "principal" | "clientSessionId">,
): SessionOwner {
  const { kind, id, assumed = false } = principal;
  if (kind === "anonymous") return { isAnonymous: true, id: clientSessionId };
  // An admin who tries a tool as a user must neither read nor change that user's state.
  return { isAnonymous: false, id: `${kind} ${assumed} ${id}`, name: id };
}

function createErrorResult(
  { slug }: Connection,
  { failure, evidence }: ClassifiedError,
): ToolResult {
  const { rpc, status = 200 } = evidence;
  if (!rpc || ![200, 400, 404].includes(status)) {
    return { kind: "error", error: explainFailure(slug, failure) };
  }
  const advice = /already initiali[sz]ed/i.test(rpc.message) ? SINGLE_SESSION_ADVICE : "";
  const message = `The remote server refused the call (${rpc.code}): ${rpc.message}${advice}`;
  return { kind: "error", error: message, rpc };
}

/** Sends the request of `call` through `send`, with the caller's own account and session. */
export async function forwardRequest(
  call: ToolCall,
  services: ToolServices,
  send: (
    requests: UpstreamRequests<Connection>,
    connection: Connection,
    options: Omit<RequestOptions, "timeoutMs">,
  ) => Promise<JsonObject>,
): Promise<ToolResult> {
  const { principal, signal, mcp, via, trail, tool: { definition, proxy } } = call;
  const connection = call.tool.connection!;
  const isPersonal = connection.identity === "user";
  const user = isPersonal && principal.kind === "user" && !principal.assumed &&
    await services.accounts.find(connection.repo, principal.id);
  if (isPersonal && !user) {
    return { kind: "error", error: describeMissingAccount(connection, principal) };
  }
  const personal = user && bindConnectionToUser(connection, user);
  const toolName = proxy?.mcp_proxy.remote_name;
  const method = proxy ? "tools/call" : definition.name;
  const span = startSpan?.(proxy ? `${method} ${toolName}` : method, "CLIENT", trail.trace, {
    "mcp.method.name": method,
    ...toolName && { "gen_ai.tool.name": toolName },
    "currant.connection": connection.slug,
  });
  const options = {
    signal,
    mcp,
    clientCapabilities: call.clientCapabilities,
    via,
    trace: span?.context ?? trail.trace,
    // A personal account has a client, and so a session, of its own.
    owner: personal || connection.session === "shared" ? undefined : getSessionOwner(call),
  };
  try {
    const result = await (personal
      ? send(services.personalCalls, personal, options)
      : send(services.connections, connection, options));
    span?.end(result.isError === true ? "error" : "ok");
    return { kind: "result", result };
  } catch (error) {
    span?.end("error");
    if (!(error instanceof ClassifiedError)) throw error;
    const baseUrl = services.baseUrl ?? URL.parse(call.requestUrl ?? "")?.origin ?? "";
    return (personal && explainAccountError(personal, error, baseUrl)) ||
      createErrorResult(connection, error);
  }
}

function callUpstream(call: ToolCall, services: ToolServices): Promise<ToolResult> {
  const { mcp_proxy, input_schema: inputSchema = {}, output_schema: outputSchema } = call.tool
    .proxy!;
  const tool = { name: mcp_proxy.remote_name, inputSchema, outputSchema };
  const args = coerceUpstreamArguments(inputSchema, call.input);
  return forwardRequest(
    call,
    services,
    (requests, connection, options) => requests.call(connection, { tool, args, ...options }),
  );
}

/** A remote's `readOnlyHint` counts only once an admin has chosen to trust it. */
function isReadOnly({ trust_annotations }: Connection, proxy: ProxyDefinition): boolean {
  const { annotations } = proxy.mcp_proxy.extra;
  return trust_annotations && isObject(annotations) && annotations.readOnlyHint === true;
}

/**
 * The tool with its connection's current settings, or the reason why it cannot be called now. A
 * request keeps its catalog to the end, and a batch can last minutes.
 */
export async function reloadUpstreamTool(
  tool: Tool,
  directory: ConnectionDirectory,
): Promise<Tool | string> {
  const { repo, slug } = tool.connection!;
  const connection = await directory.find(repo, slug);
  if (!connection || connection.invalid) {
    return `The connection ${quote(slug)} is deleted or invalid.`;
  }
  const { proxy } = tool;
  if (!proxy) {
    return connection.enabled
      ? { ...tool, connection }
      : `The connection ${quote(slug)} is switched off.`;
  }
  return await findDisabledReason(directory, connection, proxy) ??
    (connection === tool.connection
      ? tool
      : { ...tool, connection, readOnly: isReadOnly(connection, proxy) });
}

/** A tool that forwards its calls to a connection. */
export function createUpstreamTool(
  ref: FunctionRef,
  definition: ToolDefinition,
  connection: Connection,
  proxy: ProxyDefinition,
): Tool {
  return {
    definition,
    kind: "proxy",
    scopes: [],
    readOnly: isReadOnly(connection, proxy),
    functionRef: ref,
    connection,
    proxy,
    execute: callUpstream,
  };
}

/** A request of `method` that only reads, such as `prompts/get`. `target` is for the audit log. */
export function createRequestTool(
  access: UpstreamAccess,
  method: string,
  target: string,
  execute: Tool["execute"],
): Tool {
  const definition = { name: method, inputSchema: { type: "object" as const } };
  return { ...access, definition, kind: "proxy", readOnly: true, getTarget: () => target, execute };
}
