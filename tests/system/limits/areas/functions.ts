import assert from "node:assert/strict";
import { until } from "../../../support/currant.ts";
import { serveLocally } from "../../../support/sign-in.ts";
import { collectEvents, modernFetch } from "../../../support/streams.ts";
import { define, filler, metric, seed, tally, times } from "../harness/moves.ts";
import { KIB, MIB, MINUTE, SECOND } from "../harness/trial.ts";

const CALLS_PER_CALLER = 256;
const FOREVER = { resource_limits: { timeout_ms: 60 * MINUTE } };
const ONLINE = { network_policy: { http_enabled: true, allowed_urls: ["http://127.0.0.1:*/**"] } };
const SLEEP = "return new Promise((wake) => setTimeout(wake, n))";
const WAIT = "raisin.http.fetch(url)";
const ALLOCATE_AND_WAIT = `const bytes = new Uint8Array(2e7); ${WAIT}`;
const ALLOCATE = "return new Uint8Array(n).fill(1).length";

const handler = (body) => `export function handler({ n, url }) { ${body} }`;

/** The parts of a trial that runs `body` with `n`, as the function `name`. */
const running = (name, body, properties) => ({
  megabytes: 300,
  prepare: (shop) => define(shop, name, handler(body), properties),
  attempt: async (_, n, call) => (await call({ n })).error,
});

/** The same, for a function that counts the children which `make(shop, folder, n)` has made. */
const listingChildren = (make) => ({
  slow: true,
  async prepare(shop, n) {
    await make(shop, `c${n}`, n);
    return define(
      shop,
      "list",
      handler(`return raisin.nodes.getChildren("products", "/c" + n).length`),
    );
  },
  attempt: async (_, n, call) => (await call({ n })).error,
});

/** The reply's body, even that of a 429. Without `token`, the admin calls. */
async function invokeAs(shop, name, input, token) {
  return (await shop.request("POST", `/api/functions/shop/${name}/invoke`, { input }, token)).body;
}

/** A function that runs `body`, whose requests to `url` wait for `release`. */
async function defineGated(shop, name, body) {
  const gate = Promise.withResolvers();
  const gated = { requestCount: 0, release: gate.resolve };
  const { url } = shop.own(
    serveLocally(() => (gated.requestCount++, gate.promise.then(() => new Response()))),
  );
  shop.own({ [Symbol.dispose]: gate.resolve });
  await define(shop, name, handler(body), { ...FOREVER, ...ONLINE });
  return Object.assign(gated, { call: (token) => invokeAs(shop, name, { url }, token) });
}

/**
 * A trial of how many requests arrive before any is answered, when each of `userCount` users makes
 * `callCount` calls of `body`. A request stands for `unitsPerRequest` of the limit.
 */
const createConcurrencyTrial = (name, body, { userCount, callCount, unitsPerRequest = 1 }) => ({
  slow: true,
  seconds: 30,
  megabytes: 600,
  async prepare(shop) {
    const grants = [{ workspace: "functions", operations: ["execute"] }];
    const tokens = [];
    while (tokens.length < userCount) {
      tokens.push(await shop.userWith(`${name}-${tokens.length}`, grants));
    }
    return { tokens, gated: await defineGated(shop, name, body) };
  },
  async measure(shop, n, { tokens, gated }) {
    const replies = Promise.all(
      tokens.flatMap((token) => times(callCount, () => gated.call(token))),
    );
    const getReached = () => gated.requestCount * unitsPerRequest;
    await until(() => getReached() >= n - 1, "the requests to arrive", MINUTE);
    // A round trip through the server, in which a request past the limit would arrive too.
    await metric(shop, "currant_sandbox_queued_calls");
    const reached = getReached();
    gated.release();
    assert.deepEqual((await replies).filter((reply) => !("result" in reply)), []);
    return { reached };
  },
});

