/** The interface of an external system that provides tools, whatever its protocol and transport. */
import type { Egress } from "../platform/egress/egress.ts";
import type { JsonObject } from "../platform/json.ts";
import type { McpRequest } from "../protocol/tool-result.ts";
import type { TraceContext } from "../telemetry/tracing.ts";
import type { SessionLimits, SessionOwner } from "./caller-sessions.ts";

/**
 * Failures are `RemoteError` or `EgressError`. An upstream's only timers are request deadlines and
 * session TTLs, and it retries only with a renewed credential or session.
 */
export interface Upstream {
  /** Identifies the upstream in error messages. */
  readonly name: string;
  /**
   * Returns the MCP result of `method`, with the credential redacted. Every upstream implements
   * `tools/call`, and `tools/list` as a single page, with the fields of `UpstreamInfo`. That page
   * may list an `UnusableTool` instead of a definition.
   */
  sendRequest(method: string, params: JsonObject, options: RequestOptions): Promise<JsonObject>;
  /**
   * Resolves when tool changes are being reported to `onToolsChanged`, or with undefined if the
   * upstream does not report them. `signal` also closes an open subscription.
   */
  openSubscription?(signal: AbortSignal): Promise<Subscription | undefined>;
  /**
   * Keeps the owner's session open, and reports updates of the resources at `uris`. Resolves with
   * undefined if the upstream has no stream for them. `uris` may be empty, for log messages alone.
   */
  subscribeToResources?(
    uris: readonly string[],
    options: ResourceSubscriptionOptions,
  ): Promise<Subscription | undefined>;
  /** Whether the shared session is open and the upstream keeps state for it. */
  isStateful?(): boolean;
  /** Ends every session, after its running calls. Never rejects. */
  close(): Promise<void>;
}

export interface UpstreamOptions {
  url: string;
  egress: Egress;
  /** The connection's id, sent in the `Currant-Via` header for loop detection. */
  id: string;
  /** For a handshake, and for opening a subscription. */
  timeoutMs: number;
  sessionLimits: SessionLimits;
  /** Whether all requests are one user's, as with a personal account. */
  isPersonal?: boolean;
  /** Called before every request. Throws if a credential is required and there is none. */
  getCredential(): Credential | undefined | Promise<Credential | undefined>;
  /** Called after HTTP 401. Returns true if there is now another credential, for one retry. */
  renewCredential(rejected: Credential | undefined): Promise<boolean>;
  /** The upstream reported a change of its tools, prompts or resources, on a subscription or in the response to any request. */
  onToolsChanged(): void;
}

export interface RequestOptions {
  /** Covers the handshake, retries and every page. */
  timeoutMs: number;
  signal?: AbortSignal;
  /** The definition of the tool that a `tools/call` names. */
  tool?: RemoteTool;
  /** The caller's capabilities, input responses and progress callback, forwarded unchanged. */
  mcp?: McpRequest;
  /** The ids of the connections that the call has already passed through. */
  via?: readonly string[];
  trace?: TraceContext;
  /** Selects the session at a stateful upstream. The default is the shared session. */
  owner?: SessionOwner;
  /** Selects among the owner's sessions. Those of `mcp` take precedence. */
  clientCapabilities?: JsonObject;
}

export interface ResourceSubscriptionOptions
  extends Pick<RequestOptions, "owner" | "clientCapabilities"> {
  /** Also closes the open subscription. */
  signal: AbortSignal;
  /** `uri` is one of the subscribed URIs, or names a resource below one. */
  onUpdated(uri: string): void;
  /** Receives the log messages that arrive while the session runs no call. */
  onLog?(params: JsonObject): void;
}

export interface Subscription {
  /** Resolves when the upstream or `close` ends the stream. Rejects if the stream fails. */
  ended: Promise<void>;
  close(): void;
}

/** The secrets that a request carries, in its headers or in its URL. */
export interface Credential {
  header?: string;
  value?: string;
  /** Additional headers. None has a longer value than `value`. */
  others?: Record<string, string>;
  /** The complete URL, if the connection's stored URL is redacted. */
  url?: URL;
}

export interface UpstreamInfo {
  protocolVersion: string;
  serverInfo?: { name: string; version: string };
  /** The server capabilities of MCP that the upstream has. */
  capabilities?: JsonObject;
}

/** A complete tool definition, as the upstream gives it. */
export interface RemoteTool extends JsonObject {
  name: string;
  inputSchema: JsonObject;
}

export interface ToolListing extends UpstreamInfo {
  tools: RemoteTool[];
  /** Definitions that cannot be used. */
  skipped: { name: string; reason: string }[];
}

export interface RemoteCall extends RequestOptions {
  tool: RemoteTool;
  args: unknown;
}
