/** `subscriptions/listen`, and a session's equivalents: `resources/subscribe` and the GET stream. */
import { z } from "zod";
import { quote } from "../../platform/errors.ts";
import type { EventStream } from "../../platform/event-stream.ts";
import { checkSchema, describeIssues } from "../../platform/validation/schema.ts";
import { RPC } from "../../protocol/constants.ts";
import { parseSessionHeaders } from "../../protocol/envelope.ts";
import { requireStringParam, RpcError } from "../../protocol/json-rpc.ts";
import { listSubscribedUris, setSubscription } from "../../store/tables/subscriptions.ts";
import type { ToolPipeline } from "../../tools/pipeline.ts";
import {
  type ClientDetails,
  createRequestSender,
  type SendRequest,
} from "../features/feature-requests.ts";
import { findSubscriptionRoute, subscribeAtRemote } from "../features/subscribe-remote.ts";
import {
  type AuthorizedRequest,
  computeSessionKey,
  type McpRequestContext,
  requireSessionKey,
} from "../request-context.ts";
import {
  authenticateServerRequest,
  type AuthorizationDependencies,
  type AuthorizedCaller,
} from "../server-authorization.ts";
import {
  ClientSubscription,
  type SubscriptionFilter,
  type SubscriptionHost,
} from "../subscriptions/client-subscription.ts";
import { findSubscribableResource } from "./resources.ts";

const MAX_URIS = 1000;
const MAX_TOTAL_LENGTH = 256 * 1024;

export interface SubscriptionDependencies extends AuthorizationDependencies {
  pipeline: ToolPipeline;
  subscriptions: SubscriptionHost;
}

/** Omits the notification kinds that Currant never sends. */
const listenSchema = z.object({
  notifications: z.object({
    toolsListChanged: z.boolean().optional(),
    resourceSubscriptions: z.array(z.string()).optional(),
  }),
});

function requireWithinLimits(uris: string[]): void {
  if (uris.length <= MAX_URIS && uris.join("").length <= MAX_TOTAL_LENGTH) return;
  const message = `A stream may follow ${MAX_URIS} resources, whose URIs take 256 KiB in all.`;
  throw new RpcError(RPC.invalidParams, message, 400);
}

function openStream(
  dependencies: SubscriptionDependencies,
  caller: AuthorizedRequest,
  client: ClientDetails,
  filter: SubscriptionFilter,
): EventStream {
  const { server: { repo, branch, slug }, request, origin } = caller;
  const authorization = request.headers.get("authorization") ?? undefined;
  const ref = { repo, branch, slug };
  const reauthenticate = authenticateServerRequest.bind(null, dependencies, ref, authorization);
  const createSender = (current: AuthorizedCaller): SendRequest =>
    createRequestSender(dependencies.pipeline, { ...current, request, origin }, client);
  const handle = { reauthenticate, createSender };
  const subscription = new ClientSubscription(dependencies.content, caller, handle, filter);
  dependencies.subscriptions.open(subscription);
  return subscription.stream;
}

export function listen(
  dependencies: SubscriptionDependencies,
  context: McpRequestContext,
): EventStream {
  const { value, faults } = checkSchema(listenSchema, context.message.params);
  if (faults) throw new RpcError(RPC.invalidParams, describeIssues(faults), 400);
  const { toolsListChanged: tools = false, resourceSubscriptions: uris } = value.notifications;
  requireWithinLimits(uris ?? []);
  const { id, capabilities, sessionId, client } = context.message;
  const filter = { requestId: id!, tools, uris };
  return openStream(dependencies, context, { capabilities, sessionId, client }, filter);
}

export function listenToSession(
  dependencies: SubscriptionDependencies,
  caller: AuthorizedRequest,
  sessionId: string | undefined,
): EventStream {
  const session = sessionId && computeSessionKey(caller, sessionId);
  return openStream(dependencies, caller, parseSessionHeaders(caller.request.headers), { session });
}

/** Throws unless the remote accepts a subscription to `uri`, which lasts until `signal` aborts. */
async function requireRemoteSubscription(
  pipeline: ToolPipeline,
  context: McpRequestContext,
  uri: string,
  signal: AbortSignal,
): Promise<void> {
  const route = findSubscriptionRoute(context.server, context.principal, uri);
  const { result, subscription } = route
    ? await subscribeAtRemote(
      createRequestSender(pipeline, context, context.message),
      route.source,
      {
        remoteUris: [route.remoteUri],
        kind: "proxy",
        signal,
        onUpdated() {},
      },
    )
    : {};
  if (subscription) return void subscription.ended.catch(() => {});
  if (result?.kind === "error") throw new RpcError(RPC.internalError, result.error);
  const cause = `This server has no resource ${quote(uri)} to subscribe to.`;
  throw new RpcError(RPC.resourceNotFound, cause, 200, { uri });
}

/** A session's subscriptions are stored, because they outlive its stream. */
export async function setSubscribed(
  { content: { store }, pipeline, subscriptions }: SubscriptionDependencies,
  context: McpRequestContext,
  isSubscribed: boolean,
): Promise<string> {
  const { server, message } = context;
  const uri = requireStringParam(message, "uri");
  const session = requireSessionKey(context, "A subscription");
  const needsRemote = isSubscribed && !findSubscribableResource(server, uri);
  const controller = new AbortController();
  try {
    if (needsRemote) await requireRemoteSubscription(pipeline, context, uri, controller.signal);
    await store.write(async (transaction) => {
      await setSubscription(transaction, { repo: server.repo, session, uri }, isSubscribed);
      requireWithinLimits(await listSubscribedUris(transaction.db, session));
    });
    if (needsRemote) await subscriptions.refreshSession(server.repo, session);
  } finally {
    controller.abort();
  }
  return "{}";
}
