import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { Client as OlderClient } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport as OlderTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";

const info = { name: "test-client", version: "1.0.0" };

async function connect(client, Transport, url, token) {
  const headers = token ? { authorization: `Bearer ${token}` } : {};
  await client.connect(new Transport(new URL(url), { requestInit: { headers } }));
  return Object.assign(client, { [Symbol.asyncDispose]: () => client.close() });
}

/** The SDK 2.x client, on 2026-07-28. Use it with `await using`. */
export function modernClient(url, token, options = {}) {
  const versionNegotiation = { mode: { pin: "2026-07-28" } };
  const client = new Client(info, { versionNegotiation, ...options });
  return connect(client, StreamableHTTPClientTransport, url, token);
}

/** The SDK 1.x client, on 2025-11-25. Use it with `await using`. */
export function olderClient(url, token, options = {}) {
  return connect(new OlderClient(info, options), OlderTransport, url, token);
}
