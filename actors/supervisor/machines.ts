import type { AnyStateMachine } from "xstate";
import { accountMachine } from "../../machines/account.ts";
import { connectionMachine } from "../../machines/connection.ts";
import { listenStreamMachine } from "../../machines/listen-stream.ts";
import { processMachine } from "../../machines/process.ts";
import { supervisorMachine } from "../../machines/supervisor.ts";
import type { ActorKind } from "../../src/platform/actor-directory.ts";

/** The chart that each kind of actor runs. */
export const MACHINES: Record<ActorKind, AnyStateMachine> = {
  supervisor: supervisorMachine,
  connection: connectionMachine,
  "listen-stream": listenStreamMachine,
  account: accountMachine,
  process: processMachine,
};
