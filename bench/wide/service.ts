/** Repositories, and the routes and commands that no size should matter to. */
import { join } from "node:path";
import { scratchFolder } from "../harness/folders.ts";
import type { Server } from "../harness/server.ts";
import { CONNECTIONS } from "../targets/currant-gateway.ts";
import {
  ADMIN_TOKEN,
  asAdmin,
  configured,
  expose,
  REPO,
  startCurrant,
} from "../targets/currant.ts";
import { authorized, holding, inBulk } from "./clients.ts";
import type { Area, Stopwatch } from "./stopwatch.ts";

const [REPOSITORIES, SESSION] = ["/api/repositories", "/api/console/session"];
const CONSOLE_LINK = /"(\/console\/-\/(?!login)[^"]+|\.\.?\/[^"]+\.ts)"/g;

/** Every file that a browser can reach from the console's page, each fetched once. */
async function loadConsole(currant: Server): Promise<Map<string, string>> {
  const etags = new Map<string, string>();
  async function load({ pathname, href }: URL): Promise<void> {
    if (etags.has(pathname)) return;
    etags.set(pathname, "");
    const response = await authorized(currant, pathname);
    etags.set(pathname, response.headers.get("etag")!);
    const links = (await response.text()).matchAll(CONSOLE_LINK);
    await Promise.all(links.map(([, link]) => load(new URL(link, href))));
  }
  await load(new URL("/console", currant.origin));
  if (!etags.has("/console/-/lib/preact")) throw new Error("Its imports were not followed.");
  return etags;
}

async function consoleFiles(currant: Server, watch: Stopwatch): Promise<void> {
  let etags = new Map<string, string>();
  await watch.once("GET the console's assets, first time", async () => {
    etags = await loadConsole(currant);
  });
  await watch.often("GET the console's assets", () => loadConsole(currant));
  await watch.often(
    "GET the console's assets, unchanged",
    () =>
      Promise.all(
        etags.entries().map(async ([path, etag]) => {
          const { status } = await fetch(currant.origin + path, {
            headers: { "if-none-match": etag },
          });
          if (status !== 304) throw new Error(`${path} gave ${status}.`);
        }),
      ),
  );
}

/** The stream on which a client of a 2025 revision hears of changes. */
async function sessionStream(currant: Server, watch: Stopwatch): Promise<void> {
  const server = { data: { workspaces: ["mcp"], operations: ["get_node"] } };
  const ann = await expose(currant, { server, group: "staff", permissions: [] });
  const headers = {
    ...ann.headers,
    "Accept": "text/event-stream",
    "MCP-Protocol-Version": "2025-11-25",
  };
  await watch.often("open an MCP GET stream", async () => {
    const response = await authorized(currant, new URL(ann.url).pathname, { headers });
    await response.body!.cancel();
    if (!response.headers.get("content-type")?.startsWith(headers.Accept)) {
      throw new Error("It is no stream.");
    }
  });
}

/** On a server of its own, as only one with an https address has the document. */
async function clientMetadata(stopwatch: Stopwatch): Promise<void> {
  const settings = configured('[server]\nbase_url = "https://currant.example"');
  await using currant = await startCurrant(scratchFolder(), ...settings);
  await stopwatch.watching(currant).pages({
    "client-metadata.json": `${CONNECTIONS}/oauth/client-metadata.json`,
  });
}

export const service: Area = {
  unit: "repositories",
  sizes: [10, 100, 1000],
  async run(size, stopwatch): Promise<void> {
    await using currant = await startCurrant(scratchFolder());
    const watch = stopwatch.watching(currant);
    const add = (repo_id: string): Promise<unknown> =>
      asAdmin(currant, "POST", REPOSITORIES, { repo_id });
    await inBulk(size - 1, (n) => add(`repo-${n}`));
    await watch.often(
      "GET repositories",
      () => holding(size, "", asAdmin(currant, "GET", REPOSITORIES)),
    );
    await watch.often("POST repositories", (run) => add(`late-${run}`));
    await watch.often(
      "PUT a workspace",
      (run) => asAdmin(currant, "PUT", `/api/workspaces/${REPO}/new-${run}`, {}),
    );
    await watch.often("POST, GET and DELETE a console session", async () => {
      const body = JSON.stringify({ admin_token: ADMIN_TOKEN });
      const opened = await authorized(currant, SESSION, { method: "POST", body });
      const { proof } = await opened.json();
      const headers = {
        cookie: opened.headers.getSetCookie()[0].split(";")[0],
        "x-console-proof": proof,
      };
      const { signed_in } = await (await authorized(currant, SESSION, { headers })).json();
      if (!signed_in) throw new Error("The session is not open.");
      await (await authorized(currant, SESSION, { method: "DELETE", headers })).text();
    });
    await watch.pages({
      "workspaces": `/api/workspaces/${REPO}`,
      "node-types": `/api/node-types/${REPO}`,
      "/healthz": "/healthz",
      "/readyz": "/readyz",
      "openapi.json": "/api/openapi.json",
      "/console": "/console",
      "a chart": "/api/machines/connection",
    });
    await watch.often("GET /", async () => {
      const response = await fetch(currant.origin, { redirect: "manual" });
      await response.bytes();
      if (response.headers.get("location") !== "/console") throw new Error("It does not redirect.");
    });
    await consoleFiles(currant, watch);
    await sessionStream(currant, watch);
    await clientMetadata(stopwatch);
    await watch.once(
      "first picture of a chart",
      async () => (await authorized(currant, "/api/machines/connection/picture")).text(),
    );
    await stopwatch.command("init", join(scratchFolder(), "shop"));
    await stopwatch.command("machines");
    await stopwatch.command("machines --format svg", "connection");
    await stopwatch.command("--help");
  },
};
