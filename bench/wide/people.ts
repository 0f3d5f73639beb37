/** Users, their keys and remote accounts, and the audit log that adding them leaves. */
import { startUpstream } from "../gateway/upstream.ts";
import { scratchFolder } from "../harness/folders.ts";
import type { Server } from "../harness/server.ts";
import { CONNECTIONS, startConnecting } from "../targets/currant-gateway.ts";
import { asAdmin, REPO } from "../targets/currant.ts";
import { authorized, command, holding, inBulk } from "./clients.ts";
import type { Area, Stopwatch } from "./stopwatch.ts";

const [USERS, KEYS] = [`/api/users/${REPO}`, `/api/keys/${REPO}`];

/** `tokens` holds each user's key. */
async function accounts(currant: Server, tokens: string[], watch: Stopwatch): Promise<void> {
  await using upstream = await startUpstream();
  await asAdmin(currant, "POST", CONNECTIONS, {
    slug: "crm",
    url: `${upstream.origin}/mcp`,
    identity: "user",
  });
  async function own(user: number, method: string, rest: string, body?: string): Promise<void> {
    const init = { method, body, headers: { Authorization: `Bearer ${tokens[user]}` } };
    await (await authorized(currant, `/api/accounts/${REPO}/crm${rest}`, init)).text();
  }
  const connect = (user: number): Promise<void> =>
    own(user, "PUT", "/credential", JSON.stringify({ value: `key-${user}` }));
  await watch.once("each connects an account", () => inBulk(tokens.length, connect));
  const listed = `${CONNECTIONS}/crm/accounts`;
  await watch.often(
    "GET a connection's accounts",
    () => holding(tokens.length, "accounts", asAdmin(currant, "GET", listed)),
  );
  await watch.command("connections accounts", "crm");
  await watch.often("DELETE and PUT one's account", async (run) => {
    await own(run, "DELETE", "");
    await connect(run);
  });
  await watch.often(
    "DELETE a user's account",
    (run) => asAdmin(currant, "DELETE", `${listed}/user-${run}`),
  );
}

async function onServer(currant: Server, size: number, watch: Stopwatch): Promise<void> {
  const addUser = (id: string): Promise<unknown> =>
    asAdmin(currant, "POST", USERS, { id, email: `${id}@example.com` });
  const addKey = (user: string): Promise<{ id: string; token: string }> =>
    asAdmin(currant, "POST", KEYS, { user });
  const tokens: string[] = [];
  await watch.once("add them all", () =>
    inBulk(size, async (n) => {
      await addUser(`user-${n}`);
      tokens[n] = (await addKey(`user-${n}`)).token;
    }));
  await watch.often("GET users", () => holding(size, "", asAdmin(currant, "GET", USERS)));
  await watch.often("GET keys", () => holding(size, "", asAdmin(currant, "GET", KEYS)));
  await watch.often("POST users", (run) => addUser(`late-${run}`));
  await watch.often(
    "POST and DELETE keys",
    async () => asAdmin(currant, "DELETE", `${KEYS}/${(await addKey("user-0")).id}`),
  );
  await accounts(currant, tokens, watch);
  await watch.pages({
    "explain": `/api/access/${REPO}/explain?user=user-0&operation=read` +
      "&workspace=raisin:access_control&path=/users",
    "audit": `/api/audit/${REPO}`,
    "audit, no match": `/api/audit/${REPO}?user=nobody`,
    "audit, of no repository": "/api/audit",
  });
  await watch.command("audit");
  await watch.command("users list");
  await watch.command("users add", "newcomer");
  await watch.command("users password", "user-0");
  await watch.command("token", "user-0");
}

export const people: Area = {
  unit: "users, each with a key and an account",
  sizes: [100, 1000, 10_000],
  async run(size, stopwatch): Promise<void> {
    const data = scratchFolder();
    {
      await using currant = await startConnecting(data);
      await onServer(currant, size, stopwatch.watching(currant));
    }
    for (const words of ["key rotate", "token --admin"]) {
      await stopwatch.once(`currant ${words}`, () => command(...words.split(" "), "--data", data));
    }
  },
};
