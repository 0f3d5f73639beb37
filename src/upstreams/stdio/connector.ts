/** The stdio transport, in which each session is a process. */
import type { SessionOwner } from "../caller-sessions.ts";
import {
  createDuplexConnector,
  type MessageStream,
  type MessageStreamListener,
} from "../mcp/duplex-transport.ts";
import type { Connector } from "../mcp/transport.ts";
import type { Credential, UpstreamOptions } from "../upstream.ts";

export type { MessageStream, MessageStreamListener };

/** Runs the supervised processes of one client. */
export interface ProcessSource {
  /** Identifies the command in error messages. */
  readonly name: string;
  /** The least timeout of a handshake, which may have to wait for a download. */
  readonly startTimeoutMs: number;
  start(
    owner: SessionOwner | undefined,
    credential: Credential | undefined,
    listener: MessageStreamListener,
  ): Promise<MessageStream>;
  explainTimeout: Connector["explainTimeout"];
}

export function createStdioConnector(
  processes: ProcessSource,
  getCredential: UpstreamOptions["getCredential"],
): Connector {
  const connector = createDuplexConnector(
    processes.name,
    async (owner, listener) => processes.start(owner, await getCredential(), listener),
  );
  return { ...connector, explainTimeout: processes.explainTimeout };
}
