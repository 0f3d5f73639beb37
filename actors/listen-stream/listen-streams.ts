import { type Actor, fromPromise, waitFor } from "xstate";
import {
  type CloseReason,
  listenStreamMachine,
  type StreamEvent,
} from "../../machines/listen-stream.ts";
import type { Content } from "../../src/content/content.ts";
import { computeImpact, computeTotalImpact, topic } from "../../src/mcp/subscriptions/topics.ts";
import type {
  ClientSubscription,
  SubscriptionHost,
} from "../../src/mcp/subscriptions/client-subscription.ts";
import { ResourceVersionCache } from "../../src/mcp/subscriptions/resource-versions.ts";
import { CurrantError } from "../../src/platform/errors.ts";
import { pacer } from "../../src/platform/pace.ts";
import { getRequester } from "../../src/platform/scheduling/requester.ts";
import { type Change, isGapSignal } from "../../src/store/engine/changes.ts";
import type { Registry } from "../supervisor/registry.ts";
import { DEADLINES } from "../supervisor/timeout-policy.ts";
import { SessionStreams } from "./session-streams.ts";
import { StreamLimits } from "./stream-limits.ts";
import { StreamRefreshes } from "./stream-refreshes.ts";

interface Stream {
  subscription: ClientSubscription;
  actor: Actor<typeof listenStreamMachine>;
  topics: Topic[];
}

/** Streams hold a reference to this, so that thousands of them share one `name` string. */
interface Topic {
  name: string;
  subscribers: Set<Stream>;
}

export interface StreamDependencies {
  registry: Registry;
  content: Content;
  maxStreams: number;
  /** Reports changed topics to the supervisor, which coalesces them. */
  reportChange(type: "tools.touched" | "resources.touched", topics: ReadonlySet<string>): void;
}

/** The listen-stream chart bound to client subscriptions, and the routing of changes to them. */
export class ListenStreams implements SubscriptionHost {
  readonly #streams = new Map<string, Stream>();
  readonly #topics = new Map<string, Topic>();
  readonly #limits: StreamLimits;
  readonly #sessions: SessionStreams;
  readonly #refreshes: StreamRefreshes;
  #closing = false;
  #nextId = 1;

  /** One machine serves every stream: effects find their subscription by the id in the context. */
  readonly #machine = listenStreamMachine.provide({
    delays: DEADLINES,
    actors: { authorize: fromPromise(({ input }) => this.#authorize(input.id)) },
    actions: {
      acknowledge: ({ context }) => this.#getSubscription(context.id).acknowledge(),
      keepAlive: ({ context }) => this.#getSubscription(context.id).stream.keepAlive(),
      notify: ({ context }, notice) => this.#getSubscription(context.id).notify(notice),
      end: ({ context }, { reason }) => endStream(this.#getSubscription(context.id), reason),
    },
    guards: { readerIsBehind: ({ context }) => this.#getSubscription(context.id).stream.behind },
  });

  constructor(private readonly dependencies: StreamDependencies) {
    const { store } = dependencies.content;
    this.#limits = new StreamLimits(
      dependencies.maxStreams,
      (id) => send(this.#streams.get(id)!, { type: "close", reason: "evicted" }),
    );
    this.#sessions = new SessionStreams(store);
    this.#refreshes = new StreamRefreshes(store, (session) => this.#refreshLocalStream(session));
  }

  open(subscription: ClientSubscription): void {
    const { registry } = this.dependencies;
    if (this.#closing) throw new CurrantError("STORE_UNAVAILABLE", "Currant is shutting down.");
    const id = `listen-stream:${this.#nextId++}`;
    this.#limits.add(id, getRequester().key, subscription.uris);
    // A session must not receive one message on two streams.
    if (subscription.session) {
      this.#send([topic.session(subscription.session)], { type: "close", reason: "replaced" });
      this.#sessions.opened(subscription.ref.repo, subscription.session);
    }

    const { repo, branch, slug } = subscription.ref;
    const actor = registry.create(this.#machine, {
      id,
      kind: "listen-stream",
      repo,
      input: { id },
      describe: () => ({
        branch,
        server: slug,
        caller: subscription.caller,
        resources: subscription.watchCount,
      }),
      onEnd: () => {
        this.#setTopics(stream, []);
        this.#limits.remove(id);
        this.#streams.delete(id);
        subscription.close();
      },
    });
    const stream: Stream = { subscription, actor, topics: [] };
    this.#streams.set(id, stream);
    this.#setTopics(stream, [
      topic.repo(repo),
      topic.caller(repo, subscription.caller),
      ...(subscription.session ? [topic.session(subscription.session)] : []),
    ]);
    subscription.stream.events = {
      onStall: () => actor.send({ type: "reader.stalled" }),
      onDrain: () => actor.send({ type: "reader.drained" }),
      onDisconnect: () => actor.send({ type: "close", reason: "disconnected" }),
    };
    subscription.events = {
      onResourceUpdated: (uri) => send(stream, { type: "resource.updated", uri }),
      onStale: () => send(stream, { type: "rights.changed" }),
    };
    actor.start();
  }

