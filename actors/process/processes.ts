import { existsSync, realpathSync } from "node:fs";
import type { Connection } from "../../src/connections/definition.ts";
import { type Command, type Config, listPrivatePaths } from "../../src/platform/config.ts";
import { quote } from "../../src/platform/errors.ts";
import type { SessionOwner } from "../../src/upstreams/caller-sessions.ts";
import { RemoteError } from "../../src/upstreams/errors.ts";
import { findBubblewrap } from "../../src/upstreams/stdio/bubblewrap.ts";
import {
  describeUnknownCommand,
  findCommand,
  findEnvNameError,
} from "../../src/upstreams/stdio/commands.ts";
import type { ProcessSource } from "../../src/upstreams/stdio/connector.ts";
import type { ProcessOptions } from "../../src/upstreams/stdio/server-process.ts";
import type { Registry } from "../supervisor/registry.ts";
import { ProcessCapacity } from "./capacity.ts";
import { ProcessHandle } from "./process-handle.ts";

/** An owner without an id has one session, which its object identifies. */
function getOwnerKey(owner: SessionOwner | undefined): unknown {
  return owner?.id === undefined ? owner : `${owner.isAnonymous} ${owner.id}`;
}

/** Runs an actor for each process of every stdio connection on this node. */
export class ProcessActors {
  readonly #handles = new Set<ProcessHandle>();
  readonly #capacity: ProcessCapacity;
  /** Only grows, because a process can rename the symbolic link that led to one of them. */
  readonly #hiddenPaths = new Set<string>();
  #bubblewrapPath: Promise<string | undefined> | undefined;
  #nextId = 1;
  #isClosed = false;

  constructor(private readonly config: Config, private readonly registry: Registry) {
    this.#capacity = new ProcessCapacity(config.mcp_client.max_processes);
  }

  /** Each source has its own back-offs, so a test or a changed connection starts without delay. */
  createSource(connection: Connection): ProcessSource {
    const name = `The command ${quote(connection.command!)}`;
    const handlesByOwner = new Map<unknown, Set<ProcessHandle>>();
    return {
      name,
      startTimeoutMs: findCommand(this.config.commands, connection.command)?.start_timeout_ms ?? 0,
      start: (owner, credential, listener) => {
        const command = this.#requireCommand(connection);
        const key = getOwnerKey(owner);
        const handles = handlesByOwner.getOrInsert(key, new Set());
        const failed = handles.values().find((handle) =>
          handle.canRestart && handle.command === command
        );
        if (failed) return failed.start(credential, listener);
        const handle = this.#createHandle(name, command, connection, owner);
        handles.add(handle);
        handle.ended.then(() => {
          handles.delete(handle);
          if (handles.size === 0) handlesByOwner.delete(key);
        });
        return handle.start(credential, listener);
      },
      explainTimeout: (owner, error) =>
        [...handlesByOwner.get(getOwnerKey(owner)) ?? []]
          .map((handle) => handle.explainTimeout(error)).findLast(Boolean) ?? error,
    };
  }

  async closeAll(): Promise<void> {
    this.#isClosed = true;
    await Promise.all([...this.#handles].map((handle) => handle.shutDown()));
  }

  #requireCommand({ command: name, static_auth }: Connection): Command {
    if (this.#isClosed) throw new RemoteError("Currant is stopping.", { code: "transient_error" });
    const { commands } = this.config;
    const command = findCommand(commands, name);
    const message = command
      ? static_auth.scheme === "env" && findEnvNameError(command, static_auth.env_name)
      : describeUnknownCommand(commands, name!);
    if (message) throw new RemoteError(message, { code: "config_error" });
    return command!;
  }

  #createHandle(
    name: string,
    command: Command,
    connection: Connection,
    owner: SessionOwner | undefined,
  ): ProcessHandle {
    const { repo, slug, holder } = connection;
    const handle = new ProcessHandle({
      registry: this.registry,
      capacity: this.#capacity,
      id: `process:${repo}/${slug}/${this.#nextId++}`,
      repo,
      name,
      command,
      maxLineBytes: this.config.mcp_client.max_response_bytes,
      owner,
      facts: {
        slug,
        command: connection.command,
        caller: owner?.isAnonymous ? "anonymous" : holder?.id ?? owner?.name,
      },
      getSandbox: () => this.#getSandbox(command),
    });
    this.#handles.add(handle);
    handle.ended.then(() => this.#handles.delete(handle));
    return handle;
  }

  async #getSandbox({ sandbox }: Command): Promise<ProcessOptions["sandbox"]> {
    const bubblewrapPath = sandbox && await (this.#bubblewrapPath ??= findBubblewrap());
    if (!bubblewrapPath) return undefined;
    for (const path of listPrivatePaths(this.config)) {
      if (existsSync(path)) this.#hiddenPaths.add(realpathSync(path));
    }
    return { bubblewrapPath, hiddenPaths: [...this.#hiddenPaths] };
  }
}
