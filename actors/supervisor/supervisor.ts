import { fromPromise } from "xstate";
import { supervisorMachine } from "../../machines/supervisor.ts";
import type { LiveConnections, PersonalCalls } from "../../src/connections/connection-runtime.ts";
import type { SubscriptionHost } from "../../src/mcp/subscriptions/client-subscription.ts";
import type { ActorDirectory } from "../../src/platform/actor-directory.ts";
import type { Config } from "../../src/platform/config.ts";
import { Connections } from "../connection/connections.ts";
import type { ConnectionDependencies } from "../connection/effects.ts";
import { ListenStreams } from "../listen-stream/listen-streams.ts";
import { AccountActors } from "../account/accounts.ts";
import { ProcessActors } from "../process/processes.ts";
import { Registry } from "./registry.ts";
import { DEADLINES } from "./timeout-policy.ts";

export interface Supervisor {
  actors: ActorDirectory;
  listeners: SubscriptionHost;
  connections: LiveConnections;
  people: PersonalCalls;
  /** Ends every stream that a client holds, and takes no more. Calls go on working. */
  closeStreams(): Promise<void>;
  /** Closes every actor gracefully, or at the deadline by force. */
  shutdown(): Promise<void>;
}

export function startSupervisor(
  config: Config,
  services: Omit<ConnectionDependencies, "processes">,
): Supervisor {
  const { content } = services;
  const registry = new Registry();
  const processes = new ProcessActors(config, registry);
  const dependencies = { ...services, processes };
  const stopped = Promise.withResolvers<void>();
  const streams = new ListenStreams({
    registry,
    content,
    maxStreams: config.limits.max_streams,
    reportChange: (type, topics) => actor.send({ type, topics }),
  });
  const connections = new Connections(
    dependencies,
    registry,
    () => actor.send({ type: "actor.crashed" }),
  );
  const people = new AccountActors(dependencies, registry);
  const machine = supervisorMachine.provide({
    delays: DEADLINES,
    actors: {
      notifyResources: fromPromise(({ input }) => streams.notifyResources(input)),
      restore: fromPromise(() => connections.restore()),
      drain: fromPromise<void>(async () =>
        void await Promise.all([
          streams.closeAll(),
          connections.closeAll(),
          people.closeAll(),
          processes.closeAll(),
        ])
      ),
    },
    actions: {
      notifyTools: (_, topics) => streams.notifyTools(topics),
      sweepTokens: () => connections.sweepTokens(),
      stopAll: () => registry.stopAll(),
    },
  });
  const unsubscribe = content.store.onChange((changes, origin) => {
    connections.handleChanges(changes, origin);
    people.handleChanges(changes);
    // Streams check rights against caches, which must all be invalidated first.
    queueMicrotask(() => streams.handleChanges(changes));
  });
  const actor = registry.create(machine, {
    id: "supervisor",
    kind: "supervisor",
    input: undefined,
    describe: () => ({}),
    onEnd: () => stopped.resolve(),
  });
  actor.start();

  return {
    actors: registry,
    listeners: streams,
    connections,
    people,
    async closeStreams() {
      await streams.closeAll();
      registry.endWatches();
    },
    shutdown() {
      unsubscribe();
      if (actor.getSnapshot().status === "active") actor.send({ type: "shutdown" });
      return stopped.promise;
    },
  };
}
