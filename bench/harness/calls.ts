export const REVISION = "2026-07-28";
const SESSION_REVISION = "2025-11-25";
const CLIENT_INFO = { name: "currant-bench", version: "1.0.0" };

const META = {
  "io.modelcontextprotocol/protocolVersion": REVISION,
  "io.modelcontextprotocol/clientInfo": CLIENT_INFO,
  "io.modelcontextprotocol/clientCapabilities": {},
};

/** Where calls go. */
export interface Endpoint {
  url: string;
  headers?: Record<string, string>;
  /** Values of the `Authorization` header, which the requests of a load take in turn. */
  authorizations?: string[];
}

/** What all of a workload's requests share. */
export interface Operation {
  method: string;
  /** The tool, for `tools/call`. */
  tool?: string;
  /** No right reply is shorter. */
  minBytes?: number;
}

/** One request's own part, and what tells a right reply to it from any other. */
export interface Call {
  arguments?: Record<string, unknown>;
  /** The reply's raw body holds `text` exactly `times` times. */
  expect: { text: string; times: number };
}

export function headersFor(endpoint: Endpoint, operation: Operation): Record<string, string> {
  return {
    "Content-Type": "application/json",
    "Accept": "application/json, text/event-stream",
    "MCP-Protocol-Version": REVISION,
    "Mcp-Method": operation.method,
    ...operation.tool && { "Mcp-Name": operation.tool },
    ...endpoint.headers,
  };
}

export function requestBody(method: string, id: unknown, params: object): string {
  return JSON.stringify({ jsonrpc: "2.0", id, method, params: { ...params, _meta: META } });
}

/** A request in a session has no `_meta` envelope. */
export function bodyFor(
  { headers }: Endpoint,
  { method, tool }: Operation,
  id: unknown,
  args: unknown,
): string {
  const params = { name: tool, arguments: tool && args };
  if (!headers?.["Mcp-Session-Id"]) return requestBody(method, id, params);
  return JSON.stringify({ jsonrpc: "2.0", id, method, params });
}

/** Sends one request, as the load would. */
export function send(endpoint: Endpoint, operation: Operation, args: unknown): Promise<Response> {
  return fetch(endpoint.url, {
    method: "POST",
    headers: headersFor(endpoint, operation),
    body: bodyFor(endpoint, operation, 1, args),
  });
}

/** The way in to a server that predates 2026-07-28, and so needs a handshake and a session. */
export async function openSession(
  url: string,
  credentials?: Endpoint["headers"],
): Promise<Endpoint> {
  const headers: Record<string, string> = {
    ...credentials,
    "MCP-Protocol-Version": SESSION_REVISION,
  };
  async function post(method: string, rest?: object): Promise<Headers> {
    const response = await fetch(url, {
      method: "POST",
      headers: headersFor({ url, headers }, { method }),
      body: JSON.stringify({ jsonrpc: "2.0", method, ...rest }),
    });
    const text = await response.text();
    if (!response.ok) throw new Error(`${method} gave ${response.status}: ${text}`);
    return response.headers;
  }
  const params = { protocolVersion: SESSION_REVISION, capabilities: {}, clientInfo: CLIENT_INFO };
  headers["Mcp-Session-Id"] = (await post("initialize", { id: 0, params })).get("mcp-session-id")!;
  await post("notifications/initialized");
  return { url, headers };
}
