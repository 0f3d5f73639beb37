import { cpus, totalmem } from "node:os";
import type { Settings } from "./suite.ts";

export function describeRun({ rounds, seconds, connections }: Settings): string {
  const memory = Math.round(totalmem() / 2 ** 30);
  return `Deno ${Deno.version.deno} on ${navigator.hardwareConcurrency} cores of ` +
    `${cpus()[0].model}, ${memory} GiB\n` +
    `Medians of ${rounds} alternating rounds of ${seconds} s, on ${connections} connections`;
}

export function median(values: number[]): number {
  const sorted = values.toSorted((a, b) => a - b);
  const middle = (sorted.length - 1) / 2;
  return (sorted[Math.floor(middle)] + sorted[Math.ceil(middle)]) / 2;
}

export function figure(value: number, decimals = 0): string {
  const digits = { minimumFractionDigits: decimals, maximumFractionDigits: decimals };
  return value.toLocaleString("en-US", digits);
}

/** The median, with the lowest and highest value to show how far to trust it. */
export function withRange(values: number[], decimals = 0): string {
  const [middle, low, high] = [median(values), Math.min(...values), Math.max(...values)]
    .map((value) => figure(value, decimals));
  return `${middle} (${low} to ${high})`;
}

/** Prints rows that have the same keys as a Markdown table, to read or to paste. */
export function printTable(rows: Record<string, string>[]): void {
  const lines = [Object.keys(rows[0]), ...rows.map((row) => Object.values(row))];
  const widths = lines[0].map((_, column) => Math.max(...lines.map((line) => line[column].length)));
  const rule = widths.map((width, column) => (column === 0 ? "" : ":").padStart(width, "-"));
  console.log();
  for (const line of lines.toSpliced(1, 0, rule)) {
    const cells = line.map((cell, column) =>
      column === 0 ? cell.padEnd(widths[column]) : cell.padStart(widths[column])
    );
    console.log(`| ${cells.join(" | ")} |`);
  }
}
