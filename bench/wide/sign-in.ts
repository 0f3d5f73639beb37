/** Our authorization server, where one person has let in very many clients. */
import { scratchFolder } from "../harness/folders.ts";
import { authorizePath, Browser, registerClient, type Tokens } from "../targets/currant-sign-in.ts";
import { asAdmin, expose, REPO, startCurrant } from "../targets/currant.ts";
import { holding, inBulk, request } from "./clients.ts";
import type { Area } from "./stopwatch.ts";

export const signIn: Area = {
  unit: "grants of one user",
  sizes: [30, 300, 3000],
  async run(size, stopwatch): Promise<void> {
    await using currant = await startCurrant(scratchFolder());
    const { url } = await expose(currant, { server: {}, group: "staff", permissions: [] });
    const [watch, browser] = [stopwatch.watching(currant), new Browser(currant)];
    await browser.setPassword();
    await browser.logIn();
    const client_id = await registerClient(currant);
    const authorize = authorizePath(client_id, url);
    await inBulk(size, async () => browser.redeem(client_id, await browser.allow(authorize)));

    const grants = `/api/grants/${REPO}`;
    await watch.often("GET grants", () => holding(size, "", asAdmin(currant, "GET", grants)));
    await watch.pages({
      "resource metadata": `/.well-known/oauth-protected-resource${new URL(url).pathname}`,
      "server metadata": "/.well-known/oauth-authorization-server",
      "jwks.json": "/.well-known/jwks.json",
    });
    await watch.often("POST /register", () => registerClient(currant));
    const callbacks: string[] = [];
    await watch.often(
      "GET and POST /authorize",
      async () => callbacks.push(await browser.allow(authorize)),
    );
    const tokens: Tokens[] = [];
    await watch.often(
      "POST /token, a code",
      async (run) => tokens.push(await browser.redeem(client_id, callbacks[run])),
    );
    const post = (path: string, form: object): Promise<string> =>
      browser.visit(path, { client_id, ...form });
    await watch.often("POST /token, a refresh", async (run) => {
      const { refresh_token } = tokens[run];
      tokens[run] = JSON.parse(
        await post("/token", { grant_type: "refresh_token", refresh_token }),
      );
    });
    await watch.often("a token's first request", (run) => {
      const headers = { Authorization: `Bearer ${tokens[run].access_token}` };
      return request({ url, headers }, "tools/list");
    });
    await watch.often(
      "POST /revoke",
      (run) => post("/revoke", { token: tokens[run].refresh_token }),
    );
    await watch.often("GET /account", () => browser.visit(`/account/${REPO}`));
    const ids = (await asAdmin<{ id: string }[]>(currant, "GET", grants)).map(({ id }) => id);
    await watch.often(
      "POST /account/revoke",
      () => browser.submit("/account/revoke", { grant: ids.pop()! }),
    );
    await watch.often("DELETE a grant", () => asAdmin(currant, "DELETE", `${grants}/${ids.pop()}`));
    await holding(ids.length, "", asAdmin(currant, "GET", grants));
    await watch.often(
      "rotate the signing key",
      () => asAdmin(currant, "POST", "/api/signing-keys/rotate"),
    );
    await watch.once("POST /logout", () => browser.submit("/logout"));
    await watch.once("POST /login", () => browser.logIn());
    await watch.once("PUT password, which ends them all", () => browser.setPassword());
    await holding(0, "", asAdmin(currant, "GET", grants));
  },
};
