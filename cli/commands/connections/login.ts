import {
  discoverReply,
  startReply,
  type View,
  viewReply,
} from "../../../src/connections/replies.ts";
import { CurrantError, invalid, quote } from "../../../src/platform/errors.ts";
import { defineCommand, UsageError } from "../../command.ts";
import { type Api, API_FLAGS, openApi, poll } from "../../connections/api.ts";
import { CREDENTIAL_FLAGS, readCredential } from "../../connections/credential.ts";
import { report, reportDiscovery, reportFailure } from "../../connections/reports.ts";
import { inert } from "../../terminal.ts";

/** As long as the server honours the URL. */
const WAIT_SECONDS = 600;

/** A second `oauth/start` replaces a registration whose last request had no callback. */
const RETRY_ADVICE = "If the page reported an unknown client, run this command again.";

const viewOf = (api: Api): Promise<View> => api.ask(viewReply, "GET", "");

function secondsIn(typed = String(WAIT_SECONDS)): number {
  if (/^[1-9]\d*$/.test(typed)) return Number(typed);
  throw new UsageError(`--timeout takes a number of seconds, not ${quote(typed)}.`);
}

async function authorize(api: Api, before: View, seconds: number): Promise<void> {
  // A client that is already there may have been set by hand, where discovery finds nothing.
  if (!before.oauth_client) {
    const { requires_auth, issuer, message } = await api.ask(
      discoverReply,
      "POST",
      "/oauth/discover",
    );
    if (!requires_auth && before.auth_kind !== "oauth") {
      return console.error(`${before.slug} asks for no authorization.`);
    }
    if (message) throw invalid(inert(message), { error_code: "config_error" });
    if (issuer) console.error(inert(`${before.slug} is authorized by ${issuer}.`));
  }
  const started = await api.ask(startReply, "POST", "/oauth/start");
  if ("connected" in started) return;
  console.error(`Open this address in a browser:\n\n  ${inert(started.auth_url)}\n\nWaiting…`);
  const granted = await poll(async () => {
    const { oauth_connected, oauth_grant_id } = await viewOf(api);
    return (oauth_connected && oauth_grant_id !== before.oauth_grant_id) || undefined;
  }, Date.now() + seconds * 1000);
  if (!granted) {
    const message = `Access was not granted within ${seconds} s. ${RETRY_ADVICE}`;
    throw invalid(message, { error_code: "auth_expired" });
  }
}

export default defineCommand({
  usage: "SLUG",
  flags: {
    timeout: { value: "SECONDS", help: `How long to wait for the browser (${WAIT_SECONDS})` },
    ...CREDENTIAL_FLAGS,
    ...API_FLAGS,
  },
  async run([slug], flags) {
    const [api, seconds] = [await openApi(flags, slug), secondsIn(flags.timeout)];
    const credential = await readCredential(flags);
    const before = await viewOf(api);
    try {
      if (credential) {
        // A new key goes where the old one went, unless --header says otherwise.
        const static_auth = credential.static_auth ?? before.static_auth;
        await api.send("PUT", "/credential", { ...credential, static_auth });
        if (before.auth_kind === "oauth") await api.send("PATCH", "", { auth_kind: "static" });
      } else await authorize(api, before, seconds);
    } catch (error) {
      const error_code = error instanceof CurrantError && error.details?.error_code;
      if (typeof error_code !== "string") throw error;
      return reportFailure(flags.json, slug, { error_code, error: (error as Error).message });
    }
    if (before.enabled) return reportDiscovery(api, slug, flags.json);
    return report(flags.json, await viewOf(api), [`Logged in. ${slug} is still disabled.`]);
  },
});
