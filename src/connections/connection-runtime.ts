/** The interfaces that the actors implement. A failed upstream request throws `ClassifiedError`. */
import type { StateValue } from "../platform/actor-directory.ts";
import type { JsonObject } from "../platform/json.ts";
import type { RemoteCall, Subscription, ToolListing, Upstream } from "../upstreams/upstream.ts";
import type { Connection } from "./definition.ts";
import type { PersonalConnection } from "./user-connection.ts";

/** The supervisor's timeout policy supplies `timeoutMs`. */
export type ToolRequest = Omit<RemoteCall, "timeoutMs">;

/** The timeout of each operation on an upstream, in milliseconds. */
export interface RequestTimeouts {
  call: number;
  /** A discovery, probe or test, with every page, or the opening of a subscription. */
  control: number;
  /** The wait for the token refresh lease. */
  refreshLease: number;
}

/** A request other than a tool call. `timeoutMs` is the connection's call timeout. */
export type UpstreamOperation<Result> = (upstream: Upstream, timeoutMs: number) => Promise<Result>;

export type SubscriptionOpener = (upstream: Upstream) => Promise<Subscription | undefined>;

/** Sends requests concurrently. An error after `signal` aborts does not affect any health. */
export interface UpstreamRequests<Target extends Connection> {
  call(connection: Target, request: ToolRequest): Promise<JsonObject>;
  run<Result>(
    connection: Target,
    operation: UpstreamOperation<Result>,
    signal?: AbortSignal,
  ): Promise<Result>;
  /** The subscription is closed if the credential or the address that it uses is replaced. */
  subscribe(
    connection: Target,
    open: SubscriptionOpener,
    signal?: AbortSignal,
  ): Promise<Subscription | undefined>;
}

/** Runs requests with personal accounts, whatever the health of the shared connection. */
export type PersonalCalls = UpstreamRequests<PersonalConnection>;

/** A request fails at once unless the connection's actor is `health.healthy`. */
export interface LiveConnections extends UpstreamRequests<Connection> {
  /** A new handshake and listing, in any state. A local error is thrown as its `CurrantError`. */
  test(connection: Connection): Promise<ToolListing>;
  /** The state of the actor on the instance that holds the connection's lease. */
  getState(connection: Connection): Promise<StateValue | undefined>;
}
