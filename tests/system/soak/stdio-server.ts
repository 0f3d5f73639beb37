/** A stdio server with the tool `read`. Like `npx` it has a child, which ignores end of input. */
import { spawn } from "node:child_process";
import process from "node:process";
import { createInterface } from "node:readline";
import { fillerFor, type Order } from "./payloads.ts";

interface Params {
  protocolVersion: string;
  arguments: Order;
}

const METHODS: Record<string, (params: Params) => object> = {
  initialize: ({ protocolVersion }) => ({
    protocolVersion,
    capabilities: { tools: { listChanged: true } },
    serverInfo: { name: "soak", version: "1.0.0" },
  }),
  "tools/list": () => ({ tools: [{ name: "read", inputSchema: { type: "object" } }] }),
  "tools/call": ({ arguments: order }) => {
    const text = JSON.stringify({ nonce: order.nonce, filler: fillerFor(order) });
    return { content: [{ type: "text", text }] };
  },
};

spawn("/bin/sh", ["-c", "sleep 86400; :", process.argv[2]]);

for await (const line of createInterface({ input: process.stdin })) {
  const { id, method, params } = JSON.parse(line);
  const outcome = METHODS[method]
    ? { result: METHODS[method](params) }
    : { error: { code: -32601, message: "Method not found" } };
  if (id !== undefined) console.log(JSON.stringify({ jsonrpc: "2.0", id, ...outcome }));
}
