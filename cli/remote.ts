import { CurrantError, invalid, messageOf, quote } from "../src/platform/errors.ts";
import { isObject } from "../src/platform/json.ts";
import { type Flags, UsageError } from "./command.ts";
import { environmentSecrets, loadConfig } from "./settings.ts";
import { inert } from "./terminal.ts";

const TIMEOUT_MS = 120_000;

export const URL_FLAG = {
  url: { value: "URL", help: "The running server (this machine's, on the configured port)" },
} satisfies Flags;

/** Always loopback: a configuration file that lies around must not choose who gets the token. */
export async function localUrl(config: string | undefined): Promise<string> {
  const { host, port } = (await loadConfig({ config })).server;
  return `http://${host === "::1" ? "[::1]" : "127.0.0.1"}:${port}`;
}

function refusal(url: string, status: number, reply: unknown): CurrantError {
  const cause = isObject(reply) && typeof reply.message === "string"
    ? inert(reply.message)
    : "that is no reply of Currant's.";
  const details = isObject(reply) && isObject(reply.details) ? reply.details : undefined;
  return new CurrantError("INTERNAL", `${url} answered ${status}: ${cause}`, details);
}

/** Sends a request to the running server at `url` as its admin. Throws unless it succeeds. */
export async function requestServer(
  url: string,
  path: string,
  init: RequestInit & { headers?: Record<string, string> } = {},
): Promise<Response> {
  if (!/^https?:\/\//i.test(url) || !URL.canParse(url)) {
    throw new UsageError(`--url takes an address like http://127.0.0.1:8080, not ${quote(url)}.`);
  }
  const token = environmentSecrets().adminToken?.trim() ?? "";
  // Checked here, because the error that fetch gives for a bad header would print the token.
  if (!/^[!-~]+$/.test(token)) {
    throw new UsageError(`Set CURRANT_ADMIN_TOKEN to the admin token of ${url}.`);
  }
  const response = await fetch(url.replace(/\/+$/, "") + path, {
    ...init,
    headers: { ...init.headers, authorization: `Bearer ${token}` },
    redirect: "manual",
  }).catch((error) => {
    throw invalid(`Cannot reach ${url}: ${messageOf(error.cause ?? error)}`);
  });
  if (response.ok) return response;
  throw refusal(url, response.status, await response.json().catch(() => undefined));
}

/** `requestServer`, with JSON both ways and a deadline. */
export async function callServer(
  url: string,
  method: string,
  path: string,
  body?: unknown,
): Promise<unknown> {
  const response = await requestServer(url, path, {
    method,
    headers: { "content-type": "application/json" },
    body: JSON.stringify(body),
    signal: AbortSignal.timeout(TIMEOUT_MS),
  });
  if (response.status === 204) return undefined;
  return response.json().catch(() => Promise.reject(refusal(url, response.status, undefined)));
}
