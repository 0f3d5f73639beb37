/** Managing one connection among very many, each of which takes people's own accounts. */
import { join } from "node:path";
import { startUpstream } from "../gateway/upstream.ts";
import { scratchFolder } from "../harness/folders.ts";
import type { Server } from "../harness/server.ts";
import { usageWhenQuiet } from "../harness/usage.ts";
import { waitUntil } from "../harness/waiting.ts";
import { CONNECTIONS, startConnecting } from "../targets/currant-gateway.ts";
import { Browser } from "../targets/currant-sign-in.ts";
import { asAdmin, expose, REPO } from "../targets/currant.ts";
import { authorized, holding, inBulk } from "./clients.ts";
import type { Area, Stopwatch } from "./stopwatch.ts";

/** The remote is `currant`'s own server at `url`, and `browser` is logged in to it. */
async function authorizing(
  currant: Server,
  url: string,
  browser: Browser,
  watch: Stopwatch,
): Promise<void> {
  await asAdmin(currant, "POST", CONNECTIONS, { slug: "own", url, auth_kind: "oauth" });
  const oauth = <T>(method: string, route: string, body?: object): Promise<T> =>
    asAdmin(currant, method, `${CONNECTIONS}/own/oauth/${route}`, body);
  await watch.once("oauth/discover", () => oauth("POST", "discover"));
  let authorize = "";
  await watch.once("oauth/start", async () => {
    authorize = (await oauth<{ auth_url: string }>("POST", "start")).auth_url;
  });
  const callback = await browser.allow(authorize);
  await watch.once("oauth/callback", async () => {
    await browser.visit(callback);
    const view = await asAdmin<{ oauth_connected: boolean }>(currant, "GET", `${CONNECTIONS}/own`);
    if (!view.oauth_connected) throw new Error("It has no token.");
  });
  await watch.once("oauth/disconnect", () => oauth("POST", "disconnect"));
  await watch.often("PUT and DELETE oauth/client", async () => {
    await oauth("PUT", "client", { client_id: "by-hand" });
    await oauth("DELETE", "client");
  });
}

export const connections: Area = {
  unit: "connections",
  sizes: [10, 100, 1000],
  async run(size, stopwatch): Promise<void> {
    await using upstream = await startUpstream();
    await using currant = await startConnecting(scratchFolder());
    const watch = stopwatch.watching(currant);
    const admin = <T>(method: string, path: string, body?: object): Promise<T> =>
      asAdmin(currant, method, CONNECTIONS + path, body);
    const url = `${upstream.origin}/mcp`;
    const entries = Array.from({ length: size }, (_, n) => [`remote-${n}`, {
      url,
      headers: { Authorization: `Bearer key-${n}` },
    }]);
    const text = JSON.stringify({ mcpServers: Object.fromEntries(entries) });
    const file = join(scratchFolder(), "mcp.json");
    Deno.writeTextFileSync(file, text);

    await watch.command("connections import --dry-run", file);
    await watch.once(
      "POST import",
      () => holding(size, "entries", admin("POST", "/import", { text })),
    );
    await watch.once("their first discoveries", () =>
      waitUntil("each has tools", async () => {
        const listed = await admin<{ connections: { tool_count: number }[] }>("GET", "");
        return listed.connections.filter(({ tool_count }) => tool_count > 0).length === size;
      }));
    await watch.often("GET connections", () => holding(size, "connections", admin("GET", "")));
    await watch.often(
      "GET connections, 1 match",
      () => holding(1, "connections", admin("GET", `?q=remote-${size - 1}`)),
    );
    const { actors: [{ id }] } = await asAdmin<{ actors: { id: string }[] }>(
      currant,
      "GET",
      "/api/actors?kind=connection",
    );
    await watch.pages({
      "a connection": `${CONNECTIONS}/remote-0`,
      "actors": "/api/actors",
      "actors/counts": "/api/actors/counts",
      "an actor": `/api/actors/${encodeURIComponent(id)}`,
      "/metrics": "/metrics",
    });
    await watch.often(
      "open actors/events",
      async () => (await authorized(currant, "/api/actors/events")).body!.cancel(),
    );
    await watch.often(
      "PATCH a connection",
      (run) => admin("PATCH", "/remote-0", { title: `${run}` }),
    );
    await watch.often("PUT and DELETE credential", async () => {
      await admin("PUT", "/remote-0/credential", { value: "another" });
      await admin("DELETE", "/remote-0/credential");
    });
    await watch.command("connections list");
    await watch.command("connections add", "late", url);
    await watch.command("connections login --credential-stdin", "late");
    await watch.command("connections remove --force", "late");

    const ann = await expose(currant, { server: {}, group: "staff", permissions: [] });
    const browser = new Browser(currant);
    await browser.setPassword();
    await browser.logIn();
    await inBulk(size, (n) => admin("PATCH", `/remote-${n}`, { identity: "user" }));
    // Each of them is discovered again.
    await usageWhenQuiet(currant.pid);
    await watch.often("GET a user's accounts", async () => {
      const response = await authorized(currant, `/api/accounts/${REPO}`, { headers: ann.headers });
      await holding(size, "accounts", response.json());
    });
    await watch.often("GET /account, with remotes", () => browser.visit(`/account/${REPO}`));
    await watch.often("connect and disconnect by form", async () => {
      const slug = "remote-1";
      await browser.visit(`/account/${REPO}/connections/${slug}`);
      await browser.submit("/account/connect", { slug, origin: upstream.origin, key: "her own" });
      await browser.submit("/account/disconnect", { slug });
    });
    await authorizing(currant, ann.url, browser, watch);
  },
};
