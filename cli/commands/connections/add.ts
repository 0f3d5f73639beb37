import { defineCommand, UsageError } from "../../command.ts";
import { API_FLAGS, openApi } from "../../connections/api.ts";
import { CREDENTIAL_FLAGS, readCredential } from "../../connections/credential.ts";
import { report, reportDiscovery } from "../../connections/reports.ts";
import { namesIn } from "../../connections/tool-names.ts";

export default defineCommand({
  usage: "SLUG [ENDPOINT]",
  flags: {
    command: { value: "NAME", help: "Run this one of the server's [commands], over stdio" },
    "env-name": { value: "NAME", help: "Give the command its credential in this variable" },
    title: { value: "TEXT", help: "A name for people (the slug)" },
    oauth: { help: "It takes OAuth. Run `login` next" },
    ...CREDENTIAL_FLAGS,
    allow: { value: "TOOL,…", help: "Expose only these tools" },
    deny: { value: "TOOL,…", help: "Never expose these tools" },
    "per-user": { help: "Each caller connects an account of their own" },
    "shared-session": { help: "All callers use one session at a remote that keeps state" },
    pinned: { help: "Hold new and changed tools until they are approved" },
    listen: { help: "Hold a stream open, to hear of changes to its tools at once" },
    disabled: { help: "Save it, but do not connect" },
    ...API_FLAGS,
  },
  async run([slug, url], flags) {
    const { title, oauth, allow, deny, listen, disabled, json } = flags;
    const { command, "env-name": env_name } = flags;
    if (!url === !command) throw new UsageError("Give either ENDPOINT or --command NAME.");
    if (env_name && !command) throw new UsageError("--env-name needs --command.");
    const [all, api] = [await openApi(flags), await openApi(flags, slug)];
    const credential = await readCredential(flags);
    if (oauth && credential) throw new UsageError("Give either --oauth or a credential.");
    if (command && credential && (!env_name || flags.header)) {
      throw new UsageError("With --command, a credential needs --env-name and takes no --header.");
    }
    let view = await all.send("POST", "", {
      ...{ slug, title, url },
      ...command && { transport: "stdio", command },
      static_auth: env_name && { scheme: "env", env_name },
      // Until it has its credential, it must not dial and be refused.
      enabled: !disabled && !credential,
      auth_kind: oauth ? "oauth" : env_name ? "static" : "none",
      identity: flags["per-user"] ? "user" : "shared",
      session: flags["shared-session"] ? "shared" : "per_caller",
      tool_approval: flags.pinned ? "pinned" : "auto",
      tool_filter: { allow: namesIn(allow), deny: namesIn(deny) },
      refresh_policy: { notifications: listen },
    });
    if (credential) {
      await api.send("PUT", "/credential", credential).catch(async (error) => {
        await api.send("DELETE", "");
        throw error;
      });
      view = await api.send("PATCH", "", { enabled: !disabled });
    }
    if (oauth) {
      return report(json, view, [`Added ${slug}. Next: currant connections login ${slug}`]);
    }
    if (disabled) return report(json, view, [`Added ${slug}, disabled.`]);
    console.error(`Added ${slug}.`);
    return reportDiscovery(api, slug, json);
  },
});
