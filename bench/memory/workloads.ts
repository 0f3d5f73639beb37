/** Requests that send or receive megabytes. Bodies share one buffer, so that the client stays small. */
import { Buffer } from "node:buffer";
import { once } from "node:events";
import { type IncomingMessage, request } from "node:http";
import { type Endpoint, headersFor, requestBody } from "../harness/calls.ts";
import { addNode, nodeUrl, REPO } from "../targets/currant.ts";
import type { MemoryTarget } from "./target.ts";

const ARGUMENT_BYTES = 4_000_000;
const RESULT_BYTES = 5_000_000;
const PLACEHOLDER = "@padding@";
const PADDING = Buffer.alloc(ARGUMENT_BYTES, "x");

export interface HttpCall {
  url: string;
  headers?: Record<string, string>;
  /** Absent for a GET. `PLACEHOLDER` stands for `ARGUMENT_BYTES` of text. */
  body?: string;
  isChunked?: boolean;
  minResponseBytes?: number;
}

export interface MemoryWorkload {
  /** The peak resident memory before the budget, with 200 calls. */
  baselineMb?: number;
  prepare?(target: MemoryTarget): Promise<unknown>;
  createCall(target: MemoryTarget, index: number): HttpCall;
}

/** Throws unless the call succeeds. */
export async function sendCall(call: HttpCall): Promise<void> {
  const { url, headers, body, isChunked, minResponseBytes = 0 } = call;
  const [head, tail] = (body ?? "").split(PLACEHOLDER);
  const parts = tail === undefined ? [head] : [head, PADDING, tail];
  const length = parts.reduce((total, { length }) => total + length, 0);
  const outgoing = request(url, {
    method: body ? "POST" : "GET",
    headers: { ...headers, ...!isChunked && { "content-length": length } },
  });
  for (const part of parts) outgoing.write(part);
  const [response] = await once(outgoing.end(), "response") as [IncomingMessage];
  let [byteCount, start] = [0, ""];
  for await (const chunk of response) {
    if (start.length < 500) start += chunk.toString("latin1", 0, 500);
    byteCount += chunk.length;
  }
  const hasFailed = response.statusCode! >= 300 || /"isError":true|"error":/.test(start);
  if (hasFailed || byteCount < minResponseBytes) {
    throw new Error(`HTTP ${response.statusCode} with ${byteCount} bytes: ${start}`);
  }
}

export function createToolCall(endpoint: Endpoint, tool: string, args: object): HttpCall {
  return {
    url: endpoint.url,
    headers: headersFor(endpoint, { method: "tools/call", tool }),
    body: requestBody("tools/call", 1, { name: tool, arguments: args }),
  };
}

function createInvocation({ origin, caller }: MemoryTarget, path: string, input: object): HttpCall {
  const url = `${origin}/api/functions/${REPO}/${encodeURIComponent(path)}/invoke`;
  return { url, headers: caller.headers, body: JSON.stringify({ input }) };
}

function createUpload({ origin, caller }: MemoryTarget, index: number): HttpCall {
  const disposition = 'content-disposition: form-data; name="file"; filename="file"';
  return {
    url: origin + nodeUrl(`files/upload-${index}`),
    headers: { ...caller.headers, "content-type": "multipart/form-data; boundary=b" },
    body: `--b\r\n${disposition}\r\n\r\n${index}${PLACEHOLDER}\r\n--b--`,
  };
}

function sendArguments(tool: string, isChunked = false): MemoryWorkload {
  const args = { bytes: 100, text: PLACEHOLDER };
  return { createCall: ({ caller }) => ({ ...createToolCall(caller, tool, args), isChunked }) };
}

function receiveResult(tool: string, bytes = RESULT_BYTES): MemoryWorkload {
  return {
    createCall: ({ caller }) => ({
      ...createToolCall(caller, tool, { bytes }),
      minResponseBytes: bytes,
    }),
  };
}

export const WORKLOADS: Record<string, MemoryWorkload> = {
  "send-data": {
    createCall: ({ caller }, index) =>
      createToolCall(caller, "create_node", {
        parent_path: "/",
        name: `node-${index}`,
        node_type: "Item",
        properties: { text: PLACEHOLDER },
      }),
  },
  "send-function": sendArguments("repeat"),
  "send-proxy": { ...sendArguments("json"), baselineMb: 4000 },
  "send-chunked": sendArguments("json", true),
  "send-rest": {
    createCall: (target) => createInvocation(target, "/repeat", { bytes: 100, text: PLACEHOLDER }),
  },
  "upload": { createCall: createUpload },
  "result-json": { ...receiveResult("json"), baselineMb: 3100 },
  "result-stream": receiveResult("stream"),
  "result-sse": receiveResult("sse"),
  "result-stdio": receiveResult("stdio"),
  "result-rest": {
    createCall: (target) => ({
      ...createInvocation(target, "/mcp/json/text", { bytes: RESULT_BYTES }),
      minResponseBytes: RESULT_BYTES,
    }),
  },
  "result-function": receiveResult("repeat", ARGUMENT_BYTES),
  "result-data": {
    prepare: (target) => addNode(target, "files/large", "Item", { text: PADDING.toString() }),
    createCall: ({ caller }) => ({
      ...createToolCall(caller, "get_node", { path: "/large" }),
      minResponseBytes: ARGUMENT_BYTES,
    }),
  },
  "download": {
    prepare: (target) => sendCall(createUpload(target, 0)),
    createCall: ({ origin, caller }) => ({
      url: `${origin}${nodeUrl("files/upload-0")}?command=download`,
      headers: caller.headers,
      minResponseBytes: ARGUMENT_BYTES,
    }),
  },
};
