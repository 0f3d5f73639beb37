/** The only module that selects a protocol and a transport. */
import { McpClient } from "./mcp/client.ts";
import { createHttpConnector } from "./mcp/http/streamable-http.ts";
import { createStdioConnector, type ProcessSource } from "./stdio/connector.ts";
import type { Upstream, UpstreamOptions } from "./upstream.ts";

export { probeChallenge } from "./mcp/http/streamable-http.ts";

/** Does no I/O: the first request connects. With `processes`, `options.url` is not dialled. */
export function createUpstream(options: UpstreamOptions, processes?: ProcessSource): Upstream {
  if (!processes) return new McpClient(createHttpConnector(options), options);
  const timeoutMs = Math.max(options.timeoutMs, processes.startTimeoutMs);
  return new McpClient(createStdioConnector(processes, options.getCredential), {
    ...options,
    timeoutMs,
  });
}
