import type { Shown, View as ConnectionView } from "../../../connections/replies.ts";
import { path } from "../api.ts";
import { Badge, type Tone } from "../components/status.ts";
import { ui, type View } from "../view.ts";

export interface Connection extends ConnectionView {
  static_auth: ConnectionView["static_auth"] & { header_name?: string; env_name?: string };
  state: { refresh?: string; listening?: string } | null;
  invalid?: undefined;
}

export type InvalidConnection = Exclude<Shown, ConnectionView>;

/** What each part of a connection's page is given. */
export interface ConnectionProps {
  repo: string;
  connection: Connection;
  /** The connection's address in the API. */
  url: string;
  reload(): void;
}

export const AUTH_KINDS = { none: "None", static: "API key", oauth: "OAuth" };

export function connectionUrl(repo: string, slug: string): string {
  return path`/api/mcp-connections/${repo}/${slug}`;
}

export function describeAddress({ url, command }: Connection): string {
  return url ?? `The command ${command}`;
}

export function lacksCredential(
  { auth_kind, credential_set, oauth_connected }: Connection,
): boolean {
  return auth_kind === "static" ? !credential_set : auth_kind === "oauth" && !oauth_connected;
}

function standingOf(connection: Connection | InvalidConnection): [Tone, string] {
  if (connection.invalid) return ["bad", "Invalid"];
  if (!connection.enabled) return ["neutral", "Disabled"];
  if (lacksCredential(connection)) {
    return ["warn", connection.auth_kind === "oauth" ? "Needs sign-in" : "Needs a key"];
  }
  const { status } = connection.health;
  if (status === "unknown") return ["neutral", "Not checked"];
  if (status === "healthy" && connection.pending_count > 0) return ["warn", "Needs approval"];
  return status === "healthy" ? ["good", "Healthy"] : ["bad", "Degraded"];
}

export function Standing({ connection }: { connection: Connection | InvalidConnection }): View {
  const [tone, text] = standingOf(connection);
  return ui`<${Badge} tone=${tone}>${text}<//>`;
}
