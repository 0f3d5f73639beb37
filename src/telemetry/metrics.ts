import { type Kind, type Outcome, OUTCOMES } from "./calls.ts";
import type { Family, Labels, Sample } from "./exposition.ts";

const BOUNDS_MS = [1, 5, 10, 25, 50, 100, 250, 500, 1000, 2500, 10_000, 30_000, Infinity];
/** Names come from definitions, but a remote server can go on defining new ones. */
export const MAX_TOOLS = 2000;
const OTHER = "(other)";

interface Series {
  labels: Labels;
  outcomes: Record<Outcome, number>;
  buckets: number[];
  totalMs: number;
}

function newSeries(labels: Labels): Series {
  const outcomes = { ok: 0, error: 0, denied: 0, rate_limited: 0, cancelled: 0 };
  return { labels, outcomes, buckets: BOUNDS_MS.map(() => 0), totalMs: 0 };
}

function histogramOf({ labels, buckets, totalMs }: Series): Sample[] {
  let count = 0;
  const cumulative = BOUNDS_MS.map((ms, index): Sample => [
    { ...labels, le: ms === Infinity ? "+Inf" : ms / 1000 },
    count += buckets[index],
    "_bucket",
  ]);
  return [...cumulative, [labels, totalMs / 1000, "_sum"], [labels, count, "_count"]];
}

const newMap = <Key, Value>(): Map<Key, Value> => new Map();

/** This node's counters. Nested maps find a series without building a key or a label object. */
export class Metrics {
  readonly #refreshes = { ok: 0, error: 0 };
  readonly #series: Series[] = [];
  readonly #tools = new Map<Kind, Map<string, Map<string, Map<string, Series>>>>();
  readonly #requests = new Map<string, Map<number, number>>();

  /** Every name must be that of something that exists, or empty. */
  countCall(
    kind: Kind,
    repo: string,
    server: string,
    tool: string,
    outcome: Outcome,
    ms: number,
  ): void {
    const series = this.#tools.get(kind)?.get(repo)?.get(server)?.get(tool) ??
      (this.#series.length < MAX_TOOLS
        ? this.#provide(kind, repo, server, tool)
        : this.#provide(kind, OTHER, OTHER, OTHER));
    series.outcomes[outcome]++;
    series.totalMs += ms;
    let bucket = 0;
    while (ms > BOUNDS_MS[bucket]) bucket++;
    series.buckets[bucket]++;
  }

  /** `route` is the pattern that matched, and not the path. */
  countRequest(route: string, status: number): void {
    const statuses = this.#requests.getOrInsertComputed(route, newMap);
    statuses.set(status, (statuses.get(status) ?? 0) + 1);
  }

  countRefresh(outcome: "ok" | "error"): void {
    this.#refreshes[outcome]++;
  }

  families(): Family[] {
    return [{
      name: "currant_calls_total",
      type: "counter",
      help: "Tool and function calls that have ended.",
      samples: this.#series.flatMap(({ labels, outcomes }) =>
        OUTCOMES.filter((outcome) => outcomes[outcome] > 0)
          .map((outcome): Sample => [{ ...labels, outcome }, outcomes[outcome]])
      ),
    }, {
      name: "currant_call_duration_seconds",
      type: "histogram",
      help: "How long tool and function calls took.",
      samples: this.#series.flatMap(histogramOf),
    }, {
      name: "currant_http_requests_total",
      type: "counter",
      help: "HTTP requests that have been answered.",
      samples: [...this.#requests].flatMap(([route, statuses]) =>
        [...statuses].map(([status, count]): Sample => [{ route, status }, count])
      ),
    }, {
      name: "currant_token_refreshes_total",
      type: "counter",
      help: "Attempts to renew a connection's OAuth token.",
      samples: Object.entries(this.#refreshes).map(([outcome, count]) => [{ outcome }, count]),
    }];
  }

  #provide(kind: Kind, repo: string, server: string, tool: string): Series {
    return this.#tools.getOrInsertComputed(kind, newMap).getOrInsertComputed(repo, newMap)
      .getOrInsertComputed(server, newMap).getOrInsertComputed(tool, () => {
        const series = newSeries({ repo, server, tool, kind });
        this.#series.push(series);
        return series;
      });
  }
}
