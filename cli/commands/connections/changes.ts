import { type Changes, changesReply } from "../../../src/connections/replies.ts";
import { escapeInvisible } from "../../../src/console/app/invisible-characters.ts";
import { defineCommand } from "../../command.ts";
import { API_FLAGS, openApi } from "../../connections/api.ts";
import { report } from "../../connections/reports.ts";
import { inert, table } from "../../terminal.ts";

function formatName({ type, remote_name }: { type?: string; remote_name: string }): string {
  return type ? `${remote_name} (${type})` : remote_name;
}

function formatReview({ schema_hash, diff, ...held }: Changes["pending"][number]): string[] {
  const shown = (value: unknown): string => escapeInvisible(JSON.stringify(value));
  const lines = diff.flatMap(({ path, before, after }) => [
    `  ${shown(path)}`,
    ...before === undefined ? [] : [`  - ${shown(before)}`],
    ...after === undefined ? [] : [`  + ${shown(after)}`],
  ]);
  return [inert(`${formatName(held)} is held as ${schema_hash}`), ...lines, ""];
}

export default defineCommand({
  usage: "SLUG",
  flags: API_FLAGS,
  async run([slug], flags) {
    const reply = await (await openApi(flags, slug)).ask(changesReply, "GET", "/changes");
    const rows = reply.changes.map((change) => [change.at, change.kind, formatName(change)]);
    return report(flags.json, reply, [
      ...reply.pending.flatMap(formatReview),
      rows.length > 0 ? table([["WHEN", "WHAT", "NAME"], ...rows]) : "Nothing has changed.",
    ]);
  },
});
