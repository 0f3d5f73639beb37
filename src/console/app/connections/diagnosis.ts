import type { TestReport } from "../../../connections/replies.ts";
import type { FailureCode } from "../../../upstreams/errors.ts";
import { count, Notice, Time } from "../components/status.ts";
import { ui, type View } from "../view.ts";
import { type ConnectionProps, lacksCredential } from "./connection.ts";
import { SignInButton } from "./credentials.ts";

const EXPLANATIONS: Record<FailureCode, [headline: string, advice: string]> = {
  auth_expired: ["The remote does not accept the credential", "Sign in again, or replace the key."],
  rate_limited: [
    "The remote is limiting requests",
    "Currant waits as long as the remote asks, then tries again.",
  ],
  config_error: [
    "The address or a setting is wrong",
    "Check that the URL is the MCP endpoint, and that [mcp_client] in the configuration allows it.",
  ],
  protocol_error: [
    "The remote's reply cannot be used",
    "Check that the URL is an MCP server that speaks Streamable HTTP.",
  ],
  transient_error: [
    "The remote is down or cannot be reached",
    "Currant keeps trying, and recovers by itself once it is back.",
  ],
};

const STDIO_EXPLANATIONS: Partial<typeof EXPLANATIONS> = {
  config_error: [
    "The command cannot run",
    "Check its entry under [commands] in the configuration.",
  ],
  protocol_error: [
    "The process's output cannot be used",
    "Check that the command starts an MCP server that uses stdio.",
  ],
  transient_error: ["The process has failed or is not responding", "Currant keeps trying."],
};

function Failure(props: ConnectionProps): View {
  const { auth_kind, transport, health: { error_code, error, checked_at } } = props.connection;
  const [headline, advice] = (transport === "stdio" && STDIO_EXPLANATIONS[error_code!]) ||
    EXPLANATIONS[error_code!];
  const refused = error_code === "auth_expired";
  const unset = refused && auth_kind === "none";
  return ui`
    <${Notice} tone="bad" title=${unset ? "The remote wants a credential" : headline}
      actions=${refused && ui`<${SignInButton} ...${props} />`}>
      <p>${error}</p>
      <p>${unset ? "Sign in with OAuth, or set an API key." : advice}</p>
      <small><code>${error_code}</code>, checked <${Time} at=${checked_at} /></small>
    <//>`;
}

/** The one thing that stands between a connection and working, if anything does. */
export function Diagnosis(props: ConnectionProps & { tested: boolean }): View {
  const { connection, tested } = props;
  const { enabled, health, auth_kind } = connection;
  if (lacksCredential(connection) && (health.error_code ?? "auth_expired") === "auth_expired") {
    const title = auth_kind === "oauth" ? "Sign in to the remote server" : "Set the API key";
    return ui`<${Notice} tone="warn" title=${title} actions=${ui`<${SignInButton} ...${props} />`}>
      <p>${health.error ?? "Its tools cannot be listed or called until then."}</p><//>`;
  }
  if (health.error_code && (enabled || tested)) return ui`<${Failure} ...${props} />`;
  if (connection.listener_refused) {
    return ui`<${Notice} tone="warn" title="This cluster cannot listen for changes">
      <p>${connection.listener_refused}</p><//>`;
  }
  return !enabled &&
    ui`<${Notice} title="This connection is disabled">Its tools are neither refreshed nor callable.<//>`;
}

/** A test that fails needs no notice of its own: it becomes the connection's health. */
export function TestSuccess({ report }: { report: TestReport }): View {
  if (!report.reachable) return null;
  const { server_info, protocol_version, tool_count, permitted_tool_count } = report;
  const who = [server_info?.name, server_info?.version].filter((part) => typeof part === "string");
  const text = `${who.join(" ") || "It"} speaks MCP ${protocol_version} and offers ` +
    `${count(tool_count, "tool")}, of which the filter lets ${permitted_tool_count} through.`;
  return ui`<${Notice} tone="good" title="The remote answers">${text}<//>`;
}
