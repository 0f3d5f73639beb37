import { setTimeout as sleep } from "node:timers/promises";
import { createCaller, LINK_TOOL, startFeatureRemote } from "../../../support/feature-remotes.ts";
import { ACCOUNTS } from "../../../support/people.ts";
import { times } from "../harness/moves.ts";

const createResources = (scheme, count) =>
  times(count, (index) => ({ uri: `${scheme}://${index}`, name: "r" }));

/** A connection and a server, both named `slug`. `discover(lists)` returns what it skipped. */
function prepareRemote(slug) {
  return (shop) =>
    shop.once(slug, async () => {
      const remote = shop.own(startFeatureRemote({ tools: [LINK_TOOL] }));
      const connection = await shop.connect(slug, remote);
      await shop.server(slug, { connections: [{ slug, resources: true }] });
      const caller = createCaller(shop, slug);
      async function discover(lists) {
        Object.assign(remote, lists);
        await connection.refresh();
        return (await connection.listing()).skipped?.[0].reason;
      }
      const returnLinks = (uris) =>
        caller.request("tools/call", { name: `${slug}__link`, arguments: { uris } });
      return { remote, connection, caller, discover, returnLinks };
    });
}

/** Lists the resources of a remote that answers after `delayMs`. */
async function listSlowly(remote, caller, delayMs) {
  const resources = [{ uri: "live://", name: "live" }];
  remote.handlers["resources/list"] = () => sleep(delayMs, { resources });
  return (await caller.listUris()).some((uri) => uri.endsWith("live://")) ? undefined : "not live";
}

const countLinks = (shop) => shop.sql("SELECT count(*) FROM resource_links")[0];

export default {
  "A prompt's name, a template or a widget's URI": [{
    limit: "512 characters",
    past: /512/,
    writes: true,
    prepare: prepareRemote("prompt-names"),
    attempt: (_, n, { discover }) => discover({ prompts: [{ name: "p".repeat(n) }] }),
  }],
  "Widgets that discovery reads": [{
    ...{ limit: "100", past: /more than 100 widgets/, writes: true, slow: true },
    prepare: prepareRemote("widgets"),
    attempt: (_, n, { discover }) => discover({ resources: createResources("ui", n) }),
  }, {
    ...{ limit: "64 Mi characters", past: /longer than 67108864/, margin: 4096 },
    ...{ writes: true, slow: true, seconds: 60, megabytes: 1200 },
    prepare: prepareRemote("large-widgets"),
    attempt: (_, n, { discover }) =>
      discover({
        resources: createResources("ui", 16).map((item) => ({ ...item, text: "-".repeat(n / 16) })),
      }),
  }],
  "Resources listed from one connection": [{
    ...{ limit: "10,000", slow: true },
    prepare: prepareRemote("resources"),
    async measure(_, n, { discover, caller }) {
      await discover({ resources: createResources("notes", n) });
      return { reached: (await caller.listUris()).length };
    },
  }],
  "The wait for a remote's `resources/list`": [{
    ...{ limit: "2 s", margin: 500, past: /not live/, waits: true },
    prepare: prepareRemote("slow-shared"),
    attempt: (_, n, { remote, caller }) => listSlowly(remote, caller, n),
  }, {
    ...{ limit: "5 s", margin: 500, past: /not live/, waits: true },
    prepare: (shop) =>
      shop.once("slow account", async () => {
        const { remote, connection } = await prepareRemote("slow-personal")(shop);
        await connection.ok("PUT", "/credential", { value: "shared" });
        await connection.patch({ identity: "user" });
        await connection.refresh();
        const token = await shop.user("lister");
        await shop.ok("PUT", `${ACCOUNTS}/slow-personal/credential`, { value: "own" }, token);
        return { remote, caller: createCaller(shop, "slow-personal", token) };
      }),
    attempt: (_, n, { remote, caller }) => listSlowly(remote, caller, n),
  }],
  "Links that stay readable": [{
    ...{ limit: "10,000", slow: true },
    prepare: prepareRemote("links"),
    async measure(shop, n, { returnLinks }) {
      const linkCount = countLinks(shop);
      await returnLinks(times(n, (index) => `a://${index}`));
      return { reached: countLinks(shop) - linkCount };
    },
  }, {
    ...{ limit: "1,000,000", slow: true, seconds: 300, megabytes: 700 },
    prepare: prepareRemote("many-links"),
    async measure(shop, n, { returnLinks }) {
      for (let start = 0; start < n; start += 10_000) {
        await returnLinks(times(Math.min(10_000, n - start), (index) => `a://${start + index}`));
      }
      return { reached: countLinks(shop) };
    },
  }],
};
