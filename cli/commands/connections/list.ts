import { getAddress } from "../../../src/connections/definition.ts";
import { listReply, type View } from "../../../src/connections/replies.ts";
import { defineCommand } from "../../command.ts";
import { API_FLAGS, openApi } from "../../connections/api.ts";
import { diagnosis, report } from "../../connections/reports.ts";
import { inert, table } from "../../terminal.ts";

function authOf({ auth_kind, credential_set, oauth_connected }: View): string {
  if (auth_kind === "static" && !credential_set) return "static, not set";
  return auth_kind === "oauth" && !oauth_connected ? "oauth, not logged in" : auth_kind;
}

function rowOf(view: View): string[] {
  const status = view.enabled ? view.health.status : "disabled";
  return [
    view.slug,
    status,
    authOf(view),
    String(view.tool_count),
    getAddress(view),
  ];
}

export default defineCommand({
  flags: API_FLAGS,
  async run(_, flags) {
    const reply = await (await openApi(flags)).ask(listReply, "GET", "");
    const { connections } = reply;
    if (connections.length === 0) {
      return report(flags.json, reply, ["No connections. Add one with `currant connections add`."]);
    }
    const rows = connections.map((one) =>
      "invalid" in one ? [one.slug, "invalid", "", "", ""] : rowOf(one)
    );
    const faults = connections.flatMap((one) => {
      if ("invalid" in one) return inert(`${one.slug}: ${one.error}`);
      return [
        ...one.enabled && one.health.error_code ? [diagnosis(one.slug, one.health)] : [],
        ...one.listener_refused ? [inert(`${one.slug}: ${one.listener_refused}`)] : [],
      ];
    });
    return report(flags.json, reply, [
      table([["SLUG", "STATUS", "AUTH", "TOOLS", "URL"], ...rows]),
      ...faults.map((fault) => `\n${fault}`),
    ]);
  },
});
