import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { CONNECTIONS } from "../../../support/connections.ts";
import { until } from "../../../support/currant.ts";
import { consent, startOAuthRemote } from "../../../support/oauth-remote.ts";
import { eventResponse, startStandIn, textResult } from "../../../support/remotes.ts";
import { inTurns, post, refusalOf, tally, times } from "../harness/moves.ts";
import { SECOND } from "../harness/trial.ts";

/** Connects to a remote whose tool does `answer(n, seen)`. Gives a call, for its error or nothing. */
function proxy(shop, slug, answer, settings) {
  return shop.once(slug, async () => {
    const remote = shop.own(startStandIn((seen) => {
      if (seen.message?.method === "tools/call") {
        return answer(seen.message.params.arguments.n, seen);
      }
    }));
    await shop.connect(slug, remote, settings);
    return async (n) => (await shop.invoke(`${slug}__echo`, { n })).error;
  });
}

const calling = (slug, answer) => ({
  prepare: (shop) => proxy(shop, slug, answer),
  attempt: (_, n, call) => call(n),
});

const answerAfter = (ms) => sleep(ms, textResult("ok"));

function replyOfSize(id, bytes) {
  const reply = (text) => JSON.stringify({ jsonrpc: "2.0", id, result: textResult(text) });
  return reply("x".repeat(bytes - reply("").length));
}

/** A connection with `slots`, whose remote holds every call until `release()`. */
async function gated(shop, slots) {
  const gate = Promise.withResolvers();
  let held = 0;
  const answer = () => (held++, gate.promise.then(() => textResult("ok")));
  const call = await proxy(shop, "gated", answer, { max_concurrent_calls: slots });
  return { call, held: () => held, release: gate.resolve };
}

async function withItsSlotTaken(shop) {
  const connection = await gated(shop, 1);
  connection.call().catch(() => {});
  await until(connection.held);
  return connection;
}

/** Connects to a remote that sets `cookies` at `initialize`. */
async function countReturnedCookies(shop, cookies) {
  const headers = [["mcp-session-id", "s"], ...cookies.map((cookie) => ["set-cookie", cookie])];
  const result = { protocolVersion: "2025-11-25", capabilities: { tools: {} } };
  const remote = shop.own(startStandIn(({ message }) => {
    if (message?.method !== "initialize") return;
    return Response.json({ jsonrpc: "2.0", id: message.id, result }, { headers });
  }, { era: "older" }));
  await shop.connect(`cookies${remote.port}`, remote);
  const header = remote.received("tools/list")[0].headers.get("cookie");
  return { reached: header?.split(";").length ?? 0 };
}

/** Starts `count` sign-ins, and ends the first after `meanwhile`. */
const signingIn = (count, meanwhile = () => {}) => ({
  prepare: (shop, n) =>
    shop.save(`vault${n}`, shop.own(startOAuthRemote()), { auth_kind: "oauth" }),
  async attempt(shop, n, connection) {
    const [first] = await inTurns(count(n), () => connection.ok("POST", "/oauth/start"), 1);
    const { pathname, search } = await consent(first.auth_url);
    meanwhile(shop, n);
    const refusal = refusalOf(await shop.request("GET", pathname + search, undefined, null));
    if (!refusal) await connection.hasTools(2);
    return refusal;
  },
});

export default {
  "A reply, or one event of a stream": [{
    ...{ limit: "8 MiB", past: /^protocol_error.*8388608 bytes/, megabytes: 200 },
    ...calling("reply", (n, { message }) =>
      new Response(replyOfSize(message.id, n), {
        headers: { "content-type": "application/json" },
      })),
  }, {
    ...{ limit: "8 MiB", of: "an event", past: /^protocol_error.*8388608 bytes/, megabytes: 200 },
    ...calling(
      "event",
      (n, { message }) =>
        eventResponse([`data: ${replyOfSize(message.id, n - "data: \n".length)}\n\n`]),
    ),
  }],
  "A tool call": [{
    ...{ limit: "30 s", margin: 2 * SECOND, past: /^transient_error.*30000 ms/, waits: true },
    ...calling("late", answerAfter),
  }, {
    limit: "1 hour",
    past: /call_timeout_ms.*3600000/,
    attempt: (shop, call_timeout_ms) =>
      post(shop, CONNECTIONS, {
        ...{ url: shop.endpoint, slug: `t${call_timeout_ms}` },
        refresh_policy: { call_timeout_ms },
      }),
  }],
  "Cookies of a session": [{
    limit: "50",
    measure: (shop, n) => countReturnedCookies(shop, times(n, (index) => `c${index}=1`)),
  }, {
    limit: "4 KiB",
    past: /ignored/,
    writes: true,
    async attempt(shop, n) {
      const { reached } = await countReturnedCookies(shop, ["c=".padEnd(n, "x")]);
      return reached === 0 ? "The cookie is ignored" : undefined;
    },
  }],
  "Calls at once": [{
    limit: "None",
    value: 4,
    prepare: (shop, n) => gated(shop, n - 1),
    async measure(shop, n, { call, held, release }) {
      const calls = times(n, call);
      await until(() => held() >= n - 1);
      // One call too many would reach the remote sooner than this does.
      await shop.connection("gated").test();
      const reached = held();
      release();
      assert.equal(tally(await Promise.all(calls)).reached, n);
      return { reached };
    },
  }],
  "Calls that wait for their turn": [{
    limit: "1,000",
    past: /is busy/,
    slow: true,
    seconds: 15,
    prepare: withItsSlotTaken,
    async measure(_, n, { call, release }) {
      const calls = times(n, call);
      await Promise.race(calls).then(release);
      return tally(await Promise.all(calls));
    },
  }, {
    limit: "10 s",
    margin: 2 * SECOND,
    past: /is busy/,
    waits: true,
    prepare: withItsSlotTaken,
    attempt: (_, n, { call, release }) => (setTimeout(release, n), call()),
  }],
  "Connections that one call passes through": [{
    limit: "8",
    past: /passed through 8 connections/,
    prepare: (shop) =>
      shop.once("chain", async () => {
        let remote = shop.own(startStandIn());
        for (let hop = 1; hop <= 9; hop++) {
          await shop.connect(`h${hop}`, remote);
          remote = {
            url: await shop.server(`h${hop}`, { public: true, connections: [`h${hop}`] }),
          };
        }
      }),
    attempt: async (shop, n) => (await shop.call(`h${n}`, ...await shop.toolNames(`h${n}`))).error,
  }],
  "Redirects": [{
    ...{ limit: "5", past: /^config_error.*more than 5 times/ },
    ...calling("moved", (n, { path }) => {
      const followed = Number(path.split("/")[2] ?? 0);
      const headers = { location: `/mcp/${followed + 1}` };
      return followed < n ? new Response(null, { status: 307, headers }) : textResult("ok");
    }),
  }],
  "A remote's `Retry-After`": [{
    limit: "1 hour",
    prepare: (shop) =>
      proxy(
        shop,
        "weary",
        (ms) =>
          new Response(null, { status: 429, headers: { "retry-after": Math.ceil(ms / SECOND) } }),
      ),
    async measure(_, n, call) {
      const refusal = await call(n);
      return { reached: /Try again in (\d+) s/.exec(refusal)?.[1] * SECOND, refusal };
    },
  }],
  "Open OAuth sign-ins": [
    { limit: "10", past: /^400.*expired/s, ...signingIn(Number) },
    {
      ...{ limit: "10 minutes", margin: 5 * SECOND, past: /^400.*expired/s, clock: true },
      ...signingIn(() => 1, (shop, n) => shop.skip(n)),
    },
  ],
};