/** Uses up the caller's share of running calls, until `release` is called. */
async function occupy(shop) {
  const gated = await defineGated(shop, "hold", WAIT);
  const holding = Promise.allSettled(times(CALLS_PER_CALLER, () => gated.call()));
  await until(() => gated.requestCount === CALLS_PER_CALLER, "the share to be used", 2 * MINUTE);
  await define(shop, "quick", handler("return 1"));
  const getError = async () => {
    const { error, message } = await invokeAs(shop, "quick", {});
    return message ?? error;
  };
  return { getError, release: () => (gated.release(), holding) };
}

/** Gives a call whose check takes twice as long for each further character. */
async function defineBacktracking(shop) {
  const input_schema = { properties: { n: { pattern: "^(?:(a+)+b|a+)$" } } };
  const call = await define(shop, "check", handler("return 1"), { input_schema });
  async function timed(length) {
    const started = performance.now();
    const { error } = await call({ n: "a".repeat(length) });
    return { reached: performance.now() - started, refusal: error };
  }
  // These start the sandbox, and the thread for slow checks.
  for (const length of [1, 60]) await timed(length);
  return timed;
}

async function defineTool(shop, name, body) {
  await define(shop, name, handler(body));
  const url = await shop.server(name, { public: true, tools: [{ function: name, name }] });
  return (params, headers) =>
    modernFetch(url, null, "tools/call", { name, ...params }, { headers });
}

