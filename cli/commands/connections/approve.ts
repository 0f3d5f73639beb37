import { defineCommand } from "../../command.ts";
import { API_FLAGS, openApi } from "../../connections/api.ts";
import { report } from "../../connections/reports.ts";
import { inert } from "../../terminal.ts";

export default defineCommand({
  usage: "SLUG NAME HASH",
  flags: API_FLAGS,
  async run([slug, name, schema_hash], flags) {
    const api = await openApi(flags, slug);
    const path = `/tools/${encodeURIComponent(name)}/approve`;
    const reply = await api.send("POST", path, { schema_hash });
    return report(flags.json, reply, [inert(`Approved ${name}.`)]);
  },
});
