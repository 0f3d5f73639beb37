/** Opens a session: connects a transport, and negotiates the protocol version. */
import { OperationDeadline } from "../../platform/egress/deadline.ts";
import { EgressError } from "../../platform/egress/errors.ts";
import { findJsonIssue, isObject, type JsonObject } from "../../platform/json.ts";
import type { VersionedCodec } from "../../protocol/codec.ts";
import { CLIENT_INFO, META, RPC } from "../../protocol/constants.ts";
import {
  LATEST_CODEC,
  LATEST_INITIALIZE_CODEC,
  selectCodec,
  SUPPORTED_VERSIONS,
  UNVERSIONED_CODEC,
} from "../../protocol/versions.ts";
import type { SessionOwner } from "../caller-sessions.ts";
import { RemoteError } from "../errors.ts";
import { redactKeys } from "../redaction/redact-credential.ts";
import type { UpstreamInfo } from "../upstream.ts";
import { Channel, type ChannelOptions, type RpcResponse } from "./channel.ts";
import { createProtocolError } from "./error-responses.ts";
import type { Connector, RequestContext, SessionState } from "./transport.ts";

/** Some legacy servers never respond to an unknown method. */
const PROBE_TIMEOUT_MS = 3000;
const MAX_INFO_LENGTH = 200;

export interface Session extends SessionState {
  channel: Channel;
  connector: Connector;
  codec: VersionedCodec;
  /** Whether the server keeps state for it, so that callers must not share it. */
  isStateful: boolean;
  serverInfo: UpstreamInfo["serverInfo"];
  /** The server's. */
  capabilities: JsonObject;
}

export interface HandshakeOptions extends Pick<ChannelOptions, "timeoutMs" | "onToolsChanged"> {
  connector: Connector;
  /** Undefined for the shared session. */
  owner?: SessionOwner;
  /** The client capabilities that `initialize` declares. */
  capabilities: JsonObject;
  /** What another session negotiated with the same server. It makes the probe unnecessary. */
  expectedCodec?: VersionedCodec;
  signal?: AbortSignal;
}

/** Connects and negotiates, with the connector's fallback if that fails. */
export async function openSession(options: HandshakeOptions): Promise<Session> {
  const handshake = new Handshake(options);
  try {
    return await handshake.negotiate();
  } catch (error) {
    await handshake.channel?.close();
    const connector = options.connector.getFallback?.(error);
    if (!connector) throw error;
    return openSession({ ...options, connector });
  }
}

class Handshake {
  channel: Channel | undefined;
  readonly #name: string;
  readonly #context: RequestContext;

  constructor(private readonly options: HandshakeOptions) {
    this.#name = options.connector.name;
    this.#context = {
      deadline: new OperationDeadline(this.#name, options.timeoutMs, options.signal),
    };
  }