  refreshSession(repo: string, session: string): Promise<void> {
    return this.#refreshes.refresh(repo, session);
  }

  handleChanges(changes: readonly Change[]): void {
    this.#refreshes.handleChanges(changes);
    const replaced = this.#sessions.replacedBy(changes);
    if (this.#streams.size === 0) return;
    if (replaced.length > 0) this.#send(replaced, { type: "close", reason: "replaced" });
    const { rights, tools, resources } = changes.some(isGapSignal)
      ? computeTotalImpact(this.#topics.keys())
      : computeImpact(changes, (name) => this.#topics.has(name));
    if (rights.size > 0) this.#send(rights, { type: "rights.changed" });
    if (tools.size > 0) this.dependencies.reportChange("tools.touched", tools);
    if (resources.size > 0) this.dependencies.reportChange("resources.touched", resources);
  }

  notifyTools(topics: ReadonlySet<string>): void {
    this.#send(topics, { type: "tools.changed" });
  }

  async notifyResources(topics: ReadonlySet<string>): Promise<void> {
    const versions = new ResourceVersionCache(this.dependencies.content);
    const pace = pacer();
    for (const stream of this.#getSubscribers(topics)) {
      await stream.subscription.listChangedUris(topics, versions).then(
        (uris) => uris.forEach((uri) => send(stream, { type: "resource.updated", uri })),
        () => send(stream, { type: "rights.changed" }),
      );
      await pace();
    }
  }

  closeAll(): Promise<void> {
    this.#closing = true;
    return sendEach(this.#streams.values(), { type: "close", reason: "shutdown" });
  }

  async #refreshLocalStream(session: string): Promise<boolean> {
    const streams = this.#getSubscribers([topic.session(session)]);
    // The wait rejects if the stream ends.
    await Promise.allSettled([...streams].map((stream) => {
      send(stream, { type: "rights.changed" });
      return waitFor(stream.actor, ({ value }) => value === "listening" || value === "degraded");
    }));
    return streams.size > 0;
  }

  #getSubscription(id: string): ClientSubscription {
    return this.#streams.get(id)!.subscription;
  }

  async #authorize(id: string): Promise<{ refreshAt: number | undefined }> {
    const stream = this.#streams.get(id)!;
    const { subscription } = stream;
    const { refreshAt, scopesChanged } = await subscription.authorize((topics) => {
      if (!this.#streams.has(id)) return;
      this.#limits.setUris(id, subscription.uris);
      this.#setTopics(stream, topics);
    });
    this.#limits.setUris(id, subscription.uris);
    if (scopesChanged) {
      const callerTopic = topic.caller(subscription.ref.repo, subscription.caller);
      this.dependencies.reportChange("tools.touched", new Set([callerTopic]));
    }
    return { refreshAt };
  }

  #setTopics(stream: Stream, topics: string[]): void {
    for (const { name, subscribers } of stream.topics) {
      if (subscribers.delete(stream) && subscribers.size === 0) this.#topics.delete(name);
    }
    stream.topics = topics.map((name) =>
      this.#topics.getOrInsertComputed(name, () => ({ name, subscribers: new Set() }))
    );
    for (const { subscribers } of stream.topics) subscribers.add(stream);
  }

  #getSubscribers(topics: Iterable<string>): Set<Stream> {
    return new Set([...topics].flatMap((name) => [...this.#topics.get(name)?.subscribers ?? []]));
  }

  #send(topics: Iterable<string>, event: StreamEvent): void {
    sendEach(this.#getSubscribers(topics), event);
  }
}

function send({ actor }: Stream, event: StreamEvent): void {
  if (actor.getSnapshot().status === "active") actor.send(event);
}

async function sendEach(streams: Iterable<Stream>, event: StreamEvent): Promise<void> {
  const pace = pacer();
  for (const stream of streams) {
    send(stream, event);
    await pace();
  }
}

function endStream(subscription: ClientSubscription, reason: CloseReason): void {
  if (subscription.stream.behind) subscription.stream.abort();
  else if (reason !== "disconnected") subscription.finish();
}
