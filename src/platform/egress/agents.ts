import { isIP, type LookupFunction } from "node:net";
import { Agent, type Dispatcher, ProxyAgent } from "undici";

/** Each request has one deadline of its own. HTTP/2 would put a cap on streams per origin. */
const AGENT_OPTIONS = { allowH2: false, headersTimeout: 0, bodyTimeout: 0 };

/**
 * The connection pools, for each proxy and for direct requests. Held-open streams have their own. A
 * pool looks through all of its sockets for a free one, so thousands of busy ones would slow every
 * call to the same origin.
 */
export class Agents {
  readonly #callAgents = new Map<string | undefined, Dispatcher>();
  readonly #streamAgents = new Map<string | undefined, Dispatcher>();

  /** A direct socket connects to what `resolveVetted` returns, so DNS is never asked twice. */
  constructor(private readonly resolveVetted: (host: string) => Promise<string[]>) {}

  getAgent(proxyUrl: string | undefined, holdOpen: boolean | undefined): Dispatcher {
    return (holdOpen ? this.#streamAgents : this.#callAgents)
      .getOrInsertComputed(proxyUrl, this.#createAgent);
  }

  async destroy(): Promise<void> {
    const agents = [...this.#callAgents.values(), ...this.#streamAgents.values()];
    await Promise.all(agents.map((agent) => agent.destroy()));
  }

  readonly #createAgent = (proxyUrl: string | undefined): Dispatcher =>
    proxyUrl
      ? new ProxyAgent({ ...AGENT_OPTIONS, uri: proxyUrl })
      : new Agent({ ...AGENT_OPTIONS, connect: { lookup: this.#lookup } });

  readonly #lookup: LookupFunction = (host, { all }, done) => {
    this.resolveVetted(host).then((addresses) => {
      const found = addresses.map((address) => ({ address, family: isIP(address) }));
      if (all) done(null, found);
      else done(null, found[0].address, found[0].family);
    }, (error) => done(error, []));
  };
}
