/** An MCP server as an `Upstream`: selects each request's session. */
import { OperationDeadline } from "../../platform/egress/deadline.ts";
import { findJsonIssue, type JsonObject } from "../../platform/json.ts";
import { RPC } from "../../protocol/constants.ts";
import { decodeRawJson } from "../../protocol/relayed-json.ts";
import { CallerSessions, type SessionOwner } from "../caller-sessions.ts";
import { RemoteError } from "../errors.ts";
import { redactResult } from "../redaction/redact-credential.ts";
import { repairToolResult } from "../results.ts";
import type {
  RequestOptions,
  ResourceSubscriptionOptions,
  Subscription,
  Upstream,
  UpstreamOptions,
} from "../upstream.ts";
import { prepareSession } from "./call-preparation.ts";
import {
  selectCapabilities,
  type SessionCapabilities,
  SHARED_CAPABILITIES,
} from "./capabilities.ts";
import { createProtocolError } from "./error-responses.ts";
import { openSession, type Session } from "./handshake.ts";
import { fetchAllPages } from "./listing.ts";
import { RenewableSession } from "./renewable-session.ts";
import { subscribeToListChanges, subscribeToResources } from "./subscriptions.ts";
import type { Connector } from "./transport.ts";

type ClientOptions = Pick<
  UpstreamOptions,
  "timeoutMs" | "sessionLimits" | "isPersonal" | "onToolsChanged"
>;

/** Whose request it is. */
type Caller = Pick<RequestOptions, "owner" | "clientCapabilities">;

type Negotiation = Pick<Session, "connector" | "codec">;

/** Speaks whichever protocol version the server does. Concurrent requests share one handshake. */
export class McpClient implements Upstream {
  readonly name: string;
  /** The sessions without an owner, by the key of their capabilities. */
  readonly #sharedSessions = new Map<string, RenewableSession>();
  /** Created by the first call that finds the server stateful. */
  #callerSessions: CallerSessions<RenewableSession> | undefined;
  /** The outcome of the latest handshake, which lets a new session skip its probe. */
  #negotiated: Negotiation | undefined;
  /** Whether the latest successful handshake was not `initialize`, which fixes the capabilities. */
  #hasPerRequestCapabilities = false;
  #isClosed = false;

  constructor(private readonly connector: Connector, private readonly options: ClientOptions) {
    this.name = connector.name;
  }

