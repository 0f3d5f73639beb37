/** The entries of `allowed_origins`, and their comparison with an `Origin` header. */
import { z } from "zod";

const WEB_SCHEME = /^https?:$/;
const MESSAGE = "Expected an origin, such as https://app.example.com or chrome-extension://ID";

/** The URL standard gives an extension's or an application's own scheme the origin `null`. */
function serializeOrigin(text: string): string | undefined {
  const url = URL.parse(text);
  if (url && WEB_SCHEME.test(url.protocol)) return url.host === "*" ? undefined : url.origin;
  return url?.host ? `${url.protocol}//${url.host}`.toLowerCase() : undefined;
}

export const originSchema = z.string().refine(serializeOrigin, MESSAGE)
  .transform((text) => serializeOrigin(text)!);

/**
 * Firefox and Safari give each installation of an extension a random host, so an entry such as
 * `moz-extension://*` matches every origin of its scheme.
 */
export function isOriginListed(entries: readonly string[], origin: string): boolean {
  const normalized = origin.toLowerCase();
  return entries.includes(normalized) || entries.includes(normalized.replace(/:\/\/.*/, "://*"));
}
