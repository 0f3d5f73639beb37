/** What `serve` prints about the entries of its client files. */
import type { View } from "../../src/connections/replies.ts";
import type { SyncedEntry, SyncReport } from "../../src/connections/import/sync.ts";
import type { Currant } from "../server/currant.ts";
import { table } from "../terminal.ts";
import { GATEWAY_SLUG } from "./gateway-server.ts";

export interface GatewayReport extends SyncReport {
  /** Whether the files created the `gateway` server. */
  isManaged: boolean;
  /** The connections whose discovery is still running. */
  pendingSlugs: string[];
}

function describeState(
  { slug, enabled, transport, tool_count, health }: View,
  isPending: boolean,
): [state: string, detail: string] {
  if (!enabled) return ["disabled", ""];
  if (health.status !== "degraded") {
    return isPending && tool_count === 0
      ? ["starting", "`currant connections list` shows when it is ready."]
      : ["ready", `${tool_count} ${tool_count === 1 ? "tool" : "tools"}.`];
  }
  return health.error_code === "auth_expired" && transport === "http"
    ? ["needs login", `Run \`currant connections login ${slug}\`, or check its headers.`]
    : ["failed", `${health.error} (${health.error_code})`];
}

export async function describeEntries(
  { connections }: Currant,
  repo: string,
  { entries, deletedSlugs, isManaged, pendingSlugs }: GatewayReport,
): Promise<string> {
  async function buildRow({ name, slug, reason, notes }: SyncedEntry): Promise<string[]> {
    if (reason !== undefined) return [slug ?? name, "skipped", reason];
    const view = await connections.show(repo, slug!);
    if ("invalid" in view) return [view.slug, "failed", view.error];
    const [state, detail] = describeState(view, pendingSlugs.includes(view.slug));
    return [view.slug, state, [detail, ...notes].join(" ").trim()];
  }
  const rows = [
    ...await Promise.all(entries.map(buildRow)),
    ...deletedSlugs.map((slug) => [slug, "deleted", "Its entry was removed."]),
  ];
  const heading = isManaged
    ? `Entries of the server ${GATEWAY_SLUG}:`
    : `A server ${GATEWAY_SLUG} exists, and no file created it, so it is left as it is. ` +
      "To serve these entries, list them in its `connections`, or delete it:";
  return `${heading}\n${rows.length > 0 ? table(rows, "  ") : "  None."}`;
}
