/** The request options and the response of the egress client. */
import type { EgressBody } from "./body.ts";
import type { ResponseHead } from "./response-handler.ts";

export interface EgressOptions {
  method?: string;
  headers?: Record<string, string>;
  body?: string | Uint8Array;
  signal?: AbortSignal;
  /** Overrides the policy's timeout. */
  timeoutMs?: number;
  /** Pauses a timeout behind `signal` while the reply waits for memory. Returns its resumption. */
  pauseTimeout?: () => () => void;
  /** If the response is a successful event stream, the deadline covers only its headers. */
  holdOpen?: boolean;
  /** An additional rule for the URL and for each redirect. */
  allowUrl?: (url: URL) => boolean;
  redirect?: "follow" | "manual" | "error";
}

export interface EgressResponse extends ResponseHead {
  body: EgressBody;
  /** The final URL, after redirects. */
  url: URL;
}

export type EgressRequest = (url: string | URL, options?: EgressOptions) => Promise<EgressResponse>;

/** `name` must be lowercase. The values of a repeated header are joined (RFC 9110, section 5.3). */
export function getHeader({ headers }: ResponseHead, name: string): string | undefined {
  const value = headers[name];
  return Array.isArray(value) ? value.join(", ") : value;
}

export function isEventStream(head: ResponseHead): boolean {
  return /^text\/event-stream\b/i.test(getHeader(head, "content-type") ?? "");
}
