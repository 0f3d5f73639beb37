import type { Tool as ToolDefinition } from "@modelcontextprotocol/server";
import type { Accounts } from "../access/accounts.ts";
import type { Principal } from "../access/principal.ts";
import type { AuditedWrite } from "../audit/entry.ts";
import type { Trail } from "../audit/trail.ts";
import type { LiveConnections, PersonalCalls } from "../connections/connection-runtime.ts";
import type { Connection } from "../connections/definition.ts";
import type { ConnectionDirectory } from "../connections/directory.ts";
import type { ProxyDefinition } from "../connections/discovery/proxy-definition.ts";
import type { Content } from "../content/content.ts";
import type { Executor } from "../functions/executor.ts";
import type { FunctionRef, NestedCallOptions } from "../functions/invocation.ts";
import type { JsonObject } from "../platform/json.ts";
import type { McpRequest, ToolResult } from "../protocol/tool-result.ts";
import type { BranchRef } from "../store/nodes/workspaces.ts";
import type { Kind } from "../telemetry/calls.ts";

export type { ToolDefinition };

/** A data operation, a function or an upstream's tool. It is a plain value, and holds no service. */
export interface Tool {
  readonly definition: ToolDefinition;
  /** How its calls are audited. */
  readonly kind: Kind;
  /** Role or group ids, all of which a caller needs. */
  readonly scopes: readonly string[];
  /** Whether a read-only principal may call it. The store still refuses them every write. */
  readonly readOnly: boolean;
  /** Lets an anonymous caller's call use connections that have a credential. */
  readonly allowAnonymous?: boolean;
  /** The node of a function or of a proxy. */
  readonly functionRef?: FunctionRef;
  /** The connection of an upstream's tool, or of a request for one of its prompts or resources. */
  readonly connection?: Connection;
  readonly proxy?: ProxyDefinition;
  /** Whether the function may call the proxy at `path` for `principal`. Absent, it may. */
  canCallProxy?(principal: Principal, path: string): boolean;
  /** What a call with `input`, which is not validated, would change. */
  getTarget?(input: JsonObject): string;
  /** Returns the input for `execute`, or throws `VALIDATION_FAILED`. */
  parseInput?(input: JsonObject): JsonObject | Promise<JsonObject>;
  /** Throws `VALIDATION_FAILED` for a result that the tool's declaration does not permit. */
  checkResult?(result: ToolResult): Promise<void>;
  execute(call: ToolCall, services: ToolServices): Promise<ToolResult>;
}

/** What an entry point knows of a call. A nested call inherits it. */
export interface CallContext extends NestedCallOptions {
  ref: BranchRef;
  principal: Principal;
  /** Where the call, and whatever it causes, is recorded. */
  trail: Trail;
  /** The URL that the call came to, for links back to this server. */
  requestUrl?: string;
  /** The ids of the connections, here or in other Currants, that the call has come through. */
  via?: readonly string[];
  /** Identifies an anonymous client: its MCP session id, or a random id for one function run. */
  clientSessionId?: string;
  /** In a nested call, the tool that the client called. */
  entryTool?: Tool;
  /** In a nested call, those of the client, which select its session at a remote. */
  clientCapabilities?: JsonObject;
}

/** One call on its way through the pipeline. A middleware may refine its fields. */
export interface ToolCall extends CallContext {
  tool: Tool;
  input: unknown;
  /** The JSON-RPC method, if the call is an MCP request. */
  method?: string;
  /** Validates the rest of an MCP request once the call is authorized, and gives `mcp`. */
  parseRequest?(): McpRequest | undefined;
  mcp?: McpRequest;
  /** Adapts the result to the client. If it throws, the call is recorded as failed. */
  finishResult?(result: ToolResult): ToolResult;
  /** For the transaction of a tool that writes. */
  audit?: AuditedWrite;
}

export type ToolMiddleware = (
  call: ToolCall,
  next: () => Promise<ToolResult>,
) => Promise<ToolResult>;

export interface ToolServices {
  content: Content;
  executor: Executor;
  accounts: Accounts;
  directory: ConnectionDirectory;
  connections: LiveConnections;
  personalCalls: PersonalCalls;
  baseUrl: string | undefined;
  /** Calls a function or a proxy, for a caller who needs the `execute` grant on it. */
  invoke(context: CallContext, nameOrPath: string, input: unknown): Promise<ToolResult>;
}
