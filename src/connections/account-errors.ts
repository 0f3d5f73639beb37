/** What a caller is told when their personal account cannot make a call. */
import type { ToolResult } from "../protocol/tool-result.ts";
import type { ClassifiedError } from "../upstreams/errors.ts";
import type { PersonalConnection } from "./user-connection.ts";

/** The page where a person connects. It grants nothing: it opens only for them, signed in. */
export function connectPath(repo: string, slug: string, user: string): string {
  return `/account/${repo}/connections/${slug}?${new URLSearchParams({ user })}`;
}

function lacksScopes({ evidence }: ClassifiedError): boolean {
  return evidence.status === 403 && /insufficient_scope/.test(evidence.challenge ?? "");
}

/** Undefined if `error` is not about the person's account. */
export function explainAccountError(
  { repo, slug, title, holder, auth_kind }: PersonalConnection,
  error: ClassifiedError,
  baseUrl: string,
): ToolResult | undefined {
  if (error.failure.code !== "auth_expired") return undefined;
  const needsMore = auth_kind === "oauth" && lacksScopes(error);
  if (error.evidence.status === 403 && !needsMore) {
    return { kind: "error", error: `Your ${title} account may not do this. ${error.message}` };
  }
  const message = needsMore
    ? `This tool needs more access to your ${title} account. Connect it again.`
    : error.failure.unsent
    ? `This tool needs your own ${title} account. Connect it.`
    : `Your ${title} account is no longer accepted. Connect it again.`;
  const url = baseUrl + connectPath(repo, slug, holder.id);
  return {
    kind: "error",
    error: `auth_required: ${message} Open ${url}`,
    elicitation: { url, message },
  };
}