export default {
  "Time": [
    { limit: "30 s", past: /30000 ms/, margin: 3 * SECOND, waits: true, ...running("nap", SLEEP) },
    {
      ...{ limit: "5 minutes", past: /300000 ms/, margin: 3 * SECOND, waits: true },
      ...running("nap", SLEEP, FOREVER),
    },
  ],
  "Memory": [{
    ...{ limit: "128 MiB", past: /memory/, margin: 8 * MIB, slow: true },
    ...running("fill", ALLOCATE),
  }, {
    ...{ limit: "512 MiB", past: /memory/, margin: 8 * MIB, slow: true },
    ...running("fill", ALLOCATE, { resource_limits: { max_memory_bytes: 1024 * MIB } }),
    megabytes: 750,
  }],
  "A result, a fetched body, or the arguments of one `raisin` call": [{
    ...{ limit: "4 MiB", of: "a result", past: /4194304|4 MiB/ },
    ...running("result", `return "x".repeat(n - 2)`),
  }, {
    ...{ limit: "4 MiB", of: "arguments", past: /4194304|4 MiB/ },
    ...running("argue", `raisin.mcp.progress(1, 1, "x".repeat(n - '[1,1,""]'.length))`),
  }, {
    ...{ limit: "4 MiB", of: "a fetched body", past: /4194304/, megabytes: 300 },
    prepare: (shop) =>
      define(shop, "fetch", handler("return raisin.http.fetch(url).body.length"), ONLINE),
    async attempt(_, n, call) {
      await using server = serveLocally(() => new Response("x".repeat(n)));
      return (await call({ url: `${server.url}/body` })).error;
    },
  }],
  "Nesting of a result": [{
    ...{ limit: "64 levels", past: /64 levels/ },
    ...running("nest", `return JSON.parse("[".repeat(n) + "]".repeat(n))`),
  }],
  "The log of one call": [{
    ...{ limit: "10,000 entries", past: /10,?000/, seconds: 30 },
    ...running("entries", `while (n--) console.log("x")`),
  }, {
    ...{ limit: "1,048,576 characters", past: /1,?048,?576/ },
    ...running("log", `console.log("x".repeat(n))`),
  }],
  "Functions calling functions": [{
    ...{ limit: "8 deep", past: /8 calls deep/ },
    ...running("descend", `return n > 1 && raisin.functions.call("/descend", { n: n - 1 })`),
  }],
  "Running calls": [
    { limit: "256", ...createConcurrencyTrial("share", WAIT, { userCount: 1, callCount: 257 }) },
    {
      limit: "1,024",
      ...createConcurrencyTrial("total", WAIT, { userCount: 5, callCount: 205 }),
      seconds: 90,
      megabytes: 1500,
    },
  ],
  "Memory that running calls reserve": [
    ["512 MiB", 1],
    ["1,024 MiB", 3],
  ].map(([limit, userCount]) => ({
    limit,
    ...createConcurrencyTrial(`reserve${userCount}`, ALLOCATE_AND_WAIT, {
      userCount,
      callCount: 5,
      unitsPerRequest: 128 * MIB,
    }),
  })),
  "`fetch` and `callAsync` operations of one call": [{
    limit: "64",
    ...createConcurrencyTrial(
      "overlap",
      "return Promise.all(Array.from({ length: 65 }, async () => (await fetch(url)).status))",
      { userCount: 1, callCount: 1 },
    ),
  }],
  "Calls of one caller that wait to run": [{
    limit: "1,000",
    past: /1000 of your requests already wait/,
    slow: true,
    megabytes: 300,
    prepare: occupy,
    async measure(shop, n, { getError, release }) {
      const errors = times(n, getError);
      await Promise.race(errors);
      assert.equal(await metric(shop, "currant_sandbox_queued_calls"), n - 1);
      await release();
      return tally(await Promise.all(errors));
    },
  }, {
    limit: "30 s",
    margin: 3 * SECOND,
    past: /waited 30000 ms for a function call slot/,
    waits: true,
    prepare: occupy,
    attempt(_, n, { getError, release }) {
      setTimeout(release, n);
      return getError();
    },
  }],
  "`raisin.nodes.getChildren`": [
    {
      limit: "10,000 nodes",
      past: /over 10000 children/,
      megabytes: 250,
      ...listingChildren(seed),
    },
    {
      ...{ limit: "32 MiB", past: /over 32 MiB/, margin: 8 * KIB, megabytes: 600 },
      ...listingChildren((shop, folder, n) => seed(shop, folder, 16, filler(n / 16))),
    },
  ],
  "A schema check": [{
    limit: "250 ms",
    margin: 100,
    past: /took over 250 ms/,
    slow: true,
    prepare: defineBacktracking,
    async measure(_shop, _n, timed) {
      const outcomes = [];
      for (let length = 15; !outcomes.at(-1)?.refusal; length++) outcomes.push(await timed(length));
      assert.ok(outcomes.at(-2).reached > 60, "A check of half the length passes");
      return outcomes.at(-1);
    },
  }, {
    limit: "5 s",
    margin: SECOND,
    past: /Too many slow schema checks/,
    slow: true,
    prepare: defineBacktracking,
    async measure(_shop, _n, timed) {
      const outcomes = await Promise.all(times(30, () => timed(60)));
      return outcomes.find(({ refusal }) => !refusal.includes("took over"));
    },
  }],
  "A tool's name": [{
    limit: "128 characters",
    past: /128/,
    async prepare(shop, n) {
      await define(shop, "named", handler("return 1"));
      await shop.server(`named${n}`, { tools: [{ function: "named", name: "t".repeat(n) }] });
    },
    async attempt(shop, n) {
      const { body } = await shop.rpc(`named${n}`, "tools/call", { name: "t".repeat(n) });
      return body.error?.message;
    },
  }],
  "Progress reports of one call": [{
    limit: "100 a second",
    slow: true,
    prepare: (shop) =>
      defineTool(shop, "report", "for (let at = 1; at <= n; at++) raisin.mcp.progress(at, n)"),
    async measure(_, n, call) {
      const stream = collectEvents(await call({ arguments: { n }, _meta: { progressToken: 1 } }));
      await until(() => stream.ended);
      return { reached: stream.named("progress").length };
    },
  }],
  "A `requestState`": [{
    limit: "1 hour",
    margin: 5 * SECOND,
    past: /requestState has expired/,
    clock: true,
    prepare: (shop) =>
      shop.once("ask", () =>
        defineTool(
          shop,
          "ask",
          `return raisin.mcp.result({ resultType: "input_required", requestState: "s" })`,
        )),
    async attempt(shop, n, call) {
      const send = async (params) => (await call(params, { accept: "application/json" })).json();
      const { result: { requestState } } = await send({});
      assert.ok(requestState);
      shop.skip(n);
      return (await send({ requestState })).error?.message;
    },
  }],
};