  /** Probes with `server/discover`, and falls back to `initialize`. */
  async negotiate(): Promise<Session> {
    await this.#connect();
    let codec = this.options.expectedCodec ?? this.options.connector.expectedCodec;
    let isProbePending = false;
    if (!codec) {
      let offered: unknown[] | undefined;
      try {
        const timeoutMs = Math.min(PROBE_TIMEOUT_MS, this.options.timeoutMs / 2);
        const deadline = new OperationDeadline(this.#name, timeoutMs);
        const response = await this.#discover(LATEST_CODEC, { deadline });
        offered = asArray(response.result.supportedVersions);
        codec = offered && selectCodec(offered);
        if (codec?.handshake === "server/discover") return this.#createSession(codec, response);
      } catch (error) {
        offered = getOfferedVersions(error);
        isProbePending = error instanceof EgressError && error.reason === "timeout";
        // Some legacy servers exit at a request that precedes `initialize`.
        if (this.channel!.transport.isClosed) await this.#connect();
        else if (!offered && !mayBeLegacyServer(error)) throw error;
      }
      codec = offered ? requireCodec(this.#name, offered) : LATEST_INITIALIZE_CODEC;
    }
    if (codec.handshake === "initialize") {
      try {
        return await this.#initialize(codec);
      } catch (error) {
        // A server that was slow to start has only now read the probe, and exited.
        if (isProbePending && this.channel!.transport.isClosed) {
          await this.#connect();
          return await this.#initialize(codec);
        }
        // A server without `initialize` may have been too slow for the probe.
        const offered = getOfferedVersions(error);
        if (!offered) throw error;
        const rejectedVersion = codec.version;
        codec = requireCodec(this.#name, offered.filter((version) => version !== rejectedVersion));
        if (codec.handshake === "initialize") return await this.#initialize(codec);
      }
    }
    return this.#createSession(codec, await this.#discover(codec, this.#context));
  }

  async #connect(): Promise<void> {
    const { connector, owner, timeoutMs, onToolsChanged } = this.options;
    await this.channel?.close();
    const transport = await connector.connect(owner, (message, source) => {
      this.channel?.handleMessage(message, source);
      return false;
    }, this.#context);
    const options = { isDuplex: connector.isDuplex, hasOwner: !!owner, timeoutMs, onToolsChanged };
    this.channel = new Channel(transport, options);
  }

  #discover(codec: VersionedCodec, context: RequestContext): Promise<RpcResponse> {
    return this.channel!.sendRequest({ codec }, "server/discover", {}, context);
  }

  async #initialize({ version: protocolVersion }: VersionedCodec): Promise<Session> {
    const [channel, context, { capabilities }] = [this.channel!, this.#context, this.options];
    const params = { protocolVersion, capabilities, clientInfo: CLIENT_INFO };
    const response = await channel
      .sendRequest({ codec: UNVERSIONED_CODEC }, "initialize", params, context);
    const codec = requireCodec(this.#name, [response.result.protocolVersion]);
    if (codec.handshake !== "initialize") return this.#createSession(codec, response);
    const session = this.#createSession(codec, response, response.source.sessionId);
    await channel.transport
      .sendMessage(session, { jsonrpc: "2.0", method: "notifications/initialized" }, context);
    return session;
  }

  #createSession(
    codec: VersionedCodec,
    { result, source }: RpcResponse,
    sessionId?: string,
  ): Session {
    const [channel, { connector }] = [this.channel!, this.options];
    const { capabilities, serverInfo, _meta } = result;
    const info = (isObject(_meta) && _meta[META.serverInfo]) || serverInfo;
    const toText = (value: unknown): string =>
      typeof value === "string"
        ? redactKeys(source.credential, value).slice(0, MAX_INFO_LENGTH)
        : "";
    channel.state = { codec, sessionId };
    return {
      channel,
      connector,
      codec,
      sessionId,
      isStateful: sessionId !== undefined || connector.isDuplex,
      serverInfo: isObject(info)
        ? { name: toText(info.name), version: toText(info.version) }
        : undefined,
      capabilities: isObject(capabilities) && !findJsonIssue(capabilities)
        ? redactKeys(source.credential, capabilities)
        : {},
    };
  }
}

/**
 * Returns the error of a request without side effects, or undefined if `session` works. A server
 * may answer `ping` without reading the session id, so its tools are listed if it has any.
 */
export function probeSession(session: Session): Promise<unknown> {
  const { channel, codec, capabilities, sessionId } = session;
  const timeoutMs = Math.min(PROBE_TIMEOUT_MS, channel.options.timeoutMs);
  const deadline = new OperationDeadline(channel.transport.name, timeoutMs);
  const ping = codec.excludedMethods.has("ping") ? "server/discover" : "ping";
  const method = sessionId !== undefined && capabilities.tools ? "tools/list" : ping;
  return channel.sendRequest(session, method, {}, { deadline, isBestEffort: true }).then(
    () => undefined,
    (error) => {
      const code = error instanceof RemoteError && error.evidence.rpc?.code;
      return method === ping && code === RPC.methodNotFound ? undefined : error;
    },
  );
}

/** Whether the server declared `feature` of `capability`, such as `subscribe` of `resources`. */
export function hasFeature(
  { capabilities }: Session,
  capability: string,
  feature: string,
): boolean {
  const features = capabilities[capability];
  return isObject(features) && features[feature] === true;
}

function asArray(value: unknown): unknown[] | undefined {
  return Array.isArray(value) ? value : undefined;
}

/** The versions that an "unsupported protocol version" error lists. */
function getOfferedVersions(error: unknown): unknown[] | undefined {
  const rpc = error instanceof RemoteError ? error.evidence.rpc : undefined;
  // Before 2026-07-28, the specification's example of this error has the code `invalidParams`.
  const isVersionError = rpc?.code === RPC.unsupportedVersion || rpc?.code === RPC.invalidParams;
  if (isVersionError && isObject(rpc.data)) return asArray(rpc.data.supported);
}

/** Whether the probe may have failed because of its method, so that `initialize` could succeed. */
function mayBeLegacyServer(error: unknown): boolean {
  if (error instanceof EgressError) return error.reason === "timeout" || error.reason === "reset";
  if (!(error instanceof RemoteError)) return false;
  const { status, code, challenge, rpc } = error.evidence;
  if (status === undefined) return code === "protocol_error" || rpc !== undefined;
  return status === 403 ? !challenge : status !== 401 && status !== 429 && status <= 501;
}

function requireCodec(serverName: string, offered: unknown[]): VersionedCodec {
  const codec = selectCodec(offered);
  if (!codec) throw createVersionError(serverName, offered);
  return codec;
}

function createVersionError(serverName: string, offered: unknown[]): RemoteError {
  const versions = offered.filter((text) => typeof text === "string" && /^[\d-]{10}$/.test(text));
  return createProtocolError(
    `${serverName} speaks ${versions.slice(0, 10).join(", ") || "no known revision of MCP"}, ` +
      `and Currant speaks ${SUPPORTED_VERSIONS.join(", ")}`,
  );
}
