import type { Context } from "hono";
import type { ContentfulStatusCode } from "hono/utils/http-status";
import { SMALL_BODY_BYTES } from "../platform/memory/budget.ts";
import { createBodyStream } from "../platform/memory/outgoing-body.ts";

type Content = string | Uint8Array<ArrayBuffer>;

/** A response body for `content`. A large one is counted in the result budget until it is read. */
export function createResponseBody(
  { method }: Request,
  content: Content,
): Content | ReadableStream<Uint8Array> {
  // The body of a response to HEAD is dropped without being read or cancelled.
  const isCounted = content.length > SMALL_BODY_BYTES && method !== "HEAD";
  return isCounted ? createBodyStream([content], content.length) : content;
}

/** `c.json` for a value that is already serialized, and may be large. */
export function respondWithJsonText(
  c: Context,
  text: string,
  status: ContentfulStatusCode = 200,
  headers?: Record<string, string>,
): Response {
  const body = createResponseBody(c.req.raw, text);
  return c.body(body, status, { "content-type": "application/json", ...headers });
}
