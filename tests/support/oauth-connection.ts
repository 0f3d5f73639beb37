import assert from "node:assert/strict";
import { REPO, startCurrant, until } from "./currant.ts";
import { consent, startOAuthRemote } from "./oauth-remote.ts";

export const CONNECTION = `/api/mcp-connections/${REPO}/vault`;
export const CALLBACK = `/api/mcp-connections/${REPO}/oauth/callback`;
export const MASTER_KEY = "ab".repeat(32);

/**
 * Currant with the connection `vault` to a protected remote, not yet authorized. `remote` and
 * `auth` are quirks, `connection` is laid over the create request, and `settings` is configuration.
 */
export async function startOAuthConnection(options = {}) {
  const remote = startOAuthRemote(options.remote, options.auth);
  const mcp_client = { allow_private_addresses: true, ...options.settings?.mcp_client };
  const currant = await startCurrant({ ...options.settings, mcp_client }, {
    masterKey: MASTER_KEY,
  });
  await currant.ok("POST", `/api/mcp-connections/${REPO}`, {
    ...{ slug: "vault", url: remote.url, enabled: true, auth_kind: "oauth" },
    ...options.connection,
  });

  const oauth = (name, body, method = "POST") =>
    currant.request(method, `${CONNECTION}/oauth/${name}`, body);
  const start = () => currant.ok("POST", `${CONNECTION}/oauth/start`);
  /** The browser's last step, which carries no credential. */
  const callback = (url) => currant.request("GET", url.pathname + url.search, undefined, null);
  const signIn = async () => callback(await consent((await start()).auth_url));
  const test = () => currant.ok("POST", `${CONNECTION}/test`);

  return {
    ...{ currant, remote, auth: remote.auth, oauth, start, callback, signIn, test },
    view: () => currant.ok("GET", CONNECTION),
    setClient: (client) => currant.ok("PUT", `${CONNECTION}/oauth/client`, client),
    /** Signs in, and waits for the proxies. */
    async connect() {
      const page = await signIn();
      assert.equal(page.status, 200, page.text);
      const found = async () => (await currant.ok("GET", `${CONNECTION}/tools`)).tools.length > 0;
      await until(found, "the tools to be discovered");
    },
    call: async (tool) =>
      (await currant.request("POST", `/api/functions/${REPO}/vault__${tool}/invoke`, { input: {} }))
        .body,
    async [Symbol.asyncDispose]() {
      await currant[Symbol.asyncDispose]();
      await remote[Symbol.asyncDispose]();
    },
  };
}
