/** The ways in that users have, each of which throws unless it succeeds. */
import pLimit from "p-limit";
import { type Endpoint, headersFor, requestBody } from "../harness/calls.ts";
import { scratchFolder } from "../harness/folders.ts";
import { inheritedEnv, type Server } from "../harness/server.ts";
import { ADMIN_TOKEN, CURRANT } from "../targets/currant.ts";

export async function request<T>(
  endpoint: Endpoint,
  method: string,
  params: { name?: string; uri?: string; arguments?: object } = {},
): Promise<T> {
  const response = await fetch(endpoint.url, {
    method: "POST",
    headers: headersFor(endpoint, { method, tool: params.name ?? params.uri }),
    body: requestBody(method, 1, params),
  });
  const text = await response.text();
  // A slow call is answered as a stream, whose last event is the reply.
  const reply = JSON.parse(text.startsWith("{") ? text : text.match(/(?<=^data: ).*/gm)!.at(-1)!);
  if (!reply.result || reply.result.isError) throw new Error(JSON.stringify(reply));
  return reply.result;
}

/** A data tool's value. */
export async function callTool<T>(endpoint: Endpoint, name: string, args: object): Promise<T> {
  const params = { name, arguments: args };
  const { content } = await request<{ content: { text: string }[] }>(
    endpoint,
    "tools/call",
    params,
  );
  return JSON.parse(content[0].text);
}

/** Checks that the list at `key` of a reply has `count` entries. */
export async function holding(count: number, key: string, reply: Promise<unknown>): Promise<void> {
  const value = await reply as Record<string, unknown[]>;
  const { length } = key ? value[key] : value as unknown as unknown[];
  if (length !== count) throw new Error(`Expected ${count} ${key || "entries"}, got ${length}.`);
}

/** A request with the admin token, unless `init` has other headers. */
export async function authorized(
  currant: Server,
  path: string,
  init?: RequestInit,
): Promise<Response> {
  const headers = { Authorization: `Bearer ${ADMIN_TOKEN}` };
  const response = await fetch(currant.origin + path, { headers, ...init });
  if (!response.ok) throw new Error(await response.text());
  return response;
}

/** A command that asks for a password or a key finds one on its standard input. */
export async function command(...words: string[]): Promise<void> {
  const env = { ...inheritedEnv(), CURRANT_ADMIN_TOKEN: ADMIN_TOKEN };
  const child = new Deno.Command(CURRANT, {
    args: words,
    cwd: scratchFolder(),
    clearEnv: true,
    env,
    stdin: "piped",
    stdout: "piped",
    stderr: "piped",
  }).spawn();
  await new Blob([crypto.randomUUID()]).stream().pipeTo(child.stdin);
  const { success, stdout, stderr } = await child.output();
  if (!success) {
    throw new Error([stdout, stderr].map((bytes) => new TextDecoder().decode(bytes)).join(""));
  }
}

/** Does `work` for each number below `count`, with enough at once for writes to share commits. */
export async function inBulk(count: number, work: (n: number) => Promise<unknown>): Promise<void> {
  await pLimit(32).map(Array(count).keys(), work);
}
