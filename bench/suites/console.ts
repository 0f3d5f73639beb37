import type { Page } from "playwright-core";
import { launchChromium } from "../../tests/support/chromium.ts";
import { startUpstream } from "../gateway/upstream.ts";
import { openListeners } from "../harness/listeners.ts";
import { figure, printTable, withRange } from "../harness/report.ts";
import type { Suite } from "../harness/suite.ts";
import { item, pathOf, WORKSPACE } from "../shop/rows.ts";
import { storedShop } from "../shop/store.ts";
import { startConnecting } from "../targets/currant-gateway.ts";
import { ADMIN_TOKEN, expose, REPO } from "../targets/currant.ts";
import { addConnections } from "./connections.ts";

const CONNECTIONS = 1000;
const NODES = 100_000;
/** With the connections, they make 10,000 actors. */
const STREAMS = 9000;

/** A page's address, and what it shows only once its data has come. */
type Pages = Record<string, string>;

const ACTOR_PAGES: Pages = {
  "actors": "tbody tr",
  "actors?search=remote-999": "tbody tr",
  [`actors/connection:${REPO}/remote-999`]: ".state.active",
};

const PAGES: Pages = {
  "servers": "a[href$='/servers/bench']",
  "servers/bench": "tbody tr",
  "connections": "tbody tr",
  "connections?q=remote-999": "tbody tr",
  "connections/remote-999": ".state.active",
  "connections/remote-999/tools": "tbody tr",
  [`content/${WORKSPACE}`]: "tbody tr",
  [`content/${WORKSPACE}?q=mug`]: "tbody tr",
  [`content/${WORKSPACE}${pathOf(item(NODES - 1, NODES))}`]: "form",
  "access/users": "tbody tr",
  "access/keys": "tbody tr",
  ...ACTOR_PAGES,
};

interface Timing {
  drawnMs: number;
  slowestCallMs: number;
}

async function timePages(page: Page, pages: Pages, rounds: number): Promise<void> {
  const table = [];
  for (const [address, proof] of Object.entries(pages)) {
    const call = `timePage(...${JSON.stringify([`/console/${REPO}/${address}`, proof])})`;
    const first = await page.evaluate<Timing>(call);
    const later = [];
    while (later.length < rounds) later.push(await page.evaluate<Timing>(call));
    table.push({
      page: address,
      "slowest API call, ms": withRange(later.map((timing) => timing.slowestCallMs)),
      "drawn, ms": withRange(later.map((timing) => timing.drawnMs)),
      "first visit, ms": figure(first.drawnMs),
    });
  }
  printTable(table);
}

export const consolePages: Suite = {
  name: "console",
  about: "the console's pages in Chromium, with 1,000 connections and 100,000 nodes",
  workloads: ["pages", "10k_actors"],
  async run(workloads, { rounds }): Promise<void> {
    await using upstream = await startUpstream();
    await using currant = await startConnecting(await storedShop(NODES));
    await addConnections(currant, upstream, CONNECTIONS);
    const server = { data: { workspaces: [WORKSPACE], operations: ["get_node"] } };
    const endpoint = await expose(currant, { server, group: "callers", permissions: [] });

    await using browser = await launchChromium();
    const page = await browser.newPage({ viewport: { width: 1440, height: 900 } });
    await page.addInitScript({ path: `${import.meta.dirname}/../console/time-page.js` });
    await page.goto(`${currant.origin}/console`);
    await page.getByLabel("Admin token").fill(ADMIN_TOKEN);
    await page.keyboard.press("Enter");
    await page.locator("main#main h1").waitFor();

    if (workloads.includes("pages")) await timePages(page, PAGES, rounds);
    if (!workloads.includes("10k_actors")) return;
    using streams = new DisposableStack();
    const opened = await openListeners(endpoint, { toolsListChanged: true }, STREAMS);
    for (const stream of opened) streams.use(stream);
    console.log(`\nWith ${figure(STREAMS)} listen streams as well:`);
    await timePages(page, ACTOR_PAGES, rounds);
  },
};
