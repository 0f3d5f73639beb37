/** What the MCP client requires of a transport. */
import type { OperationDeadline } from "../../platform/egress/deadline.ts";
import type { JsonObject } from "../../platform/json.ts";
import type { Codec, VersionedCodec } from "../../protocol/codec.ts";
import type { SessionOwner } from "../caller-sessions.ts";
import type { Credential, RequestOptions, Subscription } from "../upstream.ts";

/** Creates a transport for each session with one server. */
export interface Connector {
  /** Identifies the server in error messages. */
  readonly name: string;
  /** Whether each transport is one two-way stream, such as a process, and so has its own state. */
  readonly isDuplex: boolean;
  /** The version to propose, if the transport makes the `server/discover` probe unnecessary. */
  readonly expectedCodec?: VersionedCodec;
  /**
   * `owner` is undefined for the shared session. A duplex transport passes `onMessage` the messages
   * that belong to no request.
   */
  connect(
    owner: SessionOwner | undefined,
    onMessage: MessageHandler,
    context: RequestContext,
  ): Transport | Promise<Transport>;
  /** Returns `error` with what is known of why the session of `owner` did not respond. */
  explainTimeout?(owner: SessionOwner | undefined, error: Error): Error;
  /** The connector to try after a handshake has failed with `error`, if there is one. */
  getFallback?(error: unknown): Connector | undefined;
}

/** Carries the JSON-RPC messages of one session. It parses them with `parseMessages`. */
export interface Transport {
  /** Identifies the server in error messages. */
  readonly name: string;
  /** Whether its stream has ended, so that no request can succeed. */
  readonly isClosed?: boolean;
  /** Passes incoming messages to `onMessage`, and resolves with the one that is the response. */
  sendRequest(
    session: SessionState,
    request: OutgoingMessage,
    context: RequestContext,
    onMessage: MessageHandler,
  ): Promise<{ message: JsonObject; source: MessageSource }>;
  /** Sends a notification or a response. */
  sendMessage(
    session: SessionState,
    message: OutgoingMessage,
    context: RequestContext,
  ): Promise<void>;
  /**
   * Passes messages to `onMessage` until the response to `request` arrives. Without `request`, it
   * receives those that belong to no request. Resolves with undefined if the server gives no stream.
   */
  openStream(
    session: SessionState,
    request: OutgoingMessage | undefined,
    context: RequestContext,
    onMessage: MessageHandler,
  ): Promise<Subscription | undefined>;
  /** Ends the session at the server. `session` is undefined if the server has none to end. */
  close(session: SessionState | undefined, context: RequestContext): Promise<void>;
}

export interface SessionState {
  codec: Codec;
  /** The `Mcp-Session-Id` that the server assigned. */
  sessionId?: string;
}

export interface OutgoingMessage extends JsonObject {
  jsonrpc: "2.0";
  method?: string;
  params?: JsonObject;
}

/** What all requests of one operation share. */
export interface RequestContext extends Pick<RequestOptions, "tool" | "mcp" | "via" | "trace"> {
  deadline: OperationDeadline;
  /** Present if a timeout aborts the signal of `deadline`. Returns the function that resumes it. */
  pauseTimeout?: () => () => void;
  /** The outcome is ignored, so a rejected credential is not renewed. */
  isBestEffort?: boolean;
}

export interface MessageSource {
  name: string;
  /** What the request was sent with. The server may repeat it, so it must be redacted. */
  credential?: Credential;
  /** The HTTP status, if the transport has one. */
  status?: number;
  /** The session id that the server assigned. */
  sessionId?: string;
}

/** Returns true if `message` is the response to the request. */
export type MessageHandler = (message: JsonObject, source: MessageSource) => boolean;
