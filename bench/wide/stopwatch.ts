import { setTimeout as sleep } from "node:timers/promises";
import { median } from "../harness/report.ts";
import type { Server } from "../harness/server.ts";
import { usageOf } from "../harness/usage.ts";
import { timed } from "../harness/waiting.ts";
import { asAdmin, nodeUrl } from "../targets/currant.ts";
import { authorized, command } from "./clients.ts";

export const REPEATS = 3;
const PROBE_EVERY_MS = 5;

export interface Timing {
  ms: number;
  /** The server's CPU time for one run, the other client's reads included. Absent with no server. */
  cpuMs?: number;
  /** The longest that another client's read took meanwhile. */
  stallMs?: number;
}

type Work = (run: number) => Promise<unknown>;

/** Times work at one size. Work that finds a wrong reply must throw. */
export class Stopwatch {
  constructor(private readonly timings: Map<string, Timing>, private readonly currant?: Server) {}

  /** Adds to the same timings, and watches what the work does to `currant`. */
  watching(currant: Server): Stopwatch {
    return new Stopwatch(this.timings, currant);
  }

  /** For work that can be repeated. It records the median. */
  often(name: string, work: Work): Promise<void> {
    return this.once(name, work, REPEATS);
  }

  /** Times a GET of each path, by its name. */
  async pages(paths: Record<string, string>): Promise<void> {
    for (const [name, path] of Object.entries(paths)) {
      await this.often(`GET ${name}`, async () => (await authorized(this.currant!, path)).bytes());
    }
  }

  /** Times `currant WORDS OPERANDS`, on the server if one is watched. */
  command(words: string, ...operands: string[]): Promise<void> {
    const url = this.currant ? ["--url", this.currant.origin] : [];
    return this.once(`currant ${words}`, () => command(...words.split(" "), ...operands, ...url));
  }

  async once(name: string, work: Work, runs = 1): Promise<void> {
    const { currant } = this;
    const cpuBefore = currant ? usageOf(currant.pid).cpuMs : 0;
    const times: number[] = [];
    let working = true;
    async function repeat(): Promise<void> {
      while (times.length < runs) times.push(await timed(() => work(times.length)));
    }
    async function probe(currant: Server): Promise<number> {
      let longest = 0;
      for (; working; await sleep(PROBE_EVERY_MS)) {
        longest = Math.max(longest, await timed(() => asAdmin(currant, "GET", nodeUrl("mcp/"))));
      }
      return longest;
    }
    const [, stallMs] = await Promise.all([
      repeat().catch((error) => Promise.reject(new Error(`${name}: ${error.message}`)))
        .finally(() => working = false),
      currant && probe(currant),
    ]);
    const cpuMs = currant && (usageOf(currant.pid).cpuMs - cpuBefore) / runs;
    this.timings.set(name, { ms: median(times), cpuMs, stallMs });
  }
}

/** A group of timings that share their set-up. */
export interface Area {
  /** What `sizes` count. */
  unit: string;
  /** Small, usual, and ten times that. */
  sizes: [number, number, number];
  /** `shop` makes a store with that many items under one parent. */
  run(size: number, stopwatch: Stopwatch, shop: (size: number) => Promise<string>): Promise<void>;
}
