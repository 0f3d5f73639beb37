import { bodyFor, headersFor } from "../../../bench/harness/calls.ts";
import type { Server } from "../../../bench/harness/server.ts";
import { ADMIN_TOKEN, BRANCH, REPO } from "../../../bench/targets/currant.ts";
import type { Findings } from "./findings.ts";

export const MCP_PATH = `/mcp/${REPO}/${BRANCH}/bench`;
const REPLY_WITHIN_MS = 30_000;
const INTERNAL = /"code":-32603|Something went wrong/;

export interface ToolReply {
  failed: boolean;
  text: string;
}

/** One run of the server, from its start to its SIGKILL, as its clients see it. */
export class Life {
  killed = false;

  constructor(
    readonly server: Server,
    readonly worker: Record<string, string>,
    readonly findings: Findings,
  ) {}

  async kill(): Promise<void> {
    this.killed = true;
    Deno.kill(this.server.pid, "SIGKILL");
    await this.server[Symbol.asyncDispose]();
  }

  /** Throws unless the reply is a success. */
  async send(path: string, init: RequestInit): Promise<string> {
    const signal = AbortSignal.timeout(REPLY_WITHIN_MS);
    const response = await fetch(this.server.origin + path, { signal, ...init });
    const text = await response.text();
    const described = `${init.method} ${path} gave ${response.status}: ${text}`;
    if (response.status >= 500 || INTERNAL.test(text)) {
      this.findings.fault("internal errors", described);
    }
    if (!response.ok) throw new Error(described);
    return text;
  }

  admin(method: string, path: string, body?: object): Promise<string> {
    const headers = { authorization: `Bearer ${ADMIN_TOKEN}` };
    return this.send(path, { method, headers, body: JSON.stringify(body) });
  }

  async call(tool: string, args: object, signal?: AbortSignal): Promise<ToolReply> {
    const operation = { method: "tools/call", tool };
    const endpoint = { url: MCP_PATH, headers: this.worker };
    const text = await this.send(MCP_PATH, {
      method: "POST",
      headers: headersFor(endpoint, operation),
      body: bodyFor(endpoint, operation, 1, args),
      ...signal && { signal },
    });
    // A slow call's reply is the last event of a stream.
    const { result } = JSON.parse(text.split(/^data: /m).at(-1)!);
    if (!result) throw new Error(`${tool} gave ${text}`);
    return { failed: result.isError === true, text: result.content[0].text };
  }

  /** For a tool that no disruption may fail. */
  async mustCall(tool: string, args: object): Promise<string> {
    const { failed, text } = await this.call(tool, args);
    if (failed) throw new Error(`${tool} failed: ${text}`);
    return text;
  }
}
