import { strToU8, zipSync } from "fflate";
// @ts-types="@types/pg"
import pg from "pg";
import { figure, median, printTable, withRange } from "../harness/report.ts";
import { denoRun, type Server, startServer } from "../harness/server.ts";
import type { Settings, Suite } from "../harness/suite.ts";
import { usageOf, usageWhenQuiet } from "../harness/usage.ts";
import { timed } from "../harness/waiting.ts";
import { drive } from "../harness/wrk.ts";
import { item, pathOf, WORKSPACE } from "../shop/rows.ts";
import { shopInPostgres } from "../shop/store.ts";
import { createNode, type Shop } from "../shop/workloads.ts";
import { currantShop } from "../targets/currant-shop.ts";
import { ADMIN_TOKEN, asAdmin, BRANCH, REPO } from "../targets/currant.ts";

const SIZE = 5000;
const ROUND_TRIPS_MS = [2.4, 6.5];
const PACKAGE_SIZE = 1000;
const OTHER_REPO = "other";

interface Network {
  proxy: Server;
  /** Of the database, through the proxy. */
  url: string;
  shop: Shop;
}

async function setDelay(proxy: Server, delayMs: number): Promise<string> {
  return await (await fetch(`${proxy.origin}/?delay_ms=${delayMs}`)).text();
}

/** Timers count whole milliseconds, so this returns the nearest round trip that they give. */
async function setRoundTrip({ proxy, url }: Network, targetMs: number): Promise<number> {
  const client = new pg.Client(url);
  await client.connect();
  const measured: [delayMs: number, roundTripMs: number][] = [];
  for (let delayMs = Math.max(0, Math.floor(targetMs) - 2); delayMs < targetMs; delayMs++) {
    await setDelay(proxy, delayMs);
    const times: number[] = [];
    while (times.length < 21) times.push(await timed(() => client.query("SELECT")));
    measured.push([delayMs, median(times)]);
  }
  await client.end();
  const [[delayMs, roundTripMs]] = measured
    .sort(([, a], [, b]) => Math.abs(a - targetMs) - Math.abs(b - targetMs));
  await setDelay(proxy, delayMs);
  return roundTripMs;
}

/** The baseline: one prepared INSERT for each durable commit, on a connection for each caller. */
async function measurePlainInserts(
  pool: pg.Pool,
  { seconds, connections }: Settings,
): Promise<number> {
  const deadline = performance.now() + seconds * 1000;
  let count = 0;
  await Promise.all(Array.from({ length: connections }, async () => {
    for (; performance.now() < deadline; count++) {
      const row = item(count % SIZE, SIZE);
      const values = [pathOf(row) + crypto.randomUUID(), JSON.stringify(row.properties)];
      await pool.query({ name: "insert", text: "INSERT INTO plain VALUES ($1, $2)", values });
    }
  }));
  return count / seconds;
}

async function measureCreates(network: Network, settings: Settings): Promise<void> {
  const { url, shop } = network;
  const pool = new pg.Pool({ connectionString: url, max: settings.connections });
  await pool.query("CREATE TABLE plain (path TEXT PRIMARY KEY, properties JSONB NOT NULL)");
  const load = {
    endpoint: shop.endpoint,
    operation: createNode,
    draw: () => createNode.draw(shop),
  };
  await drive({ ...load, ...settings });
  await measurePlainInserts(pool, { ...settings, seconds: 1 });
  const table = [];
  for (const targetMs of ROUND_TRIPS_MS) {
    const roundTripMs = await setRoundTrip(network, targetMs);
    const [creates, inserts, cpuMicros]: number[][] = [[], [], []];
    while (creates.length < settings.rounds) {
      const { cpuMs } = usageOf(shop.pid);
      const { perSecond, replies } = await drive({ ...load, ...settings });
      creates.push(perSecond);
      cpuMicros.push(((await usageWhenQuiet(shop.pid)).cpuMs - cpuMs) * 1000 / replies);
      inserts.push(await measurePlainInserts(pool, { ...settings, seconds: 1 }));
    }
    table.push({
      "round trip ms": figure(roundTripMs, 1),
      "create_node/s": figure(median(creates)),
      "CPU µs/call": figure(median(cpuMicros)),
      "plain inserts/s": figure(median(inserts)),
      "ratio": withRange(creates.map((rate, round) => rate / inserts[round]), 2),
      "target": "0.25",
    });
  }
  await pool.end();
  printTable(table);
}

async function installPackage({ origin }: Server, name: string): Promise<void> {
  const files: Record<string, Uint8Array> = {
    "manifest.yaml": strToU8(`name: ${name}\nversion: 1.0.0\n`),
  };
  for (let number = 0; number < PACKAGE_SIZE; number++) {
    const row = item(number, PACKAGE_SIZE);
    files[`content/${WORKSPACE}/${name}${pathOf(row)}.yaml`] = strToU8(
      JSON.stringify({ node_type: row.node_type, properties: row.properties }),
    );
  }
  const response = await fetch(`${origin}/api/packages/${REPO}`, {
    method: "POST",
    headers: { Authorization: `Bearer ${ADMIN_TOKEN}` },
    body: zipSync(files).slice(),
  });
  const text = await response.text();
  if (!response.ok || JSON.parse(text).created < PACKAGE_SIZE) {
    throw new Error(`The install gave ${text}`);
  }
}

async function measureInstalls(network: Network, { rounds }: Settings): Promise<void> {
  const { shop } = network;
  const roundTripMs = await setRoundTrip(network, ROUND_TRIPS_MS.at(-1)!);
  await asAdmin(shop, "POST", "/api/repositories", { repo_id: OTHER_REPO });
  function timeOtherWrite(): Promise<number> {
    const url = `/api/repository/${OTHER_REPO}/${BRANCH}/head/functions/${crypto.randomUUID()}`;
    return timed(() => asAdmin(shop, "POST", url, { node_type: "raisin:Folder" }));
  }
  const [idleMs, installMs, otherMs]: number[][] = [[], [], []];
  while (idleMs.length < 9) idleMs.push(await timeOtherWrite());
  while (installMs.length < rounds) {
    let [isInstalling, longestMs] = [true, 0];
    const installed = timed(() => installPackage(shop, `package-${installMs.length}`))
      .finally(() => isInstalling = false);
    while (isInstalling) longestMs = Math.max(longestMs, await timeOtherWrite());
    installMs.push(await installed);
    otherMs.push(longestMs);
  }
  printTable([{
    "round trip ms": figure(roundTripMs, 1),
    [`install of ${figure(PACKAGE_SIZE)} nodes ms`]: withRange(installMs),
    "target": "3,000",
    "another repository's longest write ms": withRange(otherMs),
    "its median with no install": figure(median(idleMs)),
  }]);
}

const WORKLOADS: Record<string, typeof measureCreates> = {
  create_node: measureCreates,
  install: measureInstalls,
};

export const network: Suite = {
  name: "network",
  about:
    "writes to PostgreSQL through a loopback proxy that adds a round trip; CPU is Currant's alone",
  workloads: Object.keys(WORKLOADS),
  async run(workloads, settings): Promise<void> {
    const url = new URL(await shopInPostgres(SIZE));
    await using proxy = await startServer({
      command: (port) => denoRun(import.meta.resolve("../targets/delay-proxy.ts"), port, url.port),
      readyPath: "/",
    });
    url.port = await setDelay(proxy, 0);
    await using shop = await currantShop(SIZE, () => Promise.resolve(url.href));
    for (const name of workloads) await WORKLOADS[name]({ proxy, url: url.href, shop }, settings);
  },
};
