import { EgressError } from "./errors.ts";

/** One request on the wire. Header names are in lower case. */
export interface Hop {
  url: URL;
  method: string;
  headers: Record<string, string>;
  body: string | Uint8Array | undefined;
}

export const REDIRECT_STATUSES = new Set([301, 302, 303, 307, 308]);

/** Any other header may be a credential: remotes choose their own names for API keys. */
const HARMLESS_HEADERS = new Set(["accept", "accept-encoding", "accept-language", "user-agent"]);

/** The request that a redirect asks for, by the Fetch standard's rules for method and body. */
export function redirected(from: Hop, status: number, location: string): Hop {
  const url = URL.parse(location, from.url);
  if (!url) throw new EgressError("redirect", `${from.url.host} redirects to an invalid URL`);
  const becomesGet = status === 303
    ? from.method !== "HEAD"
    : status < 303 && from.method === "POST";
  const body = becomesGet ? undefined : from.body;
  const sameOrigin = url.origin === from.url.origin;
  if (!sameOrigin && body?.length) {
    throw new EgressError(
      "redirect",
      `${from.url.origin} redirects to ${url.origin}; a request body is not sent to another origin`,
    );
  }
  const kept = Object.entries(from.headers).filter(([name]) =>
    sameOrigin ? !(becomesGet && name.startsWith("content-")) : HARMLESS_HEADERS.has(name)
  );
  return { url, method: becomesGet ? "GET" : from.method, headers: Object.fromEntries(kept), body };
}