  async sendRequest(
    method: string,
    params: JsonObject,
    { timeoutMs, signal, owner, clientCapabilities, tool, mcp, via, trace }: RequestOptions,
  ): Promise<JsonObject> {
    const deadline = new OperationDeadline(this.name, timeoutMs, signal);
    const context = { deadline, tool, mcp, via, trace };
    const caller = { owner, clientCapabilities: mcp?.clientCapabilities ?? clientCapabilities };
    if (method.endsWith("/list")) {
      return this.#run(
        caller,
        deadline,
        (session) => fetchAllPages(session.channel, session, method, context),
      );
    }
    try {
      const { result, source } = await this.#run(caller, deadline, async (session) => {
        const preparation = prepareSession(session, context);
        if (preparation) await preparation;
        return session.channel.sendRequest(session, method, params, context);
      });
      // A `RawJson` leaf counts as a nesting level, so a failure is checked again without them.
      const issue = findJsonIssue(result) && findJsonIssue(decodeRawJson(result, String));
      if (issue) throw createProtocolError(`The result from ${this.name} is malformed. ${issue}`);
      // Before redaction, which looks for the text blocks of a failed result.
      if (method === "tools/call") repairToolResult(result, tool?.outputSchema);
      return source.credential ? redactResult(source.credential, result) : result;
    } catch (error) {
      // The server expected other headers, so the stored schema of the tool is out of date.
      const code = error instanceof RemoteError && error.evidence.rpc?.code;
      if (code === RPC.headerMismatch) this.options.onToolsChanged();
      throw error;
    }
  }

  openSubscription(signal: AbortSignal): Promise<Subscription | undefined> {
    const deadline = new OperationDeadline(this.name, this.options.timeoutMs, signal);
    return this.#run({}, deadline, (session) => subscribeToListChanges(session, { deadline }));
  }

  subscribeToResources(
    uris: readonly string[],
    options: ResourceSubscriptionOptions,
  ): Promise<Subscription | undefined> {
    const deadline = new OperationDeadline(this.name, this.options.timeoutMs, options.signal);
    return new Promise((resolve, reject) => {
      // The work lasts as long as the subscription, so that its session does not expire as idle.
      this.#run(options, deadline, async (session) => {
        const subscription = await subscribeToResources(session, uris, options, { deadline });
        resolve(subscription);
        await subscription?.ended.catch(() => {});
      }).catch(reject);
    });
  }

  isStateful(): boolean {
    return this.#sharedSessions.values().some((session) => session.isStateful());
  }

  async close(): Promise<void> {
    this.#isClosed = true;
    const closing = this.#sharedSessions.values().map((session) => session.close());
    await Promise.all([...closing, this.#callerSessions?.close()]);
  }

  /** Runs `send` in the session of the caller's owner if the server is stateful, else in a shared one. */
  async #run<T>(
    { owner, clientCapabilities }: Caller,
    deadline: OperationDeadline,
    send: (session: Session) => Promise<T>,
  ): Promise<T> {
    const shared = this.#getSharedSession(
      this.options.isPersonal ? selectCapabilities(clientCapabilities) : SHARED_CAPABILITIES,
    );
    if (!owner) return shared.use(deadline, send);
    if (!this.connector.isDuplex && !this.#negotiated?.connector.isDuplex && !shared.isStateful()) {
      let isStateful = false;
      // Decided for each attempt, because a restarted server may have become stateful.
      const result = await shared.use(deadline, (session) => {
        isStateful = session.isStateful;
        return isStateful ? undefined : send(session);
      });
      if (!isStateful) return result!;
    }
    this.#callerSessions ??= new CallerSessions(this.options.sessionLimits, this.#isClosed);
    // A server may choose its behaviour by the capabilities, so each set has a session of its own.
    const capabilities = selectCapabilities(clientCapabilities);
    const keyedOwner = { ...owner, id: owner.id && owner.id + capabilities.key };
    // A session that was opened before the server's version was known keeps its key.
    const isKeyed = !this.#hasPerRequestCapabilities || this.#callerSessions.has(keyedOwner);
    const sessionOwner = isKeyed ? keyedOwner : owner;
    return this.#callerSessions.use(
      sessionOwner,
      () => this.#createSession(capabilities, sessionOwner),
      (session) => session.use(deadline, send),
    );
  }

  #getSharedSession(capabilities: SessionCapabilities): RenewableSession {
    return this.#sharedSessions.getOrInsertComputed(capabilities.key, () => {
      const session = this.#createSession(capabilities);
      if (this.#isClosed) session.close();
      return session;
    });
  }

  #createSession({ declared }: SessionCapabilities, owner?: SessionOwner): RenewableSession {
    let isFirst = true;
    return new RenewableSession((signal) => {
      // An HTTP server that lost a session may have been replaced by one of another version.
      const known = isFirst || this.connector.isDuplex ? this.#negotiated : undefined;
      isFirst = false;
      return this.#openSession(declared, owner, signal, known);
    }, (error) => this.connector.explainTimeout?.(owner, error) ?? error);
  }

  async #openSession(
    capabilities: JsonObject,
    owner: SessionOwner | undefined,
    signal: AbortSignal,
    known?: Negotiation,
  ): Promise<Session> {
    const { timeoutMs, onToolsChanged } = this.options;
    const { connector = this.connector, codec: expectedCodec } = known ?? {};
    try {
      const session = await openSession({
        connector,
        expectedCodec,
        capabilities,
        owner,
        timeoutMs,
        onToolsChanged,
        // An HTTP handshake must finish, or its session could not be ended at the server.
        signal: this.connector.isDuplex ? signal : undefined,
      });
      this.#negotiated = { connector: session.connector, codec: session.codec };
      this.#hasPerRequestCapabilities = session.codec.handshake !== "initialize";
      return session;
    } catch (error) {
      this.#negotiated = undefined;
      if (connector === this.connector) throw error;
      // The server may no longer have the fallback transport.
      return this.#openSession(capabilities, owner, signal);
    }
  }
}
