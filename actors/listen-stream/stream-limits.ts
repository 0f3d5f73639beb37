import { CurrantError } from "../../src/platform/errors.ts";

const MAX_URIS = 1_000_000;
const MAX_URI_MIB = 128;
const RESOURCES = ["streams", "uris", "uriLength"] as const;

type Resource = (typeof RESOURCES)[number];
type Usage = Record<Resource, number>;

interface Caller {
  key: string;
  usage: Usage;
  /** The usage of each stream by its id, oldest first. */
  streams: Map<string, Usage>;
}

/**
 * Bounds a node's streams, and the URIs that they follow together. One caller may use all of a
 * limit. A stream has no end to wait for, so a caller that holds less makes room by eviction.
 */
export class StreamLimits {
  readonly #callers = new Map<string, Caller>();
  readonly #callersByStream = new Map<string, Caller>();
  readonly #total = createUsage();
  readonly #limits: Usage;

  constructor(maxStreams: number, private readonly evictStream: (id: string) => void) {
    this.#limits = { streams: maxStreams, uris: MAX_URIS, uriLength: MAX_URI_MIB * 1024 * 1024 };
  }

  /** Throws `RATE_LIMITED` if a limit is reached and no other caller holds more of it. */
  add(id: string, key: string, uris: readonly string[]): void {
    const caller = this.#callers.get(key) ?? { key, usage: createUsage(), streams: new Map() };
    this.#claim(caller, id, uris);
    this.#callers.set(key, caller);
    this.#callersByStream.set(id, caller);
  }

  /** Replaces what a stream follows, unless it has been removed. Throws as `add` does. */
  setUris(id: string, uris: readonly string[]): void {
    const caller = this.#callersByStream.get(id);
    if (caller) this.#claim(caller, id, uris);
  }

  remove(id: string): void {
    const caller = this.#callersByStream.get(id);
    if (!caller) return;
    this.#setUsage(caller, id, createUsage());
    caller.streams.delete(id);
    this.#callersByStream.delete(id);
    if (caller.streams.size === 0) this.#callers.delete(caller.key);
  }

  #claim(caller: Caller, id: string, uris: readonly string[]): void {
    const uriLength = uris.reduce((sum, uri) => sum + uri.length, 0);
    const usage = { streams: 1, uris: uris.length, uriLength };
    for (const resource of RESOURCES) {
      const increase = usage[resource] - (caller.streams.get(id)?.[resource] ?? 0);
      while (this.#total[resource] + increase > this.#limits[resource]) {
        this.#evictFromLargestHolder(resource, caller.usage[resource] + increase);
      }
    }
    this.#setUsage(caller, id, usage);
  }

  /** Evicts the oldest stream of the caller that holds the most, if that is over `minimum`. */
  #evictFromLargestHolder(resource: Resource, minimum: number): void {
    const { usage, streams } = this.#callers.values()
      .reduce((largest, each) => each.usage[resource] > largest.usage[resource] ? each : largest);
    if (usage[resource] <= minimum) throw this.#createLimitError(resource);
    const [id] = streams.entries().find(([, stream]) => stream[resource] > 0)!;
    this.remove(id);
    this.evictStream(id);
  }

  #setUsage(caller: Caller, id: string, usage: Usage): void {
    for (const resource of RESOURCES) {
      const increase = usage[resource] - (caller.streams.get(id)?.[resource] ?? 0);
      caller.usage[resource] += increase;
      this.#total[resource] += increase;
    }
    caller.streams.set(id, usage);
  }

  #createLimitError(resource: Resource): CurrantError {
    const message = resource === "streams"
      ? `This server holds its limit of ${this.#limits.streams} streams.`
      : `This server's streams may follow ${MAX_URIS} resources together, whose URIs take ` +
        `${MAX_URI_MIB} MiB in all.`;
    return new CurrantError("RATE_LIMITED", message, { retry_after: 30 });
  }
}

function createUsage(): Usage {
  return { streams: 0, uris: 0, uriLength: 0 };
}
