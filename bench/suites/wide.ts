import { figure, printTable } from "../harness/report.ts";
import type { Suite } from "../harness/suite.ts";
import { binned } from "../shop/rows.ts";
import { shopInPostgres, storedShop } from "../shop/store.ts";
import { branch } from "../wide/branch.ts";
import { connections } from "../wide/connections.ts";
import { assets, children, depth, vectors } from "../wide/content.ts";
import { packages } from "../wide/packages.ts";
import { people } from "../wide/people.ts";
import { remote } from "../wide/remote.ts";
import { service } from "../wide/service.ts";
import { signIn } from "../wide/sign-in.ts";
import { type Area, Stopwatch, type Timing } from "../wide/stopwatch.ts";

const AREAS: Record<string, Area> = {
  children,
  depth,
  assets,
  vectors,
  branch,
  remote,
  connections,
  packages,
  people,
  "sign-in": signIn,
  service,
};

function row(
  work: string,
  [small, usual, large]: string[],
  cpu = "",
  stall = "",
): Record<string, string> {
  return {
    work,
    "small ms": small,
    "usual ms": usual,
    "10x ms": large,
    "10x CPU ms": cpu,
    "10x stall ms": stall,
  };
}

function shown(ms: number | undefined): string {
  return ms === undefined ? "" : figure(ms, ms < 10 ? 1 : 0);
}

async function rowsOf(
  { unit, sizes, run }: Area,
  shop: typeof storedShop,
): Promise<Record<string, string>[]> {
  const columns = sizes.map(() => new Map<string, Timing>());
  for (const [index, size] of sizes.entries()) {
    await run(size, new Stopwatch(columns[index]), (size) => shop(size, binned));
  }
  return [
    row(`**${unit}**`, sizes.map((size) => `**${figure(size)}**`)),
    ...columns.at(-1)!.entries().map(([work, { cpuMs, stallMs }]) =>
      row(work, columns.map((column) => shown(column.get(work)!.ms)), shown(cpuMs), shown(stallMs))
    ),
  ];
}

async function time(areas: string[], shop: typeof storedShop): Promise<void> {
  const table = [];
  for (const area of areas) table.push(...await rowsOf(AREAS[area], shop));
  printTable(table);
}

export const wide: Suite = {
  name: "wide",
  about: "other tools, routes and commands at three sizes, with the server's CPU time and the " +
    "longest that another client's read took",
  workloads: Object.keys(AREAS),
  run: (areas) => time(areas, storedShop),
};

export const widePostgres: Suite = {
  name: "wide-postgres",
  about: "the same for large trees on PostgreSQL, whose own CPU time is left out",
  workloads: ["children", "vectors", "branch"],
  run: (areas) => time(areas, shopInPostgres),
};
