import { z } from "zod";

/** A remote cannot grow the record, or the authorization URL, without end. */
const MAX_SCOPES = 200;

/** RFC 6749 section 3.3. */
const SCOPE = /^[\x21\x23-\x5b\x5d-\x7e]{1,256}$/;

export const OFFLINE_ACCESS = "offline_access";

export function splitScopes(text: string): string[] {
  return text.split(/\s+/).filter(Boolean);
}

/** A list, or one string with spaces between the scopes. */
export const scopesSchema: z.ZodType<string[]> = z.preprocess(
  (value) => typeof value === "string" ? splitScopes(value) : value,
  z.array(z.string().regex(SCOPE, "Not a valid scope")).max(MAX_SCOPES),
);

/** Each well-formed scope once, in the order of first mention. */
export function unionOfScopes(...lists: string[][]): string[] {
  return [...new Set(lists.flat())].filter((scope) => SCOPE.test(scope)).slice(0, MAX_SCOPES);
}
