import { unescape } from "node:querystring";

/** An error in the terms of RFC 6749 and its extensions. */
export class OAuthError extends Error {
  override readonly name = "OAuthError";

  constructor(readonly error: string, description: string) {
    // RFC 6749 section 5.2 allows only these characters in a description.
    super(description.replaceAll('"', "'").replace(/[^ -[\]-~]/g, "?"));
  }

  toJSON(): { error: string; error_description: string } {
    return { error: this.error, error_description: this.message };
  }
}

/**
 * The named parameters of a request. An empty one is absent, none may be given twice, and any
 * other is ignored (RFC 6749 section 3.1). Only `resource` may repeat (RFC 8707 section 2).
 */
export function parametersOf<Name extends string>(
  given: URLSearchParams,
  names: readonly Name[],
): Partial<Record<Name, string>> {
  const parameters: Partial<Record<Name, string>> = {};
  for (const name of names) {
    const [value, ...more] = given.getAll(name).filter(Boolean);
    if (name !== "resource" && more.length > 0) {
      throw new OAuthError("invalid_request", `${name} is given twice.`);
    }
    if (more.some((other) => other !== value)) {
      throw new OAuthError("invalid_target", "A token is for one server, so name one resource.");
    }
    parameters[name] = value;
  }
  return parameters;
}

/** The role and group ids in a `scope` parameter. */
export function scopeList(scope: string | undefined): string[] {
  return [...new Set(scope?.split(/\s+/).filter(Boolean).map((token) => unescape(token)))];
}

/** An id as a scope. What RFC 6749 section 3.3 does not allow in one is percent-encoded. */
export function scopeToken(id: string): string {
  return id.toWellFormed().replace(/[^!-~]+|["%\\]/g, encodeURIComponent);
}

export function scopeText(ids: Iterable<string>): string {
  return Array.from(ids, scopeToken).join(" ");
}
